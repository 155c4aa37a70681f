//! Loops that may wait for another thread, which on a CPU may not even have started.
//!
//! Now and then such a loop tells the host, which can start more groups. Its subgroup also
//! *pauses*: it saves its variables, and lets the region's other subgroups have a turn.

use heddle_ir::{Atomic, Inst, Kernel, Op, Value};
use rustc_hash::FxHashSet;

use super::Printer;
use crate::analysis::use_counts;
use crate::analysis::{ConstructId, Counter, continues};

/// The uncounted loops that poll an atomic.
pub(super) fn waiting_loops(kernel: &Kernel) -> FxHashSet<ConstructId> {
    let mut found = FxHashSet::default();
    if !kernel.body.any(&|inst| matches!(inst.op, Op::Atomic(..))) {
        return found;
    }
    let (uses, continues) = (use_counts(kernel), continues(kernel));
    let polls = |inst: &Inst, params: &[Value]| {
        inst.results.iter().any(|result| uses[result.index()] > 0)
            && match inst.op {
                // One that expects what it last saw fails only if another thread got ahead.
                Op::Atomic(Atomic::CompareExchange, _) => !params.contains(&inst.args[1]),
                // This one takes a ticket.
                Op::Atomic(Atomic::Add, _) => {
                    kernel.as_const(inst.args[1]).is_none_or(|step| step.bits() == 0)
                }
                op => matches!(op, Op::Atomic(..)),
            }
    };
    kernel.body.walk(&mut |inst| {
        if matches!(inst.op, Op::Loop(_))
            && inst.blocks[0].any(&|inner| polls(inner, &inst.blocks[0].params))
            && Counter::of(kernel, inst, &continues).is_none()
        {
            found.insert(ConstructId::of(inst));
        }
    });
    found
}

/// A variable of the C text.
pub(super) struct Variable {
    /// How many braces are open around it.
    pub depth: usize,
    pub ty: String,
    pub name: String,
}

/// A region in which subgroups may pause.
pub(super) struct Pauses {
    region: u32,
    /// Where its text starts, and at what depth.
    start: usize,
    depth: usize,
    /// The loops that have a pause.
    loops: Vec<u32>,
}

impl Printer<'_> {
    pub(super) fn may_wait(&self, inst: &Inst) -> bool {
        let waits = |inst: &Inst| self.waiting_loops.contains(&ConstructId::of(inst));
        !self.waiting_loops.is_empty()
            && (waits(inst) || inst.blocks.iter().any(|block| block.any(&waits)))
    }

    /// Comes before the loop over the subgroups.
    pub(super) fn allow_pauses(&mut self, region: u32) {
        self.pauses =
            Some(Pauses { region, start: self.text.len(), depth: self.depth, loops: Vec::new() });
        emit!(self, "u32 state{region}[{}] = {{0}}, paused{region};", self.subgroups());
        emit!(self, "turns{region}: paused{region} = 0;");
    }

    /// Comes first in the loop over the subgroups. A state is 0, a loop's number, or done.
    pub(super) fn take_turn(&mut self, region: u32) {
        emit!(self, "if (state{region}[subgroup]) goto resume{region};");
        emit!(self, "state{region}[subgroup] = -1;");
    }

    /// Comes last in the loop over the subgroups, and closes it.
    pub(super) fn end_turns(&mut self) {
        let Some(Pauses { region, loops, .. }) = self.pauses.take() else { return self.line("}") };
        self.line("continue;");
        emit!(self, "resume{region}: switch (state{region}[subgroup]) {{");
        for id in loops {
            emit!(self, "case {id}: state{region}[subgroup] = -1; goto resume{id};");
        }
        self.line("}");
        self.line("}");
        emit!(self, "if (paused{region}) goto turns{region};");
    }

    /// Comes at the start of each round of a loop.
    pub(super) fn watch_round(&mut self, inst: &Inst, id: u32) {
        if !self.waiting_loops.contains(&ConstructId::of(inst)) {
            return;
        }
        self.line("if (unlikely(++rounds % 1024 == 0)) {");
        self.line("launch->stalled(call);");
        if let Some(pauses) = &mut self.pauses {
            pauses.loops.push(id);
            let Pauses { region, start, depth, .. } = *pauses;
            let variables = self.variables.iter().filter(|variable| variable.depth > depth);
            let each = |text: &dyn Fn(&Variable) -> String| {
                variables.clone().map(text).collect::<String>()
            };
            let fields = each(&|Variable { ty, name, .. }| format!("{ty} {name}; "));
            let save =
                each(&|Variable { name, .. }| format!("saved{id}[subgroup].{name} = {name}; "));
            let restore =
                each(&|Variable { name, .. }| format!(" {name} = saved{id}[subgroup].{name};"));
            self.stack_bytes +=
                variables.count() as u64 * u64::from(self.subgroups() * 8 * self.width);
            self.text.insert_str(
                start,
                &format!("struct {{ {fields}}} saved{id}[{}];\n", self.subgroups()),
            );
            emit!(self, "{save}state{region}[subgroup] = {id}, paused{region} = 1;");
            self.line("continue;");
            emit!(self, "resume{id}:;{restore}");
        }
        self.line("}");
    }
}
