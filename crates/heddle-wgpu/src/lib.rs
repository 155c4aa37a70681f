//! Heddle's back end for Vulkan, Metal, DirectX and WebGPU. Internal: use the `heddle` crate.
//!
//! wgpu has one queue, so every stream adds to one open *batch*, which is submitted when it is full
//! or somebody asks about it. It is then a *flight*, until what it reports has reached the host.

mod adapter;
mod backend;
mod batch;
mod binding;
mod flight;
mod gpu;
mod launch;
mod memory;
mod module;
mod queue;
mod transfer;
pub mod translate;

pub use adapter::{adopt, are_software, open, open_async};
pub use backend::Wgpu;
pub use wgpu;
