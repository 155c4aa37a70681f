//! Chooses the cell that serves all the accesses to an array.

use heddle_ir::{Api, Atomic, Inst, Kernel, Memory, Op, Space, Type, WebGpu};

use super::Cell;
use crate::print::wgsl::Binding;

const VECTOR_BYTES: u32 = 16;

#[derive(Clone, Copy)]
pub struct Access {
    op: Op,
    pub ty: Type,
    pub count: u32,
    /// In bytes.
    pub alignment: u32,
}

impl Access {
    pub fn of(inst: &Inst, kernel: &Kernel, memory: &Memory, zeros: &[u32]) -> Self {
        let values = if inst.results.is_empty() { &inst.args[1..] } else { &inst.results[..] };
        let ty = kernel.ty(values[0]);
        let starts_aligned =
            kernel.geometry.aligned || !matches!(memory.space, Space::Buffer { .. });
        let shift = if starts_aligned { zeros[inst.args[0].index()] } else { 0 };
        let alignment = VECTOR_BYTES.min(ty.size() << shift);
        Self { op: inst.op, ty, count: values.len() as u32, alignment }
    }

    fn bytes(self) -> u32 {
        self.count * self.ty.size()
    }

    /// The greatest size of which it covers only whole, aligned pieces.
    fn grain(self) -> u32 {
        self.alignment.min(1 << self.bytes().trailing_zeros())
    }

    fn atomic(self) -> Option<Atomic> {
        if let Op::Atomic(op, _) = self.op { Some(op) } else { None }
    }
}

/// `binding` is `None` for shared memory.
pub fn cell(accesses: &[Access], binding: Option<&Binding>, features: WebGpu) -> Cell {
    let all = |test: &dyn Fn(Access) -> bool| accesses.iter().copied().all(test);
    let stores = accesses.iter().filter(|access| matches!(access.op, Op::Store(_)));
    let store_grain = stores.map(|store| store.grain()).min().unwrap_or(VECTOR_BYTES);
    let widest_atomic = accesses.iter().filter_map(|it| it.atomic().map(|_| it.ty.size())).max();
    let size = match widest_atomic {
        Some(size) => size,
        None if features.int64 && !accesses.is_empty() && all(&|it| it.ty.size() == 8) => 8,
        None if features.int16 && store_grain == 2 => 2,
        None => 4,
    };
    let bits = match size {
        2 => Type::U16,
        4 => Type::U32,
        _ => Type::U64,
    };

    if widest_atomic.is_some() || store_grain < size {
        let has = |ops: &[Atomic], ty| {
            !all(&|it| it.ty != ty || it.atomic().is_none_or(|op| !ops.contains(&op)))
        };
        let suits_floats = |it: Access| match it.atomic() {
            Some(Atomic::Add) => it.ty == Type::F32,
            op => matches!(op, None | Some(Atomic::Load | Atomic::Store | Atomic::Swap)),
        };
        let adds_floats = features.float_atomics
            && binding.is_some()
            && (size, store_grain >= size) == (4, true)
            && has(&[Atomic::Add], Type::F32)
            && all(&suits_floats);
        let ty = match () {
            _ if adds_floats => Type::F32,
            _ if has(&[Atomic::Min, Atomic::Max], bits.signed()) => bits.signed(),
            _ => bits,
        };
        return Cell { ty, is_atomic: true, width: 1 };
    }

    let first = accesses.first().map(|access| access.ty);
    let common = first.filter(|&ty| size > 2 && ty.size() == size && all(&|it| it.ty == ty));
    // Elsewhere, a store to part of a vector may write all of it.
    let stores_parts =
        features.api == Api::Vulkan || (features.api == Api::DirectX && binding.is_some());
    let mut vector =
        accesses.iter().map(|it| it.alignment.min(1 << it.bytes().ilog2())).max().unwrap_or(0);
    if !stores_parts {
        vector = vector.min(store_grain);
    }
    let is_ragged = binding.is_some_and(|binding| binding.ragged);
    let width = if is_ragged { 1 } else { (vector / size).clamp(1, 4) };
    Cell { ty: common.unwrap_or(bits), is_atomic: false, width }
}
