//! Heddle's HIP back end, for AMD's GPUs. Internal: use the `heddle` crate.
//!
//! Kernels are printed as HIP, and hiprtc compiles them for the exact chip. ROCm's libraries are
//! loaded at run time. [`source`] and [`code_object`] need no device.

mod compiler;
mod device;
mod driver;
mod library;
mod objects;
mod sys;

pub use compiler::{code_object, source};
pub use device::{device_count, open};
