//! Arithmetic, with Rust's meaning.
//!
//! Each expression initialises a variable of the result's type, which truncates it. Integers that
//! could overflow are computed unsigned and in 32 bits or more, where C++ wraps and promotes nothing.

use std::f32::consts::{LN_2, LOG2_E, LOG10_2};

use heddle_ir::{Binary, Compare, Const, Inst, Math, Maths, Op, Type, Unary};

use super::Printer;

/// Halves are held as their bits.
pub fn c_type(ty: Type) -> &'static str {
    match ty {
        Type::F16 | Type::BF16 => "u16",
        Type::F32 => "float",
        Type::F64 => "double",
        _ => ty.name(),
    }
}

pub fn literal(constant: Const) -> String {
    let (ty, bits) = (constant.ty(), constant.bits());
    let float = constant.to_float();
    match ty {
        Type::Bool => constant.is_true().to_string(),
        Type::U32 => format!("{bits}u"),
        Type::U64 => format!("{bits}ull"),
        Type::I32 if constant.to_int() >= 0 => bits.to_string(),
        // With all the digits of the `f64`, no compiler can round it wrongly.
        Type::F32 if float == 0.0 || (float as f32).is_normal() => format!("({float:?}f)"),
        Type::F64 if float == 0.0 || float.is_normal() => format!("({float:?})"),
        _ if ty.size() == 8 => from_bits(ty, &format!("{bits:#x}ull")),
        _ => from_bits(ty, &format!("{bits:#x}u")),
    }
}

/// The bits of `x`, as an unsigned integer of its size.
pub fn to_bits(ty: Type, x: &str) -> String {
    match ty {
        Type::F32 => format!("__float_as_uint({x})"),
        Type::F64 => format!("(u64)__double_as_longlong({x})"),
        _ if ty.is_signed() => format!("({}){x}", ty.unsigned()),
        _ => x.into(),
    }
}

pub fn from_bits(ty: Type, bits: &str) -> String {
    match ty {
        Type::F32 => format!("__uint_as_float({bits})"),
        Type::F64 => format!("__longlong_as_double({bits})"),
        _ => format!("({}){bits}", c_type(ty)),
    }
}

impl Printer<'_> {
    pub(super) fn arithmetic(&self, inst: &Inst) -> String {
        let args: Vec<_> = inst.args.iter().map(|&arg| self.value(arg)).collect();
        let (from, ty) = (self.kernel.ty(inst.args[0]), self.kernel.ty(inst.results[0]));
        let fast = self.kernel.maths == Maths::Fast && ty == Type::F32;
        if let Some(approximation) = fast.then(|| self.approximation(inst, &args)).flatten() {
            return approximation;
        }
        match (inst.op, args.as_slice()) {
            (Op::Unary(op), [a]) if ty.is_float() => {
                float_unary(op, ty, a, self.facts.bits_matter(inst.results[0]))
            }
            (Op::Unary(op), [a]) => int_unary(op, ty, a),
            (Op::Binary(op), [a, b]) if ty.is_float() => {
                let is_strict = self.kernel.maths == Maths::Strict;
                float_binary(op, ty, a, b, is_strict && self.dialect.unfused.is_none())
            }
            (Op::Binary(op), [a, b]) => int_binary(op, ty, a, b),
            (Op::Compare(Compare::Eq), [a, b]) => format!("{a} == {b}"),
            (Op::Compare(Compare::Ne), [a, b]) => format!("{a} != {b}"),
            (Op::Compare(Compare::Lt), [a, b]) => format!("{a} < {b}"),
            (Op::Compare(Compare::Le), [a, b]) => format!("{a} <= {b}"),
            (Op::Math(op), _) => call(library_name(op), ty, &args.join(", ")),
            (Op::Fma, _) => call("fma", ty, &args.join(", ")),
            (Op::Select, [condition, a, b]) => format!("{condition} ? {a} : {b}"),
            (Op::Cast, [a]) => cast(from, ty, a),
            (Op::Bitcast, [a]) => from_bits(ty, &to_bits(from, a)),
            (op, _) => unreachable!("{op:?} is not arithmetic"),
        }
    }

    /// `powf` is not here: by way of a logarithm it would be NaN for every negative base.
    fn approximation(&self, inst: &Inst, args: &[String]) -> Option<String> {
        let a = &args[0];
        Some(match inst.op {
            Op::Unary(Unary::Sqrt) => format!("h_fast_sqrt({a})"),
            Op::Binary(Binary::Div) => {
                let known = self.kernel.as_const(inst.args[1]);
                match known.map(|divisor| Const::float(Type::F32, divisor.to_float().recip())) {
                    Some(factor) => format!("{a} * {}", literal(factor)),
                    None => format!("{a} * h_fast_recip({})", args[1]),
                }
            }
            Op::Math(Math::Exp) => format!("h_fast_exp2({a} * {LOG2_E}f)"),
            Op::Math(Math::Ln) => format!("h_fast_log2({a}) * {LN_2}f"),
            Op::Math(Math::Log10) => format!("h_fast_log2({a}) * {LOG10_2}f"),
            Op::Math(Math::Tan) => format!("h_fast_sin({a}) * h_fast_recip(h_fast_cos({a}))"),
            Op::Math(
                op @ (Math::Exp2 | Math::Log2 | Math::Sin | Math::Cos | Math::Tanh | Math::Rsqrt),
            ) => format!("h_fast_{op}({a})"),
            _ => return None,
        })
    }
}

fn call(function: &str, ty: Type, args: &str) -> String {
    format!("{function}{}({args})", if ty == Type::F32 { "f" } else { "" })
}

