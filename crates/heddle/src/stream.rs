//! Streams: commands in order.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use crate::{Buffer, Device, Pod, Result, View, ViewMut};

/// Runs commands in the order given, while the host goes on. Clones are the same stream.
///
/// Different streams may run at once. A command that uses a buffer waits by itself for any earlier
/// one that it conflicts with, so results are as if all had been given to one stream.
///
/// ```
/// let device = heddle::Device::best()?;
/// let (first, second) = (device.new_stream()?, device.new_stream()?);
/// let mut ones = first.filled(1000, 1u32)?;
/// let mut copy = second.zeros::<u32>(1000)?;
/// second.copy(&mut copy, &ones)?; // waits for the fill
/// first.fill(&mut ones, 2)?; // waits for the copy
/// assert_eq!(copy.to_vec()?, [1; 1000]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(crate) raw: heddle_runtime::Stream,
}

/// What a kernel can be launched on: a [`Stream`], or a [`Device`] for its default stream.
#[diagnostic::on_unimplemented(label = "a launch takes a `&Device` or a `&Stream` first")]
pub trait AsStream {
    /// The stream.
    fn as_stream(&self) -> &Stream;
}

impl AsStream for Stream {
    #[inline]
    fn as_stream(&self) -> &Stream {
        self
    }
}

impl AsStream for Device {
    #[inline]
    fn as_stream(&self) -> &Stream {
        &self.stream
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<S: AsStream + ?Sized> AsStream for $pointer {
            #[inline]
            fn as_stream(&self) -> &Stream {
                (**self).as_stream()
            }
        }
    )*};
}

pointers!(&S, &mut S, Box<S>, Rc<S>, Arc<S>);

impl Stream {
    /// The device that it runs on.
    pub fn device(&self) -> Device {
        Device::wrap(self.raw.device())
    }

    /// A new buffer that holds a copy of `items`.
    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer<T>> {
        self.raw.upload(items).map(Buffer::wrap)
    }

    /// A new buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.filled(len, T::zeroed())
    }

    /// A new buffer of `len` copies of `item`.
    pub fn filled<T: Pod>(&self, len: usize, item: T) -> Result<Buffer<T>> {
        self.raw.filled(len, bytemuck::bytes_of(&item)).map(Buffer::wrap)
    }

    /// Replaces the contents of `to` with as many `items`.
    ///
    /// Up to 64 KiB are queued. For more, the host waits for the commands that use `to`, and for
    /// the transfer, while other commands go on.
    pub fn write<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, items: &[T]) -> Result<()> {
        self.raw.write(to.into().raw, bytemuck::cast_slice(items))
    }

    /// Sets every item of `to`.
    pub fn fill<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, item: T) -> Result<()> {
        self.raw.fill(to.into().raw, bytemuck::bytes_of(&item))
    }

    /// Replaces the contents of `to` with those of `from`, which has the same length. If `from`
    /// is on another device, the host waits for the copy.
    pub fn copy<'a, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: impl Into<View<'a, T>>,
    ) -> Result<()> {
        self.raw.copy(to.into().raw, from.into().raw)
    }

    /// Waits for its commands, and fails with their oldest fault that has not yet been reported.
    pub fn sync(&self) -> Result<()> {
        self.raw.sync()
    }

    /// Like [`sync`](Self::sync), without blocking the thread. Any executor will do.
    pub async fn sync_async(&self) -> Result<()> {
        self.raw.sync_async().await
    }

    /// Starts the commands that `wgpu` has held back to make a batch, and does not wait for them.
    /// Other devices start each command as it comes.
    pub fn flush(&self) -> Result<()> {
        self.raw.flush()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} of {})", self.raw.number(), self.device())
    }
}
