//! Streams: queues of work that run in order.

use crate::error::{invalid, readiness};
use crate::graph::Capture;
use crate::memory::Use;
use crate::raw::Ownership;
use crate::sys::{self, Handle, out};
use crate::{Context, Event, Result};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, ops::RangeInclusive};

/// A queue of work that runs in order. Clones refer to the same stream.
///
/// Work on different streams may overlap, except where it shares a [`Buffer`](crate::Buffer) that
/// one side writes: then the later waits for the earlier. Dropping a stream does not wait.
#[derive(Clone)]
pub struct Stream(Arc<Shared>);

struct Shared {
    context: Context,
    handle: Handle<sys::CUstream_st>,
    id: u64,
    ownership: Ownership,
    capture: Option<Arc<Capture>>,
}

/// How to make a [`Stream`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct StreamOptions {
    priority: i32,
    blocking: bool,
}

impl StreamOptions {
    /// The usual priority, and no tie to the legacy default stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lower numbers run first. It must lie in [`Context::stream_priorities`].
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Whether the stream and the legacy default stream wait for each other.
    pub fn blocking(self, blocking: bool) -> Self {
        Self { blocking, ..self }
    }
}

fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

impl Context {
    /// A new stream.
    pub fn new_stream(&self) -> Result<Stream> {
        self.new_stream_with(StreamOptions::new())
    }

    /// A new stream with options.
    pub fn new_stream_with(&self, options: StreamOptions) -> Result<Stream> {
        Stream::create(self, options, None)
    }

    /// The legacy default stream, which is stream 0 in most other code.
    pub fn legacy_stream(&self) -> Stream {
        Stream::wrap(self, sys::CU_STREAM_LEGACY, Ownership::Borrowed, None)
    }

    /// The default stream of whichever thread uses the result.
    pub fn per_thread_stream(&self) -> Stream {
        Stream::wrap(self, sys::CU_STREAM_PER_THREAD, Ownership::Borrowed, None)
    }

    /// The priorities that streams may have, from the most urgent to the least.
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let (mut least, mut greatest) = (0, 0);
        // SAFETY: the call writes two integers.
        self.call(|cu| unsafe { cu.cuCtxGetStreamPriorityRange(&mut least, &mut greatest) })?;
        Ok(greatest..=least)
    }
}

impl Stream {
    pub(crate) fn create(
        context: &Context,
        StreamOptions { priority, blocking }: StreamOptions,
        capture: Option<Arc<Capture>>,
    ) -> Result<Self> {
        let range = context.stream_priorities()?;
        if !range.contains(&priority) {
            return Err(invalid!("stream priority {priority} is outside the device's {range:?}"));
        }
        let flags = if blocking { 0 } else { sys::CU_STREAM_NON_BLOCKING };
        // SAFETY: the call writes one handle.
        let handle = context.call(|cu| unsafe {
            out(|handle| cu.cuStreamCreateWithPriority(handle, flags, priority))
        })?;
        Ok(Self::wrap(context, handle, Ownership::Owned, capture))
    }

    fn wrap(
        context: &Context,
        handle: sys::CUstream,
        ownership: Ownership,
        capture: Option<Arc<Capture>>,
    ) -> Self {
        let (context, handle) = (context.clone(), Handle(handle));
        Self(Arc::new(Shared { context, handle, id: fresh_id(), ownership, capture }))
    }

    /// Adopts a stream that other code made. Null is the legacy default stream.
    ///
    /// # Safety
    /// `handle` belongs to `context`, and stays valid as long as the result, its clones and the
    /// buffers allocated on it. Other code does not capture on it while this crate uses it, except
    /// through the `_raw` methods.
    pub unsafe fn from_raw(context: &Context, handle: sys::CUstream, ownership: Ownership) -> Self {
        match handle.is_null() {
            true => context.legacy_stream(),
            false => Self::wrap(context, handle, ownership, None),
        }
    }

    /// The driver's handle, which is also a `cudaStream_t`.
    #[inline]
    pub fn as_raw(&self) -> sys::CUstream {
        self.0.handle.get()
    }

    /// The context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The priority. Lower numbers run first.
    pub fn priority(&self) -> Result<i32> {
        // SAFETY: the stream is live, and the call writes one integer.
        self.context()
            .call(|cu| out(|value| unsafe { cu.cuStreamGetPriority(self.as_raw(), value) }))
    }

