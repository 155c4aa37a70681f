//! Streams, and the one way by which commands reach a queue.

use std::sync::Arc;

use crate::backend::{Command, MAX_IN_FLIGHT, Queue, Ticket};
use crate::buffer::invalid;
use crate::context::{Context, Track};
use crate::graph::Tape;
use crate::ledger::{Obstacle, Point, Touch, Work};
use crate::span::span;
use crate::{Device, Result, Slice};

/// A marker after this many commands lets a full journal be retired in part.
const CHECKPOINT: Ticket = MAX_IN_FLIGHT / 4;

/// Runs commands in order. Clones are the same stream.
#[derive(Clone)]
pub struct Stream {
    pub(crate) device: Device,
    pub(crate) track: &'static Track,
    /// The default stream has none.
    lease: Option<Arc<Lease>>,
    /// Where commands go instead, while a graph is recorded.
    pub(crate) tape: Option<Arc<Tape>>,
}

struct Lease {
    context: &'static Context,
    /// What came before is the work of the track's earlier streams.
    start: Point,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.context.return_track(self.start.track);
    }
}

impl Device {
    /// A stream that runs beside the others.
    pub fn new_stream(&self) -> Result<Stream> {
        let context = self.context();
        let track = context.take_track()?;
        let lease = Lease { context, start: context.ledger.lock().end(track) };
        Ok(Stream { track, lease: Some(Arc::new(lease)), ..self.stream() })
    }
}

impl Stream {
    pub(crate) fn default_of(device: &Device) -> Self {
        let track = device.context().default_track;
        Self { device: device.clone(), track, lease: None, tape: None }
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// 0 for the default stream. A dropped stream's number is used again.
    pub fn number(&self) -> usize {
        self.track.index
    }

    pub(crate) fn context(&self) -> &'static Context {
        self.device.context()
    }

    /// Waits for everything queued so far, and reports the oldest unreported fault in it.
    pub fn sync(&self) -> Result<()> {
        self.refuse_if_recording("`sync`")?;
        let _span = span!(DEBUG, "sync", self.context().name());
        let end = self.context().ledger.lock().end(self.track);
        self.context().finish(end)?;
        self.report_until(end)
    }

    pub(crate) fn report_until(&self, end: Point) -> Result<()> {
        let start = self.lease.as_ref().map_or(0, |lease| lease.start.ticket);
        self.device.report(|point| {
            point.track.index == self.track.index
                && (start + 1..=end.ticket).contains(&point.ticket)
        })
    }

    pub fn is_recording(&self) -> bool {
        self.tape.is_some()
    }

    pub(crate) fn refuse_if_recording(&self, what: &str) -> Result<()> {
        match self.tape {
            None => Ok(()),
            Some(_) => Err(invalid(format!(
                "{what} cannot be recorded: a graph holds launches, fills, writes and copies within \
                 one device"
            ))),
        }
    }

    #[inline]
    pub(crate) fn check_device(&self, slice: &Slice, role: impl FnOnce() -> String) -> Result<()> {
        if std::ptr::eq(slice.context(), self.context()) {
            return Ok(());
        }
        Err(invalid(format!(
            "{} is on `{}`, but the stream is on `{}`; `to_device` copies a buffer across",
            role(),
            slice.context().name(),
            self.context().name()
        )))
    }

    /// Queues a command, or records it.
    ///
    /// # Safety
    /// It is valid for this device, and `touches` covers all the memory that it uses.
    pub(crate) unsafe fn submit(&self, command: &Command, touches: &[Touch]) -> Result<()> {
        if let Some(tape) = &self.tape {
            return tape.push(command, touches);
        }
        let work = || match command {
            Command::Launch { module, .. } => Work::Launch(Arc::clone(module)),
            _ => Work::Silent,
        };
        let name = || match command {
            Command::Launch { module, .. } => module.messages().kernel(),
            Command::Fill { .. } => "[fill]",
            Command::Copy { .. } => "[copy]",
        };
        // Launches must be cheap. After anything else it pays to mark, so that another stream
        // which needs the result does not also wait for whatever is queued next.
        let mark =
            !matches!(command, Command::Launch { .. }) && self.context().has_several_tracks();
        self.enqueue(touches, work, mark, |queue, ticket| {
            // SAFETY: the ledger has ordered it after all that it conflicts with, and keeps its
            // memory and module until it is retired. The rest is the caller's promise.
            self.profiled(name, || unsafe { queue.submit(ticket, command) })
        })
    }

    /// Enters work in the ledger, clearing what stands in its way, and has `send` queue it.
    pub(crate) fn enqueue(
        &self,
        touches: &[Touch],
        work: impl Fn() -> Work,
        mark: bool,
        send: impl FnOnce(&dyn Queue, Ticket) -> Result<()>,
    ) -> Result<()> {
        let (context, track) = (self.context(), self.track);
        track.check_visitor()?;
        let (turn, ticket) = loop {
            let turn = track.turn.lock();
            let mut ledger = context.ledger.lock();
            let obstacle = match ledger.admit(self.device.0.id, track, touches, &work) {
                Ok(ticket) => break (turn, ticket),
                Err(obstacle) => obstacle,
            };
            drop(turn);
            match obstacle {
                Obstacle::Pinned(holder) if holder == std::thread::current().id() => {
                    let text = "a graph cannot be replayed while `with_host` is lent its buffer";
                    return Err(invalid(text.into()));
                }
                Obstacle::Pinned(_) => context.unpinned.wait(&mut ledger),
                Obstacle::Unordered(earlier) => {
                    drop(ledger);
                    self.wait_for(earlier)?;
                }
                Obstacle::Full(oldest) => {
                    drop(ledger);
                    context.finish(oldest)?;
                    self.device.flush();
                }
            }
        };
        send(&*track.queue, ticket).inspect_err(|_| context.ledger.lock().void_last(track))?;
        if mark || ticket.is_multiple_of(CHECKPOINT) {
            context.mark(track, &turn, false)?;
        }
        Ok(())
    }

    /// Makes later commands wait for a point of another stream.
    pub(crate) fn wait_for(&self, earlier: Point) -> Result<()> {
        let context = self.context();
        let Some(mark) = context.mark_after(earlier)? else { return Ok(()) };
        let send = &|queue: &dyn Queue, _| {
            queue.wait_for(&mark.marker)?;
            context.ledger.lock().note_wait(self.track, mark.point);
            Ok(())
        };
        // As trait objects, or `enqueue` would be instantiated without end.
        let work: &dyn Fn() -> Work = &|| Work::Wait(mark.point);
        self.enqueue(&[], work, false, send as &dyn Fn(&dyn Queue, Ticket) -> Result<()>)
    }
}
