//! `heddle.cuda.launch`, which is all here, as a function of Python's would double its cost.

use heddle::driver::{self, Arg, LaunchConfig};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyComplex, PyFloat, PyInt, PyMemoryView, PyTuple};
use pyo3::{PyClass, intern};
use smallvec::SmallVec;

use super::code::Kernel;
use super::detached;
use super::device::current_device;
use super::memory::Memory;
use super::stream::Stream;
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: launch);
    module.add_class::<Config>()
}

#[pyclass(frozen, module = "heddle._native")]
struct Config(LaunchConfig);

#[pymethods]
impl Config {
    /// The grid counts blocks.
    #[new]
    fn new(
        grid: [u32; 3],
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
        shared_bytes: u32,
        cooperative: bool,
        overlap: bool,
    ) -> Self {
        let config = LaunchConfig::new(grid, block).shared_bytes(shared_bytes);
        let config = config.cooperative(cooperative).overlap_previous(overlap);
        Self(cluster.map_or(config, |cluster| config.cluster(cluster)))
    }
}

/// The handle within an object of `heddle.cuda`, if it has one of this class.
fn handle_in<'py, T: PyClass>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, T>>> {
    Ok(object.getattr_opt(intern!(object.py(), "_raw"))?.and_then(|it| it.cast_into().ok()))
}

fn wrong(name: impl std::fmt::Display, wanted: &str, object: &Bound<PyAny>) -> PyErr {
    let own = object.get_type().name().map_or("?".into(), |name| name.to_string());
    PyTypeError::new_err(format!("launch: {name} is a {own}, not {wanted}"))
}

/// One argument's bytes.
struct Value {
    bytes: SmallVec<[u8; 16]>,
    /// A Python `int` takes the size of its parameter, if it fits.
    integer: Option<i128>,
}

impl Value {
    fn plain(bytes: &[u8]) -> Self {
        Self { bytes: SmallVec::from_slice(bytes), integer: None }
    }

    /// `None` for what is no scalar.
    fn of(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        Ok(Some(if let Ok(flag) = object.cast::<PyBool>() {
            Self::plain(&[flag.is_true().into()])
        } else if object.is_instance_of::<PyInt>() {
            let signed = object.extract::<i64>().map(i128::from);
            let integer = signed.or_else(|_| object.extract::<u64>().map(i128::from))?;
            Self { integer: Some(integer), ..Self::plain(&(integer as u64).to_le_bytes()) }
        } else if let Ok(float) = object.cast::<PyFloat>() {
            Self::plain(&float.value().to_le_bytes())
        } else if let Ok(complex) = object.cast::<PyComplex>() {
            Self::plain(bytemuck::bytes_of(&[complex.real(), complex.imag()]))
        } else {
            return Ok(None);
        }))
    }

    /// That of a scalar of NumPy's or a value of ctypes'.
    fn of_buffer(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        let (py, Ok(view)) = (object.py(), PyMemoryView::from(object)) else { return Ok(None) };
        if view.getattr(intern!(py, "ndim"))?.is_truthy()? {
            return Ok(None);
        }
        Ok(Some(Self::plain(
            view.call_method0(intern!(py, "tobytes"))?.cast::<PyBytes>()?.as_bytes(),
        )))
    }

    /// `None` if an integer does not fit.
    fn narrowed(&self, size: Option<usize>) -> Option<&[u8]> {
        match (self.integer, size) {
            (Some(integer), Some(size @ 1..8)) => (-1 << (8 * size - 1)..1 << (8 * size))
                .contains(&integer)
                .then(|| &self.bytes[..size]),
            _ => Some(&self.bytes),
        }
    }
}

/// Puts a kernel on a stream, and returns before it ends.
///
/// An argument is a `Buffer`, an `int`, a `float` (for a `double`), a `bool`, a `complex`, a NumPy
/// scalar or a ctypes value. Their number and sizes are checked where the driver can tell them.
#[pyfunction]
#[pyo3(signature = (stream, config, kernel, *kernel_args))]
fn launch(
    stream: &Bound<PyAny>,
    config: &Bound<PyAny>,
    kernel: &Bound<PyAny>,
    kernel_args: &Bound<PyTuple>,
) -> PyResult<()> {
    let py = stream.py();
    let stream = match handle_in::<Stream>(stream)? {
        Some(own) => own,
        None => Bound::new(py, Stream::borrow("launch", current_device(py)?, stream)?)?,
    };
    let config =
        handle_in::<Config>(config)?.ok_or_else(|| wrong("`config`", "a LaunchConfig", config))?;
    let kernel =
        handle_in::<Kernel>(kernel)?.ok_or_else(|| wrong("`kernel`", "a Kernel", kernel))?;

    let (mut values, mut buffers) = (SmallVec::<[Value; 8]>::new(), SmallVec::<[_; 8]>::new());
    for (object, number) in kernel_args.iter_borrowed().zip(1..) {
        values.push(if let Some(value) = Value::of(&object)? {
            value
        } else if let Some(value) = Value::of_buffer(&object)? {
            value
        } else if let Some(memory) = handle_in::<Memory>(&object)? {
            let address = memory.get().address();
            buffers.push(memory.unbind());
            Value::plain(&address.to_le_bytes())
        } else {
            let wanted = "a number or a Buffer: for an array, pass its address";
            return Err(wrong(format_args!("argument {number}"), wanted, &object));
        });
    }

    let (stream, config, kernel) = (&stream.get().raw, &config.get().0, kernel.get());
    let too_wide = detached(py, || {
        let (kernel, mut args) = (kernel.on(stream.context())?, SmallVec::<[Arg; 8]>::new());
        for (index, value) in values.iter().enumerate() {
            let size = kernel.parameter_sizes().and_then(|sizes| sizes.get(index).copied());
            let Some(bytes) = value.narrowed(size) else { return Ok(Some(index + 1)) };
            args.push(Arg::from_bytes(bytes));
        }
        // SAFETY: Python's caller vouches for the kernel, and for the addresses that it passes.
        using_all(&buffers, stream, &|| unsafe { stream.launch(&kernel, config, &args[..]) })
            .map(|()| None)
    })?;
    too_wide.map_or(Ok(()), |number| {
        Err(PyOverflowError::new_err(format!(
            "launch: argument {number} does not fit its parameter"
        )))
    })
}

fn using_all(
    buffers: &[Py<Memory>],
    stream: &driver::Stream,
    work: &dyn Fn() -> driver::Result<()>,
) -> driver::Result<()> {
    match buffers.split_first() {
        Some((first, rest)) => first.get().using(stream, || using_all(rest, stream, work)),
        None => work(),
    }
}
