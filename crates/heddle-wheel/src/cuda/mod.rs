//! Handles to heddle-driver's objects, which `heddle.cuda` gives cuda.core's names.

mod code;
mod device;
mod launch;
mod memory;
mod stream;

use std::mem::ManuallyDrop;
use std::ops::Deref;

use heddle::driver;
use heddle_python::__private::Failure;
use pyo3::prelude::*;

pub use self::stream::order_streams;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    [code::add, device::add, launch::add, memory::add, stream::add]
        .iter()
        .try_for_each(|add| add(module))
}

/// Calls the driver with the GIL released, as almost any call may wait.
fn detached<T: Send>(py: Python, work: impl FnOnce() -> driver::Result<T> + Send) -> PyResult<T> {
    Ok(py.detach(work).map_err(Failure::from)?)
}

/// Something whose release may wait for the GPU, and so is done with the GIL released.
struct Slow<T: Send>(ManuallyDrop<T>);

impl<T: Send> Slow<T> {
    fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T: Send> Deref for Slow<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send> Drop for Slow<T> {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        let value = unsafe { ManuallyDrop::take(&mut self.0) };
        Python::try_attach(|py| py.detach(|| drop(value)));
    }
}
