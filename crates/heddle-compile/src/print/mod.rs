//! Printers: each turns a lowered kernel into source text, and does nothing else.

pub mod cpu;
pub mod cuda;
#[cfg(feature = "wgsl")]
pub mod wgsl;
