//! One access, in terms of cells.

use std::cell::RefCell;

use heddle_ir::{Atomic, Binary, Builder, MemoryId, Op, Type, Value, Values};

use super::Cell;
use super::choice::Access;
use crate::polyfill::Expr;

pub struct Site<'a, 'b> {
    builder: &'a RefCell<&'b mut Builder>,
    array: MemoryId,
    cell: Cell,
    access: Access,
    /// From the start of the array, in the accessed type.
    index: Expr<'a>,
}

/// A scalar's place within a larger cell.
#[derive(Clone, Copy)]
struct Part<'a> {
    cell_index: Expr<'a>,
    shift: Expr<'a>,
}

/// A `bool` is stored as a byte.
fn to_bits(item: Expr) -> Expr {
    if item.ty() == Type::Bool { item.cast(Type::U8) } else { item.bits() }
}

fn from_bits(bits: Expr, ty: Type) -> Expr {
    let bits = bits.cast(ty.unsigned());
    if ty == Type::Bool { bits.ne(0) } else { bits.bitcast(ty) }
}

/// Lays values of one type end to end, and cuts them up again as another.
fn regroup<'a>(items: &[Expr<'a>], to: Type) -> Vec<Expr<'a>> {
    let Some(from) = items.first().map(|item| item.ty()) else { return Vec::new() };
    let (have, want) = (u64::from(from.size()), u64::from(to.size()));
    if have >= want {
        let cut =
            |&item| (0..have / want).map(move |at| from_bits(to_bits(item) >> (8 * want * at), to));
        return items.iter().flat_map(cut).collect();
    }
    let place = |(at, item): (u64, Expr<'a>)| to_bits(item).cast(to.unsigned()) << (8 * have * at);
    let join =
        |pieces: &[Expr<'a>]| (0..).zip(pieces.iter().copied()).map(place).reduce(|a, b| a | b);
    items.chunks((want / have) as usize).filter_map(join).map(|bits| bits.bitcast(to)).collect()
}

impl<'a, 'b> Site<'a, 'b> {
    pub fn new(
        builder: &'a RefCell<&'b mut Builder>,
        array: MemoryId,
        cell: Cell,
        access: Access,
        start: Option<Value>,
        index: Value,
    ) -> Self {
        let mut index = Expr::new(builder, index).cast(Type::U32);
        if let Some(start) = start {
            index = (Expr::new(builder, start) >> u64::from(access.ty.size().ilog2())) + index;
        }
        Self { builder, array, cell, access, index }
    }

    fn emit(&self, op: Op, args: &[Expr], results: usize) -> Vec<Expr<'a>> {
        let args: Values = args.iter().map(|arg| arg.value).collect();
        let results = self.builder.borrow_mut().emit(op, &args, &vec![self.cell.ty; results]);
        self.exprs(&results)
    }

    fn exprs(&self, values: &[Value]) -> Vec<Expr<'a>> {
        values.iter().map(|&value| Expr::new(self.builder, value)).collect()
    }

    fn starts_a_cell(&self) -> bool {
        self.access.alignment >= self.cell.ty.size()
    }

    /// Divides so many cells from the start into vectors and single ones, each with its index.
    fn runs(&self, cells: u32) -> Vec<(Expr<'a>, usize)> {
        let (item, cell, width) = (self.access.ty.size(), self.cell.ty.size(), self.cell.width);
        let first = match item >= cell {
            true => self.index << u64::from((item / cell).ilog2()),
            false => self.index >> u64::from((cell / item).ilog2()),
        };
        let vectors = if self.access.alignment >= width * cell { cells / width } else { 0 };
        let whole = (0..vectors).map(|vector| (vector * width, width));
        let runs = whole.chain((vectors * width..cells).map(|at| (at, 1)));
        runs.map(|(at, len)| (first + u64::from(at), len as usize)).collect()
    }

    fn part(&self, offset: u32) -> Part<'a> {
        let (item, cell) = (self.access.ty.size(), self.cell.ty);
        let (index, per_cell) = (self.index + u64::from(offset), u64::from(cell.size() / item));
        let shift = ((index & (per_cell - 1)) * u64::from(8 * item)).cast(cell.unsigned());
        Part { cell_index: index >> u64::from(per_cell.ilog2()), shift }
    }

    fn load_cell(&self, part: Part<'a>) -> Expr<'a> {
        self.emit(Op::Load(self.array), &[part.cell_index], 1)[0]
    }

    fn extract(&self, part: Part<'a>, cell: Expr<'a>) -> Expr<'a> {
        from_bits(cell.bits() >> part.shift, self.access.ty)
    }

    /// The bits of a cell that are not the part's, and an item in the part's place.
    fn masks(&self, part: Part<'a>, item: Expr<'a>) -> [Expr<'a>; 2] {
        let own = part.shift.like(self.access.ty.unsigned().mask());
        let item = to_bits(item).cast(own.ty());
        [!(own << part.shift), item << part.shift].map(|bits| bits.bitcast(self.cell.ty))
    }

    pub fn load(&self) -> Values {
        let Access { ty, count, .. } = self.access;
        if !self.starts_a_cell() {
            let parts = (0..count).map(|offset| self.part(offset));
            return parts.map(|part| self.extract(part, self.load_cell(part)).value).collect();
        }
        let runs = self.runs((count * ty.size()).div_ceil(self.cell.ty.size()));
        let load = |&(index, len): &(Expr, usize)| self.emit(Op::Load(self.array), &[index], len);
        let cells: Vec<_> = runs.iter().flat_map(load).collect();
        regroup(&cells, ty)[..count as usize].iter().map(|item| item.value).collect()
    }

    pub fn store(&self, values: &[Value]) -> Values {
        let (items, item, cell) = (self.exprs(values), self.access.ty.size(), self.cell.ty.size());
        let whole = if self.starts_a_cell() { self.access.count * item / cell } else { 0 };
        let covered = whole * cell / item;
        let mut cells = regroup(&items[..covered as usize], self.cell.ty).into_iter();
        for (index, len) in self.runs(whole) {
            let args: Vec<_> = [index].into_iter().chain(cells.by_ref().take(len)).collect();
            self.emit(Op::Store(self.array), &args, 0);
        }
        for offset in covered..self.access.count {
            let part = self.part(offset);
            let masks = self.masks(part, items[offset as usize]);
            for (op, mask) in [Atomic::And, Atomic::Or].into_iter().zip(masks) {
                self.emit(Op::Atomic(op, self.array), &[part.cell_index, mask], 1);
            }
        }
        Values::new()
    }

    pub fn atomic(&self, op: Atomic, operands: &[Value]) -> Values {
        let (ty, cell, operands) = (self.access.ty, self.cell.ty, self.exprs(operands));
        let is_native = match op {
            Atomic::Load => return self.load(),
            _ if ty.size() != cell.size() => false,
            Atomic::Min | Atomic::Max => ty == cell && ty.is_int(),
            Atomic::Add => ty.is_float() == cell.is_float(),
            _ => true,
        };
        let gives = usize::from(op != Atomic::Store);
        let previous = if is_native {
            let operands = operands.iter().map(|operand| operand.bitcast(cell));
            let args: Vec<_> = [self.index].into_iter().chain(operands).collect();
            self.emit(Op::Atomic(op, self.array), &args, gives).pop().map(|it| it.bitcast(ty))
        } else {
            Some(self.update(|old| apply(op, old, &operands)))
        };
        previous.into_iter().take(gives).map(|item| item.value).collect()
    }

    /// Tries until no other thread comes between reading and writing, and gives what it replaced.
    fn update(&self, next: impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
        let part = self.part(0);
        let start = [self.load_cell(part), self.index.constant(true)];
        let [cell, _] = Expr::iterate(
            start,
            |[_, is_pending]| is_pending,
            |[old, _]| {
                let [others, own] = self.masks(part, next(self.extract(part, old)));
                let args = [part.cell_index, old, (old & others) | own];
                let found = self.emit(Op::Atomic(Atomic::CompareExchange, self.array), &args, 1)[0];
                [found, found.ne(old)]
            },
        );
        self.extract(part, cell)
    }
}

fn apply<'a>(op: Atomic, old: Expr<'a>, operands: &[Expr<'a>]) -> Expr<'a> {
    let op = match op {
        Atomic::Load => return old,
        Atomic::Store | Atomic::Swap => return operands[0],
        Atomic::CompareExchange => return old.unless(old.eq(operands[0]), operands[1]),
        Atomic::Add => Binary::Add,
        Atomic::Min => Binary::Min,
        Atomic::Max => Binary::Max,
        Atomic::And => Binary::And,
        Atomic::Or => Binary::Or,
        Atomic::Xor => Binary::Xor,
    };
    old.binary(op, operands[0])
}
