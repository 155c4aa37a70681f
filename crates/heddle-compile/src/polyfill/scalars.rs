//! Operations on narrow integers, `bool` and floats that few languages have as Rust means them.

use heddle_ir::{Binary, Builder, Compare, Const, Op, Type, Unary, Value};

use super::Expr;
use super::casts::before;

/// Comparisons of `bool`, and rounding, minimum and maximum of floats. `None` for any other.
pub fn expand<'a>(op: Op, a: Expr<'a>, b: Expr<'a>) -> Option<Expr<'a>> {
    let ty = a.ty();
    Some(match op {
        Op::Compare(op) if ty == Type::Bool => match op {
            Compare::Eq => !(a ^ b),
            Compare::Ne => a ^ b,
            Compare::Lt => !a & b,
            Compare::Le => !a | b,
        },
        Op::Unary(Unary::Round) => {
            // Adding a whole half would round up the float just below it.
            let almost_half = a.constant(before(Const::float(ty, 0.5)));
            (a + almost_half.copysign(a)).unary(Unary::Trunc)
        }
        Op::Binary(op @ (Binary::Min | Binary::Max)) if ty.is_float() => {
            let chosen = b.unless(if op == Binary::Min { a.lt(b) } else { b.lt(a) }, a);
            chosen.unless(b.ne(b), a)
        }
        _ => return None,
    })
}

/// An operation on 8 or 16 bits, which `apply` does in 32. One of one argument ignores `b`.
pub fn widen<'a>(
    op: Op,
    a: Expr<'a>,
    b: Expr<'a>,
    apply: impl Fn(Expr<'a>, Expr<'a>) -> Expr<'a>,
) -> Expr<'a> {
    let width = u64::from(a.ty().bits());
    let wide = if a.ty().is_signed() { Type::I32 } else { Type::U32 };
    let (x, y, bits) = (a.cast(wide), b.cast(wide), a.bits().cast(Type::U32));
    let result = match op {
        Op::Unary(Unary::CountOnes) => apply(bits, bits),
        Op::Unary(Unary::LeadingZeros) => apply(bits, bits) - (32 - width),
        Op::Unary(Unary::TrailingZeros) => apply(x | (1u64 << width), x),
        Op::Unary(Unary::ReverseBits) => apply(bits, bits) >> (32 - width),
        Op::Binary(Binary::Shl | Binary::Shr) => apply(x, y & (width - 1)),
        Op::Binary(Binary::MulHigh) => (x * y) >> width,
        _ => apply(x, y),
    };
    result.cast(a.ty())
}

/// A shuffle of any value, as shuffles of `u32`.
pub fn shuffle_words(b: &mut Builder, value: Value, lane: Value) -> Value {
    let shuffle = |b: &mut Builder, word| b.emit(Op::Shuffle, &[word, lane], &[Type::U32])[0];
    let ty = b.ty(value);
    if ty == Type::Bool {
        let word = b.cast(value, Type::U32);
        let word = shuffle(b, word);
        return b.compare_with(Compare::Ne, word, 0);
    }
    let (bits, mut moved) = (b.bitcast(value, ty.unsigned()), b.int(ty.unsigned(), 0));
    for place in (0..ty.bits().into()).step_by(32) {
        let lowered = b.binary_with(Binary::Shr, bits, place);
        let word = b.cast(lowered, Type::U32);
        let word = shuffle(b, word);
        let piece = b.cast(word, ty.unsigned());
        let raised = b.binary_with(Binary::Shl, piece, place);
        moved = b.binary(Binary::Or, moved, raised);
    }
    b.bitcast(moved, ty)
}
