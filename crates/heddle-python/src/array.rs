//! A Python array, taken by whichever protocol it has.

use std::fmt;
use std::ops::Range;

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBool, PyDict, PyInt};
use smallvec::SmallVec;

use crate::argument::{Argument, type_name};
use crate::data_type::DataType;
use crate::dlpack::{self, Managed};
use crate::interface;
use crate::producer::{Library, Producer, plain_tensor};

/// `CU_STREAM_LEGACY`.
pub const LEGACY_STREAM: usize = 1;

/// NumPy's limit.
const MAX_RANK: usize = 64;

pub type Axes<T> = SmallVec<[T; 4]>;

pub struct Array {
    /// Of the item whose indices are all 0.
    pub address: u64,
    pub dtype: DataType,
    pub shape: Axes<usize>,
    /// In items.
    pub strides: Axes<isize>,
    pub place: Place,
    pub is_read_only: bool,
    /// The stream of its library's own work on it, if that is known.
    pub home: Option<usize>,
    /// Whether its library expects work on that stream to use it without holding it.
    pub(crate) is_safe_at_home: bool,
    pub(crate) owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host,
    Cuda(usize),
}

/// What keeps the memory.
#[expect(dead_code, reason = "it is only dropped")]
pub enum Owner {
    Managed(Managed),
    Object(Py<PyAny>),
}

/// The handle of a stream that is given as a number, by `__cuda_stream__`, or as PyTorch's or CuPy's.
pub fn stream_handle(argument: Argument, stream: &Bound<PyAny>) -> PyResult<usize> {
    let py = stream.py();
    let handle = if stream.is_instance_of::<PyInt>() && !stream.is_instance_of::<PyBool>() {
        stream.clone()
    } else if let Some(protocol) = stream.getattr_opt(intern!(py, "__cuda_stream__"))? {
        // It was first an attribute.
        let pair = if protocol.is_callable() { protocol.call0()? } else { protocol };
        match pair.extract() {
            Ok((0, handle)) => handle,
            _ => return Err(argument.type_error("gives no `(0, handle)` by `__cuda_stream__`")),
        }
    } else if let Some(handle) = stream.getattr_opt(intern!(py, "cuda_stream"))? {
        handle
    } else if stream.get_type().module()?.to_cow()?.starts_with("cupy.cuda.stream") {
        stream.getattr(intern!(py, "ptr"))?
    } else {
        return Err(argument.type_error(format_args!("is a {}, not a stream", type_name(stream))));
    };
    handle.extract().map_err(|error| argument.unconverted(py, "stream's handle", error))
}

impl Array {
    /// For an array on a GPU, `consumer` is told its library's stream, and gives the number for
    /// `__dlpack__`. That stream may not yet have been made to wait for [`Array::home`].
    pub fn import(
        argument: Argument,
        object: &Bound<PyAny>,
        consumer: &mut dyn FnMut(Option<usize>) -> isize,
    ) -> PyResult<Self> {
        let (py, producer, plain) = (object.py(), Producer::of(object), object);
        if producer.library == Library::Masked {
            return Err(argument.value_error("has a mask, which a kernel would not heed"));
        }
        let is_torch = producer.library == Library::Torch;
        let detached = is_torch.then(|| plain_tensor(argument, plain)).transpose()?;
        let object = detached.as_ref().unwrap_or(plain);
        let refused = |error| argument.refused(py, error);

        let mut array = if let Some(exchange) = producer.exchange {
            // SAFETY: the table is that of its type. Those of PyTorch's tensors share theirs.
            let managed = unsafe { exchange.take(object) }.map_err(refused)?;
            let mut array = Self::from_dlpack(argument, py, managed)?;
            if let Place::Cuda(device) = array.place {
                array.home = producer.current_stream(object, device).map_err(refused)?;
                array.is_safe_at_home = true;
                consumer(array.home);
            }
            array
        } else if producer.library == Library::NumPy
            // This is twice as fast with no keywords. NumPy then refuses what is read-only.
            && let Ok(capsule) = object.call_method0(intern!(py, "__dlpack__"))
        {
            Self::from_dlpack(argument, py, Managed::from_capsule(&capsule).map_err(refused)?)?
        } else if let Some(method) = object.getattr_opt(intern!(py, "__dlpack__"))? {
            match ask(producer, object, &method, consumer) {
                Ok((managed, home)) => Self { home, ..Self::from_dlpack(argument, py, managed)? },
                // NumPy has types, and before 2.1 read-only arrays, that it cannot export so.
                Err(error) if matches!(producer.library, Library::NumPy | Library::CuPy) => {
                    interface::import(argument, object, consumer)?.ok_or_else(|| refused(error))?
                }
                Err(error) => return Err(refused(error)),
            }
        } else if object.hasattr(intern!(py, "__cuda_array_interface__"))?
            && let Some(array) = interface::import(argument, object, consumer)?
        {
            array
        } else {
            return Err(argument.type_error(format_args!(
                "is a {}, not an array with `__dlpack__` or `__cuda_array_interface__`",
                type_name(object)
            )));
        };
        if is_torch && array.dtype.is_complex() && object.call_method0("is_conj")?.is_truthy()? {
            return Err(argument.value_error("is conjugated lazily: pass its `resolve_conj()`"));
        }
        array.is_read_only |= producer.library == Library::Immutable;
        Ok(array)
    }

