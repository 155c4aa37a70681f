//! What the printer must know of the whole kernel before it prints any of it.

use heddle_ir::{Binary, Block, Compare, Exit, Hardware, Inst, Kernel, Label, MapId, MemoryId};
use heddle_ir::{Op, Space, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Flow;

pub struct Facts {
    /// Every operation that appears.
    pub ops: FxHashSet<Op>,
    /// Those that are accessed.
    pub memories: Vec<MemoryId>,
    /// Those that copies go through.
    pub maps: Vec<MapId>,
    /// For each memory, whether some load or store moves a single scalar.
    pub has_scalar_access: Vec<bool>,
    /// Whether anything orders one thread's accesses against another's.
    pub threads_meet: bool,
    /// Whether a thread may return before the end, other than by a fault.
    pub returns_early: bool,
    /// Whether a thread may go on after a fault.
    pub reports: bool,
    /// If there are checks or reports, a type that fits the bits of all their first values, and so on.
    pub fault_values: Option<Vec<Type>>,
    /// The words that the longest print takes.
    pub print_stride: Option<usize>,
    used: Vec<bool>,
    bits_matter: Vec<bool>,
    steers_access: Vec<bool>,
    trailing_zeros: Vec<u32>,
    spinning: FxHashSet<Label>,
    unrounded: FxHashMap<Value, Value>,
    displaced: FxHashMap<Value, (Value, u64)>,
}

impl Facts {
    pub fn of(kernel: &Kernel) -> Self {
        let flow = Flow::of(kernel);
        let mut facts = Self {
            ops: FxHashSet::default(),
            memories: kernel.used_memories(),
            maps: Vec::new(),
            has_scalar_access: vec![false; kernel.memories.len()],
            threads_meet: false,
            returns_early: false,
            reports: false,
            fault_values: None,
            print_stride: None,
            used: vec![false; kernel.value_count()],
            bits_matter: Vec::new(),
            steers_access: Vec::new(),
            trailing_zeros: flow.trailing_zeros(),
            spinning: FxHashSet::default(),
            unrounded: FxHashMap::default(),
            displaced: FxHashMap::default(),
        };
        let (mut shown, mut steering) = (Vec::new(), Vec::new());
        kernel.body.walk(&mut |inst| {
            facts.note(inst, &flow);
            if !inst.op.is_pure() && inst.blocks.is_empty() || moves_bits(inst.op) {
                shown.extend(inst.args.iter().filter(|_| inst.op != Op::Select));
            }
            steering.extend(steering_args(kernel, inst));
        });
        facts.bits_matter = flow.upstream(shown, |op| op.is_none_or(moves_bits));
        facts.steers_access = flow.upstream(steering, |_| true);
        facts
    }

    fn note(&mut self, inst: &Inst, flow: &Flow) {
        if let (Op::Binary(Binary::Add), &[base, constant]) = (inst.op, &inst.args[..])
            && let Some(known) = flow.kernel.as_const(constant)
            && flow.kernel.ty(base) == Type::U32
            && known.bits() < 1 << 24
        {
            self.displaced.insert(inst.results[0], (base, known.bits()));
        }
        self.ops.insert(inst.op);
        let passed = inst.blocks.iter().flat_map(|block| block.exit.values());
        inst.args.iter().chain(passed).for_each(|value| self.used[value.index()] = true);
        self.returns_early |= inst.blocks.iter().any(|block| block.exit == Exit::Return);
        match inst.op {
            Op::Load(memory) | Op::Store(memory) => {
                self.has_scalar_access[memory.index()] |= inst.args.len() + inst.results.len() == 2;
            }
            Op::Atomic(..) | Op::Fence(_) | Op::Barrier | Op::GroupAny | Op::Asm(_) => {
                self.threads_meet = true;
            }
            Op::Hardware(op) => {
                self.threads_meet = true;
                if let Hardware::TensorLoad { map, .. } | Hardware::TensorStore { map, .. } = op
                    && !self.maps.contains(&map)
                {
                    self.maps.push(map);
                }
            }
            Op::Cast if flow.kernel.ty(inst.args[0]) == Type::F32 => {
                self.unrounded.insert(inst.results[0], inst.args[0]);
            }
            Op::Check(_) | Op::Report(_) => {
                let goes_on = matches!(inst.op, Op::Report(_));
                let values = &inst.args[usize::from(!goes_on)..];
                self.reports |= goes_on;
                let types = self.fault_values.get_or_insert_default();
                types.resize(types.len().max(values.len()), Type::U32);
                for (ty, &value) in types.iter_mut().zip(values) {
                    if flow.kernel.ty(value).size() == 8 {
                        *ty = Type::U64;
                    }
                }
            }
            Op::Print(_) => self.print_stride = self.print_stride.max(Some(1 + inst.args.len())),
            Op::Loop(label) if !has_effect(inst, flow.kernel) && !flow.is_counted(inst) => {
                self.spinning.insert(label);
            }
            _ => {}
        }
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.used[value.index()]
    }

    /// Whether the sign and payload of a NaN in this float could be seen.
    pub fn bits_matter(&self, value: Value) -> bool {
        self.bits_matter[value.index()]
    }

    /// Whether an access could go astray if two uses of this value disagreed, as they may where a
    /// compiler repeats a racing load.
    pub fn steers_access(&self, value: Value) -> bool {
        self.steers_access[value.index()]
    }

    /// How many of an integer's low bits are sure to be zero.
    pub fn trailing_zeros(&self, value: Value) -> u32 {
        self.trailing_zeros[value.index()]
    }

    /// The `f32` that this value was cast from.
    pub fn unrounded(&self, value: Value) -> Option<Value> {
        self.unrounded.get(&value).copied()
    }

    /// For a `u32` that is another plus a small constant, those two.
    pub fn displaced(&self, value: Value) -> Option<(Value, u64)> {
        self.displaced.get(&value).copied()
    }

    /// Whether a loop might run for ever with no effect. C++ may then skip it, and run what
    /// follows although the condition that made that safe is false.
    pub fn may_spin(&self, label: Label) -> bool {
        self.spinning.contains(&label)
    }
}

fn moves_bits(op: Op) -> bool {
    use heddle_ir::Unary::{Abs, Neg};
    matches!(op, Op::Select | Op::Bitcast | Op::Unary(Neg | Abs) | Op::Binary(Binary::CopySign))
}

/// Indices; integers that are compared, as a pass may have proved a check from that; and what is
/// put in a local array, as the compiler may take that straight to its next use.
fn steering_args<'a>(kernel: &Kernel, inst: &'a Inst) -> &'a [Value] {
    let unknown_int = |&arg: &Value| kernel.ty(arg).is_int() && kernel.as_const(arg).is_none();
    match inst.op {
        Op::Store(memory) if matches!(kernel[memory].space, Space::Local { .. }) => {
            if kernel[memory].ty.is_int() { &inst.args } else { &inst.args[..1] }
        }
        Op::Load(_) | Op::Store(_) | Op::Atomic(..) => &inst.args[..1],
        Op::Hardware(Hardware::QuadMma { .. }) => &[],
        Op::Hardware(Hardware::StoreMatrices(_)) => &inst.args[..1],
        Op::Hardware(op) if !op.memories().is_empty() => &inst.args[..inst.args.len().min(2)],
        Op::Compare(_) if inst.args.iter().all(unknown_int) => &inst.args,
        _ => &[],
    }
}

