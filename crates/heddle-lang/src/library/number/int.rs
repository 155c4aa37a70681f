//! Integers.

use std::hash::Hash;
use std::ops::{
    BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Neg, Not, Shl, ShlAssign, Shr,
    ShrAssign,
};

use heddle_ir::{Binary, Type, Unary};
use heddle_macros::library;

use super::float::power_of;
use super::{Number, binary, unary};
use crate::trace::{Flow, Tracer, Val};

fn count(tracer: &mut Tracer, op: Unary, value: &Val) -> Flow<Val> {
    let count = tracer.unary(op, value.one());
    tracer.give(|tracer| tracer.cast(count, Type::U32))
}

fn shift(tracer: &mut Tracer, op: Binary, value: &Val, amount: &Val) -> Flow<Val> {
    let ty = tracer.ty(value.one());
    let amount = tracer.cast(amount.one(), ty);
    tracer.give(|tracer| tracer.binary(op, value.one(), amount))
}

fn overflowing(tracer: &mut Tracer, op: Binary, a: &Val, b: &Val) -> Flow<Val> {
    let overflows = tracer.overflows(op, a.one(), b.one());
    Ok(Val::tuple([binary(tracer, op, a, b)?, tracer.scalar(overflows)]))
}

/// Declares [`Int`]. The tracer knows the first list, and the second is device code. On the host,
/// both are std's.
macro_rules! int {
    (
        $($name:ident($this:ident $(, $arg:ident: $ty:ty)*) -> $result:ty = |$tracer:ident| $traced:expr;)*
        @ $(fn $derived:ident($derived_this:ident $(, $derived_arg:ident: $derived_ty:ty)*) -> $derived_result:ty $body:block)*
    ) => {
        /// An integer of 8 to 64 bits, with the methods that std gives to all of them.
        #[library]
        pub trait Int:
            Number + Ord + Hash + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
            + Shl<u32, Output = Self> + Shr<u32, Output = Self> + BitAndAssign + BitOrAssign + BitXorAssign + ShlAssign<u32> + ShrAssign<u32>
        {
            /// The unsigned integer of its size.
            type Unsigned: Unsigned;

            /// How many bits it has.
            const BITS: u32;

            /// The upper half of the full product.
            #[intrinsic(|tracer, a, b| binary(tracer, Binary::MulHigh, &a, &b))]
            fn mul_high(self, other: Self) -> Self;

            $(
                #[doc = concat!("As [`i32::", stringify!($name), "`].")]
                #[intrinsic(|$tracer, $this $(, $arg)*| $traced)]
                fn $name(self $(, $arg: $ty)*) -> $result;
            )*
            $(
                #[doc = concat!("As [`i32::", stringify!($derived), "`].")]
                fn $derived($derived_this $(, $derived_arg: $derived_ty)*) -> $derived_result $body
            )*
        }

        macro_rules! implement {
            ($int:ty, $unsigned:ty) => {
                impl Int for $int {
                    type Unsigned = $unsigned;

                    const BITS: u32 = <$int>::BITS;

                    fn mul_high(self, other: Self) -> Self {
                        // Where the product of two `u64`s wraps, its bits are still the right ones.
                        ((self as i128).wrapping_mul(other as i128) >> Self::BITS) as Self
                    }

                    $(fn $name(self $(, $arg: $ty)*) -> $result {
                        self.$name($($arg),*)
                    })*
                }
            };
        }
    };
}