    /// A number that no other stream of the process has had or will have, unlike its handle.
    #[doc(hidden)] // For heddle-python.
    pub fn unique_id(&self) -> Result<u64> {
        // SAFETY: the stream is live, and the call writes one integer.
        self.context().call(|cu| out(|id| unsafe { cu.cuStreamGetId(self.as_raw(), id) }))
    }

    /// Whether its work goes into a graph, by this crate's capture or by other code's.
    #[doc(hidden)] // For heddle-python.
    pub fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is live, and the call writes one integer.
        let status = self
            .context()
            .call(|cu| out(|status| unsafe { cu.cuStreamIsCapturing(self.as_raw(), status) }));
        Ok(status? != 0)
    }

    /// Waits until the stream's work has ended, and reports any failure of it.
    pub fn sync(&self) -> Result<()> {
        self.refuse_capture("waiting on the host")?;
        // SAFETY: the stream is live.
        self.context().call(|cu| unsafe { cu.cuStreamSynchronize(self.as_raw()) })
    }

    /// Whether the stream's work has ended.
    pub fn is_done(&self) -> Result<bool> {
        self.refuse_capture("asking for progress")?;
        // SAFETY: the stream is live.
        readiness(self.context().call(|cu| unsafe { cu.cuStreamQuery(self.as_raw()) }))
    }

    /// A new event that marks the work now on the stream.
    pub fn event(&self) -> Result<Event> {
        let event = self.context().new_event()?;
        event.record(self)?;
        Ok(event)
    }

    /// Makes later work on this stream wait for `event`, which may be of another device.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.refuse_capture("waiting for an event (use `wait_for`)")?;
        self.wait_unchecked(event)
    }

    fn wait_unchecked(&self, event: &Event) -> Result<()> {
        // SAFETY: both handles are live.
        self.context().call(|cu| unsafe { cu.cuStreamWaitEvent(self.as_raw(), event.as_raw(), 0) })
    }

    /// Makes later work on this stream wait for the work now on `other`.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        if self.capture().map(Arc::as_ptr) != other.capture().map(Arc::as_ptr) {
            return Err(invalid!(
                "a stream in a capture can wait only for one in the same capture"
            ));
        }
        let event = other.context().new_event()?;
        event.record_unchecked(other)?;
        self.wait_unchecked(&event)
    }

    /// A new stream whose work starts after the work now on this one. In a
    /// [capture](crate::Graph::capture) it is a parallel branch, and is joined when that ends.
    pub fn fork(&self) -> Result<Self> {
        let branch = Self::create(self.context(), StreamOptions::new(), self.capture().cloned())?;
        match self.capture() {
            Some(capture) => capture.fork(self, &branch)?,
            None => branch.wait_for(self)?,
        }
        Ok(branch)
    }

    /// Runs `work`, which puts something on this stream that makes these uses of memory.
    #[inline]
    pub(crate) fn enqueue<'a, R>(
        &self,
        uses: impl Iterator<Item = Use<'a>> + Clone,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        if let Some(capture) = self.capture() {
            return capture.enqueue(self, uses, work);
        }
        uses.clone().try_for_each(|memory| memory.begin(self))?;
        // Work that failed or panicked may have been enqueued in part.
        let _end = crate::defer(|| uses.for_each(|memory| memory.end(self)));
        work()
    }

    /// Tells streams apart. The per-thread stream is another one on each thread, so it takes a new
    /// identity for each use, and is never assumed to be in order with anything.
    #[inline]
    pub(crate) fn id(&self) -> u64 {
        if self.is_per_thread() { fresh_id() } else { self.0.id }
    }

    #[inline]
    pub(crate) fn is_per_thread(&self) -> bool {
        self.as_raw() == sys::CU_STREAM_PER_THREAD
    }

    #[inline]
    pub(crate) fn capture(&self) -> Option<&Arc<Capture>> {
        self.0.capture.as_ref()
    }

    pub(crate) fn refuse_capture(&self, action: &str) -> Result<()> {
        match self.capture() {
            Some(_) => Err(invalid!("{action} cannot be captured in a graph")),
            None => Ok(()),
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let handle = self.handle;
        if self.ownership == Ownership::Owned {
            // SAFETY: this is the last use of the handle; the driver lets pending work finish.
            self.context.release(move |cu| unsafe { cu.cuStreamDestroy_v2(handle.get()) });
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let device = self.context().device().index();
        f.debug_struct("Stream").field("device", &device).field("handle", &self.as_raw()).finish()
    }
}
