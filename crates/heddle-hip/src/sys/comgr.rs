//! `amd_comgr.h`: the compiler behind hiprtc, which knows the chips that it can serve.

use std::ffi::{c_char, c_uint};

use heddle_runtime::{Error, Result};

use crate::library::{COMGR, unavailable};

c_library! {
    fn comgr() -> Comgr in COMGR;
    handles {}
    enums { amd_comgr_status_t }
    constants {}
    checked by failure(amd_comgr_status_t) {
        fn amd_comgr_get_isa_count(count: *mut usize);
        fn amd_comgr_get_isa_name(index: usize, name: *mut *const c_char);
    }
    unchecked {}
}

impl Comgr {
    fn failure(&self, call: &str, status: amd_comgr_status_t) -> Error {
        unavailable(format!("{call} failed with status {status}"))
    }
}
