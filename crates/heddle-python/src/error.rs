//! From Heddle's errors to Python's exceptions.

use heddle::{ErrorKind, driver};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

pub type Outcome<T = ()> = Result<T, Failure>;

/// What can go wrong while the GIL is released.
pub enum Failure {
    Heddle(heddle::Error),
    /// A fault of a call that had returned.
    Earlier(heddle::Error),
    Python(Box<PyErr>),
}

impl From<heddle::Error> for Failure {
    fn from(error: heddle::Error) -> Self {
        Self::Heddle(error)
    }
}

impl From<driver::Error> for Failure {
    fn from(error: driver::Error) -> Self {
        let kind = match error {
            driver::Error::InvalidInput(_) => ErrorKind::InvalidInput,
            _ if error.is_out_of_memory() => ErrorKind::OutOfMemory,
            _ => ErrorKind::Device,
        };
        Self::Heddle(heddle::Error::new(kind, error))
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self::Python(Box::new(error))
    }
}

impl From<Failure> for PyErr {
    #[cold]
    fn from(failure: Failure) -> Self {
        let (error, note) = match failure {
            Failure::Python(error) => return *error,
            Failure::Heddle(error) => (error, ""),
            Failure::Earlier(error) => {
                (error, "\nThis is from an earlier call. This one did not run.")
            }
        };
        let text = format!("{error}{note}");
        match error.kind() {
            ErrorKind::InvalidInput => PyValueError::new_err(text),
            ErrorKind::OutOfMemory => PyMemoryError::new_err(text),
            _ => Python::attach(|py| own_exception(py, &error, text).unwrap_or_else(|it| it)),
        }
    }
}

fn own_exception(py: Python, error: &heddle::Error, text: String) -> PyResult<PyErr> {
    let package = py.import("heddle")?;
    Ok(PyErr::from_value(match error.fault() {
        Some(it) => package.call_method1("Fault", (text, it.kernel(), it.file(), it.line()))?,
        None => package.call_method1("Error", (text,))?,
    }))
}
