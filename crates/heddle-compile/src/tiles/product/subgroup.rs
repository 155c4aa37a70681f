//! `mma.sync`: each warp multiplies its blocks of 16 x 8, 32 bytes of `k` at a time.

use heddle_ir::{Builder, Family, Hardware, Op, Type, Values};

use super::{Left, Multiply, registers};
use crate::tiles::build::{Shorthands, Split};
use crate::tiles::format::Placed;
use crate::tiles::survey::oriented;

impl Multiply<'_> {
    pub(super) fn by_subgroups(&self, b: &mut Builder) {
        let (sum, right_item) = (&self.sum, self.b.format.item);
        let left_item = match self.a {
            Left::Tile(tile) => tile.format.item,
            Left::Fragment(fragment) => fragment.matrix.item,
        };
        let op = Op::Hardware(Hardware::Mma { a: left_item, b: right_item });
        let has_short_k = matches!(self.target.family, Family::Cuda { sm: ..80, .. });
        for step in 0..self.k * right_item.size() / 32 {
            let left = |down| match self.a {
                Left::Tile(tile) => self.operand(b, &tile, 0, down, step),
                Left::Fragment(fragment) => fragment.packed(b, [down, step]),
            };
            let left: Vec<_> = (0..sum.count[0] / 2).map(left).collect();
            for pair in 0..sum.count[1] / 4 {
                let right = self.operand(b, &self.b, 1, pair, step);
                for (across, right) in (2 * pair..).zip(right.chunks(2)) {
                    for (down, left) in (0..).zip(&left) {
                        let parts = registers(down, across);
                        let mut values = sum.get_all(b, &parts);
                        let each = if has_short_k { 1 } else { 2 };
                        for (left, right) in left.chunks(2 * each).zip(right.chunks(each)) {
                            values = b.emit(op, &[left, right, &values].concat(), &[sum.ty(); 4]);
                        }
                        sum.put_all(b, &parts, &values);
                    }
                }
            }
        }
    }

    /// The warp's `nth` 16 rows of the left factor (side 0) or columns of the right, at one step of
    /// `k`. They are four matrices of 8 x 16 bytes, in the order in which the instruction takes them.
    fn operand(&self, b: &mut Builder, tile: &Placed, side: usize, nth: u32, step: u32) -> Values {
        let (thread, size) = (self.sum.thread, tile.format.item.size());
        let (warps, chunk) = (thread.layout.0[side].warps, 16 / size);
        let (own, first) = (b.times(thread.warp_at[side], 16), 16 * warps * nth);
        let at = |outer, k| oriented([outer, k], side == 1);
        let runs_along_k = tile.format.column_major == (side == 1);
        if runs_along_k || size == 2 {
            let (line, matrix) = (b.modulo(thread.lane, 8), b.over(thread.lane, 8));
            let [outer_half, k_half] =
                oriented([b.modulo(matrix, 2), b.over(matrix, 2)], side == 1);
            let (mut outer, mut k) = (b.step(own, outer_half, 8), b.times(k_half, chunk));
            let along_lines = if runs_along_k { &mut outer } else { &mut k };
            *along_lines = b.add(*along_lines, line);
            let offset = tile.offset(b, at(Split(outer, first), Split(k, 2 * chunk * step)));
            let op = Hardware::LoadMatrices { memory: tile.memory, transposed: !runs_along_k };
            return b.emit(Op::Hardware(op), &[offset], &[Type::U32; 4]);
        }
        // `ldmatrix` transposes only halves.
        let (line, place) = (b.over(thread.lane, 4), b.modulo(thread.lane, 4));
        let (outer, k) = (b.add(own, line), b.times(place, 4 / size));
        let register = |matrix: u32| {
            let [outer_half, k_half] = oriented([matrix % 2, matrix / 2], side == 1);
            let load = |next: u32| {
                let k = Split(k, chunk * (2 * step + k_half) + next);
                tile.load(b, at(Split(outer, first + 8 * outer_half), k), 1)[0]
            };
            let items: Values = (0..4 / size).map(load).collect();
            b.pack(&items)
        };
        (0..4).map(register).collect()
    }
}
