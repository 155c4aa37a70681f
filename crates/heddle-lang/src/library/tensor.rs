//! Arrays of any rank, with strides.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, RangeBounds};

use heddle_ir::{Binary, Compare, FaultKind, Type};
use heddle_macros::library;

use super::{Local, device_only};
use crate::device_type::{DeviceType, Words};
use crate::shape::{About, Field, Role, Shape};
use crate::trace::{Flow, Place, Tracer, Val};

/// A kernel's parameter with `N` axes, which is indexed as `tensor[[row, column]]`.
///
/// A launch takes it from `buffer.tensor(shape)`. Strides count in items, and an index is checked
/// against each axis.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn row_sums(x: &Matrix<u32>, sums: &mut [u32]) {
///     sums[thread::index()] = x.row(thread::index()).iter().sum();
/// }
///
/// # let device = Device::best()?;
/// let (x, mut sums) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(2)?);
/// row_sums::launch(&device, Grid::threads(2), &x.tensor([2, 3])?, &mut sums)?;
/// assert_eq!(sums.to_vec()?, [6, 15]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub struct Tensor<T, const N: usize> {
    // Every index within the shape leads to one of these. The host has checked so, and each view
    // made here keeps it so.
    items: Local<T>,
    shape: [usize; N],
    strides: [usize; N],
}

/// A [`Tensor`] of rows and columns.
pub type Matrix<T> = Tensor<T, 2>;

impl<T: DeviceType, const N: usize> DeviceType for Tensor<T, N> {
    const WORDS: usize = 2 * N;

    fn shape(index: Type) -> Shape {
        let axes = <[usize; N]>::shape(index);
        let fields = vec![
            Field::new("items", <&[T]>::shape(index)),
            Field::new("shape", axes.clone()),
            Field::new("strides", axes),
        ];
        Shape::structure(About { derives_eq: false, ..About::plain("Tensor") }, fields)
    }

    fn write(&self, words: &mut dyn Words) {
        self.items.write(words);
    }
}

macro_rules! views {
    ($($(#[$doc:meta])* $name:ident: $borrow:ty,)*) => {$(
        $(#[$doc])*
        pub struct $name<'a, T, const N: usize>(Infallible, PhantomData<$borrow>);

        impl<T, const N: usize> Deref for $name<'_, T, N> {
            type Target = Tensor<T, N>;

            fn deref(&self) -> &Tensor<T, N> {
                match self.0 {}
            }
        }

        // On the device, a view is a tensor like any other.
        impl<T: DeviceType, const N: usize> DeviceType for $name<'_, T, N> {
            const WORDS: usize = 2 * N;

            fn shape(index: Type) -> Shape {
                <Tensor<T, N> as DeviceType>::shape(index)
            }

            fn write(&self, _: &mut dyn Words) {
                match self.0 {}
            }
        }
    )*};
}

views! {
    /// A [`Tensor`] that a kernel has made from another, to read.
    SubTensor: &'a T,
    /// A [`Tensor`] that a kernel has made from another, to write.
    SubTensorMut: &'a mut T,
}

impl<T, const N: usize> DerefMut for SubTensorMut<'_, T, N> {
    fn deref_mut(&mut self) -> &mut Tensor<T, N> {
        match self.0 {}
    }
}

impl<T, const N: usize> Clone for SubTensor<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for SubTensor<'_, T, N> {}

#[library]
impl<T: DeviceType, const N: usize> Tensor<T, N> {
    /// The length of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// How many items lie between neighbours along each axis.
    pub fn strides(&self) -> [usize; N] {
        self.strides
    }

    /// How many items it has.
    pub fn len(&self) -> usize {
        let mut len = 1;
        #[unroll]
        for axis in 0..N {
            len *= self.shape[axis];
        }
        len
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The position of the item with this number, counted with the last axis fastest.
    pub fn position(&self, mut number: usize) -> [usize; N] {
        let mut position = [0; N];
        #[unroll]
        for axis in (0..N).rev() {
            position[axis] = if axis == 0 { number } else { number % self.shape[axis] };
            number = if axis == 0 { 0 } else { number / self.shape[axis] };
        }
        position
    }

    /// The item at a position, if it is within the tensor.
    pub fn get(&self, position: [usize; N]) -> Option<&T> {
        self.contains(position).then_some(self.item(position, false))
    }

    /// Like [`get`](Self::get), for writing.
    pub fn get_mut(&mut self, position: [usize; N]) -> Option<&mut T> {
        self.contains(position).then_some(self.item_mut(position, false))
    }

    /// Its items, with the last axis fastest.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        (0..self.len()).map(move |number| self.item(self.position(number), false))
    }