    fn from_dlpack(argument: Argument, py: Python, managed: Managed) -> PyResult<Self> {
        let (tensor, is_read_only) = managed.open().map_err(|error| argument.refused(py, error))?;
        let place = place_of(tensor.device_type, tensor.device_id).ok_or_else(|| {
            let kind = tensor.device_type;
            argument.value_error(format_args!("is on DLPack's device {kind}, not the CPU or CUDA"))
        })?;
        let malformed = || argument.value_error("has a malformed shape");
        let rank = usize::try_from(tensor.ndim).ok().filter(|&rank| rank <= MAX_RANK);
        let rank =
            rank.filter(|&rank| rank == 0 || !tensor.shape.is_null()).ok_or_else(malformed)?;
        // SAFETY: the shape, and the strides unless they are null, have a number for each axis.
        let numbers = |first: *const i64| (0..rank).map(move |axis| unsafe { *first.add(axis) });
        let shape: Axes<_> = numbers(tensor.shape).filter_map(|len| len.try_into().ok()).collect();
        if shape.len() != rank {
            return Err(malformed());
        }
        let strides = match tensor.strides.is_null() {
            true => dense_strides(&shape),
            false => numbers(tensor.strides).map(|stride| stride as isize).collect(),
        };
        let address = match tensor.data {
            0 => 0,
            data => (data as u64).wrapping_add(tensor.byte_offset),
        };
        let (dtype, owner) = (tensor.dtype, Owner::Managed(managed));
        let (home, is_safe_at_home) = (None, false);
        Ok(Self {
            address,
            dtype,
            shape,
            strides,
            place,
            is_read_only,
            home,
            is_safe_at_home,
            owner,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// The axes along which it has a neighbour, as lengths and strides.
    fn long_axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        let axes = self.shape.iter().copied().zip(self.strides.iter().copied());
        axes.filter(|&(len, _)| len > 1)
    }

    /// The addresses from its first item to its last, if a kernel can reach them.
    pub(crate) fn span(&self, argument: Argument) -> PyResult<Range<u64>> {
        let Some(size) = self.dtype.bytes().map(|size| size as u64) else {
            return Err(argument.type_error(format_args!("has items of {}", self.dtype)));
        };
        if self.is_empty() {
            return Ok(0..0);
        } else if self.address == 0 {
            return Err(argument.value_error("has items, but no memory"));
        } else if self.long_axes().any(|(_, stride)| stride < 0) {
            return Err(argument.value_error("has a negative stride: pass a copy of it"));
        }
        let items = self.long_axes().try_fold(1u64, |items, (len, stride)| {
            items.checked_add((len as u64 - 1).checked_mul(stride as u64)?)
        });
        let bytes = items.and_then(|items| items.checked_mul(size));
        let end =
            bytes.filter(|&it| it <= isize::MAX as u64).and_then(|it| it.checked_add(self.address));
        Ok(self.address..end.ok_or_else(|| argument.value_error("runs past the last address"))?)
    }

    /// Whether its items are in order, with the last axis fastest and no gaps.
    pub(crate) fn is_contiguous(&self) -> bool {
        let next = |wanted: isize, (len, stride): (usize, isize)| {
            (stride == wanted).then(|| wanted.saturating_mul(len as isize))
        };
        self.long_axes().rev().try_fold(1, next).is_some() || self.is_empty()
    }

    /// Whether two of its positions might share an item. It has a span.
    pub(crate) fn may_repeat(&self) -> bool {
        if self.is_contiguous() {
            return false;
        }
        let mut axes: Axes<_> = self.long_axes().collect();
        axes.sort_unstable_by_key(|&(_, stride)| stride);
        let next = |last: isize, &(len, stride): &(usize, isize)| {
            (stride > last).then(|| last + (len - 1) as isize * stride)
        };
        axes.iter().try_fold(0, next).is_none()
    }
}

pub fn dense_strides(shape: &[usize]) -> Axes<isize> {
    let count =
        |axes: &[usize]| axes.iter().fold(1, |all: isize, &len| all.saturating_mul(len as isize));
    (1..=shape.len()).map(|axis| count(&shape[axis..])).collect()
}

fn place_of(device_type: u32, device_id: i32) -> Option<Place> {
    match device_type {
        dlpack::CPU | dlpack::CUDA_HOST => Some(Place::Host),
        dlpack::CUDA | dlpack::CUDA_MANAGED => device_id.try_into().ok().map(Place::Cuda),
        _ => None,
    }
}

/// Calls `__dlpack__`. Gives the tensor, and its library's stream.
fn ask(
    producer: Producer,
    object: &Bound<PyAny>,
    method: &Bound<PyAny>,
    consumer: &mut dyn FnMut(Option<usize>) -> isize,
) -> PyResult<(Managed, Option<usize>)> {
    static FOR_HOST: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = object.py();
    let version = intern!(py, "max_version");
    let options =
        FOR_HOST.get_or_try_init(py, || [(version, (1, 1))].into_py_dict(py).map(Bound::unbind));
    let (mut options, mut home) = (options?.bind(py).clone(), None);
    if producer.library != Library::NumPy {
        let (kind, id) = object.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
        if let Some(Place::Cuda(device)) = place_of(kind, id) {
            home = producer.current_stream(object, device)?;
            options = options.copy()?;
            options.set_item(intern!(py, "stream"), consumer(home))?;
        }
    }
    let capsule = match method.call((), Some(&options)) {
        // It is from before DLPack 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            let options = options.copy()?;
            options.del_item(version)?;
            method.call((), Some(&options))?
        }
        capsule => capsule?,
    };
    Ok((Managed::from_capsule(&capsule)?, home))
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host => f.write_str("cpu"),
            Self::Cuda(device) => write!(f, "cuda:{device}"),
        }
    }
}
