//! A CPU's micro-kernel. A block of the sum stays in registers for all of `k`. Its rows of the left
//! factor stay in the first cache while the right factor's panels stream past from the second.

use heddle_ir::{Builder, Exit, Family, Isa, Target, Value, Values};

use super::Multiply;
use crate::tiles::build::{Shorthands, Split};
use crate::tiles::format::Placed;
use crate::tiles::survey::Matrix;

/// The steps of `k` in each round of the inner loop.
const UNROLLED: u32 = 4;

/// What the registers hold of the sum.
#[derive(Clone, Copy)]
pub struct Block {
    rows: u32,
    pub vectors: u32,
}

impl Block {
    pub fn of(target: &Target, sum: Matrix) -> Self {
        let has_32 = matches!(target.family, Family::Cpu(Isa::Avx512 | Isa::Neon));
        let most = if has_32 { 16 } else { 8 } / sum.item.size();
        Self {
            rows: 6,
            vectors: most.min(1 << (sum.shape[1] / target.subgroup_size).trailing_zeros()),
        }
    }
}

impl Multiply<'_> {
    pub(super) fn by_vectors(&self, b: &mut Builder, a: Placed) {
        let (block, rows) = (Block::of(self.target, self.sum.matrix), self.sum.count[0]);
        let (bands, panels) = (rows / block.rows, self.sum.count[1] / block.vectors);
        let band = |b: &mut Builder, top: Value, rows: u32| {
            b.count(panels, false, |b, panel| {
                for weave in self.weaves.iter().flatten().filter(|_| rows == block.rows) {
                    weave.copy_share(b, bands * panels);
                }
                let left = b.times(panel, block.vectors);
                self.block(b, a, [top, left], Block { rows, ..block });
            });
        };
        b.count(bands, false, |b, nth| {
            let top = b.times(nth, block.rows);
            band(b, top, block.rows);
        });
        if rows % block.rows != 0 {
            let top = b.word(rows - rows % block.rows);
            band(b, top, rows % block.rows);
        }
    }

    fn block(&self, b: &mut Builder, a: Placed, [top, left]: [Value; 2], block: Block) {
        let (ty, lanes) = (self.sum.ty(), self.target.subgroup_size);
        let offsets = (0..block.rows).flat_map(|i| (0..block.vectors).map(move |j| (i, j)));
        let parts: Vec<_> = offsets.map(|(i, j)| [b.plus(top, i), b.plus(left, j)]).collect();
        let start = |&part: &_| if self.is_fresh { b.zero(ty) } else { self.sum.get(b, part) };
        let mut initial: Values = parts.iter().map(start).collect();
        let (types, mut first_col) = (b.types(&initial), self.sum.thread.at(b, 1, left).0);
        let mut right = self.b;
        if !right.format.column_major && right.format.width == block.vectors * lanes {
            let along = b.times(left, lanes);
            (right, first_col) = (right.panel_at(b, along).0, self.sum.thread.index);
        }
        initial.push(b.word(0));
        let sums = b.repeat(&initial, &types, |b, label, params| {
            let (k, mut sums) = (params[parts.len()], Values::from_slice(&params[..parts.len()]));
            let load = |b: &mut Builder, tile: &Placed, at| {
                let value = tile.load(b, at, 1)[0];
                b.convert(value, tile.format.item, ty)
            };
            for step in 0..UNROLLED {
                let vector = |j| load(b, &right, [Split(k, step), Split(first_col, j * lanes)]);
                let right: Values = (0..block.vectors).map(vector).collect();
                for (i, row) in sums.chunks_mut(right.len()).enumerate() {
                    let x = load(b, &a, [Split(top, i as u32), Split(k, step)]);
                    for (sum, &y) in row.iter_mut().zip(&right) {
                        *sum = self.multiply_add(b, x, y, *sum);
                    }
                }
            }
            let next = b.plus(k, UNROLLED);
            let (goes_on, done) = (b.below(next, self.k), Exit::Break(label, sums.clone()));
            b.if_else(goes_on, &[], |_| Exit::Yield(Values::new()), |_| done);
            sums.push(next);
            Exit::Continue(label, sums)
        });
        parts.iter().zip(sums).for_each(|(&part, sum)| self.sum.put(b, part, sum));
    }
}
