//! Where a tile's items lie in shared memory.

use heddle_ir::{Binary, Builder, Item, MemoryId, Op, Panels, Type, Value, Values};

use super::build::{Shorthands, Split};
use super::survey::{Matrix, oriented};

/// A cache line. On a CPU it keeps lines and panels from competing for one set of the cache.
const PADDING_BYTES: u32 = 64;
/// The most that a tensor map's box has along one axis.
pub const MAX_BOX: u32 = 256;
/// After so many lines the swizzle repeats.
const SWIZZLE_LINES: u32 = 8;

/// The tile's lines are cut into pieces of `width` items, and each *panel* has one piece of each.
#[derive(Clone, Copy)]
pub struct Format {
    /// As stored, which on a CPU may be what `mma` wants.
    pub item: Item,
    pub column_major: bool,
    pub lines: u32,
    /// These count items: of a line, of a piece, between pieces of a panel, and between panels.
    pub len: u32,
    pub width: u32,
    pub pitch: u32,
    pub stride: u32,
    pub is_swizzled: bool,
    is_packed: bool,
}

impl Format {
    /// What TMA writes and `wgmma` reads, and in which no column meets a bank twice.
    pub fn swizzled(matrix: Matrix, column_major: bool) -> Self {
        let (item, [lines, len]) = (matrix.item, oriented(matrix.shape, column_major));
        let width = (1 << len.trailing_zeros()).min(128 / item.size());
        let (pitch, stride) = (width, lines * width);
        Self {
            item,
            column_major,
            lines,
            len,
            width,
            pitch,
            stride,
            is_swizzled: true,
            is_packed: false,
        }
    }

    /// The same lines with no swizzle, in pieces as long as TMA can bring.
    pub fn straightened(self) -> Self {
        let width = (1..=MAX_BOX / 16).map(|it| 16 * it).rfind(|&it| self.len.is_multiple_of(it));
        let width = width.expect("a side is a multiple of 16");
        Self { width, pitch: width, stride: self.lines * width, is_swizzled: false, ..self }
    }

    /// For a CPU: panels of `width`, or else whole lines.
    pub fn packed(matrix: Matrix, column_major: bool, width: Option<u32>) -> Self {
        let (item, [lines, len]) = (matrix.item, oriented(matrix.shape, column_major));
        let padding = PADDING_BYTES / item.size();
        let (width, pitch) = width.map_or((len, len + padding), |width| (width, width));
        let stride = lines * pitch + padding;
        Self {
            item,
            column_major,
            lines,
            len,
            width,
            pitch,
            stride,
            is_swizzled: false,
            is_packed: true,
        }
    }

    pub fn shape(&self) -> [u32; 2] {
        oriented([self.lines, self.len], self.column_major)
    }

    pub fn panels(&self) -> u32 {
        self.len / self.width
    }

    /// The items that it takes.
    pub fn size(&self) -> u32 {
        self.panels() * self.stride
    }

    pub fn bytes(&self) -> u64 {
        u64::from(self.size()) * u64::from(self.item.size())
    }

    pub fn width_bytes(&self) -> u32 {
        self.width * self.item.size()
    }
}

/// A tile in its memory.
#[derive(Clone, Copy)]
pub struct Placed {
    pub format: Format,
    pub memory: MemoryId,
    /// The index of its first item.
    pub first: Value,
}

impl Placed {
    /// The same items, with rows for columns if so asked.
    pub fn oriented(mut self, is_transposed: bool) -> Self {
        self.format.column_major ^= is_transposed;
        self
    }

    /// The tile from a line on, which is a multiple of 8.
    pub fn below(self, b: &mut Builder, line: Value) -> Self {
        Self { first: b.step(self.first, line, self.format.pitch), ..self }
    }

