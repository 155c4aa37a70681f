//! Write a kernel once in ordinary Rust and run it on GPUs and the CPU's vector units.
//!
//! ```
//! use heddle::prelude::*;
//!
//! #[kernel]
//! fn double(x: &mut [f32]) {
//!     x[thread::index()] *= 2.0;
//! }
//!
//! let device = Device::best()?;
//! let mut x = device.upload(&[1.0f32, 2.0, 3.0])?;
//! double::launch(&device, Grid::threads(3), &mut x)?;
//! assert_eq!(x.to_vec()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), heddle::Error>(())
//! ```
//!
//! [`macro@kernel`] and [`macro@device`] mark device code, which docs/language.md describes.
//! A [`Device`] holds [`Buffer`]s, and runs kernels on them in the order of a [`Stream`].
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! | --- | --- | --- |
//! | `cpu` | yes | The `cpu` device |
//! | `check` | yes | The `check` devices |
//! | `cuda` | yes | The `cuda` devices, and `heddle::driver` |
//! | `hip` | no | The `hip` devices, which are AMD's GPUs |
//! | `wgpu` | no | The `wgpu` devices: Vulkan, Metal, DirectX and WebGPU |
//! | `tune` | yes | The autotuner, `heddle::tuning`. It builds SQLite, which needs a C compiler |
//! | `nvtx` | no | NVTX ranges, which Nsight Systems shows |
//! | `tracy` | no | Zones for Tracy, if the application enables `tracy-client` |

#![warn(missing_docs)]

// For its own kernels, whose expansions name it.
extern crate self as heddle;

mod arguments;
mod backends;
mod buffer;
mod call;
mod code;
mod device;
mod event;
mod graph;
#[allow(missing_docs)] // It is for heddle-python alone.
mod guest;
mod interop;
pub mod prelude;
mod source;
mod stream;
mod tensor;
#[allow(missing_docs)] // It is for the macros alone.
mod tuned;
#[cfg(feature = "tune")]
pub mod tuning;
#[cfg(feature = "wgpu")]
mod with_wgpu;

pub use arguments::{Argument, ArgumentMut};
pub use buffer::{Buffer, View, ViewMut};
pub use code::{Code, Language};
pub use device::{Device, Limits};
pub use event::Event;
pub use graph::Graph;
pub use half::{bf16, f16};
#[cfg(feature = "cuda")]
pub use heddle_driver as driver;
pub use heddle_lang::library::{
    Atomic, AtomicNumber, F8E4M3, F8E5M2, Float, Int, Local, Matrix, Number, Reinterpret, Shared,
    Signed, SubTensor, SubTensorMut, Tensor, Unsigned, Vector, erf, erfc, expert, group, local,
    ptx, rsqrt, shared, subgroup, target, thread,
};
pub use heddle_lang::library::{
    Factor, Fragment, MmaSum, OutputTile, Tile, TileItem, TileView, TileViews, pipeline,
};
pub use heddle_lang::{DeviceType, comptime};
pub use heddle_macros::{device, kernel, tune};
pub use heddle_runtime::{
    Dims, Error, ErrorKind, Fault, FaultKind, Grid, Lowering, MemoryStats, Profile, ProfileRow,
    Result, Site, SourceLine,
};
/// Version 31 of wgpu, whose devices and buffers Heddle can share.
#[cfg(feature = "wgpu")]
pub use heddle_wgpu::wgpu;
pub use source::{SourceArg, SourceKernel};
pub use stream::{AsStream, Stream};
pub use tensor::{TensorView, TensorViewMut};

/// Plain data, as the items of a [`Buffer`] must be.
pub use bytemuck::Pod;

/// What the macros' output names. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use heddle_lang::__private::*;
    pub use heddle_runtime::KernelCache;

    pub use crate::arguments::{Arguments, BorrowsBuffers, Constants, copied};
    pub use crate::guest::{Guest, STACK_BYTES};
    pub use crate::tuned::{Label, Parameter, Site, Tuned};
}

#[cfg(doctest)]
#[doc = include_str!("../../heddle-macros/src/kernel.md")]
#[doc = include_str!("../../heddle-macros/src/device.md")]
#[doc = include_str!("../../heddle-macros/src/tune.md")]
#[doc = include_str!("../../../docs/guide.md")]
#[doc = include_str!("../../../docs/language.md")]
#[doc = include_str!("../../../docs/tiles.md")]
#[doc = include_str!("../../../docs/expert.md")]
#[doc = include_str!("../../../docs/tuning.md")]
#[doc = include_str!("../../../docs/runtime.md")]
#[cfg_attr(feature = "wgpu", doc = include_str!("../../../docs/backends.md"))]
struct Manual;
