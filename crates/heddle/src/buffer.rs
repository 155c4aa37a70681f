//! Typed device memory, and borrowed ranges of it.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use heddle_runtime::{Slice, SliceMut};

use crate::{AsStream, Device, Pod, Result};

/// An array in a device's memory.
///
/// A kernel takes `&buffer` to read it, and `&mut buffer` to write it. The borrow ends when the
/// launch returns: the buffer remembers who uses it, and later commands and reads wait their turn.
/// Dropping it is safe at any time.
///
/// ```
/// let device = heddle::Device::best()?;
/// let mut buffer = device.upload(&[1u32, 2, 3, 4])?;
/// let (mut front, back) = buffer.split_at_mut(2)?;
/// front.copy_from(&back)?;
/// assert_eq!(buffer.view(..3)?.to_vec()?, [3, 4, 3]);
/// # Ok::<(), heddle::Error>(())
/// ```
///
/// # Poison
///
/// A fault poisons all that its launch could write, and whatever is computed from that. Reading
/// poisoned items fails with the fault until they are overwritten.
pub struct Buffer<T> {
    pub(crate) raw: heddle_runtime::Buffer,
    item: PhantomData<T>,
}

/// A range of a [`Buffer`] that may be read, as `&[T]` is of a `Vec`.
pub struct View<'a, T> {
    pub(crate) raw: Slice<'a>,
    item: PhantomData<T>,
}

/// A range of a [`Buffer`] that may be written, as `&mut [T]` is of a `Vec`.
pub struct ViewMut<'a, T> {
    pub(crate) raw: SliceMut<'a>,
    item: PhantomData<T>,
}

impl<T> Buffer<T> {
    pub(crate) fn wrap(raw: heddle_runtime::Buffer) -> Self {
        Self { raw, item: PhantomData }
    }
}

impl<'a, T> View<'a, T> {
    pub(crate) fn wrap(raw: Slice<'a>) -> Self {
        Self { raw, item: PhantomData }
    }
}

impl<'a, T> ViewMut<'a, T> {
    pub(crate) fn wrap(raw: SliceMut<'a>) -> Self {
        Self { raw, item: PhantomData }
    }
}

fn bounds(range: impl RangeBounds<usize>) -> (Bound<usize>, Bound<usize>) {
    (range.start_bound().cloned(), range.end_bound().cloned())
}

/// What all three types can do. Their views live for `$life`.
macro_rules! readable {
    ($name:ident $(<$own:lifetime>)?, $life:lifetime, |$this:ident| $slice:expr) => {
        impl<'b, $($own,)? T> From<&'b $name<$($own,)? T>> for View<'b, T> {
            #[inline]
            fn from($this: &'b $name<$($own,)? T>) -> Self {
                Self::wrap($slice)
            }
        }

        impl<$($own,)? T: Pod> $name<$($own,)? T> {
            #[inline]
            fn slice(&self) -> Slice<$life> {
                let $this = self;
                $slice
            }

            /// How many items it has.
            pub fn len(&self) -> usize {
                self.slice().len()
            }

            /// Whether it has no items.
            pub fn is_empty(&self) -> bool {
                self.slice().is_empty()
            }

            /// The device that it is on.
            pub fn device(&self) -> Device {
                Device::wrap(self.slice().device())
            }

            /// The items in a range, with no copy. Fails if the range is not within it.
            pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<$life, T>> {
                self.slice().narrow(bounds(range)).map(View::wrap)
            }

            /// The same bytes as items of another type. Fails if they are misaligned for it, or
            /// are no whole number of them.
            pub fn reinterpret<U: Pod>(&self) -> Result<View<$life, U>> {
                self.slice().cast(size_of::<U>(), align_of::<U>()).map(View::wrap)
            }

            /// Waits for the commands that write it, and copies it to the host. Fails with the
            /// fault if it is [poisoned](Buffer#poison).
            pub fn to_vec(&self) -> Result<Vec<T>> {
                self.slice().to_vec()
            }

            /// Like [`to_vec`](Self::to_vec), without blocking the thread while the commands run.
            pub async fn to_vec_async(&self) -> Result<Vec<T>> {
                self.slice().to_vec_async().await
            }

            /// Like [`to_vec`](Self::to_vec), into a slice of the same length.
            pub fn read(&self, into: &mut [T]) -> Result<()> {
                self.slice().read(bytemuck::cast_slice_mut(into))
            }

            /// A copy in a new buffer, on this device or another.
            #[doc(alias = "clone")]
            pub fn to_device(&self, on: &(impl AsStream + ?Sized)) -> Result<Buffer<T>> {
                on.as_stream().raw.duplicate(View::from(self).raw).map(Buffer::wrap)
            }
        }

        impl<$($own,)? T: Pod> fmt::Debug for $name<$($own,)? T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (name, item) = (stringify!($name), type_name::<T>());
                write!(f, "{name}([{item}; {}] on {})", self.len(), self.device())
            }
        }
    };
}

readable!(Buffer, '_, |buffer| buffer.raw.slice());
readable!(View<'a>, 'a, |view| view.raw);
readable!(ViewMut<'a>, '_, |view| view.raw.as_slice());

/// What [`Buffer`] and [`ViewMut`] can do besides.
macro_rules! writable {
    ($name:ident $(<$own:lifetime>)?, |$this:ident| $slice:expr) => {
        impl<'b, $($own,)? T> From<&'b mut $name<$($own,)? T>> for ViewMut<'b, T> {
            #[inline]
            fn from($this: &'b mut $name<$($own,)? T>) -> Self {
                Self::wrap($slice)
            }
        }

        impl<$($own,)? T: Pod> $name<$($own,)? T> {
            fn slice_mut(&mut self) -> SliceMut<'_> {
                ViewMut::from(self).raw
            }

            /// Like [`view`](Self::view), for writing.
            pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
                self.slice_mut().narrow(bounds(range)).map(ViewMut::wrap)
            }

            /// Like [`reinterpret`](Self::reinterpret), for writing.
            pub fn reinterpret_mut<U: Pod>(&mut self) -> Result<ViewMut<'_, U>> {
                self.slice_mut().cast(size_of::<U>(), align_of::<U>()).map(ViewMut::wrap)
            }

            /// The items before `middle`, and the rest. One launch can take both, and two streams
            /// can work on them at once.
            pub fn split_at_mut(
                &mut self,
                middle: usize,
            ) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
                let (front, back) = self.slice_mut().split_at(middle)?;
                Ok((ViewMut::wrap(front), ViewMut::wrap(back)))
            }

            /// [`Stream::write`](crate::Stream::write) on its device's default stream.
            pub fn write(&mut self, items: &[T]) -> Result<()> {
                self.device().stream.write(self, items)
            }

            /// [`Stream::fill`](crate::Stream::fill) on its device's default stream.
            pub fn fill(&mut self, item: T) -> Result<()> {
                self.device().stream.fill(self, item)
            }

            /// [`Stream::copy`](crate::Stream::copy) on its device's default stream.
            pub fn copy_from<'b>(&mut self, from: impl Into<View<'b, T>>) -> Result<()> {
                self.device().stream.copy(self, from.into())
            }
        }
    };
}

writable!(Buffer, |buffer| buffer.raw.slice_mut());
writable!(ViewMut<'a>, |view| view.raw.reborrow());

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}
