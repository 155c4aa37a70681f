//! The functions and types of device code.
//!
//! A function here is either device code, or an `#[intrinsic]` that the tracer runs. Modules that
//! stand in for a part of std hold only markers: the host runs std's own code.

mod assembly;
mod atomic;
mod conversions;
pub mod expert;
mod fp8;
pub mod group;
pub mod iterator;
mod memory;
pub mod mirror;
mod number;
pub mod option;
pub mod slice;
pub mod std_functions;
pub mod subgroup;
pub mod target;
mod tensor;
pub mod thread;
mod tile;
mod totals;
pub mod values;
mod vector;

pub use self::assembly::ptx;
pub use self::atomic::{Atomic, AtomicNumber};
pub use self::fp8::{F8E4M3, F8E5M2};
pub use self::memory::{Local, Reinterpret, Shared, local, shared};
pub use self::number::{Float, Int, Number, Signed, Unsigned, erf, erfc, rsqrt};
pub use self::tensor::{Matrix, SubTensor, SubTensorMut, Tensor};
pub use self::tile::{
    Factor, Fragment, MmaSum, OutputTile, Tile, TileItem, TileView, TileViews, pipeline,
};
pub use self::vector::Vector;

/// The host's body of a function that only a kernel can run.
#[track_caller]
fn device_only(name: &str) -> ! {
    panic!(
        "`{name}` has a meaning only in a kernel that is launched on a device, and the host called it"
    )
}

/// Computes an expression on the host, when the kernel is compiled.
///
/// It may use any Rust, and the variables whose values are known by then. Its value must be of a
/// [`DeviceType`](crate::DeviceType).
#[macro_export]
macro_rules! comptime {
    ($($code:tt)*) => {{ $($code)* }};
}
