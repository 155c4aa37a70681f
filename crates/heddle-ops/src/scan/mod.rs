//! Prefix scans along an axis.
//!
//! A long line takes three launches: the total of each part, a scan of those, and a scan of each
//! part from its total. So no group waits for another, and the order of sums is fixed. On CUDA,
//! where a group may wait, it takes one.

mod one_pass;

use std::marker::PhantomData;

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::layout::{Layout, blocks, check_along};
use crate::lines::Lines;
use crate::map::Item;
use crate::operators::Operator;
use crate::stages::{FromStates, ToStates, check_accepts};
use crate::team::{Team, part_of};

/// Each item of `y` is the result for the items of `x` along an axis up to it, and itself.
///
/// The operator need not commute. The result is the same from run to run.
///
/// ```
/// use heddle_ops::{Sum, scan};
///
/// let device = heddle::Device::best()?;
/// let (x, mut y) = (device.upload(&[200u8, 100, 1])?, device.zeros::<u32>(3)?);
/// scan(&device, Sum, &x.tensor([3])?, 0, &mut y.tensor_mut([3])?)?;
/// assert_eq!(y.to_vec()?, [200, 300, 301]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn scan<T: Item, U: Item, const N: usize>(
    on: &impl AsStream,
    operator: impl Operator<T, U>,
    x: &TensorView<T, N>,
    axis: usize,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    scan_axis(on.as_stream(), operator, x, axis, y, true)
}

/// Like [`scan`], but each result leaves out the item at its own position.
pub fn exclusive_scan<T: Item, U: Item, const N: usize>(
    on: &impl AsStream,
    operator: impl Operator<T, U>,
    x: &TensorView<T, N>,
    axis: usize,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    scan_axis(on.as_stream(), operator, x, axis, y, false)
}

fn scan_axis<T: Item, U: Item, O: Operator<T, U>, const N: usize>(
    on: &Stream,
    operator: O,
    x: &TensorView<T, N>,
    axis: usize,
    y: &mut TensorViewMut<U, N>,
    inclusive: bool,
) -> Result<()> {
    let (op, device) = (if inclusive { "scan" } else { "exclusive_scan" }, on.device());
    check_along(op, &x.shape(), axis, &y.shape(), None)?;
    let (len, lanes, own) = (x.shape()[axis], device.subgroup_size(), usize::from(inclusive));
    if len > 0 {
        check_accepts(op, &operator, own)?;
        check_accepts(op, &operator, len - 1 + own)?;
    }
    let layouts = [Layout::of_output(op, y)?, Layout::of(x)].map(|it| it.with_last(axis));
    blocks(layouts, 1, 3).try_for_each(|[to, from]| {
        let (x, y) = (&from.view(x)?, &mut to.view_mut(y)?);
        let (lines, [outer, inner, _]) = (Lines::new(&device, x, lanes), x.shape());
        // Wider states would not fit the registers.
        if device.is_cuda() && lines.together && len > one_pass::TILE && size_of::<O::State>() <= 8
        {
            return one_pass::scan(on, operator, x, y, inclusive);
        }
        let (chunk, parts) = lines.cut(len, if device.is_cpu() { 1024 } else { 128 });
        let grid = lines.grid(x.shape(), parts);
        if parts == 1 {
            return scan_parts::launch(on, grid, operator, x, chunk, None, y, lines, inclusive);
        }

        let shape = [outer, inner, parts];
        let mut totals = on.zeros::<O::State>(outer * inner * parts)?;
        let mut starts = on.zeros::<O::State>(totals.len())?;
        let (totals, starts) = (&mut totals.tensor_mut(shape)?, &mut starts.tensor_mut(shape)?);
        total_parts::launch(on, grid, ToStates(operator, PhantomData), x, chunk, totals, lines)?;
        let states = ToStates(FromStates(operator, len, PhantomData), PhantomData::<U>);
        let few = Lines::new(&device, &totals.as_view(), lanes);
        scan_parts::launch(
            on,
            few.grid(shape, 1),
            states,
            totals,
            parts,
            None,
            starts,
            few,
            false,
        )?;
        scan_parts::launch(on, grid, operator, x, chunk, Some(starts), y, lines, inclusive)
    })
}

