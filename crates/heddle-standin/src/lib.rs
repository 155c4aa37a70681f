//! A stand-in for the CUDA driver, NVRTC and their HIP counterparts, for tests only. Internal to
//! Heddle.
//!
//! Point `HEDDLE_CUDA_DRIVER` and `HEDDLE_NVRTC`, and if wanted `HEDDLE_CUFILE` and `HEDDLE_NVML`, at
//! this crate's shared library. It builds CUDA C++ with the host's `c++` and runs it on the CPU. That
//! tests generated code, argument passing and the order of work; it says nothing of real hardware.
//! For HIP, the variables are `HEDDLE_HIP_RUNTIME`, `HEDDLE_HIPRTC` and `HEDDLE_COMGR`.
//!
//! It is stricter than the driver, to bring mistakes out:
//!
//! - Work runs as late as it may, and a graph's nodes in the least natural order, so a missing wait
//!   gives a wrong result every time.
//! - New memory holds garbage. A kernel that writes just outside a block, makes a misaligned access,
//!   or waits at a barrier that cannot complete ruins the context.
//! - A stale handle, a copy out of range, a call with no context, and freeing what pending work uses
//!   are *complaints*, which are printed and counted.
//!
//! | Variable | Default | Sets |
//! | --- | --- | --- |
//! | `HEDDLE_STANDIN_DEVICES` | 1 | The number of devices |
//! | `HEDDLE_STANDIN_ARCH` | 80 | Their compute capability |
//! | `HEDDLE_STANDIN_VERSION` | 13000 | The driver's CUDA version |
//! | `HEDDLE_STANDIN_CHIP` | gfx942 | Their chip under HIP, which sets the size of a wave |
//!
//! Blocks run one at a time, so there is no barrier across a cluster or a grid. Inline PTX and
//! AMD's builtins are refused, and a wave does not run in lockstep.
//! [`Control`] injects failures and counts leaks.

#![cfg(target_os = "linux")]

mod api;
mod compiler;
mod control;
mod fibers;
mod graph;
mod memory;
mod module;
mod state;
mod stream;

/// Links to the driver crate's declarations, which its tests check against `cuda.h`.
#[allow(non_camel_case_types, non_snake_case, dead_code, unused_macros)]
mod sys {
    #[macro_use]
    mod declare;
    mod types;
    pub use types::*;
}

pub use control::{Calls, Control, library_path, library_without};

/// The name of every stand-in device.
pub const DEVICE_NAME: &str = "Heddle stand-in (not a GPU)";
