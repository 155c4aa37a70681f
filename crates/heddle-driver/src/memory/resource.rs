//! Where memory comes from.

use super::{DeviceOnly, HostVisible, Visibility};
use crate::sys::{self, CUdeviceptr, Driver, out};
use crate::{Result, Stream};
use std::{ffi::c_void, ptr};

/// A source of memory for [`Stream::alloc_in`]. Each buffer keeps a clone of its resource.
///
/// # Safety
/// `allocate` gives a block that nothing else uses, and that work enqueued on `stream` afterwards can
/// read and write until it is deallocated. If `Visibility` is [`HostVisible`], the host can do so too
/// at the same address once the stream has got that far, and the bytes count as initialised.
pub unsafe trait MemoryResource: Clone + Send + 'static {
    /// Whether the host can touch the memory.
    type Visibility: Visibility;

    /// Allocates `bytes`, which is not zero, for the device of `stream`.
    fn allocate(&self, bytes: usize, stream: &Stream) -> Result<CUdeviceptr>;

    /// Frees a block once the work now on `stream` has ended.
    ///
    /// # Safety
    /// The block came from `allocate` with this size and a stream of the same context, and every use
    /// of it is ordered before the present end of `stream`.
    unsafe fn deallocate(&self, address: CUdeviceptr, bytes: usize, stream: &Stream) -> Result<()>;
}

/// Device memory straight from the driver (`cuMemAlloc`). Unlike a pool's, it can be shared with
/// other processes; but allocating is slow, and freeing waits for the stream.
#[derive(Clone, Copy, Debug)]
pub struct DeviceMemory;

/// Host memory that is locked in place, so that copies to and from it are asynchronous and run at
/// full speed. Kernels on every device can use it too. Freeing waits for the stream.
#[derive(Clone, Copy, Debug)]
pub struct PinnedMemory;

/// Memory that moves to whichever processor touches it. Freeing waits for the stream.
#[derive(Clone, Copy, Debug)]
pub struct ManagedMemory;

/// Waits for `stream` and then frees, unless work might still be running.
fn free_after(stream: &Stream, free: impl FnOnce(&Driver) -> Result<()>) -> Result<()> {
    match stream.sync() {
        Err(error) if !error.is_sticky() => Err(error),
        _ => stream.context().call(free),
    }
}

// SAFETY: the driver gives a fresh block.
unsafe impl MemoryResource for DeviceMemory {
    type Visibility = DeviceOnly;

    fn allocate(&self, bytes: usize, stream: &Stream) -> Result<CUdeviceptr> {
        stream.context().alloc_raw(bytes)
    }

    unsafe fn deallocate(&self, address: CUdeviceptr, _: usize, stream: &Stream) -> Result<()> {
        // SAFETY: the block is the driver's, and idle.
        free_after(stream, |cu| unsafe { cu.cuMemFree_v2(address) })
    }
}

// SAFETY: the driver gives a fresh block, which under unified addressing has one address everywhere.
unsafe impl MemoryResource for PinnedMemory {
    type Visibility = HostVisible;

    fn allocate(&self, bytes: usize, stream: &Stream) -> Result<CUdeviceptr> {
        Ok(stream.context().alloc_pinned_raw(bytes)?.expose_provenance() as CUdeviceptr)
    }

    unsafe fn deallocate(&self, address: CUdeviceptr, _: usize, stream: &Stream) -> Result<()> {
        let pointer = ptr::with_exposed_provenance_mut::<c_void>(address as usize);
        // SAFETY: the block is the driver's, and idle.
        free_after(stream, |cu| unsafe { cu.cuMemFreeHost(pointer) })
    }
}

// SAFETY: the driver gives a fresh block, which the host may touch even while other kernels run.
unsafe impl MemoryResource for ManagedMemory {
    type Visibility = HostVisible;

    fn allocate(&self, bytes: usize, stream: &Stream) -> Result<CUdeviceptr> {
        let context = stream.context();
        // Without this, touching the memory while any kernel at all runs kills the process.
        let concurrent = context.properties().concurrent_managed_access;
        context.require(concurrent, "managed memory that the host can use while kernels run")?;
        // SAFETY: the call writes one address.
        context.call(|cu| unsafe {
            out(|at| cu.cuMemAllocManaged(at, bytes, sys::CU_MEM_ATTACH_GLOBAL))
        })
    }

    unsafe fn deallocate(&self, address: CUdeviceptr, bytes: usize, stream: &Stream) -> Result<()> {
        // SAFETY: managed memory is freed as device memory is; the rest is the caller's promise.
        unsafe { DeviceMemory.deallocate(address, bytes, stream) }
    }
}
