//! A tile of a tensor in a buffer.

use heddle_ir::{
    Binary, Builder, Compare, Inst, Kernel, MemoryId, Op, Param, Regular, Type, Value, Values,
};

use super::build::{Shorthands, Split};
use super::survey::oriented;

/// An operation's arguments, taken apart.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub buffer: MemoryId,
    first: Value,
    lengths: &'a [Value],
    strides: &'a [Value],
    origin: &'a [Value],
}

/// What is known of how a view lies. A *line* is a row, or a column if `column_major`.
#[derive(Clone, PartialEq)]
pub struct Fit {
    pub buffer: MemoryId,
    pub column_major: bool,
    /// Lines have no gaps.
    pub dense: bool,
    /// They also start at multiples of 16 bytes.
    pub aligned: bool,
    /// They also end at such.
    pub whole: bool,
    /// The view is all of a regular tensor, whose axes these are, innermost first.
    pub mapped: Option<Regular>,
}

impl Fit {
    pub fn common(self, other: Self) -> Self {
        if self == other {
            self
        } else {
            Self { dense: false, aligned: false, whole: false, mapped: None, ..self }
        }
    }
}

impl<'a> View<'a> {
    pub fn of(buffer: MemoryId, args: &'a [Value]) -> Self {
        let (lengths, rest) = args[1..].split_at(args.len() / 3);
        let (strides, origin) = rest.split_at(lengths.len());
        Self { buffer, first: args[0], lengths, strides, origin }
    }

    pub fn is_of_one_tensor(&self, other: &Self) -> bool {
        let tensor = |it: &Self| (it.buffer, it.first, it.lengths, it.strides);
        tensor(self) == tensor(other)
    }

    /// The axes, innermost first.
    fn order(&self, column_major: bool) -> impl Iterator<Item = usize> + use<> {
        let rank = self.lengths.len();
        oriented([rank - 1, rank - 2], column_major).into_iter().chain((0..rank - 2).rev())
    }

    pub fn fit(&self, kernel: &Kernel, definitions: &[Option<&Inst>]) -> Fit {
        let is = |value, number| kernel.as_const(value).is_some_and(|it| it.bits() == number);
        let rank = self.lengths.len();
        let column_major = is(self.strides[rank - 2], 1) && !is(self.strides[rank - 1], 1);
        let dense = column_major || is(self.strides[rank - 1], 1);
        let mut fit = Fit {
            buffer: self.buffer,
            column_major,
            dense,
            aligned: false,
            whole: false,
            mapped: None,
        };
        let Some(regular) = kernel.regular.iter().find(|it| it.buffer == self.buffer) else {
            return fit;
        };
        let is_param = |value, index: usize| kernel.params[index] == Param::Scalar(value);
        let strides = || regular.axes.iter().filter_map(|axis| axis.stride);
        let is_stride = |value| strides().any(|index| is_param(value, index));
        let each = 16 / u64::from(kernel[self.buffer].ty.size());
        let is_round = |value| is_round(kernel, definitions, value, each, &is_stride);

        let order: Vec<_> = self.order(column_major).collect();
        fit.aligned = dense
            && is_round(self.first)
            && order[1..].iter().all(|&axis| is_round(self.strides[axis]));
        let own = order.iter().map(|&axis| {
            regular.axes.iter().copied().find(|own| {
                let stride = self.strides[axis];
                is_param(self.lengths[axis], own.len)
                    && own.stride.map_or(is(stride, 1), |index| is_param(stride, index))
            })
        });
        fit.whole = fit.aligned && own.clone().next().flatten().is_some();
        let is_all = fit.whole && is(self.first, 0) && rank == regular.axes.len() && rank <= 5;
        let axes = own.collect::<Option<Vec<_>>>().filter(|_| is_all);
        fit.mapped = axes.map(|axes| Regular { buffer: self.buffer, axes });
        fit
    }

    /// The tile's first item for a tensor map, innermost first, as `u32` of at most 2^30.
    pub fn coordinates(&self, b: &mut Builder, column_major: bool) -> Vec<Value> {
        let coordinate = |axis: usize| {
            let near = b.binary_with(Binary::Min, self.origin[axis], 1 << 30);
            b.cast(near, Type::U32)
        };
        self.order(column_major).map(coordinate).collect()
    }

