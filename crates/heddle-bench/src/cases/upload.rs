//! Copying an ordinary slice to the GPU.

use std::ffi::{c_int, c_void};

use anyhow::Result;
use heddle_driver::raw::CUdeviceptr;

use super::Bench;
use crate::peers::cuda;
use crate::report::Row;
use crate::{data, timing};

type CopyToDevice = unsafe extern "C" fn(CUdeviceptr, *const c_void, usize) -> c_int;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let bytes = data::bytes(1, bench.size(1 << 30, 1 << 20));
    let device = &bench.device;
    data::check_equal("Heddle", &device.upload(&bytes)?.to_vec()?, &bytes)?;
    // Heddle's time includes taking a buffer from its pool. The peer's buffer is ready.
    let ours = || {
        timing::seconds(|| {
            let _buffer = device.upload(&bytes)?;
            Ok(device.sync()?)
        })
    };

    let context = cuda::context(bench)?;
    let buffer = context.new_stream()?.alloc::<u8>(bytes.len())?;
    context.sync()?;
    // SAFETY: `CopyToDevice` is that function's signature.
    let copy: CopyToDevice = unsafe { cuda::function("cuMemcpyHtoD")? };
    let theirs = || {
        timing::seconds(|| {
            // SAFETY: the buffer is as long as the slice, and the copy is waited for.
            let copy = || unsafe { copy(buffer.as_raw(), bytes.as_ptr().cast(), bytes.len()) };
            cuda::check(context.with_current(copy)?)?;
            Ok(context.sync()?)
        })
    };
    theirs()?;
    data::check_equal("the peer", &buffer.to_vec()?, &bytes)?;

    Ok(vec![Row::new("pageable cuMemcpy", bench.race(ours, theirs)?, 1.5)])
}
