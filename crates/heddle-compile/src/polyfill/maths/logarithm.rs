//! `ln` and the functions that rest on it.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use heddle_ir::{Const, Type, Unary};

use super::coefficients::*;
use super::exponential::LN2;
use super::{Expr, Format, Grade, INFINITY};

/// Past this, `x * x + 1` and `x * x - 1` are as good as `x * x`.
const LARGE: f64 = 1e9;

impl Format {
    /// `(e, f)` such that a positive, finite `x` is `2^e * (1 + f)`, with `1 + f` within √2 of 1.
    fn take_apart(self, x: Expr) -> (Expr, Expr) {
        let (ty, places) = (self.ty(), self.fraction_bits());
        let (least, whole) = (2f64.powi(1 - self.bias() as i32), (1u64 << places) as f64);
        let (mut x, mut offset) = (x, x.like(whole + self.bias() as f64));
        if matches!(self.grade, Grade::Single | Grade::Double) {
            let subnormal = x.lt(least);
            x = x.unless(subnormal, x * whole);
            offset = offset.unless(subnormal, offset + places as f64);
        }
        let bits = |number| Const::float(ty, number).bits();
        let moved = x.bits() + (bits(1.0) - bits(FRAC_1_SQRT_2));
        let near_one = (moved & ((1u64 << places) - 1)) + bits(FRAC_1_SQRT_2);
        (((moved >> places) | bits(whole)).bitcast(ty) - offset, near_one.bitcast(ty) - 1.0)
    }

    /// `ln(1 + f) - f`.
    fn ln_rest(self, f: Expr) -> Expr {
        let coefficients = match self.grade {
            Grade::Fast => return f * f * self.polynomial(f, LN_FAST),
            Grade::Single => return f * f * self.polynomial(f, LN_SINGLE),
            Grade::Extended => LN_EXTENDED,
            Grade::Double => LN_DOUBLE,
        };
        let s = f / (f + 2.0);
        s * self.mad(s * s, self.polynomial(s * s, coefficients), -f)
    }

    /// A logarithm, mended where `x` is not positive and finite.
    fn at_edges<'a>(self, x: Expr<'a>, logarithm: Expr<'a>) -> Expr<'a> {
        let zero =
            if self.grade == Grade::Fast { x.lt(f64::from(f32::MIN_POSITIVE)) } else { x.eq(0.0) };
        x.unless(x.lt(INFINITY), logarithm).unless(zero, -INFINITY).unless(x.lt(0.0), f64::NAN)
    }

    /// `ln(x) + tail`, for a small tail.
    fn ln_and<'a>(self, x: Expr<'a>, tail: Option<Expr<'a>>) -> Expr<'a> {
        let ((e, f), (high, low)) = (self.take_apart(x), self.split_short(LN2));
        let rest = tail.into_iter().fold(self.ln_rest(f), |rest, tail| rest + tail);
        self.at_edges(x, self.mad(e, high, f + self.mad(e, low, rest)))
    }

    pub(super) fn ln(self, x: Expr) -> Expr {
        self.ln_and(x, None)
    }

    pub(super) fn log2(self, x: Expr) -> Expr {
        let (e, f) = self.take_apart(x);
        self.at_edges(x, e + self.mad(f, LOG2_E, self.ln_rest(f) * LOG2_E))
    }

    pub(super) fn log10(self, x: Expr) -> Expr {
        let (e, f) = self.take_apart(x);
        let (high, low) = self.split_short((LOG10_2, -2.8037281277851704e-18));
        let (factor, factor_low) = self.split((LOG10_E, 1.098319650216765e-17));
        let rest = self.mad(self.ln_rest(f), factor, self.mad(f, factor_low, e * low));
        self.at_edges(x, self.mad(e, high, self.mad(f, factor, rest)))
    }

    pub(super) fn ln_1p(self, x: Expr) -> Expr {
        let sum = x + 1.0;
        self.ln_and(sum, Some((x - (sum - 1.0)) / sum)).unless(sum.eq(1.0), x)
    }

