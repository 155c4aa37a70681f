//! Exchanging tensors with other libraries, without copying.

use super::{DataType, Element, Layout, StridedView, StridedViewMut};
use crate::error::invalid;
use crate::memory::{Access, Allocation};
use crate::sys::Handle;
use crate::sys::dlpack::*;
use crate::{Buffer, Error, Result, Stream};
use std::ptr::{self, NonNull};
use std::sync::Arc;

/// Far more than any library allows.
const MAX_RANK: usize = 1024;

/// Another library's tensor. Its deleter is called once, after this is dropped and its work ends.
#[derive(Debug)]
pub struct DlpackTensor {
    bytes: Buffer<u8>,
    data_type: DataType,
    layout: Layout,
    read_only: bool,
}

/// Calls a producer's deleter when dropped.
fn deleting<M: 'static>(
    managed: NonNull<M>,
    deleter: Option<unsafe extern "C" fn(*mut M)>,
) -> impl Send + 'static {
    scopeguard::guard(Handle(managed.as_ptr()), move |managed| {
        // SAFETY: the importer owns the tensor, and this is its last use.
        deleter.into_iter().for_each(|deleter| unsafe { deleter(managed.get()) });
    })
}

impl DlpackTensor {
    /// Takes over a tensor in device, pinned or managed memory. After an error it has been deleted.
    ///
    /// Ask the producer for it with the number [`stream.as_raw()`](Stream::as_raw).
    ///
    /// # Safety
    /// `managed` is a valid tensor that nothing else will delete, whose deleter may run on any
    /// thread. Its memory is ready at the present end of `stream`, and the host does not touch that
    /// while work on the result runs.
    pub unsafe fn import(
        stream: &Stream,
        managed: NonNull<DLManagedTensorVersioned>,
    ) -> Result<Self> {
        let raw = managed.as_ptr();
        // SAFETY: every version starts with the version and the deleter; the rest is read only if
        // the version is known.
        unsafe {
            let ([major, minor], owner) = ((*raw).version, deleting(managed, (*raw).deleter));
            if major != 1 {
                let message = format!("the tensor is of DLPack {major}.{minor}, not 1.x");
                return Err(Error::Unsupported(message));
            }
            Self::adopt(stream, (*raw).dl_tensor, (*raw).flags & DL_READ_ONLY != 0, owner)
        }
    }

    /// As [`import`](Self::import), for the form from before DLPack 1.0.
    ///
    /// # Safety
    /// As for [`import`](Self::import).
    pub unsafe fn import_legacy(
        stream: &Stream,
        managed: NonNull<DLManagedTensor>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let &DLManagedTensor { dl_tensor, deleter, .. } = managed.as_ref();
            Self::adopt(stream, dl_tensor, false, deleting(managed, deleter))
        }
    }

    unsafe fn adopt(
        stream: &Stream,
        tensor: DLTensor,
        read_only: bool,
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let (DLTensor { device_type, device_id, dtype, .. }, here) =
            (tensor, stream.context().device().as_raw());
        match device_type {
            DL_CUDA if device_id != here => {
                return Err(invalid!("the tensor is on device {device_id}, the stream on {here}"));
            }
            DL_CUDA | DL_CUDA_HOST | DL_CUDA_MANAGED => {}
            _ => return Err(invalid!("DLPack device type {device_type} is not CUDA memory")),
        }
        let size = dtype.bytes().ok_or_else(|| {
            Error::Unsupported(format!("elements of {dtype} are not a whole number of bytes"))
        })?;
        // SAFETY: the tensor is valid.
        let layout = unsafe { layout_of(&tensor) }?;
        let bytes = layout.span().checked_mul(size);
        let lowest = (tensor.data.expose_provenance() as u64)
            .checked_add(tensor.byte_offset)
            .and_then(|first| first.checked_sub(layout.offset().checked_mul(size)? as u64));
        let (Some(lowest), Some(bytes)) = (lowest, bytes) else {
            return Err(invalid!("the tensor's elements lie outside the address space"));
        };
        if tensor.data.is_null() && bytes > 0 {
            return Err(invalid!("the tensor has elements, but no data"));
        }
        // SAFETY: the elements lie in one block, which `owner` keeps, and so does all between them.
        let bytes = unsafe { Buffer::from_raw(stream, lowest, bytes, owner) }?;
        Ok(Self { bytes, data_type: dtype, layout, read_only })
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The shape and strides.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether the producer forbids writing.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    /// The elements, to read.
    pub fn view<T: Element>(&self) -> Result<StridedView<'_, T>> {
        let (wanted, actual) = (DataType::of::<T>(), self.data_type);
        if wanted != actual {
            return Err(invalid!("the tensor holds {actual}, not {wanted}"));
        }
        StridedView::new(self.bytes.as_slice().reinterpret()?, self.layout.clone())
    }

    /// The elements, to write.
    pub fn view_mut<T: Element>(&mut self) -> Result<StridedViewMut<'_, T>> {
        if self.read_only {
            return Err(invalid!("the tensor's producer made it read-only"));
        }
        self.view().map(StridedViewMut)
    }
}

