//! Walks a kernel, and puts code in the place of each tile operation.
//!
//! A tile's or fragment's `u32` is left as a zero that nothing needs.

mod fragments;
mod operations;
mod rings;
mod roles;
mod timing;
mod turns;

use heddle_ir::{Axis, Block, Builtin, Exit, Hardware, Inst, Label, MemoryId, Op, Type};
use heddle_ir::{Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::roles::run;
use self::timing::{Flight, Lease};
use self::turns::{Turn, Turns};
use super::build::Shorthands;
use super::engine::Channel;
use super::format::Placed;
use super::fragment::Fragment;
use super::layout::Thread;
use super::plan::{Plan, Ring};
use super::prefetch::Prefetch;
use super::product::Unit;
use super::schedule::Schedule;
use super::survey::Survey;
use super::weave::Weave;
use crate::analysis::{Holders, takers};
use crate::passes::Variable;
use crate::rewrite::{Pass, Rewriter};

struct Lower<'a, 'p> {
    r: Rewriter<'a>,
    survey: &'p Survey,
    plan: &'p Plan,
    thread: Thread,
    schedule: Schedule,
    /// Whether the output tile at hand is the group's own.
    is_own: Variable,
    /// By site.
    memories: Vec<MemoryId>,
    channels: Vec<Option<(Channel, Lease)>>,
    prefetches: FxHashMap<usize, Prefetch>,
    weaves: FxHashMap<usize, Weave>,
    tiles: FxHashMap<Value, Placed>,
    fragments: FxHashMap<Value, Fragment>,
    zeros: FxHashSet<Value>,
    /// The fragments that nothing needs after the instruction at hand.
    dying: Vec<Value>,
    labelled: Vec<Option<&'a Inst>>,
    yields_to: &'a [Value],
    /// The results of `TileOp::Count`, and the new loops up to them with how often each is entered.
    counts: FxHashMap<Value, u32>,
    unrolled: &'p mut FxHashMap<Label, usize>,
    products: Holders,
    flight: Flight,
    /// The fragments that `wgmma` may still be writing when they are first seen.
    late: FxHashSet<Value>,
    turns: Option<Turns>,
    turn: Option<Turn>,
}

impl<'a> Pass<'a> for Lower<'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn inst(&mut self, inst: &'a Inst) {
        let args = self.r.values(&inst.args);
        let results = match inst.op {
            Op::Tile(op) => self.tile(op, inst, &args),
            Op::Barrier | Op::GroupAny => self.barrier(&args),
            Op::Builtin(Builtin::Extent(Axis::X)) => {
                let (groups, ty) =
                    (self.r.builtin(Builtin::GroupCount(Axis::X)), self.r.old.ty(inst.results[0]));
                let groups = self.r.cast(groups, ty);
                [self.r.times(groups, self.plan.threads)][..].into()
            }
            Op::Select if self.survey.fragments.contains_key(&inst.results[0]) => {
                let [a, b] = [1, 2].map(|at| self.fragments.get(&inst.args[at]).copied());
                let new = self.fragment(inst.results[0]);
                new.each(&mut self.r, |r, part| {
                    let [a, b] = [a, b]
                        .map(|it| it.map(|it| it.get(r, part)).unwrap_or_else(|| r.zero(new.ty())));
                    let chosen = r.select(args[0], a, b);
                    new.put(r, part, chosen);
                });
                Values::new()
            }
            _ if inst.blocks.is_empty() => return self.copy(inst),
            _ => return self.construct(inst),
        };
        self.bind(inst, results);
    }

    fn insts(&mut self, insts: &'a [Inst]) {
        self.in_order(&[], insts, &[]);
    }

    fn block(&mut self, block: &'a Block) -> Block {
        let (types, yields_to) = (self.r.old_types(&block.params), self.yields_to);
        let params = self.r.begin_block(&types);
        self.r.bind(&block.params, &params);
        let (flight, late) = (self.flight, self.late.clone());
        self.in_order(&block.params, &block.insts, block.exit.values());
        (self.flight, self.late, self.yields_to) = (flight, late, yields_to);

        if let Some(turn) = self.turn.as_ref().filter(|turn| turn.is_left_by(&block.exit)) {
            turn.pass(&mut self.r, &self.thread);
        }
        let takers = takers(&block.exit, &self.labelled, yields_to);
        if let Exit::Break(label, values) = &block.exit {
            self.reuse_params(*label, takers, values);
        }
        self.pass(takers, block.exit.values());
        let exit = self.r.copy_exit(&block.exit);
        self.r.end_block(exit)
    }
}

