//! The methods that std gives to `bool`, and to whatever is `Clone`, `Default` or `Ord`.

use std::cmp::Ordering;

use heddle_ir::Binary;
use heddle_macros::library;

use super::{Int, Number};
use crate::DeviceType;
use crate::syntax::Comparison;
use crate::trace::{Flow, Place, Tracer, Val};

#[library(mirror)]
pub trait CloneMethods: Sized {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Clone> CloneMethods for T {}

#[library(mirror)]
pub trait DefaultMethods: Default + DeviceType {
    fn default() -> Self {
        comptime!(<Self as Default>::default())
    }
}

impl<T: Default + DeviceType> DefaultMethods for T {}

#[library(mirror)]
pub trait OrdMethods: Ord + Sized {
    #[intrinsic(|tracer, a, b| extreme(tracer, Binary::Min, a, b))]
    fn min(self, other: Self) -> Self;

    #[intrinsic(|tracer, a, b| extreme(tracer, Binary::Max, a, b))]
    fn max(self, other: Self) -> Self;

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "`clamp` needs min <= max, and got {:?} and {:?}", min, max);
        self.max(min).min(max)
    }

    fn cmp(&self, other: &Self) -> Ordering {
        if *self < *other {
            Ordering::Less
        } else if *self > *other {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    }
}

impl<T: Ord> OrdMethods for T {}

fn extreme(tracer: &mut Tracer, op: Binary, a: Val, b: Val) -> Flow<Val> {
    if a.shape.as_scalar().is_some_and(|ty| ty.is_int()) {
        return tracer.give(|tracer| tracer.binary(op, a.one(), b.one()));
    }
    let is_reversed =
        tracer.comparison(Comparison::Lt, Place::Value(b.clone()), Place::Value(a.clone()))?;
    let (if_reversed, if_ordered) = if op == Binary::Min { (b, a) } else { (a, b) };
    tracer.branch(is_reversed, |_| Ok(if_reversed), |_| Ok(if_ordered))
}

#[library(mirror)]
pub trait NumberMethods: Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let unless_less = if *self > *other { Ordering::Greater } else { Ordering::Equal };
        (*self <= *other || *self > *other).then_some(if *self < *other {
            Ordering::Less
        } else {
            unless_less
        })
    }
}

impl<T: Number> NumberMethods for T {}

#[library(mirror)]
pub trait ByteMethods<const N: usize>: Int {
    fn to_le_bytes(self) -> [u8; N] {
        std::array::from_fn(|byte| (self >> (8 * byte as u32)).cast())
    }

    fn to_be_bytes(self) -> [u8; N] {
        self.swap_bytes().to_le_bytes()
    }

    fn from_le_bytes(bytes: [u8; N]) -> Self {
        let mut value = Self::ZERO;
        #[unroll]
        for byte in 0..N {
            value |= bytes[byte].cast::<Self>() << (8 * byte as u32);
        }
        value
    }

    fn from_be_bytes(bytes: [u8; N]) -> Self {
        Self::from_le_bytes(bytes).swap_bytes()
    }

    // Every device, and every host that has one, is little-endian.
    fn to_ne_bytes(self) -> [u8; N] {
        self.to_le_bytes()
    }

    fn from_ne_bytes(bytes: [u8; N]) -> Self {
        Self::from_le_bytes(bytes)
    }
}

macro_rules! bytes {
    ($($ty:ty)*) => {$(impl ByteMethods<{ size_of::<$ty>() }> for $ty {})*};
}

bytes!(u8 u16 u32 u64 i8 i16 i32 i64);

#[library(BoolMethods)]
impl bool {
    #[intrinsic(|tracer, present, value| Ok(tracer.some_if(present.one(), value)))]
    fn then_some<T>(self, value: T) -> Option<T> {}

    fn then<T: DeviceType, F: FnOnce() -> T>(self, make: F) -> Option<T> {
        if self { Some(make()) } else { None }
    }
}

#[library(OrderingMethods)]
impl Ordering {
    fn is_eq(self) -> bool {
        self == Ordering::Equal
    }

    fn is_ne(self) -> bool {
        self != Ordering::Equal
    }

    fn is_lt(self) -> bool {
        self == Ordering::Less
    }

    fn is_le(self) -> bool {
        self != Ordering::Greater
    }

    fn is_gt(self) -> bool {
        self == Ordering::Greater
    }

    fn is_ge(self) -> bool {
        self != Ordering::Less
    }

    fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    fn reverse(self) -> Ordering {
        0.cmp(&(self as i8))
    }
}
