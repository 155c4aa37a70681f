//! DLPack 1: its structs, its capsules, and the table of C functions that spares a call of Python.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{self, NonNull};

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyType};
use pyo3::{ffi, intern};

use crate::data_type::DataType;

pub const CPU: u32 = 1;
pub const CUDA: u32 = 2;
pub const CUDA_HOST: u32 = 3;
pub const CUDA_MANAGED: u32 = 13;

const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

const VERSIONED: &CStr = c"dltensor_versioned";
const LEGACY: &CStr = c"dltensor";

/// `DLTensor`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tensor {
    pub data: usize,
    pub device_type: u32,
    pub device_id: i32,
    pub ndim: i32,
    pub dtype: DataType,
    pub shape: *const i64,
    pub strides: *const i64,
    pub byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
pub struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

/// `DLManagedTensor`.
#[repr(C)]
pub struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A producer's tensor, which is deleted with this.
pub enum Managed {
    Versioned(NonNull<Versioned>),
    Legacy(NonNull<Legacy>),
}

// SAFETY: DLPack lets any thread read a tensor and delete it.
unsafe impl Send for Managed {}
// SAFETY: a shared one is only read.
unsafe impl Sync for Managed {}

impl Managed {
    /// Takes over what `__dlpack__` gave.
    pub fn from_capsule(capsule: &Bound<PyAny>) -> PyResult<Self> {
        let capsule = capsule.cast::<PyCapsule>()?;
        let is_versioned = capsule.is_valid_checked(Some(VERSIONED));
        let (name, used) = match is_versioned {
            true => (VERSIONED, c"used_dltensor_versioned"),
            false => (LEGACY, c"used_dltensor"),
        };
        let pointer = capsule.pointer_checked(Some(name))?;
        // SAFETY: the capsule is valid, and its new name is static.
        unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr()) };
        Ok(if is_versioned {
            Self::Versioned(pointer.cast())
        } else {
            Self::Legacy(pointer.cast())
        })
    }

    /// The tensor, and whether writes are forbidden or would miss the original.
    pub fn open(&self) -> PyResult<(Tensor, bool)> {
        // SAFETY: it has not been deleted, and past the version it is read only if that is known.
        unsafe {
            match *self {
                Self::Legacy(it) => Ok((it.as_ref().tensor, false)),
                Self::Versioned(it) => match (*it.as_ptr()).version {
                    [1, _] => {
                        Ok((it.as_ref().tensor, it.as_ref().flags & (READ_ONLY | IS_COPIED) != 0))
                    }
                    [major, minor] => {
                        Err(PyBufferError::new_err(format!("DLPack {major}.{minor} is not 1.x")))
                    }
                },
            }
        }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: this is its one owner, and every version has its deleter in this place.
        unsafe {
            match *self {
                Self::Versioned(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
                Self::Legacy(it) => (*it.as_ptr()).deleter.map(|delete| delete(it.as_ptr())),
            };
        }
    }
}

#[repr(C)]
struct ExchangeHeader {
    version: [u32; 2],
    older: *const ExchangeHeader,
}

/// `DLPackExchangeAPI`.
#[repr(C)]
pub struct Exchange {
    header: ExchangeHeader,
    allocate: usize,
    from_object: unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut Versioned) -> c_int,
    to_object: usize,
    borrow_from_object: usize,
    current_stream: unsafe extern "C" fn(u32, i32, *mut usize) -> c_int,
}

// SAFETY: the table never changes.
unsafe impl Sync for Exchange {}

