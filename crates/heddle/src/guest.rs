//! What heddle-python needs to run on its caller's thread or stream, and on its caller's memory.

pub use heddle_runtime::host::STACK_BYTES;

use crate::{Device, Result, Stream, View, ViewMut};

/// The typed form of [`heddle_runtime::Guest`], which documents it.
pub struct Guest {
    pub raw: heddle_runtime::Guest,
    stream: Stream,
}

impl Guest {
    pub fn new(device: &Device) -> Result<Self> {
        let raw = device.raw().guest()?;
        Ok(Self { stream: Stream { raw: raw.stream().clone() }, raw })
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// # Safety
    /// As for [`heddle_runtime::Guest::slice`].
    pub unsafe fn view<T>(&self, address: u64, len: usize) -> View<'_, T> {
        // SAFETY: the caller's promise.
        View::wrap(*unsafe { self.raw.slice(address, len, size_of::<T>()) })
    }

    /// # Safety
    /// As for [`heddle_runtime::Guest::slice`]. No other view of the visit overlaps it.
    pub unsafe fn view_mut<T>(&self, address: u64, len: usize) -> ViewMut<'_, T> {
        // SAFETY: the caller's promise.
        ViewMut::wrap(unsafe { self.raw.slice(address, len, size_of::<T>()) })
    }

    /// Sends the commands of later visits to `stream`, after those so far.
    ///
    /// # Safety
    /// The stream is in this device's context, and is not the per-thread one. It lives during those
    /// visits, and for ever if one of them is left unmarked.
    #[cfg(feature = "cuda")]
    pub unsafe fn move_to(&self, stream: crate::driver::Stream) -> Result<()> {
        self.raw.relocate(|queue, last| heddle_cuda::move_queue(queue, stream, last))
    }
}
