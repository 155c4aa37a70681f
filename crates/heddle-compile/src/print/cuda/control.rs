//! Control flow, and which lanes are active in it.
//!
//! The hardware keeps no promise of which lanes run together, so each subgroup operation names
//! them in a mask. An `if` divides its mask by a vote. Where only some lanes may jump out of a
//! construct, all of them first go to a *meeting* at its end and vote on who stays. Lanes that have
//! ended need no care: nothing waits for them, and they vote no.
//!
//! None of this is printed where the lanes provably agree, or where no subgroup operation follows.
//!
//! In lockstep, a path that leaves a construct for good may be put off until the subgroup's other
//! lanes have ended. So there, lanes also meet before whatever may wait for the stores on such a
//! path, and those that return after a store go to the meetings too.

use heddle_ir::{Atomic, Block, Builtin, Exit, Inst, Kernel, Label, Op, Space, Target, Value};

use super::scalar::c_type;
use super::{Dialect, Printer, put};
use crate::analysis::{Divergence, Uniformity, escapes};

pub struct State<'a> {
    /// Only for a kernel with operations that need their lanes.
    uniformity: Option<Uniformity>,
    lockstep: bool,
    subgroup_size: u32,
    /// From the outermost in.
    around: Vec<Frame<'a>>,
    /// How many masks and meetings have been named.
    names: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Break(Label),
    Continue(Label),
    Return,
}

enum Frame<'a> {
    Construct(Label, &'a Inst),
    Meeting(Meeting),
}

struct Meeting {
    number: u32,
    /// For a meeting after a loop's round, the jump that stays for the next.
    stay: Option<Jump>,
    takes_returns: bool,
    /// A lane that leaves by the nth sets the meeting's variable to n, from 1.
    leaving: Vec<Jump>,
}

impl State<'_> {
    pub fn new(kernel: &Kernel, target: &Target, dialect: &Dialect) -> Self {
        let mut state = Self {
            uniformity: None,
            lockstep: dialect.lockstep,
            subgroup_size: target.subgroup_size,
            around: Vec::new(),
            names: 0,
        };
        state.uniformity = state.uses_lanes(&kernel.body).then(|| Uniformity::of(kernel, target));
        state
    }

    fn needs_lanes(&self, op: Op) -> bool {
        let may_wait = op.is_barrier()
            || matches!(op, Op::Atomic(Atomic::Load | Atomic::Swap | Atomic::CompareExchange, _));
        op.is_subgroup_op() || self.lockstep && may_wait
    }

    fn uses_lanes(&self, block: &Block) -> bool {
        block.any(&|inst| self.needs_lanes(inst.op))
    }

    fn lanes_may_part(&self, construct: &Inst) -> bool {
        self.uniformity.as_ref().is_some_and(|u| u.divergence(construct) == Divergence::Lanes)
    }

    fn returns_meet(&self) -> bool {
        self.around.iter().any(|frame| matches!(frame, Frame::Meeting(it) if it.takes_returns))
    }

    fn new_name(&mut self) -> u32 {
        self.names += 1;
        self.names
    }
}

impl<'a> Printer<'a> {
    pub(super) fn top_block(&mut self) {
        let (threads, size) = (self.kernel.geometry.group_threads(), self.control.subgroup_size);
        let mask = |lanes: u32| format!("{:#x}u", u64::MAX >> (64 - lanes));
        if self.control.uniformity.is_some() && threads % size != 0 {
            let (index, whole) = (self.builtin(Builtin::LocalIndex), threads - threads % size);
            put!(
                self,
                "auto lanes = {index} < {whole} ? {} : {};",
                mask(size),
                mask(threads % size)
            );
            return self.block(&self.kernel.body, "lanes", &[]);
        }
        self.block(&self.kernel.body, &mask(size), &[]);
    }

