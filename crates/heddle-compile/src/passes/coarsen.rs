//! Gives each thread of a light, element-wise kernel the work of several that follow each other.
//!
//! A GPU thread that moves four bytes keeps too little in flight to fill the memory bus. Here one
//! thread runs a *bundle* of the original ones in step, so that their accesses join into wide ones.
//! It first tests that all of them would pass every test of their index. If not, which happens at a
//! buffer's end, it runs them one by one.
//!
//! The launch stays as it was: see [`Kernel::coarsening`].

use heddle_ir::{Axis, Binary, Block, Builder, Builtin, Compare, Exit, Inst, Kernel, Label};
use heddle_ir::{MAX_FAULT_VALUES, Op, Part, Space, Target, Type, Unary, Value, Values};
use rustc_hash::FxHashMap;

use crate::analysis::may_speculate;
use crate::rewrite::{Pass, Rewriter, rewrite};

/// The widest access.
const BUNDLE_BYTES: u32 = 16;
/// Roughly in instructions, for a whole bundle. Heavier kernels do not wait for memory.
const MAX_COST: u32 = 400;

pub fn run(kernel: Kernel, target: &Target) -> Kernel {
    let geometry = kernel.geometry;
    let suits = target.is_gpu()
        && (geometry.rank, kernel.coarsening) == (1, 1)
        && geometry.padded
        && geometry.small
        && geometry.aligned
        && !kernel.body.any(&|inst| forbids(inst, &kernel));
    let Some(size) = suits.then(|| Plan::of(&kernel)?.bundle_size()).flatten() else {
        return kernel;
    };
    rewrite(kernel, |rewriter| {
        let plan = Plan::of(rewriter.old).expect("it was made once already");
        let mut bundle = Bundle { r: rewriter, plan, thread: Value(0), end: None };
        bundle.build(size, target.index_type);
        bundle.r
    })
}

/// Threads may share a processor only if none waits for another or has memory of its own.
fn forbids(inst: &Inst, kernel: &Kernel) -> bool {
    match inst.op {
        Op::Load(memory) | Op::Store(memory) => {
            !matches!(kernel[memory].space, Space::Buffer { .. } | Space::Constant(_))
        }
        Op::Check(_) => inst.args.len() > MAX_FAULT_VALUES,
        Op::Builtin(builtin) => matches!(builtin, Builtin::GroupCount(_)),
        op => !op.is_pure() && !matches!(op, Op::If | Op::Scope(_)),
    }
}

/// What a value depends on.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    /// Constants, scalar parameters and lengths alone.
    Fixed,
    /// `groups * group_id + locals * local_index`, which is at most the thread's index in the grid.
    Position { groups: u64, locals: u64 },
    /// A `bool`. Where `unbroken[b]`, the threads in which it is `b` follow each other.
    Threshold { unbroken: [bool; 2] },
    /// The thread's position, in some other way.
    Scattered,
    /// Memory, or a check on it.
    Data,
}

enum Step<'a> {
    /// Threads go on only if the condition has this value.
    Guard(Value, bool),
    Inst(&'a Inst),
}

/// A kernel as one straight path.
struct Plan<'a> {
    kernel: &'a Kernel,
    steps: Vec<Step<'a>>,
    classes: Vec<Class>,
    /// Whether a check that is not a guard has been passed, on which a division may rely.
    checked: bool,
    /// The largest scalar that threads access at their own index.
    widest: u32,
    cost: u32,
}

impl<'a> Plan<'a> {
    fn of(kernel: &'a Kernel) -> Option<Self> {
        let classes = vec![Class::Fixed; kernel.value_count()];
        let mut plan =
            Self { kernel, steps: Vec::new(), classes, checked: false, widest: 0, cost: 0 };
        plan.follow(&kernel.body, true)?;
        Some(plan)
    }

    fn bundle_size(&self) -> Option<u32> {
        let size = BUNDLE_BYTES.checked_div(self.widest)?;
        let fits = self.kernel.geometry.group_size[0].is_multiple_of(size);
        (fits && size * self.cost <= MAX_COST).then_some(size)
    }

    fn class(&self, value: Value) -> Class {
        self.classes[value.index()]
    }

    /// The class of the thread's index in the grid.
    fn thread(&self) -> Class {
        Class::Position { groups: self.kernel.geometry.group_size[0].into(), locals: 1 }
    }