impl<'a> Lower<'a, '_> {
    /// Results that were not given stand for tiles and fragments.
    fn bind(&mut self, inst: &Inst, mut results: Values) {
        for &result in &inst.results[results.len()..] {
            let ty = self.r.old.ty(result);
            results.push(self.r.zero(ty));
        }
        self.r.bind(&inst.results, &results);
    }

    fn known(&self, value: Value) -> u64 {
        self.r.as_const(value).expect("the survey found it known").bits()
    }

    fn construct(&mut self, inst: &'a Inst) {
        let (holds_product, before) = (self.products.holds(inst), self.flight);
        if let Op::Scope(label) | Op::Loop(label) = inst.op {
            self.labelled[label.index()] = Some(inst);
        }
        if let Op::Loop(_) = inst.op {
            let body = &inst.blocks[0];
            for (&param, &initial) in body.params.iter().zip(&inst.args) {
                let is_used_within = body.exit.values().contains(&initial)
                    || body.any(&|it| {
                        it.args.contains(&initial)
                            || it.blocks.iter().any(|it| it.exit.values().contains(&initial))
                    });
                if self.fragments.contains_key(&initial) && !is_used_within {
                    self.inherit(param, initial);
                }
            }
            self.pass(&body.params, &inst.args);
            self.flight = if holds_product { Flight::Unknown } else { before };
        }
        self.yields_to = &inst.results;
        self.copy(inst);
        self.flight = if holds_product { Flight::Unknown } else { before };
        if let (Op::Loop(label), false) = (inst.op, self.plan.is_cpu()) {
            let tests = inst.blocks[0].insts.iter().filter(|it| matches!(it.op, Op::Compare(_)));
            let count = tests.flat_map(|it| &it.args).find_map(|arg| self.counts.get(arg));
            self.unrolled.extend(count.map(|&count| (self.r.label(label), count as usize + 1)));
        }
    }

    /// Among the threads that the kernel's author knows of. With a vote, it gives the outcome.
    fn barrier(&mut self, vote: &[Value]) -> Values {
        let op = match (&self.plan.producer, vote) {
            (Some(_), _) => Op::Hardware(Hardware::PartialBarrier { threads: self.plan.threads }),
            (None, []) => Op::Barrier,
            (None, _) => Op::GroupAny,
        };
        self.r.emit(op, vote, &[Type::Bool][..vote.len()])
    }

    /// After this, what any thread stored in a tile can be read, and what any read can be replaced.
    fn hand_over(&mut self) {
        self.finish_products();
        if self.plan.uses(Unit::Quad) {
            self.r.hardware(Hardware::ProxyFence, &[]);
        }
        self.barrier(&[]);
    }

    fn ring(&self, ring: Value) -> Ring {
        self.plan.rings[&self.known(ring)]
    }

    fn site(&self, args: &[Value]) -> usize {
        self.survey.operands[&(self.known(args[0]), self.known(args[1]))]
    }

    /// A site's tile, at a slot of its ring.
    fn place(&mut self, site: usize, slot: Value) -> Placed {
        let format = self.plan.formats[site];
        Placed { format, memory: self.memories[site], first: self.r.times(slot, format.size()) }
    }
}
