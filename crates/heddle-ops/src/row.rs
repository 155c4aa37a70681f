//! A line that a group, or one thread, goes over several times.

use std::ops::Range;

use heddle::prelude::*;
use heddle::{Pod, TensorView};

use crate::lines::Lines;
use crate::team::{Scale, Team, accumulators, enough_groups, fold_group, fold_ways};
use crate::team::{group_size, part_of};

const WAYS: usize = 4;

/// How a line is held.
#[device]
#[derive(Clone, Copy)]
pub struct Holding {
    lines: Lines,
    /// Runs that each thread can keep between passes. If it is 0, each pass reads memory.
    slots: usize,
}

impl Holding {
    pub fn new<T: Pod, const R: usize>(device: &Device, x: &TensorView<Vector<T, R>, 3>) -> Self {
        let [outer, inner, len] = x.shape();
        let threads = group_size(device, len, if R == 1 { 8 } else { 4 });
        let lines = Lines::new(device, x, threads);
        let fills_the_device = outer * inner >= enough_groups(device) * lines.threads;
        if !lines.together && (fills_the_device || len < device.subgroup_size()) {
            return Self { lines, slots: 0 };
        }
        let slots = len.div_ceil(threads).next_power_of_two();
        // A CPU keeps them in its cache, where one size serves all lengths. A GPU has registers.
        let (least, most) = if device.is_cpu() { (8192, 8192) } else { (2, 32.min(64 / R)) };
        let slots = if slots <= most { slots.max(least) } else { 0 };
        Self { lines: Lines { together: true, threads }, slots }
    }

    /// For passes that lose nothing by reading memory again, if a cache has the line.
    pub fn unless_cached(self, device: &Device) -> Self {
        if device.is_cpu() { Self { slots: 0, ..self } } else { self }
    }

    pub fn grid(self, shape: [usize; 3], team: Scale) -> Grid {
        Lines { threads: team.of(self.lines.threads), ..self.lines }.grid(shape, 1)
    }
}

/// Its items come in runs of `R`.
#[device]
pub struct Row<W, const R: usize> {
    team: Team,
    len: usize,
    slots: usize,
    kept: Local<Vector<W, R>>,
    is_kept: bool,
}

#[device]
impl Holding {
    /// Where this thread's line is in a tensor of this shape, if it has one.
    pub fn own(self, shape: [usize; 3]) -> Option<[usize; 2]> {
        self.lines.own(shape, 1).map(|[i, j, _]| [i, j])
    }
}

#[device]
impl<W: Float, const R: usize> Row<W, R> {
    pub fn new(len: usize, holding: Holding) -> Self {
        let slots = holding.slots * holding.lines.threads / group::size();
        let kept = local::<Vector<W, R>>(slots.max(1));
        Self { team: holding.lines.team(), len, slots, kept, is_kept: false }
    }

    /// A pass over the line. From an index, and what the last pass kept if there was room, `visit`
    /// gives what to keep and some terms. The result is all terms combined.
    pub fn pass(
        &mut self,
        identity: W,
        combine: impl Fn(W, W) -> W,
        mut visit: impl FnMut(usize, Option<Vector<W, R>>) -> [Vector<W, R>; 2],
    ) -> W {
        let (team, len, slots) = (self.team, self.len, self.slots);
        let mut fold = |range| {
            let mut states = accumulators(WAYS, identity);
            each(team, range, slots, |step, way, index| {
                let [kept, terms] = visit(index, self.recall(step));
                if slots != 0 {
                    self.kept[step] = kept;
                }
                states[way] = combine(states[way], terms.reduce(&combine));
            });
            fold_ways(&states, &combine)
        };
        let own = if slots == 0 {
            // In parts, as a running sum of millions of terms would round each of them badly.
            let chunk = (len / team.size).isqrt().max(1024) * team.size;
            let parts = (0..len.div_ceil(chunk)).map(|part| fold(part_of(len, chunk, part)));
            parts.fold(identity, &combine)
        } else {
            fold(0..len)
        };
        self.is_kept = slots != 0;
        if team.size == 1 { own } else { fold_group(own, &combine) }
    }

    /// The last pass.
    pub fn finish(&self, mut visit: impl FnMut(usize, Option<Vector<W, R>>)) {
        each(self.team, 0..self.len, self.slots, |step, _, index| visit(index, self.recall(step)));
    }

    fn recall(&self, step: usize) -> Option<Vector<W, R>> {
        if self.is_kept { Some(self.kept[step]) } else { None }
    }
}

/// Like [`Team::sweep`], with each step known where the slots are registers.
#[device]
fn each(team: Team, range: Range<usize>, slots: usize, mut visit: impl FnMut(usize, usize, usize)) {
    if slots == 0 || target::is_cpu() {
        return team.sweep(range, WAYS, visit);
    }
    let mut steps = |is_full: bool| {
        #[unroll]
        for step in 0..slots {
            let index = step * team.size + team.member;
            if is_full || index < range.end {
                visit(step, step % WAYS, index);
            }
        }
    };
    // With no guards, all loads are in flight at once.
    if range.end == slots * team.size { steps(true) } else { steps(false) }
}
