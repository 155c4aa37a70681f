//! The library functions, as straight-line IR that serves scalars and vectors, `f32` and `f64`.

mod circular;
mod coefficients;
mod exponential;
mod logarithm;
mod reduction;

use heddle_ir::{Math, Maths, Op, Type};

use super::expr::{Expr, Operand};

const INFINITY: f64 = f64::INFINITY;

/// What an expansion may lean on.
#[derive(Clone, Copy, PartialEq)]
pub enum Help {
    /// A fused multiply-add, `f64` and the C library.
    Fma,
    /// `f64` and the C library.
    Doubles,
    /// Only the basic operations of the argument's type.
    #[cfg_attr(not(feature = "wgsl"), expect(dead_code))]
    Nothing,
}

/// A function of one argument ignores `y`.
pub fn expand<'a>(op: Math, x: Expr<'a>, y: Expr<'a>, help: Help, mode: Maths) -> Expr<'a> {
    let grade = match (x.ty(), mode) {
        (Type::F64, _) => Grade::Double,
        (_, Maths::Fast) => Grade::Fast,
        _ => Grade::Single,
    };
    let f = Format { grade, help };
    let needs_fma = matches!(op, Math::Sin | Math::Cos | Math::Tan | Math::Pow)
        || matches!(op, Math::Erf | Math::Erfc);
    match op {
        _ if needs_fma && f.is_wide() && help == Help::Doubles => unexpanded(op, x, y),
        Math::Exp => f.exp(x),
        Math::Exp2 => f.exp2(x),
        Math::ExpM1 => f.exp_m1(x),
        Math::Sinh => f.sinh(x),
        Math::Cosh => f.cosh(x),
        Math::Tanh => f.tanh(x),
        Math::Erf => f.erf(x),
        Math::Erfc => f.erfc(x),
        Math::Ln => f.ln(x),
        Math::Log2 => f.log2(x),
        Math::Log10 => f.log10(x),
        Math::Ln1p => f.ln_1p(x),
        Math::Asinh => f.asinh(x),
        Math::Acosh => f.acosh(x),
        Math::Atanh => f.atanh(x),
        Math::Cbrt => f.cbrt(x),
        Math::Pow => f.pow(x, y),
        Math::Sin | Math::Cos | Math::Tan => f.circular(op, x),
        Math::Asin => f.asin(x),
        Math::Acos => f.acos(x),
        Math::Atan => f.atan(x),
        Math::Atan2 => f.atan2(x, y),
        Math::Hypot => f.hypot(x, y),
        Math::Rsqrt => 1.0 / x.sqrt(),
    }
}

fn unexpanded<'a>(op: Math, x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    x.apply(Op::Math(op), &[y][..op.arity() - 1], x.ty())
}

/// How exact a result must be.
#[derive(Clone, Copy, PartialEq)]
enum Grade {
    /// `f32`, to about 20 bits.
    Fast,
    Single,
    /// `f64`, to about 32 bits: a step on the way to an `f32`.
    Extended,
    Double,
}

/// What a function is expanded for.
#[derive(Clone, Copy)]
struct Format {
    grade: Grade,
    help: Help,
}

impl Format {
    fn is_wide(self) -> bool {
        matches!(self.grade, Grade::Extended | Grade::Double)
    }

    fn pick<T>(self, single: T, double: T) -> T {
        if self.is_wide() { double } else { single }
    }

    fn ty(self) -> Type {
        self.pick(Type::F32, Type::F64)
    }

    fn fraction_bits(self) -> u64 {
        self.pick(23, 52)
    }

    fn bias(self) -> u64 {
        self.pick(127, 1023)
    }

    /// Adding this rounds a small number to a whole one, and leaves that in the sum's low bits.
    fn rounder(self) -> f64 {
        (3u64 << (self.fraction_bits() - 1)) as f64
    }

    /// A constant, given as the nearest `f64` and the rest, as the nearest of this format and the rest.
    fn split(self, (nearest, rest): (f64, f64)) -> (f64, f64) {
        let high = self.pick((nearest as f32).into(), nearest);
        (high, nearest - high + rest)
    }

    /// Like [`Format::split`], with a first part so short that its product with an exponent is exact.
    fn split_short(self, (nearest, rest): (f64, f64)) -> (f64, f64) {
        let high = f64::from_bits(nearest.to_bits() & (u64::MAX << self.pick(38, 12)));
        (high, nearest - high + rest)
    }

    /// `a * b + c`, fused if that is cheap.
    fn mad<'a>(self, a: Expr<'a>, b: impl Operand<'a>, c: impl Operand<'a>) -> Expr<'a> {
        if self.help == Help::Fma { a.fma(b, c) } else { a * b + c }
    }

    /// `a * b + c` with an exact product. With no help, `c` must cancel most of that.
    fn fused<'a>(self, a: Expr<'a>, b: impl Operand<'a>, c: Expr<'a>) -> Expr<'a> {
        match self.help {
            Help::Fma => a.fma(b, c),
            Help::Doubles => {
                let [a, b, c] = [a, a.like(b), c].map(|term| term.cast(Type::F64));
                (a * b + c).cast(self.ty())
            }
            Help::Nothing => {
                let [(a, a_low), (b, b_low)] = [a, a.like(b)].map(|factor| {
                    let high = (factor.bits() & (u64::MAX << self.pick(12, 27))).bitcast(self.ty());
                    (high, factor - high)
                });
                a * b + c + a * b_low + a_low * b + a_low * b_low
            }
        }
    }

    fn is_bare(self) -> bool {
        !matches!(self.help, Help::Fma | Help::Doubles)
    }

    fn polynomial<'a>(self, x: Expr<'a>, coefficients: &[f64]) -> Expr<'a> {
        let terms = coefficients.iter().rev().map(|&coefficient| x.like(coefficient));
        terms.reduce(|sum, term| self.mad(sum, x, term)).unwrap_or(x)
    }

    /// `x + x * square * P(square)`.
    fn odd<'a>(self, x: Expr<'a>, square: Expr<'a>, coefficients: &[f64]) -> Expr<'a> {
        self.mad(x * square, self.polynomial(square, coefficients), x)
    }

    /// Only the sign bit.
    fn sign(self, x: Expr) -> Expr {
        x.bits() & self.pick::<u64>(1 << 31, 1 << 63)
    }

    fn hypot<'a>(self, x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
        let (a, b) = (x.abs(), y.abs());
        let larger = a.unless(a.lt(b), b);
        // Scaled by a power of two, the larger square neither overflows nor underflows.
        let (safe, step) = (2f64.powi(self.pick(50, 400)), 2f64.powi(self.pick(90, 700)));
        let (huge, tiny) = (larger.gt(safe), larger.lt(safe.recip()));
        let factor = |step: f64| x.like(1.0).unless(huge, step.recip()).unless(tiny, step);
        let (u, v) = (a * factor(step), b * factor(step));
        let length = self.mad(u, u, v * v).sqrt() * factor(step.recip());
        length.unless(a.eq(INFINITY) | b.eq(INFINITY), INFINITY)
    }
}
