//! A safe CUDA host API that needs no toolkit to build.
//!
//! NVIDIA's libraries are loaded when first used, so one binary serves CUDA 12 and 13, and runs on
//! machines that have neither. Whatever is missing is an [`Error`] that says how to install it.
//!
//! ```no_run
//! use heddle_driver::{CompileOptions, Context, LaunchConfig, Program};
//!
//! const SOURCE: &str = r#"
//!     extern "C" __global__ void saxpy(float a, const float* x, float* y, size_t n) {
//!         size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
//!         if (i < n) y[i] += a * x[i];
//!     }"#;
//!
//! let context = Context::new(0)?;
//! let code = Program::new(SOURCE).compile(&CompileOptions::new(context.device().arch()?))?;
//! let saxpy = context.load(&code)?.kernel("saxpy")?;
//!
//! let stream = context.new_stream()?;
//! let x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! let mut y = stream.zeros::<f32>(3)?;
//! let config = LaunchConfig::covering(x.len(), 256);
//! // SAFETY: the arguments match the kernel, which stays within `n` elements.
//! unsafe { stream.launch(&saxpy, &config, (2.0f32, &x, &mut y, x.len()))? };
//! assert_eq!(y.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), heddle_driver::Error>(())
//! ```
//!
//! # What is safe
//!
//! Only foreign code, foreign bytes and raw handles need `unsafe`. Objects keep alive what they
//! depend on, so they may be dropped in any order, on any thread, or forgotten. A [`Buffer`]
//! remembers the work that uses it: other streams, the host and its own free all wait for that.
//! As with a lock, a forgotten guard of a [`HostBuffer`] makes what conflicts with it wait for ever.
//!
//! # Failures
//!
//! Nothing panics. A call that is refused, or runs out of memory, leaves everything usable. A
//! [sticky](Error::is_sticky) error, such as an illegal address in a kernel, ruins the context for
//! the rest of the process, and each later call reports the first one. `Drop` reports nothing, and
//! leaks rather than free memory that may be in use.

#![warn(missing_docs)]

#[cfg(doctest)]
#[doc = include_str!("../tests/misuse.md")]
struct Misuse;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/cuda.md")]
struct Manual;

mod args;
mod callback;
mod compile;
mod context;
mod device;
mod error;
mod event;
mod file;
mod graph;
mod ipc;
mod kernel;
mod launch;
mod library;
mod memory;
mod module;
mod properties;
pub mod raw;
mod stream;
mod sys;
#[cfg(feature = "nvml")]
mod system;
mod tensor;

pub use args::{Arg, Args, KernelArg};
pub use callback::Completion;
pub use compile::*;
pub use context::{Context, Limit, MemoryInfo};
pub use device::{Device, Uuid};
pub use error::{Error, ErrorCode, Result};
pub use event::{Event, EventOptions};
pub use file::{DeviceFile, FileOptions};
pub use graph::{Graph, GraphExec, Node};
pub use ipc::{IpcBuffer, IpcEvent};
pub use kernel::{Kernel, KernelAttributes, Occupancy};
pub use launch::{Dim3, LaunchConfig};
pub use library::{Library, Location, Origin, Report, Version};
pub use memory::*;
pub use module::Module;
pub use properties::Properties;
pub use stream::{Stream, StreamOptions};
#[cfg(feature = "nvml")]
pub use system::{Readings, driver_release};
pub use tensor::*;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks, even after a panic elsewhere: nothing here is left half-changed under a lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `cleanup` when the result is dropped.
#[inline]
fn defer(cleanup: impl FnOnce()) -> impl Sized {
    scopeguard::guard((), |()| cleanup())
}
