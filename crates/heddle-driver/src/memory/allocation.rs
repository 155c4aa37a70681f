//! A block of memory, and the record of who is using it.
//!
//! A borrow of a buffer ends when the call that enqueues work returns, long before the work does,
//! and `mem::forget` can end one sooner still. So safety rests on this record, not on borrows.
//!
//! While only its *home* stream has used a block, stream order is enough, and a use costs two atomic
//! loads. Once another stream uses it, each use leaves an event, for which conflicting uses on other
//! streams, the host and the final free all wait.

use crate::error::{invalid, settled};
use crate::sys::CUdeviceptr;
use crate::{Event, Result, Stream, callback, lock};
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock};

/// Gives a block back. Every use of it is ordered before the end of the stream.
pub type Release = Box<dyn FnOnce(&Stream) + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}

impl Access {
    pub fn conflicts_with(self, other: Self) -> bool {
        self == Self::Write || other == Self::Write
    }
}

pub struct Allocation {
    pub address: CUdeviceptr,
    pub home: Stream,
    /// The home stream's id while no other has used the block, and then `SHARED`.
    sole_user: AtomicU64,
    marks: Mutex<Vec<Mark>>,
    /// A use could neither be marked nor waited for, so the block may be busy for ever.
    lost: AtomicBool,
    /// For memory that the host can touch: held by host borrows, which graph launches must respect.
    pub host_borrows: Option<RwLock<()>>,
    release: Mutex<Option<Release>>,
}

const SHARED: u64 = 0;

/// The last read, or the last write, on one stream.
struct Mark {
    stream: u64,
    access: Access,
    event: Arc<Event>,
}

impl Allocation {
    /// A block that is ready for use at the present end of `home`.
    pub fn new(
        home: &Stream,
        address: CUdeviceptr,
        host_visible: bool,
        release: Release,
    ) -> Arc<Self> {
        let block = Self {
            address,
            home: home.clone(),
            sole_user: AtomicU64::new(home.id()),
            marks: Mutex::default(),
            lost: AtomicBool::new(false),
            host_borrows: host_visible.then(RwLock::default),
            release: Mutex::new(Some(release)),
        };
        if home.is_per_thread() {
            // No other thread could mark this thread's stream later.
            block.sole_user.store(SHARED, SeqCst);
            block.mark(&mut lock(&block.marks), home, Access::Write);
        }
        Arc::new(block)
    }

    /// Makes `stream` wait for the uses that conflict with `access`.
    #[cold]
    fn order(&self, stream: &Stream, access: Access) -> Result<()> {
        callback::refuse_inside()?;
        let mut marks = lock(&self.marks);
        // The swap comes before the mark: a use on the home stream that misses the mark sees the
        // swap when it ends, and leaves its own.
        if self.sole_user.swap(SHARED, SeqCst) != SHARED {
            self.mark(&mut marks, &self.home, Access::Write);
        }
        self.check_not_lost()?;
        let id = stream.id();
        let mut others = marks.iter().filter(|m| m.stream != id && m.access.conflicts_with(access));
        others.try_for_each(|mark| stream.wait(&mark.event))
    }

    /// Notes that the work now on `stream` uses the block.
    #[cold]
    fn mark(&self, marks: &mut Vec<Mark>, stream: &Stream, access: Access) {
        let id = stream.id();
        let marked = match marks.iter().find(|mark| (mark.stream, mark.access) == (id, access)) {
            Some(mark) => mark.event.record(stream),
            None => stream.event().map(|event| {
                if marks.len() >= 8 {
                    marks.retain(|mark| !matches!(mark.event.is_done(), Ok(true)));
                }
                marks.push(Mark { stream: id, access, event: Arc::new(event) });
            }),
        };
        if marked.is_err() && !settled(stream.sync()) {
            self.lost.store(true, SeqCst);
        }
    }

    /// Waits on the host for the uses that conflict with `access`.
    pub fn wait(&self, access: Access) -> Result<()> {
        callback::refuse_inside()?;
        let events: Option<Vec<_>> = {
            let marks = lock(&self.marks);
            let conflicting = marks.iter().filter(|mark| mark.access.conflicts_with(access));
            let shared = self.sole_user.load(SeqCst) == SHARED;
            shared.then(|| conflicting.map(|mark| mark.event.clone()).collect())
        };
        self.check_not_lost()?;
        match events {
            Some(events) => events.iter().try_for_each(|event| event.sync()),
            None => self.home.sync(),
        }
    }

    fn check_not_lost(&self) -> Result<()> {
        match self.lost.load(SeqCst) {
            true => {
                Err(invalid!("after a driver failure, earlier work may still be using this buffer"))
            }
            false => Ok(()),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // Unless the block is known to be idle it is leaked, which is the safe way to fail.
        let release = ManuallyDrop::new(lock(&self.release).take());
        let (home, marks) = (self.home.clone(), mem::take(&mut *lock(&self.marks)));
        if self.lost.load(SeqCst) {
            return;
        }
        callback::outside(move || {
            // The work of a ruined context has stopped, so its stream waits for nothing.
            let before_home = |mark: &Mark| {
                home.context().sticky_error().is_none() && home.wait(&mark.event).is_ok()
            };
            if marks.iter().all(|mark| before_home(mark) || settled(mark.event.sync()))
                && let Some(release) = ManuallyDrop::into_inner(release)
            {
                release(&home);
            }
        });
    }
}

/// One piece of work's use of a block.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub access: Access,
}

impl<'a> Use<'a> {
    #[inline]
    pub fn new(allocation: &'a Arc<Allocation>, access: Access) -> Self {
        Self { allocation, access }
    }

    /// Call before the work is enqueued on `stream`.
    #[inline]
    pub fn begin(self, stream: &Stream) -> Result<()> {
        match self.allocation.sole_user.load(SeqCst) == stream.id() {
            true => Ok(()),
            false => self.allocation.order(stream, self.access),
        }
    }

    /// Call after the work is enqueued on `stream`.
    #[inline]
    pub fn end(self, stream: &Stream) {
        let block = self.allocation;
        if block.sole_user.load(SeqCst) != stream.id() {
            block.mark(&mut lock(&block.marks), stream, self.access);
        }
    }
}
