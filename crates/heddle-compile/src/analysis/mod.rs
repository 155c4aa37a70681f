//! What passes and printers can know of a kernel without running it.

mod counter;
mod effects;
mod facts;
mod flow;
mod interval;
mod lanes;
mod linear;
mod ranges;
mod uniformity;

pub(crate) use counter::{Counter, Guard, Step, continues};
pub(crate) use effects::{Holders, escapes, may_speculate, must_precede_fault};
pub(crate) use flow::Flow;
pub use interval::Interval;
pub use ranges::Ranges;
pub use uniformity::{Divergence, Shape, Uniformity};

use heddle_ir::{Exit, Inst, Kernel, Label, Value};

/// For each value, the instruction whose result it is.
pub(crate) fn definitions(kernel: &Kernel) -> Vec<Option<&Inst>> {
    let mut definitions = vec![None; kernel.value_count()];
    kernel.body.walk(&mut |inst| {
        inst.results.iter().for_each(|result| definitions[result.index()] = Some(inst));
    });
    definitions
}

/// For each value, how many instructions and exits take it.
pub(crate) fn use_counts(kernel: &Kernel) -> Vec<u32> {
    let mut uses = vec![0; kernel.value_count()];
    kernel.body.walk(&mut |inst| {
        let passed = inst.blocks.iter().flat_map(|block| block.exit.values());
        inst.args.iter().chain(passed).for_each(|value| uses[value.index()] += 1);
    });
    uses
}

/// The results or parameters that an exit's values become, given the construct of each label.
pub(crate) fn takers<'a, 'b: 'a>(
    exit: &Exit,
    labelled: &[Option<&'b Inst>],
    yields_to: &'a [Value],
) -> &'a [Value] {
    let construct = |label: Label| labelled[label.index()].expect("it is around the exit");
    match *exit {
        Exit::Yield(_) | Exit::Return => yields_to,
        Exit::Break(label, _) => &construct(label).results,
        Exit::Continue(label, _) => &construct(label).blocks[0].params,
    }
}

/// Names an `if`, scope or loop for as long as its kernel is not changed. The kernel may move.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ConstructId(usize);

impl ConstructId {
    pub fn of(inst: &Inst) -> Self {
        Self(inst.blocks.as_ptr().addr())
    }
}

/// Names any instruction in the same way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct InstId(usize);

impl InstId {
    pub fn of(inst: &Inst) -> Self {
        Self(std::ptr::from_ref(inst).addr())
    }
}
