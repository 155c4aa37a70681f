//! `hiprtc.h`.

use std::ffi::{c_char, c_int, c_uint};

use heddle_runtime::{Error, ErrorKind, Result};

use crate::library::HIPRTC;

c_library! {
    fn hiprtc() -> Hiprtc in HIPRTC;
    handles { hiprtcProgram }
    enums { hiprtcResult }
    constants {}
    checked by failure(hiprtcResult) {
        fn hiprtcCreateProgram(program: *mut hiprtcProgram, source: *const c_char,
            name: *const c_char, count: c_int, headers: *mut *const c_char,
            header_names: *mut *const c_char);
        fn hiprtcDestroyProgram(program: *mut hiprtcProgram);
        fn hiprtcCompileProgram(program: hiprtcProgram, count: c_int, options: *mut *const c_char);
        fn hiprtcGetProgramLogSize(program: hiprtcProgram, size: *mut usize);
        fn hiprtcGetProgramLog(program: hiprtcProgram, log: *mut c_char);
        fn hiprtcGetCodeSize(program: hiprtcProgram, size: *mut usize);
        fn hiprtcGetCode(program: hiprtcProgram, code: *mut c_char);
    }
    unchecked {
        fn hiprtcGetErrorString(hiprtcResult) -> *const c_char;
    }
}

impl Hiprtc {
    fn failure(&self, call: &str, status: hiprtcResult) -> Error {
        // SAFETY: the function takes any status, and gives a static string.
        let reason = unsafe { super::text((self.hiprtcGetErrorString)(status)) };
        Error::new(ErrorKind::Compile, format!("{call} failed: {reason}"))
    }
}
