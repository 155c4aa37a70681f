//! Running inside another library's order of work, on its memory.
//!
//! A guest's commands go where its caller's own do: on the calling thread, or on the caller's CUDA
//! stream. The caller's memory is all one block, the *window*, in which an offset is an address. So
//! taking an array costs nothing, and giving it back waits for nothing.

use std::thread;

use smallvec::SmallVec;

use crate::backend::{Address, Marker, Queue};
use crate::buffer::invalid;
use crate::context::Track;
use crate::ledger::{Mark, Work};
use crate::pool::BlockId;
use crate::{Buffer, Device, Result, SliceMut, Stream};

/// It is never given back to the device, so keep it for the next visit.
pub struct Guest {
    stream: Stream,
    window: Buffer,
    block: BlockId,
}

impl Device {
    pub fn guest(&self) -> Result<Guest> {
        let context = self.context();
        let queue = context.backend.guest_queue()?;
        // It may move to a stream that knows nothing of its own first commands.
        queue.mark(false)?.wait()?;
        let (mut stream, block) = (self.stream(), context.ledger.lock().pool.window());
        stream.track = context.guest_track(queue);
        Ok(Guest { stream, window: Buffer::new(self, block, 0, usize::MAX, 1), block })
    }

    /// Reports this handle's oldest unreported fault among the commands that have ended.
    pub fn poll(&self) -> Result<()> {
        self.context().poll()?;
        self.report(|_| true)
    }
}

impl Guest {
    /// It takes commands only from the thread that has entered.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// # Safety
    /// The items are initialised, this device's, and end within the address space. The slice is used
    /// only during one visit, whose commands they outlive and with which nothing else races.
    #[inline]
    pub unsafe fn slice(&self, address: Address, len: usize, item_size: usize) -> SliceMut<'_> {
        self.window.part(address as usize, len, item_size)
    }

    /// Between visits, lets `change` send the queue's later commands elsewhere, after this marker.
    pub fn relocate(
        &self,
        change: impl FnOnce(&dyn Queue, Option<&dyn Marker>) -> Result<()>,
    ) -> Result<()> {
        let (context, track) = (self.stream.context(), self.stream.track);
        let end = context.ledger.lock().end(track);
        let last = context.mark_after(end)?;
        let _turn = track.turn.lock();
        change(&*track.queue, last.as_ref().map(|Mark { marker, .. }| &**marker))
    }

    /// Begins a visit. What the caller has done so far counts as a write of the whole window, which
    /// other streams and the host then wait for, and which cures the poison of earlier visits.
    ///
    /// # Safety
    /// On a host device, the thread has [`STACK_BYTES`](crate::host::STACK_BYTES) of stack until it
    /// leaves.
    pub unsafe fn enter(&self) -> Result<()> {
        self.set_visiting(true);
        let whole = self.stream.context().ledger.lock().pool.whole(self.block);
        let entered = self.stream.enqueue(&[whole], || Work::Silent, false, |_, _| Ok(()));
        entered.inspect_err(|_| self.set_visiting(false))
    }

    /// Ends a visit, with all its uses of the window before the end of the queue. If it is `marked`,
    /// the runtime has no need of the queue until the next one.
    pub fn leave(&self, marked: bool) -> Result<()> {
        let (context, track) = (self.stream.context(), self.stream.track);
        let elsewhere: SmallVec<[_; 4]> = {
            let ledger = context.ledger.lock();
            let uses = ledger.conflicts(ledger.pool.whole(self.block));
            uses.filter(|point| point.track.index != track.index).collect()
        };
        let joined = elsewhere.into_iter().try_for_each(|point| self.stream.wait_for(point));
        self.set_visiting(false);
        if marked {
            context.mark(track, &track.turn.lock(), false)?;
        }
        joined
    }

    fn set_visiting(&self, is_visiting: bool) {
        if let Some(visitor) = &self.stream.track.visitor {
            *visitor.lock() = is_visiting.then(|| thread::current().id());
        }
    }
}

impl Track {
    /// A clone of a guest's stream may outlive its visit, and the caller's stream or stack too.
    #[inline]
    pub(crate) fn check_visitor(&self) -> Result<()> {
        match &self.visitor {
            Some(visitor) if *visitor.lock() != Some(thread::current().id()) => Err(invalid(
                "this stream was lent to one thread for one call, and cannot be used elsewhere"
                    .into(),
            )),
            _ => Ok(()),
        }
    }
}
