//! Faults and prints.
//!
//! Every failed check jumps to one block after the body. There one thread of the launch writes the
//! host's record. A thread that has reported a fault and gone on jumps there when it ends.

use heddle_ir::{Builtin, Inst, MessageId, Op, Value};

use super::scalar::to_bits;
use super::{Printer, put};

/// A launch's fault record is the one at its tag modulo this.
pub const FAULT_RECORDS: u64 = 2048;
/// The room for one launch's prints, in 64-bit words.
pub const PRINT_WORDS: usize = 1 << 20;

/// The number of no message.
const NONE: &str = "~0u";

impl Printer<'_> {
    pub(super) fn body(&mut self) {
        let Some(types) = self.facts.fault_values.clone() else { return self.top_block() };
        let (no_message, zero) =
            if self.facts.reports { (format!(" = {NONE}"), " = 0") } else { Default::default() };
        put!(self, "u32 message{no_message};");
        for (index, ty) in types.iter().enumerate() {
            put!(self, "{ty} value{index}{zero};");
        }
        self.line("{");
        self.top_block();
        self.line("}");
        put!(self, "fault: {}", self.record());
    }

    pub(super) fn end_thread(&mut self) {
        if self.facts.reports {
            put!(self, "if (message != {NONE}) goto fault;");
        }
        self.line("return;");
    }

    /// The opaque number keeps the assignments from being hoisted into the path that passes.
    pub(super) fn check(&mut self, message: MessageId, inst: &Inst) {
        let note = self.note(&format!("h_opaque<{}>()", message.0), &inst.args[1..]);
        let fails = format!("if (__builtin_expect(!{}, 0))", self.value(inst.args[0]));
        if self.dialect.lockstep && self.facts.ops.contains(&Op::Faulted) {
            // The block at the end would wait for the subgroup's other lanes, which may be watching.
            put!(self, "{fails} {{ {note} {} }}", self.record());
            return put!(self, "h_meet(); {fails} return;");
        }
        put!(self, "{fails} {{ {note} goto fault; }}");
    }

    /// Writing the record here would take a branch, which keeps the loads around it from being in
    /// flight together. So that is left to the thread's end, unless others are watching for it.
    pub(super) fn report(&mut self, message: MessageId, inst: &Inst) {
        put!(self, "{}", self.note(&message.0.to_string(), &inst.args));
        if self.facts.ops.contains(&Op::Faulted) {
            put!(self, "{}", self.record());
        }
    }

    /// Keeps a fault in registers, unless the thread has had one.
    fn note(&self, message: &str, values: &[Value]) -> String {
        let assign = |(index, &value)| format!(" value{index} = {};", self.bits(value));
        let values: String = values.iter().enumerate().map(assign).collect();
        match self.facts.reports {
            true => format!("if (message == {NONE}) {{ message = {message};{values} }}"),
            false => format!("message = {message};{values}"),
        }
    }

    fn record(&self) -> String {
        let (rank, thread) = (self.kernel.geometry.rank, self.builtin(Builtin::LocalIndex));
        let count = self.facts.fault_values.as_ref().map_or(0, Vec::len);
        let values: String = (0..count).map(|index| format!(", value{index}")).collect();
        format!("h_record<{FAULT_RECORDS}, {rank}>(faults, tag, message, {thread}{values});")
    }

    pub(super) fn print(&mut self, message: MessageId, inst: &Inst) {
        let stride = self.facts.print_stride.expect("the kernel has this print");
        self.line("{");
        self.line("u64 turn = atomicAdd(prints, 1ull);");
        put!(self, "if (turn < {}) {{", PRINT_WORDS / stride);
        put!(self, "u64* words = prints + 1 + turn * {stride};");
        put!(self, "words[0] = {};", message.0);
        for (index, &value) in inst.args.iter().enumerate() {
            put!(self, "words[{}] = {};", 1 + index, self.bits(value));
        }
        self.line("}");
        self.line("}");
    }

    fn bits(&self, value: Value) -> String {
        to_bits(self.kernel.ty(value), &self.value(value))
    }
}