    pub fn window(&self, b: &mut Builder, shape: [u32; 2], fit: &Fit) -> Window {
        // The index of an item in a small buffer fits 32 bits, so its terms may wrap to that.
        let ty = if b.geometry.small { Type::U32 } else { b.ty(self.first) };
        let (rank, mut first) = (self.lengths.len(), b.cast(self.first, ty));
        let each = if fit.aligned { 16 / b[self.buffer].ty.size() } else { 1 };
        // Rounding changes nothing, but shows a printer that wide accesses are aligned.
        let round = |b: &mut Builder, value| b.binary_with(Binary::And, value, -i128::from(each));
        for axis in 0..rank {
            let [at, stride] = [self.origin[axis], self.strides[axis]].map(|it| b.cast(it, ty));
            let offset = b.mul(at, stride);
            first = b.add(first, offset);
        }
        let strides = [0, 1].map(|side| {
            let stride = b.cast(self.strides[rank - 2 + side], ty);
            if (side == 0) == fit.column_major { stride } else { round(b, stride) }
        });
        let within = [0, 1].map(|side| {
            let (len, origin) = (self.lengths[rank - 2 + side], self.origin[rank - 2 + side]);
            let before = b.binary(Binary::Min, origin, len);
            let rest = b.binary(Binary::Sub, len, before);
            let rest = b.binary_with(Binary::Min, rest, shape[side].into());
            b.cast(rest, Type::U32)
        });
        Window { buffer: self.buffer, first: round(b, first), strides, within }
    }
}

/// Whether a value is sure to be a multiple of `each`, as some strides are.
fn is_round(
    kernel: &Kernel,
    definitions: &[Option<&Inst>],
    value: Value,
    each: u64,
    is_stride: &dyn Fn(Value) -> bool,
) -> bool {
    let holds = |&part: &Value| is_round(kernel, definitions, part, each, is_stride);
    match definitions[value.index()] {
        Some(sum) if sum.op == Op::Binary(Binary::Add) => sum.args.iter().all(holds),
        Some(product) if product.op == Op::Binary(Binary::Mul) => product.args.iter().any(holds),
        _ => is_stride(value) || kernel.as_const(value).is_some_and(|it| it.bits() % each == 0),
    }
}

/// A view's items, by their row and column in the tile.
#[derive(Clone, Copy)]
pub struct Window {
    pub buffer: MemoryId,
    pub first: Value,
    pub strides: [Value; 2],
    /// How many of its rows and columns are in the tensor.
    pub within: [Value; 2],
}

impl Window {
    /// It means nothing for an item that is not [contained](Self::contains).
    pub fn index(&self, b: &mut Builder, at: [Split; 2]) -> Value {
        let (ty, mut index) = (b.ty(self.first), self.first);
        let known = at.map(|at| b.word(at.1));
        for (side, part) in [at[0].0, at[1].0, known[0], known[1]].into_iter().enumerate() {
            let part = b.cast(part, ty);
            let offset = b.mul(part, self.strides[side % 2]);
            index = b.add(index, offset);
        }
        index
    }

    /// Neighbours along a line. If it is guarded, they are zeros where the first is not contained.
    pub fn load(
        &self,
        b: &mut Builder,
        at: [Split; 2],
        types: &[Type],
        is_guarded: bool,
    ) -> Values {
        let is_within = if is_guarded { self.contains(b, at) } else { b.constant(true) };
        b.or_zeros(is_within, types, |b| {
            let index = self.index(b, at);
            b.emit(Op::Load(self.buffer), &[index], types)
        })
    }

    pub fn contains(&self, b: &mut Builder, at: [Split; 2]) -> Value {
        let [row, col] = [0, 1].map(|side| {
            let at = at[side].value(b);
            b.compare(Compare::Lt, at, self.within[side])
        });
        b.both(row, col)
    }

    /// Whether the whole tile is in the tensor.
    pub fn is_full(&self, b: &mut Builder, shape: [u32; 2]) -> Value {
        let [rows, cols] =
            [0, 1].map(|at| b.compare_with(Compare::Eq, self.within[at], shape[at].into()));
        b.both(rows, cols)
    }
}
