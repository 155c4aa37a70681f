//! `heddle._native`, on which the Python package in python/heddle stands. Internal: that package is
//! the API, and checks what is passed here.

mod arrays;
mod cuda;
mod ops;
mod tune;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    heddle_python::__private::register(module.py())?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    [arrays::add, cuda::add, ops::add, tune::add].iter().try_for_each(|add| add(module))
}

/// Adds these functions to a module.
macro_rules! functions {
    ($module:ident: $($function:path),* $(,)?) => {
        $($module.add_function(wrap_pyfunction!($function, $module)?)?;)*
    };
}
use functions;