/// A float that comes out of a loop counts, since no compiler can find it without the rounds.
fn has_effect(repeat: &Inst, kernel: &Kernel) -> bool {
    repeat.results.iter().any(|&result| kernel.ty(result).is_float())
        || repeat.blocks[0].any(&|inst| match inst.op {
            Op::Store(memory) => !matches!(kernel[memory].space, Space::Local { .. }),
            Op::Load(_) | Op::Check(_) | Op::Report(_) => false,
            op => !op.is_pure() && inst.blocks.is_empty(),
        })
}

impl Flow<'_> {
    /// Whether a loop steps a parameter towards a bound, both fixed before it starts.
    fn is_counted(&self, repeat: &Inst) -> bool {
        let body = &repeat.blocks[0];
        let mut inner: FxHashSet<_> = body.params.iter().copied().collect();
        body.walk(&mut |inst| inner.extend(&inst.results));
        let made_by = |value: Value, op| {
            (self.ops[value.index()] == Some(op)).then(|| &self.sources[value.index()][..])
        };
        // Whether `pair` is `counter` and something that the loop does not change.
        let against_fixed = |pair: &[Value], counter| match *pair {
            [a, b] => a == counter && !inner.contains(&b) || b == counter && !inner.contains(&a),
            _ => false,
        };
        let steps = |counter: Value| {
            self.sources[counter.index()][1..].iter().all(|&next| {
                let sum = [Binary::Add, Binary::Sub].map(|op| made_by(next, Op::Binary(op)));
                sum.into_iter().flatten().any(|pair| against_fixed(pair, counter))
            })
        };
        let is_tested = |counter| {
            let bounds = |&condition: &Value| {
                let test = [Compare::Lt, Compare::Le].map(|op| made_by(condition, Op::Compare(op)));
                test.into_iter().flatten().any(|pair| against_fixed(pair, counter))
            };
            body.insts.iter().filter(|inst| inst.op == Op::If).any(|inst| {
                let leaves = |block: &Block| matches!(block.exit, Exit::Break(..));
                // In `while i < n && more`, the rest of the condition can only end the loop sooner.
                let parts = made_by(inst.args[0], Op::Binary(Binary::And))
                    .filter(|_| leaves(&inst.blocks[1]));
                (leaves(body) || inst.blocks.iter().any(leaves))
                    && parts.unwrap_or(&inst.args).iter().any(bounds)
            })
        };
        body.params
            .iter()
            .any(|&param| self.kernel.ty(param).is_int() && steps(param) && is_tested(param))
    }
}
