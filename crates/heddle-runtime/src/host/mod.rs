//! Memory and queues for back ends that run on the host. They need only compile and run kernels.

mod memory;
mod queue;

use std::any::Any;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use heddle_ir::Kernel;

use crate::backend::{
    Address, Backend, Info, Memory, Module, Queue, RawArg, Report, Shape, Source,
};
use crate::{Messages, Result};

pub use memory::total_bytes as memory_bytes;

/// The compiler of a host back end. The methods are those of [`Backend`].
pub trait Engine: Send + Sync + 'static {
    fn info(&self) -> &Info;

    fn compile(&self, kernel: Kernel) -> Result<Box<dyn Program>>;

    fn compile_source(&self, source: &Source) -> Result<Box<dyn Program>> {
        Err(source.unsupported(self.info()))
    }
}

/// A compiled kernel of a host back end.
pub trait Program: Send + Sync + 'static {
    /// See [`Module::messages`].
    fn messages(&self) -> &Messages;

    /// See [`Module::tile_grid`].
    fn tile_grid(&self) -> Option<Shape> {
        None
    }

    /// Runs the whole grid to its end, and adds what it has to say to `reports`.
    ///
    /// Each queue calls this on a thread of its own or its guest's, whose stack is [`STACK_BYTES`], so
    /// several calls may be running at once. Don't use rayon's global pool: its threads may all be
    /// waiting for this launch. A panic becomes the launch's error.
    ///
    /// # Safety
    /// The arguments and shape fit the kernel. Addresses are host pointers, valid for the call.
    unsafe fn run(&self, shape: &Shape, args: &[RawArg], reports: &mut Vec<Report>);
}

/// The stack of a queue's thread. Only what is used takes memory.
pub const STACK_BYTES: usize = 64 << 20;

/// The whole back end around an engine.
pub fn backend(engine: impl Engine) -> Box<dyn Backend> {
    Box::new(Host(Box::new(engine)))
}

struct Host(Box<dyn Engine>);

struct HostModule(Box<dyn Program>);

impl Module for HostModule {
    fn messages(&self) -> &Messages {
        self.0.messages()
    }

    fn tile_grid(&self) -> Option<Shape> {
        self.0.tile_grid()
    }
}

fn pointer(address: Address) -> *mut u8 {
    ptr::with_exposed_provenance_mut(address as usize)
}

impl Backend for Host {
    fn info(&self) -> &Info {
        self.0.info()
    }

    fn is_host(&self) -> bool {
        true
    }

    fn compile(&self, kernel: Kernel) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(HostModule(self.0.compile(kernel)?)))
    }

    fn compile_source(&self, source: &Source) -> Result<Arc<dyn Module>> {
        Ok(Arc::new(HostModule(self.0.compile_source(source)?)))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::HostMemory::new(bytes)?))
    }

    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()> {
        // SAFETY: the caller has sole use of that many bytes at `to`.
        unsafe { ptr::copy_nonoverlapping(data.as_ptr(), pointer(to), data.len()) };
        Ok(())
    }

    unsafe fn read(&self, from: Address, into: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the caller promises that many bytes at `from`, which nothing is writing.
        unsafe { ptr::copy_nonoverlapping(pointer(from), into.as_mut_ptr().cast(), into.len()) };
        Ok(())
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::HostQueue::new()?))
    }

    fn guest_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(queue::HostQueue::immediate()?))
    }

    unsafe fn copy_from_peer(
        &self,
        to: Address,
        peer: &dyn Backend,
        from: Address,
        bytes: usize,
    ) -> Result<bool> {
        // SAFETY: the caller has sole use of `bytes` at `to`, and vouches for `from`.
        unsafe { peer.read(from, std::slice::from_raw_parts_mut(pointer(to).cast(), bytes))? };
        Ok(true)
    }
}

fn program(module: &dyn Module) -> &dyn Program {
    let module: &HostModule = (module as &dyn Any).downcast_ref().expect("a host module");
    &*module.0
}
