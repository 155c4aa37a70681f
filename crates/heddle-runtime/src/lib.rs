//! Heddle's back-end trait, buffers, streams and caches. Internal: use the `heddle` crate.
//!
//! A back end implements [`backend`], or just [`host::Engine`] if it runs on the host. It keeps
//! compiled code in the [`disk_cache`] and shows its work through [`dump()`].
//!
//! On top stand [`Device`], [`Stream`] and [`Buffer`]. They know sizes but no types, so that they
//! are compiled once; `heddle` wraps them in its typed API, and documents them there.
//!
//! Every command is entered in the device's *ledger* before it goes to a queue. The ledger knows
//! what each command touches, and from that follow the order between streams, the spread of
//! poison from a fault, and when the pool may free memory.

pub mod backend;
mod buffer;
mod context;
mod demands;
mod device;
pub mod disk_cache;
mod dry;
mod dump;
mod error;
mod event;
mod exit;
mod fault;
mod foreign;
mod graph;
mod grid;
mod guest;
pub mod host;
mod kernel_cache;
mod later;
mod launch;
mod ledger;
mod overwrite;
mod pin;
mod pool;
mod profile;
mod records;
mod recycle;
mod regular;
pub mod shipped;
mod span;
mod stream;
mod transfer;

pub use buffer::{Buffer, Slice, SliceMut};
pub use device::Device;
pub use dry::dry_run;
pub use dump::dump;
pub use error::{Error, ErrorKind, Result, error_at};
pub use event::Event;
pub use fault::{Fault, FaultKind, Finding, Site, SourceLine};
pub use graph::Graph;
pub use grid::{Dims, Grid};
pub use guest::Guest;
pub use heddle_ir::Lowering;
pub use kernel_cache::{Cache, KernelCache};
pub use launch::{Arg, Launch, SourceKernel};
pub use pool::MemoryStats;
pub use profile::{Profile, ProfileRow};
pub use records::{Messages, RawFault, RawPrint};
pub use regular::RegularArg;
pub use stream::Stream;
