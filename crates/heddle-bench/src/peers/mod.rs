//! The peers: libraries, and kernels in the device's usual language, OpenCL C, CUDA C++ or WGSL.

pub mod blas;
pub mod cublas;
pub mod cuda;
mod hip;
mod opencl;
pub mod python;
pub mod torch;
pub mod torch_ops;
pub mod wgsl;

use std::fmt;

use anyhow::Result;
use bytemuck::Pod;

use crate::cases::Bench;
use crate::timing::{self, Side};

/// An argument of a peer's kernel.
#[derive(Clone, Copy)]
pub enum SourceArg<'a> {
    /// A buffer with these contents.
    Buffer(&'a [u8]),
    U32(u32),
    F32(f32),
}

impl<'a> SourceArg<'a> {
    pub fn buffer<T: Pod>(contents: &'a [T]) -> Self {
        SourceArg::Buffer(bytemuck::cast_slice(contents))
    }
}

/// A launch of the kernel named `peer` in some source.
pub struct Launch<'a> {
    pub groups: [usize; 2],
    pub group_size: [usize; 2],
    pub args: &'a [SourceArg<'a>],
}

pub trait Backend {
    fn start(&self) -> Result<()>;
    fn wait(&self) -> Result<()>;
    /// The contents of the launch's buffer number `index`, once the queued runs have ended.
    fn read(&self, index: usize) -> Result<Vec<u8>>;
}

/// A peer's kernel, compiled and bound to its arguments.
pub struct Peer {
    pub name: &'static str,
    backend: Box<dyn Backend>,
}

impl Peer {
    /// Compiles whichever source suits the device, and runs it once.
    ///
    /// # Safety
    /// The arguments must match the kernel's parameters, and it must stay inside its buffers.
    pub unsafe fn new(bench: &Bench, opencl: &str, cuda: &str, launch: &Launch) -> Result<Self> {
        if bench.takes_cuda() {
            // SAFETY: the caller's promise.
            return unsafe { Self::cuda(bench, cuda, launch) };
        }
        Self { name: "PoCL", backend: Box::new(opencl::Bound::new(opencl, launch)?) }.started()
    }

    /// Compiles CUDA C++, and runs it once.
    ///
    /// # Safety
    /// As for [`Peer::new`].
    pub unsafe fn cuda(bench: &Bench, source: &str, launch: &Launch) -> Result<Self> {
        // SAFETY: the caller's promise.
        let backend: Box<dyn Backend> = unsafe {
            match bench.is_cuda() {
                true => Box::new(cuda::Bound::new(bench, source, launch)?),
                false => Box::new(hip::Bound::new(bench, source, launch)?),
            }
        };
        Self { name: "CUDA C++", backend }.started()
    }

    /// Compiles WGSL, and runs it once.
    ///
    /// # Safety
    /// As for [`Peer::new`].
    pub unsafe fn wgsl(bench: &Bench, source: &str, launch: &Launch) -> Result<Self> {
        // SAFETY: the caller's promise.
        let backend = Box::new(unsafe { wgsl::Bound::new(bench, source, launch)? });
        Self { name: wgsl::NAME, backend }.started()
    }

    fn started(self) -> Result<Self> {
        self.backend.start()?;
        Ok(self)
    }

    /// The contents of the launch's buffer number `index`.
    pub fn read<T: Pod>(&self, index: usize) -> Result<Vec<T>> {
        Ok(bytemuck::pod_collect_to_vec(&self.backend.read(index)?))
    }

    pub fn side(&self) -> impl Side {
        timing::queued(|| self.backend.start(), || self.backend.wait())
    }
}

/// What a case lacks, and the remedy. Unless it was asked for by name, that only skips the case.
#[derive(Debug)]
pub struct Missing(pub &'static str, pub &'static str);

const SUPPLIED: &str = "`cargo xtask bench` supplies it";

impl Missing {
    pub fn tool(name: &'static str) -> Self {
        Self(name, SUPPLIED)
    }

    pub fn is_tool(&self) -> bool {
        self.1 == SUPPLIED
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is missing; {}", self.0, self.1)
    }
}

impl std::error::Error for Missing {}