    /// Whether a condition has this value in all of a bundle if it does at the two ends.
    fn can_guard(&self, condition: Value, wanted: bool) -> bool {
        match self.class(condition) {
            Class::Threshold { unbroken } => unbroken[usize::from(wanted)],
            class => class == Class::Fixed,
        }
    }

    /// Adds a block's steps, and tells whether they return. `is_last` is whether nothing follows it.
    fn follow(&mut self, block: &'a Block, is_last: bool) -> Option<bool> {
        for (position, inst) in block.insts.iter().enumerate() {
            let ends = position + 1 == block.insts.len() && (is_last || block.exit == Exit::Return);
            let quits = |arm: &Block| arm.insts.is_empty() && (ends || arm.exit == Exit::Return);
            match (inst.op, inst.blocks.iter().position(quits)) {
                (Op::If, Some(arm))
                    if inst.results.is_empty() && self.can_guard(inst.args[0], arm == 1) =>
                {
                    self.steps.push(Step::Guard(inst.args[0], arm == 1));
                    if self.follow(&inst.blocks[1 - arm], ends)? {
                        return Some(true);
                    }
                }
                (Op::Check(_), _) if self.can_guard(inst.args[0], true) => {
                    self.steps.push(Step::Guard(inst.args[0], true));
                }
                _ => {
                    self.admit(inst)?;
                    self.steps.push(Step::Inst(inst));
                }
            }
        }
        Some(block.exit == Exit::Return)
    }

    /// Refuses an instruction that cannot run in step, or whose accesses would then coalesce worse.
    fn admit(&mut self, inst: &Inst) -> Option<()> {
        self.cost += cost(inst);
        let mut class = Class::Data;
        match inst.op {
            Op::Load(_) | Op::Store(_) => {
                let (index, moved) =
                    (self.class(inst.args[0]), [&inst.args[1..], &inst.results].concat());
                if index == self.thread() && moved.len() == 1 {
                    self.widest = self.widest.max(self.kernel.ty(moved[0]).size());
                } else if inst.results.is_empty() || !matches!(index, Class::Fixed | Class::Data) {
                    return None;
                }
            }
            op if op.is_pure() => class = self.classify(inst),
            _ => {
                self.checked = true;
                inst.blocks.iter().all(only_computes).then_some(())?;
            }
        }
        inst.results.iter().for_each(|result| self.classes[result.index()] = class);
        Some(())
    }

    fn classify(&self, inst: &Inst) -> Class {
        use Class::{Data, Fixed, Position, Scattered, Threshold};
        let classes: Vec<_> = inst.args.iter().map(|&arg| self.class(arg)).collect();
        let ty = self.kernel.ty(inst.results[0]);
        let known = || Some(self.kernel.as_const(inst.args[1])?.bits());
        let size = u64::from(self.kernel.geometry.group_size[0]);
        let group = Position { groups: 1, locals: 0 };
        let group_start = Position { groups: size, locals: 0 };
        let local = Position { groups: 0, locals: 1 };
        let unbroken = |class: &Class, wanted: usize| match class {
            Threshold { unbroken } => unbroken[wanted],
            _ => *class == Fixed,
        };
        let is_pair = |a, b| classes == [a, b] || classes == [b, a];
        match (inst.op, &classes[..]) {
            (Op::Builtin(Builtin::GroupId(Axis::X)), _) => group,
            (Op::Builtin(Builtin::LocalIndex | Builtin::LocalId(Axis::X)), _) => local,
            _ if classes.contains(&Data) => Data,
            (Op::Binary(Binary::Div | Binary::Rem), _) if self.checked && ty.is_int() => Data,
            _ if classes.iter().all(|&class| class == Fixed) => Fixed,
            (Op::Cast, &[Position { .. }]) if ty.is_int() && ty.size() >= 4 => classes[0],
            (Op::Binary(Binary::Mul), &[a, _]) if a == group && known() == Some(size) => {
                group_start
            }
            (Op::Binary(Binary::Shl), &[a, _])
                if a == group && size.is_power_of_two() && known() == Some(size.ilog2().into()) =>
            {
                group_start
            }
            (Op::Binary(Binary::Add), _) if is_pair(group_start, local) => self.thread(),
            (Op::Compare(Compare::Lt | Compare::Le), _) if is_pair(self.thread(), Fixed) => {
                Threshold { unbroken: [true; 2] }
            }
            (Op::Unary(Unary::Not), &[Threshold { unbroken: [off, on] }]) => {
                Threshold { unbroken: [on, off] }
            }
            (Op::Binary(Binary::And), _) if classes.iter().all(|class| unbroken(class, 1)) => {
                Threshold { unbroken: [false, true] }
            }
            (Op::Binary(Binary::Or), _) if classes.iter().all(|class| unbroken(class, 0)) => {
                Threshold { unbroken: [true, false] }
            }
            _ => Scattered,
        }
    }
}

