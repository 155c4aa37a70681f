//! An in-order queue with a thread of its own.
//!
//! Waking a thread takes far longer than a small kernel does, so both the worker and those who
//! wait for it poll for a moment before they sleep.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{hint, mem, ptr, slice, thread};

use parking_lot::{Condvar, Mutex};

use super::{STACK_BYTES, pointer, program};
use crate::backend::{
    Address, Command, MAX_IN_FLIGHT, Marker, Module, Queue, RawArg, Recycler, Report, Reported,
    Shape, Ticket,
};
use crate::{Error, ErrorKind, Result};

/// How long a thread polls before it sleeps.
const POLL: Duration = Duration::from_micros(50);

pub(super) struct HostQueue {
    shared: Arc<Shared>,
    markers: Recycler<HostMarker>,
    /// It has no thread: whoever gives it a job runs that, and its counters stay at 0.
    is_immediate: bool,
}

#[derive(Default)]
struct Shared {
    waiting: Mutex<Batch>,
    queued: Counter,
    finished: Counter,
    reports: Mutex<Vec<Reported>>,
}

/// Jobs and their data. The worker swaps a full batch for its empty one, so that a warm queue
/// never allocates.
struct Batch {
    jobs: Vec<Job>,
    args: Vec<RawArg>,
    bytes: Vec<u8>,
}

impl Default for Batch {
    /// With room for a full queue of usual launches. Only what is used takes memory.
    fn default() -> Self {
        let jobs = MAX_IN_FLIGHT as usize;
        Self { jobs: Vec::with_capacity(jobs), args: Vec::with_capacity(8 * jobs), bytes: vec![] }
    }
}

enum Job {
    Launch { ticket: Ticket, module: Arc<dyn Module>, shape: Shape, args: Range<usize> },
    Fill { to: Address, pattern: Range<usize>, count: usize },
    Copy { to: Address, from: Address, bytes: usize },
    Write { to: Address, data: Range<usize> },
    Wait(Arc<dyn Marker>),
    Stamp(Arc<OnceLock<Instant>>),
}

/// A count of jobs that threads can wait on, alone in its cache line.
#[derive(Default)]
#[repr(align(128))]
struct Counter {
    count: AtomicU64,
    /// The least count that a sleeper waits for; 0 if there is no sleeper.
    wanted: AtomicU64,
    bed: Mutex<()>,
    alarm: Condvar,
}

impl Counter {
    fn get(&self) -> u64 {
        self.count.load(Ordering::SeqCst)
    }

    fn advance(&self) {
        let count = self.count.fetch_add(1, Ordering::SeqCst) + 1;
        if (1..=count).contains(&self.wanted.load(Ordering::SeqCst)) {
            let _bed = self.bed.lock();
            self.wanted.store(0, Ordering::SeqCst);
            self.alarm.notify_all();
        }
    }

    fn wait_until(&self, count: u64) {
        let mut started = None;
        while self.get() < count {
            (0..16).for_each(|_| hint::spin_loop());
            let polled = started.get_or_insert_with(Instant::now).elapsed();
            if polled > POLL {
                return self.sleep_until(count);
            } else if polled > POLL / 16 {
                // The other thread may need this very core.
                thread::yield_now();
            }
        }
    }

    fn sleep_until(&self, count: u64) {
        let mut bed = self.bed.lock();
        loop {
            if !(1..=count).contains(&self.wanted.load(Ordering::SeqCst)) {
                self.wanted.store(count, Ordering::SeqCst);
            }
            // Either this sees the new count, or `advance` sees the wish.
            if self.get() >= count {
                return;
            }
            self.alarm.wait(&mut bed);
        }
    }
}

impl HostQueue {
    pub(super) fn new() -> Result<Self> {
        let queue = Self { is_immediate: false, ..Self::immediate()? };
        let worker = Arc::clone(&queue.shared);
        let builder = thread::Builder::new().name("heddle-stream".into()).stack_size(STACK_BYTES);
        builder.spawn(move || worker.work()).map_err(|error| {
            Error::new(ErrorKind::Device, format!("cannot start a stream's thread: {error}"))
        })?;
        Ok(queue)
    }

    pub(super) fn immediate() -> Result<Self> {
        let shared = Arc::new(Shared::default());
        let markers = Recycler::new(|| Ok(HostMarker::new(&shared)))?;
        Ok(Self { shared, markers, is_immediate: true })
    }

    fn push(&self, job: impl FnOnce(&mut Batch) -> Job) {
        let mut batch = self.shared.waiting.lock();
        let job = job(&mut batch);
        if self.is_immediate {
            // SAFETY: whoever gave the job promised that its memory is live and unshared.
            unsafe { self.shared.run(job, &batch.args, &batch.bytes) };
            batch.args.clear();
            batch.bytes.clear();
        } else {
            batch.jobs.push(job);
            drop(batch);
            self.shared.queued.advance();
        }
    }
}

fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<usize> {
    all.extend_from_slice(more);
    all.len() - more.len()..all.len()
}

