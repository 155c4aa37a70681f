//! The integer operations that vector units lack, in terms of those that they have.

use heddle_ir::{Binary, Op, Type, Unary};

use crate::polyfill::{Expr, scalars};

/// From here up an `f64` is a whole number, and its low bits are what it has above this.
const WHOLE: f64 = (1u64 << 52) as f64;

/// An operation of one argument ignores `b`. If `varies` is false, the result is a scalar.
pub(super) fn expand<'a>(op: Op, a: Expr<'a>, b: Expr<'a>, varies: bool) -> Expr<'a> {
    let ty = a.ty();
    match op {
        Op::Unary(Unary::ReverseBits) => reverse_bits(a),
        _ if ty.size() < 4 => scalars::widen(op, a, b, |x, y| expand(op, x, y, varies)),
        Op::Unary(Unary::CountOnes) if varies => count_ones(a.bits()).cast(ty),
        Op::Unary(Unary::TrailingZeros) if varies => {
            count_ones(!a.bits() & (a.bits() - 1)).cast(ty)
        }
        Op::Unary(Unary::LeadingZeros) if varies => {
            count_ones(!powers_below(ty.bits()).fold(a.bits(), |x, step| x | (x >> step))).cast(ty)
        }
        Op::Unary(op) => a.unary(op),
        Op::Binary(Binary::MulHigh) if ty.size() == 4 => {
            let wide = if ty.is_signed() { Type::I64 } else { Type::U64 };
            ((a.cast(wide) * b.cast(wide)).bits() >> 32).cast(ty)
        }
        Op::Binary(op @ (Binary::Div | Binary::Rem)) if varies => divide(op, a, b),
        _ => a.apply(op, &[b], ty),
    }
}

/// A `u64` below 2^52 as an `f64`.
pub(super) fn short_to_f64(a: Expr) -> Expr {
    (a | WHOLE.to_bits()).bitcast(Type::F64) - WHOLE
}

/// A whole `f64` from 0 to 2^52 as a `u64`.
pub(super) fn f64_to_short(a: Expr) -> Expr {
    (a + WHOLE).bits() ^ WHOLE.to_bits()
}

/// In `f64`, where rounding cannot carry the quotient of numbers below 2^52 up to a whole one.
fn divide<'a>(op: Binary, a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let ty = a.ty();
    // For these the C compiler has a way, and the analysis of lanes may see through it.
    if b.as_const()
        .is_some_and(|by| by.to_int() > 0 && (ty.size() == 4 || by.bits().is_power_of_two()))
    {
        return a.binary(op, b);
    }
    let [x, y] = [a, b].map(|side| match ty {
        Type::I32 => side.cast(Type::F64),
        _ => short_to_f64(side.cast(Type::U64)),
    });
    let quotient = (x / y).unary(Unary::Trunc);
    let exact = if op == Binary::Div { quotient } else { x - quotient * y };
    match ty {
        Type::I32 => exact.at_least(i32::MIN.into()).at_most(i32::MAX.into()).cast(ty),
        Type::U32 => f64_to_short(exact).cast(ty),
        _ => f64_to_short(exact)
            .cast(ty)
            .unless_rarely(((a | b).bits() >> 52).ne(0), || a.binary(op, b)),
    }
}

fn powers_below(width: u32) -> impl Iterator<Item = u64> {
    (0..width.ilog2()).map(|level| 1 << level)
}

/// The lower half of each run of twice so many bits.
fn lower_halves(step: u64) -> u64 {
    u64::MAX / ((1 << step) + 1)
}

fn count_ones(a: Expr) -> Expr {
    let sums = powers_below(a.ty().bits()).fold(a, |x, step| match step {
        ..8 => (x & lower_halves(step)) + ((x >> step) & lower_halves(step)),
        _ => x + (x >> step),
    });
    sums & 0x7f
}

fn reverse_bits(a: Expr) -> Expr {
    let bits = a.bits().cast(if a.ty().size() == 8 { Type::U64 } else { Type::U32 });
    let reversed = powers_below(a.ty().bits()).fold(bits, |x, step| {
        ((x & lower_halves(step)) << step) | ((x >> step) & lower_halves(step))
    });
    reversed.cast(a.ty())
}
