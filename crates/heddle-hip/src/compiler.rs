//! From a kernel to HIP, and through hiprtc to a code object.

use std::ffi::{CStr, CString, c_int};
use std::ptr;

use heddle_compile::print::cuda::Dialect;
use heddle_ir::{Family, Kernel, Target};
use heddle_runtime::{Error, ErrorKind, Result, disk_cache};
use heddle_vendor::Printed;

use crate::library::unavailable;
use crate::sys::hiprtc::{Hiprtc, hiprtc, hiprtcProgram};
use crate::sys::{comgr::comgr, out, text, text_in};

pub const MAX_PARAM_BYTES: u32 = 4096;

const OPTIONS: [&CStr; 5] = [
    c"-std=c++17",
    c"-fno-strict-aliasing",
    c"-w",
    // In LLVM 19 this pass reads freed memory if an array is indexed by one of its own items.
    c"-mllvm",
    c"-disable-promote-alloca-to-vector",
];
/// hiprtc adds these variables' words to its options.
const VARIABLES: [&str; 2] = ["HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND"];

/// The HIP of a kernel that was traced for `target`, an AMD chip.
pub fn source(kernel: Kernel, target: &Target) -> Result<String> {
    let chip = chip(target)?;
    Ok(Printed::new(kernel, target, &Dialect::AMD, MAX_PARAM_BYTES, &chip)?.program.text)
}

/// What hiprtc makes of a source for `target`: an ELF file that `hipModuleLoadData` takes.
pub fn code_object(source: &str, target: &Target) -> Result<Vec<u8>> {
    Compiler::new(target)?.compile(source)
}

fn chip(target: &Target) -> Result<String> {
    match target.family {
        Family::Amd { .. } => Ok(target.name()),
        _ => {
            let text = format!("HIP is for AMD's chips, such as gfx942, and not {}", target.name());
            Err(Error::new(ErrorKind::InvalidInput, text))
        }
    }
}

pub fn c_string(what: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| {
        let text = format!("{what} has a NUL at byte {}", error.nul_position());
        Error::new(ErrorKind::InvalidInput, text)
    })
}

/// Compiles for one chip, in any of its modes of XNACK and ECC.
pub struct Compiler {
    hiprtc: &'static Hiprtc,
    chip: String,
}

impl Compiler {
    pub fn new(target: &Target) -> Result<Self> {
        let (chip, hiprtc) = (chip(target)?, hiprtc()?);
        // hiprtc ends the process if it is asked for any other.
        if !known_chips()?.contains(&chip) {
            return Err(unavailable(format!(
                "{} cannot compile for {chip}. Install a ROCm that knows that chip, and name its \
                 folder in HEDDLE_HIP_PATH",
                hiprtc.path.display()
            )));
        }
        Ok(Self { hiprtc, chip })
    }

    /// hiprtc tells no version of its own, so the cache knows it by its file and by `release`, that
    /// of the runtime which it comes with.
    pub fn compile_cached(&self, source: &str, release: &str) -> Result<Vec<u8>> {
        if disk_cache::includes_own_files(source) {
            return self.compile(source);
        }
        let file = self.hiprtc.path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let setup = format!("hiprtc {file:?} {OPTIONS:?} {:?}", VARIABLES.map(std::env::var_os));
        disk_cache::get_or_build(&[&setup, release, &self.chip, source], || self.compile(source))
    }

    fn compile(&self, source: &str) -> Result<Vec<u8>> {
        let program = Program::new(self.hiprtc, &c_string("the source", source)?)?;
        let chip = c_string("the chip's name", &format!("--offload-arch={}", self.chip))?;
        let mut options: Vec<_> = OPTIONS.into_iter().chain([&*chip]).map(CStr::as_ptr).collect();
        let (hiprtc, count) = (self.hiprtc, options.len() as c_int);
        // SAFETY: the program is live, and the options are so many C strings.
        match unsafe { hiprtc.hiprtcCompileProgram(program.handle, count, options.as_mut_ptr()) } {
            Ok(()) => program.code(),
            Err(error) => Err(Error::new(error.kind(), format!("{error}\n{}", program.log()?))),
        }
    }
}

fn known_chips() -> Result<Vec<String>> {
    let comgr = comgr()?;
    // SAFETY: the call writes one number.
    let count = out(|count| unsafe { comgr.amd_comgr_get_isa_count(count) })?;
    let chip = |index| {
        // SAFETY: the index is in range, and the call writes a pointer to a static string.
        let triple = unsafe { text(out(|name| comgr.amd_comgr_get_isa_name(index, name))?) };
        Ok(triple.trim_start_matches("amdgcn-amd-amdhsa--").into())
    };
    (0..count).map(chip).collect()
}

struct Program {
    hiprtc: &'static Hiprtc,
    handle: hiprtcProgram,
}

impl Program {
    fn new(hiprtc: &'static Hiprtc, source: &CStr) -> Result<Self> {
        let (source, name, none) = (source.as_ptr(), c"kernel.hip".as_ptr(), ptr::null_mut());
        // SAFETY: both are C strings, which the call copies, and there are no headers.
        let handle =
            out(|it| unsafe { hiprtc.hiprtcCreateProgram(it, source, name, 0, none, none) });
        Ok(Self { hiprtc, handle: handle? })
    }

    fn code(&self) -> Result<Vec<u8>> {
        // SAFETY: the program is live, and the second call writes as much as the first has said.
        unsafe {
            let mut code = vec![0; out(|size| self.hiprtc.hiprtcGetCodeSize(self.handle, size))?];
            self.hiprtc.hiprtcGetCode(self.handle, code.as_mut_ptr().cast()).map(|()| code)
        }
    }

    fn log(&self) -> Result<String> {
        // SAFETY: as for the code. Releases differ on whether the size counts a NUL.
        unsafe {
            let size = out(|size| self.hiprtc.hiprtcGetProgramLogSize(self.handle, size))?;
            let mut log = vec![0u8; size + 1];
            self.hiprtc.hiprtcGetProgramLog(self.handle, log.as_mut_ptr().cast())?;
            Ok(text_in(&log))
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and is not used again.
        let _ = unsafe { self.hiprtc.hiprtcDestroyProgram(&mut self.handle) };
    }
}
