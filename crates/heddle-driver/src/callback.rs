//! Host code that runs in stream order, and futures built on it.
//!
//! The driver runs callbacks on its own thread, which must not call the driver. Safe code can still
//! try, if only by dropping a buffer. So that thread is marked: calls on it fail, and drops move to
//! another thread.

use crate::error::invalid;
use crate::{Context, Error, ErrorCode, Event, Result, Stream, lock, sys};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::task::{self, Poll, Waker};
use std::{cell::Cell, ffi::c_void, pin::Pin};

thread_local! {
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

#[inline]
pub fn refuse_inside() -> Result<()> {
    match INSIDE.get() {
        true => Err(invalid!("a host callback may not call CUDA")),
        false => Ok(()),
    }
}

/// Runs `work` now, or on a new thread if this one is in a callback.
pub fn outside(work: impl FnOnce() + Send + 'static) {
    match INSIDE.get() {
        true => drop(std::thread::Builder::new().spawn(work)),
        false => work(),
    }
}

/// Runs a user's callback. A panic has been printed by the panic hook, and must not unwind into C.
pub fn run(callback: impl FnOnce()) {
    let outer = INSIDE.replace(true);
    std::mem::forget(catch_unwind(AssertUnwindSafe(callback)));
    INSIDE.set(outer);
}

type Callback = (Context, Box<dyn FnOnce(Result<()>) + Send>);

unsafe extern "C" fn trampoline(_: sys::CUstream, status: sys::CUresult, data: *mut c_void) {
    // SAFETY: `data` is the box that `on_completion` gave up, and the driver calls back once.
    let (context, callback) = *unsafe { Box::from_raw(data.cast::<Callback>()) };
    run(|| {
        callback(match status {
            sys::CUDA_SUCCESS => Ok(()),
            _ => {
                Err(context
                    .note(Error::Driver { call: "work on a stream", code: ErrorCode(status) }))
            }
        })
    });
}

impl Stream {
    /// Calls `callback` on a driver thread once the work now on the stream has ended, with the
    /// outcome of that work. Later work on the stream waits for it to return.
    ///
    /// CUDA calls made inside it fail. It may drop anything.
    pub fn on_completion(&self, callback: impl FnOnce(Result<()>) + Send + 'static) -> Result<()> {
        self.refuse_capture("a one-time callback")?;
        let data: *mut Callback =
            Box::into_raw(Box::new((self.context().clone(), Box::new(callback) as _)));
        // Unlike `cuLaunchHostFunc`, this calls back after a failure too, so no future hangs.
        // SAFETY: the stream is live, and the trampoline takes over `data`.
        let added = self.context().call(|cu| unsafe {
            cu.cuStreamAddCallback(self.as_raw(), Some(trampoline), data.cast(), 0)
        });
        // SAFETY: the driver refused the callback, so `data` is still ours.
        added.inspect_err(|_| drop(unsafe { Box::from_raw(data) }))
    }

    /// A future that is ready once the work now on the stream has ended. It suits any executor.
    pub fn completion(&self) -> Completion {
        let state = Arc::new(Mutex::new(Progress::default()));
        let shared = state.clone();
        let added = self.on_completion(move |outcome| {
            let waker = {
                let mut progress = lock(&shared);
                progress.outcome = Some(outcome);
                progress.waker.take()
            };
            waker.into_iter().for_each(Waker::wake);
        });
        added.map_or_else(Completion::failed, |()| Completion(state))
    }
}

impl Event {
    /// A future that is ready once the work that the event last recorded has ended.
    pub fn completion(&self) -> Completion {
        let waiting =
            self.context().new_stream().and_then(|stream| stream.wait(self).map(|()| stream));
        waiting.map_or_else(Completion::failed, |stream| stream.completion())
    }
}

/// The end of some work on a device, as a future. Dropping it cancels nothing.
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Completion(Arc<Mutex<Progress>>);

#[derive(Debug, Default)]
struct Progress {
    outcome: Option<Result<()>>,
    waker: Option<Waker>,
}

impl Completion {
    fn failed(error: Error) -> Self {
        Self(Arc::new(Mutex::new(Progress { outcome: Some(Err(error)), waker: None })))
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Result<()>> {
        let mut progress = lock(&self.0);
        if let Some(outcome) = &progress.outcome {
            return Poll::Ready(outcome.clone());
        }
        progress.waker = Some(task.waker().clone());
        Poll::Pending
    }
}
