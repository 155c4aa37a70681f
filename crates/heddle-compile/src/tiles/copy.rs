//! Copies from a tensor to shared memory by all the threads of a GPU's group.

use heddle_ir::{Binary, Builder, Hardware, Item, Value};

use super::build::{Shorthands, Split};
use super::format::{Format, Placed};
use super::survey::oriented;
use super::view::{Fit, Window};

/// A tile in chunks of 16 bytes. Neighbouring threads take neighbouring chunks.
#[derive(Clone, Copy)]
pub struct Chunks {
    pub format: Format,
    pub thread: Value,
    pub threads: u32,
}

impl Chunks {
    fn count(&self) -> u32 {
        self.format.lines * self.format.len * self.format.item.size() / 16
    }

    pub fn rounds(&self) -> u32 {
        self.count().div_ceil(self.threads)
    }

    /// Gives each round in which the thread has a chunk, and that one's first item.
    pub fn each(
        &self,
        b: &mut Builder,
        unrolled: bool,
        mut visit: impl FnMut(&mut Builder, Value, [Split; 2]),
    ) {
        let each = 16 / self.format.item.size();
        let (per_line, chunks) = (self.format.len / each, self.count());
        b.count(self.rounds(), unrolled, |b, round| {
            let chunk = b.step(self.thread, round, self.threads);
            // Where whole lines go in each round, all rounds share most of their addresses.
            let (own, skipped) =
                match b.as_const(round).filter(|_| self.threads.is_multiple_of(per_line)) {
                    Some(round) => (self.thread, round.bits() as u32 * self.threads / per_line),
                    None => (chunk, 0),
                };
            let (line, along) = (b.over(own, per_line), b.modulo(own, per_line));
            let at = [Split(line, skipped), Split(b.times(along, each), 0)];
            let exists = if chunks.is_multiple_of(self.threads) {
                b.constant(true)
            } else {
                b.below(chunk, chunks)
            };
            b.only_if(exists, |b| visit(b, round, oriented(at, self.format.column_major)));
        });
    }
}

pub struct Copy<'a> {
    pub from: Window,
    pub fit: &'a Fit,
    pub item: Item,
    pub to: Placed,
    pub chunks: Chunks,
}

impl Copy<'_> {
    pub fn by_chunks(&self, b: &mut Builder, is_async: bool) {
        let (each, is_async) = (16 / self.item.size(), is_async && self.fit.aligned);
        self.chunks.each(b, is_async || self.fit.whole, |b, _, first| {
            if is_async {
                return self.start_chunk(b, first);
            }
            let column_major = self.to.format.column_major;
            let [line, along] = oriented(first, column_major);
            let at = |next| oriented([line, Split(along.0, next)], column_major);
            let types = vec![self.item.ty(); each as usize];
            let values = match self.fit.whole {
                true => self.from.load(b, first, &types, true),
                false => (0..each)
                    .flat_map(|next| self.from.load(b, at(next), &types[..1], true))
                    .collect(),
            };
            self.to.store(b, first, &values);
        });
    }

    fn start_chunk(&self, b: &mut Builder, at: [Split; 2]) {
        let column_major = self.to.format.column_major;
        let ([_, along], [_, len]) =
            (oriented(at, column_major), oriented(self.from.within, column_major));
        let (is_within, none, mut bytes) = (self.from.contains(b, at), b.word(0), b.word(16));
        if !self.fit.whole {
            let along = along.value(b);
            let rest = b.binary(Binary::Sub, len, along);
            let rest = b.times(rest, self.item.size());
            bytes = b.binary(Binary::Min, rest, bytes);
        }
        let args =
            [self.to.offset(b, at), self.from.index(b, at), b.select(is_within, bytes, none)];
        b.hardware(Hardware::CopyAsync { to: self.to.memory, from: self.from.buffer }, &args);
    }
}
