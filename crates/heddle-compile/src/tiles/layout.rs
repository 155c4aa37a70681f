//! Which thread holds which items of a fragment.
//!
//! All of a kernel's fragments share one layout, so that their items line up. A *warp* here is 32
//! threads on a GPU, or an AMD wave of 64, and on a CPU the one subgroup.

use heddle_ir::{Binary, Builder, Builtin, Op, Type, Value};

use super::build::{Shorthands, Split};

/// NVIDIA's.
pub const WARP: u32 = 32;

/// How one axis is dealt out. Blocks go to the warps in turn, and runs of a block to the lanes.
#[derive(Clone, Copy)]
pub struct Deal {
    pub warps: u32,
    /// The bits of a lane's number that give its place along this axis.
    pub lane_bits: u32,
    /// What a thread gets of each block.
    pub each: u32,
    pub run: u32,
}

impl Deal {
    fn lanes(self) -> u32 {
        1 << self.lane_bits.count_ones()
    }

    /// How many of `len` a thread holds. All hold the only one.
    pub fn count(self, len: u32) -> u32 {
        (len / (self.lanes() * self.warps)).max(1)
    }

    /// How far a thread's `nth` is from its first.
    pub fn offset(self, nth: u32) -> u32 {
        let (lanes, Self { warps, each, run, .. }) = (self.lanes(), self);
        nth / each * (warps * lanes * each) + nth % each / run * (lanes * run) + nth % run
    }

    /// [`Self::offset`], at run time.
    pub fn offset_of(self, b: &mut Builder, nth: Value) -> Value {
        let (lanes, Self { warps, each, run, .. }) = (self.lanes(), self);
        let (block, within, along) = (b.over(nth, each), b.modulo(nth, each), b.modulo(nth, run));
        let runs = b.over(within, run);
        let offset = b.step(along, runs, lanes * run);
        b.step(offset, block, warps * lanes * each)
    }

    /// What to xor a lane's number with, in turn, to meet all that differ along this axis.
    pub fn partners(self) -> impl Iterator<Item = u32> {
        (0..6).map(|bit| 1 << bit).filter(move |bit| self.lane_bits & bit != 0)
    }

    fn first(self, b: &mut Builder, warp: Value, lane: Value) -> Value {
        let (mut place, mut bits, mut weight) = (b.word(0), self.lane_bits, 1);
        while bits != 0 {
            let (shift, len) =
                (bits.trailing_zeros(), (bits >> bits.trailing_zeros()).trailing_ones());
            let field = b.binary_with(Binary::Shr, lane, shift.into());
            let field = b.modulo(field, 1 << len);
            place = b.step(place, field, weight);
            (bits, weight) = (bits & !0 << (shift + len), weight << len);
        }
        let first = b.times(place, self.run);
        b.step(first, warp, self.lanes() * self.each)
    }
}

/// Of rows, and of columns.
#[derive(Clone, Copy)]
pub struct Layout(pub [Deal; 2]);

impl Layout {
    /// That of `mma.sync`'s and `wgmma`'s sums, if `run` is 2.
    pub fn gpu([down, across]: [u32; 2], run: u32) -> Self {
        Self([
            Deal { warps: down, lane_bits: 0b11100, each: 2, run: 1 },
            Deal { warps: across, lane_bits: 0b00011, each: 4, run },
        ])
    }

    /// NVIDIA's shared memory serves a wide load in half the time if each lane reads the same as
    /// the one whose number differs in bit 0, or else in bit 1. This gives one bit to each factor.
    pub fn paired(Self([rows, cols]): Self) -> Self {
        Self([Deal { lane_bits: 0b11010, ..rows }, Deal { lane_bits: 0b00101, ..cols }])
    }

    /// Each lane of a warp has a part of one row of each block, as in AMD's sums.
    pub fn by_rows([down, across]: [u32; 2], lanes: u32, run: u32) -> Self {
        Self([
            Deal { warps: down, lane_bits: 0b1111, each: 1, run: 1 },
            Deal { warps: across, lane_bits: lanes - 16, each: 16 * 16 / lanes, run },
        ])
    }

    /// Each row is a run of vectors.
    pub fn cpu(lanes: u32) -> Self {
        let rows = Deal { warps: 1, lane_bits: 0, each: 1, run: 1 };
        Self([rows, Deal { lane_bits: lanes - 1, ..rows }])
    }

    /// The rows and columns that a thread has a part of.
    pub fn count(self, shape: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|side| self.0[side].count(shape[side]))
    }
}

/// The running thread's place in a layout.
#[derive(Clone, Copy)]
pub struct Thread {
    pub layout: Layout,
    pub index: Value,
    pub warp: Value,
    pub lane: Value,
    /// Its warp's place among those of each axis.
    pub warp_at: [Value; 2],
    /// Its first row and column.
    pub first: [Value; 2],
}

impl Thread {
    /// With `share`, the warp's number comes from a shuffle, which tells NVIDIA's assembler that it
    /// can keep it, and all that follows from it, in the registers that a warp has in common.
    pub fn new(b: &mut Builder, layout: Layout, share: bool) -> Self {
        let (index, [rows, cols]) = (b.builtin(Builtin::LocalIndex), layout.0);
        let lanes = (rows.lanes() * cols.lanes()).max(WARP);
        let (mut warp, lane) = (b.over(index, lanes), b.modulo(index, lanes));
        if b.geometry.group_threads() <= lanes {
            warp = b.word(0);
        } else if share {
            let first = b.word(0);
            warp = b.emit(Op::Shuffle, &[warp, first], &[Type::U32])[0];
        }
        let down = b.over(warp, cols.warps);
        let warp_at = [b.modulo(down, rows.warps), b.modulo(warp, cols.warps)];
        let first = [0, 1].map(|side| layout.0[side].first(b, warp_at[side], lane));
        Self { layout, index, warp, lane, warp_at, first }
    }

    /// Its `nth` row, for side 0, or column.
    pub fn nth(&self, side: usize, nth: u32) -> Split {
        Split(self.first[side], self.layout.0[side].offset(nth))
    }

    /// The same from a counter, which may be known.
    pub fn at(&self, b: &mut Builder, side: usize, nth: Value) -> Split {
        if let Some(known) = b.as_const(nth) {
            return self.nth(side, known.bits() as u32);
        }
        let offset = self.layout.0[side].offset_of(b, nth);
        Split(b.add(self.first[side], offset), 0)
    }
}
