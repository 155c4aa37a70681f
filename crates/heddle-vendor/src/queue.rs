//! A queue: one stream, and the records of what its launches report.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::{Deref, Range};
use std::sync::Arc;
use std::time::Duration;

use heddle_runtime::backend::{
    Address, Command, Marker, Queue, Recording, Recycler, Report, Reported, Ticket,
};
use heddle_runtime::{Error, ErrorKind, Result};
use parking_lot::{Mutex, RwLock};

use crate::Driver;
use crate::faults::{Gate, Records};
use crate::module::{GpuModule, Outlets};
use crate::prints::PrintBuffer;
use crate::recording::{GpuRecording, step_of};

pub struct GpuQueue<D: Driver> {
    driver: Arc<D>,
    /// Only a guest's ever changes.
    stream: RwLock<D::Stream>,
    records: Records<D>,
    gate: Gate<D>,
    /// Those without timing.
    markers: Recycler<GpuMarker<D>>,
    /// Made by the first launch that can print.
    print_buffer: Mutex<Option<PrintBuffer<D>>>,
    uncollected: Mutex<Uncollected>,
}

#[derive(Default)]
struct Uncollected {
    prints: VecDeque<Reported>,
    /// Replays of one recording with nothing between them, not even a marker. Nobody can see the
    /// results of one without the rest, so they share the first's record and its fate. That saves
    /// moving the gate for each.
    runs: VecDeque<Range<Ticket>>,
    /// The gate of the last run, while that may grow.
    open_gate: Option<Address>,
}

struct GpuMarker<D: Driver>(D::Event);

/// Puts a command on a stream.
///
/// # Safety
/// As for [`GpuModule::launch`].
#[inline]
pub unsafe fn send<D: Driver>(
    stream: &D::Stream,
    command: &Command,
    outlets: Outlets,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match command {
            Command::Launch { module, shape, args } => {
                GpuModule::<D>::of(module).launch(stream, shape, args, outlets)
            }
            &Command::Fill { to, pattern, count } => D::fill(stream, to, pattern, count),
            &Command::Copy { to, from, bytes } => D::copy(stream, to, from, bytes),
        }
    }
}

impl<D: Driver> GpuQueue<D> {
    pub fn new(driver: &Arc<D>) -> Result<Self> {
        let markers = Recycler::new(|| driver.event(false).map(GpuMarker))?;
        let (stream, records, gate) = (driver.stream()?, Records::new(driver)?, Gate::new(driver)?);
        // SAFETY: the gate is new, and the queue keeps the records.
        unsafe { gate.point_at(records.address(0), &stream) }?;
        let (print_buffer, uncollected) = Default::default();
        Ok(Self {
            driver: driver.clone(),
            stream: RwLock::new(stream),
            records,
            gate,
            markers,
            print_buffer,
            uncollected,
        })
    }

    #[cold]
    fn with_prints(
        &self,
        ticket: Ticket,
        stride: usize,
        launch: impl FnOnce(Address) -> Result<()>,
    ) -> Result<()> {
        let mut slot = self.print_buffer.lock();
        let buffer = match &mut *slot {
            Some(buffer) => buffer,
            None => slot.insert(PrintBuffer::new(&self.driver)?),
        };
        let reports = buffer.capture(&self.stream.read(), stride, launch)?;
        let reported = reports.into_iter().map(|report| Reported { ticket, step: 0, report });
        self.uncollected.lock().prints.extend(reported);
        Ok(())
    }

    /// Makes a replay part of the last run, or of a new one.
    fn join_run(&self, ticket: Ticket, gate: &Gate<D>) -> Result<()> {
        let mut uncollected = self.uncollected.lock();
        let is_open = uncollected.open_gate == Some(gate.address());
        if let Some(run) = uncollected.runs.back_mut().filter(|run| is_open && run.end == ticket) {
            run.end += 1;
            return Ok(());
        }
        drop(uncollected);
        // SAFETY: replays of one recording never overlap, and the queue keeps the records.
        unsafe { gate.point_at(self.records.address(ticket), &self.stream.read()) }?;
        let mut uncollected = self.uncollected.lock();
        uncollected.runs.push_back(ticket..ticket + 1);
        uncollected.open_gate = Some(gate.address());
        Ok(())
    }
}

