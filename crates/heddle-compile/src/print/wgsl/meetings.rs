//! Barriers, votes and subgroup operations.

use heddle_ir::{Inst, Kernel, MemoryId, Op, Space, Type, Value};

use super::{Printer, put};
use crate::analysis::Holders;

/// The shared memory that votes take.
pub const VOTE_BYTES: u32 = 16;

pub struct State {
    barriers: Holders,
    /// Whether a writable buffer may have been accessed since a barrier last ordered those. Only
    /// then must the next do so, which costs a GPU far more than ordering shared memory.
    is_dirty: bool,
    /// The same for any place in the construct with barriers that is being printed.
    stays_dirty: bool,
}

impl State {
    pub fn new(kernel: &Kernel) -> Self {
        let barriers = Holders::of(&kernel.body, Op::is_barrier);
        Self { barriers, is_dirty: false, stays_dirty: false }
    }
}

impl Printer<'_> {
    fn dirties(&self, inst: &Inst) -> bool {
        let is_writable =
            |id: MemoryId| matches!(self.kernel[id].space, Space::Buffer { writable: true, .. });
        inst.op.accessed_memory().is_some_and(is_writable)
    }

    pub(super) fn note_access(&mut self, inst: &Inst) {
        self.meetings.is_dirty |= self.dirties(inst);
    }

    pub(super) fn has_barrier(&self, construct: &Inst) -> bool {
        self.meetings.barriers.holds(construct)
    }

    pub(super) fn around_barriers(&mut self, construct: &Inst, print: impl FnOnce(&mut Self)) {
        if !self.has_barrier(construct) {
            return print(self);
        }
        let dirties = construct.blocks.iter().any(|block| block.any(&|inst| self.dirties(inst)));
        if !dirties {
            self.order_buffers();
        }
        let outside = std::mem::replace(&mut self.meetings.stays_dirty, dirties);
        print(self);
        self.meetings.stays_dirty = outside;
        self.meetings.is_dirty = dirties;
    }

    fn order_buffers(&mut self) {
        if std::mem::take(&mut self.meetings.is_dirty) || self.meetings.stays_dirty {
            self.line("storageBarrier();");
        }
    }

    pub(super) fn barrier(&mut self) {
        self.order_buffers();
        self.line("workgroupBarrier();");
    }

    pub(super) fn declare_votes(&mut self) {
        if self.uses(|op| op == Op::GroupAny) {
            self.line("var<workgroup> last_yes: atomic<u32>;");
        }
    }

    pub(super) fn start_votes(&mut self) {
        if self.uses(|op| op == Op::GroupAny) {
            self.line("var vote = 0u;");
            self.line("if index == 0u { atomicStore(&last_yes, 0u); }");
            self.line("workgroupBarrier();");
        }
    }

    /// Votes are numbered, so that nobody has to clear the result. The load has a barrier on each
    /// side, and is the one whose value WGSL takes to be the same for the group.
    pub(super) fn vote(&mut self, yes: Value) -> String {
        self.order_buffers();
        self.line("vote += 1u;");
        put!(self, "if {} {{ atomicStore(&last_yes, vote); }}", self.value(yes));
        "workgroupUniformLoad(&last_yes) == vote".into()
    }

    /// The hardware's subgroup may hold several of the kernel's.
    fn first_lane(&self) -> String {
        format!("(lane & ~{}u)", self.subgroup_size - 1)
    }

    pub(super) fn ballot(&self, yes: Value) -> String {
        let (first, mask) = (self.first_lane(), u32::MAX >> (32 - self.subgroup_size));
        let word = format!("subgroupBallot({})[lane >> 5u]", self.value(yes));
        self.of_words(Type::U64, &format!("({word} >> ({first} & 31u)) & {mask:#x}u"), "0u")
    }

    pub(super) fn shuffle(&self, value: Value, lane: Value) -> String {
        let (first, mask) = (self.first_lane(), self.subgroup_size - 1);
        format!(
            "subgroupShuffle({}, {first} | ({} & {mask}u))",
            self.value(value),
            self.value(lane)
        )
    }
}