    /// Whether a position is within the tensor.
    pub fn contains(&self, position: [usize; N]) -> bool {
        let mut is_within = true;
        #[unroll]
        for (index, len) in position.into_iter().zip(self.shape) {
            is_within &= index < len;
        }
        is_within
    }

    /// The part of it within a range along one axis.
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> SubTensor<'_, T, N> {
        view(self.sliced(axis, range))
    }

    /// Like [`slice`](Self::slice), for writing.
    pub fn slice_mut(
        &mut self,
        axis: usize,
        range: impl RangeBounds<usize>,
    ) -> SubTensorMut<'_, T, N> {
        view(self.sliced(axis, range))
    }

    /// The same items, with axis `i` being what was axis `order[i]`.
    pub fn permute(&self, order: [usize; N]) -> SubTensor<'_, T, N> {
        view(self.permuted(order))
    }

    /// Like [`permute`](Self::permute), for writing.
    pub fn permute_mut(&mut self, order: [usize; N]) -> SubTensorMut<'_, T, N> {
        view(self.permuted(order))
    }

    /// The same items, repeated along its axes of length 1 and along new axes in front.
    pub fn broadcast<const M: usize>(&self, shape: [usize; M]) -> SubTensor<'_, T, M> {
        assert!(M >= N, "a tensor of rank {} cannot be broadcast to rank {}", N, M);
        let mut strides = [0; M];
        #[unroll]
        for axis in 0..N {
            let (own, wanted) = (self.shape[axis], shape[M - N + axis]);
            assert!(
                own == wanted || own == 1,
                "axis {} of length {} cannot be broadcast to {}",
                axis,
                own,
                wanted
            );
            strides[M - N + axis] = if own == wanted { self.strides[axis] } else { 0 };
        }
        view(Tensor { items: self.items_from(0), shape, strides })
    }

    pub(super) fn whole(&self) -> SubTensor<'_, T, N> {
        view(Self { items: self.items_from(0), shape: self.shape, strides: self.strides })
    }

    /// The caller has the tensor by `&mut`, and writes each item through one such view at most.
    pub(super) fn exclusive<'any>(&self) -> SubTensorMut<'any, T, N> {
        view(Self { items: self.items_from(0), shape: self.shape, strides: self.strides })
    }

    fn sliced(&self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        let ((start, end), mut shape) = (ends(range, self.shape[axis]), self.shape);
        check_range(start <= end && end <= shape[axis], [start, end, axis, shape[axis]]);
        shape[axis] = end - start;
        Self {
            items: self.items_from(start.wrapping_mul(self.strides[axis])),
            shape,
            strides: self.strides,
        }
    }

    fn permuted(&self, order: [usize; N]) -> Self {
        let mut seen = [false; N];
        #[unroll]
        for axis in order {
            assert!(axis < N && !seen[axis], "the order must name each axis once");
            seen[axis] = true;
        }
        Self {
            items: self.items_from(0),
            shape: order.map(|axis| self.shape[axis]),
            strides: order.map(|axis| self.strides[axis]),
        }
    }

    #[intrinsic(|tracer, tensor, start| {
        let items = tracer.peeled(tensor)?.field(0);
        let items = tracer.pointee(&items)?;
        let rest = tracer.len(&items).and_then(|len| tracer.part(&items, start.one(), len))?;
        Ok(tracer.reference(rest))
    })]
    fn items_from(&self, _: usize) -> Local<T> {
        device_only("Tensor")
    }

    #[intrinsic(|tracer, tensor, position, checked| item(tracer, tensor, &position, &checked))]
    fn item(&self, _: [usize; N], _: bool) -> &T {
        device_only("Tensor")
    }

    #[intrinsic(|tracer, tensor, position, checked| item(tracer, tensor, &position, &checked))]
    fn item_mut(&mut self, _: [usize; N], _: bool) -> &mut T {
        device_only("Tensor")
    }
}

