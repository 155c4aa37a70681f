//! What all the handles to one device share, and how the host waits for it.
//!
//! There are two locks. A track's turn is held while a command goes to its queue, and the ledger's
//! only for bookkeeping. A thread takes a turn before the ledger, and never two turns.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::ThreadId;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::Result;
use crate::backend::{Backend, Queue};
use crate::ledger::{Ledger, Mark, Point};

/// With this many tracks lying unused, a new stream takes one even if it is still busy.
const MAX_SPARE_TRACKS: usize = 16;

pub(crate) struct Context {
    pub backend: Box<dyn Backend>,
    pub ledger: Mutex<Ledger>,
    /// Signalled when the host stops copying to or from a block.
    pub unpinned: Condvar,
    pub default_track: &'static Track,
    /// Those of streams that were dropped, oldest first.
    spare_tracks: Mutex<Vec<&'static Track>>,
    several_tracks: AtomicBool,
}

/// The queue behind a stream.
pub(crate) struct Track {
    pub index: usize,
    pub queue: Box<dyn Queue>,
    pub turn: Mutex<()>,
    /// For a guest's: the thread that may use it now.
    pub visitor: Option<Mutex<Option<ThreadId>>>,
}

pub(crate) type Turn<'a> = MutexGuard<'a, ()>;

fn add_track(ledger: &mut Ledger, queue: Box<dyn Queue>, is_guest: bool) -> &'static Track {
    let (turn, visitor) = (Mutex::new(()), is_guest.then(Mutex::default));
    ledger.add_track(|index| Box::leak(Box::new(Track { index, queue, turn, visitor })))
}

impl Context {
    /// A context lives as long as the process, which spares launches any counting of references.
    pub fn new(backend: Box<dyn Backend>) -> Result<&'static Self> {
        let mut ledger = Ledger::default();
        let default_track = add_track(&mut ledger, backend.queue()?, false);
        let context = Box::leak(Box::new(Self {
            backend,
            ledger: Mutex::new(ledger),
            unpinned: Condvar::new(),
            default_track,
            spare_tracks: Mutex::default(),
            several_tracks: AtomicBool::new(false),
        }));
        crate::exit::watch(context);
        Ok(context)
    }

    pub fn name(&self) -> &str {
        &self.backend.info().name
    }

    pub fn has_several_tracks(&self) -> bool {
        self.several_tracks.load(Ordering::Relaxed)
    }

    pub fn take_track(&self) -> Result<&'static Track> {
        self.several_tracks.store(true, Ordering::Relaxed);
        // This also marks what is queued now, so that the new stream can wait for just that.
        self.poll()?;
        {
            let mut spares = self.spare_tracks.lock();
            let ledger = self.ledger.lock();
            let idle = spares.iter().rposition(|track| ledger.is_retired(ledger.end(track)));
            if let Some(place) = idle.or((spares.len() >= MAX_SPARE_TRACKS).then_some(0)) {
                return Ok(spares.remove(place));
            }
        }
        let queue = self.backend.queue()?;
        Ok(add_track(&mut self.ledger.lock(), queue, false))
    }

    pub fn guest_track(&self, queue: Box<dyn Queue>) -> &'static Track {
        add_track(&mut self.ledger.lock(), queue, true)
    }

    pub fn return_track(&self, track: &'static Track) {
        self.spare_tracks.lock().push(track);
    }

    /// Puts a marker at the end of the track whose turn this is.
    pub fn mark(&self, track: &Track, _turn: &Turn, timed: bool) -> Result<Mark> {
        let marker = track.queue.mark(timed)?;
        Ok(self.ledger.lock().add_mark(track, marker))
    }

    /// A mark at or after the point, unless that is retired.
    pub fn mark_after(&self, point: Point) -> Result<Option<Mark>> {
        let known = || {
            let ledger = self.ledger.lock();
            if ledger.is_retired(point) { Some(None) } else { ledger.mark_after(point).map(Some) }
        };
        if let Some(known) = known() {
            return Ok(known);
        }
        // Asked again with the turn, as a guest's queue is out of bounds once it has been marked.
        let turn = point.track.turn.lock();
        known().map_or_else(|| self.mark(point.track, &turn, false).map(Some), Ok)
    }

    /// Settles the commands up to a point that the device is known to have passed.
    pub fn retire(&self, point: Point) {
        let mut ledger = self.ledger.lock();
        ledger.retire(point);
        // Unloading a kernel or a graph may wait for the whole device.
        let spent = (std::mem::take(&mut ledger.spent), ledger.take_parted());
        drop(ledger);
        drop(spent);
    }

    /// Waits until the device has passed the point, and retires what came before.
    pub fn finish(&self, point: Point) -> Result<()> {
        if let Some(mark) = self.mark_after(point)? {
            mark.marker.wait()?;
            self.retire(mark.point);
        }
        Ok(())
    }

    /// Retires what has ended, and marks the rest so that a later poll can tell. Never waits.
    pub fn poll(&self) -> Result<()> {
        let ends = self.ledger.lock().in_flight(None);
        for end in ends {
            let track = end.track;
            let is_unmarked = || {
                let ledger = self.ledger.lock();
                !ledger.is_retired(end) && ledger.mark_after(end).is_none()
            };
            if let Some(turn) = track.turn.try_lock().filter(|_| is_unmarked()) {
                self.mark(track, &turn, false)?;
            }
            loop {
                let Some(mark) = self.ledger.lock().first_mark(track) else { break };
                if !mark.marker.is_reached()? {
                    break;
                }
                self.retire(mark.point);
            }
        }
        Ok(())
    }
}