    /// The panel that holds this place along the lines, as a tile, and the place within it.
    pub fn panel_at(self, b: &mut Builder, along: Value) -> (Self, Value) {
        let Format { width, stride, .. } = self.format;
        if self.format.panels() == 1 {
            return (self, along);
        }
        let (panel, format) = (b.over(along, width), Format { len: width, ..self.format });
        (Self { first: b.step(self.first, panel, stride), format, ..self }, b.modulo(along, width))
    }

    /// The index of the item at a row and column.
    pub fn index(&self, b: &mut Builder, at: [Split; 2]) -> Value {
        let Split(mut index, far) = self.split_index(b, at);
        if self.format.is_packed {
            // In an address's own width, the constant can go into the instruction.
            index = b.cast(index, Type::U64);
        }
        b.plus(index, far)
    }

    fn split_index(&self, b: &mut Builder, at: [Split; 2]) -> Split {
        let Format { item, width, pitch, stride, is_swizzled, .. } = self.format;
        let [line, along] = oriented(at, self.format.column_major);
        let near_line = if is_swizzled { line.1 % SWIZZLE_LINES } else { 0 };
        let near = if is_swizzled || self.format.panels() > 1 { along.1 % width } else { 0 };
        let far = (line.1 - near_line) * pitch + along.1 / width * stride + along.1 % width - near;
        let (line, along) = (b.plus(line.0, near_line), b.plus(along.0, near));
        let (mut index, panel) = match self.format.panels() {
            1 => (along, b.word(0)),
            _ => (b.modulo(along, width), b.over(along, width)),
        };
        index = b.step(index, line, pitch);
        if is_swizzled {
            // `heddle_ir::swizzle`, in items.
            let phase = b.over(index, 8);
            let phase = b.binary_with(Binary::And, phase, (width - 16 / item.size()).into());
            index = b.binary(Binary::Xor, index, phase);
        }
        index = b.step(index, panel, stride);
        Split(b.add(self.first, index), far)
    }

    /// The index, counting `u32`, of so many that start at a multiple of their size.
    fn word_index(&self, b: &mut Builder, at: [Split; 2], words: u32) -> Value {
        let (Split(index, far), size) = (self.split_index(b, at), self.format.item.size());
        let run = b.over(index, 4 * words / size);
        let index = b.times(run, words);
        b.plus(index, far * size / 4)
    }

    /// The same in bytes.
    pub fn offset(&self, b: &mut Builder, at: [Split; 2]) -> Value {
        let index = self.index(b, at);
        b.times(index, self.format.item.size())
    }

    /// Neighbours along a line, within one aligned 16 bytes.
    pub fn load(&self, b: &mut Builder, at: [Split; 2], count: u32) -> Values {
        let index = self.index(b, at);
        b.emit(Op::Load(self.memory), &[index], &vec![self.format.item.ty(); count as usize])
    }

    pub fn store(&self, b: &mut Builder, at: [Split; 2], values: &[Value]) {
        let index = self.index(b, at);
        b.emit(Op::Store(self.memory), &[&[index], values].concat(), &[]);
    }

    /// Like [`Self::load`], for the bits of 1, 2 or 4 `u32`.
    pub fn load_words(&self, b: &mut Builder, at: [Split; 2], count: u32) -> Values {
        let index = self.word_index(b, at, count);
        b.emit(Op::Load(self.memory), &[index], &vec![Type::U32; count as usize])
    }

    pub fn store_words(&self, b: &mut Builder, at: [Split; 2], words: &[Value]) {
        let index = self.word_index(b, at, words.len() as u32);
        b.emit(Op::Store(self.memory), &[&[index], words].concat(), &[]);
    }

    /// An item as this tile stores it.
    pub fn stored(&self, b: &mut Builder, value: Value, item: Item) -> Value {
        if item == self.format.item { value } else { b.convert(value, item, self.format.item.ty()) }
    }

    /// For `wgmma`, given whether lines run along `m` or `n`.
    pub fn panels(&self, transposed: bool) -> Panels {
        let (width, stride) =
            (self.format.width_bytes(), self.format.stride * self.format.item.size());
        Panels { memory: self.memory, width, stride, transposed }
    }
}
