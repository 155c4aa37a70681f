//! Recording what is enqueued on a stream, instead of running it.

use super::{Graph, Resources};
use crate::error::invalid;
use crate::memory::{Access, Use};
use crate::raw::Ownership;
use crate::sys::{self, out};
use crate::{Context, Kernel, Result, Stream, StreamOptions, lock};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

/// A capture in progress, shared by its first stream and that stream's forks.
#[derive(Default)]
pub struct Capture {
    /// Held to read while work is enqueued: a clone of a stream may outlive its capture, and work put
    /// on it then would run at once, with nobody keeping track.
    ended: RwLock<bool>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    resources: Resources,
    forks: Vec<Stream>,
    /// For each allocation, the streams that have used it and how.
    users: HashMap<usize, Vec<(Stream, Access)>>,
}

impl Graph {
    /// Records what `record` puts on a stream, without running it.
    ///
    /// Launches, copies between buffers, fills and foreign calls made [`using`](Stream::using)
    /// buffers can be recorded, and [`fork`](Stream::fork) starts a parallel branch. Allocating and
    /// waiting on the host are errors there; do those on another stream.
    ///
    /// ```no_run
    /// use heddle_driver::{Context, Graph};
    ///
    /// let context = Context::new(0)?;
    /// let stream = context.new_stream()?;
    /// let mut x = stream.zeros::<i32>(2)?;
    /// let graph = Graph::capture(&context, |stream| stream.fill(&mut x, 7))?;
    /// graph.instantiate()?.launch(&stream)?;
    /// assert_eq!(x.to_vec()?, [7, 7]);
    /// # Ok::<(), heddle_driver::Error>(())
    /// ```
    pub fn capture(context: &Context, record: impl FnOnce(&Stream) -> Result<()>) -> Result<Self> {
        let capture = Arc::new(Capture::default());
        let stream = Stream::create(context, StreamOptions::new(), Some(capture.clone()))?;
        context.capture_began();
        let _ended = crate::defer(|| context.capture_ended());
        // Relaxed, so that other streams stay usable meanwhile, on this thread too.
        let mode = sys::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live.
        context.call(|cu| unsafe { cu.cuStreamBeginCapture_v2(stream.as_raw(), mode) })?;
        let abandon = scopeguard::guard((), |()| drop(capture.end(&stream)));
        record(&stream)?;
        scopeguard::ScopeGuard::into_inner(abandon);
        capture.end(&stream)
    }
}

impl Capture {
    fn end(&self, stream: &Stream) -> Result<Graph> {
        *self.ended.write().unwrap_or_else(PoisonError::into_inner) = true;
        let State { resources, forks, users: _users } = std::mem::take(&mut *lock(&self.state));
        let joined = forks.iter().try_for_each(|fork| stream.wait_for(fork));
        // SAFETY: the stream is live, and the call writes one handle, which is then ours.
        let mut graph = unsafe {
            let end = |cu: &sys::Driver| out(|graph| cu.cuStreamEndCapture(stream.as_raw(), graph));
            Graph::from_raw(stream.context(), stream.context().call(end)?, Ownership::Owned)
        };
        graph.resources = resources;
        joined.map(|()| graph)
    }

    pub fn enqueue<'a, R>(
        &self,
        stream: &Stream,
        uses: impl Iterator<Item = Use<'a>>,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let _open = self.hold_open()?;
        for memory in uses {
            let mut state = lock(&self.state);
            state.resources.add_memory(memory);
            let users = state.users.entry(Arc::as_ptr(memory.allocation).addr()).or_default();
            for (user, access) in users.iter() {
                if user.id() != stream.id() && access.conflicts_with(memory.access) {
                    stream.wait_for(user)?;
                }
            }
            // Whoever waits for a write has also waited for everything that it waited for.
            users.retain(|(user, access)| {
                memory.access == Access::Read && (user.id(), *access) != (stream.id(), Access::Read)
            });
            users.push((stream.clone(), memory.access));
        }
        work()
    }

    pub fn keep(&self, kernel: &Kernel) {
        lock(&self.state).resources.add_kernel(kernel);
    }

    pub fn fork(&self, from: &Stream, branch: &Stream) -> Result<()> {
        let _open = self.hold_open()?;
        branch.wait_for(from)?;
        lock(&self.state).forks.push(branch.clone());
        Ok(())
    }

    fn hold_open(&self) -> Result<RwLockReadGuard<'_, bool>> {
        let ended = self.ended.read().unwrap_or_else(PoisonError::into_inner);
        if *ended { Err(invalid!("this stream's capture has ended")) } else { Ok(ended) }
    }
}
