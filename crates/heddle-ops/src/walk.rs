//! Shares the positions of a tensor among the threads of a grid.

use heddle::prelude::*;

use crate::team::{Scale, Team, group_size, part_of};

/// The rank of the tensors that are walked.
pub const RANK: usize = 4;

pub type Position = [usize; RANK];

#[device]
#[derive(Clone, Copy)]
pub struct Walk {
    /// Whether a group stays in one row. Then its threads need no divisions, and load neighbours.
    by_rows: bool,
    threads: usize,
    /// Items for each thread.
    each: usize,
}

impl Walk {
    pub fn new(device: &Device, shape: Position) -> Self {
        let row = shape[RANK - 1];
        let by_rows = row >= device.subgroup_size();
        let threads = group_size(device, if by_rows { row } else { usize::MAX }, 4);
        Self { by_rows, threads, each: if device.is_cpu() { 512 } else { 4 } }
    }

    /// With at least so many items for each thread.
    pub fn coarse(self, each: usize) -> Self {
        Self { each: self.each.max(each), ..self }
    }

    pub fn grid(self, shape: Position, share: Scale) -> Grid {
        let (chunk, len) = (self.threads * share.of(self.each), shape.iter().product::<usize>());
        let row = if self.by_rows { shape[RANK - 1] } else { len };
        Grid::groups(len / row.max(1) * row.div_ceil(chunk), self.threads)
    }
}

#[device]
impl Walk {
    /// Calls `visit` with this thread's positions.
    pub fn over(self, shape: Position, share: Scale, mut visit: impl FnMut(Position)) {
        let (chunk, [a, b, c, row]) = (self.threads * share.of(self.each), shape);
        let position = |row: usize, col| [row / c / b, row / c % b, row % c, col];
        if self.by_rows {
            let parts = row.div_ceil(chunk);
            let [i, j, k, part] = position(group::index() / parts, group::index() % parts);
            let ways = if target::is_cpu() { 1 } else { share.of(4) };
            Team::group().sweep(part_of(row, chunk, part), ways, |_, _, col| visit([i, j, k, col]));
        } else {
            let own = part_of(a * b * c * row, chunk, group::index());
            Team::group().sweep(own, 1, |_, _, number| visit(position(number / row, number % row)));
        }
    }
}
