//! `exp` and the functions that rest on it.

use std::f64::consts::{LN_2, LOG2_E};

use super::coefficients::*;
use super::{Expr, Format, Grade};

/// The nearest `f64` to ln 2, and the rest.
pub(super) const LN2: (f64, f64) = (LN_2, 2.3190468138462996e-17);

/// `2^n * (1 + excess)`.
#[derive(Clone, Copy)]
struct Power<'a> {
    /// Has `n` plus twice the bias in its low bits.
    exponent: Expr<'a>,
    excess: Expr<'a>,
}

impl Format {
    fn biased_rounder(self) -> f64 {
        self.rounder() + 2.0 * self.bias() as f64
    }

    /// `e^(x + tail)`, for an `x` not far past where that overflows or vanishes.
    fn power<'a>(self, x: Expr<'a>, tail: Option<Expr<'a>>) -> Power<'a> {
        let rounded = self.mad(x, LOG2_E, self.biased_rounder());
        let n = rounded - self.biased_rounder();
        let (high, low) = self.split_short(LN2);
        let r = self.mad(n, -low, self.mad(n, -high, x));
        self.near_power(rounded, tail.map_or(r, |tail| r + tail))
    }

    fn near_power<'a>(self, rounded: Expr<'a>, r: Expr<'a>) -> Power<'a> {
        let coefficients = match self.grade {
            Grade::Fast => EXP_FAST,
            Grade::Single => EXP_SINGLE,
            Grade::Extended => EXP_EXTENDED,
            Grade::Double => EXP_DOUBLE,
        };
        let excess = self.mad(r * r, self.polynomial(r, coefficients), r);
        Power { exponent: rounded.bits(), excess }
    }

    /// `x * 2^n`, in two steps so that it can overflow or become subnormal.
    fn scale<'a>(self, x: Expr<'a>, exponent: Expr<'a>) -> Expr<'a> {
        let first = (exponent >> 1) << self.fraction_bits();
        let second = (exponent << self.fraction_bits()) - first;
        x * first.bitcast(self.ty()) * second.bitcast(self.ty())
    }

    fn whole(self, power: Power) -> Expr {
        self.scale(power.excess + 1.0, power.exponent)
    }

    fn half(self, power: Power) -> Expr {
        self.scale(power.excess + 1.0, power.exponent - 1)
    }

    /// The power less 1, for an `n` within the normal range or one above.
    fn less_one(self, power: Power) -> Expr {
        let half =
            ((power.exponent - (self.bias() + 1)) << self.fraction_bits()).bitcast(self.ty());
        self.mad(half, power.excess, half - 0.5) * 2.0
    }

    /// Where a function that starts as `x` does is `x`, which also keeps the sign of zero.
    fn linear_near_zero<'a>(self, x: Expr<'a>, result: Expr<'a>) -> Expr<'a> {
        result.unless(x.abs().lt(1e-20), x)
    }

    pub(super) fn exp(self, x: Expr) -> Expr {
        self.exp_of_sum(x, None)
    }

    pub(super) fn exp_of_sum<'a>(self, x: Expr<'a>, tail: Option<Expr<'a>>) -> Expr<'a> {
        let limit = self.pick(105.0, 750.0);
        self.whole(self.power(x.at_least(-limit).at_most(limit), tail))
    }

    pub(super) fn exp2(self, x: Expr) -> Expr {
        let limit = self.pick(152.0, 1080.0);
        let x = x.at_least(-limit).at_most(limit);
        let rounded = x + self.biased_rounder();
        self.whole(self.near_power(rounded, (x - (rounded - self.biased_rounder())) * LN_2))
    }

    pub(super) fn exp_m1(self, x: Expr) -> Expr {
        let power = self.power(x.at_least(-40.0).at_most(self.pick(89.0, 710.0)), None);
        self.linear_near_zero(x, self.less_one(power))
    }

    pub(super) fn sinh(self, x: Expr) -> Expr {
        let a = x.abs().at_most(self.pick(90.0, 711.0));
        let power = self.power(a, None);
        let t = self.less_one(power);
        let size = ((t + t / (t + 1.0)) * 0.5).unless(a.gt(20.0), self.half(power));
        self.linear_near_zero(x, size.copysign(x))
    }

    pub(super) fn cosh(self, x: Expr) -> Expr {
        let half = self.half(self.power(x.abs().at_most(self.pick(90.0, 711.0)), None));
        half + 0.25 / half
    }

    pub(super) fn tanh(self, x: Expr) -> Expr {
        let a = x.abs().at_most(20.0);
        let Power { exponent, excess } = self.power(a + a, None);
        let scale = ((exponent - self.bias()) << self.fraction_bits()).bitcast(self.ty());
        let t = self.mad(scale, excess, scale - 1.0);
        (t / (t + 2.0)).copysign(x)
    }

    pub(super) fn erf(self, x: Expr) -> Expr {
        let a = x.abs();
        let near = self.mad(a, self.polynomial(a * a, self.pick(ERF_SINGLE, ERF_DOUBLE)), a);
        let rest = match self.is_wide() {
            true => self.positive_erfc(a),
            false => self.exp2(self.polynomial(a.at_most(4.0) - 1.0, ERF_TAIL_SINGLE)),
        };
        near.unless(a.gt(1.0), 1.0 - rest).copysign(x)
    }

    pub(super) fn erfc(self, x: Expr) -> Expr {
        let rest = self.positive_erfc(x.abs());
        rest.unless(x.lt(0.0), 2.0 - rest).unless(x.eq(0.0), 1.0)
    }

    fn positive_erfc(self, a: Expr) -> Expr {
        let (middle, limit, coefficients) =
            self.pick((2.0, 10.5, ERFC_SINGLE), (4.0, 27.5, ERFC_DOUBLE));
        let a = a.at_most(limit);
        let fit = self.polynomial((a - middle) / (a + middle), coefficients);
        let square = a * a;
        let Power { exponent, excess } = self.power(-square, Some(self.fused(-a, a, square)));
        let product = self.mad(fit, excess, fit + excess) + 1.0;
        self.scale(product / self.mad(a, 2.0, 1.0), exponent)
    }
}
