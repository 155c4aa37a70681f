//! Where each value comes from.

use heddle_ir::{Binary, Block, Exit, Inst, Kernel, Label, Op, Value};
use smallvec::SmallVec;

pub struct Flow<'a> {
    pub kernel: &'a Kernel,
    /// The operation, for the result of a pure one.
    pub ops: Vec<Option<Op>>,
    /// That operation's arguments, or else the values that exits pass to it.
    pub sources: Vec<SmallVec<[Value; 3]>>,
    labelled: Vec<Option<&'a Inst>>,
}

impl<'a> Flow<'a> {
    pub fn of(kernel: &'a Kernel) -> Self {
        let mut flow = Self {
            kernel,
            ops: vec![None; kernel.value_count()],
            sources: vec![SmallVec::new(); kernel.value_count()],
            labelled: vec![None; kernel.label_count()],
        };
        flow.trace(&kernel.body, &[]);
        flow
    }

    fn trace(&mut self, block: &'a Block, yields: &[Value]) {
        for inst in &block.insts {
            if inst.op.is_pure() {
                self.ops[inst.results[0].index()] = Some(inst.op);
                self.sources[inst.results[0].index()].extend_from_slice(&inst.args);
            }
            if let Op::Scope(label) | Op::Loop(label) = inst.op {
                self.labelled[label.index()] = Some(inst);
                self.pass(&inst.blocks[0].params, &inst.args);
            }
            inst.blocks.iter().for_each(|block| self.trace(block, &inst.results));
        }
        let labelled = |label: Label| self.labelled[label.index()].expect("it encloses the exit");
        let takers = match block.exit {
            Exit::Break(label, _) => &labelled(label).results,
            Exit::Continue(label, _) => &labelled(label).blocks[0].params,
            Exit::Yield(_) | Exit::Return => yields,
        };
        self.pass(takers, block.exit.values());
    }

    fn pass(&mut self, takers: &[Value], values: &[Value]) {
        for (taker, &value) in takers.iter().zip(values) {
            self.sources[taker.index()].push(value);
        }
    }

    /// Marks `values`, and their sources through the operations that `follow` accepts.
    pub fn upstream(
        &self,
        mut values: Vec<Value>,
        follow: impl Fn(Option<Op>) -> bool,
    ) -> Vec<bool> {
        let mut marked = vec![false; self.ops.len()];
        while let Some(value) = values.pop() {
            let fresh = !std::mem::replace(&mut marked[value.index()], true);
            if fresh && follow(self.ops[value.index()]) {
                values.extend(&self.sources[value.index()]);
            }
        }
        marked
    }

    /// How many of each integer's low bits are sure to be zero. It starts from the best case, and
    /// lowers each count until none changes.
    pub fn trailing_zeros(&self) -> Vec<u32> {
        /// Enough for the widest access to bytes.
        const MOST: u32 = 4;
        let mut zeros = vec![MOST; self.ops.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (index, sources) in self.sources.iter().enumerate() {
                let (value, each) = (Value(index as u32), sources.iter().map(|v| zeros[v.index()]));
                let (ty, known) = (self.kernel.ty(value), |value| self.kernel.as_const(value));
                let count = match self.ops[index] {
                    _ if !ty.is_int() => 0,
                    None => match known(value) {
                        Some(constant) => constant.bits().trailing_zeros(),
                        None => each.min().unwrap_or(0),
                    },
                    Some(Op::Binary(Binary::Mul)) => each.sum(),
                    Some(Op::Binary(Binary::And)) => each.max().unwrap_or(0),
                    Some(Op::Binary(Binary::Shl)) => {
                        let amount = known(sources[1]).map_or(0, |by| by.bits() as u32 % ty.bits());
                        zeros[sources[0].index()] + amount
                    }
                    Some(Op::Select) => each.skip(1).min().unwrap_or(0),
                    Some(Op::Binary(Binary::Div | Binary::Shr | Binary::MulHigh)) => 0,
                    Some(Op::Binary(_) | Op::Cast | Op::Bitcast) => each.min().unwrap_or(0),
                    Some(_) => 0,
                };
                if count < zeros[index] {
                    (zeros[index], changed) = (count, true);
                }
            }
        }
        zeros
    }
}