int! {
    wrapping_add(this, other: Self) -> Self = |tracer| binary(tracer, Binary::Add, &this, &other);
    wrapping_sub(this, other: Self) -> Self = |tracer| binary(tracer, Binary::Sub, &this, &other);
    wrapping_mul(this, other: Self) -> Self = |tracer| binary(tracer, Binary::Mul, &this, &other);
    wrapping_neg(this) -> Self = |tracer| unary(tracer, Unary::Neg, &this);
    wrapping_shl(this, amount: u32) -> Self = |tracer| shift(tracer, Binary::Shl, &this, &amount);
    wrapping_shr(this, amount: u32) -> Self = |tracer| shift(tracer, Binary::Shr, &this, &amount);
    overflowing_add(this, other: Self) -> (Self, bool) = |tracer| overflowing(tracer, Binary::Add, &this, &other);
    overflowing_sub(this, other: Self) -> (Self, bool) = |tracer| overflowing(tracer, Binary::Sub, &this, &other);
    overflowing_mul(this, other: Self) -> (Self, bool) = |tracer| overflowing(tracer, Binary::Mul, &this, &other);
    count_ones(this) -> u32 = |tracer| count(tracer, Unary::CountOnes, &this);
    leading_zeros(this) -> u32 = |tracer| count(tracer, Unary::LeadingZeros, &this);
    trailing_zeros(this) -> u32 = |tracer| count(tracer, Unary::TrailingZeros, &this);
    reverse_bits(this) -> Self = |tracer| unary(tracer, Unary::ReverseBits, &this);
    @
    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }
    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }
    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }
    fn rotate_left(self, amount: u32) -> Self {
        let bits = self.cast::<Self::Unsigned>();
        (bits.wrapping_shl(amount) | bits.wrapping_shr(amount.wrapping_neg())).cast()
    }
    fn rotate_right(self, amount: u32) -> Self {
        self.rotate_left(amount.wrapping_neg())
    }
    fn swap_bytes(self) -> Self {
        let mut swapped = Self::ZERO;
        #[unroll]
        for byte in 0..Self::BITS / 8 {
            swapped = swapped.wrapping_shl(8) | (self >> (8 * byte)).cast::<u8>().cast();
        }
        swapped
    }
    fn checked_add(self, other: Self) -> Option<Self> {
        let (result, overflows) = self.overflowing_add(other);
        (!overflows).then_some(result)
    }
    fn checked_sub(self, other: Self) -> Option<Self> {
        let (result, overflows) = self.overflowing_sub(other);
        (!overflows).then_some(result)
    }
    fn checked_mul(self, other: Self) -> Option<Self> {
        let (result, overflows) = self.overflowing_mul(other);
        (!overflows).then_some(result)
    }
    fn checked_div(self, divisor: Self) -> Option<Self> {
        (divisor != Self::ZERO && !division_overflows(self, divisor)).then(|| self / divisor)
    }
    fn checked_rem(self, divisor: Self) -> Option<Self> {
        (divisor != Self::ZERO && !division_overflows(self, divisor)).then(|| self % divisor)
    }
    fn checked_neg(self) -> Option<Self> {
        Self::ZERO.checked_sub(self)
    }
    fn checked_shl(self, amount: u32) -> Option<Self> {
        (amount < Self::BITS).then_some(self.wrapping_shl(amount))
    }
    fn checked_shr(self, amount: u32) -> Option<Self> {
        (amount < Self::BITS).then_some(self.wrapping_shr(amount))
    }
    fn wrapping_div(self, divisor: Self) -> Self {
        self / if division_overflows(self, divisor) { Self::ONE } else { divisor }
    }
    fn wrapping_rem(self, divisor: Self) -> Self {
        self % if division_overflows(self, divisor) { Self::ONE } else { divisor }
    }
    fn saturating_add(self, other: Self) -> Self {
        self.checked_add(other).unwrap_or(if other < Self::ZERO { Self::MIN } else { Self::MAX })
    }
    fn saturating_sub(self, other: Self) -> Self {
        self.checked_sub(other).unwrap_or(if other < Self::ZERO { Self::MAX } else { Self::MIN })
    }
    fn saturating_mul(self, other: Self) -> Self {
        self.checked_mul(other).unwrap_or(if (self ^ other) < Self::ZERO { Self::MIN } else { Self::MAX })
    }
    fn pow(self, power: u32) -> Self {
        power_of(self, power)
    }
    fn wrapping_pow(self, power: u32) -> Self {
        let (mut product, mut square, mut left) = (Self::ONE, self, power);
        while left != 0 {
            product = if left & 1 == 1 { product.wrapping_mul(square) } else { product };
            (square, left) = (square.wrapping_mul(square), left >> 1);
        }
        product
    }
    fn abs_diff(self, other: Self) -> Self::Unsigned {
        self.max(other).wrapping_sub(self.min(other)).cast()
    }
    fn midpoint(self, other: Self) -> Self {
        let floor = (self & other) + ((self ^ other) >> 1);
        if floor < Self::ZERO { floor + ((self ^ other) & Self::ONE) } else { floor }
    }
    fn div_euclid(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        match (self % divisor < Self::ZERO, divisor > Self::ZERO) {
            (false, _) => quotient,
            (true, true) => quotient - Self::ONE,
            (true, false) => quotient + Self::ONE,
        }
    }
    fn rem_euclid(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if remainder < Self::ZERO { remainder.wrapping_add(divisor.abs_diff(Self::ZERO).cast()) } else { remainder }
    }
    fn ilog2(self) -> u32 {
        assert!(self > Self::ZERO, "the logarithm of {self} is not defined");
        Self::BITS - 1 - self.leading_zeros()
    }
    fn isqrt(self) -> Self {
        assert!(self >= Self::ZERO, "the square root of {self} is not defined");
        let mut root = Self::ZERO;
        for bit in (0..Self::BITS / 2).rev() {
            let tried = root | Self::ONE << bit;
            root = if tried.checked_mul(tried).is_some_and(|square| square <= self) { tried } else { root };
        }
        root
    }
}

