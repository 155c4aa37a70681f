//! From a launch to dispatches.

use std::sync::Arc;

use heddle_compile::print::wgsl::Word;
use heddle_runtime::backend::{ALIGNMENT, Memory, RawArg, Shape};
use heddle_runtime::{Error, ErrorKind, Result};
use smallvec::SmallVec;

use crate::backend::Shared;
use crate::binding::{self, Span, Spans};
use crate::flight::Sender;
use crate::memory::{Allocation, locate};
use crate::module::Module;

/// Copies of the buffers that had no binding left, side by side in one.
struct Pack {
    scratch: Arc<Allocation>,
    /// Each with where its copy starts.
    originals: Vec<(Span, u64)>,
}

impl Shared {
    /// Offsets within a binding are 32 bits wide, and some drivers take them to be signed.
    pub fn max_binding_bytes(&self) -> u64 {
        self.limits.max_storage_buffer_binding_size.min(1 << 31)
    }

    /// Only a kernel that has no news may come without a sender.
    pub fn launch(
        self: &Arc<Self>,
        module: &Module,
        shape: Shape,
        args: &[RawArg],
        sender: Option<Sender>,
    ) -> Result<()> {
        let mut spans =
            binding::spans(module, args, &self.buffers.read(), self.max_binding_bytes());
        self.refuse_collisions(module, &spans)?;
        let pack = if spans.len() > module.max_bindings {
            Some(self.pack(module, &mut spans)?)
        } else {
            None
        };
        self.fit(module, &mut spans)?;
        let is_plain = |(span, param): (&Span, &crate::module::BufferParam)| {
            span.writable == param.writable && !span.is_ragged()
        };
        let is_usual =
            spans.len() == module.buffers.len() && spans.iter().zip(&module.buffers).all(is_plain);
        let other;
        let pipeline = match &module.usual {
            Some(usual) if is_usual => usual,
            _ => {
                other = module.pipeline(self, binding::placement(&spans))?;
                &other
            }
        };
        let prints = pipeline.news.and_then(|news| news.print_stride);
        if prints.is_some() {
            self.flights.wait_for_prints()?;
        }

        let mut batch = self.batch.lock();
        let copy = |batch: &mut crate::batch::Batch, back: bool| {
            let Some(Pack { scratch, originals }) = &pack else { return };
            let buffers = self.buffers.read();
            for (span, at) in originals.iter().filter(|original| !back || original.0.writable) {
                let Some(id) = span.buffer else { continue };
                let ends = [
                    (&buffers[id], span.bytes.start),
                    (&buffers[locate(scratch.address()).0], *at),
                ];
                let (from, to) = (ends[usize::from(back)], ends[usize::from(!back)]);
                batch.encoder().copy_buffer_to_buffer(from.0, from.1, to.0, to.1, span.len());
            }
        };
        copy(&mut batch, false);
        let serial = batch.serial;
        let mut count = shape.group_count;
        count[0] = count[0].div_ceil(module.kernel.coarsening);
        let most = self.limits.max_compute_workgroups_per_dimension;
        let firsts = |axis: usize| (0..count[axis]).step_by(most as usize);
        for first in
            firsts(2).flat_map(|z| firsts(1).flat_map(move |y| firsts(0).map(move |x| [x, y, z])))
        {
            batch.make_room(self, pipeline)?;
            let word = |&word: &Word| match word {
                Word::Zero | Word::Record => 0,
                Word::Low(index) | Word::Length(index) => bits(args[index]) as u32,
                Word::High(index) => (bits(args[index]) >> 32) as u32,
                Word::Start(index) => start(&spans, index),
                Word::Extent(axis) => shape.extent[axis as usize] as u32,
                Word::ExtentHigh(axis) => (shape.extent[axis as usize] >> 32) as u32,
                Word::GroupCount(axis) => shape.group_count[axis as usize],
                Word::FirstGroup(axis) => first[axis as usize],
            };
            let mut words: SmallVec<[u32; 32]> = pipeline.words.iter().map(word).collect();
            let groups = [0, 1, 2].map(|axis| most.min(count[axis] - first[axis]));
            batch.dispatch(self, pipeline, &spans, (&mut words, sender), groups)?;
        }
        copy(&mut batch, true);
        if let Some((stride, sender)) = prints.zip(sender) {
            return batch.submit_with_prints(self, stride, sender);
        }
        // A write from the host would overtake the copy back, which may cover its bytes.
        if pack.is_some() && batch.serial != serial {
            return batch.submit(self);
        }
        let threads =
            shape.extent.iter().fold(1u64, |threads, &extent| threads.saturating_mul(extent));
        batch.add_work(self, threads)
    }

