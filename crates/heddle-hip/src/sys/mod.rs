//! Bindings to ROCm's libraries, in C's own names. A test holds each against AMD's headers.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::ffi::{CStr, c_char};

/// Declares a library's handles, enums and constants, and a table of its functions that `$load`
/// fills once. The functions under `checked` return a status, which `$check` makes a `Result` of.
macro_rules! c_library {
    (
        fn $load:ident() -> $table:ident in $library:expr;
        handles { $($handle:ident),* }
        enums { $($enum:ident),* }
        constants { $($constant:ident = $value:expr),* $(,)? }
        checked by $check:ident($status:ty) { $(fn $name:ident($($arg:ident: $type:ty),*);)* }
        unchecked { $(fn $other:ident($($other_type:ty),*) -> $result:ty;)* }
    ) => {
        $(
            #[derive(Clone, Copy, Default)]
            #[repr(transparent)]
            pub struct $handle(usize);
        )*
        $(pub type $enum = c_uint;)*
        $(pub const $constant: c_uint = $value;)*

        pub struct $table {
            #[allow(dead_code, reason = "only the compiler's matters")]
            pub path: std::path::PathBuf,
            $($name: unsafe extern "C" fn($($type),*) -> $status,)*
            $(pub $other: unsafe extern "C" fn($($other_type),*) -> $result,)*
        }

        pub fn $load() -> Result<&'static $table> {
            static TABLE: std::sync::LazyLock<Result<$table>> = std::sync::LazyLock::new(|| {
                let library = $library.load()?;
                // SAFETY: a test checks each signature against AMD's headers.
                unsafe {
                    Ok($table {
                        $($name: library.function(stringify!($name))?,)*
                        $($other: library.function(stringify!($other))?,)*
                        path: library.path,
                    })
                }
            });
            TABLE.as_ref().map_err(Clone::clone)
        }

        #[allow(clippy::too_many_arguments)]
        impl $table {
            $(
                #[inline]
                pub unsafe fn $name(&self, $($arg: $type),*) -> Result<()> {
                    // SAFETY: the caller keeps the C function's contract.
                    match unsafe { (self.$name)($($arg),*) } {
                        0 => Ok(()),
                        status => Err(self.$check(stringify!($name), status)),
                    }
                }
            )*
        }

        /// C++ expressions that hold if these declarations match the header.
        #[cfg(all(test, target_os = "linux"))]
        pub fn claims() -> Vec<String> {
            use super::tests::signature;
            vec![
                $(format!("std::is_pointer_v<{}>", stringify!($handle)),)*
                $(format!("sizeof({}) == sizeof(c_uint)", stringify!($enum)),)*
                $(format!("{} == {}", stringify!($constant), $constant),)*
                $(signature(stringify!($name), stringify!($status), &[$(stringify!($type)),*]),)*
                $(signature(stringify!($other), stringify!($result), &[$(stringify!($other_type)),*]),)*
            ]
        }
    };
}

pub mod comgr;
pub mod hiprtc;
pub mod properties;
pub mod runtime;

/// Calls a function that answers through a pointer, and gives the answer.
#[inline]
pub fn out<T: Default, E>(call: impl FnOnce(*mut T) -> Result<(), E>) -> Result<T, E> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// # Safety
/// `pointer` is null or points to a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    let string = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) });
    string.unwrap_or_default().to_string_lossy().into_owned()
}

/// The text in `bytes` up to the first NUL.
pub fn text_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
