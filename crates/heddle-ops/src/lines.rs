//! Shares the lines of a tensor, which run along its last axis, among the threads of a grid.

use heddle::prelude::*;
use heddle::{Pod, TensorView};

use crate::team::Team;

/// A long line is cut into at most so many parts.
const MAX_PARTS: usize = 4096;

#[device]
#[derive(Clone, Copy)]
pub struct Lines {
    /// Whether a whole group works on one line. If not, each thread has its own.
    pub together: bool,
    pub threads: usize,
}

impl Lines {
    /// So that neighbouring threads take items that are close. `team` threads might share a line.
    pub fn new<T: Pod>(device: &Device, x: &TensorView<T, 3>, team: usize) -> Self {
        let ([outer, inner, len], [_, across, along]) = (x.shape(), x.strides());
        let lanes = device.subgroup_size();
        let are_many = outer * inner >= lanes;
        let together = !are_many || len >= lanes && (inner < lanes || along <= across);
        Self { together, threads: if together { team } else { 128 } }
    }

    /// The length of a part, and how many a line has. A thread takes `each` items of one, or more.
    pub fn cut(self, len: usize, each: usize) -> (usize, usize) {
        let least = if self.together { self.threads * each } else { each };
        let chunk = len.div_ceil(MAX_PARTS).max(1).next_multiple_of(least);
        (chunk, len.div_ceil(chunk).max(1))
    }

    pub fn grid(self, [outer, inner, _]: [usize; 3], parts: usize) -> Grid {
        let lines = outer * inner;
        let groups = if self.together { lines } else { lines.div_ceil(self.threads) };
        Grid::groups(groups * parts, self.threads)
    }
}

#[device]
impl Lines {
    /// This thread's line and part, if it has one.
    pub fn own(self, [outer, inner, _]: [usize; 3], parts: usize) -> Option<[usize; 3]> {
        if self.together {
            let line = group::index() / parts;
            return Some([line / inner, line % inner, group::index() % parts]);
        }
        let groups = (outer * inner).div_ceil(group::size());
        let line = group::index() % groups * group::size() + thread::local_index();
        (line < outer * inner).then_some([line / inner, line % inner, group::index() / groups])
    }

    pub fn team(self) -> Team {
        if self.together { Team::group() } else { Team::alone() }
    }
}