    /// `yields` are the variables that take what the block yields.
    fn block(&mut self, block: &'a Block, lanes: &str, yields: &[Value]) {
        let needs_lanes = |inst: &Inst| {
            self.control.needs_lanes(inst.op)
                || inst.blocks.iter().any(|block| self.control.uses_lanes(block))
        };
        let last_need = self
            .control
            .uniformity
            .as_ref()
            .and_then(|_| block.insts.iter().rposition(needs_lanes));
        let mut lanes = lanes.to_owned();
        for (position, inst) in block.insts.iter().enumerate() {
            if inst.blocks.is_empty() {
                self.plain(inst, &lanes);
                continue;
            }
            for &result in &inst.results {
                put!(self, "{};", self.declared(result));
            }
            let need_follows = last_need.is_some_and(|last| position < last);
            let takes_returns = self.must_take_returns(inst);
            // The need may also be further out, or in a loop's next round.
            if need_follows && self.control.lanes_may_part(inst) && escapes(inst)
                || takes_returns && (need_follows || !self.control.returns_meet())
            {
                let number = self.control.new_name();
                put!(self, "auto lanes{number} = {lanes};");
                lanes = format!("lanes{number}");
                self.then_meet(number, None, takes_returns, |this| this.construct(inst, &lanes));
            } else {
                self.construct(inst, &lanes);
            }
        }
        self.exit(&block.exit, yields);
    }

    /// Whether lanes that return inside a construct must first go to its meeting: to bring their
    /// stores, or on their way to one further out. Around a barrier, lowering has seen to it that
    /// only inner constructs part lanes.
    fn must_take_returns(&self, construct: &Inst) -> bool {
        let holds = |test: &dyn Fn(&Inst) -> bool| {
            test(construct) || construct.blocks.iter().any(|block| block.any(&test))
        };
        let stores = |inst: &Inst| match inst.op {
            Op::Store(memory) => !matches!(self.kernel[memory].space, Space::Local { .. }),
            op => matches!(op, Op::Atomic(..)),
        };
        self.control.lockstep
            && self.control.uniformity.is_some()
            && holds(&|inst| inst.blocks.iter().any(|block| block.exit == Exit::Return))
            && !holds(&|inst| inst.op.is_barrier())
            && (self.control.returns_meet() || holds(&stores))
    }

    fn construct(&mut self, inst: &'a Inst, lanes: &str) {
        let (Op::Scope(label) | Op::Loop(label)) = inst.op else { return self.branch(inst, lanes) };
        self.control.around.push(Frame::Construct(label, inst));
        self.line("{");
        match inst.op {
            Op::Loop(_) => self.repeat(label, inst, lanes),
            _ => self.block(&inst.blocks[0], lanes, &inst.results),
        }
        put!(self, "}} end{}:;", label.0);
        self.control.around.pop();
    }

    fn branch(&mut self, inst: &'a Inst, lanes: &str) {
        let (condition, [then, otherwise]) = (self.value(inst.args[0]), &inst.blocks[..]) else {
            unreachable!("an `if` has two blocks")
        };
        let just_ends = |block: &Block| {
            block.insts.is_empty() && block.exit == Exit::Return && !self.control.returns_meet()
        };
        let divides = self.control.uniformity.as_ref().is_some_and(|uniformity| {
            !uniformity.is_subgroup_uniform(inst.args[0])
                && inst.blocks.iter().any(|block| self.control.uses_lanes(block))
                && !inst.blocks.iter().any(just_ends)
        });
        let mut lanes = lanes.to_owned();
        if divides {
            let number = self.control.new_name();
            put!(self, "auto lanes{number} = h_ballot({lanes}, {condition});");
            put!(self, "if (!{condition}) lanes{number} ^= {lanes};");
            lanes = format!("lanes{number}");
        }
        let idle = |block: &Block| {
            block.insts.is_empty()
                && matches!(&block.exit, Exit::Yield(values) if values.is_empty())
        };
        let (not, first, second) =
            if idle(then) { ("!", otherwise, then) } else { ("", then, otherwise) };
        put!(self, "if ({not}{condition}) {{");
        self.block(first, &lanes, &inst.results);
        if !idle(second) {
            self.line("} else {");
            self.block(second, &lanes, &inst.results);
        }
        self.line("}");
    }

    fn repeat(&mut self, label: Label, inst: &'a Inst, lanes: &str) {
        let body = &inst.blocks[0];
        for (&param, &initial) in body.params.iter().zip(&inst.args) {
            put!(self, "{} = {};", self.declared(param), self.value(initial));
        }
        let takes_returns = self.must_take_returns(inst);
        let must_meet =
            self.control.uses_lanes(body) && (self.control.lanes_may_part(inst) || takes_returns);
        let meeting = must_meet.then(|| self.control.new_name());
        if let Some(number) = meeting {
            put!(self, "auto lanes{number} = {lanes};");
        }
        put!(self, "round{}: {{", label.0);
        if self.facts.may_spin(label) {
            self.line("h_effect();");
        }
        if let Some(number) = meeting {
            let lanes = format!("lanes{number}");
            self.then_meet(number, Some(Jump::Continue(label)), takes_returns, |this| {
                this.block(body, &lanes, &[])
            });
            self.jump(Jump::Continue(label));
        } else {
            self.block(body, lanes, &[]);
        }
        self.line("}");
    }

