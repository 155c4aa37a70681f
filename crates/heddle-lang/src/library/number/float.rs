//! Floats.

use std::ops::Neg;

use half::{bf16, f16};
use heddle_ir::{Binary, Math, Op, Unary, Value};
use heddle_macros::library;

use super::{Number, Unsigned, same_bits};
use crate::trace::{Flow, Tracer, Val};

fn pure(tracer: &mut Tracer, op: Op, args: &[&Val]) -> Flow<Val> {
    let args: Vec<Value> = args.iter().map(|arg| arg.one()).collect();
    tracer.give(|tracer| {
        tracer.widened(&args, |tracer, wide| {
            let ty = tracer.ty(wide[0]);
            tracer.pure(op, wide, ty)
        })
    })
}

/// Declares [`Float`]. The host computes each listed method as std does, in `f32` for halves.
macro_rules! float {
    ($($name:ident($($arg:ident),*) = $op:expr,)* ; $($rest:tt)*) => {
        /// `f32`, `f64`, `f16` or `bf16`, with the methods that std gives to `f32`.
        ///
        /// `f16` and `bf16` compute in `f32`, and round the result.
        #[library]
        pub trait Float: Number + Neg<Output = Self> {
            $(
                #[doc = concat!("As [`f32::", stringify!($name), "`].")]
                #[intrinsic(|tracer, this $(, $arg)*| pure(tracer, $op, &[&this $(, &$arg)*]))]
                fn $name(self $(, $arg: Self)*) -> Self {
                    match size_of::<Self>() {
                        8 => self.to_f64().$name($($arg.to_f64()),*).cast(),
                        _ => self.to_f32().$name($($arg.to_f32()),*).cast(),
                    }
                }
            )*
            $($rest)*
        }
    };
}

float! {
    abs() = Op::Unary(Unary::Abs), sqrt() = Op::Unary(Unary::Sqrt), floor() = Op::Unary(Unary::Floor),
    ceil() = Op::Unary(Unary::Ceil), trunc() = Op::Unary(Unary::Trunc), round() = Op::Unary(Unary::Round),
    round_ties_even() = Op::Unary(Unary::RoundEven),
    min(other) = Op::Binary(Binary::Min), max(other) = Op::Binary(Binary::Max),
    copysign(sign) = Op::Binary(Binary::CopySign), mul_add(a, b) = Op::Fma,
    exp() = Op::Math(Math::Exp), exp2() = Op::Math(Math::Exp2), exp_m1() = Op::Math(Math::ExpM1),
    ln() = Op::Math(Math::Ln), log2() = Op::Math(Math::Log2), log10() = Op::Math(Math::Log10), ln_1p() = Op::Math(Math::Ln1p),
    sin() = Op::Math(Math::Sin), cos() = Op::Math(Math::Cos), tan() = Op::Math(Math::Tan),
    asin() = Op::Math(Math::Asin), acos() = Op::Math(Math::Acos), atan() = Op::Math(Math::Atan),
    sinh() = Op::Math(Math::Sinh), cosh() = Op::Math(Math::Cosh), tanh() = Op::Math(Math::Tanh),
    asinh() = Op::Math(Math::Asinh), acosh() = Op::Math(Math::Acosh), atanh() = Op::Math(Math::Atanh),
    cbrt() = Op::Math(Math::Cbrt), powf(power) = Op::Math(Math::Pow), atan2(x) = Op::Math(Math::Atan2),
    hypot(other) = Op::Math(Math::Hypot),
    ;

    /// The unsigned integer of its size.
    type Bits: Unsigned;

    /// Infinity.
    const INFINITY: Self;
    /// Minus infinity.
    const NEG_INFINITY: Self;
    /// Not a number.
    const NAN: Self;
    /// The difference between 1 and the next greater value.
    const EPSILON: Self;
    /// The least positive value that is not subnormal.
    const MIN_POSITIVE: Self;

    /// As [`f32::to_bits`].
    #[intrinsic(|tracer, value, result| same_bits(tracer, &value, &result))]
    fn to_bits(self) -> Self::Bits {
        bytemuck::cast(self)
    }

    /// As [`f32::from_bits`].
    #[intrinsic(|tracer, bits, result| same_bits(tracer, &bits, &result))]
    fn from_bits(bits: Self::Bits) -> Self {
        bytemuck::cast(bits)
    }

    /// As [`f32::is_nan`].
    #[allow(clippy::eq_op)]
    fn is_nan(self) -> bool {
        self != self
    }

    /// As [`f32::is_infinite`].
    fn is_infinite(self) -> bool {
        self.abs() == Self::INFINITY
    }

    /// As [`f32::is_finite`].
    fn is_finite(self) -> bool {
        self.abs() < Self::INFINITY
    }

    /// As [`f32::is_normal`].
    fn is_normal(self) -> bool {
        self.is_finite() && self.abs() >= Self::MIN_POSITIVE
    }

    /// As [`f32::is_subnormal`].
    fn is_subnormal(self) -> bool {
        self != Self::ZERO && self.abs() < Self::MIN_POSITIVE
    }

    /// As [`f32::is_sign_negative`].
    fn is_sign_negative(self) -> bool {
        self.to_bits() > <Self::Bits as Number>::MAX >> 1
    }

    /// As [`f32::is_sign_positive`].
    fn is_sign_positive(self) -> bool {
        !self.is_sign_negative()
    }

    /// As [`f32::signum`].
    fn signum(self) -> Self {
        if self.is_nan() { Self::NAN } else { Self::ONE.copysign(self) }
    }

    /// As [`f32::fract`].
    fn fract(self) -> Self {
        self - self.trunc()
    }

    /// As [`f32::recip`].
    fn recip(self) -> Self {
        Self::ONE / self
    }

    /// As [`f32::clamp`].
    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "`clamp` needs min <= max, and got {min:?} and {max:?}");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    /// As [`f32::midpoint`].
    fn midpoint(self, other: Self) -> Self {
        let (sum, half) = (self + other, Self::from_f32(0.5));
        if sum.is_finite() { sum * half } else { self * half + other * half }
    }

    /// As [`f32::powi`], by repeated squaring.
    fn powi(self, power: i32) -> Self {
        let product = power_of(self, power.unsigned_abs());
        if power < 0 { product.recip() } else { product }
    }

    /// As [`f32::log`].
    fn log(self, base: Self) -> Self {
        self.ln() / base.ln()
    }

    /// As [`f32::sin_cos`].
    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    /// As [`f32::to_degrees`].
    fn to_degrees(self) -> Self {
        self * Self::from_f64(57.29577951308232)
    }

    /// As [`f32::to_radians`].
    fn to_radians(self) -> Self {
        self * Self::from_f64(0.017453292519943295)
    }

    /// As [`f32::rem_euclid`].
    fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if remainder < Self::ZERO { remainder + divisor.abs() } else { remainder }
    }

    /// As [`f32::div_euclid`].
    fn div_euclid(self, divisor: Self) -> Self {
        let quotient = (self / divisor).trunc();
        match (self % divisor < Self::ZERO, divisor > Self::ZERO) {
            (false, _) => quotient,
            (true, true) => quotient - Self::ONE,
            (true, false) => quotient + Self::ONE,
        }
    }

    /// As [`f32::total_cmp`].
    fn total_cmp(&self, other: &Self) -> std::cmp::Ordering {
        let key = |value: Self| if value.is_sign_negative() { !value.to_bits() } else { (-value).to_bits() };
        key(*self).cmp(&key(*other))
    }
}

