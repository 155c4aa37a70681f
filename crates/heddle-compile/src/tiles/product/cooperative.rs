//! WebGPU's cooperative matrices. Which lane holds which item is not told, so a warp's subgroups
//! leave each block of 16 x 16 in shared memory, from where its threads add it to their sums.

use heddle_ir::{Binary, Builder, Hardware, MemoryId, Op, Space, Type};

use super::Multiply;
use crate::tiles::build::{Shorthands, Split};
use crate::tiles::format::Placed;
use crate::tiles::layout::WARP;

/// For each warp.
pub const SCRATCH_ITEMS: u32 = 16 * 16;
const SCRATCH: &str = "a block of a product";

impl Multiply<'_> {
    pub(super) fn cooperatively(&self, b: &mut Builder, a: Placed, side: u32) {
        let (sum, thread, scratch) = (&self.sum, self.sum.thread, scratch(b));
        let ([rows, cols], own) = (thread.layout.0, b.times(thread.warp, SCRATCH_ITEMS));
        let [first_row, first_col] = thread.first.map(|first| b.modulo(first, 16));
        let first = b.step(first_col, first_row, 16);
        let first = b.add(own, first);
        for down in 0..sum.count[0] / rows.each {
            for across in 0..sum.count[1] / cols.each {
                self.squares(b, a, side, [down, across], scratch);
                b.emit(Op::Barrier, &[], &[]);
                for (i, j) in (0..rows.each).flat_map(|i| (0..cols.each).map(move |j| (i, j))) {
                    let part = [[down * rows.each + i, across * cols.each + j]];
                    let index = b.plus(first, 16 * rows.offset(i) + cols.offset(j));
                    let (before, term) =
                        (sum.get_all(b, &part)[0], b.load(scratch, index, Type::F32));
                    let after = b.binary(Binary::Add, before, term);
                    sum.put_all(b, &part, &[after]);
                }
                b.emit(Op::Barrier, &[], &[]);
            }
        }
    }

    /// Has the warp's subgroups divide the squares of one of its blocks among them.
    fn squares(&self, b: &mut Builder, a: Placed, side: u32, block: [u32; 2], to: MemoryId) {
        let (thread, lanes, per_side) = (self.sum.thread, self.target.subgroup_size, 16 / side);
        let (subgroup, factors) = (b.over(thread.lane, lanes), [a, self.b]);
        let column_major = factors.map(|tile| tile.format.column_major);
        let op = Hardware::Cooperate { factors: factors.map(|tile| tile.memory), column_major, to };
        for first in (0..per_side * per_side).step_by((WARP / lanes) as usize) {
            // Spare subgroups repeat a square, and store the same.
            let square = b.plus(subgroup, first);
            let square = b.modulo(square, per_side * per_side);
            let within =
                [b.over(square, per_side), b.modulo(square, per_side)].map(|it| b.times(it, side));
            let [row, col] = [0, 1].map(|axis| {
                let own = b.step(within[axis], thread.warp_at[axis], 16);
                Split(own, 16 * thread.layout.0[axis].warps * block[axis])
            });
            let index = b.step(within[1], within[0], 16);
            let mut args = vec![b.step(index, thread.warp, SCRATCH_ITEMS)];
            args.extend([16, a.format.pitch, self.b.format.pitch].map(|pitch| b.word(pitch)));
            for k in (0..self.k).step_by(side as usize) {
                let k = Split(b.word(0), k);
                args.extend([a.index(b, [row, k]), self.b.index(b, [k, col])]);
            }
            b.hardware(op, &args);
        }
    }
}

/// All of a kernel's products share it.
fn scratch(b: &mut Builder) -> MemoryId {
    let len = b.geometry.group_threads() / WARP * SCRATCH_ITEMS;
    let known = b.memories.iter().position(|memory| memory.name == SCRATCH);
    known.map_or_else(
        || b.add_memory(SCRATCH, Type::F32, Space::Shared { len }),
        |at| MemoryId(at as u32),
    )
}