    /// Prints `inside`, and then a meeting that takes those who leave out of the mask `number`.
    fn then_meet(
        &mut self,
        number: u32,
        stay: Option<Jump>,
        takes_returns: bool,
        inside: impl FnOnce(&mut Self),
    ) {
        put!(self, "u32 leave{number} = 0;");
        self.line("{");
        let meeting = Meeting { number, stay, takes_returns, leaving: Vec::new() };
        self.control.around.push(Frame::Meeting(meeting));
        inside(self);
        let Some(Frame::Meeting(meeting)) = self.control.around.pop() else { unreachable!() };
        let vote = if self.control.lockstep { "h_regroup" } else { "h_ballot" };
        put!(self, "}} meet{number}: lanes{number} = {vote}(lanes{number}, leave{number} == 0);");
        for (index, jump) in meeting.leaving.into_iter().enumerate() {
            put!(self, "if (leave{number} == {}) {{", index + 1);
            self.jump(jump);
            self.line("}");
        }
    }

    fn exit(&mut self, exit: &Exit, yields: &[Value]) {
        match *exit {
            Exit::Yield(ref values) => self.assign(yields, values),
            Exit::Break(label, ref values) => {
                self.assign(&self.labelled(label).results, values);
                self.jump(Jump::Break(label));
            }
            Exit::Continue(label, ref values) => {
                self.assign(&self.labelled(label).blocks[0].params, values);
                self.jump(Jump::Continue(label));
            }
            Exit::Return => self.jump(Jump::Return),
        }
    }

    fn labelled(&self, wanted: Label) -> &'a Inst {
        let found = self.control.around.iter().rev().find_map(|frame| match *frame {
            Frame::Construct(label, inst) if label == wanted => Some(inst),
            _ => None,
        });
        found.expect("an exit leads to an enclosing label")
    }

    /// Goes to the goal, or to the first meeting on the way there.
    fn jump(&mut self, jump: Jump) {
        let line = self.control.around.iter_mut().rev().find_map(|frame| match (frame, jump) {
            (Frame::Construct(label, _), Jump::Break(goal)) if *label == goal => {
                Some(format!("goto end{};", goal.0))
            }
            (Frame::Construct(label, _), Jump::Continue(goal)) if *label == goal => {
                Some(format!("goto round{};", goal.0))
            }
            (Frame::Construct(..), _)
            | (Frame::Meeting(Meeting { takes_returns: false, .. }), Jump::Return) => None,
            (Frame::Meeting(Meeting { number, stay, .. }), _) if *stay == Some(jump) => {
                Some(format!("goto meet{number};"))
            }
            (Frame::Meeting(Meeting { number, leaving, .. }), _) => {
                if !leaving.contains(&jump) {
                    leaving.push(jump);
                }
                let code = 1 + leaving.iter().position(|&each| each == jump)?;
                Some(format!("leave{number} = {code}; goto meet{number};"))
            }
        });
        match line {
            None if jump == Jump::Return => self.end_thread(),
            line => self.line(&line.expect("an exit leads to an enclosing label")),
        }
    }

    /// Assigns all at once: a loop may pass its parameters to each other.
    fn assign(&mut self, variables: &[Value], values: &[Value]) {
        let pairs = || variables.iter().zip(values).filter(|(variable, value)| variable != value);
        let tangled = pairs().any(|(_, value)| variables.contains(value));
        if !tangled {
            return pairs().for_each(|(variable, &value)| {
                put!(self, "v{} = {};", variable.0, self.value(value));
            });
        }
        for (variable, &value) in pairs() {
            let ty = c_type(self.kernel.ty(value));
            put!(self, "{ty} next{} = {};", variable.0, self.value(value));
        }
        pairs().for_each(|(variable, _)| put!(self, "v{0} = next{0};", variable.0));
    }
}