/// Whether a block neither touches memory nor returns, at any depth.
fn only_computes(block: &Block) -> bool {
    let computes =
        |inst: &Inst| inst.op.accessed_memory().is_none() && inst.blocks.iter().all(only_computes);
    block.exit != Exit::Return && block.insts.iter().all(computes)
}

fn cost(inst: &Inst) -> u32 {
    match inst.op {
        Op::Math(_) => 20,
        Op::Binary(Binary::Div | Binary::Rem) | Op::Unary(Unary::Sqrt) => 10,
        _ => 1 + inst.blocks.iter().flat_map(|block| &block.insts).map(cost).sum::<u32>(),
    }
}

/// Builds the new kernel. As a [`Pass`], it copies instructions for one original thread.
struct Bundle<'a> {
    r: Rewriter<'a>,
    plan: Plan<'a>,
    /// That thread's index in the grid.
    thread: Value,
    /// Where it goes when it returns.
    end: Option<Label>,
}

/// For each value of the straight path, what stands for it in each thread of the bundle.
type Copies = FxHashMap<Value, Values>;

impl<'a> Bundle<'a> {
    fn build(&mut self, size: u32, index_type: Type) {
        let r = &mut self.r;
        r.coarsening = size;
        let group_size = r.geometry.group_size[0];
        let (group, local) = (r.builtin(Builtin::GroupId(Axis::X)), r.builtin(Builtin::LocalIndex));
        let start = r.binary_with(Binary::Mul, group, group_size.into());
        let bundle = r.binary(Binary::Add, start, local);
        let extent = r.pure(Op::Builtin(Builtin::Extent(Axis::X)), &[], index_type);
        let extent = r.cast(extent, Type::U32);
        let last = r.binary_with(Binary::Sub, extent, 1);
        let last = r.binary_with(Binary::Shr, last, size.ilog2().into());
        let is_spare = r.compare(Compare::Lt, last, bundle);
        let first = r.binary_with(Binary::Mul, bundle, size.into());
        let threads: Values =
            (0..size).map(|n| r.binary_with(Binary::Add, first, n.into())).collect();

        let ragged = r.new_label();
        r.begin_block(&[]);
        self.in_step(&threads, is_spare, ragged);
        let block = self.r.end_block(Exit::Return);
        self.r.construct(Op::Scope(ragged), &[], vec![block], &[]);
        self.r.when(is_spare, |_| Exit::Return);
        // A bound that is not a constant also keeps this rare path from being unrolled.
        let stop = self.r.binary_with(Binary::Add, first, size.into());
        let stop = self.r.binary(Binary::Min, stop, extent);
        self.one_by_one(first, stop);
    }

