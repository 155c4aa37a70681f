//! What Heddle's CUDA and HIP back ends share. Internal: use the `heddle` crate.
//!
//! Each of them implements [`Driver`] on its vendor's libraries, and [`backend`] makes a back end
//! of that. A queue is one of the vendor's streams, and a recording one of its graphs.

mod backend;
mod driver;
mod faults;
mod memory;
mod module;
mod prints;
mod queue;
mod recording;
mod source;

pub use backend::{backend, device_index};
pub use driver::{Author, Driver};
pub use module::main_part;
pub use queue::{move_queue, stream_of};
pub use source::Printed;
