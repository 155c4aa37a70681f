//! Control flow, in a language whose `break` leaves only the innermost loop or `switch`.
//!
//! A jump that goes further sets a flag, which is tested after each frame that it crosses. Every
//! goal has its own, since one that divergent code had set would make all later code divergent.

use heddle_ir::{Block, Exit, Inst, Label, Op, Value};

use super::{Printer, ZERO, put};

/// From this depth on, a chain of `else if` is printed flat. A browser need allow only 127.
const DEEP: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Break(Label),
    Continue(Label),
}

/// A loop or a `switch` that is being printed.
pub struct Frame<'a> {
    inst: &'a Inst,
    /// The jumps that leave it on their way further out.
    crossing: Vec<Jump>,
    /// The jumps that come to it by a flag.
    flagged: Vec<Jump>,
    is_left: bool,
}

impl Jump {
    fn flag(self) -> String {
        match self {
            Self::Break(label) => format!("leave{}", label.0),
            Self::Continue(label) => format!("again{}", label.0),
        }
    }

    fn leads_to(self, frame: &Frame) -> bool {
        let (Self::Break(goal) | Self::Continue(goal)) = self;
        matches!(frame.inst.op, Op::Scope(label) | Op::Loop(label) if label == goal)
    }
}

fn is_idle(block: &Block) -> bool {
    block.insts.is_empty() && matches!(&block.exit, Exit::Yield(values) if values.is_empty())
}

fn breaks_to(label: Label, inst: &Inst) -> bool {
    let breaks = |block: &Block| {
        matches!(block.exit, Exit::Break(goal, _) if goal == label)
            || block.insts.iter().any(|inst| breaks_to(label, inst))
    };
    inst.blocks.iter().any(breaks)
}

/// For an `if` that does nothing in one arm and never comes out of the other, the number of that.
fn leaving_arm(inst: &Inst) -> Option<usize> {
    let leaves = |&at: &usize| {
        is_idle(&inst.blocks[1 - at]) && !matches!(inst.blocks[at].exit, Exit::Yield(_))
    };
    (inst.op == Op::If).then(|| (0..2).find(leaves))?
}

/// Whether a scope needs no `switch`, which drivers take for a loop, as what each break skips can
/// be an `else`, no more than `room` deep.
fn nests(block: &Block, label: Label, room: usize) -> bool {
    let mut breaking = (1..).zip(block.insts.iter().filter(|inst| breaks_to(label, inst)));
    breaking.all(|(depth, inst)| {
        depth <= room
            && leaving_arm(inst).is_some_and(|at| nests(&inst.blocks[at], label, room - depth))
    })
}

impl<'a> Printer<'a> {
    /// `yields` are the variables that take what the block yields.
    pub(super) fn block(&mut self, block: &'a Block, yields: &[Value]) {
        self.insts(&block.insts);
        self.exit(&block.exit, yields);
    }

    fn exit(&mut self, exit: &Exit, yields: &[Value]) {
        match *exit {
            Exit::Yield(ref values) => self.assign(yields, values),
            Exit::Break(label, ref values) => {
                self.assign(&self.goal(Jump::Break(label)).inst.results, values);
                self.jump(Jump::Break(label));
            }
            Exit::Continue(label, ref values) => {
                self.assign(&self.goal(Jump::Continue(label)).inst.blocks[0].params, values);
                self.jump(Jump::Continue(label));
            }
            Exit::Return => self.line("return;"),
        }
    }

    fn insts(&mut self, insts: &'a [Inst]) {
        for inst in insts {
            if inst.blocks.is_empty() {
                self.note_access(inst);
                self.plain(inst);
                continue;
            }
            for &result in &inst.results {
                put!(self, "var v{}: {};", result.0, self.type_name(self.kernel.ty(result)));
            }
            self.around_barriers(inst, |this| match inst.op {
                Op::If if this.depth < DEEP => this.branch(inst),
                Op::If => this.switch(inst, |this| this.chain(inst)),
                Op::Scope(label)
                    if !this.has_barrier(inst)
                        && nests(&inst.blocks[0], label, DEEP.saturating_sub(this.depth)) =>
                {
                    this.nested(&inst.blocks[0], label, &inst.results)
                }
                Op::Scope(_) => {
                    this.switch(inst, |this| this.block(&inst.blocks[0], &inst.results))
                }
                _ => this.repeat(inst),
            });
        }
    }

    fn branch(&mut self, inst: &'a Inst) {
        let (then, otherwise) = (&inst.blocks[0], &inst.blocks[1]);
        let (not, first, second) =
            if is_idle(then) { ("!", otherwise, then) } else { ("", then, otherwise) };
        put!(self, "if {not}{} {{", self.value(inst.args[0]));
        self.block(first, &inst.results);
        if !is_idle(second) {
            self.line("} else {");
            self.block(second, &inst.results);
        }
        self.line("}");
    }

