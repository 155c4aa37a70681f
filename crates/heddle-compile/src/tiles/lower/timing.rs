//! When to wait: for a tile that TMA brings, and for `wgmma`. And when to give a tile's slot back.
//!
//! A tile is waited for just before its first use, and released just after its last. If that is a
//! `wgmma`, the release is *owed* until a wait shows that it has ended. Each `wgmma` waits for the
//! one before it, so only the latest can be in flight, and a ring owes one slot at most.

use heddle_ir::{Builder, Exit, Hardware, Inst, Op, TileOp, Type, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Lower;
use crate::analysis::escapes;
use crate::passes::Variable;
use crate::rewrite::Pass;
use crate::tiles::build::Shorthands;
use crate::tiles::plan::{Plan, Ring};
use crate::tiles::product::Unit;
use crate::tiles::survey::Survey;

/// What `wgmma` may be computing.
#[derive(Clone, Copy, PartialEq)]
pub enum Flight {
    Idle,
    Latest(Value),
    Unknown,
}

/// What a consumer has of a ring.
#[derive(Clone, Copy)]
pub struct Lease {
    slot: Variable,
    lap: Variable,
    /// At the next take, this is still set only if a `break` or `continue` passed the release by.
    is_held: Variable,
    is_owed: Variable,
    owed_slot: Variable,
}

impl Lease {
    pub fn new(b: &mut Builder) -> Self {
        let [slot, lap, owed_slot] = [Type::U32; 3].map(|ty| Variable::new(b, ty));
        let [is_held, is_owed] = [Type::Bool; 2].map(|ty| Variable::new(b, ty));
        Self { slot, lap, is_held, is_owed, owed_slot }
    }
}

/// The results of `wgmma`, and all that they are passed to.
pub fn late(survey: &Survey, plan: &Plan) -> FxHashSet<Value> {
    let mut late: FxHashSet<_> =
        plan.units.iter().filter(|it| *it.1 == Unit::Quad).map(|it| *it.0).collect();
    let is_next = |late: &FxHashSet<_>, handle: &Value| {
        !late.contains(handle) && survey.sources[handle.index()].iter().any(|it| late.contains(it))
    };
    while let Some(&next) = survey.fragments.keys().find(|it| is_next(&late, it)) {
        late.insert(next);
    }
    late
}

pub fn within<'a>(inst: &'a Inst, visit: &mut impl FnMut(&'a Inst)) {
    visit(inst);
    inst.blocks.iter().for_each(|block| block.walk(visit));
}

impl<'a> Lower<'a, '_> {
    /// Lowers a block's instructions, with the waits and releases between them.
    pub(super) fn in_order(&mut self, params: &[Value], insts: &'a [Inst], passed: &[Value]) {
        let uses: Vec<_> = insts.iter().map(|inst| self.handles_used(inst)).collect();
        // For the tiles and fragments that this block defines.
        let mut last_use = FxHashMap::default();
        last_use.extend(params.iter().map(|&param| (param, 0)));
        for (position, (inst, uses)) in insts.iter().zip(&uses).enumerate() {
            uses.iter().for_each(|it| _ = last_use.entry(*it).and_modify(|last| *last = position));
            last_use.extend(
                inst.results
                    .iter()
                    .filter(|&&it| self.survey.matrix(it).is_some())
                    .map(|&it| (it, position)),
            );
        }
        passed.iter().for_each(|it| _ = last_use.remove(it));

        let (mut awaited, turn) = (Vec::<Value>::new(), self.stretch_for_a_turn(insts));
        for (position, (inst, uses)) in insts.iter().zip(&uses).enumerate() {
            self.r.span = inst.span;
            let ends_here = |it: &Value| last_use.get(it) == Some(&position);
            let starts_turn = turn.clone().filter(|turn| turn.start == position);
            let must_not_wait_later = starts_turn.is_some() || escapes(inst);
            for tile in awaited.extract_if(.., |it| uses.contains(it) || must_not_wait_later) {
                self.await_tile(tile);
            }
            self.reads(inst).into_iter().for_each(|fragment| self.settle(fragment));
            if let (Some(turns), Some(stretch)) = (self.turns, starts_turn) {
                self.turn = Some(turns.take(&mut self.r, &self.thread, &insts[stretch]));
            }
            self.dying = uses
                .iter()
                .copied()
                .filter(|it| ends_here(it) && self.fragments.contains_key(it))
                .collect();
            self.inst(inst);
            if self.is_quad_product(inst) {
                self.started(inst.results[0], &insts[position + 1..]);
            }

            for &tile in inst
                .results
                .iter()
                .filter(|&&it| self.channel_site(it).is_some())
                .collect::<Vec<_>>()
            {
                if ends_here(&tile) { self.await_tile(tile) } else { awaited.push(tile) }
            }
            for &tile in uses.iter().chain(&inst.results).filter(|it| ends_here(it)) {
                if let Some(site) = self.channel_site(tile) {
                    self.end_lease(site, inst);
                }
            }
        }
    }

    fn handles_used(&self, inst: &Inst) -> Vec<Value> {
        let mut handles = Vec::new();
        within(inst, &mut |it| {
            let passed = it.blocks.iter().flat_map(|block| block.exit.values());
            handles.extend(
                it.args.iter().chain(passed).filter(|&&it| self.survey.matrix(it).is_some()),
            );
        });
        handles.sort_unstable();
        handles.dedup();
        handles
    }

    fn channel_site(&self, tile: Value) -> Option<usize> {
        self.survey.tiles.get(&tile).copied().filter(|&site| self.channels[site].is_some())
    }

    fn lease_of(&self, site: usize) -> Lease {
        self.channels[site].as_ref().expect("TMA fills it").1
    }

    /// Moves on to a ring's next slot, which the producer may be waiting to fill.
    pub(super) fn lease(&mut self, site: usize, ring: Ring) -> Value {
        let lease = self.lease_of(site);
        if ring.depth == 1 && self.may_owe(site) {
            self.finish_products();
        }
        let flight = self.flight;
        self.when(lease.is_held, |this| {
            this.finish_products();
            this.release(site, lease.slot);
        });
        self.flight = flight;
        let (slot, lap) =
            self.channels[site].as_ref().expect("TMA fills it").0.advance(&mut self.r);
        let yes = self.r.constant(true);
        Variable::set_all(&[lease.slot, lease.lap, lease.is_held], &mut self.r, &[slot, lap, yes]);
        slot
    }

    fn await_tile(&mut self, tile: Value) {
        let (channel, lease) =
            self.channels[self.survey.tiles[&tile]].as_ref().expect("TMA fills it");
        let (slot, lap) = (lease.slot.get(&mut self.r), lease.lap.get(&mut self.r));
        channel.wait(&mut self.r, slot, lap);
    }

    fn end_lease(&mut self, site: usize, last_use: &Inst) {
        let (lease, no, yes) = (self.lease_of(site), self.r.constant(false), self.r.constant(true));
        lease.is_held.set(&mut self.r, no);
        if last_use.results.first().is_some_and(|&it| self.flight == Flight::Latest(it)) {
            let slot = lease.slot.get(&mut self.r);
            return Variable::set_all(&[lease.owed_slot, lease.is_owed], &mut self.r, &[slot, yes]);
        }
        if self.may_owe(site) {
            self.finish_products();
        }
        self.release(site, lease.slot);
    }

    fn may_owe(&self, site: usize) -> bool {
        self.plan.readers(self.survey, site).any(|unit| unit == Unit::Quad)
    }

    fn release(&mut self, site: usize, slot: Variable) {
        let mut readers = self.plan.readers(self.survey, site);
        if self.survey.sites[site].is_indexed || readers.any(|unit| unit != Unit::Quad) {
            self.r.hardware(Hardware::ProxyFence, &[]);
        }
        let slot = slot.get(&mut self.r);
        self.channels[site].as_ref().expect("TMA fills it").0.release(
            &mut self.r,
            slot,
            &self.thread,
        );
    }

    fn when(&mut self, flag: Variable, then: impl FnOnce(&mut Self)) {
        let is_set = flag.get(&mut self.r);
        self.r.begin_block(&[]);
        then(self);
        let block = self.r.end_block(Exit::Yield(Values::new()));
        self.r.push_when(is_set, block);
    }

    fn wait_for_products(&mut self, pending: u32) {
        self.r.hardware(Hardware::MmaWait { pending }, &[]);
        for site in 0..self.channels.len() {
            if self.channels[site].is_some() && self.may_owe(site) {
                let (lease, no) = (self.lease_of(site), self.r.constant(false));
                self.when(lease.is_owed, |this| this.release(site, lease.owed_slot));
                lease.is_owed.set(&mut self.r, no);
            }
        }
    }

    /// `rest` is what follows the product in its block.
    fn started(&mut self, product: Value, rest: &[Inst]) {
        // The assembler makes all products wait for each other if it sees two waits in a row.
        let next = rest.iter().find(|it| self.products.holds(it) || !self.reads(it).is_empty());
        let is_read_next = next.is_some_and(|it| self.reads(it).contains(&product));
        let before = std::mem::replace(&mut self.flight, Flight::Latest(product));
        // Where threads fill tiles, the next step starts with a barrier, which waits anyway.
        let meets_soon = self.channels.iter().any(Option::is_none) || !self.plan.staged.is_empty();
        // It reads a factor's registers until it ends, and the next round would write them.
        let is_of_fragment =
            self.survey.products.iter().any(|it| {
                it.result == product && self.survey.fragments.contains_key(&it.factors[0].0)
            });
        if is_read_next || meets_soon || is_of_fragment {
            self.finish_products();
        } else if before != Flight::Idle {
            self.wait_for_products(1);
        }
    }

    pub(super) fn is_quad_product(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Tile(TileOp::Mma { .. }))
            && self.plan.units[&inst.results[0]] == Unit::Quad
    }

    pub(super) fn finish_products(&mut self) {
        if std::mem::replace(&mut self.flight, Flight::Idle) != Flight::Idle
            && self.plan.uses(Unit::Quad)
        {
            self.wait_for_products(0);
        }
    }

    /// The fragments whose items an instruction, or one within it, will read.
    pub(super) fn reads(&self, inst: &Inst) -> Vec<Value> {
        let mut read = Vec::new();
        within(inst, &mut |it| match it.op {
            _ if self.is_quad_product(it) => read.push(it.args[1]),
            Op::Tile(TileOp::Like(_) | TileOp::Count | TileOp::Coordinates) => {}
            Op::Tile(_) | Op::Select => read.extend(&it.args),
            _ => {}
        });
        read.retain(|it| self.survey.fragments.contains_key(it));
        read
    }

    /// Waits for a fragment, if `wgmma` may still be writing it.
    pub(super) fn settle(&mut self, handle: Value) {
        // One that is defined within the instruction at hand is not known yet.
        if let Some(fragment) =
            self.fragments.get(&handle).copied().filter(|_| self.late.remove(&handle))
        {
            // Values are numbered in program order, so an earlier one cannot hold the latest.
            if !matches!(self.flight, Flight::Latest(latest) if handle < latest) {
                self.finish_products();
            }
            fragment.settle(&mut self.r);
        }
    }
}
