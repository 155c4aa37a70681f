//! Buffers seen as tensors.

use std::fmt;
use std::ops::{Range, RangeBounds};

use crate::arguments::{Arguments, Sealed};
use crate::{Argument, ArgumentMut, Buffer, Error, ErrorKind, Pod, Result, Tensor, View, ViewMut};

/// Items of a buffer with a shape and strides, which a kernel takes as `&Tensor<T, N>`.
///
/// Slicing, permuting and broadcasting make another view, and copy nothing.
///
/// ```
/// let device = heddle::Device::best()?;
/// let buffer = device.upload(&[1, 2, 3, 4, 5, 6])?;
/// let columns = buffer.tensor([2, 3])?.permute([1, 0])?.slice(0, 1..)?;
/// assert_eq!((columns.shape(), columns.strides()), ([2, 2], [1, 3]));
/// assert_eq!(columns.to_vec()?, [2, 5, 3, 6]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub struct TensorView<'a, T, const N: usize> {
    /// From its first item to its last.
    items: View<'a, T>,
    layout: Layout<N>,
}

/// A [`TensorView`] that a kernel may write, as `&mut Tensor<T, N>`.
pub struct TensorViewMut<'a, T, const N: usize> {
    items: ViewMut<'a, T>,
    layout: Layout<N>,
}

#[derive(Clone, Copy)]
struct Layout<const N: usize> {
    shape: [usize; N],
    strides: [usize; N],
}

fn invalid<T>(message: String) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidInput, message))
}

impl<const N: usize> Layout<N> {
    /// The last axis runs fastest, and the shape must take in all `len` items.
    fn dense(shape: [usize; N], len: usize) -> Result<Self> {
        let (mut strides, mut count) = ([0; N], 1usize);
        for axis in (0..N).rev() {
            (strides[axis], count) = (count, count.saturating_mul(shape[axis]));
        }
        if count != len {
            return invalid(format!(
                "a tensor of shape {shape:?} has {count} items, and this buffer or view has {len}"
            ));
        }
        Ok(Self { shape, strides })
    }

    /// The items that it spans from `start` on, which must be among `len`.
    fn span(&self, start: usize, len: usize) -> Result<Range<usize>> {
        if self.shape.contains(&0) {
            return Ok(0..0);
        }
        let mut axes = self.shape.iter().zip(self.strides);
        let last = axes.try_fold(start, |last, (len, stride)| {
            last.checked_add((len - 1).checked_mul(stride)?)
        });
        let count = self.shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len));
        match last.filter(|&last| last < len && count.is_some()) {
            Some(last) => Ok(start..last + 1),
            None => invalid(format!(
                "a tensor of shape {:?} and strides {:?} does not fit in {len} items",
                self.shape, self.strides
            )),
        }
    }

    /// With where it now starts.
    fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<(Self, usize)> {
        use std::ops::Bound::*;
        let Some(&len) = self.shape.get(axis) else {
            return invalid(format!("a tensor of rank {N} has no axis {axis}"));
        };
        let past = |index: &usize| index.saturating_add(1);
        let start = match range.start_bound() {
            Included(start) => *start,
            Excluded(start) => past(start),
            Unbounded => 0,
        };
        let end = match range.end_bound() {
            Included(end) => past(end),
            Excluded(end) => *end,
            Unbounded => len,
        };
        if start > end || end > len {
            return invalid(format!(
                "range {start}..{end} is out of range for axis {axis} of length {len}"
            ));
        }
        self.shape[axis] = end - start;
        Ok((self, start.saturating_mul(self.strides[axis])))
    }

    fn permute(self, order: [usize; N]) -> Result<Self> {
        if !(0..N).all(|axis| order.contains(&axis)) {
            return invalid(format!("the order {order:?} must name each of the {N} axes once"));
        }
        Ok(Self {
            shape: order.map(|axis| self.shape[axis]),
            strides: order.map(|axis| self.strides[axis]),
        })
    }

    fn broadcast<const M: usize>(self, shape: [usize; M]) -> Result<Layout<M>> {
        let mut strides = [0; M];
        let mut pairs = self.shape.iter().rev().zip(shape.iter().rev());
        if M < N || !pairs.all(|(own, wanted)| own == wanted || *own == 1) {
            return invalid(format!(
                "a tensor of shape {:?} cannot be broadcast to {shape:?}",
                self.shape
            ));
        }
        for axis in (0..N).filter(|&axis| self.shape[axis] == shape[M - N + axis]) {
            strides[M - N + axis] = self.strides[axis];
        }
        Ok(Layout { shape, strides })
    }

    /// The items in order, with the last axis fastest.
    fn gather<T: Pod>(&self, items: &[T]) -> Result<Vec<T>> {
        let (count, mut gathered) =
            (if items.is_empty() { 0 } else { self.shape.iter().product() }, Vec::new());
        gathered.try_reserve_exact(count).map_err(|error| {
            Error::new(
                ErrorKind::OutOfMemory,
                format!("cannot hold a tensor of shape {:?} on the host: {error}", self.shape),
            )
        })?;
        let axes = self.shape.iter().zip(self.strides).rev();
        gathered.extend((0..count).map(|number| {
            items[axes
                .clone()
                .fold((number, 0), |(rest, offset), (len, stride)| {
                    (rest / len, offset + rest % len * stride)
                })
                .1]
        }));
        Ok(gathered)
    }
}

