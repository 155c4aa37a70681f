//! Declarations of memories, and accesses to them.

use heddle_ir::{Api, Atomic, Inst, MemoryId, Op, Space, Type, Value};

use super::cells::Cell;
use super::{Printer, ZERO, put};

impl Cell {
    fn element(self) -> String {
        match self {
            Self { ty, is_atomic: true, .. } => format!("atomic<{ty}>"),
            Self { ty, width: 1, .. } => ty.to_string(),
            Self { ty, width, .. } => format!("vec{width}<{ty}>"),
        }
    }
}

impl Printer<'_> {
    /// What lets a binding's plain accesses be seen by other groups. HLSL has no other way to load
    /// an atomic.
    pub(super) fn coherence(&self, is_polled: bool) -> &'static str {
        let needs = self.uses(|op| matches!(op, Op::Fence(_)))
            || is_polled && self.features.api == Api::DirectX;
        if needs && self.features.fences { "@coherent " } else { "" }
    }

    pub(super) fn declare_memories(&mut self) {
        for (binding, (id, cell)) in self.cells.arrays.clone().into_iter().enumerate() {
            let (name, element) = (id.0, cell.element());
            let space = match self.kernel[id].space {
                Space::Shared { len } => {
                    let len = len.div_ceil(cell.width).max(1);
                    put!(self, "var<workgroup> m{name}: array<{element}, {len}>;");
                    continue;
                }
                Space::Buffer { writable: true, .. } => {
                    let is_polled = self.uses(|op| op == Op::Atomic(Atomic::Load, id));
                    format!("{}var<storage, read_write>", self.coherence(is_polled))
                }
                _ => "var<storage>".into(),
            };
            put!(self, "@group(0) @binding({binding}) {space} m{name}: array<{element}>;");
        }
        for id in self.kernel.used_memories() {
            // Words, since a constant cannot be infinite.
            let Space::Constant(entries) = &self.kernel[id].space else { continue };
            let places = &[0, 32][..self.kernel[id].ty.size().div_ceil(4) as usize];
            let words =
                entries.iter().flat_map(|bits| places.iter().map(move |at| (bits >> at) as u32));
            let words: String = words.chain([0]).map(|word| format!("{word:#x}u,")).collect();
            put!(self, "var<private> m{} = array({words});", id.0);
        }
    }

    pub(super) fn declare_locals(&mut self) {
        for id in self.kernel.used_memories() {
            if let Space::Local { len } = self.kernel[id].space {
                let ty = self.type_name(self.kernel[id].ty);
                put!(self, "var m{}: array<{ty}, {}>;", id.0, len.max(1));
            }
        }
    }

    /// A constant index outside its array is an error, even where a check keeps threads from it.
    fn index(&self, memory: MemoryId, index: Value, offset: usize) -> String {
        let (word, len) = (&self.words(index)[0], self.kernel[memory].fixed_len());
        let known = self.kernel.as_const(index).map(|it| it.bits().saturating_add(offset as u64));
        match known {
            Some(at) if at < len.unwrap_or(0).into() => format!("{at}u"),
            Some(at) => format!("({}u ^ {ZERO})", at as u32),
            None if offset == 0 => word.clone(),
            None => format!("({word} + {offset}u)"),
        }
    }

    /// Where one cell is, or with `whole` the vector that it starts.
    fn place(&self, memory: MemoryId, cell: Cell, index: Value, whole: bool) -> String {
        let (name, index, width) = (memory.0, self.index(memory, index, 0), cell.width);
        match (width, whole) {
            (1, _) => format!("m{name}[{index}]"),
            (_, true) => format!("m{name}[{index} / {width}u]"),
            (_, false) => format!("m{name}[{index} / {width}u][{index} % {width}u]"),
        }
    }

    pub(super) fn load(&mut self, memory: MemoryId, inst: &Inst) {
        let (index, results, name) = (inst.args[0], &inst.results, memory.0);
        let ty = self.kernel.ty(results[0]);
        let Some(cell) = self.cells.of(memory) else {
            for (offset, result) in results.iter().enumerate() {
                let at = self.index(memory, index, offset);
                let item = match self.kernel[memory].space {
                    Space::Local { .. } => format!("m{name}[{at}]"),
                    _ if ty.size() < 8 => self.of_words(ty, &format!("m{name}[{at}]"), ""),
                    _ => self.of_words(
                        ty,
                        &format!("m{name}[2u * {at}]"),
                        &format!("m{name}[2u * {at} + 1u]"),
                    ),
                };
                put!(self, "let v{} = {item};", result.0);
            }
            return;
        };
        let (mut place, first) = (self.place(memory, cell, index, results.len() > 1), results[0].0);
        if cell.is_atomic {
            place = format!("atomicLoad(&{place})");
        }
        let held = |item| match ty {
            Type::U16 => format!("u32({item})"),
            Type::F16 => format!("bitcast<u32>(vec2({item}, 0h))"),
            _ => item,
        };
        if results.len() == 1 {
            return put!(self, "let v{first} = {};", held(place));
        }
        put!(self, "let wide{first} = {place};");
        for (at, result) in results.iter().enumerate() {
            put!(self, "let v{} = {};", result.0, held(format!("wide{first}[{at}]")));
        }
    }

    pub(super) fn store(&mut self, memory: MemoryId, inst: &Inst) {
        let (index, values) = (inst.args[0], &inst.args[1..]);
        let Some(cell) = self.cells.of(memory) else {
            for (offset, &value) in values.iter().enumerate() {
                put!(
                    self,
                    "m{}[{}] = {};",
                    memory.0,
                    self.index(memory, index, offset),
                    self.value(value)
                );
            }
            return;
        };
        let stored = |&value: &Value| match cell.ty {
            Type::U16 => format!("u16({})", self.value(value)),
            Type::F16 => format!("bitcast<vec2<f16>>({} ^ {ZERO}).x", self.value(value)),
            _ => self.value(value),
        };
        let items = values.iter().map(stored).collect::<Vec<_>>().join(", ");
        let place = self.place(memory, cell, index, values.len() > 1);
        match values.len() {
            _ if cell.is_atomic => put!(self, "atomicStore(&{place}, {items});"),
            1 => put!(self, "{place} = {items};"),
            width => put!(self, "{place} = vec{width}({items});"),
        }
    }

    pub(super) fn atomic(&mut self, op: Atomic, memory: MemoryId, inst: &Inst) {
        let function = match op {
            Atomic::Load => return self.load(memory, inst),
            Atomic::Store => return self.store(memory, inst),
            Atomic::Swap => "Exchange",
            Atomic::Add => "Add",
            Atomic::Min => "Min",
            Atomic::Max => "Max",
            Atomic::And => "And",
            Atomic::Or => "Or",
            Atomic::Xor => "Xor",
            Atomic::CompareExchange => "CompareExchangeWeak",
        };
        let (index, name) = (self.index(memory, inst.args[0], 0), inst.results[0].0);
        let operands: Vec<_> = inst.args[1..].iter().map(|&arg| self.value(arg)).collect();
        let call = format!("atomic{function}(&m{}[{index}], {})", memory.0, operands.join(", "));
        if op != Atomic::CompareExchange {
            return put!(self, "let v{name} = {call};");
        }
        put!(self, "var v{name}: {};", self.kernel.ty(inst.results[0]));
        self.line("loop {");
        put!(self, "let tried = {call};");
        put!(self, "v{name} = tried.old_value;");
        put!(self, "if tried.exchanged || v{name} != {} {{ break; }}", operands[0]);
        self.line("}");
    }
}