#[library]
impl<T: DeviceType> Matrix<T> {
    /// The length of the first axis.
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The length of the second axis.
    pub fn cols(&self) -> usize {
        self.shape[1]
    }

    /// One of its rows.
    pub fn row(&self, row: usize) -> SubTensor<'_, T, 1> {
        view(self.line(0, row))
    }

    /// Like [`row`](Self::row), for writing.
    pub fn row_mut(&mut self, row: usize) -> SubTensorMut<'_, T, 1> {
        view(self.line(0, row))
    }

    /// One of its columns.
    pub fn col(&self, col: usize) -> SubTensor<'_, T, 1> {
        view(self.line(1, col))
    }

    /// Like [`col`](Self::col), for writing.
    pub fn col_mut(&mut self, col: usize) -> SubTensorMut<'_, T, 1> {
        view(self.line(1, col))
    }

    fn line(&self, axis: usize, index: usize) -> Tensor<T, 1> {
        let Self { items, shape, strides } = self.sliced(axis, index..=index);
        Tensor { items, shape: [shape[1 - axis]], strides: [strides[1 - axis]] }
    }
}

#[library]
impl<T: DeviceType, const N: usize> Index<[usize; N]> for Tensor<T, N> {
    type Output = T;

    fn index(&self, position: [usize; N]) -> &T {
        self.item(position, true)
    }
}

#[library]
impl<T: DeviceType, const N: usize> IndexMut<[usize; N]> for Tensor<T, N> {
    fn index_mut(&mut self, position: [usize; N]) -> &mut T {
        self.item_mut(position, true)
    }
}

#[library]
#[intrinsic(|_, tensor| Ok(tensor))]
fn view<T, V, const N: usize>(_: Tensor<T, N>) -> V {
    device_only("Tensor")
}

#[library]
#[intrinsic(|tracer, holds, values| {
    tracer.require(holds.one(), FaultKind::OutOfRange, "range {}..{} is out of range for axis {} of length {}", &values.leaves).map(|()| Val::unit())
})]
fn check_range(_: bool, _: [usize; 4]) {}

/// A range's start, and one past its end.
#[library]
#[intrinsic(|tracer, range, len| {
    let range = tracer.peeled(range)?;
    let Some(&Role::Range { inclusive }) = range.shape.role() else {
        return tracer.error("kernels need a range here, such as `a..b`");
    };
    let start = range.end_of_range("start").unwrap_or(tracer.usize(0));
    let mut end = range.end_of_range("end").unwrap_or(len.one());
    if inclusive {
        let last = tracer.binary_with(Binary::Min, end, -2);
        end = tracer.binary_with(Binary::Add, last, 1);
    }
    Ok(Val::tuple([start, end].map(|end| tracer.scalar(end))))
})]
pub(super) fn ends(_: impl RangeBounds<usize>, _: usize) -> (usize, usize) {
    device_only("Tensor")
}

fn item(tracer: &mut Tracer, tensor: Val, position: &Val, checked: &Val) -> Flow<Val> {
    let tensor = tracer.peel(Place::Value(tensor)).and_then(|tensor| tracer.read(tensor))?;
    let (items, shape, strides) =
        (tracer.pointee(&tensor.field(0))?, tensor.field(1).leaves, tensor.field(2).leaves);
    let name = tracer
        .memory(items.cursors[0].memory)
        .map(|memory| format!(" of `{}`", tracer.memories[memory.index()].name));
    // The offset of an item in a small buffer fits 32 bits, so its terms may wrap to that.
    let ty = if tracer.geometry.small { Type::U32 } else { tracer.index_type() };
    let mut offset = tracer.int(ty, 0);
    for (axis, &index) in position.leaves.iter().enumerate() {
        if tracer.known(checked.one()) == Some(1) {
            let is_within = tracer.compare(Compare::Lt, index, shape[axis]);
            let text = format!(
                "index {{}} is out of range for axis {axis}{}, of length {{}}",
                name.as_deref().unwrap_or("")
            );
            tracer.check_index(is_within, &text, &[index, shape[axis]])?;
        }
        let [index, stride] = [index, strides[axis]].map(|value| tracer.cast(value, ty));
        let along = tracer.binary(Binary::Mul, index, stride);
        offset = tracer.binary(Binary::Add, offset, along);
    }
    let offset = tracer.as_index(offset);
    tracer.item(&items, offset).map(|item| tracer.reference(item))
}
