//! CUDA C++ through NVRTC, and the driver's own functions with nothing around them.

use std::ffi::{c_int, c_uint, c_void};
use std::{mem, ptr};

use anyhow::{Result, ensure};
use heddle_driver::raw::{self, CUdeviceptr, CUfunction, CUstream};
use heddle_driver::{Buffer, CompileOptions, Context, Kernel, Program, Stream, Version};

use super::{Backend, Launch, SourceArg};
use crate::cases::Bench;

/// The context of the GPU that Heddle runs on.
pub fn context(bench: &Bench) -> Result<Context> {
    let index = bench.name.split_once(':').map_or(Ok(0), |(_, index)| index.parse())?;
    Ok(Context::new(index)?)
}

/// Finds a function of the driver.
///
/// # Safety
/// `F` must be a pointer to a function with its signature as of CUDA 12.0.
pub unsafe fn function<F: Copy>(name: &str) -> Result<F> {
    let address = raw::function(name, Version { major: 12, minor: 0 })?;
    // SAFETY: the caller's promise.
    Ok(unsafe { mem::transmute_copy(&address) })
}

/// Checks what such a function returned.
pub fn check(status: c_int) -> Result<()> {
    ensure!(status == 0, "the driver returned error {status}");
    Ok(())
}

#[rustfmt::skip]
type LaunchKernel = unsafe extern "C" fn(
    CUfunction, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, CUstream,
    *const *const c_void, *const *const c_void,
) -> c_int;

pub struct Bound {
    pub stream: Stream,
    kernel: Kernel,
    buffers: Vec<Buffer<u8>>,
    /// Each argument, at the start of eight bytes. `params` points into it.
    _values: Vec<CUdeviceptr>,
    params: Vec<*const c_void>,
    shape: [[c_uint; 2]; 2],
    launch_kernel: LaunchKernel,
}

impl Bound {
    /// Compiles the kernel and uploads its buffers.
    ///
    /// # Safety
    /// As for [`Peer::new`](super::Peer::new).
    pub unsafe fn new(bench: &Bench, source: &str, launch: &Launch) -> Result<Self> {
        let context = context(bench)?;
        let code = Program::new(source).compile(&CompileOptions::new(context.device().arch()?))?;
        let (kernel, stream) = (context.load(&code)?.kernel("peer")?, context.new_stream()?);

        let (mut buffers, mut values) = (Vec::new(), Vec::new());
        for arg in launch.args {
            values.push(match *arg {
                SourceArg::Buffer(bytes) => buffers.push_mut(stream.upload(bytes)?).as_raw(),
                SourceArg::U32(value) => value.into(),
                SourceArg::F32(value) => value.to_bits().into(),
            });
        }
        stream.sync()?;
        let params = values.iter().map(|value| ptr::from_ref(value).cast()).collect();
        let shape = [launch.groups, launch.group_size].map(|axes| axes.map(|n| n as c_uint));
        // SAFETY: `LaunchKernel` is that function's signature.
        let launch_kernel = unsafe { function("cuLaunchKernel")? };
        Ok(Self { stream, kernel, buffers, _values: values, params, shape, launch_kernel })
    }

    /// One call of `cuLaunchKernel`. The caller has made the context current.
    #[inline]
    pub fn launch_on(&self, stream: CUstream) -> Result<()> {
        let [[gx, gy], [bx, by]] = self.shape;
        let (kernel, params) = (self.kernel.as_raw(), self.params.as_ptr());
        // SAFETY: `new`'s caller vouches for the kernel, and `Drop` waits before buffers are freed.
        check(unsafe {
            (self.launch_kernel)(kernel, gx, gy, 1, bx, by, 1, 0, stream, params, ptr::null())
        })
    }
}

impl Backend for Bound {
    fn start(&self) -> Result<()> {
        self.stream.context().with_current(|| self.launch_on(self.stream.as_raw()))?
    }

    fn wait(&self) -> Result<()> {
        Ok(self.stream.sync()?)
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        self.wait()?;
        Ok(self.buffers[index].to_vec()?)
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        // The buffers know nothing of bare launches.
        let _ = self.wait();
    }
}
