//! Gives a counted loop whose loads stand under `if i < len` a second copy without that test, for
//! the threads that would pass it in every round.
//!
//! A GPU cannot start a load before the branch that guards it, so a guarded loop waits for memory
//! once in each round. In the plain copy, the loads of many rounds are in flight together.

use heddle_ir::{Block, Exit, Inst, Kernel, Op, Target, Value};
use rustc_hash::FxHashSet;

use super::extremes::Extremes;
use crate::analysis::{Counter, continues};
use crate::rewrite::{Pass, Rewriter, rewrite};

/// A longer round has work of its own to do while it waits.
const MAX_INSTS: usize = 64;

pub fn run(kernel: Kernel, target: &Target) -> Kernel {
    if !target.is_gpu() {
        return kernel;
    }
    rewrite(kernel, |r| {
        let mut pass = Unguard { continues: continues(r.old), r, holding: Vec::new() };
        pass.body();
        pass.r
    })
}

struct Unguard<'a> {
    r: Rewriter<'a>,
    continues: Vec<Vec<&'a [Value]>>,
    /// The conditions that are true in the copy under construction.
    holding: Vec<Value>,
}

impl<'a> Pass<'a> for Unguard<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: &'a Inst) {
        if inst.op == Op::If && self.holding.contains(&inst.args[0]) {
            // The loop's way out may use the condition too, with the counter past its extremes.
            let (own, always) = (self.r.value(inst.args[0]), self.r.constant(true));
            self.r.bind(&inst.args, &[always]);
            self.copy(inst);
            return self.r.bind(&inst.args, &[own]);
        }
        if !matches!(inst.op, Op::Loop(_)) || !is_light(&inst.blocks[0]) {
            return self.copy(inst);
        }
        self.r.begin_block(&[]);
        let Some((passes, conditions)) = self.test(inst) else {
            self.r.end_block(Exit::Return);
            return self.copy(inst);
        };
        self.r.inline_block();
        let copies = [conditions, Vec::new()].map(|holding| {
            self.holding = holding;
            self.r.begin_block(&[]);
            self.copy(inst);
            let results = self.r.values(&inst.results);
            self.r.end_block(Exit::Yield(results))
        });
        self.r.span = inst.span;
        let types = self.r.old_types(&inst.results);
        let results = self.r.construct(Op::If, &[passes], copies.into(), &types);
        self.r.bind(&inst.results, &results);
    }
}

impl<'a> Unguard<'a> {
    /// Appends a test that the guards of a loop's loads always pass. Gives it and their conditions.
    fn test(&mut self, inst: &'a Inst) -> Option<(Value, Vec<Value>)> {
        let (body, counter) = (&inst.blocks[0], Counter::of(self.r.old, inst, &self.continues)?);
        let mut unknown: FxHashSet<_> = body.params.iter().copied().collect();
        unknown.remove(&body.params[counter.index]);
        let mut extremes = Extremes::new(&mut self.r);
        extremes.add_counter(inst, &counter);
        let mut conditions = Vec::new();
        for (position, inner) in body.insts.iter().enumerate() {
            let is_known = !inner.args.iter().any(|arg| unknown.contains(arg));
            if is_known && inner.op.is_pure() {
                extremes.add_pure(inner);
                continue;
            }
            unknown.extend(&inner.results);
            let guards_load = inner.op == Op::If
                && position != counter.position
                && inner.args[0] != counter.guard.condition
                && inner.blocks[0].any(&|it| matches!(it.op, Op::Load(_)));
            if is_known && guards_load {
                conditions.push(inner.args[0]);
            }
        }
        (!conditions.is_empty()).then_some(())?;
        Some((extremes.all_hold(&conditions)?, conditions))
    }
}

/// Whether a round is short, holds no loop, and does nothing that threads must do together.
fn is_light(body: &Block) -> bool {
    let count = std::cell::Cell::new(0);
    !body.any(&|inst| {
        count.set(count.get() + 1);
        let is_plain = inst.op.is_pure()
            || inst.op.accessed_memory().is_some()
            || matches!(inst.op, Op::If | Op::Scope(_) | Op::Check(_));
        !is_plain || count.get() > MAX_INSTS
    })
}
