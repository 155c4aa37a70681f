//! Events: marks in a stream, to wait for and to time.

use crate::error::{invalid, readiness};
use crate::raw::Ownership;
use crate::sys::{self, Handle, out};
use crate::{Context, Result, Stream};
use std::time::Duration;

/// A mark in a stream. One that was never recorded counts as done.
#[derive(Debug)]
pub struct Event {
    context: Context,
    handle: Handle<sys::CUevent_st>,
    ownership: Ownership,
}

/// How to make an [`Event`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct EventOptions {
    timing: bool,
    sleep: bool,
    interprocess: bool,
}

impl EventOptions {
    /// The cheapest kind of event: no timing, and waits that spin.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the event notes the time, for [`Event::since`].
    pub fn timing(self, timing: bool) -> Self {
        Self { timing, ..self }
    }

    /// Whether a thread that waits for the event sleeps rather than spins.
    pub fn blocking_sync(self, sleep: bool) -> Self {
        Self { sleep, ..self }
    }

    /// Whether another process may open the event. Such an event cannot be timed.
    pub fn interprocess(self, interprocess: bool) -> Self {
        Self { interprocess, ..self }
    }
}

impl Context {
    /// A new event, without timing.
    pub fn new_event(&self) -> Result<Event> {
        self.new_event_with(EventOptions::new())
    }

    /// A new event with options.
    pub fn new_event_with(&self, options: EventOptions) -> Result<Event> {
        if options.timing && options.interprocess {
            return Err(invalid!("an event that other processes may open cannot be timed"));
        }
        let flags = (u32::from(!options.timing) * sys::CU_EVENT_DISABLE_TIMING)
            | (u32::from(options.sleep) * sys::CU_EVENT_BLOCKING_SYNC)
            | (u32::from(options.interprocess) * sys::CU_EVENT_INTERPROCESS);
        // SAFETY: the call writes one handle, which is then ours.
        unsafe {
            let handle = self.call(|cu| out(|handle| cu.cuEventCreate(handle, flags)))?;
            Ok(Event::from_raw(self, handle, Ownership::Owned))
        }
    }
}

impl Event {
    /// Adopts an event that other code made.
    ///
    /// # Safety
    /// `handle` belongs to `context`, stays valid as long as the result, and was not last recorded
    /// in a capture.
    pub unsafe fn from_raw(context: &Context, handle: sys::CUevent, ownership: Ownership) -> Self {
        Self { context: context.clone(), handle: Handle(handle), ownership }
    }

    /// The driver's handle, which is also a `cudaEvent_t`.
    pub fn as_raw(&self) -> sys::CUevent {
        self.handle.get()
    }

    /// The context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Marks the work now on `stream`, in place of any earlier mark.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        // A stream that waited for such an event would be drawn into the capture unseen.
        stream.refuse_capture("recording an event (use `wait_for`)")?;
        self.record_unchecked(stream)
    }

    pub(crate) fn record_unchecked(&self, stream: &Stream) -> Result<()> {
        if *stream.context() != self.context {
            return Err(invalid!("an event can be recorded only on a stream of its own context"));
        }
        // SAFETY: both handles are live.
        self.context.call(|cu| unsafe { cu.cuEventRecord(self.as_raw(), stream.as_raw()) })
    }

    /// Waits until the marked work has ended.
    pub fn sync(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.context.call(|cu| unsafe { cu.cuEventSynchronize(self.as_raw()) })
    }

    /// Whether the marked work has ended.
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is live.
        readiness(self.context.call(|cu| unsafe { cu.cuEventQuery(self.as_raw()) }))
    }

    /// Waits for both events, and gives the device's time from `start` to this one, or zero if this
    /// one came first. The resolution is about half a microsecond.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        start.sync()?;
        self.sync()?;
        // SAFETY: both events are live, and the call writes one float.
        let milliseconds = self.context.call(|cu| unsafe {
            out(|time| cu.cuEventElapsedTime(time, start.as_raw(), self.as_raw()))
        });
        match milliseconds {
            Ok(time) => Ok(Duration::try_from_secs_f64(f64::from(time) / 1e3).unwrap_or_default()),
            Err(error) if error.is(sys::CUDA_ERROR_INVALID_HANDLE) => {
                Err(invalid!("both events must be made with timing, and recorded, on one device"))
            }
            Err(error) => Err(error),
        }
    }
}

impl Stream {
    /// The device's time for the work that `enqueue` puts on this stream. Waits for that work.
    pub fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let timer = || self.context().new_event_with(EventOptions::new().timing(true));
        let (start, end) = (timer()?, timer()?);
        start.record(self)?;
        enqueue()?;
        end.record(self)?;
        end.since(&start)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let handle = self.handle;
        if self.ownership == Ownership::Owned {
            // SAFETY: this is the last use of the handle; the driver lets pending waits finish.
            self.context.release(move |cu| unsafe { cu.cuEventDestroy_v2(handle.get()) });
        }
    }
}
