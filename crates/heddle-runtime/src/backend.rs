//! What a back end implements.
//!
//! A back end compiles, allocates, and runs commands in order. The runtime does the rest: it
//! checks arguments and grids, pools memory, orders queues against each other, keeps memory and
//! modules alive while commands use them, and turns reports into errors.
//!
//! Each back-end crate has one entry point, `pub fn open(options: &str) -> Result<Box<dyn
//! Backend>>`, given what follows the colon in the device's name, or `""`. If the back end cannot
//! work here, the error is [`ErrorKind::Unavailable`] and says what to install; bad options are
//! [`ErrorKind::InvalidInput`]. An opened back end lives as long as the process.

use std::any::Any;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use heddle_ir::{Kernel, Target};

pub use crate::later::wait_elsewhere;
pub use crate::recycle::Recycler;
use crate::{Error, ErrorKind, Messages, RawFault, RawPrint, Result};

/// Every allocation starts at a multiple of this, and its size is one too.
pub const ALIGNMENT: usize = 256;

/// A ticket is not given out until the one this far before it has been
/// [collected](Queue::collect), so `ticket % MAX_IN_FLIGHT` can pick a launch's fault record.
pub const MAX_IN_FLIGHT: u64 = 2048;

/// The most bytes that [`Queue::write`] is given, unless the device [is serial](Backend::is_serial).
pub const MAX_QUEUED_WRITE: usize = 64 << 10;

/// Numbers a queue's commands, from 1 upwards. Launches may see gaps.
pub type Ticket = u64;

/// A place in device memory. A back end without pointers makes its own up; within an allocation
/// they count bytes.
pub type Address = u64;

/// One device.
pub trait Backend: Any + Send + Sync {
    fn info(&self) -> &Info;

    /// Whether its addresses are the host's pointers.
    fn is_host(&self) -> bool {
        false
    }

    /// Whether all its queues are one. [`Queue::write`] then takes any length, and the runtime
    /// spares the host some waiting, which a renderer or a browser cannot afford.
    fn is_serial(&self) -> bool {
        false
    }

    /// Lowers, prints and compiles a kernel that was traced for [`Info::target`]. Several threads
    /// may be in here at once, and none may hold up a launch.
    fn compile(&self, kernel: Kernel) -> Result<Arc<dyn Module>>;

    /// Compiles a hand-written kernel.
    fn compile_source(&self, source: &Source) -> Result<Arc<dyn Module>> {
        Err(source.unsupported(self.info()))
    }

    /// Memory with unspecified contents, or [`ErrorKind::OutOfMemory`]. `bytes` is not 0.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;

    /// Copies to the device, and returns once any queue would see the data. It neither waits for
    /// a queue nor holds one up: a GPU stages it through pinned memory on a stream of its own.
    ///
    /// # Safety
    /// The bytes at `to` lie in one allocation, and nothing else is using them.
    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()>;

    /// Fills all of `into` from the device, in the manner of [`Backend::write`].
    ///
    /// # Safety
    /// The bytes at `from` lie in one allocation, and nothing is writing them.
    unsafe fn read(&self, from: Address, into: &mut [MaybeUninit<u8>]) -> Result<()>;

    /// Starts a read that follows all the commands so far and precedes all later ones, if the
    /// device [is serial](Backend::is_serial).
    ///
    /// # Safety
    /// The bytes at `from` lie in one allocation.
    unsafe fn download(&self, _from: Address, _bytes: usize) -> Result<Option<Box<dyn Download>>> {
        Ok(None)
    }

    /// A new queue, which runs beside the others. The runtime reuses queues and never drops one.
    fn queue(&self) -> Result<Box<dyn Queue>>;

    /// A queue for a [`Guest`](crate::Guest). A host's runs each command as it is given.
    fn guest_queue(&self) -> Result<Box<dyn Queue>> {
        self.queue()
    }