impl<D: Driver> Queue for GpuQueue<D> {
    unsafe fn submit(&self, ticket: Ticket, command: &Command) -> Result<()> {
        let send = |prints| {
            let outlets = Outlets { faults: self.gate.address(), tag: ticket, prints };
            // SAFETY: the outlets are this stream's alone. The rest is the caller's promise.
            unsafe { send::<D>(&self.stream.read(), command, outlets) }
        };
        match command {
            Command::Launch { module, .. }
                if let Some(stride) = GpuModule::<D>::of(module).print_stride =>
            {
                self.with_prints(ticket, stride, send)
            }
            _ => send(0),
        }
    }

    unsafe fn write(&self, to: Address, data: &[u8]) -> Result<()> {
        // SAFETY: a caller's slice may be pinned, hence the copy. The caller vouches for `to`.
        unsafe { D::write(&self.stream.read(), to, &Box::<[u8]>::from(data)) }
    }

    unsafe fn replay(&self, ticket: Ticket, recording: &dyn Recording) -> Result<()> {
        let GpuRecording::<D> { graph, gate } =
            (recording as &dyn Any).downcast_ref().expect("the runtime passes our own recordings");
        if let Some(gate) = gate {
            self.join_run(ticket, gate)?;
        }
        // SAFETY: the caller's promise.
        unsafe { D::replay(&self.stream.read(), graph) }
    }

    fn mark(&self, timed: bool) -> Result<Arc<dyn Marker>> {
        self.uncollected.lock().open_gate = None;
        let make = || self.driver.event(timed).map(GpuMarker);
        let record = |marker: &mut GpuMarker<D>| D::record(&self.stream.read(), &mut marker.0);
        if timed {
            let mut marker = make()?;
            return record(&mut marker).map(|()| Arc::new(marker) as _);
        }
        Ok(self.markers.get(make, record)?)
    }

    fn wait_for(&self, marker: &Arc<dyn Marker>) -> Result<()> {
        D::wait_for(&self.stream.read(), event_of::<D>(&**marker))
    }

    fn collect(&self, tickets: Range<Ticket>, reports: &mut Vec<Reported>) -> Result<()> {
        let Uncollected { prints, runs, .. } = &mut *self.uncollected.lock();
        let mut ticket = tickets.start;
        while ticket < tickets.end {
            while let Some(print) = prints.pop_front_if(|print| print.ticket == ticket) {
                reports.push(print);
            }
            // Markers end runs, so a run is collected whole.
            let run = runs.pop_front_if(|run| run.start == ticket);
            let sharers = run.clone().unwrap_or(ticket..ticket + 1);
            // SAFETY: a marker has shown that the work ended, and each ticket is collected once.
            if let Some((tag, fault)) = unsafe { self.records.take(ticket) } {
                let step = if run.is_some() { step_of(tag) } else { 0 };
                let report = |ticket| Reported { ticket, step, report: Report::Fault(fault) };
                reports.extend(sharers.clone().map(report));
            }
            ticket = sharers.end;
        }
        Ok(())
    }
}

/// The stream behind a queue, if that is this driver's.
pub fn stream_of<D: Driver>(queue: &dyn Queue) -> Option<impl Deref<Target = D::Stream>> {
    (queue as &dyn Any).downcast_ref::<GpuQueue<D>>().map(|queue| queue.stream.read())
}

/// Sends a queue's later commands to `stream`, after `last`, which follows the earlier ones.
pub fn move_queue<D: Driver>(
    queue: &dyn Queue,
    stream: D::Stream,
    last: Option<&dyn Marker>,
) -> Result<()> {
    let Some(queue) = (queue as &dyn Any).downcast_ref::<GpuQueue<D>>() else {
        return Err(Error::new(ErrorKind::Unsupported, "the stream is of another kind of device"));
    };
    last.map_or(Ok(()), |marker| D::wait_for(&stream, event_of::<D>(marker)))?;
    *queue.stream.write() = stream;
    Ok(())
}

fn event_of<D: Driver>(marker: &dyn Marker) -> &D::Event {
    let marker = (marker as &dyn Any).downcast_ref::<GpuMarker<D>>();
    &marker.expect("the runtime passes this back end's markers").0
}

impl<D: Driver> Marker for GpuMarker<D> {
    fn is_reached(&self) -> Result<bool> {
        D::is_reached(&self.0)
    }

    fn wait(&self) -> Result<()> {
        D::wait(&self.0)
    }

    fn since(&self, earlier: &dyn Marker) -> Result<Duration> {
        D::since(&self.0, event_of::<D>(earlier))
    }
}
