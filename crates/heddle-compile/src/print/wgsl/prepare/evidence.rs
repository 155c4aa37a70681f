//! Which values WGSL's own analysis can see to be the same across a group.
//!
//! Those are *evident*, and a thread can compute them after it has ended. The analysis knows far
//! less than [`Uniformity`](crate::analysis::Uniformity): to it, all that is loaded may differ.

use heddle_ir::{Binary, Block, Builtin, Exit, Inst, Kernel, Label, Op, Value};

use crate::analysis::{Holders, escapes, takers};

/// Who runs an instruction of a block that the whole group goes through.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Everybody may, at any time, as it only gives an evident value.
    Evident,
    /// Everybody must.
    Common,
    /// Only the threads that have not ended.
    Private,
}

pub struct Evidence<'a> {
    kernel: &'a Kernel,
    pub meetings: Holders,
    hidden: Vec<bool>,
    labelled: Vec<Option<&'a Inst>>,
    changed: bool,
    /// Whether a thread may end while others go on to a meeting.
    pub ends_apart: bool,
}

impl<'a> Evidence<'a> {
    /// `common` is the part of the body that the whole group goes through.
    pub fn of(kernel: &'a Kernel, common: &'a [Inst], meetings: Holders) -> Self {
        let mut evidence = Self {
            kernel,
            meetings,
            hidden: vec![false; kernel.value_count()],
            labelled: vec![None; kernel.label_count()],
            changed: true,
            ends_apart: false,
        };
        while std::mem::take(&mut evidence.changed) {
            evidence.insts(common);
        }
        evidence
    }

    pub fn is_evident(&self, value: Value) -> bool {
        !self.hidden[value.index()]
    }

    pub fn role(&self, inst: &Inst) -> Role {
        let leaves = || escapes(inst) || inst.blocks.iter().any(|arm| arm.exit == Exit::Return);
        match inst.op {
            _ if self.meetings.holds(inst) => Role::Common,
            Op::Check(_) if self.is_evident(inst.args[0]) => Role::Common,
            Op::If if self.is_evident(inst.args[0]) && leaves() => Role::Common,
            // These may look up a table, which is a thread's own.
            Op::Math(_) | Op::Builtin(Builtin::LocalId(_) | Builtin::LocalIndex) => Role::Private,
            Op::Binary(Binary::Div | Binary::Rem) if self.kernel.ty(inst.args[0]).is_signed() => {
                Role::Private
            }
            op if op.is_pure() && inst.args.iter().all(|&arg| self.is_evident(arg)) => {
                Role::Evident
            }
            _ => Role::Private,
        }
    }

    fn hide(&mut self, values: &[Value]) {
        for value in values {
            self.changed |= !std::mem::replace(&mut self.hidden[value.index()], true);
        }
    }

    fn pass(&mut self, takers: &[Value], values: &[Value]) {
        for (&taker, &value) in takers.iter().zip(values) {
            if !self.is_evident(value) {
                self.hide(&[taker]);
            }
        }
    }

    fn insts(&mut self, insts: &'a [Inst]) {
        for inst in insts {
            match self.role(inst) {
                Role::Evident => {}
                Role::Common if inst.op.is_subgroup_op() => self.hide(&inst.results),
                Role::Common => self.construct(inst),
                Role::Private => {
                    self.hide(&inst.results);
                    self.ends_apart |= may_end(inst);
                    for exit in exits_from(inst) {
                        self.hide(takers(exit, &self.labelled, &[]));
                    }
                }
            }
        }
    }

    fn construct(&mut self, inst: &'a Inst) {
        if let Op::Scope(label) | Op::Loop(label) = inst.op {
            self.labelled[label.index()] = Some(inst);
            self.pass(&inst.blocks[0].params, &inst.args);
        }
        for block in &inst.blocks {
            self.insts(&block.insts);
            self.pass(takers(&block.exit, &self.labelled, &inst.results), block.exit.values());
        }
    }
}

fn may_end(inst: &Inst) -> bool {
    let ends = |block: &Block| block.exit == Exit::Return || block.insts.iter().any(may_end);
    matches!(inst.op, Op::Check(_)) || inst.blocks.iter().any(ends)
}

/// The exits within a construct that lead out of it.
pub fn exits_from(inst: &Inst) -> Vec<&Exit> {
    let own = |label: Label| matches!(inst.op, Op::Scope(it) | Op::Loop(it) if it == label);
    let inside = inst
        .blocks
        .iter()
        .flat_map(|block| block.insts.iter().flat_map(exits_from).chain([&block.exit]));
    inside
        .filter(|exit| matches!(exit, Exit::Break(to, _) | Exit::Continue(to, _) if !own(*to)))
        .collect()
}
