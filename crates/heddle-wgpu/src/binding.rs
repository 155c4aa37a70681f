//! How a launch's buffers become bindings.
//!
//! WebGPU forbids a buffer to be both read-only and writable in one dispatch, starts a binding only
//! at a multiple of up to 256 bytes, and limits their size and number.

use std::ops::Range;

use heddle_compile::print::wgsl::{Binding, Placement};
use heddle_runtime::backend::{ALIGNMENT, RawArg};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::memory::{BufferId, Buffers, locate};
use crate::module::{Module, Pipeline};

/// Past this many, bind groups are made afresh.
const MAX_BIND_GROUPS: usize = 4096;

/// The bytes that some arguments need, which become one binding.
pub struct Span {
    /// `None` for an empty argument.
    pub buffer: Option<BufferId>,
    pub bytes: Range<u64>,
    pub writable: bool,
    /// Each with where it starts in the buffer.
    pub params: SmallVec<[(usize, u64); 1]>,
}

pub type Spans = SmallVec<[Span; 4]>;

impl Span {
    pub fn len(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// Grows to where a binding may start, and to whole vectors if the buffer has them.
    pub fn align(&mut self, buffers: &Buffers) {
        let Some(id) = self.buffer else { return };
        let start = self.bytes.start - self.bytes.start % ALIGNMENT as u64;
        self.bytes = start..self.bytes.end.next_multiple_of(16).min(buffers[id].size());
    }

    /// Whether they are writable, and bindings for both would overlap.
    pub fn collides(&self, other: &Self) -> bool {
        let floor = |span: &Self| span.bytes.start - span.bytes.start % ALIGNMENT as u64;
        (self.writable && self.buffer.is_some() && self.buffer == other.buffer)
            && (floor(self) < other.bytes.end && floor(other) < self.bytes.end)
    }

    pub fn is_ragged(&self) -> bool {
        !self.len().is_multiple_of(16)
    }
}

/// One for each buffer that the kernel accesses, but for those that have to share.
pub fn spans(module: &Module, args: &[RawArg], buffers: &Buffers, max_bytes: u64) -> Spans {
    let mut spans = Spans::new();
    for param in &module.buffers {
        let RawArg::Buffer { address, len } = args[param.index] else { continue };
        let bytes = len * u64::from(param.item_size);
        let (buffer, start) = (bytes > 0).then(|| locate(address)).unzip();
        let start = start.unwrap_or(0);
        let params = smallvec![(param.index, start)];
        spans.push(Span { buffer, bytes: start..start + bytes, writable: param.writable, params });
    }
    let is_crowded = spans.len() > module.max_bindings;
    let same = |a: &Span, b: &Span| a.buffer.is_some() && a.buffer == b.buffer;
    if !(1..spans.len()).any(|at| spans[..at].iter().any(|it| same(it, &spans[at]))) {
        return spans;
    }
    for at in 0..spans.len() {
        spans[at].writable |= spans.iter().any(|it| it.writable && same(it, &spans[at]));
    }
    let mut merged = Spans::new();
    for span in spans {
        let hull = |other: &Span| {
            other.bytes.start.min(span.bytes.start)..other.bytes.end.max(span.bytes.end)
        };
        let fits = |other: &Span| {
            span.buffer.is_some_and(|id| buffers[id].size() <= max_bytes)
                || hull(other).end - hull(other).start + 2 * ALIGNMENT as u64 <= max_bytes
        };
        let must_share = span.writable || is_crowded;
        match merged.iter_mut().find(|other| must_share && same(other, &span) && fits(other)) {
            Some(other) => {
                other.bytes = hull(other);
                other.params.extend(span.params);
            }
            None => merged.push(span),
        }
    }
    merged
}

pub fn placement(spans: &[Span]) -> Placement {
    let binding = |span: &Span| Binding {
        params: span.params.iter().map(|param| param.0).collect(),
        writable: span.writable,
        ragged: span.is_ragged(),
    };
    Placement { bindings: spans.iter().map(binding).collect() }
}

/// A pipeline's number, and what is bound.
pub type Key = (u64, SmallVec<[(Option<BufferId>, Range<u64>); 4]>);

pub fn key(pipeline: &Pipeline, spans: &[Span]) -> Key {
    (pipeline.number, spans.iter().map(|span| (span.buffer, span.bytes.clone())).collect())
}

pub fn is_key_of((number, parts): &Key, pipeline: &Pipeline, spans: &[Span]) -> bool {
    *number == pipeline.number
        && parts.iter().zip(spans).all(|(part, it)| part.0 == it.buffer && part.1 == it.bytes)
}

#[derive(Default)]
pub struct BindGroups(FxHashMap<Key, wgpu::BindGroup>);

impl BindGroups {
    pub fn get(&self, key: &Key) -> Option<&wgpu::BindGroup> {
        self.0.get(key)
    }

    pub fn insert(&mut self, key: Key, group: wgpu::BindGroup) {
        if self.0.len() == MAX_BIND_GROUPS {
            self.0.clear();
        }
        self.0.insert(key, group);
    }

    /// A bind group would keep the buffer alive.
    pub fn forget(&mut self, buffer: BufferId) {
        self.0.retain(|key, _| key.1.iter().all(|bound| bound.0 != Some(buffer)));
    }
}