    /// Readies commands for [`Queue::replay`]. With `None` the runtime submits them one by one.
    ///
    /// # Safety
    /// As for [`Queue::submit`], for as long as the recording lives.
    unsafe fn record(&self, _steps: &[Command]) -> Result<Option<Box<dyn Recording>>> {
        Ok(None)
    }

    /// Copies straight from another device, if there is a way, and says whether it did. It
    /// behaves as [`Backend::write`] does.
    ///
    /// # Safety
    /// As for `peer.read` at `from` and `self.write` at `to`.
    unsafe fn copy_from_peer(
        &self,
        _to: Address,
        _peer: &dyn Backend,
        _from: Address,
        _bytes: usize,
    ) -> Result<bool> {
        Ok(false)
    }
}

#[derive(Clone, Debug)]
pub struct Info {
    /// The one name of this device, whichever spelling opened it: `cuda:0` for `cuda`.
    pub name: String,
    /// For people: the chip, and the driver or compiler.
    pub description: String,
    /// How many devices the back end has, named `kind:0` and up if there are several.
    pub device_count: usize,
    pub target: Target,
    /// All of the device's memory, if known.
    pub memory_bytes: Option<u64>,
    /// `None` if its times mean nothing, so that it is not tuned for.
    pub chip: Option<Chip>,
}

/// What the tuner must know of a device.
#[derive(Clone, Debug)]
pub struct Chip {
    pub model: String,
    /// The versions of its driver and its compiler.
    pub driver: String,
    pub last_cache_bytes: usize,
}

/// An allocation. Dropping it frees it; no command is using it by then.
pub trait Memory: Send + Sync {
    fn address(&self) -> Address;
}

/// A read that has been started.
pub trait Download: Send {
    fn marker(&self) -> Arc<dyn Marker>;

    /// Fills `into`, which has the read's length. The marker has been reached.
    fn finish(self: Box<Self>, into: &mut [MaybeUninit<u8>]) -> Result<()>;
}

/// A compiled kernel. A back end gets its own type back with `(module as &dyn Any).downcast_ref()`.
pub trait Module: Any + Send + Sync {
    /// [`Messages::of`] the lowered kernel; [`Messages::none`] for a hand-written one.
    fn messages(&self) -> &Messages;

    /// For a kernel that was traced for a [grid of tiles](heddle_ir::Geometry::tiles): as many of
    /// its lowered groups as the device runs at once, in whole clusters.
    fn tile_grid(&self) -> Option<Shape> {
        None
    }
}

/// Commands that [`Backend::record`] made ready.
pub trait Recording: Any + Send + Sync {}

/// A hand-written kernel.
#[derive(Clone, Copy, Debug)]
pub struct Source<'a> {
    pub language: Language,
    pub text: &'a str,
    /// The function to run. The runtime has checked that it is a C identifier.
    pub entry: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// `extern "C" __global__ void entry(...)`, with one parameter for each argument: a scalar,
    /// or for a buffer a bare pointer.
    Cuda,
    /// `void entry(void *const *args, const uint32_t group[3], const uint32_t groups[3])`, called
    /// once for each group. `args[i]` points at a scalar's value or a buffer's first item.
    C,
}

impl Shape {
    /// Whole groups along one axis.
    pub fn linear(groups: u32, group_size: u32) -> Self {
        Self {
            group_count: [groups, 1, 1],
            group_size: [group_size, 1, 1],
            extent: [u64::from(groups) * u64::from(group_size), 1, 1],
            shared_bytes: 0,
        }
    }
}

impl Source<'_> {
    /// The error of a device that does not take this language.
    pub fn unsupported(&self, device: &Info) -> Error {
        let (language, home) = match self.language {
            Language::Cuda => ("CUDA C++", "cuda"),
            Language::C => ("C", "cpu"),
        };
        let (entry, name) = (self.entry, &device.name);
        let text =
            format!("`{entry}` is written in {language}, which runs on `{home}`, not `{name}`");
        Error::new(ErrorKind::Unsupported, text)
    }
}