#[library]
fn division_overflows<T: Int>(dividend: T, divisor: T) -> bool {
    T::MIN < T::ZERO && dividend == T::MIN && divisor == !T::ZERO
}

/// A signed integer, with the methods that std gives to those alone.
#[library]
pub trait Signed: Int + Neg<Output = Self> {
    /// As [`i32::abs`].
    fn abs(self) -> Self {
        if self < Self::ZERO { -self } else { self }
    }

    /// As [`i32::wrapping_abs`].
    #[intrinsic(|tracer, value| unary(tracer, Unary::Abs, &value))]
    fn wrapping_abs(self) -> Self {
        self.max(self.wrapping_neg())
    }

    /// As [`i32::unsigned_abs`].
    fn unsigned_abs(self) -> Self::Unsigned {
        self.wrapping_abs().cast()
    }

    /// As [`i32::cast_unsigned`].
    fn cast_unsigned(self) -> Self::Unsigned {
        self.cast()
    }

    /// As [`i32::signum`].
    fn signum(self) -> Self {
        self.max(-Self::ONE).min(Self::ONE)
    }

    /// As [`i32::is_negative`].
    fn is_negative(self) -> bool {
        self < Self::ZERO
    }

    /// As [`i32::is_positive`].
    fn is_positive(self) -> bool {
        self > Self::ZERO
    }
}

/// An unsigned integer, with the methods that std gives to those alone.
#[library]
pub trait Unsigned: Int {
    /// The signed integer of its size.
    type Signed: Signed;

    /// As [`u32::div_ceil`].
    fn div_ceil(self, divisor: Self) -> Self {
        self / divisor + (self % divisor).min(Self::ONE)
    }

    /// As [`u32::next_multiple_of`].
    fn next_multiple_of(self, factor: Self) -> Self {
        self.div_ceil(factor) * factor
    }

    /// As [`u32::is_multiple_of`].
    fn is_multiple_of(self, factor: Self) -> bool {
        self.checked_rem(factor).unwrap_or(self) == Self::ZERO
    }

    /// As [`u32::is_power_of_two`].
    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    /// As [`u32::next_power_of_two`].
    fn next_power_of_two(self) -> Self {
        if self <= Self::ONE {
            Self::ONE
        } else {
            (Self::MAX >> (self - Self::ONE).leading_zeros()) + Self::ONE
        }
    }

    /// As [`u32::wrapping_add_signed`].
    fn wrapping_add_signed(self, other: Self::Signed) -> Self {
        self.wrapping_add(other.cast())
    }

    /// As [`u32::checked_add_signed`].
    fn checked_add_signed(self, other: Self::Signed) -> Option<Self> {
        let (sum, carries) = self.overflowing_add(other.cast());
        (carries == other.is_negative()).then_some(sum)
    }

    /// As [`u32::saturating_add_signed`].
    fn saturating_add_signed(self, other: Self::Signed) -> Self {
        self.checked_add_signed(other).unwrap_or(if other.is_negative() {
            Self::ZERO
        } else {
            Self::MAX
        })
    }

    /// As [`u32::cast_signed`].
    fn cast_signed(self) -> Self::Signed {
        self.cast()
    }
}

macro_rules! pairs {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        implement!($signed, $unsigned);
        implement!($unsigned, $unsigned);

        impl Signed for $signed {}

        impl Unsigned for $unsigned {
            type Signed = $signed;
        }
    )*};
}

pairs!(i8, u8; i16, u16; i32, u32; i64, u64; isize, usize;);