    /// All the guards come before any effect, so that a break to `ragged` can start afresh. They
    /// share one branch, unless something between them needs the earlier ones.
    fn in_step(&mut self, threads: &[Value], mut fails: Value, ragged: Label) {
        let leave = |_: &mut Builder| Exit::Break(ragged, Values::new());
        let steps = std::mem::take(&mut self.plan.steps);
        let (mut copies, mut late) = (Copies::default(), Vec::new());
        for step in steps {
            match step {
                Step::Inst(inst)
                    if inst.op.is_pure() && self.plan.class(inst.results[0]) != Class::Data =>
                {
                    if !may_speculate(self.r.old, inst) {
                        self.r.when(fails, leave);
                        fails = self.r.constant(false);
                    }
                    self.for_each_thread(inst, threads, &mut copies);
                }
                Step::Inst(inst) => late.push(inst),
                Step::Guard(condition, wanted) => {
                    let [a, b] =
                        [0, threads.len() - 1].map(|n| self.copy_of(condition, n, &copies));
                    let both = self.r.binary(if wanted { Binary::And } else { Binary::Or }, a, b);
                    let this_fails = if wanted { self.r.unary(Unary::Not, both) } else { both };
                    fails = self.r.binary(Binary::Or, fails, this_fails);
                }
            }
        }
        self.r.when(fails, leave);
        for inst in late {
            if inst.op.accessed_memory().is_none()
                || self.plan.class(inst.args[0]) != self.plan.thread()
            {
                self.for_each_thread(inst, threads, &mut copies);
                continue;
            }
            self.r.span = inst.span;
            let mut args = vec![threads[0]];
            for &stored in &inst.args[1..] {
                args.extend((0..threads.len()).map(|n| self.copy_of(stored, n, &copies)));
            }
            let types = self.r.old_types(&inst.results).repeat(threads.len());
            let loaded = self.r.emit(inst.op, &args, &types);
            copies.extend(inst.results.first().map(|&result| (result, loaded)));
        }
    }

    fn copy_of(&mut self, old: Value, thread: usize, copies: &Copies) -> Value {
        copies.get(&old).map_or_else(|| self.r.value(old), |copies| copies[thread])
    }

    fn for_each_thread(&mut self, inst: &'a Inst, threads: &[Value], copies: &mut Copies) {
        let mut inputs = Vec::new();
        gather_inputs(inst, &mut inputs);
        inputs.retain(|input| copies.contains_key(input));
        for (n, &thread) in threads.iter().enumerate() {
            inputs.iter().for_each(|&input| self.r.bind(&[input], &[copies[&input][n]]));
            self.thread = thread;
            self.insts(std::slice::from_ref(inst));
            for &result in &inst.results {
                copies.entry(result).or_default().push(self.r.value(result));
            }
        }
    }

    fn one_by_one(&mut self, first: Value, stop: Value) {
        let (round, end) = (self.r.new_label(), self.r.new_label());
        self.thread = self.r.begin_block(&[Type::U32])[0];
        self.end = Some(end);
        let old = self.r.old;
        let body = self.block(&old.body);

        let r = &mut self.r;
        r.construct(Op::Scope(end), &[], vec![body], &[]);
        let next = r.binary_with(Binary::Add, self.thread, 1);
        let is_done = r.compare(Compare::Eq, next, stop);
        r.when(is_done, |_| Exit::Return);
        let block = r.end_block(Exit::Continue(round, Values::from_slice(&[next])));
        r.construct(Op::Loop(round), &[first], vec![block], &[]);
    }
}

/// Every value that an instruction or its blocks use.
fn gather_inputs(inst: &Inst, inputs: &mut Vec<Value>) {
    inputs.extend(&inst.args);
    for block in &inst.blocks {
        block.insts.iter().for_each(|inst| gather_inputs(inst, inputs));
        inputs.extend(block.exit.values());
    }
}

impl<'a> Pass<'a> for Bundle<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: &'a Inst) {
        let (r, thread) = (&mut self.r, self.thread);
        let group_size = r.geometry.group_size[0].into();
        let value = match inst.op {
            Op::Builtin(Builtin::GroupId(Axis::X)) => {
                r.binary_with(Binary::Div, thread, group_size)
            }
            Op::Builtin(Builtin::LocalIndex | Builtin::LocalId(Axis::X)) => {
                r.binary_with(Binary::Rem, thread, group_size)
            }
            op if op.is_pure() && self.plan.class(inst.results[0]) == self.plan.thread() => {
                let ty = r.old.ty(inst.results[0]);
                r.cast(thread, ty)
            }
            Op::Check(message) => {
                let mut message = r[message].clone();
                message.parts.push(Part::Thread);
                let (message, mut args) = (r.add_message(message), r.values(&inst.args));
                args.push(thread);
                return drop(r.emit(Op::Check(message), &args, &[]));
            }
            _ => return self.copy(inst),
        };
        r.bind(&inst.results, &[value]);
    }

    fn exit(&mut self, exit: &'a Exit) -> Exit {
        match (exit, self.end) {
            (Exit::Return, Some(end)) => Exit::Break(end, Values::new()),
            _ => self.r.copy_exit(exit),
        }
    }
}
