//! Heddle's CPU back end. Internal: use the `heddle` crate.
//!
//! A kernel is printed as C with explicit vectors, built by the system's C compiler into a shared
//! library, and loaded. A launch hands ranges of its groups to every core.

mod chip;
mod compiler;
mod cores;
mod device;
mod hand_written;
mod options;
mod program;

pub use chip::model;
pub use compiler::Compiler;
pub use device::open;
