//! One device.

use std::mem::MaybeUninit;
use std::sync::Arc;

use heddle_ir::Kernel;
use heddle_runtime::Result;
use heddle_runtime::backend::{self, Address, Backend, Info, Memory};
use parking_lot::{Mutex, RwLock};

use crate::batch::Batch;
use crate::flight::Flights;
use crate::gpu::Gpu;
use crate::memory::{Allocation, Buffers, locate};
use crate::module::Module;
use crate::queue::Queue;
use crate::transfer::{Helpers, PIECE_BYTES};

pub struct Wgpu(Arc<Shared>);

/// A thread takes `batch` before `buffers`.
pub struct Shared {
    pub gpu: Gpu,
    pub info: Info,
    pub limits: wgpu::Limits,
    pub buffers: RwLock<Buffers>,
    pub batch: Mutex<Batch>,
    pub flights: Arc<Flights>,
    pub helpers: Helpers,
    /// Launches take turns to pack their buffers into it.
    pub scratch: Mutex<Option<Arc<Allocation>>>,
}

impl Wgpu {
    pub(crate) fn new(device: wgpu::Device, queue: wgpu::Queue, info: Info) -> Result<Self> {
        let (limits, gpu) = (device.limits(), Gpu::new(device, queue));
        Ok(Self(Arc::new(Shared {
            info,
            limits,
            buffers: RwLock::default(),
            batch: Mutex::new(Batch::new(&gpu)?),
            flights: Arc::new(Flights::new(gpu.clone())),
            helpers: Helpers::default(),
            scratch: Mutex::default(),
            gpu,
        })))
    }

    pub(crate) fn watch_for_loss(&self) {
        self.0.gpu.watch_for_loss();
    }

    /// Has other code submit commands. They come after Heddle's so far, and before its next marker.
    pub fn lend<R>(&self, work: impl FnOnce(&wgpu::Device, &wgpu::Queue) -> R) -> Result<R> {
        self.0.flush()?;
        let result = work(&self.0.gpu.device, &self.0.gpu.queue);
        self.0.batch.lock().encoder();
        Ok(result)
    }

    /// The buffer that holds an address, and how far into it that is.
    pub fn find(&self, address: Address) -> (wgpu::Buffer, u64) {
        self.0.find(address)
    }

    pub fn adopt(&self, buffer: wgpu::Buffer) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.0.adopt(buffer)?))
    }
}

impl Backend for Wgpu {
    fn info(&self) -> &Info {
        &self.0.info
    }

    fn is_serial(&self) -> bool {
        true
    }

    fn compile(&self, kernel: Kernel) -> Result<Arc<dyn backend::Module>> {
        Ok(Arc::new(Module::new(&self.0, kernel)?))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.0.allocate(bytes as u64)?))
    }

    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()> {
        if self.0.buffers.read().is_aliased(locate(to).0) {
            self.0.flush()?;
        }
        self.0.write(to, data)
    }

    unsafe fn read(&self, from: Address, into: &mut [MaybeUninit<u8>]) -> Result<()> {
        let starts = (from..).step_by(PIECE_BYTES);
        into.chunks_mut(PIECE_BYTES).zip(starts).try_for_each(|(piece, from)| {
            let download = self.0.download(from, piece.len())?;
            download.marker().wait()?;
            download.finish(piece)
        })
    }

    unsafe fn download(
        &self,
        from: Address,
        bytes: usize,
    ) -> Result<Option<Box<dyn backend::Download>>> {
        self.0.download(from, bytes).map(Some)
    }

    fn queue(&self) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(self.0.clone())))
    }
}
