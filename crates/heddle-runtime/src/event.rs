//! Points in a stream, to wait for and to time.

use std::time::Duration;

use crate::buffer::invalid;
use crate::ledger::Mark;
use crate::{Result, Stream};

#[derive(Clone)]
pub struct Event {
    stream: Stream,
    mark: Mark,
}

impl Stream {
    /// The point after everything queued so far.
    pub fn event(&self) -> Result<Event> {
        self.refuse_if_recording("an event")?;
        self.track.check_visitor()?;
        let mark = self.context().mark(self.track, &self.track.turn.lock(), true)?;
        Ok(Event { stream: self.clone(), mark })
    }

    /// Makes later commands wait for the event. If that is another device's, the host waits.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.refuse_if_recording("waiting for an event")?;
        if self.device != event.stream.device {
            event.mark.marker.wait()
        } else if self.track.index == event.stream.track.index {
            Ok(())
        } else {
            self.wait_for(event.mark.point)
        }
    }
}

impl Event {
    pub fn is_done(&self) -> Result<bool> {
        self.mark.marker.is_reached()
    }

    /// Waits for it, and reports its stream's oldest unreported fault before it.
    pub fn sync(&self) -> Result<()> {
        self.mark.marker.wait()?;
        self.stream.context().retire(self.mark.point);
        self.stream.report_until(self.mark.point)
    }

    /// Syncs both, and gives the device's time between them.
    pub fn since(&self, earlier: &Self) -> Result<Duration> {
        if self.stream.device != earlier.stream.device {
            let [this, that] = [self, earlier].map(|event| event.stream.context().name());
            return Err(invalid(format!(
                "events of `{that}` and `{this}` have no clock in common"
            )));
        }
        earlier.sync()?;
        self.sync()?;
        self.mark.marker.since(&*earlier.mark.marker)
    }
}
