//! Joins an extension module to the Python package.
//!
//! Each extension has its own copy of Heddle's runtime, so `heddle.sync()` must hear of each.

use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use crate::{gpu, held};

/// A function that `#[export]` has marked.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not exported",
    label = "add `#[export]` to it"
)]
pub trait Export {
    fn function<'py>(module: &Bound<'py, PyModule>) -> PyResult<Bound<'py, PyCFunction>>;
}

pub fn register(py: Python) -> PyResult<()> {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    let extensions = py.import("heddle._extensions")?;
    if !IS_REGISTERED.swap(true, Ordering::Relaxed) {
        extensions.call_method1("register", (wrap_pyfunction!(sync, py)?,))?;
        py.import("atexit")?.call_method1("register", (wrap_pyfunction!(close, py)?,))?;
    }
    Ok(())
}

#[pyfunction]
fn sync(py: Python) -> PyResult<()> {
    let (synced, ended) = py.detach(|| (gpu::sync(), held::take_ended()));
    drop(ended);
    Ok(synced?)
}

#[pyfunction]
fn close(py: Python) {
    py.detach(held::close);
}
