//! Moves every barrier into control flow that is the same for all of a group's live threads.
//!
//! A construct that holds a barrier and may diverge is *flattened*: all threads go through all of
//! it. One that has taken an exit, or the other arm, is *parked* until it comes to the place where
//! that leads, and meanwhile does nothing but vote. Each barrier becomes a vote on whether anybody
//! waits there. A thread that is parked while others wait has *missed* the barrier: that is a fault
//! if it ever waits at another, and otherwise as good as having returned. The barrier orders only
//! what such a thread did before it was passed.
//!
//! Where lanes talk through shared memory, subgroup operations are moved in the same way, though
//! nobody can miss one.

use heddle_ir::{Binary, Block, Compare, Exit, FaultKind, Inst, Kernel, Label, Message, MessageId};
use heddle_ir::{Family, Op, Span, Target, Type, Value, Values};
use rustc_hash::FxHashMap;

use super::tidy;
use super::variables::Variable;
use crate::analysis::{Divergence, Holders, Uniformity};
use crate::rewrite::{Pass, Rewriter, rewrite};

/// A fault names the line of the missed barrier, if that is among this many. Else it names the
/// line of the barrier that the thread came to.
const NAMED_LINES: usize = 8;

pub fn run(mut kernel: Kernel, target: &Target) -> Kernel {
    let is_meeting = meetings_on(target);
    if !kernel.body.any(&|inst| is_meeting(inst.op)) {
        return kernel;
    }
    let meetings = Holders::of(&kernel.body, is_meeting);
    if return_at_once(&mut kernel.body, &meetings) {
        kernel = tidy(kernel);
    }
    // Flattening can hide that a construct's results are uniform, which calls for more of it.
    loop {
        let barriers = Holders::of(&kernel.body, Op::is_barrier);
        let meetings = Holders::of(&kernel.body, is_meeting);
        let uniformity = Uniformity::of(&kernel, target);
        let diverges = |inst: &Inst| {
            !inst.blocks.is_empty()
                && meetings.holds(inst)
                && uniformity.split(inst) != Divergence::None
        };
        if !kernel.body.any(&diverges) {
            return kernel;
        }
        let flattened = rewrite(kernel, |mut r| {
            let [parked, missed] = [Type::U32; 2].map(|ty| Variable::new(&mut r, ty));
            let mut pass = Converge {
                r,
                diverges: &diverges,
                barriers: &barriers,
                meetings: &meetings,
                parked,
                missed,
                places: Vec::new(),
                labels: FxHashMap::default(),
                run: None,
                messages: Vec::new(),
            };
            let old = pass.r.old;
            old.body.insts.iter().for_each(|inst| pass.name_lines(inst, false));
            pass.body();
            pass.r
        });
        kernel = tidy(flattened);
    }
}

/// Tells the operations that all the threads of a group must reach together.
pub fn meetings_on(target: &Target) -> fn(Op) -> bool {
    match target.family {
        Family::WebGpu(features) if !features.subgroups => {
            |op| op.is_barrier() || op.is_subgroup_op()
        }
        _ => Op::is_barrier,
    }
}

/// Makes the arms of a last `if` return, so that `if i < n { .. sync() .. }` needs no vote.
fn return_at_once(block: &mut Block, meetings: &Holders) -> bool {
    let last = block.insts.last_mut().filter(|_| block.exit == Exit::Return);
    let Some(last) = last.filter(|last| last.op == Op::If && meetings.holds(last)) else {
        return false;
    };
    for arm in &mut last.blocks {
        if let Exit::Yield(_) = arm.exit {
            arm.exit = Exit::Return;
        }
        return_at_once(arm, meetings);
    }
    true
}

/// Where a parked thread wakes: one more than an index into [`Converge::places`].
#[derive(Clone, Copy)]
struct Place(u32);

struct Converge<'a, 'p> {
    r: Rewriter<'a>,
    diverges: &'p dyn Fn(&Inst) -> bool,
    barriers: &'p Holders,
    meetings: &'p Holders,
    /// The thread's [`Place`], or 0 while it is awake.
    parked: Variable,
    /// One more than the span of the first barrier that the thread missed, or 0.
    missed: Variable,
    /// The values that are passed to each place.
    places: Vec<Vec<Variable>>,
    /// The end and the next round of each flattened scope and loop.
    labels: FxHashMap<Label, (Place, Place)>,
    /// The scope around the stretch without barriers that is being copied.
    run: Option<Label>,
    messages: Vec<(Span, MessageId)>,
}

