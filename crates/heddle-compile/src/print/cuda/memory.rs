//! Declarations of memories, and accesses to them.

use std::cmp::Reverse;

use heddle_ir::{Atomic, Binary, Inst, Maths, Memory, MemoryId, Op, Space, Type, Value};

use super::scalar::{c_type, float_binary, from_bits, to_bits};
use super::{Printer, put};

/// The widest access, and the alignment of shared memory and of aligned buffers.
const WIDEST: u32 = 16;

/// Unspecified bits would not make a valid `bool`.
fn stored_type(ty: Type) -> &'static str {
    if ty == Type::Bool { "u8" } else { c_type(ty) }
}

impl Printer<'_> {
    pub(super) fn pointer_param(&self, id: MemoryId) -> String {
        let ty = stored_type(self.kernel[id].ty);
        match self.kernel[id].is_writable() {
            false => format!("const {ty}* __restrict__ m{}", id.0),
            // `__restrict__` would let accesses move across the places where threads meet.
            true if self.facts.threads_meet => format!("{ty}* m{}", id.0),
            true => format!("{ty}* __restrict__ m{}", id.0),
        }
    }

    /// Tables are in global memory, as the constant cache serves one address at a time.
    pub(super) fn tables(&self) -> String {
        let table = |&id: &MemoryId| {
            let Memory { ty, space: Space::Constant(entries), .. } = &self.kernel[id] else {
                return None;
            };
            let (ty, len) = (ty.unsigned(), entries.len().max(1));
            let entries: String = entries.iter().map(|bits| format!("{bits:#x},")).collect();
            Some(format!("static __device__ const {ty} table{}[{len}] = {{{entries}}};\n", id.0))
        };
        self.facts.memories.iter().filter_map(table).collect()
    }

    /// Gives the bytes of shared memory that a launch must ask for.
    pub(super) fn declare_memories(&mut self) -> u32 {
        let kernel = self.kernel;
        let shared_bytes = |id: &MemoryId| match kernel[*id].space {
            Space::Shared { len } => (len.max(1) * kernel[*id].ty.size()).next_multiple_of(WIDEST),
            _ => 0,
        };
        let mut memories = self.facts.memories.clone();
        let is_named = |op: &Op| matches!(op, Op::Hardware(op) if !op.memories().is_empty());
        let named = self.facts.ops.iter().any(is_named);
        if named {
            // Each then starts at a multiple of every power of two that divides its size.
            memories.sort_by_key(|id| Reverse(shared_bytes(id).trailing_zeros()));
        }
        let total: u32 = memories.iter().map(shared_bytes).sum();
        let dynamic = named || total > self.dialect.max_static_shared_bytes;
        if dynamic {
            let alignment = if named { 1024 } else { WIDEST };
            put!(self, "extern __shared__ __align__({alignment}) unsigned char shared[];");
        }
        let mut offset = 0;
        for id in memories {
            let (memory, number) = (&kernel[id], id.0);
            let ty = stored_type(memory.ty);
            match memory.space {
                Space::Shared { .. } if dynamic => {
                    put!(self, "{ty}* m{number} = ({ty}*)(shared + {offset});");
                    offset += shared_bytes(&id);
                }
                Space::Shared { len } => {
                    put!(self, "__shared__ __align__(16) {ty} m{number}[{}];", len.max(1));
                }
                // In C++ an unset value could pass a check and then index as another.
                Space::Local { len } => put!(self, "{ty} m{number}[{}] = {{}};", len.max(1)),
                Space::Constant(_) => {
                    put!(self, "const {ty}* m{number} = (const {ty}*)table{number};");
                }
                // This lets the compiler merge accesses to an item's fields. It would cost a
                // read-only buffer its faster path, so a pass joins the loads from those.
                Space::Buffer { item_size, writable: true, .. }
                    if kernel.geometry.aligned
                        && item_size > memory.ty.size()
                        && self.facts.has_scalar_access[id.index()] =>
                {
                    put!(self, "m{number} = ({ty}*)__builtin_assume_aligned(m{number}, 16);");
                }
                Space::Buffer { .. } => {}
            }
        }
        offset
    }

    pub(super) fn load(&mut self, memory: MemoryId, inst: &Inst) {
        let ty = self.kernel.ty(inst.results[0]);
        let racy = !matches!(self.kernel[memory].space, Space::Local { .. })
            && self.kernel[memory].is_writable();
        let once = racy && inst.results.iter().any(|&result| self.facts.steers_access(result));
        let mut offset = 0;
        while offset < inst.results.len() {
            let (rest, index) = (&inst.results[offset..], inst.args[0]);
            let width = if once { 1 } else { self.width(memory, index, offset, rest) };
            let place = self.place(memory, ty, index, offset, once);
            if width == 1 {
                put!(self, "{} = {place};", self.declared(rest[0]));
            } else {
                let (wide, name) = (format!("Wide<{}, {width}>", stored_type(ty)), rest[0].0);
                put!(self, "{wide} wide{name} = *(const {wide}*)&{place};");
                for (at, &result) in rest[..width].iter().enumerate() {
                    put!(self, "{} = wide{name}.at[{at}];", self.declared(result));
                }
            }
            offset += width;
        }
    }

    pub(super) fn store(&mut self, memory: MemoryId, inst: &Inst) {
        let (index, values) = (inst.args[0], &inst.args[1..]);
        let ty = self.kernel.ty(values[0]);
        let mut offset = 0;
        while offset < values.len() {
            let width = self.width(memory, index, offset, &values[offset..]);
            let place = self.place(memory, ty, index, offset, false);
            let run: Vec<_> = values[offset..][..width].iter().map(|&v| self.value(v)).collect();
            if width == 1 {
                put!(self, "{place} = {};", run[0]);
            } else {
                let wide = format!("Wide<{}, {width}>", stored_type(ty));
                put!(self, "*({wide}*)&{place} = {wide}{{{{{}}}}};", run.join(", "));
            }
            offset += width;
        }
    }

    /// How many of `values`, which start at `index + offset`, one instruction can move.
    fn width(&self, memory: MemoryId, index: Value, offset: usize, values: &[Value]) -> usize {
        let aligned = match self.kernel[memory].space {
            Space::Buffer { .. } => self.kernel.geometry.aligned,
            Space::Shared { .. } => true,
            Space::Local { .. } | Space::Constant(_) => false,
        };
        if !aligned {
            return 1;
        }
        let most = (WIDEST / self.kernel.ty(values[0]).size()).min(values.len() as u32);
        1 << most.ilog2().min(self.facts.trailing_zeros(index)).min(offset.trailing_zeros())
    }

    fn place(&self, id: MemoryId, ty: Type, index: Value, offset: usize, volatile: bool) -> String {
        let pointer = match (stored_type(ty), volatile) {
            (ty, true) => format!("((volatile {ty}*)m{})", id.0),
            (ty, _) if ty == stored_type(self.kernel[id].ty) => format!("m{}", id.0),
            (ty, _) => format!("(({ty}*)m{})", id.0),
        };
        let index = match (&self.kernel[id].space, self.facts.displaced(index)) {
            // A signed sum cannot wrap, so its constant may go into the instruction. Nor does this
            // one overflow, as it is an index into shared memory.
            (Space::Shared { .. }, Some((base, by))) => {
                format!("((i32){} + {by})", self.value(base))
            }
            _ => self.value(index).to_string(),
        };
        match offset {
            0 => format!("{pointer}[{index}]"),
            _ => format!("({pointer} + {index})[{offset}]"),
        }
    }

    pub(super) fn atomic(&self, op: Atomic, memory: MemoryId, inst: &Inst) -> String {
        let ty = self.kernel.ty(*inst.results.first().unwrap_or(&inst.args[inst.args.len() - 1]));
        let place = |ty, volatile| self.place(memory, ty, inst.args[0], 0, volatile);
        let operands: Vec<_> = inst.args[1..].iter().map(|&arg| self.value(arg)).collect();
        let on_bits = |function| {
            let bits: Vec<_> = operands.iter().map(|operand| to_bits(ty, operand)).collect();
            let place = place(ty.unsigned(), false);
            from_bits(ty, &format!("{function}(&{place}, {})", bits.join(", ")))
        };
        let typed = |function| format!("{function}(&{}, {})", place(ty, false), operands[0]);
        let flushes = ty == Type::F32 && self.kernel[memory].fixed_len().is_none();
        match op {
            Atomic::Load => place(ty, true),
            Atomic::Store => format!("{} = {}", place(ty, true), operands[0]),
            Atomic::Add if flushes && self.kernel.maths != Maths::Fast => typed("h_atomic_add"),
            Atomic::Add if ty.is_float() => typed("atomicAdd"),
            Atomic::Min | Atomic::Max if ty.is_float() => {
                let op = if op == Atomic::Min { Binary::Min } else { Binary::Max };
                let next = float_binary(op, ty, "old", &operands[0], false);
                let (place, ty) = (place(ty, false), c_type(ty));
                format!("h_update(&{place}, [=]({ty} old) {{ return {next}; }})")
            }
            Atomic::Min => typed("atomicMin"),
            Atomic::Max => typed("atomicMax"),
            Atomic::Add => on_bits("atomicAdd"),
            Atomic::Swap => on_bits("atomicExch"),
            Atomic::And => on_bits("atomicAnd"),
            Atomic::Or => on_bits("atomicOr"),
            Atomic::Xor => on_bits("atomicXor"),
            Atomic::CompareExchange => on_bits("atomicCAS"),
        }
    }
}
