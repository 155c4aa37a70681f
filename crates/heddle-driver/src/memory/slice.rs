//! Borrowed parts of buffers.

use super::{Access, Allocation, Buffer, Use, Visibility};
use crate::sys::CUdeviceptr;
use crate::{Context, Result, error::invalid};
use bytemuck::Pod;
use std::ops::{Bound, RangeBounds};
use std::{fmt, marker::PhantomData, sync::Arc};

/// Part of a [`Buffer`], to read.
#[derive(Clone, Copy)]
pub struct Slice<'a, T> {
    pub(crate) allocation: &'a Arc<Allocation>,
    pub(crate) address: CUdeviceptr,
    len: usize,
    element: PhantomData<T>,
}

/// Part of a [`Buffer`], to write.
///
/// Streams are ordered by whole buffers, so writes to two parts of one do not overlap in time.
pub struct SliceMut<'a, T>(pub(crate) Slice<'a, T>);

impl<'a, T: Pod> Slice<'a, T> {
    pub(super) fn whole(allocation: &'a Arc<Allocation>, len: usize) -> Self {
        Self { allocation, address: allocation.address, len, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address of the first element.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.address
    }

    /// Part of this part.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        // Wider than `usize`, so that `..=usize::MAX` is out of range rather than wrapped.
        let start = match range.start_bound() {
            Bound::Included(&at) => at as u128,
            Bound::Excluded(&at) => at as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&at) => at as u128 + 1,
            Bound::Excluded(&at) => at as u128,
            Bound::Unbounded => self.len as u128,
        };
        if start > end || end > self.len as u128 {
            return Err(invalid!(
                "the range {start}..{end} is not within a length of {}",
                self.len
            ));
        }
        let address = self.address + start as u64 * size_of::<T>() as u64;
        Ok(Self { address, len: (end - start) as usize, ..self })
    }

    /// The same bytes as another type, whose size and alignment they must suit.
    pub fn reinterpret<U: Pod>(self) -> Result<Slice<'a, U>> {
        let (Self { allocation, address, .. }, bytes) = (self, self.bytes());
        if bytes.checked_rem(size_of::<U>()) != Some(0)
            || !address.is_multiple_of(align_of::<U>() as u64)
        {
            let name = std::any::type_name::<U>();
            return Err(invalid!(
                "{bytes} bytes at {address:#x} are not a whole, aligned array of {name}"
            ));
        }
        Ok(Slice { allocation, address, len: bytes / size_of::<U>(), element: PhantomData })
    }

    /// Waits for the work that writes the buffer, and copies this part to the host.
    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut data = bytemuck::allocation::try_zeroed_vec(self.len)
            .map_err(|()| invalid!("the host cannot allocate {} bytes", self.bytes()))?;
        self.allocation.home.read(self, &mut data)?;
        Ok(data)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * size_of::<T>()
    }

    pub(crate) fn context(&self) -> &'a Context {
        self.allocation.home.context()
    }

    pub(crate) fn is_host_visible(&self) -> bool {
        self.allocation.host_borrows.is_some()
    }

    #[inline]
    pub(crate) fn reading(&self) -> Use<'a> {
        Use::new(self.allocation, Access::Read)
    }
}

impl<'a, T: Pod> SliceMut<'a, T> {
    /// The caller holds the buffer mutably for `'a`.
    pub(super) fn new(slice: Slice<'a, T>) -> Self {
        Self(slice)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The address of the first element.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.0.address
    }

    /// This part, to read.
    pub fn as_slice(&self) -> Slice<'_, T> {
        self.0
    }

    /// This part for a shorter time, so that it can be used again afterwards.
    pub fn reborrow(&mut self) -> SliceMut<'_, T> {
        SliceMut(self.0)
    }

    /// Part of this part.
    pub fn slice(self, range: impl RangeBounds<usize>) -> Result<Self> {
        self.0.slice(range).map(Self)
    }

    /// The elements before `middle`, and the rest.
    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        Ok((Self(self.0.slice(..middle)?), Self(self.0.slice(middle..)?)))
    }

    /// The same bytes as another type, whose size and alignment they must suit.
    pub fn reinterpret<U: Pod>(self) -> Result<SliceMut<'a, U>> {
        self.0.reinterpret().map(SliceMut)
    }

    #[inline]
    pub(crate) fn writing(&self) -> Use<'a> {
        Use::new(self.0.allocation, Access::Write)
    }
}

impl<'a, T: Pod, V: Visibility> From<&'a Buffer<T, V>> for Slice<'a, T> {
    fn from(buffer: &'a Buffer<T, V>) -> Self {
        buffer.as_slice()
    }
}

impl<'a, T: Pod, V: Visibility> From<&'a mut Buffer<T, V>> for SliceMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T, V>) -> Self {
        buffer.as_slice_mut()
    }
}

impl<'a, T> From<SliceMut<'a, T>> for Slice<'a, T> {
    fn from(slice: SliceMut<'a, T>) -> Self {
        slice.0
    }
}

impl<T> fmt::Debug for Slice<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slice([{}; {}] at {:#x})", std::any::type_name::<T>(), self.len, self.address)
    }
}

impl<T> fmt::Debug for SliceMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mut {:?}", self.0)
    }
}
