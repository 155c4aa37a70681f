//! Moving ordinary memory and files through pinned blocks.
//!
//! The driver does the same for pageable memory, but on one thread, whose `memcpy` is several times
//! slower than the bus. Staging here also means that the device never touches borrowed memory.

use crate::sys::CUdeviceptr;
use crate::{Context, Event, Result, Stream, lock};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{slice, thread};

const CHUNK: usize = 2 << 20;
const MAX_THREADS: usize = 8;
/// Fewer chunks than this are not worth a thread.
const CHUNKS_PER_THREAD: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// One thread's two pinned chunks: the host works on one while the device copies the other.
pub struct Lane {
    memory: NonNull<u8>,
    copied: [Event; 2],
}

// SAFETY: a lane owns its memory.
unsafe impl Send for Lane {}

impl Lane {
    fn take(context: &Context) -> Result<Self> {
        if let Some(lane) = lock(&context.0.staging).pop() {
            return Ok(lane);
        }
        let copied = [context.new_event()?, context.new_event()?];
        // SAFETY: an allocation that succeeds is not null.
        let memory = unsafe { NonNull::new_unchecked(context.alloc_pinned_raw(2 * CHUNK)?) };
        Ok(Self { memory, copied })
    }

    /// Keeps the lane for the next transfer, or frees it. Its copies have ended.
    fn give_back(self, context: &Context) {
        let mut idle = lock(&context.0.staging);
        if idle.len() < MAX_THREADS {
            return idle.push(self);
        }
        drop(idle);
        // SAFETY: the memory is the lane's, and idle.
        let _ = unsafe { context.free_pinned_raw(self.memory.as_ptr()) };
    }
}

/// A transfer that several threads share, chunk by chunk.
struct Transfer<'a> {
    stream: &'a Stream,
    direction: Direction,
    address: CUdeviceptr,
    bytes: usize,
    next: AtomicUsize,
    host: &'a (dyn Fn(usize, &mut [u8]) -> Result<()> + Sync),
}

impl Transfer<'_> {
    fn work(&self) -> Result<()> {
        let context = self.stream.context();
        let lane = Lane::take(context)?;
        let result = self.pump(&lane);
        if result.is_err() {
            self.next.store(self.bytes, Relaxed);
            if !crate::error::settled(self.stream.sync()) {
                return result; // The lane may be busy, so its memory is leaked.
            }
        }
        lane.give_back(context);
        result
    }

    fn pump(&self, lane: &Lane) -> Result<()> {
        let mut in_flight = [None; 2];
        for half in [0, 1].into_iter().cycle() {
            // SAFETY: the lane has two chunks.
            let chunk = unsafe { lane.memory.as_ptr().add(half * CHUNK) };
            // SAFETY: this is called only while no copy uses the chunk, with `len` at most `CHUNK`.
            let host = |at, len| (self.host)(at, unsafe { slice::from_raw_parts_mut(chunk, len) });
            if let Some((at, len)) = in_flight[half].take() {
                lane.copied[half].sync()?;
                if self.direction == Direction::ToHost {
                    host(at, len)?;
                }
            }
            let at = self.next.fetch_add(CHUNK, Relaxed);
            if at < self.bytes {
                let (device, len) = (self.address + at as u64, CHUNK.min(self.bytes - at));
                let pinned = chunk.expose_provenance() as CUdeviceptr;
                let (to, from) = match self.direction {
                    Direction::ToHost => (pinned, device),
                    Direction::ToDevice => host(at, len).map(|()| (device, pinned))?,
                };
                // SAFETY: the part lies in the caller's range; the chunk is left alone until its event.
                unsafe { self.stream.copy_raw(to, from, len) }?;
                lane.copied[half].record(self.stream)?;
                in_flight[half] = Some((at, len));
            } else if in_flight == [None; 2] {
                break;
            }
        }
        Ok(())
    }
}

impl Stream {
    /// Moves `bytes` at `address` in stream order, and waits. `host` fills or empties each chunk,
    /// given its offset; it is called once for each, from several threads.
    ///
    /// # Safety
    /// The range stays valid until the stream's work ends.
    pub(crate) unsafe fn stage(
        &self,
        direction: Direction,
        address: CUdeviceptr,
        bytes: usize,
        host: &(dyn Fn(usize, &mut [u8]) -> Result<()> + Sync),
    ) -> Result<()> {
        self.refuse_capture("a copy that waits on the host (use a `HostBuffer`)")?;
        let transfer = Transfer { stream: self, direction, address, bytes, next: 0.into(), host };
        let wanted = (bytes / (CHUNK * CHUNKS_PER_THREAD)).min(MAX_THREADS);
        if bytes == 0 {
            return Ok(());
        } else if wanted < 2 || self.is_per_thread() {
            return transfer.work();
        }
        // Waits spin, so let one thread sit out the earlier work.
        self.sync()?;
        let threads = wanted.min(thread::available_parallelism().map_or(1, usize::from));
        thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || transfer.work()).ok();
            let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
            let own = transfer.work();
            let join = |helper: thread::ScopedJoinHandle<_>| {
                helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            helpers.into_iter().map(join).fold(own, Result::and)
        })
    }

    /// Copies from ordinary memory through pinned blocks, on several threads if it is large, and
    /// waits for the copy.
    ///
    /// # Safety
    /// Both ranges are valid, and out of others' way, until the call returns.
    pub unsafe fn write_staged_raw(
        &self,
        to: CUdeviceptr,
        from: *const u8,
        bytes: usize,
    ) -> Result<()> {
        let from = from.expose_provenance();
        // SAFETY: each chunk is a part of the caller's range.
        unsafe {
            self.stage(Direction::ToDevice, to, bytes, &|at, chunk| {
                chunk
                    .as_mut_ptr()
                    .copy_from_nonoverlapping(ptr::with_exposed_provenance(from + at), chunk.len());
                Ok(())
            })
        }
    }

    /// Copies to ordinary memory through pinned blocks, on several threads if it is large, and waits
    /// for the copy.
    ///
    /// # Safety
    /// Both ranges are valid, and out of others' way, until the call returns.
    pub unsafe fn read_staged_raw(
        &self,
        from: CUdeviceptr,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let to = to.expose_provenance();
        // SAFETY: each chunk is a part of the caller's range that no other thread is given.
        unsafe {
            self.stage(Direction::ToHost, from, bytes, &|at, chunk| {
                chunk
                    .as_ptr()
                    .copy_to_nonoverlapping(ptr::with_exposed_provenance_mut(to + at), chunk.len());
                Ok(())
            })
        }
    }
}
