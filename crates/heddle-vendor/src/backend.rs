//! One device.

use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::Arc;

use heddle_ir::Kernel;
use heddle_runtime::backend::{
    Address, Backend, Command, Info, Language, Memory, Module, Queue, Recording, Source,
};
use heddle_runtime::{Error, ErrorKind, Result, dump, shipped};
use parking_lot::Mutex;

use crate::memory::Allocation;
use crate::module::GpuModule;
use crate::queue::GpuQueue;
use crate::recording::GpuRecording;
use crate::{Author, Driver, Printed};

struct Gpu<D: Driver> {
    driver: Arc<D>,
    info: Info,
    /// Idle streams for the host's copies, which so wait neither for queues nor for each other.
    side_streams: Mutex<Vec<D::Stream>>,
}

pub fn backend(driver: impl Driver, info: Info) -> Box<dyn Backend> {
    Box::new(Gpu { driver: Arc::new(driver), info, side_streams: Mutex::default() })
}

/// The index that follows `kind:` in a device's name. With none, it is the first.
pub fn device_index(kind: &str, options: &str) -> Result<usize> {
    if options.is_empty() { Ok(0) } else { options.parse() }.map_err(|_| {
        let text = format!("`{kind}:{options}` names no device: give an index, as in `{kind}:0`");
        Error::new(ErrorKind::InvalidInput, text)
    })
}

impl<D: Driver> Gpu<D> {
    fn load(&self, entry: &str, text: &str, printed: Option<&Printed>) -> Result<D::Function> {
        let author = if printed.is_some() { Author::Printer } else { Author::User };
        let build = || self.driver.compile(entry, text, author);
        let code = shipped::get_or_build(&self.info.target.name(), text, &build)?;
        // SAFETY: the compiler wrote these bytes, and the cache or the bundle has checked that they
        // are whole.
        unsafe { self.driver.load(&code, entry, printed) }
    }

    /// Runs `copy`, which waits for what it queues.
    fn on_side_stream(&self, copy: impl FnOnce(&D::Stream) -> Result<()>) -> Result<()> {
        let idle = self.side_streams.lock().pop();
        let stream = idle.map_or_else(|| self.driver.stream(), Ok)?;
        let copied = copy(&stream);
        self.side_streams.lock().push(stream);
        copied
    }
}

impl<D: Driver> Backend for Gpu<D> {
    fn info(&self) -> &Info {
        &self.info
    }

    fn compile(&self, kernel: Kernel) -> Result<Arc<dyn Module>> {
        let (Info { name, target, .. }, limit) = (&self.info, self.driver.max_param_bytes());
        let printed = Printed::new(kernel, target, D::DIALECT, limit, name)?;
        dump(D::EXTENSION, &printed.program.text);
        let function = self.load(&printed.program.entry, &printed.program.text, Some(&printed))?;
        Ok(Arc::new(GpuModule::printed(&*self.driver, function, printed)?))
    }

    fn compile_source(&self, source: &Source) -> Result<Arc<dyn Module>> {
        if source.language != Language::Cuda {
            return Err(source.unsupported(&self.info));
        }
        dump("hand-written.cuh", &source.text);
        let function = self.load(source.entry, source.text, None)?;
        Ok(Arc::new(GpuModule::<D>::hand_written(function, source.entry)))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Allocation::new(&self.driver, bytes)?))
    }

    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for the device's bytes.
        self.on_side_stream(|side| unsafe { D::upload(side, to, data) })
    }

    unsafe fn read(&self, from: Address, into: &mut [MaybeUninit<u8>]) -> Result<()> {
        let (to, bytes) = (into.as_mut_ptr().cast(), into.len());
        // SAFETY: `into` is borrowed for the call, and the caller vouches for the device's bytes.
        self.on_side_stream(|side| unsafe { D::download(side, from, to, bytes) })
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(GpuQueue::new(&self.driver)?))
    }

    unsafe fn record(&self, steps: &[Command]) -> Result<Option<Box<dyn Recording>>> {
        // SAFETY: the caller's promise.
        let recording = unsafe { GpuRecording::new(&self.driver, steps) }?;
        Ok(recording.map(|recording| Box::new(recording) as _))
    }

    unsafe fn copy_from_peer(
        &self,
        to: Address,
        peer: &dyn Backend,
        from: Address,
        bytes: usize,
    ) -> Result<bool> {
        let Some(peer) = (peer as &dyn Any).downcast_ref::<Self>() else { return Ok(false) };
        // SAFETY: the caller vouches for both ranges.
        let copy = |side: &_| unsafe { D::copy_from_peer(side, to, &peer.driver, from, bytes) };
        self.on_side_stream(copy).map(|()| true)
    }
}
