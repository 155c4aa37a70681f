//! NVRTC. It makes only "cubins", whatever the architecture.

use super::{list, put_string, string};
use crate::compiler::{Program, lowered_name};
use std::ffi::{CString, c_char, c_int, c_uint};

const COMPILATION_FAILED: c_uint = 6;
const NO_SUCH_EXPRESSION: c_uint = 10;
const ARCHS: [c_int; 7] = [75, 80, 86, 89, 90, 100, 120];

/// A program, and the lowered names that it has handed out.
pub type Handle = (Program, Vec<CString>);

#[unsafe(no_mangle)]
pub extern "C" fn nvrtcGetErrorString(status: c_uint) -> *const c_char {
    match status {
        COMPILATION_FAILED => c"NVRTC_ERROR_COMPILATION".as_ptr(),
        _ => c"NVRTC_ERROR".as_ptr(),
    }
}

export_plain! {
    // No real release has this version, so no cache can take this code for NVRTC's.
    fn nvrtcVersion(major: &mut c_int, minor: &mut c_int) { (*major, *minor) = (13, 99) }

    fn nvrtcGetNumSupportedArchs(count: &mut c_int) { *count = ARCHS.len() as c_int }

    fn nvrtcGetSupportedArchs(archs: &mut [c_int; ARCHS.len()]) { *archs = ARCHS }

    fn nvrtcCreateProgram(handle: &mut *mut Handle, source: *const c_char, name: *const c_char,
        count: c_int, texts: *const *const c_char, names: *const *const c_char) {
        let headers = list(names, count as usize).iter().zip(list(texts, count as usize));
        let headers = headers.map(|(&name, &text)| (string(name), string(text))).collect();
        let program = Program { name: string(name), source: string(source), headers, ..Program::default() };
        *handle = Box::into_raw(Box::new((program, Vec::new())));
    }

    fn nvrtcDestroyProgram(handle: &mut *mut Handle) { drop(Box::from_raw(std::mem::take(handle))) }

    fn nvrtcAddNameExpression(handle: &mut Handle, expression: *const c_char) {
        handle.1.extend(CString::new(lowered_name(handle.0.expressions.len())));
        handle.0.expressions.push(string(expression));
    }

    fn nvrtcCompileProgram(handle: &mut Handle, count: c_int, options: *const *const c_char) {
        let options: Vec<_> = list(options, count as usize).iter().map(|&option| string(option)).collect();
        match handle.0.compile(&options) {
            Ok(cubin) => handle.0.cubin = cubin,
            Err(error) => {
                handle.0.log = error.to_string();
                return COMPILATION_FAILED;
            }
        }
    }

    fn nvrtcGetLoweredName(handle: &Handle, expression: *const c_char, name: &mut *const c_char) {
        match handle.0.expressions.iter().position(|known| *known == string(expression)) {
            Some(index) => *name = handle.1[index].as_ptr(),
            None => return NO_SUCH_EXPRESSION,
        }
    }

    fn nvrtcGetProgramLogSize(handle: &Handle, size: &mut usize) { *size = handle.0.log.len() + 1 }

    fn nvrtcGetProgramLog(handle: &Handle, log: *mut c_char) { put_string(log, &handle.0.log) }

    fn nvrtcGetCUBINSize(handle: &Handle, size: &mut usize) { *size = handle.0.cubin.len() }

    fn nvrtcGetCUBIN(handle: &Handle, cubin: *mut u8) {
        cubin.copy_from(handle.0.cubin.as_ptr(), handle.0.cubin.len());
    }
}