impl<'a> Pass<'a> for Converge<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: &'a Inst) {
        if (self.diverges)(inst) {
            // No exit leaves it, or what that leads to would have diverged.
            return self.flatten(inst);
        }
        if inst.op.is_barrier() {
            let awake = self.r.constant(true);
            self.fault_if_missed(awake, inst.span);
        }
        self.copy(inst);
    }

    fn exit(&mut self, exit: &'a Exit) -> Exit {
        let place = match exit {
            Exit::Break(label, _) => self.labels.get(label).map(|places| places.0),
            Exit::Continue(label, _) => self.labels.get(label).map(|places| places.1),
            _ => None,
        };
        let Some((place, run)) = place.zip(self.run) else { return self.r.copy_exit(exit) };
        self.park(place, exit.values());
        Exit::Break(run, Values::new())
    }
}

impl<'a> Converge<'a, '_> {
    fn name_lines(&mut self, inst: &Inst, mut flattened: bool) {
        let is_new = self.messages.iter().all(|named| named.0 != inst.span);
        if flattened && inst.op.is_barrier() && is_new && self.messages.len() < NAMED_LINES {
            let message = self.message(inst.span);
            self.messages.push((inst.span, message));
        }
        flattened |= (self.diverges)(inst);
        let inside = inst.blocks.iter().flat_map(|block| &block.insts);
        inside.for_each(|inst| self.name_lines(inst, flattened));
    }

    fn message(&mut self, span: Span) -> MessageId {
        let text = "some threads of a group wait at this barrier while others go on to a different \
                    one, or to another round of a loop";
        self.r.add_message(Message::fault(FaultKind::Barrier, span, text, &[]))
    }

    fn fault_if_missed(&mut self, awake: Value, span: Span) {
        let mut messages = self.messages.clone();
        let here = self.message(span);
        let missed = self.missed.get(&mut self.r);
        let any = self.r.compare_with(Compare::Ne, missed, 0);
        let fails = self.r.binary(Binary::And, awake, any);
        messages.retain(|named| named.0 != span);
        self.r.when(fails, |b| {
            for (span, message) in messages {
                b.span = span;
                let other = b.compare_with(Compare::Ne, missed, i128::from(span.0) + 1);
                b.check(other, message, &[]);
            }
            b.span = span;
            let never = b.constant(false);
            b.check(never, here, &[]);
            Exit::Return
        });
    }

    fn place(&mut self, old_values: &[Value]) -> Place {
        let types = self.r.old_types(old_values);
        self.places.push(Variable::for_each(&mut self.r, &types));
        Place(self.places.len() as u32)
    }

    fn is_awake(&mut self) -> Value {
        let parked = self.parked.get(&mut self.r);
        self.r.compare_with(Compare::Eq, parked, 0)
    }

    fn park(&mut self, place: Place, old_values: &[Value]) {
        let (values, number) = (self.r.values(old_values), self.r.constant(place.0));
        Variable::set_all(&self.places[place.0 as usize - 1], &mut self.r, &values);
        self.parked.set(&mut self.r, number);
    }

    /// Wakes the threads that are parked for a place, and binds the values that they bring.
    fn wake(&mut self, place: Place, old_values: &[Value]) {
        let (parked, zero) = (self.parked.get(&mut self.r), self.r.constant(0u32));
        let due = self.r.compare_with(Compare::Eq, parked, place.0.into());
        let parked = self.r.select(due, zero, parked);
        self.parked.set(&mut self.r, parked);
        let values = Variable::get_all(&self.places[place.0 as usize - 1], &mut self.r);
        self.r.bind(old_values, &values);
    }

    /// Builds code that only the threads that are awake run.
    fn while_awake(&mut self, fill: impl FnOnce(&mut Self) -> Exit) {
        let (awake, label) = (self.is_awake(), self.r.new_label());
        self.r.begin_block(&[]);
        self.r.begin_block(&[]);
        self.run = Some(label);
        let exit = fill(self);
        self.run = None;
        let scope = self.r.end_block(exit);
        self.r.construct(Op::Scope(label), &[], vec![scope], &[]);
        let then = self.r.end_block(Exit::Yield(Values::new()));
        self.r.push_when(awake, then);
    }

    fn park_all(&mut self, place: Place, old_values: &[Value]) {
        self.while_awake(|this| {
            this.park(place, old_values);
            Exit::Yield(Values::new())
        });
    }

    fn flatten(&mut self, inst: &'a Inst) {
        let end = self.place(&inst.results);
        match inst.op {
            Op::If => {
                // An arm without barriers goes first, as the other's barriers would wait for it.
                let first = usize::from(self.barriers.any_in(&inst.blocks[0]));
                let (second, condition) = (self.place(&[]), self.r.value(inst.args[0]));
                let mut choices = [0, second.0].map(|number| self.r.constant(number));
                choices.rotate_left(first);
                let (awake, parked) = (self.is_awake(), self.parked.get(&mut self.r));
                let chosen = self.r.select(condition, choices[0], choices[1]);
                let parked = self.r.select(awake, chosen, parked);
                self.parked.set(&mut self.r, parked);
                self.flatten_block(&inst.blocks[first], end);
                self.wake(second, &[]);
                self.flatten_block(&inst.blocks[1 - first], end);
            }
            Op::Scope(label) => {
                self.labels.insert(label, (end, end));
                self.flatten_block(&inst.blocks[0], end);
            }
            Op::Loop(label) => {
                let (body, round) = (&inst.blocks[0], self.place(&inst.args));
                self.labels.insert(label, (end, round));
                self.park_all(round, &inst.args);
                let label = self.r.new_label();
                self.r.begin_block(&[]);
                self.wake(round, &body.params);
                self.flatten_block(body, end);
                self.r.span = inst.span;
                let parked = self.parked.get(&mut self.r);
                let goes_on = self.r.compare_with(Compare::Eq, parked, round.0.into());
                let any = self.any(goes_on);
                self.r.when(any, |_| Exit::Continue(label, Values::new()));
                let body = self.r.end_block(Exit::Break(label, Values::new()));
                self.r.construct(Op::Loop(label), &[], vec![body], &[]);
            }
            Op::Ballot => {
                let (awake, vote) = (self.is_awake(), self.r.value(inst.args[0]));
                let counts = self.r.binary(Binary::And, awake, vote);
                let votes = self.r.emit(Op::Ballot, &[counts], &[Type::U64]);
                return self.r.bind(&inst.results, &votes);
            }
            Op::Shuffle => return self.copy(inst),
            _ => return self.vote(inst),
        }
        self.wake(end, &inst.results);
    }

    fn flatten_block(&mut self, block: &'a Block, end: Place) {
        let meetings = self.meetings;
        for run in block.insts.chunk_by(|a, b| !meetings.holds(a) && !meetings.holds(b)) {
            self.r.span = run[0].span;
            if meetings.holds(&run[0]) {
                self.flatten(&run[0]);
                continue;
            }
            let defined: Vec<_> = run.iter().flat_map(|inst| &inst.results).copied().collect();
            let types = self.r.old_types(&defined);
            let variables = Variable::for_each(&mut self.r, &types);
            self.while_awake(|this| {
                this.insts(run);
                let values = this.r.values(&defined);
                Variable::set_all(&variables, &mut this.r, &values);
                Exit::Yield(Values::new())
            });
            let values = Variable::get_all(&variables, &mut self.r);
            self.r.bind(&defined, &values);
        }
        match &block.exit {
            Exit::Yield(values) => self.park_all(end, values),
            exit => self.while_awake(|this| this.exit(exit)),
        }
    }

    fn any(&mut self, condition: Value) -> Value {
        self.r.emit(Op::GroupAny, &[condition], &[Type::Bool])[0]
    }

    fn vote(&mut self, barrier: &Inst) {
        let awake = self.is_awake();
        self.fault_if_missed(awake, barrier.span);
        let (anybody, missed) = (self.any(awake), self.missed.get(&mut self.r));
        let is_first = self.r.compare_with(Compare::Eq, missed, 0);
        let passed = self.r.compare(Compare::Ne, anybody, awake);
        let misses = self.r.binary(Binary::And, passed, is_first);
        let here = self.r.constant(barrier.span.0 + 1);
        let missed = self.r.select(misses, here, missed);
        self.missed.set(&mut self.r, missed);
        if let [argument] = barrier.args[..] {
            let argument = self.r.value(argument);
            let counts = self.r.binary(Binary::And, awake, argument);
            let result = self.any(counts);
            self.r.bind(&barrier.results, &[result]);
        }
    }
}
