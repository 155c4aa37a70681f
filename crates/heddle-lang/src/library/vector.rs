//! Short vectors.

use std::ops;

use bytemuck::{Pod, Zeroable};
use heddle_ir::Type;
use heddle_macros::library;

use super::{Float, Number};
use crate::device_type::{DeviceType, Words};
use crate::shape::{Field, Role, Shape};

/// `N` numbers that one thread holds, and loads and stores at once where the device can.
///
/// Operators act item by item, with another vector or with a number. It has the
/// layout of `[T; N]`, and [`as_vectors`](super::Reinterpret::as_vectors) sees a slice as vectors.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn lengths(points: &[f32], y: &mut [f32]) {
///     let point = points.as_vectors::<4>()[thread::index()];
///     y[thread::index()] = point.dot(point).sqrt();
/// }
///
/// # let device = Device::best()?;
/// let (points, mut y) = (device.upload(&[1.0, 2.0, 2.0, 4.0])?, device.zeros(1)?);
/// lengths::launch(&device, Grid::threads(1), &points, &mut y)?;
/// assert_eq!(y.to_vec()?, [5.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>([T; N]);

// SAFETY: it is a transparent wrapper of an array of `T`, for which zeros are valid.
unsafe impl<T: Zeroable, const N: usize> Zeroable for Vector<T, N> {}
// SAFETY: it is a transparent wrapper of an array of plain data, which has no padding.
unsafe impl<T: Pod, const N: usize> Pod for Vector<T, N> {}

impl<T: DeviceType, const N: usize> DeviceType for Vector<T, N> {
    const WORDS: usize = N * T::WORDS;

    fn shape(index: Type) -> Shape {
        Shape::record("Vector", Role::Vector, vec![Field::new("0", <[T; N]>::shape(index))])
    }

    fn write(&self, words: &mut dyn Words) {
        self.0.write(words);
    }

    fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        DeviceType::read(words).map(Self)
    }
}

#[library]
impl<T: Number, const N: usize> Vector<T, N> {
    /// `N` copies of a number.
    pub fn splat(item: T) -> Self {
        Self([item; N])
    }

    /// The vector of these numbers.
    pub fn from_array(items: [T; N]) -> Self {
        Self(items)
    }

    /// Its numbers.
    pub fn to_array(self) -> [T; N] {
        self.0
    }

    /// A function of each number.
    pub fn map<U: Number>(self, function: impl FnMut(T) -> U) -> Vector<U, N> {
        Vector(self.0.map(function))
    }

    /// A function of each number and its partner in another vector.
    pub fn zip_map<U: Number, V: Number>(
        self,
        other: Vector<U, N>,
        mut function: impl FnMut(T, U) -> V,
    ) -> Vector<V, N> {
        Vector(std::array::from_fn(|index| function(self.0[index], other.0[index])))
    }

    /// Each number as another type, by [`Number::cast`].
    pub fn cast<U: Number>(self) -> Vector<U, N> {
        self.map(|item| item.cast())
    }

    /// Combines its numbers from first to last. It must have at least one.
    pub fn reduce(self, mut combine: impl FnMut(T, T) -> T) -> T {
        let mut total = self.0[0];
        #[unroll]
        for index in 1..N {
            total = combine(total, self.0[index]);
        }
        total
    }

    /// The sum of its numbers.
    pub fn sum(self) -> T {
        self.reduce(|a, b| a + b)
    }

    /// The sum of the products of its numbers and their partners.
    pub fn dot(self, other: Self) -> T {
        (self * other).sum()
    }

    /// The lesser of each pair.
    pub fn min(self, other: Self) -> Self {
        self.zip_map(other, T::lesser)
    }

    /// The greater of each pair.
    pub fn max(self, other: Self) -> Self {
        self.zip_map(other, T::greater)
    }
}

#[library]
impl<T: Float, const N: usize> Vector<T, N> {
    /// `self * a + b`, with each item rounded once.
    pub fn mul_add(self, a: Self, b: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].mul_add(a.0[index], b.0[index])))
    }
}

macro_rules! maths {
    ($($name:ident)*) => {
        #[library]
        impl<T: Float, const N: usize> Vector<T, N> {$(
            #[doc = concat!("[`Float::", stringify!($name), "`] of each number.")]
            pub fn $name(self) -> Self {
                self.map(T::$name)
            }
        )*}
    };
}

maths!(abs sqrt recip floor ceil round exp exp2 ln log2 sin cos tanh);

#[library]
impl<T: Number, const N: usize> From<[T; N]> for Vector<T, N> {
    fn from(items: [T; N]) -> Self {
        Self(items)
    }
}

#[library]
impl<T: Number, const N: usize> From<Vector<T, N>> for [T; N] {
    fn from(vector: Vector<T, N>) -> Self {
        vector.0
    }
}

impl<T: Number, const N: usize> Default for Vector<T, N> {
    fn default() -> Self {
        Self::splat(T::ZERO)
    }
}

// The tracer knows indexing and operators on vectors, so what follows is for the host.

impl<T, const N: usize> ops::Index<usize> for Vector<T, N> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.0[index]
    }
}

impl<T, const N: usize> ops::IndexMut<usize> for Vector<T, N> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index]
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $assign:ident $assign_method:ident,)*) => {$(
        impl<T: Number + ops::$name<Output = T>, const N: usize> ops::$name for Vector<T, N> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.zip_map(other, ops::$name::$method)
            }
        }

        impl<T: Number + ops::$name<Output = T>, const N: usize> ops::$name<T> for Vector<T, N> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                ops::$name::$method(self, Self::splat(other))
            }
        }

        impl<T: Number, R, const N: usize> ops::$assign<R> for Vector<T, N>
        where
            Self: ops::$name<R, Output = Self>,
        {
            fn $assign_method(&mut self, other: R) {
                *self = ops::$name::$method(*self, other);
            }
        }
    )*};
}

operators! {
    Add add AddAssign add_assign, Sub sub SubAssign sub_assign, Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign, Rem rem RemAssign rem_assign,
    BitAnd bitand BitAndAssign bitand_assign, BitOr bitor BitOrAssign bitor_assign,
    BitXor bitxor BitXorAssign bitxor_assign, Shl shl ShlAssign shl_assign, Shr shr ShrAssign shr_assign,
}

macro_rules! unary_operators {
    ($($name:ident $method:ident,)*) => {$(
        impl<T: Number + ops::$name<Output = T>, const N: usize> ops::$name for Vector<T, N> {
            type Output = Self;

            fn $method(self) -> Self {
                self.map(ops::$name::$method)
            }
        }
    )*};
}

unary_operators!(Neg neg, Not not,);

/// `2.0 * vector`, and so on.
macro_rules! number_first {
    ($ty:ty: $($name:ident $method:ident),*) => {$(
        impl<const N: usize> ops::$name<Vector<$ty, N>> for $ty {
            type Output = Vector<$ty, N>;

            fn $method(self, vector: Vector<$ty, N>) -> Self::Output {
                ops::$name::$method(Vector::splat(self), vector)
            }
        }
    )*};
    ($($ty:ty)*) => {$(number_first!($ty: Add add, Sub sub, Mul mul, Div div);)*};
}

number_first!(f32 f64 half::f16 half::bf16 i8 i16 i32 i64 isize u8 u16 u32 u64 usize);
