//! Finding ROCm's libraries.

use std::env;
use std::path::PathBuf;

use heddle_runtime::{Error, ErrorKind, Result};

/// Variables that may name an installation, in the order in which they are tried.
const ROOTS: [&str; 4] = ["HEDDLE_HIP_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX"];

pub struct Library {
    name: &'static str,
    /// It names the file itself, which is then the only place to look.
    variable: &'static str,
    /// Those of ROCm 7 and 6.
    files: [&'static str; 2],
}

pub const RUNTIME: Library = Library {
    name: "the HIP runtime",
    variable: "HEDDLE_HIP_RUNTIME",
    files: ["libamdhip64.so.7", "libamdhip64.so.6"],
};

pub const HIPRTC: Library = Library {
    name: "hiprtc",
    variable: "HEDDLE_HIPRTC",
    files: ["libhiprtc.so.7", "libhiprtc.so.6"],
};

pub const COMGR: Library = Library {
    name: "AMD's code object manager",
    variable: "HEDDLE_COMGR",
    files: ["libamd_comgr.so.3", "libamd_comgr.so.2"],
};

/// A library in memory. It is never unloaded, as ROCm's libraries start threads.
pub struct Loaded {
    library: &'static libloading::Library,
    /// A bare name, if the system's loader found it.
    pub path: PathBuf,
}

impl Library {
    pub fn load(&self) -> Result<Loaded> {
        let (paths, mut reason) = (self.candidates(), None);
        for path in &paths {
            // SAFETY: the file is one of AMD's libraries, or one that the user named in its place.
            match unsafe { libloading::Library::new(path) } {
                Ok(library) => {
                    return Ok(Loaded { library: Box::leak(library.into()), path: path.clone() });
                }
                Err(error) if path.is_file() => {
                    let cause = std::error::Error::source(&error).unwrap_or(&error);
                    reason.get_or_insert(cause.to_string());
                }
                Err(_) => {}
            }
        }
        let reason = reason.unwrap_or_else(|| {
            let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            format!("tried {}", paths.join(", "))
        });
        Err(unavailable(format!(
            "cannot load {}: {reason}. Install ROCm 6 or 7, and name its folder in HEDDLE_HIP_PATH",
            self.name
        )))
    }

    fn candidates(&self) -> Vec<PathBuf> {
        let set = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        if let Some(file) = set(self.variable) {
            return vec![file];
        }
        let under = |root: PathBuf| self.files.map(|file| root.join("lib").join(file));
        let named = ROOTS.into_iter().filter_map(set).flat_map(under);
        named.chain(self.files.map(PathBuf::from)).chain(under("/opt/rocm".into())).collect()
    }
}

impl Loaded {
    /// # Safety
    /// `F` is the type of a pointer to the function `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise.
        unsafe { self.library.get::<F>(name) }.map(|found| *found).map_err(|_| {
            unavailable(format!("{} lacks `{name}`. Install ROCm 6 or 7", self.path.display()))
        })
    }
}

/// For a failure after which `Device::best` should try something else.
pub fn unavailable(reason: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, reason)
}
