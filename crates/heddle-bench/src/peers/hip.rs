//! The peers' CUDA C++ through hiprtc, which takes it as it is.

use std::cell::RefCell;

use anyhow::Result;
use heddle::{Buffer, Device, Grid, SourceKernel};

use super::{Backend, Launch, SourceArg};
use crate::cases::Bench;

enum Held {
    Buffer(Buffer<u8>),
    /// The bits of a scalar.
    Word(u32),
}

pub struct Bound {
    device: Device,
    kernel: SourceKernel,
    grid: Grid,
    args: RefCell<Vec<Held>>,
}

impl Bound {
    /// Compiles the kernel and uploads its buffers.
    ///
    /// # Safety
    /// As for [`Peer::new`](super::Peer::new).
    pub unsafe fn new(bench: &Bench, source: &str, launch: &Launch) -> Result<Self> {
        let device = bench.device.clone();
        let hold = |arg: &SourceArg| match *arg {
            SourceArg::Buffer(bytes) => device.upload(bytes).map(Held::Buffer),
            SourceArg::U32(value) => Ok(Held::Word(value)),
            SourceArg::F32(value) => Ok(Held::Word(value.to_bits())),
        };
        Ok(Self {
            args: RefCell::new(launch.args.iter().map(hold).collect::<Result<_, _>>()?),
            kernel: SourceKernel::cuda(&device, source, "peer")?,
            grid: Grid::groups(launch.groups, launch.group_size),
            device,
        })
    }
}

impl Backend for Bound {
    fn start(&self) -> Result<()> {
        let mut held = self.args.borrow_mut();
        let args = Vec::from_iter(held.iter_mut().map(|arg| match arg {
            Held::Buffer(buffer) => heddle::SourceArg::from(buffer),
            Held::Word(bits) => heddle::SourceArg::from(*bits),
        }));
        // SAFETY: `new`'s caller vouches for the kernel and its arguments.
        Ok(unsafe { self.kernel.launch(&self.device, self.grid, &args) }?)
    }

    fn wait(&self) -> Result<()> {
        Ok(self.device.sync()?)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        let held = self.args.borrow();
        let mut buffers = held.iter().filter_map(|arg| match arg {
            Held::Buffer(buffer) => Some(buffer),
            Held::Word(_) => None,
        });
        Ok(buffers.nth(index).expect("the launch has that buffer").to_vec()?)
    }
}