impl Exchange {
    pub fn of(class: &Bound<PyType>) -> Option<&'static Self> {
        let capsule = class.getattr(intern!(class.py(), "__dlpack_c_exchange_api__")).ok()?;
        let table = capsule.cast::<PyCapsule>().ok()?.pointer_checked(Some(c"dlpack_exchange_api"));
        let mut table = table.ok()?.as_ptr().cast_const().cast::<ExchangeHeader>();
        // SAFETY: tables last as long as the process, and each starts with a header.
        unsafe {
            while table.as_ref()?.version[0] != 1 {
                table = (*table).older;
            }
            Some(&*table.cast())
        }
    }

    /// It orders no stream.
    ///
    /// # Safety
    /// The table is that of the object's type.
    pub unsafe fn take(&self, object: &Bound<PyAny>) -> PyResult<Managed> {
        let mut tensor = ptr::null_mut();
        // SAFETY: the caller's promise. The GIL is held.
        let status = unsafe { (self.from_object)(object.as_ptr(), &mut tensor) };
        let tensor = NonNull::new(tensor).filter(|_| status == 0);
        tensor.map(Managed::Versioned).ok_or_else(|| PyErr::fetch(object.py()))
    }

    pub fn current_stream(&self, py: Python, device: usize) -> PyResult<usize> {
        let mut stream = 0;
        // SAFETY: the call writes one handle. The GIL is held.
        match unsafe { (self.current_stream)(CUDA, device as i32, &mut stream) } {
            0 => Ok(stream),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// What an exported tensor points into.
struct Lender {
    /// The shape, then the strides.
    numbers: Vec<i64>,
    _owner: Py<PyAny>,
}

/// A capsule for `__dlpack__` to return, of a dense array whose memory `owner` keeps.
pub fn export_capsule<'py>(
    owner: Bound<'py, PyAny>,
    address: usize,
    (device_type, device_id): (u32, i32),
    dtype: DataType,
    shape: &[i64],
    is_versioned: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    let (py, rank) = (owner.py(), shape.len());
    let stride =
        |axis| shape[axis + 1..].iter().fold(1, |all: i64, &len| all.saturating_mul(len.max(1)));
    let numbers = shape.iter().copied().chain((0..rank).map(stride)).collect();
    let lender = Box::new(Lender { numbers, _owner: owner.unbind() });
    let (shape, strides) = (lender.numbers.as_ptr(), lender.numbers[rank..].as_ptr());
    let (data, ndim, context) = (address, rank as i32, Box::into_raw(lender).cast());
    let tensor =
        Tensor { data, device_type, device_id, ndim, dtype, shape, strides, byte_offset: 0 };
    let (pointer, name) = if is_versioned {
        let deleter = Some(delete_versioned as _);
        let managed = Versioned { version: [1, 0], context, deleter, flags: 0, tensor };
        (NonNull::from(Box::leak(Box::new(managed))).cast(), VERSIONED)
    } else {
        let managed = Legacy { tensor, context, deleter: Some(delete_legacy) };
        (NonNull::from(Box::leak(Box::new(managed))).cast(), LEGACY)
    };
    // SAFETY: the pointer is what the name says, until the consumer or the destructor deletes it.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, name, Some(delete_unused)) }
}

unsafe extern "C" fn delete_versioned(managed: *mut Versioned) {
    // SAFETY: `export_capsule` boxed both, and a tensor is deleted once.
    unsafe { release(Box::from_raw(managed).context) }
}

unsafe extern "C" fn delete_legacy(managed: *mut Legacy) {
    // SAFETY: as for `delete_versioned`.
    unsafe { release(Box::from_raw(managed).context) }
}

/// # Safety
/// `context` is a boxed [`Lender`], and is not used again.
unsafe fn release(context: *mut c_void) {
    // SAFETY: the caller's promise. Once Python has ended, it is leaked.
    Python::try_attach(|_| drop(unsafe { Box::from_raw(context.cast::<Lender>()) }));
}

/// A consumer renames the capsule when it takes the tensor over.
unsafe extern "C" fn delete_unused(capsule: *mut ffi::PyObject) {
    // SAFETY: under its first name, a capsule still owns what `export_capsule` put in it.
    unsafe {
        let pointer = |name: &CStr| {
            let is_unused = ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1;
            is_unused.then(|| ffi::PyCapsule_GetPointer(capsule, name.as_ptr()))
        };
        if let Some(managed) = pointer(VERSIONED) {
            delete_versioned(managed.cast());
        } else if let Some(managed) = pointer(LEGACY) {
            delete_legacy(managed.cast());
        }
    }
}
