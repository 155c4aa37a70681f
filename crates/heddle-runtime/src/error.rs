//! The one error type.

use std::fmt;
use std::sync::Arc;

use heddle_ir::Location;

use crate::{Fault, SourceLine};

/// A result whose error is Heddle's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Anything that goes wrong in Heddle. Cloning it is cheap.
///
/// `Debug` prints what `Display` does, so an error that `main` returns is readable.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn clear(x: &mut [u32]) {
///     x[thread::index()] = 0;
/// }
///
/// # let device = Device::best()?;
/// let mut x = device.zeros(3)?;
/// clear::launch(&device, Grid::threads(4), &mut x)?; // the fault comes with the result
/// let error = x.to_vec().unwrap_err();
/// assert_eq!(error.fault().map(|fault| fault.kind()), Some(heddle::FaultKind::OutOfRange));
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Cause>);

enum Cause {
    Fault(Fault),
    Other { kind: ErrorKind, message: String, line: Option<SourceLine> },
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A kernel went wrong as it ran. [`Error::fault`] has the details.
    Fault,
    /// A kernel's Rust cannot become device code with these compile-time values.
    Trace,
    /// A compiler refused a kernel.
    Compile,
    /// An argument is wrong, such as a range past the end or a buffer of another device.
    InvalidInput,
    /// The work is past a limit of the device, or needs something that it lacks.
    Unsupported,
    /// The device has no room for an allocation. It stays usable.
    OutOfMemory,
    /// The device, its driver or its compiler is not on this machine.
    Unavailable,
    /// The driver or the operating system failed.
    Device,
    /// A bug in Heddle.
    Internal,
}

impl Error {
    /// An error with this text, for libraries that build on Heddle.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Arc::new(Cause::Other { kind, message: message.to_string(), line: None }))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        match &*self.0 {
            Cause::Fault(_) => ErrorKind::Fault,
            Cause::Other { kind, .. } => *kind,
        }
    }

    /// The details, if a kernel went wrong as it ran.
    pub fn fault(&self) -> Option<&Fault> {
        match &*self.0 {
            Cause::Fault(fault) => Some(fault),
            Cause::Other { .. } => None,
        }
    }

    /// The line of a kernel that is to blame, if one is.
    pub fn source_line(&self) -> Option<&SourceLine> {
        match &*self.0 {
            Cause::Fault(fault) => Some(fault.site().source_line()),
            Cause::Other { line, .. } => line.as_ref(),
        }
    }
}

/// An error that quotes a line of the user's kernel, as one of [`ErrorKind::Trace`] does.
pub fn error_at(kind: ErrorKind, message: impl fmt::Display, location: &Location) -> Error {
    let line = Some(SourceLine(location.clone()));
    Error(Arc::new(Cause::Other { kind, message: message.to_string(), line }))
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Arc::new(Cause::Fault(fault)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Fault(fault) => fault.fmt(f),
            Cause::Other { message, line: None, .. } => f.write_str(message),
            Cause::Other { message, line: Some(line), .. } => write!(f, "{message}\n{line}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