impl Queue for HostQueue {
    unsafe fn submit(&self, ticket: Ticket, command: &Command) -> Result<()> {
        self.push(|batch| match *command {
            Command::Launch { module, shape, args } => {
                let args = append(&mut batch.args, args);
                Job::Launch { ticket, module: Arc::clone(module), shape, args }
            }
            Command::Fill { to, pattern, count } => {
                Job::Fill { to, pattern: append(&mut batch.bytes, pattern), count }
            }
            Command::Copy { to, from, bytes } => Job::Copy { to, from, bytes },
        });
        Ok(())
    }

    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()> {
        self.push(|batch| Job::Write { to, data: append(&mut batch.bytes, data) });
        Ok(())
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        let time = timed.then(Arc::default);
        if let Some(time) = &time {
            self.push(|_| Job::Stamp(Arc::clone(time)));
        }
        let set = |marker: &mut HostMarker| {
            (marker.jobs, marker.time) = (self.shared.queued.get(), time);
            Ok(())
        };
        Ok(self.markers.get(|| Ok(HostMarker::new(&self.shared)), set)?)
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        self.push(|_| Job::Wait(Arc::clone(marker)));
        Ok(())
    }

    fn collect(&self, tickets: Range<Ticket>, into: &mut Vec<Reported>) -> Result<()> {
        let mut reports = self.shared.reports.lock();
        let ready = reports.partition_point(|report| report.ticket < tickets.end);
        into.extend(reports.drain(..ready));
        Ok(())
    }
}

impl Shared {
    fn work(&self) {
        let mut batch = Batch::default();
        loop {
            self.queued.wait_until(self.finished.get() + 1);
            mem::swap(&mut batch, &mut self.waiting.lock());
            for job in batch.jobs.drain(..) {
                // SAFETY: whoever queued the job promised that its memory is live and unshared.
                unsafe { self.run(job, &batch.args, &batch.bytes) };
                self.finished.advance();
            }
            batch.args.clear();
            batch.bytes.clear();
        }
    }

    /// # Safety
    /// As for [`Queue::submit`].
    unsafe fn run(&self, job: Job, all_args: &[RawArg], all_bytes: &[u8]) {
        match job {
            Job::Launch { ticket, module, shape, args } => {
                let mut reports = Vec::new();
                // SAFETY: the caller's promise.
                let run =
                    || unsafe { program(&*module).run(&shape, &all_args[args], &mut reports) };
                if let Err(panic) = catch_unwind(AssertUnwindSafe(run)) {
                    reports.push(Report::Error(panic_error(&*panic)));
                }
                if !reports.is_empty() {
                    let tag = |report| Reported { ticket, step: 0, report };
                    self.reports.lock().extend(reports.into_iter().map(tag));
                }
            }
            // SAFETY: the caller's promise.
            Job::Fill { to, pattern, count } => unsafe { fill(to, &all_bytes[pattern], count) },
            // SAFETY: the caller's promise.
            Job::Copy { to, from, bytes } => unsafe {
                ptr::copy_nonoverlapping(pointer(from), pointer(to), bytes);
            },
            // SAFETY: the caller's promise.
            Job::Write { to, data } => unsafe {
                ptr::copy_nonoverlapping(all_bytes[data.clone()].as_ptr(), pointer(to), data.len());
            },
            // A host marker cannot fail.
            Job::Wait(marker) => drop(marker.wait()),
            Job::Stamp(time) => drop(time.set(Instant::now())),
        }
    }
}

/// # Safety
/// As [`Command::Fill`] and [`Queue::submit`] say.
unsafe fn fill(to: Address, pattern: &[u8], count: usize) {
    unsafe fn repeat<T: Copy>(to: Address, item: T, count: usize) {
        // SAFETY: the caller has sole use of `count` aligned items at `to`.
        let items = unsafe { slice::from_raw_parts_mut(pointer(to).cast(), count) };
        items.fill(mem::MaybeUninit::new(item));
    }
    // SAFETY: the caller's promise.
    unsafe {
        match *pattern {
            [a, b] => repeat(to, u16::from_ne_bytes([a, b]), count),
            [a, b, c, d] => repeat(to, u32::from_ne_bytes([a, b, c, d]), count),
            _ => pointer(to).write_bytes(pattern[0], count),
        }
    }
}

fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Error::new(ErrorKind::Internal, format!("the back end panicked in a launch: {text}"))
}

struct HostMarker {
    queue: Arc<Shared>,
    /// How many jobs come before it.
    jobs: u64,
    time: Option<Arc<OnceLock<Instant>>>,
}

impl HostMarker {
    fn new(queue: &Arc<Shared>) -> Self {
        Self { queue: Arc::clone(queue), jobs: 0, time: None }
    }
}

impl Marker for HostMarker {
    fn is_reached(&self) -> Result<bool> {
        Ok(self.queue.finished.get() >= self.jobs)
    }

    fn wait(&self) -> Result<()> {
        self.queue.finished.wait_until(self.jobs);
        Ok(())
    }

    fn since(&self, earlier: &dyn Marker) -> Result<Duration> {
        let time = |marker: &dyn Any| marker.downcast_ref::<Self>()?.time.as_ref()?.get().copied();
        match (time(earlier), time(self)) {
            (Some(start), Some(end)) => Ok(end.saturating_duration_since(start)),
            _ => Err(Error::new(ErrorKind::Internal, "a marker has no time")),
        }
    }
}
