//! The commands that have not been submitted yet.

use std::mem::take;
use std::sync::{Arc, OnceLock};

use heddle_compile::print::wgsl::{PRINT_WORDS, RECORD_WORDS, Word};
use heddle_runtime::{ErrorKind, Result};
use wgpu::{BufferSize, BufferUsages};

use crate::backend::Shared;
use crate::binding::{self, BindGroups, Key, Span};
use crate::flight::{Cargo, Contents, Record, Sender, Serial};
use crate::gpu::Gpu;
use crate::memory::{BufferId, USAGE};
use crate::module::Pipeline;

/// A batch is submitted at this many commands, or once they have this many threads or bytes, so
/// that the device works while the host adds more.
const MAX_COMMANDS: usize = 256;
const MAX_WORK: u64 = 1 << 22;
const MAX_TIMESTAMPS: usize = 64;
const UNIFORM_BYTES: usize = 64 << 10;
const RECORD_BYTES: u64 = 4 * RECORD_WORDS as u64;
const PRINT_BYTES: u64 = RECORD_BYTES + 4 * (1 + PRINT_WORDS as u64);

/// Every batch uses the same buffers for its words, records and times, as they run in turn.
pub struct Batch {
    device: wgpu::Device,
    pub serial: Serial,
    bind_groups: BindGroups,
    /// With what is bound in it. Declared first, as it must end before its encoder.
    pass: Option<(wgpu::ComputePass<'static>, Option<Key>)>,
    encoder: Option<wgpu::CommandEncoder>,
    commands: usize,
    work: u64,
    cargo: Vec<Cargo>,
    uniforms: (wgpu::Buffer, Vec<u8>),
    records: (wgpu::Buffer, Vec<Record>),
    /// Of the last dispatch. One that repeats it has nothing to set.
    last_words: Vec<u32>,
    prints: Option<wgpu::Buffer>,
    clock: Option<(wgpu::QuerySet, wgpu::Buffer)>,
    times: Vec<Arc<OnceLock<u64>>>,
    /// What each binding has in place of an empty buffer.
    stand_ins: Vec<wgpu::Buffer>,
}

impl Shared {
    pub fn flush(&self) -> Result<()> {
        self.batch.lock().submit(self)
    }
}

impl Batch {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let clock = || {
            let set = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: MAX_TIMESTAMPS as u32,
            });
            let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
            gpu.buffer(8 * MAX_TIMESTAMPS as u64, usage).map(|buffer| (set, buffer))
        };
        let uniforms =
            gpu.buffer(UNIFORM_BYTES as u64, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        Ok(Self {
            device: gpu.device.clone(),
            serial: 1,
            bind_groups: BindGroups::default(),
            pass: None,
            encoder: None,
            commands: 0,
            work: 0,
            cargo: Vec::new(),
            uniforms: (uniforms, Vec::new()),
            records: (gpu.buffer(MAX_COMMANDS as u64 * RECORD_BYTES, USAGE)?, Vec::new()),
            last_words: Vec::new(),
            prints: None,
            clock: gpu
                .device
                .features()
                .contains(wgpu::Features::TIMESTAMP_QUERY)
                .then(clock)
                .transpose()?,
            times: Vec::new(),
            stand_ins: Vec::new(),
        })
    }

    /// For a command outside a pass.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder.get_or_insert_with(|| self.device.create_command_encoder(&Default::default()))
    }

    /// Another buffer may get the number.
    pub fn forget(&mut self, buffer: BufferId) {
        self.bind_groups.forget(buffer);
        self.pass.iter_mut().for_each(|pass| pass.1 = None);
    }

    /// The batch that holds the last command so far.
    pub fn last_used(&self) -> Serial {
        self.serial - Serial::from(self.encoder.is_none())
    }

    /// Counts a command that has been added.
    pub fn add_work(&mut self, shared: &Shared, work: u64) -> Result<()> {
        self.commands += 1;
        self.work = self.work.saturating_add(work);
        if self.commands >= MAX_COMMANDS || self.work >= MAX_WORK {
            self.submit(shared)
        } else {
            Ok(())
        }
    }

    pub fn make_room(&mut self, shared: &Shared, pipeline: &Pipeline) -> Result<()> {
        if self.uniforms.1.len() + uniform_bytes(pipeline) > UNIFORM_BYTES {
            self.submit(shared)?;
        }
        Ok(())
    }

    /// The next launch gets a record of its own, as it may be waited for apart from the last.
    pub fn end_repeats(&mut self) {
        self.last_words.clear();
    }

    /// Where the launch's record starts. Its dispatches share one, and if it prints it has its own buffer.
    fn record(&mut self, sender: Sender) -> u32 {
        let records = &mut self.records.1;
        if records.last().is_none_or(|last| last.last != sender) {
            records.push(Record { first: sender.1, last: sender });
        }
        ((records.len() - 1) * RECORD_WORDS) as u32
    }

    /// `words` have 0 for the record.
    pub fn dispatch(
        &mut self,
        shared: &Shared,
        pipeline: &Pipeline,
        spans: &[Span],
        (words, sender): (&mut [u32], Option<Sender>),
        [x, y, z]: [u32; 3],
    ) -> Result<()> {
        let has_record = pipeline.news.is_some_and(|news| news.print_stride.is_none());
        let sender = sender.filter(|_| has_record);
        let bound = self.pass.as_ref().and_then(|pass| pass.1.as_ref());
        let is_bound = bound.is_some_and(|key| binding::is_key_of(key, pipeline, spans));
        let repeats = is_bound
            && self.last_words == words
            && sender
                .is_none_or(|it| self.records.1.last_mut().is_some_and(|last| last.take_in(it)));
        if !repeats {
            self.last_words.clear();
            self.last_words.extend_from_slice(words);
            let place = pipeline.words.iter().position(|&word| word == Word::Record);
            if let Some((place, sender)) = place.zip(sender) {
                words[place] = self.record(sender);
            }
            self.bind(shared, pipeline, spans, bytemuck::cast_slice(words), is_bound)
                .inspect_err(|_| self.end_repeats())?;
        }
        self.pass.as_mut().expect("it was begun").0.dispatch_workgroups(x, y, z);
        Ok(())
    }

    fn bind(
        &mut self,
        shared: &Shared,
        pipeline: &Pipeline,
        spans: &[Span],
        words: &[u8],
        is_bound: bool,
    ) -> Result<()> {
        let key = binding::key(pipeline, spans);
        if !is_bound && self.bind_groups.get(&key).is_none() {
            let group = self.bind_group(shared, pipeline, spans)?;
            self.bind_groups.insert(key.clone(), group);
        }
        if self.pass.is_none() {
            let pass = self.encoder().begin_compute_pass(&Default::default());
            self.pass = Some((pass.forget_lifetime(), None));
        }
        let (pass, bound) = self.pass.as_mut().expect("it was begun");
        if bound.as_ref().is_none_or(|bound| bound.0 != key.0) {
            pass.set_pipeline(&pipeline.raw);
        }
        if pipeline.immediate {
            pass.set_immediates(0, words);
            if !is_bound {
                pass.set_bind_group(0, self.bind_groups.get(&key), &[]);
            }
        } else {
            let uniforms = &mut self.uniforms.1;
            let offset = uniforms.len();
            pass.set_bind_group(0, self.bind_groups.get(&key), &[offset as u32]);
            uniforms.extend_from_slice(words);
            uniforms.resize(offset + uniform_bytes(pipeline), 0);
        }
        *bound = Some(key);
        Ok(())
    }

    fn bind_group(
        &mut self,
        shared: &Shared,
        pipeline: &Pipeline,
        spans: &[Span],
    ) -> Result<wgpu::BindGroup> {
        let (gpu, prints) = (&shared.gpu, pipeline.news.map(|news| news.print_stride.is_some()));
        while self.stand_ins.len()
            < spans.iter().rposition(|it| it.buffer.is_none()).map_or(0, |at| at + 1)
        {
            self.stand_ins.push(gpu.buffer(32, USAGE)?);
        }
        if prints == Some(true) && self.prints.is_none() {
            self.prints = Some(gpu.buffer(PRINT_BYTES, USAGE)?);
        }
        let buffers = shared.buffers.read();
        let part = |buffer, offset, len| wgpu::BufferBinding {
            buffer,
            offset,
            size: BufferSize::new(len),
        };
        let own = spans.iter().enumerate().map(|(at, span)| match span.buffer {
            Some(id) => part(&buffers[id], span.bytes.start, span.len()),
            None => self.stand_ins[at].as_entire_buffer_binding(),
        });
        let news = prints
            .and_then(|prints| if prints { self.prints.as_ref() } else { Some(&self.records.0) });
        let words = (!pipeline.immediate)
            .then(|| part(&self.uniforms.0, 0, uniform_bytes(pipeline) as u64));
        let parts = own.chain(news.map(wgpu::Buffer::as_entire_buffer_binding)).chain(words);
        let entry = |(binding, part)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(part),
        };
        let entries: Vec<_> = (0..).zip(parts).map(entry).collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        gpu.guard(ErrorKind::Device, || gpu.device.create_bind_group(&descriptor))
    }

    /// Where the device's clock will be shown, unless it has none.
    pub fn timestamp(&mut self, shared: &Shared) -> Result<Option<Arc<OnceLock<u64>>>> {
        let Some((set, _)) = self.clock.clone() else { return Ok(None) };
        if self.times.len() == MAX_TIMESTAMPS {
            self.submit(shared)?;
        }
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set: &set,
            beginning_of_pass_write_index: None,
            end_of_pass_write_index: Some(self.times.len() as u32),
        });
        self.encoder()
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        self.times.push(Arc::default());
        Ok(self.times.last().cloned())
    }

    /// Has some bytes copied to where the host can read them once the batch has ended.
    pub fn bring_back(
        &mut self,
        shared: &Shared,
        from: &wgpu::Buffer,
        bytes: std::ops::Range<u64>,
        contents: Contents,
    ) -> Result<wgpu::Buffer> {
        let len = bytes.end - bytes.start;
        let staging = shared.flights.staging(len)?;
        self.encoder().copy_buffer_to_buffer(from, bytes.start, &staging, 0, len);
        self.cargo.push(Cargo { staging: staging.clone(), len, contents });
        Ok(staging)
    }

    pub fn submit_with_prints(
        &mut self,
        shared: &Shared,
        stride: usize,
        sender: Sender,
    ) -> Result<()> {
        self.unload_records(shared)?;
        let prints = self.prints.clone().expect("the launch was bound to it");
        self.bring_back(shared, &prints, 0..PRINT_BYTES, Contents::Prints { sender, stride })
            .map_err(|error| shared.gpu.fail(error))?;
        self.encoder().clear_buffer(&prints, 0, Some(RECORD_BYTES + 4));
        self.submit(shared)
    }

    fn unload_records(&mut self, shared: &Shared) -> Result<()> {
        let (records, len) = (self.records.0.clone(), self.records.1.len() as u64 * RECORD_BYTES);
        if len > 0 {
            let senders = take(&mut self.records.1);
            // Faults that were lost would leave wrong results unpoisoned.
            self.bring_back(shared, &records, 0..len, Contents::Records(senders))
                .map_err(|it| shared.gpu.fail(it))?;
            self.encoder().clear_buffer(&records, 0, Some(len));
        }
        Ok(())
    }

    pub fn submit(&mut self, shared: &Shared) -> Result<()> {
        let gpu = &shared.gpu;
        self.unload_records(shared)?;
        if let Some((set, ticks)) = self.clock.clone().filter(|_| !self.times.is_empty()) {
            let times = take(&mut self.times);
            self.encoder().resolve_query_set(&set, 0..times.len() as u32, &ticks, 0);
            self.bring_back(shared, &ticks, 0..8 * times.len() as u64, Contents::Times(times))?;
        }
        (self.pass, self.commands, self.work) = (None, 0, 0);
        let Some(encoder) = self.encoder.take() else { return gpu.check() };
        let submitted = gpu.guard(ErrorKind::Device, || {
            if !self.uniforms.1.is_empty() {
                gpu.queue.write_buffer(&self.uniforms.0, 0, &self.uniforms.1);
                self.uniforms.1.clear();
            }
            shared.flights.depart(self.serial, encoder, take(&mut self.cargo))
        });
        self.serial += 1;
        match submitted {
            Ok(true) => gpu.check(),
            Ok(false) => Err(gpu.fail("it was lost or destroyed")),
            Err(error) => Err(gpu.fail(error)),
        }
    }
}

/// Dynamic offsets may have to be multiples of 256.
fn uniform_bytes(pipeline: &Pipeline) -> usize {
    if pipeline.immediate { 0 } else { (4 * pipeline.words.len()).next_multiple_of(256) }
}
