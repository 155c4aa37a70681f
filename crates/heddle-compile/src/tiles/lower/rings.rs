//! The rings that the group's own threads fill.

use heddle_ir::{Hardware, Item, TileOp, Value, Values};

use super::Lower;
use crate::tiles::build::Shorthands;
use crate::tiles::copy::{Chunks, Copy};
use crate::tiles::pack::Pack;
use crate::tiles::plan::{Copier, Ring};
use crate::tiles::view::View;
use crate::tiles::weave::Weave;

impl Lower<'_, '_> {
    pub(super) fn request(&mut self, view: View, item: Item, args: &[Value]) {
        let (Ring { copier, depth }, site) = (self.ring(args[0]), self.site(args));
        let (Some((_, fit)), false) = (&self.survey.sites[site].source, copier == Copier::Engine)
        else {
            return;
        };
        let slot = self.r.modulo(args[2], depth);
        let to = self.place(site, slot);
        let from = view.window(&mut self.r, to.format.shape(), fit);
        let (b, thread, threads) = (&mut *self.r, self.thread.index, self.plan.threads);
        if let Some(prefetch) = self.prefetches.get(&site) {
            prefetch.slot.set(b, slot);
            return prefetch.load(b, &from);
        }
        if !self.plan.is_cpu() {
            let chunks = Chunks { format: to.format, thread, threads };
            return Copy { from, fit, item, to, chunks }.by_chunks(b, copier == Copier::Async);
        }
        let pack = Pack::new(from, fit, to, item, thread, threads);
        match copier {
            Copier::Woven => {
                self.weaves.entry(site).or_insert_with(|| Weave::new(b, pack)).start(b, pack);
            }
            _ => pack.copy(b),
        }
    }

    /// The waits of a ring that all threads fill. While a step's tiles are in use, the other slots
    /// are being filled; with one slot, nothing overlaps.
    pub(super) fn pace(&mut self, op: TileOp, args: &[Value]) -> Values {
        let Ring { copier, depth } = self.ring(args[0]);
        if copier == Copier::Prefetch {
            return self.pace_prefetches(op, self.known(args[0]), depth);
        }
        if (copier, op) == (Copier::Woven, TileOp::Advance) {
            let sites = self.survey.sites_of(self.known(args[0]));
            let weaves = sites.filter_map(|site| self.weaves.get(&site));
            weaves.for_each(|weave| weave.copy_share(&mut self.r, 1));
        }
        let lead = if copier == Copier::Engine { 0 } else { depth - 1 };
        if copier == Copier::Async && op == TileOp::Commit {
            self.r.hardware(Hardware::CopyCommit, &[]);
        }
        let pending = match (op, lead) {
            _ if copier == Copier::Engine => None,
            (TileOp::Open, 1..) | (TileOp::Commit, 0) => Some(0),
            (TileOp::Advance, _) => Some(lead.saturating_sub(1)),
            _ => None,
        };
        if let Some(pending) = pending {
            if copier == Copier::Async && (op, lead) != (TileOp::Advance, 0) {
                self.r.hardware(Hardware::CopyWait { pending }, &[]);
            }
            self.hand_over();
        }
        (op == TileOp::Open).then(|| self.r.word(lead)).into_iter().collect()
    }

    /// Each step starts by storing what the one before it has loaded.
    fn pace_prefetches(&mut self, op: TileOp, ring: u64, slots: u32) -> Values {
        let sites: Vec<_> = self.survey.sites_of(ring).collect();
        // A slot is free once a barrier has followed its step. With two, each step's one will do.
        if matches!((op, slots), (TileOp::Open, 2..) | (TileOp::Advance, 1)) {
            self.hand_over();
        }
        if op == TileOp::Open {
            sites.iter().for_each(|site| self.prefetches[site].clear(&mut self.r));
            return [self.r.word(1)][..].into();
        }
        if op == TileOp::Advance {
            for site in sites {
                let prefetch = self.prefetches[&site];
                let slot = prefetch.slot.get(&mut self.r);
                let to = self.place(site, slot);
                prefetch.store(&mut self.r, &to);
            }
            self.hand_over();
        }
        Values::new()
    }
}
