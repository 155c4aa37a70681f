//! Reductions along an axis.

use std::marker::PhantomData;

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::layout::{Layout, blocks, check_along};
use crate::lines::Lines;
use crate::map::Item;
use crate::operators::Operator;
use crate::runs::{RUN, has_runs, in_runs};
use crate::stages::{FromStates, OfRuns, ToStates, check_accepts};
use crate::team::{accumulators, fold_group, fold_ways, group_size, part_of};

/// Reduces `x` along an axis. `y` has the shape of `x`, but for a length of 1 there.
///
/// Items are combined in an order that follows from the device, the layout and the tuned values, so
/// the result is the same from run to run.
///
/// ```
/// use heddle_ops::{ArgMax, reduce};
///
/// let device = heddle::Device::best()?;
/// let (x, mut best) = (device.upload(&[1, 7, 3, 9, 2, 9])?, device.zeros::<u32>(2)?);
/// reduce(&device, ArgMax, &x.tensor([2, 3])?, 1, &mut best.tensor_mut([2, 1])?)?;
/// assert_eq!(best.to_vec()?, [1, 0]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn reduce<T: Item, U: Item, const N: usize>(
    on: &impl AsStream,
    operator: impl Operator<T, U>,
    x: &TensorView<T, N>,
    axis: usize,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    let (on, op) = (on.as_stream(), "reduce");
    check_along(op, &x.shape(), axis, &y.shape(), Some(1))?;
    check_accepts(op, &operator, x.shape()[axis])?;
    let layouts = [Layout::of_output(op, y)?, Layout::of(x)].map(|it| it.with_last(axis));
    blocks(layouts, 1, 3).try_for_each(|[to, from]| {
        let (x, y) = (&from.view(x)?, &mut to.view_mut(y)?);
        if has_runs(&on.device(), x) {
            reduce_lines(on, OfRuns(operator), &in_runs::<T, [T; RUN], 3>(x)?, y)
        } else {
            reduce_lines(on, operator, x, y)
        }
    })
}

fn reduce_lines<T: Item, U: Item, O: Operator<T, U>>(
    on: &Stream,
    operator: O,
    x: &TensorView<T, 3>,
    y: &mut TensorViewMut<U, 3>,
) -> Result<()> {
    let [outer, inner, len] = x.shape();
    let (chunk, parts) = plan(on, x).cut(len, if on.device().is_cpu() { 1024 } else { 64 });
    if parts == 1 {
        return stage(on, operator, x, len, y);
    }
    let mut states = on.zeros::<O::State>(outer * inner * parts)?;
    let mut states = states.tensor_mut([outer, inner, parts])?;
    stage(on, ToStates(operator, PhantomData), x, chunk, &mut states)?;
    stage(on, FromStates(operator, len, PhantomData), &states.as_view(), parts, y)
}

fn plan<T: Item>(on: &Stream, x: &TensorView<T, 3>) -> Lines {
    let device = on.device();
    Lines::new(&device, x, group_size(&device, x.shape()[2], 8))
}

fn stage<T: Item, U: Item>(
    on: &Stream,
    operator: impl Operator<T, U>,
    x: &TensorView<T, 3>,
    chunk: usize,
    y: &mut TensorViewMut<U, 3>,
) -> Result<()> {
    let lines = plan(on, x);
    reduce_parts::launch(on, lines.grid(x.shape(), y.shape()[2]), operator, x, chunk, y, lines)
}

/// Gives an item of `y` for each `chunk` items of a line.
#[kernel]
#[tune(ways = [4, 8, 2])]
fn reduce_parts<T: Item, U: Item, O: Operator<T, U>>(
    operator: O,
    x: &Tensor<T, 3>,
    chunk: usize,
    y: &mut Tensor<U, 3>,
    #[comptime] lines: Lines,
) {
    let Some([i, j, part]) = lines.own(x.shape(), y.shape()[2]) else { return };
    let (team, len) = (lines.team(), x.shape()[2]);
    let combine = |first, second| operator.combine(first, second);
    let mut states = accumulators(ways, operator.identity());
    team.sweep(part_of(len, chunk, part), ways, |_, way, index| {
        states[way] = combine(states[way], operator.lift(x[[i, j, index]], index));
    });
    let own = fold_ways(&states, &combine);
    let total = if lines.together { fold_group(own, &combine) } else { own };
    if team.member == 0 {
        y[[i, j, part]] = operator.finish(total, len);
    }
}
