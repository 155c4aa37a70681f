//! Typed, owned memory.

use super::allocation::{Allocation, Release};
use super::{DeviceMemory, MemoryResource, Slice, SliceMut};
use crate::error::{invalid, settled};
use crate::sys::CUdeviceptr;
use crate::{Context, Result, Stream};
use bytemuck::Pod;
use std::{fmt, marker::PhantomData, ops::RangeBounds, sync::Arc};

/// Who can touch a buffer's memory: [`DeviceOnly`] or [`HostVisible`].
pub trait Visibility: sealed::Sealed + 'static {}

/// Memory that the host reaches only through copies.
#[derive(Debug)]
pub enum DeviceOnly {}

/// Pinned or managed memory, which the host can borrow as a slice.
#[derive(Debug)]
pub enum HostVisible {}

impl Visibility for DeviceOnly {}
impl Visibility for HostVisible {}

mod sealed {
    pub trait Sealed {
        const HOST: bool;
    }
    impl Sealed for super::DeviceOnly {
        const HOST: bool = false;
    }
    impl Sealed for super::HostVisible {
        const HOST: bool = true;
    }
}

/// An array of `T` that kernels can use.
///
/// Work that reads it takes `&buffer` and work that writes it takes `&mut buffer`. The borrow ends
/// when that call returns: the buffer itself remembers the work, so another stream waits for it where
/// they conflict, and dropping the buffer frees the memory only after it.
pub struct Buffer<T, V = DeviceOnly> {
    pub(crate) allocation: Arc<Allocation>,
    pub(super) len: usize,
    element: PhantomData<(T, V)>,
}

/// The size of `len` elements.
pub(crate) fn byte_size<T>(len: usize) -> Result<usize> {
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes <= isize::MAX as usize);
    bytes.ok_or_else(|| {
        invalid!("{len} elements of {} bytes are too many to address", size_of::<T>())
    })
}

impl Stream {
    /// A buffer with unspecified contents, from the device's [default pool](Context::default_pool),
    /// or from [`DeviceMemory`] where there are no pools.
    pub fn alloc<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        match self.context().properties().memory_pools_supported {
            true => self.alloc_in(&self.context().default_pool()?, len),
            false => self.alloc_in(&DeviceMemory, len),
        }
    }

    /// A buffer with unspecified contents, from `resource`.
    pub fn alloc_in<T: Pod, R: MemoryResource>(
        &self,
        resource: &R,
        len: usize,
    ) -> Result<Buffer<T, R::Visibility>> {
        self.refuse_capture("allocating")?;
        let bytes = byte_size::<T>(len)?;
        if bytes == 0 {
            return Buffer::new(self, 0, len, Box::new(|_| ()));
        }
        let (address, resource) = (resource.allocate(bytes, self)?, resource.clone());
        // SAFETY: the block came from this resource, and a release follows every use.
        let release =
            move |stream: &Stream| drop(unsafe { resource.deallocate(address, bytes, stream) });
        Buffer::new(self, address, len, Box::new(release))
    }

    /// A buffer of zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(len)?;
        self.fill(&mut buffer, T::zeroed())?;
        Ok(buffer)
    }

    /// A buffer that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.alloc(data.len())?;
        self.write(&mut buffer, data)?;
        Ok(buffer)
    }
}

impl<T: Pod> Buffer<T> {
    /// Adopts memory that other code allocated, and that is ready at the present end of `stream`.
    /// `owner` is dropped once the buffer has been, and all work on it has ended.
    ///
    /// # Safety
    /// `address` points to `len` elements that the stream's device can read and write, and that stay
    /// valid until `owner` is dropped. The host does not touch them while work on the buffer runs.
    pub unsafe fn from_raw(
        stream: &Stream,
        address: CUdeviceptr,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        Self::adopt(stream, address, len, owner)
    }
}

impl<T: Pod> Buffer<T, HostVisible> {
    /// As [`Buffer::from_raw`], for pinned or managed memory.
    ///
    /// # Safety
    /// As for [`Buffer::from_raw`]. The elements are initialised, the host can use them at the same
    /// address, and nothing but the result touches them until `owner` is dropped.
    pub unsafe fn from_raw_host(
        stream: &Stream,
        pointer: *mut T,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        Self::adopt(stream, pointer.expose_provenance() as CUdeviceptr, len, owner)
    }
}

impl<T: Pod, V: Visibility> Buffer<T, V> {
    fn adopt(
        stream: &Stream,
        address: CUdeviceptr,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        stream.refuse_capture("adopting memory")?;
        byte_size::<T>(len)?;
        let release = move |stream: &Stream| match settled(stream.sync()) {
            true => drop(owner),
            false => std::mem::forget(owner),
        };
        Self::new(stream, address, len, Box::new(release))
    }

    pub(super) fn new(
        home: &Stream,
        address: CUdeviceptr,
        len: usize,
        release: Release,
    ) -> Result<Self> {
        let allocation = Allocation::new(home, address, V::HOST, release);
        if !address.is_multiple_of(align_of::<T>() as u64) {
            return Err(invalid!(
                "the address {address:#x} is not aligned to {} bytes",
                align_of::<T>()
            ));
        }
        Ok(Self { allocation, len, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The context that it was allocated in.
    pub fn context(&self) -> &Context {
        self.allocation.home.context()
    }

    /// The address. Enqueue work that uses it inside [`Stream::using`], so that the buffer knows.
    pub fn as_raw(&self) -> CUdeviceptr {
        self.allocation.address
    }

    /// The whole buffer, to read.
    pub fn as_slice(&self) -> Slice<'_, T> {
        Slice::whole(&self.allocation, self.len)
    }

    /// The whole buffer, to write.
    pub fn as_slice_mut(&mut self) -> SliceMut<'_, T> {
        SliceMut::new(self.as_slice())
    }

    /// Part of the buffer, to read.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Slice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// Part of the buffer, to write.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<SliceMut<'_, T>> {
        self.as_slice_mut().slice(range)
    }

    /// Waits for the work that writes the buffer, and copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.as_slice().to_vec()
    }
}

impl<T, V> fmt::Debug for Buffer<T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (element, address) = (std::any::type_name::<T>(), self.allocation.address);
        write!(f, "Buffer([{element}; {}] at {address:#x})", self.len)
    }
}
