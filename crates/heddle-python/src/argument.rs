//! Exceptions that name the argument that is to blame.

use std::fmt::{self, Display};

use pyo3::exceptions::{PyBufferError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// One parameter of one function.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub function: &'a str,
    pub name: &'a str,
}

impl Argument<'_> {
    #[cold]
    pub fn type_error(self, problem: impl Display) -> PyErr {
        PyTypeError::new_err(format!("{self} {problem}"))
    }

    #[cold]
    pub fn value_error(self, problem: impl Display) -> PyErr {
        PyValueError::new_err(format!("{self} {problem}"))
    }

    /// For an exception of the array's own library.
    #[cold]
    pub fn refused(self, py: Python, cause: PyErr) -> PyErr {
        let text = format!("{self} was not handed over by its library: {}", cause.value(py));
        caused_by(py, PyBufferError::new_err(text), cause)
    }

    /// For a failure to convert a number.
    #[cold]
    pub fn unconverted(self, py: Python, wanted: &str, cause: PyErr) -> PyErr {
        let text = format!("{self} is no {wanted}: {}", cause.value(py));
        let error = match cause.is_instance_of::<PyOverflowError>(py) {
            true => PyOverflowError::new_err(text),
            false => PyTypeError::new_err(text),
        };
        caused_by(py, error, cause)
    }
}

/// `KeyboardInterrupt` and its like pass as they are.
fn caused_by(py: Python, error: PyErr, cause: PyErr) -> PyErr {
    if !cause.is_instance_of::<pyo3::exceptions::PyException>(py) {
        return cause;
    }
    error.set_cause(py, Some(cause));
    error
}

impl Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: `{}`", self.function, self.name)
    }
}

/// Prints as a tuple does in Python.
pub struct Tuple<'a, T>(pub &'a [T]);

impl<T: Display> Display for Tuple<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let items: Vec<_> = self.0.iter().map(T::to_string).collect();
        write!(f, "({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
    }
}

pub fn type_name(object: &Bound<PyAny>) -> String {
    object.get_type().name().map_or("?".into(), |name| name.to_string())
}