fn library_name(op: Math) -> &'static str {
    match op {
        Math::ExpM1 => "expm1",
        Math::Ln => "log",
        Math::Ln1p => "log1p",
        Math::Pow => "pow",
        _ => op.name(),
    }
}

/// The hardware negates for free within arithmetic, but not a NaN. `exact` is for when that shows.
fn float_unary(op: Unary, ty: Type, a: &str, exact: bool) -> String {
    let sign = 1u64 << (ty.bits() - 1);
    let on_bits = |operator, mask| {
        let mask = literal(Const::from_bits(ty.unsigned(), mask));
        from_bits(ty, &format!("{} {operator} {mask}", to_bits(ty, a)))
    };
    match op {
        Unary::Neg if exact => on_bits('^', sign),
        Unary::Abs if exact => on_bits('&', !sign),
        Unary::Neg => format!("-{a}"),
        Unary::Abs => call("fabs", ty, a),
        Unary::RoundEven => call("rint", ty, a),
        _ => call(op.name(), ty, a),
    }
}

pub fn float_binary(op: Binary, ty: Type, a: &str, b: &str, spell_rounding: bool) -> String {
    match op {
        // The compiler never fuses an operation whose rounding is spelled out.
        Binary::Add | Binary::Sub | Binary::Mul if spell_rounding => {
            format!("__{}{op}_rn({a}, {b})", if ty == Type::F32 { 'f' } else { 'd' })
        }
        // A division by a power of two would become a product, and that could fuse.
        Binary::Div if spell_rounding => {
            format!("__{}div_rn({a}, {b})", if ty == Type::F32 { 'f' } else { 'd' })
        }
        Binary::Rem => call("fmod", ty, &format!("{a}, {b}")),
        Binary::Min | Binary::Max => call(&format!("f{op}"), ty, &format!("{a}, {b}")),
        Binary::CopySign => call("copysign", ty, &format!("{a}, {b}")),
        _ => format!("{a} {} {b}", operator(op)),
    }
}

fn operator(op: Binary) -> &'static str {
    match op {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Rem => "%",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::Shl => "<<",
        Binary::Shr => ">>",
        Binary::Min => "<",
        Binary::Max => ">",
        Binary::MulHigh | Binary::CopySign => unreachable!("{op} is a function"),
    }
}

/// `x` in a type whose arithmetic wraps. Bits above its own width may be anything.
fn wrapping(ty: Type, x: &str) -> String {
    match ty {
        Type::U32 | Type::U64 => x.into(),
        Type::I64 => format!("(u64){x}"),
        _ => format!("(u32){x}"),
    }
}

fn int_unary(op: Unary, ty: Type, a: &str) -> String {
    let (bits, wrapping) = (to_bits(ty, a), wrapping(ty, a));
    let (long, spare) = if ty.size() == 8 { ("ll", 0) } else { ("", 32 - ty.bits()) };
    match op {
        Unary::Not if ty == Type::Bool => format!("!{a}"),
        Unary::Not => format!("~{a}"),
        Unary::Neg => format!("0u - {wrapping}"),
        Unary::Abs => format!("{a} < 0 ? 0u - {wrapping} : {wrapping}"),
        Unary::CountOnes => format!("__popc{long}({bits})"),
        Unary::LeadingZeros => format!("__clz{long}({bits}) - {spare}"),
        Unary::TrailingZeros if spare > 0 => format!("__clz(__brev({bits} | 1u << {}))", ty.bits()),
        Unary::TrailingZeros => format!("__clz{long}(__brev{long}({bits}))"),
        Unary::ReverseBits => format!("__brev{long}({bits}) >> {spare}"),
        _ => unreachable!("{op} is for floats"),
    }
}

fn int_binary(op: Binary, ty: Type, a: &str, b: &str) -> String {
    let width = ty.bits();
    match op {
        Binary::Add | Binary::Sub | Binary::Mul => {
            format!("{} {} {}", wrapping(ty, a), operator(op), wrapping(ty, b))
        }
        Binary::Shl => format!("{} << ({b} & {})", wrapping(ty, a), width - 1),
        Binary::Shr => format!("{a} >> ({b} & {})", width - 1),
        Binary::Min | Binary::Max => format!("{a} {} {b} ? {a} : {b}", operator(op)),
        Binary::MulHigh => match ty {
            Type::I32 => format!("__mulhi({a}, {b})"),
            Type::U32 => format!("__umulhi({a}, {b})"),
            Type::I64 => format!("__mul64hi({a}, {b})"),
            Type::U64 => format!("__umul64hi({a}, {b})"),
            _ => format!("(u32){a} * (u32){b} >> {width}"),
        },
        _ => format!("{a} {} {b}", operator(op)),
    }
}

fn cast(from: Type, to: Type, a: &str) -> String {
    match (from, to) {
        (Type::BF16, Type::F32) => format!("__uint_as_float((u32){a} << 16)"),
        _ if from.is_half() || to.is_half() => format!("h_{from}_to_{to}({a})"),
        _ if from.is_float() && to.is_int() => {
            let (least, greatest) = to.range();
            let saturated = match to.size() {
                4.. => format!("h_{from}_to_{to}({a})"),
                _ => format!("h_clamp(h_{from}_to_i32({a}), {least}, {greatest})"),
            };
            let nan_gives_zero = from == Type::F32 && to.size() <= 4;
            if nan_gives_zero { saturated } else { format!("{a} != {a} ? 0 : {saturated}") }
        }
        _ => format!("({}){a}", c_type(to)),
    }
}
