//! Integers of 64 bits as pairs of words, for an adapter that has no wider ones.

use std::ops::{Add, Mul, Neg, Sub};

use heddle_ir::{Binary, Compare, Op, Type, Unary};

use super::integers::multiply_high;
use crate::polyfill::Expr;

const WORD: f64 = (1u64 << 32) as f64;

pub fn expand<'a>(op: Op, args: &[Expr<'a>], to: Type) -> Option<Expr<'a>> {
    let (a, b) = (args[0], args[args.len() - 1]);
    let ty = a.ty();
    if op == Op::Cast && ty == Type::F32 && to.size() == 8 {
        return Some(Pair::from_float(a.abs()).negated_if(a.lt(0.0)).join(to));
    }
    if ty.size() < 8 {
        return None;
    }
    let (x, y) = (Pair::of(a), Pair::of(b));
    let is_negative = |pair: Pair<'a>| pair.high.gt(i32::MAX as u64) & a.constant(ty.is_signed());
    let size = |pair: Pair<'a>| pair.negated_if(is_negative(pair));
    let less = |x: Pair<'a>, y| x.less(y, ty.is_signed());
    let pair = match op {
        Op::Cast if to == Type::F32 => {
            let float = size(x).to_float();
            return Some(float.unless(is_negative(x), -float));
        }
        Op::Compare(Compare::Eq) => return Some(x.low.eq(y.low) & x.high.eq(y.high)),
        Op::Compare(Compare::Ne) => return Some(x.low.ne(y.low) | x.high.ne(y.high)),
        Op::Compare(Compare::Lt) => return Some(less(x, y)),
        Op::Compare(Compare::Le) => return Some(!less(y, x)),
        Op::Unary(Unary::Abs) => size(x),
        Op::Binary(Binary::Add) => x + y,
        Op::Binary(Binary::Sub) => x - y,
        Op::Binary(Binary::Mul) => x * y,
        Op::Binary(Binary::Min) => x.unless(less(y, x), y),
        Op::Binary(Binary::Max) => x.unless(less(x, y), y),
        Op::Binary(Binary::Shl) => x.shifted_up(y.low),
        Op::Binary(Binary::Shr) => x.shifted_down(y.low, ty.is_signed()),
        Op::Binary(Binary::Div) => {
            size(x).divide(size(y)).0.negated_if(is_negative(x) ^ is_negative(y))
        }
        Op::Binary(Binary::Rem) => size(x).divide(size(y)).1.negated_if(is_negative(x)),
        _ => return None,
    };
    Some(pair.join(ty))
}

/// Two `u32`.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub low: Expr<'a>,
    pub high: Expr<'a>,
}

impl<'a> Pair<'a> {
    pub fn of(whole: Expr<'a>) -> Self {
        Self { low: whole.cast(Type::U32), high: (whole.bits() >> 32).cast(Type::U32) }
    }

    pub fn join(self, ty: Type) -> Expr<'a> {
        (self.low.cast(Type::U64) | (self.high.cast(Type::U64) << 32)).bitcast(ty)
    }

    fn word(low: Expr<'a>) -> Self {
        Self { low, high: low.like(0) }
    }

    /// The float is not negative, and fits.
    fn from_float(float: Expr<'a>) -> Self {
        let high = (float * WORD.recip()).unary(Unary::Trunc);
        Self { low: (float - high * WORD).cast(Type::U32), high: high.cast(Type::U32) }
    }

    /// The bits below the top 32 count only in whether any is set, which settles a tie.
    fn to_float(self) -> Expr<'a> {
        let shift = self.high.unary(Unary::LeadingZeros);
        let Self { low, high } = self.shifted_up(shift);
        let scale = ((shift.like(127 + 32) - shift) << 23).bitcast(Type::F32);
        (high | low.ne(0).cast(Type::U32)).cast(Type::F32) * scale
    }

    fn unless(self, condition: Expr<'a>, other: Self) -> Self {
        Self {
            low: self.low.unless(condition, other.low),
            high: self.high.unless(condition, other.high),
        }
    }

    fn negated_if(self, condition: Expr<'a>) -> Self {
        self.unless(condition, -self)
    }

    fn less(self, other: Self, signed: bool) -> Expr<'a> {
        let ty = if signed { Type::I32 } else { Type::U32 };
        let by_high = self.high.bitcast(ty).lt(other.high.bitcast(ty));
        by_high | (self.high.eq(other.high) & self.low.lt(other.low))
    }

    fn shifted_up(self, by: Expr<'a>) -> Self {
        let (low, high) = (self.low << by, (self.high << by) | (self.low >> 1 >> !by));
        Self { low, high }.unless((by & 32).ne(0), Self { low: low.like(0), high: low })
    }

    fn shifted_down(self, by: Expr<'a>, signed: bool) -> Self {
        let top = if signed { self.high.bitcast(Type::I32) } else { self.high };
        let (low, high) =
            ((self.low >> by) | (self.high << 1 << !by), (top >> by.bitcast(top.ty())).bits());
        Self { low, high }
            .unless((by & 32).ne(0), Self { low: high, high: (top >> 31 >> 1).bits() })
    }

    /// The quotient and remainder of unsigned numbers, a bit at a time unless both are short.
    fn divide(self, by: Self) -> (Self, Self) {
        let (zero, one) = (self.low.like(0), self.low.like(1));
        let short = by.low.binary(Binary::Max, 1);
        let long = || {
            let start = [self.low, self.high, zero, zero, zero.like(64)];
            let [a, b, c, d, _] = Expr::iterate(
                start,
                |state| state[4].ne(0),
                |[a, b, c, d, left]| {
                    // The quotient's bits come in as the dividend's go out into the remainder.
                    let (bits, rest) = (Self { low: a, high: b }, Self { low: c, high: d });
                    let (mut bits, mut rest) = (bits.shifted_up(one), rest.shifted_up(one));
                    rest.low = rest.low | (b >> 31);
                    let fits = d.gt(i32::MAX as u64) | !rest.less(by, false);
                    (bits.low, rest) =
                        (bits.low | fits.cast(Type::U32), rest.unless(fits, rest - by));
                    [bits.low, bits.high, rest.low, rest.high, left - 1]
                },
            );
            [a, b, c, d]
        };
        let usual = [self.low / short, zero, self.low % short, zero];
        let [a, b, c, d] = (self.high | by.high).ne(0).rarely(long, usual);
        (Self { low: a, high: b }, Self { low: c, high: d })
    }
}

impl Add for Pair<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { low, high: self.high + other.high + low.lt(self.low).cast(Type::U32) }
    }
}

impl Sub for Pair<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let borrow = self.low.lt(other.low).cast(Type::U32);
        Self { low: self.low - other.low, high: self.high - other.high - borrow }
    }
}

impl Mul for Pair<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let across = self.low * other.high + self.high * other.low;
        Self { low: self.low * other.low, high: multiply_high(self.low, other.low) + across }
    }
}

impl Neg for Pair<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::word(self.low.like(0)) - self
    }
}