/// Runs commands in order, and returns before they end.
///
/// Any thread may call any method. The runtime makes one call at a time, except that
/// [`Queue::collect`] may overlap with the others.
pub trait Queue: Any + Send + Sync {
    /// This is the hot path: a launch should not allocate, record an event, or wait.
    ///
    /// # Safety
    /// A launch's module is this back end's, and its arguments and grid fit its kernel and
    /// geometry. The memory and module outlive the command, and nothing races with it.
    unsafe fn submit(&self, ticket: Ticket, command: &Command) -> Result<()>;

    /// Queues a copy of 1 to [`MAX_QUEUED_WRITE`] bytes. `data` is free again on return.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()>;

    /// Queues a recording. Replays of one recording never overlap, but many may be in flight.
    /// Each reports its earliest fault at least.
    ///
    /// # Safety
    /// The recording is this back end's; otherwise as for [`Queue::submit`].
    unsafe fn replay(&self, _ticket: Ticket, _recording: &dyn Recording) -> Result<()> {
        Err(Error::new(ErrorKind::Unsupported, "this back end makes no recordings"))
    }

    /// Sends on the commands that it has held back to make a batch.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    /// Marks the end of what has been queued. Only `timed` markers are asked for times.
    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>>;

    /// Makes later commands wait for a marker of another queue of this device. The marker may be
    /// dropped as soon as this returns.
    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()>;

    /// Hands over, in order, what these tickets' launches reported, and clears their records. A
    /// marker has shown that they ended; later ones may be running. Each ticket is collected
    /// once, in order, under a lock that launches need: be quick when there is nothing.
    fn collect(&self, tickets: Range<Ticket>, reports: &mut Vec<Reported>) -> Result<()>;
}

/// A point in a queue.
pub trait Marker: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    /// Blocks until it is reached. Several threads may wait at once.
    fn wait(&self) -> Result<()>;

    /// Gives `notice` what [`Marker::wait`] would, and does not block.
    fn notify(self: Arc<Self>, notice: Box<dyn FnOnce(Result<()>) + Send>) {
        wait_elsewhere(self, notice);
    }

    /// The time since another marker of this device, or zero if that came later. Both are timed
    /// and have been reached.
    fn since(&self, earlier: &dyn Marker) -> Result<Duration>;
}

/// Work for a queue. None is empty: there is at least one group, or one byte.
#[derive(Clone, Copy)]
pub enum Command<'a> {
    Launch {
        module: &'a Arc<dyn Module>,
        shape: Shape,
        args: &'a [RawArg],
    },
    /// Writes `pattern`, of 1, 2 or 4 bytes, `count` times. `to` is a multiple of its length.
    Fill {
        to: Address,
        pattern: &'a [u8],
        count: usize,
    },
    /// The two do not overlap.
    Copy {
        to: Address,
        from: Address,
        bytes: usize,
    },
}

/// A launch's grid, within the target's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub group_count: [u32; 3],
    /// As in the kernel's geometry.
    pub group_size: [u32; 3],
    /// The threads that were asked for on each axis: count times size, unless padded.
    pub extent: [u64; 3],
    /// Dynamic shared memory for a hand-written kernel; 0 for any other.
    pub shared_bytes: u32,
}

/// An argument, in the order of `Kernel::params`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawArg {
    /// The bits, zero-extended.
    Scalar(u64),
    /// `len` counts items. If it is 0, the address may be 0 too.
    Buffer { address: Address, len: u64 },
}

/// What a launch tells the host.
#[derive(Clone, Debug)]
pub enum Report {
    /// The launch failed a check. If it reports several failures, the first counts.
    Fault(RawFault),
    /// The launch failed in a way that the back end describes, such as a race.
    Error(Error),
    Print(RawPrint),
    /// So many prints did not fit the device's buffer.
    PrintsLost(u64),
    /// Text for the user's standard error, such as advice on access patterns.
    Note(String),
}

#[derive(Clone, Debug)]
pub struct Reported {
    pub ticket: Ticket,
    /// Which step of a replayed recording; 0 for a plain launch.
    pub step: usize,
    pub report: Report,
}
