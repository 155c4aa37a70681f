//! Copies by way of registers, for a GPU that has no asynchronous ones. A step's loads start before
//! the work of the step before it, and nothing needs their values until that has been done.

use heddle_ir::{Builder, MemoryId, Op, Space, Type, Value};

use super::build::Shorthands;
use super::copy::Chunks;
use super::format::Placed;
use super::view::Window;
use crate::passes::Variable;

/// Each chunk is moved as words, since narrower items would be unpacked as soon as they are loaded.
const WORDS: u32 = 4;

/// A thread's part of a tile that is on its way. Its tensor's lines are whole chunks.
#[derive(Clone, Copy)]
pub struct Prefetch {
    chunks: Chunks,
    words: MemoryId,
    /// Where the tile is to go.
    pub slot: Variable,
}

impl Prefetch {
    pub fn new(b: &mut Builder, chunks: Chunks) -> Self {
        let words = b.add_memory("", Type::U32, Space::Local { len: WORDS * chunks.rounds() });
        Self { chunks, words, slot: Variable::new(b, Type::U32) }
    }

    /// Frees the registers between two runs of the pipeline.
    pub fn clear(&self, b: &mut Builder) {
        let zero = b.word(0);
        b.count(WORDS * self.chunks.rounds(), true, |b, index| b.store(self.words, index, zero));
    }

    pub fn load(&self, b: &mut Builder, from: &Window) {
        self.chunks.each(b, true, |b, round, at| {
            let is_within = from.contains(b, at);
            let words = b.or_zeros(is_within, &[Type::U32; WORDS as usize], |b| {
                let index = from.index(b, at);
                let chunk = b.over(index, 16 / self.chunks.format.item.size());
                let index = b.times(chunk, WORDS);
                b.emit(Op::Load(from.buffer), &[index], &[Type::U32; WORDS as usize])
            });
            for (nth, word) in (0..).zip(words) {
                let index = index(b, round, nth);
                b.store(self.words, index, word);
            }
        });
    }

    pub fn store(&self, b: &mut Builder, to: &Placed) {
        self.chunks.each(b, true, |b, round, at| {
            let word = |nth| {
                let index = index(b, round, nth);
                b.load(self.words, index, Type::U32)
            };
            let words: Vec<_> = (0..WORDS).map(word).collect();
            to.store_words(b, at, &words);
        });
    }
}

fn index(b: &mut Builder, round: Value, nth: u32) -> Value {
    let first = b.times(round, WORDS);
    b.plus(first, nth)
}
