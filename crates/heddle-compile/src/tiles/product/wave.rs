//! AMD's MFMA and WMMA: each wave multiplies its blocks of 16 x 16.
//!
//! An instruction leaves each lane a part of one column. So it is given the transposed product, and
//! a lane has neighbours along a row: those it can store together, and pass on as a left factor.
//! Both factors give an instruction the same `k` in the same place, so their order does not matter.
//!
//! The shapes and layouts are those of AMD's Matrix Instruction Calculator,
//! <https://github.com/ROCm/amd_matrix_instruction_calculator>.

use heddle_ir::{Binary, Builder, Hardware, Item, MatrixCore, Op, Type, Value, Values};

use super::{Left, Multiply};
use crate::tiles::build::{Shorthands, Split};
use crate::tiles::format::Placed;
use crate::tiles::fragment::Fragment;
use crate::tiles::layout::Layout;
use crate::tiles::survey::oriented;

#[derive(Clone, Copy, PartialEq)]
pub struct Instruction {
    core: MatrixCore,
    /// Of each factor, in each lane.
    registers: u32,
    /// Of an item.
    size: u32,
}

impl Instruction {
    /// For factors and a sum. With `tf32`, it may cut floats short.
    pub fn of(core: MatrixCore, [a, b]: [Item; 2], sum: Type, tf32: bool) -> Option<Self> {
        use Item::{E4M3, E5M2, Plain};
        use Type::{BF16, F16, F32, I8, I32, U8};
        // On CDNA 2, CDNA 3, RDNA 3 and RDNA 4. CDNA 3's floats of eight bits are not Heddle's.
        let registers = match (a, b, sum) {
            (Plain(F16), Plain(F16), F32) | (Plain(BF16), Plain(BF16), F32) => [2, 2, 8, 4],
            (Plain(F32), Plain(F32), F32) => [1, if tf32 { 2 } else { 1 }, 0, 0],
            (Plain(I8), Plain(I8), I32) => [1, 2, 4, 2],
            (Plain(I8 | U8), Plain(I8 | U8), I32) => [0, 0, 4, 2],
            (E4M3 | E5M2, E4M3 | E5M2, F32) => [0, 0, 0, 2],
            _ => [0; 4],
        }[core as usize];
        (registers > 0).then_some(Self { core, registers, size: a.size() })
    }

    pub fn k(self) -> u32 {
        self.parts() * self.registers * 4 / self.size
    }

    /// How many lanes divide a line's `k` among them. On RDNA 3, two have all of it.
    fn parts(self) -> u32 {
        if self.core == MatrixCore::Rdna3 { 1 } else { self.core.lanes() / 16 }
    }

    /// Of its sums.
    pub fn layout(self, warps: [u32; 2]) -> Layout {
        Layout::by_rows(
            warps,
            self.core.lanes(),
            if self.core == MatrixCore::Rdna4 { 8 } else { 4 },
        )
    }
}

impl Multiply<'_> {
    pub(super) fn by_waves(&self, b: &mut Builder, instruction: Instruction) {
        let (sum, Instruction { core, registers, size }) = (&self.sum, instruction);
        let (left_item, may_be_wide) = match self.a {
            Left::Tile(tile) => (tile.format.item, true),
            Left::Fragment(fragment) => (fragment.matrix.item, false),
        };
        // Loads of 16 bytes meet no bank twice, and may serve several instructions.
        let wide = (instruction.parts() * 16 / size).max(16);
        let depth =
            if may_be_wide && self.k.is_multiple_of(wide) { wide } else { instruction.k().max(16) };
        let op = Op::Hardware(Hardware::WaveMma { core, a: self.b.format.item, b: left_item });
        let (each, warps) = (sum.thread.layout.0[1].each, sum.thread.layout.0[1].warps);
        let run = depth / instruction.parts();
        let part = b.over(sum.thread.lane, 16);
        let part = b.modulo(part, instruction.parts());
        let (own_k, own_col) = (b.times(part, run), self.column(b, core));
        for step in 0..self.k / depth {
            let k = Split(own_k, step * depth);
            let left = |down| match self.a {
                Left::Tile(tile) => line(b, &tile, 0, [sum.thread.nth(0, down), k], run),
                Left::Fragment(fragment) => held(b, &fragment, core, [down, step]),
            };
            let left: Vec<_> = (0..sum.count[0]).map(left).collect();
            for across in 0..sum.count[1] / each {
                let right = line(b, &self.b, 1, [Split(own_col, 16 * warps * across), k], run);
                for (nth, right) in right.chunks(registers as usize).enumerate() {
                    for (down, left) in (0..).zip(&left) {
                        let left = &left[nth * right.len()..][..right.len()];
                        let parts: Vec<_> = (0..each).map(|j| [down, across * each + j]).collect();
                        let args = [right, left, &sum.get_all(b, &parts)].concat();
                        let values = b.emit(op, &args, &vec![sum.ty(); parts.len()]);
                        sum.put_all(b, &parts, &values);
                    }
                }
            }
        }
    }

    /// The column of the right factor that the lane brings to its wave's first block.
    fn column(&self, b: &mut Builder, core: MatrixCore) -> Value {
        let thread = self.sum.thread;
        let mut col = b.modulo(thread.lane, 16);
        if core == MatrixCore::Rdna3 {
            // Its halves of a wave take the results in turn. In this order, each gets runs of four.
            let (half, nth) = (b.modulo(col, 2), b.over(col, 2));
            let (along, runs) = (b.modulo(nth, 4), b.over(nth, 4));
            col = b.step(along, half, 4);
            col = b.step(col, runs, 8);
        }
        b.step(col, thread.warp_at[1], 16)
    }
}

/// The registers for `count` items along `k`, of a row of the left factor (side 0) or a column of
/// the right.
fn line(b: &mut Builder, tile: &Placed, side: usize, [outer, k]: [Split; 2], count: u32) -> Values {
    let size = tile.format.item.size();
    let at = |next| oriented([outer, Split(k.0, k.1 + next)], side == 1);
    if tile.format.column_major == (side == 1) {
        let each = count.min(16 / size);
        let load = |nth| tile.load_words(b, at(nth * each), each * size / 4);
        return (0..count / each).flat_map(load).collect();
    }
    let items: Vec<_> = (0..count).map(|next| tile.load(b, at(next), 1)[0]).collect();
    items.chunks(4 / size as usize).map(|items| b.pack(items)).collect()
}

/// The same from a block of 16 x 16 halves of a fragment.
fn held(
    b: &mut Builder,
    fragment: &Fragment,
    core: MatrixCore,
    [down, across]: [u32; 2],
) -> Values {
    let (thread, each) = (fragment.thread, fragment.thread.layout.0[1].each);
    let parts: Vec<_> = (0..each).map(|j| [down, across * each + j]).collect();
    let own: Values = fragment.get_all(b, &parts).chunks(2).map(|pair| b.pack(pair)).collect();
    if core != MatrixCore::Rdna3 {
        return own;
    }
    // Each half of the wave needs the other's runs too.
    let partner = b.binary_with(Binary::Xor, thread.lane, 16);
    let is_first = b.below(thread.lane, 16);
    let mut whole = Values::new();
    for run in own.chunks(2) {
        let swap = |&word: &Value| b.emit(Op::Shuffle, &[word, partner], &[Type::U32])[0];
        let other: Values = run.iter().map(swap).collect();
        for (first, second) in [(run, &other[..]), (&other[..], run)] {
            whole.extend(first.iter().zip(second).map(|(&x, &y)| b.select(is_first, x, y)));
        }
    }
    whole
}