macro_rules! views {
    ($($name:ident of $view:ident,)*) => {$(
        impl<'a, T: Pod, const N: usize> $name<'a, T, N> {
            /// A tensor with any strides, counted in items. Fails if it reaches past `items`.
            /// Positions may share an item, and threads that write such positions race.
            pub fn strided(items: impl Into<$view<'a, T>>, shape: [usize; N], strides: [usize; N]) -> Result<Self> {
                Self::new(items.into(), Layout { shape, strides }, 0)
            }

            fn new(items: $view<'a, T>, layout: Layout<N>, start: usize) -> Result<Self> {
                let span = layout.span(start, items.len())?;
                let items = items.raw.narrow((span.start_bound().cloned(), span.end_bound().cloned()))?;
                Ok(Self { items: $view::wrap(items), layout })
            }

            /// The length of each axis.
            pub fn shape(&self) -> [usize; N] {
                self.layout.shape
            }

            /// How many items lie between neighbours along each axis.
            pub fn strides(&self) -> [usize; N] {
                self.layout.strides
            }

            /// The part of it within a range along one axis.
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                let (layout, start) = self.layout.slice(axis, range)?;
                Self::new(self.items, layout, start)
            }

            /// The same items, with axis `i` being what was axis `order[i]`.
            pub fn permute(self, order: [usize; N]) -> Result<Self> {
                Ok(Self { layout: self.layout.permute(order)?, ..self })
            }

            /// Its items on the host, with the last axis running fastest.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.layout.gather(&self.items.to_vec()?)
            }
        }

        impl<T, const N: usize> Sealed for $name<'_, T, N> {
            fn length(&self, axis: usize) -> Option<usize> {
                self.layout.shape.get(axis).copied()
            }
        }

        impl<T, const N: usize> Argument<Tensor<T, N>> for $name<'_, T, N> {
            fn pass<'a>(&'a self, list: &mut Arguments<'a>) {
                Argument::<[T]>::pass(&self.items, list);
                list.axes(&self.layout.shape, &self.layout.strides);
            }
        }

        impl<T: Pod, const N: usize> fmt::Debug for $name<'_, T, N> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let mut fields = f.debug_struct(stringify!($name));
                fields.field("shape", &self.shape()).field("strides", &self.strides()).field("items", &self.items).finish()
            }
        }
    )*};
}

views!(TensorView of View, TensorViewMut of ViewMut,);

impl<'a, T: Pod, const N: usize> TensorView<'a, T, N> {
    /// A range of the buffer from the tensor's first item to its last, with whatever its strides
    /// step over. [`strided`](Self::strided) makes of that a tensor of any other rank.
    pub fn span(&self, range: impl RangeBounds<usize>) -> Result<View<'a, T>> {
        self.items.view(range)
    }

    /// The same items, repeated along its axes of length 1 and along new axes in front.
    pub fn broadcast<const M: usize>(self, shape: [usize; M]) -> Result<TensorView<'a, T, M>> {
        TensorView::new(self.items, self.layout.broadcast(shape)?, 0)
    }
}

impl<T, const N: usize> TensorViewMut<'_, T, N> {
    /// The same tensor, to read.
    pub fn as_view(&self) -> TensorView<'_, T, N> {
        TensorView { items: (&self.items).into(), layout: self.layout }
    }

    /// Like [`TensorView::span`], for writing.
    pub fn span_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>>
    where
        T: Pod,
    {
        self.items.view_mut(range)
    }

    /// The same tensor for a shorter while, so that this one can be used again after it.
    pub fn reborrow(&mut self) -> TensorViewMut<'_, T, N> {
        TensorViewMut { items: (&mut self.items).into(), layout: self.layout }
    }
}

impl<T, const N: usize> ArgumentMut<Tensor<T, N>> for TensorViewMut<'_, T, N> {
    fn pass_mut<'a>(&'a mut self, list: &mut Arguments<'a>) {
        ArgumentMut::<[T]>::pass_mut(&mut self.items, list);
        list.axes(&self.layout.shape, &self.layout.strides);
    }
}

impl<T, const N: usize> Clone for TensorView<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for TensorView<'_, T, N> {}

macro_rules! constructors {
    ($($readable:ty),*; $($writable:ty),*) => {
        $(impl<T: Pod> $readable {
            /// All its items as a tensor of this shape, with the last axis running fastest.
            pub fn tensor<const N: usize>(&self, shape: [usize; N]) -> Result<TensorView<'_, T, N>> {
                TensorView::new(self.into(), Layout::dense(shape, self.len())?, 0)
            }
        })*

        $(impl<T: Pod> $writable {
            /// Like [`tensor`](Self::tensor), for writing.
            pub fn tensor_mut<const N: usize>(&mut self, shape: [usize; N]) -> Result<TensorViewMut<'_, T, N>> {
                let layout = Layout::dense(shape, self.len())?;
                TensorViewMut::new(self.into(), layout, 0)
            }
        })*
    };
}

constructors!(Buffer<T>, View<'_, T>, ViewMut<'_, T>; Buffer<T>, ViewMut<'_, T>);
