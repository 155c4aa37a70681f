//! A CPU's copies from a tensor to a tile. They go in pieces, and ask the cache for later ones, as
//! a tile's lines are too short for the core's own prefetching.

use heddle_ir::{Binary, Builder, Compare, Exit, Item, Op, Value, Values};

use super::build::{Shorthands, Split};
use super::format::{Format, Placed};
use super::survey::oriented;
use super::view::{Fit, Window};

const CACHE_LINE_BYTES: u32 = 64;
/// The most vectors in a piece that is not transposed.
const MAX_VECTORS: u32 = 8;
const VECTORS_AHEAD: u32 = 64;

#[derive(Clone, Copy)]
pub struct Pack {
    from: Window,
    to: Placed,
    item: Item,
    lane: Value,
    lanes: u32,
    /// Whether the tensor's lines are columns, and whether they have no gaps.
    column_major: bool,
    is_dense: bool,
}

impl Pack {
    pub fn new(from: Window, fit: &Fit, to: Placed, item: Item, lane: Value, lanes: u32) -> Self {
        let column_major = if fit.dense { fit.column_major } else { to.format.column_major };
        Self { from, to, item, lane, lanes, column_major, is_dense: fit.dense }
    }

    /// All that differs between the whole tiles of a dense tensor.
    pub fn places(&self) -> [Value; 3] {
        [self.from.first, self.from.strides[usize::from(self.column_major)], self.to.first]
    }

    /// The copy of another whole tile, to one of two slots.
    pub fn with_places(mut self, b: &mut Builder, [first, stride, slot]: [Value; 3]) -> Self {
        (self.from.first, self.from.strides[usize::from(self.column_major)]) = (first, stride);
        // The bound changes nothing, but shows the printer that no lane's index wraps.
        self.to.first = b.binary_with(Binary::Min, slot, self.to.format.size().into());
        self
    }

    fn transposes(&self) -> bool {
        self.column_major != self.to.format.column_major
    }

    /// A piece's lines of the tensor, and its vectors along each.
    fn piece(&self) -> [u32; 2] {
        let vectors = 1 << (self.to.format.len / self.lanes).trailing_zeros();
        if self.transposes() { [self.lanes, 1] } else { [1, MAX_VECTORS.min(vectors)] }
    }

    pub fn pieces(&self) -> u32 {
        let ([rows, cols], [lines, vectors]) = (self.to.format.shape(), self.piece());
        rows * cols / (lines * vectors * self.lanes)
    }

    /// Where a piece starts: its line of the tensor, and how far along.
    fn start(&self, b: &mut Builder, nth: Value) -> [Value; 2] {
        let ([_, len], [lines, vectors]) =
            (oriented(self.to.format.shape(), self.column_major), self.piece());
        let across = len / (vectors * self.lanes);
        let (down, right) = (b.over(nth, across), b.modulo(nth, across));
        [b.times(down, lines), b.times(right, vectors * self.lanes)]
    }

    pub fn copy_piece(&self, b: &mut Builder, nth: Value, is_guarded: bool) {
        let [lines, vectors] = self.piece();
        if self.is_dense && !is_guarded {
            let later = b.plus(nth, (VECTORS_AHEAD / (lines * vectors)).max(1));
            self.prefetch_piece(b, later);
        }
        let [line, along] = self.start(b, nth);
        let own = b.add(along, self.lane);
        let parts = (0..lines).flat_map(|i| (0..vectors).map(move |j| (i, j * self.lanes)));
        let load = |(i, j)| {
            let at = oriented([Split(line, i), Split(own, j)], self.column_major);
            let value = self.from.load(b, at, &[self.item.ty()], is_guarded)[0];
            self.to.stored(b, value, self.item)
        };
        let mut values: Values = parts.map(load).collect();
        if self.transposes() {
            transpose(b, &mut values, self.lane);
        }
        let [line, along] = oriented([line, along], self.transposes());
        let (to, along) = self.to.panel_at(b, along);
        let (own, Format { width, stride, column_major, .. }) =
            (b.add(along, self.lane), to.format);
        for (nth, value) in (0..).zip(values) {
            let [i, j] = if self.transposes() { [nth, 0] } else { [0, nth * self.lanes] };
            let to = Placed { first: b.plus(to.first, j / width * stride), ..to };
            to.store(b, oriented([Split(line, i), Split(own, j % width)], column_major), &[value]);
        }
    }

    fn prefetch_piece(&self, b: &mut Builder, nth: Value) {
        let ([line, along], [lines, vectors]) = (self.start(b, nth), self.piece());
        let each = (CACHE_LINE_BYTES / self.item.size()) as usize;
        for i in 0..lines {
            for j in (0..vectors * self.lanes).step_by(each) {
                let at = oriented([Split(line, i), Split(along, j)], self.column_major);
                let index = self.from.index(b, at);
                b.emit(Op::Prefetch(self.from.buffer), &[index], &[]);
            }
        }
    }

    pub fn is_full(&self, b: &mut Builder) -> Value {
        self.from.is_full(b, self.to.format.shape())
    }

    pub fn copy_all(&self, b: &mut Builder, is_guarded: bool) {
        b.count(self.pieces(), false, |b, nth| self.copy_piece(b, nth, is_guarded));
    }

    pub fn copy(&self, b: &mut Builder) {
        let is_full = self.is_full(b);
        let copy = |b: &mut Builder, is_guarded| {
            self.copy_all(b, is_guarded);
            Exit::Yield(Values::new())
        };
        b.if_else(is_full, &[], |b| copy(b, false), |b| copy(b, true));
    }
}

/// Lanes become vectors. Each round swaps one bit of a lane's number with that of a vector's.
fn transpose(b: &mut Builder, vectors: &mut [Value], lane: Value) {
    for bit in (0..vectors.len().ilog2()).map(|shift| 1 << shift) {
        let own = b.binary_with(Binary::And, lane, bit as i128);
        let is_low = b.compare_with(Compare::Eq, own, 0);
        let partner = b.binary_with(Binary::Xor, lane, bit as i128);
        for low in (0..vectors.len()).filter(|nth| nth & bit == 0) {
            let (x, y) = (vectors[low], vectors[low | bit]);
            let leaving = b.select(is_low, y, x);
            let arriving = b.emit(Op::Shuffle, &[leaving, partner], &[b.ty(x)])[0];
            vectors[low] = b.select(is_low, x, arriving);
            vectors[low | bit] = b.select(is_low, arriving, y);
        }
    }
}
