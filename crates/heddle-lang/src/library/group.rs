//! The running thread's group: where it is, its barrier, and what its threads compute together.
//!
//! The reductions and scans hold barriers, so every thread of the group that has not returned
//! must reach them together. They take in the values of exactly those threads, in order.
//!
//! ```
//! # use heddle::prelude::*;
//! #[kernel]
//! fn shares(x: &mut [f32]) {
//!     let own = x[thread::index()];
//!     x[thread::index()] = own / group::sum(own);
//! }
//!
//! # let device = Device::best()?;
//! let mut x = device.upload(&[1.0, 3.0])?;
//! shares::launch(&device, Grid::groups(1, 2), &mut x)?;
//! assert_eq!(x.to_vec()?, [0.25, 0.75]);
//! # Ok::<(), heddle::Error>(())
//! ```

use std::sync::atomic::Ordering::Relaxed;

use heddle_ir::{Axis, Builtin, Op, Value};
use heddle_macros::library;

use super::thread::positions;
use super::{Atomic, Number, device_only, shared, subgroup};
use crate::DeviceType;
use crate::trace::{Flow, Tracer, Val};

positions! {
    /// The group's number in the grid. In two or three dimensions, x runs fastest.
    index = |tracer| tracer.flatten(position, groups);
    /// The group's position in the grid, along the first axis.
    x = |tracer| position(tracer, Axis::X);
    /// The group's position in the grid, along the second axis.
    y = |tracer| position(tracer, Axis::Y);
    /// The group's position in the grid, along the third axis.
    z = |tracer| position(tracer, Axis::Z);
    /// How many groups the grid has.
    count = |tracer| tracer.volume(groups);
    /// How many groups the grid has along the first axis.
    count_x = |tracer| groups(tracer, Axis::X);
    /// How many groups the grid has along the second axis.
    count_y = |tracer| groups(tracer, Axis::Y);
    /// How many groups the grid has along the third axis.
    count_z = |tracer| groups(tracer, Axis::Z);
    /// How many threads a group has. It is known at compile time.
    size = |tracer| tracer.volume(threads);
    /// How many threads a group has along the first axis. It is known at compile time.
    size_x = |tracer| threads(tracer, Axis::X);
    /// How many threads a group has along the second axis. It is known at compile time.
    size_y = |tracer| threads(tracer, Axis::Y);
    /// How many threads a group has along the third axis. It is known at compile time.
    size_z = |tracer| threads(tracer, Axis::Z);
}

fn position(tracer: &mut Tracer, axis: Axis) -> Value {
    tracer.wide(Builtin::GroupId(axis))
}

fn groups(tracer: &mut Tracer, axis: Axis) -> Value {
    tracer.wide(Builtin::GroupCount(axis))
}

fn threads(tracer: &mut Tracer, axis: Axis) -> Value {
    let size = tracer.geometry.group_size[axis as usize];
    tracer.usize(size as usize)
}

impl Tracer {
    pub(super) fn require_whole_groups(&self, what: &str) -> Flow<()> {
        if self.geometry.padded {
            return self.error(format!("{what} needs groups of a size that you choose: launch with `Grid::groups(count, size)`, not `Grid::threads`"));
        }
        Ok(())
    }
}

/// Waits for every thread of the group that has not returned. What each wrote before, all see after.
///
/// Threads that wait at different barriers are a fault.
#[library]
#[intrinsic(|tracer| {
    tracer.require_whole_groups("a barrier")?;
    tracer.emit(Op::Barrier, &[], &[]);
    Ok(Val::unit())
})]
pub fn sync() {
    device_only("group::sync")
}

/// A barrier that tells whether any thread passed `true`.
#[library]
#[intrinsic(|tracer, vote| {
    tracer.require_whole_groups("a barrier")?;
    tracer.give(|tracer| tracer.emit(Op::GroupAny, &[vote.one()], &[heddle_ir::Type::Bool])[0])
})]
pub fn any(vote: bool) -> bool {
    let _ = vote;
    device_only("group::any")
}

/// A barrier that tells whether every thread passed `true`.
#[library]
pub fn all(vote: bool) -> bool {
    !any(!vote)
}

/// Combines the totals of the subgroups below `limit`, leaving out those whose threads have all
/// returned.
#[library]
fn combine_subgroups<T: DeviceType + Copy>(
    total: T,
    limit: usize,
    combine: &impl Fn(T, T) -> T,
) -> Option<T> {
    let (subgroups, own) = (size().div_ceil(subgroup::size()), subgroup::index());
    let (mut totals, mut prefixes) = (shared::<T>(subgroups), shared::<Option<T>>(subgroups + 1));
    let (present, tickets) =
        (shared::<Atomic<u32>>(subgroups.div_ceil(32)), shared::<Atomic<u32>>(1));
    let leads = subgroup::lane() == subgroup::ballot(true).trailing_zeros() as usize;
    // Any thread may have returned, so each that leads a subgroup clears the marks.
    if leads {
        totals[own] = total;
        tickets[0].store(0, Relaxed);
        #[unroll]
        for word in &present {
            word.store(0, Relaxed);
        }
    }
    sync();
    let is_chosen = leads && {
        present[own / 32].fetch_or(1 << (own % 32), Relaxed);
        tickets[0].fetch_add(1, Relaxed) == 0
    };
    sync();
    if is_chosen {
        let mut prefix = None;
        #[unroll]
        for (number, word) in present.iter().enumerate() {
            let marks = word.load(Relaxed);
            for next in number * 32..subgroups.min(number * 32 + 32) {
                prefixes[next] = prefix;
                if (marks >> (next % 32)) & 1 == 1 {
                    prefix =
                        Some(prefix.map_or(totals[next], |prefix| combine(prefix, totals[next])));
                }
            }
        }
        prefixes[subgroups] = prefix;
    }
    sync();
    prefixes[limit.min(subgroups)]
}

/// Combines every thread's value by an associative function, and gives the result to all.
#[library]
pub fn reduce<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    combine_subgroups(subgroup::reduce(value, &combine), usize::MAX, &combine).unwrap_or(value)
}

/// Combines the values of the threads up to this one, and its own, by an associative function.
#[library]
pub fn scan<T: DeviceType + Copy>(value: T, combine: impl Fn(T, T) -> T) -> T {
    let own = subgroup::scan(value, &combine);
    match combine_subgroups(subgroup::last(own), subgroup::index(), &combine) {
        Some(before) => combine(before, own),
        None => own,
    }
}

/// The sum of every thread's value.
#[library]
pub fn sum<T: Number>(value: T) -> T {
    reduce(value, |a, b| a + b)
}

/// The least of every thread's value.
#[library]
pub fn min<T: Number>(value: T) -> T {
    reduce(value, T::lesser)
}

/// The greatest of every thread's value.
#[library]
pub fn max<T: Number>(value: T) -> T {
    reduce(value, T::greater)
}

/// The sum of the values of the threads up to this one, and its own.
#[library]
pub fn inclusive_sum<T: Number>(value: T) -> T {
    scan(value, |a, b| a + b)
}

/// The sum of the values of the threads before this one.
#[library]
pub fn exclusive_sum<T: Number>(value: T) -> T {
    let own = subgroup::inclusive_sum(value);
    let before = combine_subgroups(subgroup::last(own), subgroup::index(), &|a, b| a + b);
    before.unwrap_or(T::ZERO) + subgroup::previous(own).unwrap_or(T::ZERO)
}
