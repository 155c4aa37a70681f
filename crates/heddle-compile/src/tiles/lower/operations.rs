//! What each tile operation becomes.

use heddle_ir::{Inst, MemoryId, TileOp, Value, Values};

use super::{Lower, roles};
use crate::analysis::InstId;
use crate::tiles::build::{Shorthands, Split};
use crate::tiles::engine;
use crate::tiles::format::{Format, Placed};
use crate::tiles::fragment::Fragment;
use crate::tiles::plan::Copier;
use crate::tiles::product::{Left, Multiply, Unit};
use crate::tiles::view::View;

impl<'a> Lower<'a, '_> {
    pub(super) fn tile(&mut self, op: TileOp, inst: &'a Inst, args: &[Value]) -> Values {
        let (old, result) = (&inst.args, inst.results.first().copied().unwrap_or(Value(0)));
        let split = |at: &[Value]| [Split(at[0], 0), Split(at[1], 0)];
        match op {
            TileOp::Rounds | TileOp::Position => return self.schedule(op, args),
            TileOp::Open | TileOp::Advance | TileOp::Commit => return self.pace(op, args),
            TileOp::Request(buffer, item) => self.request(View::of(buffer, &args[5..]), item, args),
            TileOp::Take => {
                let (ring, site) = (self.ring(args[0]), self.site(args));
                let slot = if ring.copier == Copier::Engine {
                    self.lease(site, ring)
                } else {
                    self.r.modulo(args[2], ring.depth)
                };
                let tile = self.place(site, slot);
                self.tiles.insert(result, tile);
            }
            TileOp::NewTile(_) | TileOp::NewTileLike(_) => {
                self.hand_over();
                let first = self.r.word(0);
                let tile = self.place(self.survey.tiles[&result], first);
                self.tiles.insert(result, tile);
            }
            TileOp::Shape => {
                return self.tiles[&old[0]]
                    .format
                    .shape()
                    .iter()
                    .map(|&it| self.r.word(it))
                    .collect();
            }
            TileOp::SetItem => {
                let (tile, item) = (
                    self.tiles[&old[0]],
                    self.survey.sites[self.survey.tiles[&old[0]]].matrix.item,
                );
                let value = tile.stored(&mut self.r, args[3], item);
                tile.store(&mut self.r, split(&args[1..]), &[value]);
            }
            TileOp::Publish => self.hand_over(),
            TileOp::GetItem => return self.tiles[&old[0]].load(&mut self.r, split(&args[1..]), 1),
            TileOp::Share => {
                let site = self.survey.tiles[&result];
                let tile = self.shared(
                    self.fragments[&old[0]],
                    self.plan.formats[site],
                    self.memories[site],
                );
                self.tiles.insert(result, tile);
            }
            TileOp::Filled(_) => {
                let new = self.fragment(result);
                new.each(&mut self.r, |r, part| new.put(r, part, args[2]));
                self.zeros
                    .extend(self.r.as_const(args[2]).filter(|it| it.bits() == 0).map(|_| result));
            }
            TileOp::New(_) | TileOp::Like(_) => _ = self.fragment(result),
            TileOp::Count => {
                let count = self.fragments[&old[0]].count;
                self.counts.extend(inst.results.iter().copied().zip(count));
                return count.iter().map(|&it| self.r.word(it)).collect();
            }
            TileOp::Coordinates => {
                let ([row, col], is_owner) =
                    self.fragments[&old[0]].coordinates(&mut self.r, [args[1], args[2]]);
                return [row.value(&mut self.r), col.value(&mut self.r), is_owner][..].into();
            }
            TileOp::Get => {
                return [self.fragments[&old[0]].get(&mut self.r, [args[1], args[2]])][..].into();
            }
            TileOp::Put => self.fragments[&old[0]].put(&mut self.r, [args[1], args[2]], args[3]),
            TileOp::ReduceRows(op) => {
                self.fragment(result).reduce_rows(&mut self.r, op, &self.fragments[&old[0]])
            }
            TileOp::Mma { .. } => self.multiply(result, old[0]),
            TileOp::Write(buffer) => self.write(inst, View::of(buffer, &args[3..])),
            TileOp::Return => {}
        }
        Values::new()
    }

    fn schedule(&mut self, op: TileOp, args: &[Value]) -> Values {
        let counts = *args.last_chunk().expect("it takes three counts");
        if op == TileOp::Rounds {
            return [self.schedule.rounds(&mut self.r, counts)][..].into();
        }
        let (position, is_own) = self.schedule.position(&mut self.r, args[0], counts);
        self.is_own.set(&mut self.r, is_own);
        position[..].into()
    }

    fn shared(&mut self, fragment: Fragment, format: Format, memory: MemoryId) -> Placed {
        let tile = Placed { format, memory, first: self.r.word(0) };
        self.hand_over();
        fragment.share(&mut self.r, &tile);
        self.hand_over();
        tile
    }

    fn multiply(&mut self, result: Value, start: Value) {
        let product = self.survey.products.iter().find(|it| it.result == result).expect("surveyed");
        let (unit, [(left, turn_left), (right, turn_right)]) =
            (self.plan.units[&result], product.factors);
        let a = match (self.fragments.get(&left).copied(), self.plan.staged.get(&result)) {
            (Some(fragment), Some(&format)) => {
                let memory = roles::allocate(&mut self.r, "a factor", format, 1);
                Left::Tile(self.shared(fragment, format, memory))
            }
            (Some(fragment), None) => Left::Fragment(fragment),
            (None, _) => Left::Tile(self.tiles[&left].oriented(turn_left)),
        };
        if left != start {
            self.inherit(result, start);
        }
        let (sum, is_fresh) = (self.fragment(result), self.zeros.contains(&start));
        if !(is_fresh && matches!(unit, Unit::Quad | Unit::Vector)) {
            if sum.memory != self.fragments[&start].memory {
                self.settle(start);
            }
            sum.copy_from(&mut self.r, &self.fragments[&start]);
            if unit == Unit::Quad && !self.late.contains(&start) {
                sum.settle(&mut self.r);
            }
        }
        let b = self.tiles[&right].oriented(turn_right);
        let (target, turn) = (&self.plan.target, self.turn.take());
        let on_start = &|b: &mut _| turn.iter().for_each(|turn| turn.pass(b, &sum.thread));
        let weaves = [left, right].map(|it| self.weaves.get(self.survey.tiles.get(&it)?).copied());
        let multiply = Multiply { target, sum, is_fresh, a, b, k: product.k, on_start, weaves };
        multiply.emit(&mut self.r, unit);
    }

    fn write(&mut self, inst: &Inst, view: View) {
        let (fragment, is_own) = (self.fragments[&inst.args[0]], self.is_own.get(&mut self.r));
        let fit = &self.survey.writes[&InstId::of(inst)].1;
        if let (Some(format), Some(tensor)) = (self.plan.outgoing, &fit.mapped) {
            let origin = view.coordinates(&mut self.r, false);
            return engine::send(&mut self.r, &fragment, format, tensor, &origin, is_own);
        }
        let window = view.window(&mut self.r, fragment.matrix.shape, fit);
        // All the threads that hold an item of a column may read it, before or after one stores it.
        let is_column = fragment.matrix.shape[1] == 1;
        is_column.then(|| self.barrier(&[]));
        self.r.only_if(is_own, |b| fragment.write(b, &window, fit));
        is_column.then(|| self.barrier(&[]));
    }
}
