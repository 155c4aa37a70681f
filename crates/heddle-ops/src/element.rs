//! The types of items.

use heddle::MmaSum;
use heddle::prelude::*;

pub trait Sealed {}

/// A number that can be summed and sorted: any integer or float.
#[device]
pub trait Element: Number + Sealed {
    /// What sums of it are kept in: `f32` for `f16` and `bf16`, and otherwise the type itself.
    type Wide: Element;

    /// Minus infinity, or the least integer.
    const LEAST: Self;
    /// Infinity, or the greatest integer.
    const GREATEST: Self;

    #[doc(hidden)]
    type Key: Unsigned;

    /// Keys are in the order of their items. Both zeros have one key, and all NaNs the greatest.
    #[doc(hidden)]
    fn key(self) -> Self::Key;
}

/// A float: `f16`, `bf16`, `f32` or `f64`.
pub trait Real: Element<Wide: Float + MmaSum> + Float {}

pub type Wide<T> = <T as Element>::Wide;

macro_rules! integers {
    ($($ty:ident $key:ident,)*) => {$(
        impl Sealed for $ty {}

        #[device]
        impl Element for $ty {
            type Wide = $ty;
            type Key = $key;
            const LEAST: Self = $ty::MIN;
            const GREATEST: Self = $ty::MAX;

            fn key(self) -> $key {
                (self ^ Self::LEAST).cast()
            }
        }
    )*};
}

integers!(u8 u8, u16 u16, u32 u32, u64 u64, usize usize, i8 u8, i16 u16, i32 u32, i64 u64, isize usize,);

macro_rules! floats {
    ($($ty:ident $wide:ident $key:ident,)*) => {$(
        impl Sealed for $ty {}

        impl Real for $ty {}

        #[device]
        impl Element for $ty {
            type Wide = $wide;
            type Key = $key;
            const LEAST: Self = $ty::NEG_INFINITY;
            const GREATEST: Self = $ty::INFINITY;

            fn key(self) -> $key {
                float_key(self)
            }
        }
    )*};
}

floats!(f16 f32 u16, bf16 f32 u16, f32 f32 u32, f64 f64 u64,);

/// Works on the bits, as a device may take a subnormal for zero.
#[device]
fn float_key<T: Float>(item: T) -> T::Bits {
    let (bits, sign) = (item.to_bits(), !(T::Bits::MAX >> 1));
    let magnitude = bits & !sign;
    if magnitude > T::INFINITY.to_bits() {
        T::Bits::MAX
    } else if bits == magnitude {
        sign | magnitude
    } else {
        sign.wrapping_sub(magnitude)
    }
}

/// The direction of a sort. NaN is greater than any number, and `-0.0` equals `0.0`.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The least comes first.
    Ascending,
    /// The greatest comes first.
    Descending,
}

#[device]
impl Order {
    /// Of two items, the one with the lesser key comes first.
    pub(crate) fn key<T: Element>(self, item: T) -> T::Key {
        match self {
            Self::Ascending => item.key(),
            Self::Descending => !item.key(),
        }
    }
}

#[device]
#[allow(clippy::eq_op)]
pub fn is_nan<T: Number>(item: T) -> bool {
    item != item
}

/// Whether `I` holds every number up to `most`.
#[device]
pub fn holds<I: Int>(most: usize) -> bool {
    most as u64 <= I::MAX.cast::<u64>()
}
