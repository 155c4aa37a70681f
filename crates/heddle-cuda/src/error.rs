//! The driver's errors as Heddle's.

use heddle_driver::Error as DriverError;
use heddle_runtime::{Error, ErrorKind};

/// Keeps the text, which says what to install or whether the context is lost.
#[cold]
pub fn from_driver(error: DriverError) -> Error {
    let kind = match error {
        _ if error.is_out_of_memory() => ErrorKind::OutOfMemory,
        DriverError::MissingLibrary { .. } | DriverError::MissingFunction { .. } => {
            ErrorKind::Unavailable
        }
        DriverError::Tool { .. } => ErrorKind::Compile,
        DriverError::InvalidInput(_) => ErrorKind::InvalidInput,
        DriverError::Unsupported(_) => ErrorKind::Unsupported,
        _ => ErrorKind::Device,
    };
    Error::new(kind, error)
}

/// For a failure while opening, after which `Device::best` should try something else.
pub fn unavailable(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, reason)
}
