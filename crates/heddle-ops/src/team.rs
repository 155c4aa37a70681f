//! How threads share a run of items, and combine what they find.

use std::ops::Range;
use std::sync::LazyLock;
use std::thread::available_parallelism;

use heddle::Lowering;
use heddle::prelude::*;

/// What the tuner does to a size that was chosen for the device and the shape.
#[device]
#[derive(Clone, Copy)]
pub enum Scale {
    Same,
    Half,
    Double,
}

#[device]
impl Scale {
    pub fn of(self, size: usize) -> usize {
        match self {
            Self::Same => size,
            Self::Half => size.div_ceil(2),
            Self::Double => size * 2,
        }
    }

    /// For a side of a tile.
    pub fn side(self, size: usize) -> usize {
        self.of(size).next_multiple_of(16)
    }
}

/// How many threads share `len` items, so that each has about `each`. On a CPU it is one subgroup,
/// since more would only take turns on one core.
pub fn group_size(device: &Device, len: usize, each: usize) -> usize {
    let (least, most) = (device.subgroup_size(), device.limits().group_threads.min(256));
    if device.is_cpu() { least } else { (len / each).clamp(least, most).next_power_of_two() }
}

/// About how many groups keep a device busy.
pub fn enough_groups(device: &Device) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| available_parallelism().map_or(1, usize::from));
    if device.is_cpu() { *CORES } else { 128 }
}

/// The grid for so many rows of tiles. NVIDIA's groups may work in pairs, one above the other, and
/// an odd row leaves one of each pair with nothing of its own to do.
pub fn tile_grid(device: &Device, rows: usize) -> Grid {
    let pairs_waste = device.is_cuda() && rows % 2 == 1 && rows < 8;
    Grid::tiles_with(if pairs_waste { Lowering::Group } else { Lowering::Best })
}

/// Threads that take neighbouring items.
#[device]
#[derive(Clone, Copy)]
pub struct Team {
    pub member: usize,
    pub size: usize,
}

#[device]
impl Team {
    pub fn group() -> Self {
        Self { member: thread::local_index(), size: group::size() }
    }

    pub fn subgroup() -> Self {
        Self { member: subgroup::lane(), size: subgroup::size() }
    }

    pub fn alone() -> Self {
        Self { member: 0, size: 1 }
    }

    /// Calls `visit(step, way, index)` for this member's items. Steps count up from 0, and go
    /// `ways` at a time, so that a way can have its own accumulator, which waits for no other.
    pub fn sweep(
        self,
        range: Range<usize>,
        ways: usize,
        mut visit: impl FnMut(usize, usize, usize),
    ) {
        let (first, len) = (range.start + self.member, range.end - range.start);
        let rounds = len / (ways * self.size);
        for round in 0..rounds {
            #[unroll]
            for way in 0..ways {
                let step = round * ways + way;
                visit(step, way, first + step * self.size);
            }
        }
        for step in rounds * ways..len.div_ceil(self.size) {
            let index = first + step * self.size;
            if index < range.end {
                visit(step, 0, index);
            }
        }
    }
}

/// One of the parts, of `chunk` items each, of `len` items.
#[device]
pub fn part_of(len: usize, chunk: usize, part: usize) -> Range<usize> {
    (part * chunk).min(len)..(part * chunk + chunk).min(len)
}

/// `ways` accumulators.
#[device]
pub fn accumulators<S: DeviceType + Copy>(ways: usize, start: S) -> Local<S> {
    let mut states = local::<S>(ways);
    #[unroll]
    for way in 0..ways {
        states[way] = start;
    }
    states
}

/// Combines a thread's accumulators.
#[device]
pub fn fold_ways<S: DeviceType + Copy>(states: &[S], combine: &impl Fn(S, S) -> S) -> S {
    let mut total = states[0];
    #[unroll]
    for state in &states[1..] {
        total = combine(total, *state);
    }
    total
}

/// Combines the values of a whole subgroup by a function that commutes, and gives all the result.
#[device]
pub fn fold_subgroup<S: DeviceType + Copy>(mut value: S, combine: &impl Fn(S, S) -> S) -> S {
    #[unroll]
    for level in 0..subgroup::size().ilog2() {
        value = combine(value, subgroup::shuffle_xor(value, 1 << level));
    }
    value
}

/// The same for a whole group, outside any loop. It needs one barrier, where `group::reduce` has
/// three because threads may have returned.
#[device]
pub fn fold_group<S: DeviceType + Copy>(value: S, combine: &impl Fn(S, S) -> S) -> S {
    let (own, subgroups) = (fold_subgroup(value, combine), group::size() / subgroup::size());
    if subgroups == 1 {
        return own;
    }
    let mut totals = shared::<S>(subgroups);
    if subgroup::lane() == 0 {
        totals[subgroup::index()] = own;
    }
    group::sync();
    fold_ways(&totals, combine)
}