/// # Safety
/// The shape, and the strides unless they are null, have `ndim` numbers.
unsafe fn layout_of(tensor: &DLTensor) -> Result<Layout> {
    let rank = usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= MAX_RANK);
    let rank = rank.ok_or_else(|| invalid!("a tensor cannot have {} axes", tensor.ndim))?;
    if rank > 0 && tensor.shape.is_null() {
        return Err(invalid!("the tensor has {rank} axes, but no shape"));
    }
    // SAFETY: the caller's promise.
    let numbers = |first: *const i64| (0..rank).map(move |axis| unsafe { *first.add(axis) });
    let size = |n| usize::try_from(n).map_err(|_| invalid!("an axis cannot have {n} elements"));
    let shape = numbers(tensor.shape).map(size).collect::<Result<Vec<_>>>()?;
    match tensor.strides.is_null() {
        true => Layout::row_major(&shape),
        false => {
            let strides: Vec<_> = numbers(tensor.strides).map(|step| step as isize).collect();
            Layout::strided(&shape, &strides)
        }
    }
}

/// What an exported tensor owns.
#[repr(C)]
struct Export {
    managed: DLManagedTensorVersioned,
    /// The shape, then the strides.
    numbers: Vec<i64>,
    allocation: Arc<Allocation>,
}

unsafe extern "C" fn delete_export(managed: *mut DLManagedTensorVersioned) {
    // SAFETY: this is the start of the box that `export` gave up, and a consumer deletes it once.
    let Export { allocation, .. } = *unsafe { Box::from_raw(managed.cast::<Export>()) };
    // Consumers delete a tensor with work still in flight, on streams that may be gone by now.
    allocation.home.context().clone().when_idle(Box::new(move || drop(allocation)));
}

impl<T: Element> StridedView<'_, T> {
    /// Lends the elements to another library, marked read-only. Work put on `consumer` from now on
    /// sees every earlier write.
    ///
    /// The memory lives until the buffer is dropped and the tensor's deleter, which waits for the
    /// device, has been called. The buffer does not know of the consumer's later work:
    /// [`Stream::wait_for`] orders other streams after that.
    pub fn to_dlpack(&self, consumer: &Stream) -> Result<NonNull<DLManagedTensorVersioned>> {
        self.export(consumer, Access::Read)
    }

    fn export(
        &self,
        consumer: &Stream,
        access: Access,
    ) -> Result<NonNull<DLManagedTensorVersioned>> {
        consumer.refuse_capture("lending a tensor")?;
        let (memory, layout) = (self.memory, self.layout());
        let (rank, empty) = (layout.shape().len(), layout.span() == 0);
        if rank > MAX_RANK {
            return Err(invalid!("a tensor cannot have {rank} axes"));
        }
        let (device_type, device_id) = match memory.is_host_visible() {
            false => (DL_CUDA, memory.context().device().as_raw()),
            true if !empty && memory.is_managed()? => (DL_CUDA_MANAGED, 0),
            true => (DL_CUDA_HOST, 0),
        };
        consumer.enqueue([self.using(access)].into_iter(), || Ok(()))?;

        let sizes = layout.shape().iter().map(|&size| size as i64);
        let numbers: Vec<_> = sizes.chain(layout.strides().iter().map(|&s| s as i64)).collect();
        let dl_tensor = DLTensor {
            // Several consumers ignore `byte_offset`.
            data: ptr::with_exposed_provenance_mut(if empty { 0 } else { self.as_raw() as usize }),
            device_type,
            device_id,
            ndim: rank as i32,
            dtype: DataType::of::<T>(),
            shape: numbers.as_ptr(),
            strides: numbers[rank..].as_ptr(),
            byte_offset: 0,
        };
        let managed = DLManagedTensorVersioned {
            version: [1, 0],
            manager_ctx: ptr::null_mut(),
            deleter: Some(delete_export),
            flags: if access == Access::Read { DL_READ_ONLY } else { 0 },
            dl_tensor,
        };
        let export = Export { managed, numbers, allocation: memory.allocation.clone() };
        Ok(NonNull::from(Box::leak(Box::new(export))).cast())
    }
}

impl<T: Element> StridedViewMut<'_, T> {
    /// As [`StridedView::to_dlpack`], but the consumer may write.
    pub fn to_dlpack(&mut self, consumer: &Stream) -> Result<NonNull<DLManagedTensorVersioned>> {
        self.0.export(consumer, Access::Write)
    }
}
