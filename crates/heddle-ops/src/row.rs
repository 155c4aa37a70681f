//! A line that one group goes over several times.

use heddle::prelude::*;

use crate::team::{Scale, Team, accumulators, fold_group, fold_ways, group_size};

const WAYS: usize = 4;

/// How a group holds its line.
#[device]
#[derive(Clone, Copy)]
pub struct Holding {
    threads: usize,
    /// Items that each thread can keep between passes. If it is 0, each pass reads memory.
    slots: usize,
}

impl Holding {
    pub fn new(device: &Device, len: usize) -> Self {
        let threads = group_size(device, len, 8);
        let slots = len.div_ceil(threads).next_power_of_two();
        // A CPU keeps them in its cache, where one size serves all lengths. A GPU has registers.
        let (least, most) = if device.is_cpu() { (8192, 8192) } else { (2, 32) };
        Self { threads, slots: if slots <= most { slots.max(least) } else { 0 } }
    }

    pub fn grid(self, [outer, inner, _]: [usize; 3], team: Scale) -> Grid {
        Grid::groups(outer * inner, team.of(self.threads))
    }
}

#[device]
pub struct Row<W> {
    /// Where it is among the lines.
    pub at: [usize; 2],
    len: usize,
    slots: usize,
    kept: Local<W>,
    is_kept: bool,
}

#[device]
impl<W: Float> Row<W> {
    /// This group's line of a tensor of this shape.
    pub fn new([_, inner, len]: [usize; 3], holding: Holding) -> Self {
        let slots = holding.slots * holding.threads / group::size();
        let at = [group::index() / inner, group::index() % inner];
        Self { at, len, slots, kept: local::<W>(slots.max(1)), is_kept: false }
    }

    /// Calls `visit(step, way, index)` for this thread's items.
    fn each(len: usize, slots: usize, mut visit: impl FnMut(usize, usize, usize)) {
        if slots == 0 || target::is_cpu() {
            return Team::group().sweep(0..len, WAYS, visit);
        }
        #[unroll]
        for step in 0..slots {
            let index = step * group::size() + thread::local_index();
            if index < len {
                visit(step, step % WAYS, index);
            }
        }
    }

    /// A pass over the line. From an index, and what the last pass kept if there was room, `visit`
    /// gives what to keep and a term. The result is all terms combined.
    pub fn pass(
        &mut self,
        identity: W,
        combine: impl Fn(W, W) -> W,
        visit: impl Fn(usize, Option<W>) -> (W, W),
    ) -> W {
        let mut states = accumulators(WAYS, identity);
        Self::each(self.len, self.slots, |step, way, index| {
            let (kept, term) = visit(index, self.recall(step));
            if self.slots != 0 {
                self.kept[step] = kept;
            }
            states[way] = combine(states[way], term);
        });
        self.is_kept = self.slots != 0;
        fold_group(fold_ways(&states, &combine), &combine)
    }

    /// The last pass.
    pub fn finish(&self, mut visit: impl FnMut(usize, Option<W>)) {
        Self::each(self.len, self.slots, |step, _, index| visit(index, self.recall(step)));
    }

    fn recall(&self, step: usize) -> Option<W> {
        if self.is_kept { Some(self.kept[step]) } else { None }
    }
}
