//! Looking at other libraries' arrays, and lending them ours.

use heddle_python::__private::{Argument, Array, DataType, LEGACY_STREAM, Place, export_capsule};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};

use crate::cuda::order_streams;
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: item_size, capsule);
    module.add_class::<View>()
}

fn named(dtype: &str) -> PyResult<DataType> {
    let unknown = || PyTypeError::new_err(format!("`dtype` is {dtype:?}, which names no type"));
    DataType::named(dtype).ok_or_else(unknown)
}

#[pyfunction]
fn item_size(dtype: &str) -> PyResult<Option<usize>> {
    named(dtype).map(DataType::bytes)
}

#[pyfunction]
fn capsule<'py>(
    owner: Bound<'py, PyAny>,
    address: usize,
    device: (u32, i32),
    dtype: &str,
    shape: Vec<i64>,
    is_versioned: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    export_capsule(owner, address, device, named(dtype)?, &shape, is_versioned)
}

/// An array, which it keeps.
#[pyclass(frozen, module = "heddle._native")]
struct View(Array);

#[pymethods]
impl View {
    /// `stream` is made to wait for the array, unless it is -1. `None` is the array's own.
    #[new]
    #[pyo3(signature = (function, name, array, stream = None))]
    fn new(
        function: &str,
        name: &str,
        array: &Bound<PyAny>,
        stream: Option<isize>,
    ) -> PyResult<Self> {
        // DLPack has no stream 0.
        let stream = stream.map(|it| if it == 0 { LEGACY_STREAM as isize } else { it });
        let own = |home: Option<usize>| home.filter(|&it| it > 2).unwrap_or(LEGACY_STREAM) as isize;
        let argument = Argument { function, name };
        let view = Array::import(argument, array, &mut |home| stream.unwrap_or(own(home)))?;
        if let (Place::Cuda(device), Some(home), Some(stream @ 0..)) =
            (view.place, view.home, stream)
        {
            order_streams(array.py(), device, home, stream as usize)?;
        }
        Ok(Self(view))
    }

    #[getter]
    fn address(&self) -> u64 {
        self.0.address
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.shape[..])
    }

    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.0.strides[..])
    }

    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype.to_string()
    }

    #[getter]
    fn gpu(&self) -> Option<usize> {
        if let Place::Cuda(device) = self.0.place { Some(device) } else { None }
    }

    #[getter]
    fn is_read_only(&self) -> bool {
        self.0.is_read_only
    }
}
