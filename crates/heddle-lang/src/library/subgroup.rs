//! What the threads of a subgroup compute together: a warp, a wave, or the lanes of a CPU's vector.
//!
//! A thread's lane is its number in the group, modulo [`size()`]. The *active* lanes are those that
//! reach a call together. Votes, reductions and scans take in exactly those; a shuffle from any
//! other lane gives an unspecified value, which the checker reports.
//!
//! ```
//! # use heddle::prelude::*;
//! #[kernel]
//! fn total(x: &[u32], sum: &Atomic<u32>) {
//!     let part = subgroup::sum(x[thread::index()]);
//!     if subgroup::lane() == 0 {
//!         sum.fetch_add(part, Ordering::Relaxed);
//!     }
//! }
//!
//! # let device = Device::best()?;
//! let (x, mut sum) = (device.filled(100, 2)?, device.zeros(1)?);
//! total::launch(&device, Grid::threads(100), &x, &mut sum)?;
//! assert_eq!(sum.to_vec()?, [200]);
//! # Ok::<(), heddle::Error>(())
//! ```

use heddle_ir::{Op, Type};
use heddle_macros::library;

use super::thread::{self, positions};
use super::{Number, device_only};
use crate::DeviceType;
use crate::trace::Val;

positions! {
    /// How many lanes a subgroup has: a power of two, from 4 to 64. It is known at compile time.
    size = |tracer| tracer.usize(tracer.target.subgroup_size as usize);
}

/// The thread's number in its subgroup.
#[library]
pub fn lane() -> usize {
    thread::local_index() % size()
}

/// The subgroup's number in its group.
#[library]
pub fn index() -> usize {
    thread::local_index() / size()
}

/// How many subgroups a group has. The last may lack some lanes.
#[library]
pub fn count() -> usize {
    super::group::size().div_ceil(size())
}

/// A mask with bit `n` set if lane `n` is active and passed `true`.
#[library]
#[intrinsic(|tracer, vote| tracer.give(|tracer| tracer.emit(Op::Ballot, &[vote.one()], &[Type::U64])[0]))]
pub fn ballot(vote: bool) -> u64 {
    let _ = vote;
    device_only("subgroup::ballot")
}

/// Whether any active lane passed `true`.
#[library]
pub fn any(vote: bool) -> bool {
    ballot(vote) != 0
}

/// Whether every active lane passed `true`.
#[library]
pub fn all(vote: bool) -> bool {
    ballot(!vote) == 0
}

/// The value that a lane passed. Each thread may ask for another; lanes count modulo [`size()`].
#[library]
#[intrinsic(|tracer, value, lane| {
    if value.shape.has_references() {
        return tracer.error("a reference cannot pass to another thread: shuffle an index instead");
    }
    let lane = tracer.cast(lane.one(), Type::U32);
    let leaves = value.leaves.iter().map(|&leaf| {
        let ty = tracer.ty(leaf);
        tracer.emit(Op::Shuffle, &[leaf, lane], &[ty])[0]
    });
    Ok(Val { leaves: leaves.collect(), shape: value.shape })
})]
pub fn shuffle<T: DeviceType + Copy>(value: T, lane: usize) -> T {
    let _ = (value, lane);
    device_only("subgroup::shuffle")
}

/// The value that one lane passed, where all ask for the same lane.
#[library]
pub fn broadcast<T: DeviceType + Copy>(value: T, lane: usize) -> T {
    shuffle(value, lane)
}

/// The value of the lane whose number is this one's, with the bits of `mask` flipped.
#[library]
pub fn shuffle_xor<T: DeviceType + Copy>(value: T, mask: usize) -> T {
    shuffle(value, lane() ^ mask)
}

/// The value of the lane `distance` below this one, or this one's own if there is none.
#[library]
pub fn shuffle_up<T: DeviceType + Copy>(value: T, distance: usize) -> T {
    shuffle(value, if distance <= lane() { lane().wrapping_sub(distance) } else { lane() })
}

/// The value of the lane `distance` above this one, or this one's own if there is none.
#[library]
pub fn shuffle_down<T: DeviceType + Copy>(value: T, distance: usize) -> T {
    shuffle(value, if distance < size() - lane() { lane().wrapping_add(distance) } else { lane() })
}

#[library]
fn highest(lanes: u64) -> usize {
    63u32.wrapping_sub(lanes.leading_zeros()) as usize
}

/// The value of the last active lane.
#[library]
pub(super) fn last<T: DeviceType + Copy>(value: T) -> T {
    shuffle(value, highest(ballot(true)))
}

/// The value of the active lane before this one.
#[library]
pub(super) fn previous<T: DeviceType + Copy>(value: T) -> Option<T> {
    let before = ballot(true) & ((1 << lane()) - 1);
    (before != 0).then_some(shuffle(value, if before != 0 { highest(before) } else { lane() }))
}

/// Combines the active lanes' values, in order, by an associative function. All get the result.
#[library]
pub fn reduce<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    if ballot(true) != u64::MAX >> (64 - size()) {
        return last(scan_some(value, &combine));
    }
    let mut total = value;
    #[unroll]
    for level in 0..size().ilog2() {
        let other = shuffle_xor(total, 1 << level);
        let (first, second) =
            if lane() & (1 << level) == 0 { (total, other) } else { (other, total) };
        total = combine(first, second);
    }
    total
}

/// [`reduce()`], for a function whose operands can change places.
#[library]
fn reduce_unordered<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    if ballot(true) != u64::MAX >> (64 - size()) {
        return last(scan_some(value, &combine));
    }
    let mut total = value;
    #[unroll]
    for level in 0..size().ilog2() {
        total = combine(total, shuffle_xor(total, 1 << level));
    }
    total
}

/// Combines the values of the active lanes up to this one, and its own, by an associative function.
#[library]
pub fn scan<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let active = ballot(true);
    // Where no lane below an active one is missing, each finds its partners by counting.
    if active & active.wrapping_add(1) != 0 {
        return scan_some(value, &combine);
    }
    let mut total = value;
    #[unroll]
    for level in 0..size().ilog2() {
        let before = shuffle_up(total, 1 << level);
        if lane() >= 1 << level {
            total = combine(before, total);
        }
    }
    total
}

/// A scan over any set of lanes, one lane at a time.
#[library]
fn scan_some<T: DeviceType + Copy>(value: T, combine: &impl Fn(T, T) -> T) -> T {
    let (mut total, mut left) = (value, ballot(true));
    while left != 0 {
        let source = highest(left);
        let before = shuffle(value, source);
        if source < lane() {
            total = combine(before, total);
        }
        left ^= 1 << source;
    }
    total
}

/// The sum of the active lanes' values.
#[library]
pub fn sum<T: Number>(value: T) -> T {
    reduce_unordered(value, |a, b| a + b)
}

/// The product of the active lanes' values.
#[library]
pub fn product<T: Number>(value: T) -> T {
    reduce_unordered(value, |a, b| a * b)
}

/// The least of the active lanes' values.
#[library]
pub fn min<T: Number>(value: T) -> T {
    reduce_unordered(value, T::lesser)
}

/// The greatest of the active lanes' values.
#[library]
pub fn max<T: Number>(value: T) -> T {
    reduce_unordered(value, T::greater)
}

/// The sum of the values of the active lanes up to this one, and its own.
#[library]
pub fn inclusive_sum<T: Number>(value: T) -> T {
    scan(value, |a, b| a + b)
}

/// The sum of the values of the active lanes before this one.
#[library]
pub fn exclusive_sum<T: Number>(value: T) -> T {
    previous(inclusive_sum(value)).unwrap_or(T::ZERO)
}
