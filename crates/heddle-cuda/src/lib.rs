//! Heddle's CUDA back end. Internal: use the `heddle` crate.
//!
//! Kernels are printed as CUDA C++, and NVRTC compiles them for the exact chip. A queue is a CUDA
//! stream, and a recording a CUDA graph. The driver and NVRTC are loaded at run time, and a context
//! that a sticky error has ruined gives that first error from then on.

mod compiler;
mod device;
mod driver;
mod error;
mod maps;

pub use compiler::{Compiler, cubin, ptx};
pub use device::open;
pub use driver::{move_queue, stream_of};
pub use error::from_driver;