/// `base` to a power, by repeated squaring.
#[library]
pub(super) fn power_of<T: Number>(base: T, power: u32) -> T {
    let (mut product, mut square) = (T::ONE, base);
    let mut take = |bit: u32| {
        if bit > 0 {
            square *= square;
        }
        if (power >> bit) & 1 == 1 {
            product *= square;
        }
    };
    let bits = 32 - power.leading_zeros();
    if is_known(bits) {
        #[unroll]
        for bit in 0..bits {
            take(bit);
        }
    } else {
        (0..bits).for_each(take);
    }
    product
}

#[library]
#[intrinsic(|tracer, value| {
    let is_known = tracer.known(value.one()).is_some();
    tracer.give(|tracer| tracer.constant(is_known))
})]
fn is_known(_: u32) -> bool {
    false
}

macro_rules! floats {
    ($($ty:ty: $bits:ty,)*) => {$(
        impl Float for $ty {
            type Bits = $bits;

            const INFINITY: Self = <$ty>::INFINITY;
            const NEG_INFINITY: Self = <$ty>::NEG_INFINITY;
            const NAN: Self = <$ty>::NAN;
            const EPSILON: Self = <$ty>::EPSILON;
            const MIN_POSITIVE: Self = <$ty>::MIN_POSITIVE;
        }
    )*};
}

floats!(f16: u16, bf16: u16, f32: u32, f64: u64,);

/// Functions and not methods, since std may yet take their names.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident = $op:ident, $host:expr;)*) => {$(
        $(#[$doc])*
        #[library]
        #[intrinsic(|tracer, x| pure(tracer, Op::Math(Math::$op), &[&x]))]
        pub fn $name<T: Float>(x: T) -> T {
            let host: fn(f64) -> f64 = $host;
            T::from_f64(host(x.to_f64()))
        }
    )*};
}

functions! {
    /// The error function.
    erf = Erf, libm::erf;
    /// `1 - erf(x)`, accurate where that is small.
    erfc = Erfc, libm::erfc;
    /// `1 / x.sqrt()`, which a GPU computes in one step.
    rsqrt = Rsqrt, |x: f64| x.sqrt().recip();
}
