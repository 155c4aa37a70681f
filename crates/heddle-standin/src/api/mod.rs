//! The exported C functions, by area. Pointers that must not be null are taken as references.

#![allow(non_snake_case)]

/// Exports driver functions. Each names its [`Kind`](crate::state::Kind), takes the locked driver
/// first, and gives a `Status`.
macro_rules! export {
    ($($kind:ident fn $name:ident($driver:pat_param $(, $arg:tt: $type:ty)*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub(super) unsafe extern "C" fn $name($($arg: $type),*) -> CUresult {
            // SAFETY: the caller keeps the contract that `cuda.h` gives for the function.
            crate::state::enter(stringify!($name), crate::state::Kind::$kind, |$driver| unsafe {
                $body;
                #[allow(unreachable_code)]
                Ok(())
            })
        }
    )*};
}

/// Exports functions of another library, which return zero for success unless their body returns.
macro_rules! export_plain {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub(super) unsafe extern "C" fn $name($($arg: $type),*) -> std::ffi::c_uint {
            // SAFETY: the caller keeps the contract that the library's header gives for the function.
            unsafe { $body };
            0
        }
    )*};
}

mod cufile;
mod device;
mod graph;
mod hip;
mod kernel;
mod memory;
mod nvml;
mod nvrtc;
mod stream;

use std::ffi::{CStr, c_char};

/// # Safety
/// `text` is a C string.
unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// # Safety
/// `first` points to `count` values, or `count` is zero.
unsafe fn list<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// # Safety
/// `to` has room for `text` and a NUL.
unsafe fn put_string(to: *mut c_char, text: &str) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<u8>().copy_from(format!("{text}\0").as_ptr(), text.len() + 1) }
}
