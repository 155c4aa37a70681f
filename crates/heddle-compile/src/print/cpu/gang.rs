//! Runs several subgroups in step, as one *gang*, where one alone would leave the core waiting for
//! its last result. The rest of the printer takes a gang for a wide subgroup. Each of its
//! *strands* has a register's worth of lanes.

use std::ops::Range;

use heddle_ir::{Binary, Inst, Isa, Kernel, Op, Target, Value};

use super::Printer;
use super::values::Form;
use crate::analysis::use_counts;
use crate::analysis::{Divergence, Shape, Uniformity};

/// With fewer slow operations than this, a core overlaps subgroups by itself.
const MIN_WEIGHT: u32 = 32;
/// The most instructions that a gang may come to, for the sake of the time to compile.
const MAX_SIZE: u32 = 1200;
/// About what a library function expands to.
const FUNCTION_WEIGHT: u32 = 28;

/// How many subgroups to run in step.
pub(super) fn strands(kernel: &Kernel, target: &Target, isa: Isa) -> u32 {
    let (uniformity, uses) = (Uniformity::of(kernel, target), use_counts(kernel));
    let varies = |value: &&Value| uniformity.shape(**value) == Shape::Varying;
    let registers = |value: &Value| kernel.ty(*value).size().div_ceil(4);
    let is_float = |value: &Value| kernel.ty(*value).is_float();
    let room = if matches!(isa, Isa::Avx512 | Isa::Neon) { 24 } else { 12 };

    let (mut size, mut weight, mut most) = (0, 0, 4);
    kernel.body.walk(&mut |inst: &Inst| {
        let results = || inst.results.iter().filter(varies);
        match inst.op {
            // These could tell a gang from a subgroup.
            Op::Ballot | Op::Shuffle => most = 1,
            Op::Atomic(..) if inst.results.iter().any(|result| uses[result.index()] > 0) => {
                most = 1
            }
            Op::Loop(_) => {
                let carried = || inst.blocks[0].params.iter().filter(varies);
                most = most.min(room / carried().map(registers).sum::<u32>().max(1));
                let multiplies =
                    |inst: &Inst| inst.op == Op::Binary(Binary::Mul) && varies(&&inst.results[0]);
                if carried().any(is_float)
                    || (carried().next().is_some() && inst.blocks[0].any(&multiplies))
                {
                    weight += MIN_WEIGHT;
                }
                // More lanes would wait for the slowest, and for each other's memory.
                if uniformity.split(inst) == Divergence::Lanes && carried().next().is_some() {
                    let gathers =
                        |inst: &Inst| inst.op.accessed_memory().is_some() && varies(&&inst.args[0]);
                    most = most.min(if inst.blocks[0].any(&gathers) { 1 } else { 2 });
                }
            }
            op if op.is_pure() => {
                let each = if matches!(op, Op::Math(_)) { FUNCTION_WEIGHT } else { 1 };
                size += each * results().map(registers).sum::<u32>();
                weight += each * results().filter(|result| is_float(result)).count() as u32;
            }
            Op::Load(_) | Op::Store(_) if inst.args.iter().any(|arg| varies(&arg)) => size += 12,
            Op::If if uniformity.split(inst) == Divergence::Lanes => size += 12,
            _ => size += 4 * results().count() as u32,
        }
    });

    let suits = |&strands: &u32| {
        let wide = Target { subgroup_size: strands * target.subgroup_size, ..target.clone() };
        kernel.geometry.group_threads().is_multiple_of(wide.subgroup_size) && {
            let wide = Uniformity::of(kernel, &wide);
            // A row that became a gather would cost more than the gang gains.
            !kernel.body.any(&|inst| {
                let index = inst.op.accessed_memory().map(|_| inst.args[0]);
                index.is_some_and(|index| wide.shape(index) == Shape::Varying && !varies(&&index))
            })
        }
    };
    let affordable =
        |&strands: &u32| weight >= MIN_WEIGHT && strands <= most && strands * size <= MAX_SIZE;
    [4, 2].into_iter().filter(affordable).find(suits).unwrap_or(1)
}

impl Printer<'_> {
    /// The strands that are being printed: one, or all.
    pub(super) fn current_strands(&self) -> Range<u32> {
        self.strand.get().map_or(0..self.strands, |strand| strand..strand + 1)
    }

    /// How many lanes those have.
    pub(super) fn lane_count(&self) -> u32 {
        self.current_strands().len() as u32 * self.width
    }

    /// The set of those lanes.
    pub(super) fn every_lane(&self) -> &'static str {
        if self.strand.get().is_some() { "ALL" } else { "EVERY" }
    }

    /// Those of them that are on. One strand may have none.
    pub(super) fn on(&self) -> String {
        match self.strand.get() {
            _ if self.flow.is_full() => self.every_lane().into(),
            Some(strand) if self.strands > 1 => format!("in_strand({}, {strand})", self.flow.on),
            _ => self.flow.on.clone(),
        }
    }

    /// Some text for the given one of the current strands.
    pub(super) fn in_strand(&self, index: u32, text: impl FnOnce() -> String) -> String {
        let outer = self.strand.replace(Some(self.current_strands().start + index));
        let text = text();
        self.strand.set(outer);
        text
    }

    /// Prints something for each strand, or just once if this value is a scalar for all.
    pub(super) fn each_strand(&mut self, value: Option<Value>, mut print: impl FnMut(&mut Self)) {
        if value.is_some_and(|value| !matches!(self.form(value), Form::Vector | Form::Mask)) {
            return print(self);
        }
        for strand in 0..self.strands {
            self.strand.set(Some(strand));
            print(self);
        }
        self.strand.set(None);
    }
}
