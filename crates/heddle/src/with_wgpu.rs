//! Sharing a device and its buffers with an application's own wgpu code.

use std::any::Any;

use heddle_runtime::Arg;
use heddle_wgpu::Wgpu;

use crate::{Buffer, Device, Error, ErrorKind, Pod, Result, SourceArg, Stream, backends, wgpu};

impl Device {
    /// Runs kernels on an application's own device, with the features and limits that it was made
    /// with. Heddle keeps it for the rest of the process.
    ///
    /// wgpu runs the application's callbacks, such as that of `map_async`, inside any call that
    /// submits or polls, Heddle's too. So those must not call Heddle.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        backends::adopt_wgpu(device, queue).map(|raw| Self::wrap(&raw))
    }

    /// A buffer on one of this device's `wgpu::Buffer`s, with no copy. That must have the usages
    /// `STORAGE`, `COPY_SRC` and `COPY_DST`, and a size that is a multiple of 4 bytes. It is
    /// refused while another buffer, or a graph that uses one, is on it.
    ///
    /// Commands run in the order in which they reach wgpu's queue, and Heddle sends its own in
    /// batches: call [`Stream::flush`] before submitting work that must follow them.
    pub fn adopt_wgpu<T: Pod>(&self, buffer: &wgpu::Buffer) -> Result<Buffer<T>> {
        let (bytes, item_size) = (buffer.size(), size_of::<T>() as u64);
        if item_size == 0 || !bytes.is_multiple_of(item_size) {
            let text = format!("{bytes} bytes are no whole number of items of {item_size}");
            return Err(Error::new(ErrorKind::InvalidInput, text));
        }
        let memory = self.wgpu()?.adopt(buffer.clone())?;
        let address = memory.address();
        // SAFETY: wgpu initialises its buffers. It runs the application's commands and Heddle's in
        // turn, so neither can see the other's half done.
        let adopted = unsafe { self.adopt(address, (bytes / item_size) as usize, memory)? };
        if self.raw().is_aliased(address) {
            let text = "cannot adopt a `wgpu::Buffer` that a `Buffer` is already on";
            return Err(Error::new(ErrorKind::InvalidInput, text));
        }
        Ok(adopted)
    }

    fn wgpu(&self) -> Result<&Wgpu> {
        (self.raw().backend() as &dyn Any).downcast_ref().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("`{self}` is not a device of wgpu's"))
        })
    }
}

impl Stream {
    /// Lends some buffers to other wgpu code, such as a render pass.
    ///
    /// `work` gets the device, its queue, and where each buffer lies in a `wgpu::Buffer`. What it submits
    /// before it returns is ordered as one command of Heddle's would be: it may read all the
    /// buffers, and write those borrowed mutably. An empty buffer cannot be lent.
    pub fn with_wgpu<const N: usize, R>(
        &self,
        buffers: [SourceArg; N],
        work: impl FnOnce(&wgpu::Device, &wgpu::Queue, [wgpu::BufferSlice; N]) -> R,
    ) -> Result<R> {
        let (device, args) = (self.device(), SourceArg::unwrap(&buffers));
        let backend = device.wgpu()?;
        if args.iter().any(|arg: &Arg| arg.bytes() == 0) {
            let text = "`with_wgpu` lends only buffers, and none that is empty";
            return Err(Error::new(ErrorKind::InvalidInput, text));
        }
        self.raw.with_queue("with_wgpu", args, |_| {
            let places: Vec<_> = args.iter().map(|arg| backend.find(arg.address())).collect();
            let slices = std::array::from_fn(|index| {
                let (buffer, start) = &places[index];
                buffer.slice(*start..start + args[index].bytes() as u64)
            });
            backend.lend(|device, queue| work(device, queue, slices))
        })?
    }
}