/// Takes a step of a team of one subgroup or one thread, in which each has the state of one item.
/// Gives the states before and after that item, and leaves in `carry` that after the last.
#[device]
fn advance<T, U, O: Operator<T, U>>(
    operator: O,
    team: Team,
    carry: &mut O::State,
    mut state: O::State,
) -> [O::State; 2] {
    let before = *carry;
    if team.size == 1 {
        *carry = operator.combine(before, state);
        return [before, *carry];
    }
    #[unroll]
    for level in 0..team.size.ilog2() {
        let earlier = subgroup::shuffle_up(state, 1 << level);
        state = if team.member >= 1 << level { operator.combine(earlier, state) } else { state };
    }
    *carry = operator.combine(before, subgroup::broadcast(state, team.size - 1));
    let after = operator.combine(before, state);
    let previous = subgroup::shuffle_up(after, 1);
    [if team.member == 0 { before } else { previous }, after]
}

/// Scans a part of a line on from `carry`, and gives `visit` each index and its two states.
#[device]
#[allow(clippy::too_many_arguments)]
fn scan_part<T: Item, U, O: Operator<T, U>>(
    operator: O,
    x: &Tensor<T, 3>,
    [i, j, part]: [usize; 3],
    chunk: usize,
    team: Team,
    ways: usize,
    carry: &mut O::State,
    mut visit: impl FnMut(usize, [O::State; 2]),
) {
    let own = part_of(x.shape()[2], chunk, part);
    let (first, len) = (own.start + team.member, own.end - own.start);
    let rounds = len / (ways * team.size);
    let mut items = local::<T>(ways);
    for round in 0..rounds {
        let index = |way| first + (round * ways + way) * team.size;
        #[unroll]
        for way in 0..ways {
            items[way] = x[[i, j, index(way)]];
        }
        #[unroll]
        for way in 0..ways {
            let state = operator.lift(items[way], index(way));
            visit(index(way), advance(operator, team, carry, state));
        }
    }
    for step in rounds * ways..len.div_ceil(team.size) {
        let index = first + step * team.size;
        let is_item = index < own.end;
        let state =
            if is_item { operator.lift(x[[i, j, index]], index) } else { operator.identity() };
        let states = advance(operator, team, carry, state);
        if is_item {
            visit(index, states);
        }
    }
}

#[kernel]
#[tune(ways = [4, 8, 2])]
fn total_parts<T: Item, S: Item, O: Operator<T, S, State = S>>(
    operator: O,
    x: &Tensor<T, 3>,
    chunk: usize,
    totals: &mut Tensor<S, 3>,
    #[comptime] lines: Lines,
) {
    let Some(own) = lines.own(x.shape(), totals.shape()[2]) else { return };
    let (team, mut total) = (lines.team(), operator.identity());
    scan_part(operator, x, own, chunk, team, ways, &mut total, |_, _| {});
    if team.member == 0 {
        totals[own] = total;
    }
}

#[kernel]
#[tune(ways = [4, 8, 2])]
fn scan_parts<T: Item, U: Item, S: Item, O: Operator<T, U, State = S>>(
    operator: O,
    x: &Tensor<T, 3>,
    chunk: usize,
    starts: Option<&Tensor<S, 3>>,
    y: &mut Tensor<U, 3>,
    #[comptime] lines: Lines,
    #[comptime] inclusive: bool,
) {
    let Some(own) = lines.own(x.shape(), x.shape()[2].div_ceil(chunk)) else { return };
    let mut carry = starts.map_or(operator.identity(), |starts| starts[own]);
    scan_part(operator, x, own, chunk, lines.team(), ways, &mut carry, |index, states| {
        let count = index + inclusive as usize;
        y[[own[0], own[1], index]] = operator.finish(states[inclusive as usize], count);
    });
}
