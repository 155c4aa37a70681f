//! Types, constants and arithmetic.
//!
//! Anything under 32 bits is held in a word, extended as its sign says. Without `int64`, a long
//! integer is a vector of its two words.

use heddle_ir::{Binary, Compare, Const, Inst, Math, Maths, Op, Type, Unary, Value};

use super::{Printer, ZERO};

impl Printer<'_> {
    fn is_pair(&self, ty: Type) -> bool {
        ty.size() == 8 && !self.features.int64
    }

    pub(super) fn type_name(&self, ty: Type) -> &'static str {
        match ty {
            _ if self.is_pair(ty) => "vec2<u32>",
            Type::Bool => "bool",
            Type::I8 | Type::I16 | Type::I32 => "i32",
            Type::U8 | Type::U16 | Type::U32 | Type::F16 | Type::BF16 => "u32",
            Type::I64 => "i64",
            Type::U64 => "u64",
            Type::F32 => "f32",
            Type::F64 => "f64",
        }
    }

    pub(super) fn literal(&self, constant: Const) -> String {
        let (ty, bits, int) = (constant.ty(), constant.bits(), constant.to_int());
        let single = f32::from_bits(bits as u32);
        match ty {
            _ if self.is_pair(ty) => format!("vec2({}u, {}u)", bits as u32, bits >> 32),
            Type::Bool => constant.is_true().to_string(),
            Type::I64 if int == i64::MIN.into() => format!("({}li - 1li)", int + 1),
            Type::I64 => format!("({int}li)"),
            Type::U64 => format!("{bits}lu"),
            Type::F32 if single.is_normal() => format!("({single:e}f)"),
            Type::F64 if constant.to_float().is_normal() => {
                format!("({:e}lf)", constant.to_float())
            }
            // The others are an error, or invite algebra that does not hold for NaN and signs.
            Type::F32 | Type::F64 => self.opaque(constant),
            _ if ty.is_signed() => format!("i32({int})"),
            _ => format!("{bits}u"),
        }
    }

    /// A constant that is not one to the compiler.
    fn opaque(&self, constant: Const) -> String {
        let [low, high] = [0, 32].map(|place| (constant.bits() >> place) as u32);
        self.of_words(constant.ty(), &format!("({low:#x}u ^ {ZERO})"), &format!("{high:#x}u"))
    }

    /// The value that has these bits. `high` counts only in a type of 64.
    pub(super) fn of_words(&self, ty: Type, low: &str, high: &str) -> String {
        let spare = 32u32.saturating_sub(ty.bits());
        match ty {
            _ if self.is_pair(ty) => format!("vec2({low}, {high})"),
            Type::Bool => format!("({low} != 0u)"),
            Type::U32 => low.into(),
            Type::I8 | Type::I16 => format!("(bitcast<i32>({low} << {spare}u) >> {spare}u)"),
            Type::I32 | Type::F32 => format!("bitcast<{ty}>({low})"),
            Type::U64 => format!("(u64({low}) | (u64({high}) << 32u))"),
            Type::I64 | Type::F64 => {
                format!("bitcast<{ty}>({})", self.of_words(Type::U64, low, high))
            }
            _ => format!("({low} & {:#x}u)", ty.mask()),
        }
    }

    /// A value's low and high word. One that is narrow and signed fills the first with its sign.
    pub(super) fn words(&self, value: Value) -> [String; 2] {
        let (ty, name) = (self.kernel.ty(value), self.value(value));
        if let Some(constant) = self.kernel.as_const(value) {
            return [0, 32].map(|place| format!("{}u", (constant.bits() >> place) as u32));
        }
        let low = match self.type_name(ty) {
            _ if self.is_pair(ty) => return [format!("{name}.x"), format!("{name}.y")],
            "u32" => name,
            "bool" => format!("u32({name})"),
            "i32" | "f32" => format!("bitcast<u32>({name})"),
            _ => {
                let bits = self.bits(value);
                return [format!("u32({bits})"), format!("u32({bits} >> 32u)")];
            }
        };
        [low, "0u".into()]
    }

    /// A value of 32 or 64 bits as the unsigned integer of its size.
    fn bits(&self, value: Value) -> String {
        let ty = self.kernel.ty(value);
        match self.kernel.as_const(value) {
            Some(known) => self.literal(Const::from_bits(ty.unsigned(), known.bits())),
            None if ty.is_unsigned() => self.value(value),
            None => format!("bitcast<{}>({})", ty.unsigned(), self.value(value)),
        }
    }

    pub(super) fn arithmetic(&self, inst: &Inst) -> String {
        let (args, to) = (&inst.args, self.kernel.ty(inst.results[0]));
        let arg = |index: usize| self.value(args[index]);
        let expression = match inst.op {
            Op::Unary(op) => unary(op, to, &arg(0)),
            Op::Binary(op) => self.binary(op, args[0], args[1]),
            Op::Compare(op) => self.compare(op, args[0], args[1]),
            Op::Math(Math::Ln) => format!("log({})", arg(0)),
            Op::Math(Math::Rsqrt) => format!("inverseSqrt({})", arg(0)),
            Op::Math(function) => format!("{function}({})", arg(0)),
            Op::Fma => format!("fma({}, {}, {})", arg(0), arg(1), arg(2)),
            Op::Select => format!("select({}, {}, {})", arg(2), arg(1), arg(0)),
            Op::Cast => self.cast(args[0], to),
            Op::Bitcast => self.reinterpret(args[0], to),
            op => unreachable!("{op:?} is not arithmetic"),
        };
        match (self.pinned[inst.results[0].index()], to.unsigned()) {
            (true, bits) => {
                format!("bitcast<{to}>(bitcast<{bits}>({expression}) ^ {bits}({ZERO}))")
            }
            (false, _) => expression,
        }
    }

    fn binary(&self, op: Binary, left: Value, right: Value) -> String {
        let (ty, known) = (self.kernel.ty(left), self.kernel.as_const(right));
        let (a, mut b) = (self.value(left), self.value(right));
        let sign = match op {
            Binary::Add => "+",
            Binary::Sub => "-",
            Binary::Mul => "*",
            Binary::Div | Binary::Rem => {
                if let Some(divisor) = known.filter(|&divisor| self.must_hide(divisor)) {
                    b = self.opaque(divisor);
                }
                if op == Binary::Div { "/" } else { "%" }
            }
            Binary::And => "&",
            Binary::Or => "|",
            Binary::Xor if ty == Type::Bool => "!=",
            Binary::Xor => "^",
            Binary::Shl if self.is_pair(ty) => return format!("vec2(0u, {a}.x)"),
            Binary::Shr if self.is_pair(ty) => return format!("vec2({a}.y, 0u)"),
            Binary::Shl | Binary::Shr => {
                b = match known {
                    Some(amount) => format!("{}u", amount.bits() as u32 % ty.bits()),
                    None => format!("({} & {}u)", self.words(right)[0], ty.bits() - 1),
                };
                if op == Binary::Shl { "<<" } else { ">>" }
            }
            Binary::Min | Binary::Max => return format!("{op}({a}, {b})"),
            Binary::CopySign => {
                let mask = self.literal(Const::from_bits(ty.unsigned(), ty.mask() >> 1));
                let (size, sign) = (self.bits(left), self.bits(right));
                return format!("bitcast<{ty}>(({size} & {mask}) | ({sign} & ~{mask}))");
            }
            Binary::MulHigh => unreachable!("it is expanded"),
        };
        format!("{a} {sign} {b}")
    }

    /// Dividing by a constant zero is an error even where it never happens, and a compiler would
    /// multiply a float by a rounded reciprocal.
    fn must_hide(&self, divisor: Const) -> bool {
        let fraction = if divisor.ty() == Type::F32 { 23 } else { 52 };
        match divisor.ty().is_float() {
            true => self.kernel.maths != Maths::Fast && divisor.bits().trailing_zeros() < fraction,
            false => matches!(divisor.to_int(), 0 | -1),
        }
    }

    fn compare(&self, op: Compare, left: Value, right: Value) -> String {
        let (ty, a, b) = (self.kernel.ty(left), self.value(left), self.value(right));
        match op {
            // A compiler may assume that there is no NaN.
            Compare::Ne if ty.is_float() && left == right => match (ty, self.words(left)) {
                (Type::F32, [bits, _]) => format!("({bits} & 0x7fffffffu) > 0x7f800000u"),
                (_, [low, high]) => {
                    format!("(({high} & 0x7fffffffu) | min({low}, 1u)) > 0x7ff00000u")
                }
            },
            // In SPIR-V, `!=` is false of a NaN.
            Compare::Ne if ty.is_float() => format!("!({a} == {b})"),
            Compare::Ne => format!("{a} != {b}"),
            Compare::Eq => format!("{a} == {b}"),
            Compare::Lt => format!("{a} < {b}"),
            Compare::Le => format!("{a} <= {b}"),
        }
    }

    fn cast(&self, value: Value, to: Type) -> String {
        let (from, a) = (self.kernel.ty(value), self.value(value));
        let [low, _] = self.words(value);
        match from {
            Type::F16 => format!("unpack2x16float({a}).x"),
            _ if from.is_float() || to.is_float() => format!("{to}({a})"),
            _ if to.size() < 8 || from.size() == 8 => self.reinterpret(value, to),
            _ if !from.is_signed() && self.is_pair(to) => self.of_words(to, &low, "0u"),
            _ if self.is_pair(to) => self.of_words(to, &low, &format!("bitcast<u32>({a} >> 31u)")),
            _ if from.is_signed() => format!("bitcast<{to}>(i64({a}))"),
            _ => format!("bitcast<{to}>(u64({low}))"),
        }
    }

    /// The low bits of a value, as a type that is no wider than what holds it.
    fn reinterpret(&self, value: Value, to: Type) -> String {
        match to.size() {
            _ if self.is_pair(to) => self.value(value),
            8 => format!("bitcast<{to}>({})", self.value(value)),
            _ => self.of_words(to, &self.words(value)[0], ""),
        }
    }
}

fn unary(op: Unary, ty: Type, a: &str) -> String {
    let function = match op {
        Unary::Neg => "-",
        Unary::Not if ty == Type::Bool => "!",
        Unary::Not => "~",
        Unary::Abs => "abs",
        Unary::Sqrt => "sqrt",
        Unary::Floor => "floor",
        Unary::Ceil => "ceil",
        Unary::Trunc => "trunc",
        Unary::RoundEven => "round",
        Unary::CountOnes => "countOneBits",
        Unary::LeadingZeros => "countLeadingZeros",
        Unary::TrailingZeros => "countTrailingZeros",
        Unary::ReverseBits => "reverseBits",
        Unary::Round => unreachable!("it is expanded"),
    };
    format!("{function}({a})")
}
