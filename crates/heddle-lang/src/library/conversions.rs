//! The mirrors of `From`, `TryFrom` and their counterparts.

use std::array::TryFromSliceError;

use heddle_macros::library;

use super::{Int, Number};
use crate::DeviceType;

#[library(mirror)]
pub trait From<T>: Sized {
    fn from(value: T) -> Self;
}

#[library(mirror)]
pub trait Into<T> {
    fn into(self) -> T;
}

#[library(mirror)]
impl<T, U: From<T>> Into<U> for T {
    fn into(self) -> U {
        U::from(self)
    }
}

/// What converts to a number as `as` does.
pub trait Primitive {}

impl Primitive for bool {}
impl<T: Number> Primitive for T {}

macro_rules! from_primitives {
    ($($ty:ty)*) => {$(
        #[library(mirror)]
        impl<T: Primitive> From<T> for $ty
        where
            Self: std::convert::From<T>,
        {
            #[intrinsic(|tracer, value, result| tracer.convert(value, &result.shape))]
            fn from(_: T) -> Self {}
        }
    )*};
}

from_primitives!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize half::f16 half::bf16 f32 f64);

#[library(mirror)]
pub trait TryFrom<T>: std::convert::TryFrom<T> {
    fn try_from(value: T) -> Result<Self, Self::Error>;
}

#[library(mirror)]
pub trait TryInto<T>: std::convert::TryInto<T> {
    fn try_into(self) -> Result<T, Self::Error>;
}

#[library(mirror)]
impl<T, U: TryFrom<T>> TryInto<U> for T {
    fn try_into(self) -> Result<U, U::Error> {
        U::try_from(self)
    }
}

#[library(mirror)]
impl<T: Int, U: Int + std::convert::TryFrom<T, Error: DeviceType>> TryFrom<T> for U {
    fn try_from(value: T) -> Result<U, U::Error> {
        let changed = value.cast::<U>();
        let is_same = changed.cast::<T>() == value && (changed < U::ZERO) == (value < T::ZERO);
        if is_same { Ok(changed) } else { Err(failure()) }
    }
}

#[library(mirror)]
impl<'a, T: DeviceType, const N: usize> TryFrom<&'a [T]> for &'a [T; N] {
    fn try_from(items: &'a [T]) -> Result<Self, TryFromSliceError> {
        if items.len() == N { Ok(&items.as_chunks().0[0]) } else { Err(failure()) }
    }
}

#[library(mirror)]
impl<'a, T: DeviceType, const N: usize> TryFrom<&'a mut [T]> for &'a mut [T; N] {
    fn try_from(items: &'a mut [T]) -> Result<Self, TryFromSliceError> {
        if items.len() == N { Ok(&mut items.as_chunks_mut().0[0]) } else { Err(failure()) }
    }
}

#[library(mirror)]
impl<'a, T: DeviceType + Copy, const N: usize> TryFrom<&'a [T]> for [T; N] {
    fn try_from(items: &'a [T]) -> Result<Self, TryFromSliceError> {
        if items.len() == N { Ok(items.as_chunks().0[0]) } else { Err(failure()) }
    }
}

/// One of std's errors that hold nothing.
#[library(mirror)]
#[intrinsic(|_, result| Ok(result))]
fn failure<E: DeviceType>() -> E {}
