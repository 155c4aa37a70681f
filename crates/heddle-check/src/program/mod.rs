//! A kernel, flattened once into steps that a subgroup executes on rows of registers.
//!
//! Steps lie in the order of the structured IR, and every jump but a loop's [`Action::Repeat`]
//! leads forward. So always running the lanes that are furthest behind brings them together
//! exactly where the IR says.

mod flatten;
mod hardware;
mod steering;

use heddle_ir::{Hardware, Kernel, Memory, Op, Span, Type};
use heddle_runtime::{Error, ErrorKind, Result};

pub(crate) use self::hardware::{QUAD, WARP, footprint};
use crate::report::noun;

/// Where a value lives in a subgroup's registers: one zero-extended `u64` for each lane, from this
/// offset. An instruction's results always lie after its arguments.
pub(crate) type Row = usize;

/// A kernel that is ready to run.
pub struct Program {
    pub(crate) kernel: Kernel,
    /// The subgroup size.
    pub(crate) width: usize,
    pub(crate) steps: Vec<Step>,
    pub(crate) loops: Vec<Loop>,
    /// By memory: a local's first row, or a shared memory's offset in the group's bytes.
    pub(crate) homes: Vec<usize>,
    pub(crate) shared_bytes: usize,
    /// The rows of the constants, with their bits.
    pub(crate) constants: Vec<(Row, u64)>,
    /// By parameter: a scalar's row.
    pub(crate) scalars: Vec<Option<Row>>,
    /// How many registers a subgroup needs.
    pub(crate) registers: usize,
    pub(crate) fenced: bool,
    pub(crate) has_hardware: bool,
    pub(crate) has_quad_mma: bool,
}

pub(crate) struct Step {
    pub action: Action,
    pub args: Box<[Row]>,
    pub results: Box<[Row]>,
    /// The type that it computes on, or accesses memory as.
    pub ty: Type,
    pub result_ty: Type,
    /// Its results may decide where some thread goes, or what it accesses.
    pub steers: bool,
    /// The innermost loop around it.
    pub within: Option<usize>,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Any operation that holds no blocks.
    Op(Op),
    /// Copies its argument to its result, in the active lanes alone.
    Move,
    /// Sends the lanes whose argument is false to another step.
    Unless(usize),
    Jump(usize),
    /// Starts a loop's first round.
    Enter(usize),
    /// Starts its next round. The arguments are those of its parameters that steer.
    Repeat(usize),
    Return,
}

pub(crate) struct Loop {
    /// Its first step.
    pub head: usize,
    pub within: Option<usize>,
}

impl Program {
    /// Takes any valid kernel. Only its tiles need to have been lowered.
    pub fn new(kernel: Kernel, subgroup_size: u32) -> Result<Self> {
        let name = kernel.name.clone();
        let error = |kind, text| Error::new(kind, format!("kernel `{name}`: {text}"));
        heddle_ir::verify(&kernel).map_err(|bug| error(ErrorKind::Internal, bug.to_string()))?;
        let refuse = |what: String| {
            Err(error(ErrorKind::Unsupported, format!("the `check` device cannot run {what}")))
        };
        if !is_subgroup_size(subgroup_size) {
            return refuse(format!("subgroups of {subgroup_size} threads"));
        }
        let threads: u128 = kernel.geometry.group_size.iter().map(|&n| u128::from(n)).product();
        if !(1..=crate::race::MAX_GROUP_THREADS.into()).contains(&threads) {
            return refuse(format!("groups of {threads} threads"));
        }
        if !(1..=16).contains(&kernel.cluster) {
            return refuse(format!("clusters of {} groups", kernel.cluster));
        }
        let program = flatten::flatten(kernel, subgroup_size as usize);
        if let Some(what) = program.ops().find_map(|(op, step)| program.objection(op, step)) {
            return refuse(what);
        }
        if program.steps.len() > crate::race::MAX_STEPS {
            return refuse(format!("a kernel of {} instructions", program.steps.len()));
        }
        if program.group_bytes() > 1 << 32 {
            return refuse("a kernel whose variables take over 4 GiB for each group".into());
        }
        Ok(program)
    }

    /// What an instruction is and why it cannot run, if it cannot.
    fn objection(&self, op: Op, step: &Step) -> Option<String> {
        let (what, why) = match op {
            Op::Asm(_) => ("inline PTX", "give it another way under `if target::is_checker()`"),
            Op::Tile(_) => ("tile operation", "it has to be lowered, so leave out `passes=none`"),
            Op::Hardware(op) if self.width != hardware::lanes(op) => match hardware::lanes(op) {
                WARP => (noun(op), "it needs subgroups of 32"),
                _ => (noun(op), "it needs subgroups of 64"),
            },
            Op::Hardware(op) => (noun(op), hardware::validate(op, step, &self.kernel).err()?),
            _ => return None,
        };
        let at = &self.kernel[step.span];
        Some(format!("the {what} at {}:{}: {why}", at.file, at.line))
    }

    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    pub(crate) fn group_threads(&self) -> usize {
        self.kernel.geometry.group_threads() as usize
    }

    /// The host memory that a group takes while all its threads are under way.
    pub(crate) fn group_bytes(&self) -> u64 {
        let subgroups = self.group_threads().div_ceil(self.width);
        8 * self.registers as u64 * subgroups as u64 + self.shared_bytes as u64
    }

    /// The loops around a step, innermost first.
    pub(crate) fn loops_around(&self, step: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.steps[step].within, |&inner| self.loops[inner].within)
    }

    /// Whether the order in which threads run may change what they access, or what orders it.
    pub(crate) fn depends_on_schedule(&self) -> bool {
        self.ops().any(|(op, step)| matches!(op, Op::Atomic(..)) && self.heeds(step))
    }

    /// Whether it matters which write an atomic operation reads from.
    pub(crate) fn heeds(&self, step: &Step) -> bool {
        step.steers || self.fenced && !step.results.is_empty()
    }

    /// The operation of a step that is one.
    pub(crate) fn op_at(&self, step: usize) -> Op {
        let Action::Op(op) = self.steps[step].action else {
            unreachable!("the step is an operation")
        };
        op
    }

    /// Whether such a step starts a copy to shared memory.
    pub(crate) fn copies_at(&self, step: usize) -> bool {
        matches!(
            self.op_at(step),
            Op::Hardware(Hardware::TensorLoad { .. } | Hardware::CopyAsync { .. })
        )
    }

    pub(crate) fn memory_at(&self, step: usize) -> &Memory {
        &self.kernel[self.op_at(step).accessed_memory().expect("the step is an access")]
    }

    /// The steps that are operations.
    pub(crate) fn ops(&self) -> impl Iterator<Item = (Op, &Step)> {
        self.steps.iter().filter_map(|step| match step.action {
            Action::Op(op) => Some((op, step)),
            _ => None,
        })
    }
}

impl Step {
    /// How many bytes each lane of an access touches at once.
    pub fn access_size(&self) -> usize {
        let scalars = match self.action {
            Action::Op(Op::Load(_)) => self.results.len(),
            Action::Op(Op::Store(_)) => self.args.len() - 1,
            Action::Op(Op::Hardware(Hardware::LoadAt(_))) => return self.result_ty.size() as usize,
            Action::Op(Op::Hardware(Hardware::StoreAt(_))) => 1,
            Action::Op(Op::Hardware(_)) => return crate::race::CHUNK,
            _ => 1,
        };
        scalars * self.ty.size() as usize
    }
}

pub(crate) fn is_subgroup_size(size: u32) -> bool {
    size.is_power_of_two() && (4..=64).contains(&size)
}
