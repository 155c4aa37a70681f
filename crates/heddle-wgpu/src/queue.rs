//! A stream's share of the one queue, and points in it.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use heddle_runtime::backend::{self, Address, Command, Reported, Ticket};
use heddle_runtime::{Error, ErrorKind, Result};

use crate::backend::Shared;
use crate::flight::{Mailbox, Notice, Sender, Serial};

pub struct Queue {
    shared: Arc<Shared>,
    /// The runtime never drops a queue.
    mailbox: &'static Mailbox,
}

impl Queue {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, mailbox: Box::leak(Box::default()) }
    }
}

impl backend::Queue for Queue {
    unsafe fn submit(&self, ticket: Ticket, command: &Command) -> Result<()> {
        match *command {
            Command::Launch { module, shape, args } => {
                let module = (&**module as &dyn Any).downcast_ref().expect("it is this back end's");
                self.shared.launch(module, shape, args, Some(Sender(self.mailbox, ticket)))
            }
            Command::Fill { to, pattern, count } => self.shared.fill(to, pattern, count),
            Command::Copy { to, from, bytes } => self.shared.copy(to, from, bytes),
        }
    }

    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()> {
        // wgpu does a write before the next batch, so what is earlier must go now.
        self.shared.flush()?;
        self.shared.write(to, data)
    }

    fn flush(&self) -> Result<()> {
        self.shared.flush()
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn backend::Marker>> {
        let mut batch = self.shared.batch.lock();
        batch.end_repeats();
        let ticks = if timed { batch.timestamp(&self.shared)? } else { None };
        Ok(Arc::new(Marker { shared: self.shared.clone(), serial: batch.last_used(), ticks }))
    }

    /// All streams run in the order in which their commands came.
    fn wait_for(&self, _: &Arc<dyn backend::Marker>) -> Result<()> {
        Ok(())
    }

    fn collect(&self, tickets: Range<Ticket>, reports: &mut Vec<Reported>) -> Result<()> {
        let mut mailbox = self.mailbox.lock();
        reports.extend(std::iter::from_fn(|| {
            mailbox.pop_front_if(|report| report.ticket < tickets.end)
        }));
        Ok(())
    }
}

/// The end of a batch, which is submitted only when somebody asks about it.
pub struct Marker {
    pub shared: Arc<Shared>,
    pub serial: Serial,
    pub ticks: Option<Arc<OnceLock<u64>>>,
}

impl Marker {
    fn submit(&self) -> Result<()> {
        let mut batch = self.shared.batch.lock();
        if batch.serial == self.serial { batch.submit(&self.shared) } else { Ok(()) }
    }
}

impl backend::Marker for Marker {
    fn is_reached(&self) -> Result<bool> {
        self.submit()?;
        self.shared.flights.is_over(self.serial)
    }

    fn wait(&self) -> Result<()> {
        self.submit()?;
        self.shared.flights.wait(self.serial)
    }

    fn notify(self: Arc<Self>, notice: Notice) {
        match self.submit() {
            Err(error) => notice(Err(error)),
            Ok(()) if cfg!(target_family = "wasm") => {
                self.shared.flights.notify(self.serial, notice)
            }
            Ok(()) => backend::wait_elsewhere(self, notice),
        }
    }

    fn since(&self, earlier: &dyn backend::Marker) -> Result<Duration> {
        let ticks = |marker: &Self| marker.ticks.as_ref()?.get().copied();
        let earlier = (earlier as &dyn Any).downcast_ref().and_then(ticks);
        let Some((end, start)) = ticks(self).zip(earlier) else {
            let text =
                format!("`{}` has no clock: it lacks `TIMESTAMP_QUERY`", self.shared.info.name);
            return Err(Error::new(ErrorKind::Unsupported, text));
        };
        let period = f64::from(self.shared.gpu.queue.get_timestamp_period());
        Ok(Duration::from_nanos((end.saturating_sub(start) as f64 * period) as u64))
    }
}
