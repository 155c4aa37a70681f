//! What can go wrong.

use crate::{Library, sys};
use std::{fmt, sync::Arc};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with its cause.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A library is not installed, or would not load.
    #[error("{library} is not available: {reason}. {}", library.remedy())]
    #[non_exhaustive]
    MissingLibrary {
        /// Which one.
        library: Library,
        /// Where it was looked for, or what the loader said.
        reason: String,
    },
    /// A library is too old to have a function.
    #[error("{library} has no function `{function}`; a newer version is needed")]
    #[non_exhaustive]
    MissingFunction {
        /// The library.
        library: Library,
        /// The function's symbol.
        function: String,
    },
    /// The driver refused a call, or reported that earlier work failed.
    #[error("{call} failed: {code}{}", code.advice())]
    #[non_exhaustive]
    Driver {
        /// The driver function. For a sticky error, the first one that reported it.
        call: &'static str,
        /// What it returned.
        code: ErrorCode,
    },
    /// A compiler, the linker or another library failed.
    #[error("{call} failed: {reason}{}{log}", if log.is_empty() { "" } else { "\n" })]
    #[non_exhaustive]
    Tool {
        /// The library.
        library: Library,
        /// Its function.
        call: &'static str,
        /// Its status, in words.
        reason: String,
        /// Its diagnostics.
        log: String,
    },
    /// The request makes no sense as it stands. Nothing was done.
    #[error("{0}")]
    InvalidInput(String),
    /// The device lacks a capability.
    #[error("{0}")]
    Unsupported(String),
    /// Reading or writing a file failed.
    #[error("{action}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was being done, to which file.
        action: String,
        /// What the operating system said.
        cause: Arc<std::io::Error>,
    },
}

impl Error {
    /// The driver's status, if the driver reported this error.
    pub fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Driver { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether memory ran out. The context stays usable.
    pub fn is_out_of_memory(&self) -> bool {
        self.is(sys::CUDA_ERROR_OUT_OF_MEMORY)
    }

    /// Whether the context is lost until the process restarts. See [`ErrorCode::is_sticky`].
    pub fn is_sticky(&self) -> bool {
        self.code().is_some_and(ErrorCode::is_sticky)
    }

    pub(crate) fn is(&self, status: sys::CUresult) -> bool {
        self.code() == Some(ErrorCode(status))
    }

    /// Attaches a tool's diagnostics.
    pub(crate) fn with_log(mut self, text: &str) -> Self {
        if let Self::Tool { log, .. } = &mut self {
            *log = text.trim_end().to_owned();
        }
        self
    }
}

/// Shows the message, so that `main` returning an error prints a readable compiler log.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A `CUresult`. It is an integer because newer drivers return values that older headers lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub u32);

impl ErrorCode {
    /// Whether this error, such as an illegal address in a kernel, ruins the context: its work has
    /// stopped, and every later call in it fails until the process restarts.
    pub fn is_sticky(self) -> bool {
        matches!(
            self.0,
            sys::CUDA_ERROR_ECC_UNCORRECTABLE
                | sys::CUDA_ERROR_CONTAINED
                | sys::CUDA_ERROR_ILLEGAL_ADDRESS
                | sys::CUDA_ERROR_LAUNCH_TIMEOUT
                | sys::CUDA_ERROR_ASSERT
                | sys::CUDA_ERROR_HARDWARE_STACK_ERROR
                | sys::CUDA_ERROR_ILLEGAL_INSTRUCTION
                | sys::CUDA_ERROR_MISALIGNED_ADDRESS
                | sys::CUDA_ERROR_INVALID_ADDRESS_SPACE
                | sys::CUDA_ERROR_INVALID_PC
                | sys::CUDA_ERROR_LAUNCH_FAILED
                | sys::CUDA_ERROR_TENSOR_MEMORY_LEAK
                | sys::CUDA_ERROR_MPS_CLIENT_TERMINATED
                | sys::CUDA_ERROR_EXTERNAL_DEVICE
        )
    }

    pub(crate) fn advice(self) -> &'static str {
        match self.0 {
            _ if self.is_sticky() => "; the context is lost until the process restarts",
            sys::CUDA_ERROR_NO_DEVICE => "; check `nvidia-smi` and CUDA_VISIBLE_DEVICES",
            sys::CUDA_ERROR_STUB_LIBRARY => {
                "; the toolkit's link-time stub was loaded, so take its `stubs` directory off the library path"
            }
            sys::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
            | sys::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => {
                "; the driver's library and kernel module differ, which a reboot after an update usually mends"
            }
            sys::CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
                "; the PTX is newer than the driver, so compile to a cubin or update the driver"
            }
            sys::CUDA_ERROR_NO_BINARY_FOR_GPU => "; compile for this device's `arch()`",
            _ => "",
        }
    }

    /// The driver's name and description of this status.
    fn words(self) -> Result<(String, String)> {
        let cu = sys::driver()?;
        // SAFETY: both functions take any status, and on success give a static string.
        unsafe {
            let name = sys::out(|name| cu.cuGetErrorName(self.0, name))?;
            let text = sys::out(|text| cu.cuGetErrorString(self.0, text))?;
            Ok((sys::text(name), sys::text(text)))
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.words() {
            Ok((name, text)) => write!(f, "{text} ({name}, {})", self.0),
            Err(_) => write!(f, "CUDA error {}", self.0),
        }
    }
}

/// An [`Error::InvalidInput`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::InvalidInput(format!($($message)*)) };
}
pub(crate) use invalid;

/// Turns the driver's "not ready" into `false`.
pub(crate) fn readiness(query: Result<()>) -> Result<bool> {
    match query {
        Err(error) if error.is(sys::CUDA_ERROR_NOT_READY) => Ok(false),
        other => other.map(|()| true),
    }
}

/// Whether a wait has left no work running: it succeeded, or the context died and its work with it.
pub(crate) fn settled(wait: Result<()>) -> bool {
    wait.err().is_none_or(|error| error.is_sticky())
}

/// Makes an [`Error::Io`] that says what was being done to which file.
pub(crate) fn io(action: &str, path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Error {
    move |cause| Error::Io {
        action: format!("{action} {}", path.display()),
        cause: Arc::new(cause),
    }
}