    /// `ln(1 + excess)`, or `ln(2a)` if `a` is large.
    fn area<'a>(self, a: Expr<'a>, excess: Expr<'a>) -> Expr<'a> {
        let logarithm = self.ln_1p(excess.unless(a.gt(LARGE), a - 1.0));
        logarithm.unless(a.gt(LARGE), logarithm + LN_2)
    }

    pub(super) fn asinh(self, x: Expr) -> Expr {
        let a = x.abs();
        self.area(a, a + a * a / (self.mad(a, a, 1.0).sqrt() + 1.0)).copysign(x)
    }

    pub(super) fn acosh(self, x: Expr) -> Expr {
        let t = x - 1.0;
        self.area(x, t + self.mad(t, t, t + t).sqrt()).unless(x.lt(1.0), f64::NAN)
    }

    pub(super) fn atanh(self, x: Expr) -> Expr {
        let a = x.abs();
        (self.ln_1p((a + a) / (1.0 - a)) * 0.5).copysign(x)
    }

    pub(super) fn cbrt(self, x: Expr) -> Expr {
        let a = x.abs();
        let guess = self.exp2(self.log2(a) * (1.0 / 3.0));
        let root = self.mad(a / (guess * guess) - guess, 1.0 / 3.0, guess);
        root.unless(guess.eq(0.0) | guess.eq(INFINITY), guess).copysign(x)
    }

    pub(super) fn pow<'a>(self, x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
        if y.as_const().is_some_and(|known| known.to_float() == 2.0) {
            return x * x;
        }
        let a = x.abs();
        let size = match self.grade {
            Grade::Fast => self.exp2(y * self.log2(a)),
            Grade::Single if !self.is_bare() => {
                let wide = Self { grade: Grade::Extended, ..self };
                wide.exp2(y.cast(Type::F64) * wide.log2(a.cast(Type::F64))).cast(Type::F32)
            }
            _ => {
                let (high, low) = self.twofold_ln(a);
                let product = y * self.at_edges(a, high);
                let limit = self.pick(105.0, 750.0);
                let tail = self.mad(y, low, self.fused(y, high, -product));
                self.exp_of_sum(product, Some(a.like(0.0).unless(product.abs().lt(limit), tail)))
            }
        };
        let size = size.unless(a.eq(1.0) & y.eq(y), 1.0);
        let is_whole = |number: Expr<'a>| number.unary(Unary::Trunc).eq(number);
        let is_odd = is_whole(y) & !is_whole(y * 0.5);
        let undefined = x.lt(0.0) & a.lt(INFINITY) & !is_whole(y);
        let power = size.unless(is_odd, size.copysign(x)).unless(undefined, f64::NAN);
        power.unless(y.eq(0.0) | x.eq(1.0), 1.0)
    }

    /// `ln(x)` as a sum of two floats, with about 11 bits more: `pow` magnifies its error up to 700 times.
    fn twofold_ln<'a>(self, x: Expr<'a>) -> (Expr<'a>, Expr<'a>) {
        let sum =
            |large: Expr<'a>, small: Expr<'a>| (large + small, large - (large + small) + small);
        let product = |(a, a_low): (Expr<'a>, Expr<'a>), (b, b_low): (Expr<'a>, Expr<'a>)| {
            (a * b, self.mad(a_low, b, self.mad(a, b_low, self.fused(a, b, -(a * b)))))
        };
        let (e, f) = self.take_apart(x);
        let (divisor, divisor_low) = sum(x.like(2.0), f);
        let s = f / divisor;
        let s = (s, self.mad(-s, divisor_low, self.fused(-s, divisor, f)) / divisor);
        let square = product(s, s);
        let two_thirds = self.split((2.0 / 3.0, 3.700743415417188e-17));
        let factor = sum(x.like(two_thirds.0), square.0 * self.polynomial(square.0, LN_TWOFOLD));
        let cubic = product(product(square, s), (factor.0, factor.1 + two_thirds.1));
        let series = sum(s.0 * 2.0, cubic.0);
        let (high, low) = self.split_short(LN2);
        let total = sum(e * high, series.0);
        sum(total.0, total.1 + self.mad(e, low, self.mad(s.1, 2.0, series.1 + cubic.1)))
    }
}
