//! The mirrors of std's traits. `#[device]` on an `impl` of one puts its markers in the mirror.

use std::cmp::Ordering;

use heddle_macros::library;

macro_rules! binary {
    ($($name:ident $method:ident $assign:ident $assign_method:ident,)*) => {$(
        #[library(mirror)]
        pub trait $name<Rhs = Self>: std::ops::$name<Rhs> {
            fn $method(self, other: Rhs) -> Self::Output;
        }

        #[library(mirror)]
        pub trait $assign<Rhs = Self> {
            fn $assign_method(&mut self, other: Rhs);
        }
    )*};
}

binary! {
    Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign, Rem rem RemAssign rem_assign,
    BitAnd bitand BitAndAssign bitand_assign, BitOr bitor BitOrAssign bitor_assign,
    BitXor bitxor BitXorAssign bitxor_assign, Shl shl ShlAssign shl_assign, Shr shr ShrAssign shr_assign,
}

#[library(mirror)]
pub trait Neg: std::ops::Neg {
    fn neg(self) -> Self::Output;
}

#[library(mirror)]
pub trait Not: std::ops::Not {
    fn not(self) -> Self::Output;
}

#[library(mirror)]
pub trait Index<I>: std::ops::Index<I> {
    fn index(&self, index: I) -> &Self::Output;
}

#[library(mirror)]
pub trait IndexMut<I>: std::ops::IndexMut<I> {
    fn index_mut(&mut self, index: I) -> &mut Self::Output;
}

#[library(mirror)]
pub trait PartialEq<Rhs = Self> {
    fn eq(&self, other: &Rhs) -> bool;

    fn ne(&self, other: &Rhs) -> bool {
        !Self::eq(self, other)
    }
}

#[library(mirror)]
pub trait PartialOrd<Rhs = Self> {
    fn partial_cmp(&self, other: &Rhs) -> Option<Ordering>;

    fn lt(&self, other: &Rhs) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Less))
    }

    fn le(&self, other: &Rhs) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Less | Ordering::Equal))
    }

    fn gt(&self, other: &Rhs) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Greater))
    }

    fn ge(&self, other: &Rhs) -> bool {
        matches!(Self::partial_cmp(self, other), Some(Ordering::Greater | Ordering::Equal))
    }
}

pub use super::conversions::{From, Into, TryFrom, TryInto};
pub use super::totals::{Multiplied, Summed};
pub use super::values::{CloneMethods as Clone, DefaultMethods as Default, OrdMethods as Ord};
