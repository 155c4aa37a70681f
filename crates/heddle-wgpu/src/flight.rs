//! The batches that have been submitted, and what they bring back.
//!
//! wgpu's callbacks come on any thread, in any order, and from within its own calls. So none of
//! those calls that can run one is made under the lock here.

use std::collections::VecDeque;
use std::iter::zip;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use heddle_compile::print::wgsl::{PRINT_WORDS, RECORD_WORDS};
use heddle_runtime::backend::{Report, Reported, Ticket};
use heddle_runtime::{Error, ErrorKind, RawFault, RawPrint, Result};
use parking_lot::{Condvar, Mutex};
use wgpu::{BufferUsages, PollType};

use crate::gpu::Gpu;

/// The most that is kept in staging buffers for reuse.
const SPARE_BYTES: u64 = 64 << 20;

/// Numbers the batches, from 1.
pub type Serial = u64;
/// One queue's reports, in order.
pub type Mailbox = Mutex<VecDeque<Reported>>;
pub type Notice = Box<dyn FnOnce(Result<()>) + Send>;

/// A launch that may report.
#[derive(Clone, Copy)]
pub struct Sender(pub &'static Mailbox, pub Ticket);

/// The launches that note a fault in one place. They follow each other on one queue, and are alike in
/// every argument, so a fault of any spoils what all of them write.
pub struct Record {
    pub first: Ticket,
    pub last: Sender,
}

/// Bytes on their way to the host.
pub struct Cargo {
    pub staging: wgpu::Buffer,
    pub len: u64,
    pub contents: Contents,
}

pub enum Contents {
    Records(Vec<Record>),
    Prints {
        sender: Sender,
        stride: usize,
    },
    Times(Vec<Arc<OnceLock<u64>>>),
    /// For whoever asked to take out.
    Data,
}

struct Flight {
    serial: Serial,
    submission: Option<wgpu::SubmissionIndex>,
    /// Callbacks that have yet to come.
    awaited: usize,
    cargo: Vec<Cargo>,
    notices: Vec<Notice>,
}

pub struct Flights {
    gpu: Gpu,
    flying: Mutex<VecDeque<Flight>>,
    /// The last batch that has ended, with all before it, and whose cargo is unloaded.
    landed: AtomicU64,
    landing: Condvar,
    last_printing: AtomicU64,
    spare: Mutex<Vec<wgpu::Buffer>>,
}

impl Flights {
    pub fn new(gpu: Gpu) -> Self {
        Self {
            gpu,
            flying: Mutex::default(),
            landed: AtomicU64::new(0),
            landing: Condvar::new(),
            last_printing: AtomicU64::new(0),
            spare: Mutex::default(),
        }
    }

    /// Whether the device took it.
    pub fn depart(
        self: &Arc<Self>,
        serial: Serial,
        encoder: wgpu::CommandEncoder,
        cargo: Vec<Cargo>,
    ) -> bool {
        for Cargo { staging, len, contents } in &cargo {
            let this = self.clone();
            encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, ..*len, move |mapped| {
                drop(mapped.map_err(|error| this.gpu.fail(error)));
                this.arrive(serial);
            });
            if matches!(contents, Contents::Prints { .. }) {
                self.last_printing.store(serial, Ordering::Relaxed);
            }
        }
        if cargo.is_empty() {
            let this = self.clone();
            encoder.on_submitted_work_done(move || this.arrive(serial));
        }
        let awaited = cargo.len().max(1);
        self.flying.lock().push_back(Flight {
            serial,
            submission: None,
            awaited,
            cargo,
            notices: Vec::new(),
        });
        let submission = self.gpu.queue.submit([encoder.finish()]);
        // Error scopes hide the loss of a device, whose callback may be an application's.
        let is_lost = submission.is_none() && !cfg!(target_family = "wasm");
        if let Some(flight) = self.flying.lock().back_mut() {
            flight.submission = submission;
        }
        !is_lost
    }

    fn arrive(&self, serial: Serial) {
        let (mut flying, mut notices) = (self.flying.lock(), Vec::new());
        flying
            .iter_mut()
            .filter(|flight| flight.serial == serial)
            .for_each(|flight| flight.awaited -= 1);
        while let Some(flight) = flying.pop_front_if(|flight| flight.awaited == 0) {
            for cargo in flight.cargo {
                drop(self.unload(cargo).map_err(|error| self.gpu.fail(error)));
            }
            self.landed.store(flight.serial, Ordering::Release);
            notices.extend(flight.notices);
        }
        drop(flying);
        self.landing.notify_all();
        notices.into_iter().for_each(|notice| notice(self.gpu.check()));
    }

    fn unload(&self, Cargo { staging, len, contents }: Cargo) -> Result<()> {
        if matches!(contents, Contents::Data) {
            return Ok(());
        }
        self.read(staging, len, |bytes| {
            let words: &[u32] = bytemuck::cast_slice(bytes);
            match contents {
                Contents::Records(records) => {
                    for (Record { first, last }, words) in zip(records, words.chunks(RECORD_WORDS))
                    {
                        (first..=last.1).for_each(|ticket| Sender(last.0, ticket).fault(words));
                    }
                }
                Contents::Prints { sender, stride } => {
                    sender.prints(&words[RECORD_WORDS..], stride);
                    sender.fault(&words[..RECORD_WORDS]);
                }
                Contents::Times(times) => {
                    times.iter().zip(pairs(words)).for_each(|(time, ticks)| _ = time.set(ticks));
                }
                Contents::Data => {}
            }
        })
    }

    pub fn staging(&self, len: u64) -> Result<wgpu::Buffer> {
        let size = len.next_power_of_two().max(4096);
        let mut spare = self.spare.lock();
        if let Some(at) = spare.iter().position(|buffer| buffer.size() == size) {
            return Ok(spare.remove(at));
        }
        drop(spare);
        self.gpu.buffer(size, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    /// Shows what a flight that has landed left in a staging buffer, and takes that back.
    pub fn read(&self, staging: wgpu::Buffer, len: u64, look: impl FnOnce(&[u8])) -> Result<()> {
        look(&staging.get_mapped_range(..len).map_err(|error| self.gpu.fail(error))?);
        staging.unmap();
        let mut spare = self.spare.lock();
        spare.push(staging);
        while spare.iter().map(wgpu::Buffer::size).sum::<u64>() > SPARE_BYTES {
            spare.remove(0);
        }
        Ok(())
    }

    fn has_landed(&self, serial: Serial) -> Result<bool> {
        self.gpu.check().map(|()| self.landed.load(Ordering::Acquire) >= serial)
    }

    /// Of a batch that has been submitted, as for the methods below.
    pub fn is_over(&self, serial: Serial) -> Result<bool> {
        if !self.has_landed(serial)? {
            self.gpu.poll(PollType::Poll)?;
        }
        self.has_landed(serial)
    }

    pub fn wait(&self, serial: Serial) -> Result<()> {
        while !self.has_landed(serial)? {
            if cfg!(target_family = "wasm") {
                let text =
                    "a browser cannot wait for the device: await `sync_async` or `to_vec_async`";
                return Err(Error::new(ErrorKind::Unsupported, text));
            }
            let flight = self
                .flying
                .lock()
                .iter()
                .find(|it| it.serial == serial)
                .map(|it| it.submission.clone());
            let Some(submission_index) = flight else { continue };
            self.gpu.poll(PollType::Wait { submission_index, timeout: None })?;
            // Another thread may have been handed the callbacks.
            let mut flying = self.flying.lock();
            if !self.has_landed(serial)? {
                self.landing.wait_for(&mut flying, Duration::from_millis(1));
            }
        }
        Ok(())
    }

    /// Each launch that prints brings back megabytes, so those must not pile up.
    pub fn wait_for_prints(&self) -> Result<()> {
        if cfg!(target_family = "wasm") {
            Ok(())
        } else {
            self.wait(self.last_printing.load(Ordering::Relaxed))
        }
    }

    /// Only a browser runs the callbacks unasked.
    pub fn notify(&self, serial: Serial, notice: Notice) {
        let mut flying = self.flying.lock();
        match flying.iter_mut().find(|flight| flight.serial == serial) {
            Some(flight) if self.gpu.check().is_ok() => flight.notices.push(notice),
            _ => notice(self.gpu.check()),
        }
    }
}

fn pairs(words: &[u32]) -> impl Iterator<Item = u64> {
    words.as_chunks().0.iter().map(|&[low, high]| u64::from(low) | u64::from(high) << 32)
}

impl Record {
    /// Whether a launch that repeats the last one could join.
    pub fn take_in(&mut self, next: Sender) -> bool {
        let follows = Sender(self.last.0, self.last.1 + 1) == next;
        self.last.1 += Ticket::from(follows);
        follows
    }
}

impl PartialEq for Sender {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) && self.1 == other.1
    }
}

impl Sender {
    fn send(self, report: Report) {
        self.0.lock().push_back(Reported { ticket: self.1, step: 0, report });
    }

    fn fault(self, record: &[u32]) {
        let [1, message, x, y, z, local_index, ref words @ ..] = *record else { return };
        let mut fault =
            RawFault { message: message - 1, group: [x, y, z], local_index, ..RawFault::default() };
        fault.values.iter_mut().zip(pairs(words)).for_each(|(value, bits)| *value = bits);
        self.send(Report::Fault(fault));
    }

    fn prints(self, words: &[u32], stride: usize) {
        let (count, room) = (words[0] as usize, PRINT_WORDS / stride);
        for print in words[1..].chunks(stride).take(count.min(room)) {
            self.send(Report::Print(RawPrint {
                message: print[0],
                values: pairs(&print[1..]).collect(),
            }));
        }
        if count > room {
            self.send(Report::PrintsLost((count - room) as u64));
        }
    }
}
