//! What a value must be borrowed or dereferenced to.

use std::any::type_name;

use crate::{Local, Shared};

/// The references around a type.
///
/// It is read from the type's name, since that is all that a type parameter with no bounds tells.
/// Heddle's own tests fail if rustc comes to write names otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coercion {
    pub depth: usize,
    /// The outermost reference is `&mut`.
    pub mutable: bool,
    /// The innermost one is to a slice.
    pub slice: bool,
}

impl Coercion {
    pub fn to(mut name: &str) -> Self {
        let mut coercion = Self { mutable: name.starts_with("&mut "), ..Self::default() };
        while let Some(rest) = name.strip_prefix('&') {
            (name, coercion.depth) = (rest.trim_start_matches("mut "), coercion.depth + 1);
        }
        // These own their items on the host, and are references on the device.
        let handles = [type_name::<Shared<u8>>(), type_name::<Local<u8>>()];
        if handles.iter().any(|handle| name.starts_with(handle.trim_end_matches("u8>"))) {
            return Self { depth: coercion.depth + 1, slice: true, ..coercion };
        }
        // Only an array has a digit before its closing bracket with `; ` before that.
        let inside = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
        coercion.slice =
            inside.is_some_and(|inside| !inside.trim_end_matches(char::is_numeric).ends_with("; "));
        coercion
    }
}