    /// Binds a whole buffer where it can, so that all its views share a bind group.
    fn fit(&self, module: &Module, spans: &mut Spans) -> Result<()> {
        let (buffers, limit) = (self.buffers.read(), self.max_binding_bytes());
        for span in spans {
            match span.buffer.map(|id| buffers[id].size()) {
                Some(size) if size <= limit => span.bytes = 0..size,
                _ => span.align(&buffers),
            }
            if span.len() > limit {
                let name = module.param_name(span.params[0].0);
                let need = format!("`{name}` needs a binding of {} bytes", span.len());
                return Err(self.over_binding_limit(module, need, "Pass it in parts, as views"));
            }
        }
        Ok(())
    }

    /// Views of one buffer that are too long to share a binding must lie in different blocks of it.
    fn refuse_collisions(&self, module: &Module, spans: &[Span]) -> Result<()> {
        for (at, span) in spans.iter().enumerate() {
            if let Some(other) = spans[..at].iter().find(|other| other.collides(span)) {
                let [a, b] = [other, span].map(|span| module.param_name(span.params[0].0));
                let need = format!("`{a}` and `{b}` lie so close that they need one binding");
                let remedy = "Split their buffer at a multiple of 256 bytes";
                return Err(self.over_binding_limit(module, need, remedy));
            }
        }
        Ok(())
    }

    fn over_binding_limit(&self, module: &Module, need: String, remedy: &str) -> Error {
        let limit = self.max_binding_bytes();
        let why = format!(
            "{need}, and the device's `max_storage_buffer_binding_size` allows {limit}. {remedy}"
        );
        self.refusal(ErrorKind::Unsupported, &module.kernel.name, &why)
    }

    fn scratch(self: &Arc<Self>, bytes: u64) -> Result<Arc<Allocation>> {
        let mut scratch = self.scratch.lock();
        match &*scratch {
            Some(old) if self.find(old.address()).0.size() >= bytes => Ok(old.clone()),
            _ => {
                let bytes = bytes.next_power_of_two().clamp(4096, self.max_binding_bytes());
                Ok(scratch.insert(Arc::new(self.allocate(bytes)?)).clone())
            }
        }
    }

    /// Replaces the smallest spans by one.
    fn pack(self: &Arc<Self>, module: &Module, spans: &mut Spans) -> Result<Pack> {
        spans.sort_by_key(|span| std::cmp::Reverse(span.len()));
        let mut packed =
            Span { buffer: None, bytes: 0..0, writable: false, params: SmallVec::new() };
        let mut originals = Vec::new();
        for mut span in spans.drain(module.max_bindings - 1..) {
            span.align(&self.buffers.read());
            let at = packed.bytes.end;
            packed.bytes.end += span.len().next_multiple_of(ALIGNMENT as u64);
            packed.writable |= span.writable;
            packed.params.extend(
                span.params.iter().map(|&(index, start)| (index, start - span.bytes.start + at)),
            );
            originals.push((span, at));
        }
        if packed.len() > self.max_binding_bytes() {
            let (most, bytes) = (module.max_bindings, packed.len());
            let need = format!("it has only {most} bindings, so one must hold {bytes} bytes");
            return Err(self.over_binding_limit(module, need, "Pass fewer or smaller buffers"));
        }
        let scratch = self.scratch(packed.len())?;
        packed.buffer = Some(locate(scratch.address()).0);
        spans.push(packed);
        // Sizes that change should not change the pipeline.
        spans.iter_mut().for_each(|span| span.params.sort_unstable());
        spans.sort_by_key(|span| span.params[0].0);
        Ok(Pack { scratch, originals })
    }
}

/// A scalar's bits, or a buffer's length.
fn bits(arg: RawArg) -> u64 {
    match arg {
        RawArg::Scalar(bits) | RawArg::Buffer { len: bits, .. } => bits,
    }
}

fn start(spans: &[Span], index: usize) -> u32 {
    let within =
        |span: &Span| Some(span.params.iter().find(|param| param.0 == index)?.1 - span.bytes.start);
    spans.iter().find_map(within).expect("each accessed buffer is in a span") as u32
}
