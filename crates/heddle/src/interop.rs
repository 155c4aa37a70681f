//! Sharing memory with other libraries.

use heddle_runtime::Arg;

use crate::{Buffer, Device, Error, ErrorKind, Pod, Result, SourceArg};
#[cfg(feature = "cuda")]
use crate::{Stream, driver};

#[cfg(feature = "cuda")]
impl Stream {
    /// Lends this stream and some buffers to other CUDA code, such as cuBLAS or [`driver`].
    ///
    /// `work` gets the CUDA stream and each buffer's address, and runs with the device's primary
    /// context current. What it puts on that stream before it returns is ordered as one command of
    /// Heddle's would be: it may read all the buffers, and write those borrowed mutably. Poison
    /// passes from the first to the second.
    ///
    /// ```no_run
    /// use heddle::{SourceArg, Device};
    ///
    /// let device = Device::open("cuda")?;
    /// let mut bytes = device.zeros::<u8>(4)?;
    /// device.stream().with_cuda([SourceArg::from(&mut bytes)], |stream, [address]| {
    ///     // SAFETY: the buffer has four bytes, and is lent for writing.
    ///     unsafe { stream.fill_raw(address, &[7], 4) }
    /// })??;
    /// assert_eq!(bytes.to_vec()?, [7; 4]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_cuda<const N: usize, R>(
        &self,
        buffers: [SourceArg; N],
        work: impl FnOnce(&driver::Stream, [u64; N]) -> R,
    ) -> Result<R> {
        let addresses = addresses("with_cuda", &buffers)?;
        self.raw.with_queue("with_cuda", SourceArg::unwrap(&buffers), |queue| {
            let Some(stream) = heddle_cuda::stream_of(queue) else {
                let text = format!("`{}` has no CUDA stream to lend", self.device());
                return Err(Error::new(ErrorKind::Unsupported, text));
            };
            let work = || work(&stream, addresses);
            stream.context().with_current(work).map_err(heddle_cuda::from_driver)
        })?
    }
}

impl Device {
    /// Lends buffers of `cpu` or `check` to host code, such as a BLAS, with no copy.
    ///
    /// It waits for the commands that use them, and fails if any is poisoned. Until `work`
    /// returns, it may read through all the pointers, and write through those of buffers that are
    /// borrowed mutably.
    ///
    /// ```
    /// use heddle::{SourceArg, Device};
    ///
    /// let device = Device::open("check")?;
    /// let mut numbers = device.upload(&[3u32, 1, 2])?;
    /// device.with_host([SourceArg::from(&mut numbers)], |[first]| {
    ///     // SAFETY: the buffer has three `u32`s, and is lent for writing.
    ///     unsafe { std::slice::from_raw_parts_mut(first.cast::<u32>(), 3) }.sort();
    /// })?;
    /// assert_eq!(numbers.to_vec()?, [1, 2, 3]);
    /// # assert!(device.with_host([SourceArg::from(3u32)], drop).is_err());
    /// # Ok::<(), heddle::Error>(())
    /// ```
    pub fn with_host<const N: usize, R>(
        &self,
        buffers: [SourceArg; N],
        work: impl FnOnce([*mut u8; N]) -> R,
    ) -> Result<R> {
        let pointer = |address| std::ptr::with_exposed_provenance_mut(address as usize);
        let pointers = addresses("with_host", &buffers)?.map(pointer);
        self.raw().with_host(SourceArg::unwrap(&buffers), || work(pointers))
    }

    /// A buffer on memory that other code allocated, with no copy. `address` is a `CUdeviceptr`
    /// on `cuda`, and a pointer on `cpu` and `check`.
    ///
    /// Dropping the buffer, or the last graph that uses it, waits for the commands that use it and
    /// then drops `owner`. The memory does not count in [`Device::memory_stats`].
    ///
    /// # Safety
    /// `address` points to `len` initialised items that this device can read and write, and the
    /// work that wrote them has ended. Until `owner` is dropped they stay valid, and are used only
    /// through the buffer.
    pub unsafe fn adopt<T: Pod>(
        &self,
        address: u64,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        let layout = (size_of::<T>(), align_of::<T>());
        // SAFETY: the caller's promise.
        unsafe { self.raw().adopt(address, len, layout, Box::new(owner)) }.map(Buffer::wrap)
    }
}

fn addresses<const N: usize>(lender: &str, buffers: &[SourceArg; N]) -> Result<[u64; N]> {
    let args = SourceArg::unwrap(buffers);
    if args.iter().any(|arg| matches!(arg, Arg::Scalar { .. })) {
        let text = format!("`{lender}` lends only buffers, and was given a number");
        return Err(Error::new(ErrorKind::InvalidInput, text));
    }
    Ok(std::array::from_fn(|index| args[index].address()))
}