    /// Prints an `if`, and those that end its `else`, one after another in the open `switch`.
    fn chain(&mut self, first: &'a Inst) {
        let mut link = first;
        loop {
            put!(self, "if {} {{", self.value(link.args[0]));
            self.block(&link.blocks[0], &first.results);
            if matches!(link.blocks[0].exit, Exit::Yield(_)) {
                self.line("break;");
            }
            self.line("}");
            let rest = &link.blocks[1];
            match (rest.insts.split_last(), &rest.exit) {
                (Some((next, before)), Exit::Yield(values))
                    if next.op == Op::If && next.results == *values =>
                {
                    self.insts(before);
                    link = next;
                }
                _ => return self.block(rest, &first.results),
            }
        }
    }

    /// Prints the rest of a scope that [`nests`].
    fn nested(&mut self, block: &'a Block, label: Label, results: &[Value]) {
        let mut open = 0;
        for run in block.insts.split_inclusive(|inst| breaks_to(label, inst)) {
            let Some((last, before)) = run.split_last().filter(|it| breaks_to(label, it.0)) else {
                self.insts(run);
                continue;
            };
            self.insts(before);
            let at = leaving_arm(last).expect("the scope nests");
            put!(self, "if {}{} {{", ["", "!"][at], self.value(last.args[0]));
            self.nested(&last.blocks[at], label, results);
            self.line("} else {");
            open += 1;
        }
        match &block.exit {
            Exit::Break(goal, values) if *goal == label => self.assign(results, values),
            exit => self.exit(exit, results),
        }
        (0..open).for_each(|_| self.line("}"));
    }

    fn switch(&mut self, inst: &'a Inst, inside: impl FnOnce(&mut Self)) {
        self.frame(inst, "switch 0u { default {", "}}", inside);
    }

    fn repeat(&mut self, inst: &'a Inst) {
        let body = &inst.blocks[0];
        for (&param, &initial) in body.params.iter().zip(&inst.args) {
            put!(self, "var v{} = {};", param.0, self.value(initial));
        }
        self.frame(inst, "loop {", "}", |this| this.block(body, &[]));
    }

    fn frame(&mut self, inst: &'a Inst, open: &str, close: &str, inside: impl FnOnce(&mut Self)) {
        self.line(open);
        let before = std::mem::take(&mut self.text);
        self.frames.push(Frame { inst, crossing: Vec::new(), flagged: Vec::new(), is_left: false });
        inside(self);
        let frame = self.frames.pop().expect("it was pushed");
        let inside = std::mem::replace(&mut self.text, before);
        for jump in frame.flagged {
            put!(self, "var {} = false;", jump.flag());
        }
        let returns =
            inst.blocks[0].insts.iter().flat_map(|it| &it.blocks).any(|it| it.exit == Exit::Return);
        if matches!(inst.op, Op::Loop(_)) && !frame.is_left && !returns {
            // A loop with no way out is an error.
            put!(self, "if {ZERO} != 0u {{ break; }}");
        }
        self.text += &inside;
        self.line(close);
        for jump in frame.crossing {
            put!(self, "if {} {{", jump.flag());
            self.jump(jump);
            self.line("}");
        }
    }

    fn goal(&self, jump: Jump) -> &Frame<'a> {
        self.frames.iter().rfind(|frame| jump.leads_to(frame)).expect("it is around the exit")
    }

    fn jump(&mut self, jump: Jump) {
        let at = self.frames.iter().rposition(|frame| jump.leads_to(frame));
        let (goal, between) = self.frames[at.expect("it is around the exit")..]
            .split_first_mut()
            .expect("it was found");
        let crosses_loop = between.iter().any(|frame| matches!(frame.inst.op, Op::Loop(_)));
        match (jump, between.last_mut()) {
            (Jump::Continue(_), _) if !crosses_loop => self.line("continue;"),
            (_, None) => {
                goal.is_left = true;
                self.line("break;");
            }
            (_, Some(innermost)) => {
                innermost.is_left = true;
                for list in [&mut innermost.crossing, &mut goal.flagged] {
                    if !list.contains(&jump) {
                        list.push(jump);
                    }
                }
                put!(self, "{} = true; break;", jump.flag());
            }
        }
    }

    /// Assigns all at once: a loop may pass its parameters to each other.
    fn assign(&mut self, variables: &[Value], values: &[Value]) {
        let pairs = || variables.iter().zip(values).filter(|(variable, value)| variable != value);
        if !pairs().any(|(_, value)| variables.contains(value)) {
            return pairs().for_each(|(to, &from)| put!(self, "v{} = {};", to.0, self.value(from)));
        }
        pairs().for_each(|(to, &from)| put!(self, "let next{} = {};", to.0, self.value(from)));
        pairs().for_each(|(to, _)| put!(self, "v{0} = next{0};", to.0));
    }
}
