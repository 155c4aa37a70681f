//! For tests: finding the stand-in's library, and steering the copy of it that the process loads.

use crate::state::{Injection, driver};
use std::ffi::{CStr, CString, c_char};
use std::path::{Path, PathBuf};

/// The stand-in's shared library, which cargo builds for any test that depends on this crate.
pub fn library_path() -> PathBuf {
    let program = std::env::current_exe().expect("the running program has a path");
    let places = program.ancestors().skip(1).take(2).flat_map(|dir| [dir.join("deps"), dir.into()]);
    let mut files = places.map(|directory| directory.join("libheddle_standin.so"));
    files.find(|file| file.is_file()).expect("`cargo build -p heddle-standin` has been run")
}

/// Writes to `path` a copy of the library that lacks these functions, as an older driver would.
pub fn library_without(functions: &[&str], path: &Path) {
    let mut bytes = std::fs::read(library_path()).expect("the library can be read");
    for function in functions {
        // The first string table is the loader's. A name that is spelt otherwise there is not found.
        let name = format!("\0{function}\0");
        let at = bytes.windows(name.len()).position(|window| window == name.as_bytes());
        bytes[at.expect("the stand-in has the function") + 1] = b'_';
    }
    std::fs::write(path, bytes).expect("the copy can be written");
}

/// The calls that a failure is injected among.
#[derive(Clone, Copy, Debug)]
pub enum Calls<'a> {
    /// Every call that needs a context.
    Any,
    /// Those that take resources, and so could run out of memory.
    Creating,
    /// One function, by its symbol.
    Named(&'a str),
}

/// Steers the stand-in that `HEDDLE_CUDA_DRIVER` or `HEDDLE_HIP_RUNTIME` names.
pub struct Control(libloading::Library);

impl Control {
    /// Panics if the first of them that is set does not name the stand-in.
    pub fn open() -> Self {
        let path =
            ["HEDDLE_CUDA_DRIVER", "HEDDLE_HIP_RUNTIME"].into_iter().find_map(std::env::var_os);
        let path = path.expect("a variable names the stand-in");
        // SAFETY: loading the stand-in runs no code.
        Self(unsafe { libloading::Library::new(path) }.expect("the stand-in loads"))
    }

    /// After `skip` more of `calls`, makes one return `status`. 700 also ruins its context.
    pub fn fail(&self, calls: Calls<'_>, skip: usize, status: u32) {
        let name = match calls {
            Calls::Any => "any",
            Calls::Creating => "creating",
            Calls::Named(name) => name,
        };
        let name = CString::new(name).expect("a symbol has no NUL");
        // SAFETY: this is the function's type, and the name is a C string.
        unsafe {
            let fail =
                self.0.get::<unsafe extern "C" fn(*const c_char, usize, u32)>("standin_fail");
            fail.expect("this is the stand-in")(name.as_ptr(), skip, status);
        }
    }

    /// Cancels the failure, and says whether it had happened.
    pub fn failure_happened(&self) -> bool {
        self.count("standin_cancel") == 0
    }

    /// Runs all pending work, and counts the handles and blocks that have not been released.
    pub fn live_objects(&self) -> usize {
        self.count("standin_live_objects")
    }

    /// Runs all pending work, and counts the mistakes seen so far.
    pub fn complaints(&self) -> usize {
        self.count("standin_complaints")
    }

    fn count(&self, function: &str) -> usize {
        // SAFETY: each of the counting functions has this type.
        unsafe { self.0.get::<extern "C" fn() -> usize>(function) }.expect("this is the stand-in")()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn standin_fail(calls: *const c_char, skip: usize, status: u32) {
    // SAFETY: `Control` passes a C string.
    let calls = unsafe { CStr::from_ptr(calls) }.to_string_lossy().into_owned();
    driver().injection = Some(Injection { calls, skip, status });
}

#[unsafe(no_mangle)]
extern "C" fn standin_cancel() -> usize {
    driver().injection.take().into_iter().count()
}

#[unsafe(no_mangle)]
extern "C" fn standin_live_objects() -> usize {
    driver().live_objects()
}

#[unsafe(no_mangle)]
extern "C" fn standin_complaints() -> usize {
    let mut driver = driver();
    driver.run_all();
    driver.complaints
}
