//! Rewrites a kernel in the operations that the vector units have.
//!
//! What is left has no arithmetic on integers under 32 bits, compares no `bool` and keeps none in
//! memory, and casts a float to an integer only where it fits. A [`Op::Math`] that is left calls
//! the C library. An index of 32 bits is left only where it is below 2^31.

use std::cell::RefCell;

use heddle_ir::{Binary, Compare, Const, Inst, Isa, Kernel, Maths, Op, Target, Type, Unary};
use heddle_ir::{Value, Values};
use rustc_hash::FxHashMap;

use super::{integers, layout};
use crate::analysis::{Shape, Uniformity, use_counts};
use crate::polyfill::maths::{self, Help};
use crate::polyfill::{Expr, casts, scalars};
use crate::rewrite::{Rewriter, replace};

pub(super) fn expand(mut kernel: Kernel, target: &Target, isa: Isa) -> Kernel {
    for memory in kernel.memories.iter_mut().filter(|memory| memory.ty == Type::Bool) {
        memory.ty = Type::U8;
    }
    let uniformity = Uniformity::of(&kernel, target);
    let mode = kernel.maths;
    let fuses = mode != Maths::Strict && isa != Isa::Baseline;
    let products = if fuses { fusable_products(&kernel) } else { FxHashMap::default() };
    replace(kernel, |r, inst, args| {
        let types = r.old_types(&inst.results);
        let result = match inst.op {
            Op::Shuffle if types[0].size() == 8 => scalars::shuffle_words(r, args[0], args[1]),
            Op::Load(_) | Op::Store(_) | Op::Shuffle => return Some(transfer(r, inst, args)),
            op if !op.is_pure() || args.is_empty() => return None,
            // Nothing reads it: its one user multiplies for itself.
            _ if products.contains_key(&inst.results[0]) => args[0],
            _ if inst.args.iter().any(|arg| products.contains_key(arg)) => {
                fuse(r, inst, args, &products)
            }
            op => {
                let builder = RefCell::new(&mut **r);
                let args: Vec<_> = args.iter().map(|&arg| Expr::new(&builder, arg)).collect();
                let varies = uniformity.shape(inst.results[0]) == Shape::Varying;
                operation(op, &args, types[0], Unit { isa, mode, varies })?.value
            }
        };
        Some(Values::from_slice(&[result]))
    })
}

/// The factors of each product whose one use is a sum, at most one for each sum.
///
/// Fusing is not left to the C compiler, which could decide differently in the masked copy of the
/// code, and would spoil the compensated sums of the library functions.
fn fusable_products(kernel: &Kernel) -> FxHashMap<Value, [Value; 2]> {
    let uses = use_counts(kernel);
    let (mut candidates, mut fused) = (FxHashMap::default(), FxHashMap::default());
    kernel.body.walk(&mut |inst| match (inst.op, &inst.args[..], &inst.results[..]) {
        (Op::Binary(Binary::Mul), &[a, b], &[product])
            if kernel.ty(a).is_float() && uses[product.index()] == 1 =>
        {
            candidates.insert(product, [a, b]);
        }
        (Op::Binary(Binary::Add | Binary::Sub), args, _) => {
            fused.extend(args.iter().rev().find_map(|arg| candidates.remove_entry(arg)));
        }
        _ => {}
    });
    fused
}

fn fuse(
    r: &mut Rewriter,
    sum: &Inst,
    args: &[Value],
    products: &FxHashMap<Value, [Value; 2]>,
) -> Value {
    let side = usize::from(products.contains_key(&sum.args[1]));
    let [mut a, b] = products[&sum.args[side]].map(|factor| r.value(factor));
    let mut c = args[1 - side];
    if sum.op == Op::Binary(Binary::Sub) {
        let negated = if side == 0 { &mut c } else { &mut a };
        *negated = r.unary(Unary::Neg, *negated);
    }
    r.fma(a, b, c)
}

/// A load, store or shuffle. A varying `bool` is a mask, so it travels as a number.
fn transfer(r: &mut Rewriter, inst: &Inst, args: &[Value]) -> Values {
    let (one, zero) = (r.constant(1u8), r.constant(0u8));
    let as_byte = |&arg: &Value| match r.ty(arg) {
        Type::Bool => r.select(arg, one, zero),
        _ => arg,
    };
    let mut args: Values = args.iter().map(as_byte).collect();
    let types = r.old_types(&inst.results);
    if let Some(memory) = inst.op.accessed_memory() {
        let ty = types.first().copied().unwrap_or_else(|| r.ty(args[1]));
        if !layout::is_short(r, memory, ty) {
            args[0] = r.cast(args[0], Type::U64);
        }
    }
    if types.first() != Some(&Type::Bool) {
        return r.emit(inst.op, &args, &types);
    }
    let bytes = r.emit(inst.op, &args, &vec![Type::U8; types.len()]);
    bytes.iter().map(|&byte| r.compare(Compare::Ne, byte, zero)).collect()
}

/// What an operation is expanded for.
#[derive(Clone, Copy)]
struct Unit {
    isa: Isa,
    mode: Maths,
    /// Whether the lanes differ. If not, the scalar unit does it, and that lacks less.
    varies: bool,
}

fn operation<'a>(op: Op, args: &[Expr<'a>], to: Type, unit: Unit) -> Option<Expr<'a>> {
    let (a, b) = (args[0], args[args.len() - 1]);
    let ty = a.ty();
    Some(match op {
        Op::Math(function) => {
            let help = if unit.isa == Isa::Baseline { Help::Doubles } else { Help::Fma };
            maths::expand(function, a, b, help, unit.mode)
        }
        Op::Cast if ty != to => return cast(a, to, unit),
        Op::Unary(_) | Op::Binary(_) if ty.is_int() => integers::expand(op, a, b, unit.varies),
        _ => return scalars::expand(op, a, b),
    })
}

fn cast(a: Expr, to: Type, Unit { isa, varies, .. }: Unit) -> Option<Expr> {
    Some(match (a.ty(), to) {
        (Type::Bool, _) => a.constant(Const::zero(to)).unless(a, 1),
        (Type::BF16, _) => casts::from_bf16(a),
        (_, Type::BF16) => casts::to_bf16(a),
        (Type::F16, _) if isa == Isa::Baseline => casts::from_f16(a),
        (_, Type::F16) if isa == Isa::Baseline => casts::to_f16(a),
        (from, _) if from.is_float() && to.is_int() => {
            casts::saturate(a, to, |fits| truncate(fits, to))
        }
        (Type::U32, Type::F64) if varies => integers::short_to_f64(a.cast(Type::U64)),
        (Type::I64 | Type::U64, Type::F32 | Type::F64)
            if varies && (isa, to) != (Isa::Avx512, Type::F64) =>
        {
            let is_long = a.bits().gt(i32::MAX as u64);
            a.cast(Type::I32).cast(to).unless_rarely(is_long, || a.cast(to))
        }
        _ => return None,
    })
}

/// A float as an integer of 32 bits or more, which it fits.
fn truncate(a: Expr, to: Type) -> Expr {
    match (a.ty(), to) {
        (_, _) if to.size() < 4 => a.cast(Type::I32),
        (Type::F64, Type::U32) => integers::f64_to_short(a.unary(Unary::Trunc)).cast(to),
        (_, Type::I64 | Type::U64) => {
            let short = a.at_least(-1e9).at_most(1e9).cast(Type::I32).cast(to);
            short.unless_rarely(a.abs().gt(1e9), || a.cast(to))
        }
        _ => a.cast(to),
    }
}
