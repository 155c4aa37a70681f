//! The integer operations that WGSL lacks, or that its translations get wrong.

use heddle_ir::{Binary, Op, Type, Unary};

use super::pairs::Pair;
use crate::polyfill::{Expr, scalars};

pub fn expand<'a>(op: Op, args: &[Expr<'a>], has_int64: bool) -> Option<Expr<'a>> {
    let (a, b) = (args[0], args[args.len() - 1]);
    let ty = a.ty();
    if !ty.is_int() || !matches!(op, Op::Unary(_) | Op::Binary(_)) {
        return None;
    }
    if ty.size() < 4 {
        return Some(scalars::widen(op, a, b, |x, y| {
            let args = &[x, y][..args.len()];
            expand(op, args, has_int64).unwrap_or_else(|| x.apply(op, &args[1..], x.ty()))
        }));
    }
    Some(match op {
        // Vulkan leaves the remainder of a negative number open.
        Op::Binary(Binary::Rem) if ty.is_signed() => a - a / b * b,
        Op::Binary(Binary::MulHigh) if ty.size() == 4 && has_int64 => {
            let wide = if ty.is_signed() { Type::I64 } else { Type::U64 };
            ((a.cast(wide) * b.cast(wide)) >> 32).cast(ty)
        }
        Op::Binary(Binary::MulHigh) => multiply_high(a, b),
        Op::Unary(Unary::Neg) => a.like(0) - a,
        Op::Unary(Unary::Not | Unary::Abs) => return None,
        Op::Unary(op) if ty.size() == 8 => count_in_halves(op, Pair::of(a)).cast(ty),
        _ => return None,
    })
}

/// The upper half of a product, from the products of the factors' halves.
pub fn multiply_high<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let half = u64::from(a.ty().bits() / 2);
    let split = |each: Expr<'a>| (each.bits() & ((1u64 << half) - 1), each.bits() >> half);
    let ((a0, a1), (b0, b1)) = (split(a), split(b));
    let (middle, carry) = split(a1 * b0 + ((a0 * b0) >> half));
    let mut high = a1 * b1 + carry + ((a0 * b1 + middle) >> half);
    if a.ty().is_signed() {
        let if_negative = |tested: Expr<'a>, given: Expr<'a>| (tested >> (2 * half - 1)) & given;
        high = high - (if_negative(a, b) + if_negative(b, a)).bits();
    }
    high.bitcast(a.ty())
}

fn count_in_halves(op: Unary, Pair { low, high }: Pair) -> Expr {
    let (of_low, of_high) = (low.unary(op), high.unary(op));
    match op {
        Unary::CountOnes => of_low + of_high,
        Unary::LeadingZeros => of_high.unless(high.eq(0), of_low + 32),
        Unary::TrailingZeros => of_low.unless(low.eq(0), of_high + 32),
        _ => Pair { low: of_high, high: of_low }.join(Type::U64),
    }
}
