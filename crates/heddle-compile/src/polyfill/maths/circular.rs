//! `sin`, `cos`, `tan` and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use heddle_ir::Math;

use super::coefficients::*;
use super::{Expr, Format, Grade, unexpanded};

/// The nearest `f64` to π/2, and the rest.
const QUARTER_TURN: (f64, f64) = (FRAC_PI_2, 6.123233995736766e-17);

impl Format {
    pub(super) fn circular(self, op: Math, x: Expr) -> Expr {
        let a = x.abs();
        let [quarters, r] = if self.is_bare() { self.reduce_any(a) } else { self.reduce(a) };
        let cosine =
            if self.grade == Grade::Fast { COS_FAST } else { self.pick(COS_SINGLE, COS_DOUBLE) };
        let cosine = self.mad(r * r, self.polynomial(r * r, cosine), 1.0);
        let sine = self.odd(r, r * r, self.pick(SIN_SINGLE, SIN_DOUBLE));
        let is_odd = (quarters & 1).ne(0);
        let to_sign = u64::from(self.ty().bits()) - 2;
        let (size, sign) = match op {
            Math::Sin => (sine.unless(is_odd, cosine), (quarters << to_sign) ^ x.bits()),
            Math::Cos => (cosine.unless(is_odd, sine), (quarters + 1) << to_sign),
            _ => (
                sine.unless(is_odd, cosine) / cosine.unless(is_odd, sine),
                (quarters << (to_sign + 1)) ^ x.bits(),
            ),
        };
        let result = (size.bits() ^ self.sign(sign)).bitcast(self.ty());
        if self.is_bare() {
            return result;
        }
        // Beyond this, three parts of π/2 are too few.
        result.unless_rarely(a.gt(2f64.powi(self.pick(20, 40))), || unexpanded(op, x, x))
    }

    /// The nearest number of quarter turns, in the low bits of an integer, and the angle left over.
    fn reduce(self, a: Expr) -> [Expr; 2] {
        let rounded = self.fused(a, FRAC_2_PI, a.like(self.rounder()));
        let n = rounded - self.rounder();
        let (first, rest) = self.split(QUARTER_TURN);
        let second = self.pick((rest as f32).into(), rest);
        let third = self.pick(FRAC_PI_2 - first - second + QUARTER_TURN.1, -1.4973849048591698e-33);
        [rounded.bits(), [first, second, third].iter().fold(a, |r, part| self.fused(n, -part, r))]
    }

    /// `quarters * π/2 - angle`.
    fn short_of(self, quarters: f64, angle: Expr) -> Expr {
        let (high, low) = self.split(QUARTER_TURN);
        quarters * high - (angle - quarters * low)
    }

    /// Whether `a` is over 1/2, and then `acos(a)`, else `asin(a)`.
    fn arc(self, a: Expr) -> (Expr, Expr) {
        let is_far = a.gt(0.5);
        let square = (a * a).unless(is_far, self.mad(a, -0.5, 0.5));
        let s = a.unless(is_far, square.sqrt() * 2.0);
        (is_far, self.odd(s, square, self.pick(ASIN_SINGLE, ASIN_DOUBLE)))
    }

    pub(super) fn asin(self, x: Expr) -> Expr {
        let (is_far, angle) = self.arc(x.abs());
        angle.unless(is_far, self.short_of(1.0, angle)).copysign(x)
    }

    pub(super) fn acos(self, x: Expr) -> Expr {
        let (is_far, angle) = self.arc(x.abs());
        let far = angle.unless(x.lt(0.0), self.short_of(2.0, angle));
        self.short_of(1.0, angle.copysign(x)).unless(is_far, far)
    }

    /// The angle in the first quadrant whose tangent is `t`, or `1 / t` where it is steep.
    fn slope<'a>(self, t: Expr<'a>, is_steep: Expr<'a>) -> Expr<'a> {
        let fit =
            if self.grade == Grade::Fast { ATAN_FAST } else { self.pick(ATAN_SINGLE, ATAN_DOUBLE) };
        let angle = self.odd(t, t * t, fit);
        angle.unless(is_steep, self.short_of(1.0, angle))
    }

    pub(super) fn atan(self, x: Expr) -> Expr {
        let a = x.abs();
        self.slope(a.unless(a.gt(1.0), 1.0 / a), a.gt(1.0)).copysign(x)
    }

    pub(super) fn atan2<'a>(self, y: Expr<'a>, x: Expr<'a>) -> Expr<'a> {
        let (rise, run) = (y.abs(), x.abs());
        let is_steep = rise.gt(run);
        let ratio = rise.unless(is_steep, run) / run.unless(is_steep, rise);
        let t = ratio.unless(rise.eq(run), x.like(1.0).unless(run.eq(0.0), 0.0));
        let angle = self.slope(t, is_steep);
        angle.unless(self.sign(x).ne(0), self.short_of(2.0, angle)).copysign(y)
    }
}
