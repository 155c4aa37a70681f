//! Makes Python functions of your [Heddle](heddle) kernels. They take PyTorch, NumPy, JAX and CuPy
//! arrays with no copy, and run on the arrays' own device. docs/python.md is the manual.
//!
//! ```ignore
//! use heddle_python::export;
//!
//! /// Sets `y` to `x * sigmoid(beta * x)`.
//! #[export(grid = Grid::threads(y.len()), T = [f32, f64, bf16], same_shape(x, y))]
//! #[kernel]
//! fn forward<T: Float>(beta: T, x: &[T], y: &mut [T]) {
//!     let i = thread::index();
//!     y[i] = x[i] * sigmoid(beta * x[i]);
//! }
//!
//! heddle_python::module!("kernels", [forward, backward, add, look_up]);
//! ```
//!
//! Build the crate as a `cdylib` with maturin. Its package must depend on the Python package
//! `heddle`, which has the exceptions and `heddle.sync()`.

mod argument;
mod array;
mod call;
mod data_type;
mod dlpack;
mod error;
mod extension;
mod gpu;
mod held;
mod host;
mod interface;
mod producer;
mod scalar;
mod visit;

pub use heddle_python_macros::export;

/// Defines the crate's Python module, from its name and the functions marked [`export`].
///
/// The name is the last part of `module-name` in pyproject.toml.
#[macro_export]
macro_rules! module {
    ($name:literal, [$($function:ty),+ $(,)?] $(,)?) => {
        const _: () = {
            use $crate::__private::pyo3::prelude::*;

            #[pymodule]
            #[pyo3(crate = "::heddle_python::__private::pyo3", name = $name)]
            fn __heddle_module(module: &Bound<'_, PyModule>) -> PyResult<()> {
                $crate::__private::register(module.py())?;
                $(module.add_function(<$function as $crate::__private::Export>::function(module)?)?;)+
                Ok(())
            }
        };
    };
}

/// What the macros' output and the package `heddle` name. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use {heddle, pyo3};

    pub use crate::argument::Argument;
    pub use crate::array::{Array, LEGACY_STREAM, Place, stream_handle};
    pub use crate::call::{Call, Given};
    pub use crate::data_type::{DataType, Element};
    pub use crate::dlpack::export_capsule;
    pub use crate::error::{Failure, Outcome};
    pub use crate::extension::{Export, register};
    pub use crate::scalar::Scalar;
    pub use crate::visit::{Lent, Visit};
}
