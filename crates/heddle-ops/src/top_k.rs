//! The first few items of each line, in sorted order.

use std::sync::atomic::Ordering::Relaxed;

use heddle::prelude::*;
use heddle::{AsStream, AtomicNumber, Result, TensorView, TensorViewMut};

use crate::element::{Element, Order, holds};
use crate::layout::{Layout, blocks, check_along, require};
use crate::team::{Scale, Team, group_size};

/// Gives the first `k` items that a stable sort along an axis would, and their indices along it.
///
/// `k` is the outputs' length along the axis. [`Order::Descending`] takes the greatest. One group
/// works on each line, so for one very long line [`sort_pairs`](crate::sort_pairs) can be faster.
///
/// ```
/// use heddle_ops::{Order, top_k};
///
/// let device = heddle::Device::best()?;
/// let x = device.upload(&[0.5f32, 3.0, -1.0, 2.0])?;
/// let (mut best, mut places) = (device.zeros(2)?, device.zeros::<u32>(2)?);
/// let (values, indices) = (&mut best.tensor_mut([2])?, &mut places.tensor_mut([2])?);
/// top_k(&device, Order::Descending, &x.tensor([4])?, 0, values, indices)?;
/// assert_eq!((best.to_vec()?, places.to_vec()?), (vec![3.0, 2.0], vec![1, 3]));
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn top_k<T: Element, I: Int, const N: usize>(
    on: &impl AsStream,
    order: Order,
    x: &TensorView<T, N>,
    axis: usize,
    values: &mut TensorViewMut<T, N>,
    indices: &mut TensorViewMut<I, N>,
) -> Result<()> {
    let (on, op, shape, wanted) = (on.as_stream(), "top_k", x.shape(), values.shape());
    check_along(op, &shape, axis, &wanted, wanted.get(axis).copied())?;
    let (len, k, given, name) =
        (shape[axis], wanted[axis], indices.shape(), std::any::type_name::<I>());
    require!(
        k <= len,
        "{op}: an input of shape {shape:?} has too few items for the shape {wanted:?}"
    );
    require!(
        given == wanted,
        "{op}: indices of shape {given:?} do not match values of shape {wanted:?}"
    );
    require!(holds::<I>(len.saturating_sub(1)), "{op}: a `{name}` cannot index {len} items");

    let threads = group_size(&on.device(), len, 8);
    let layouts = [Layout::of_output(op, values)?, Layout::of_output(op, indices)?, Layout::of(x)];
    blocks(layouts.map(|it| it.with_last(axis)), 1, 3).try_for_each(|[to, places, from]| {
        let (x, values, indices) =
            (&from.view(x)?, &mut to.view_mut(values)?, &mut places.view_mut(indices)?);
        let [outer, inner, _] = x.shape();
        let (kernel, grid) =
            (select::pin(), |team: Scale| Grid::groups(outer * inner, team.of(threads)));
        // Not every device has atomics of 64 bits.
        if holds::<u32>(len) {
            kernel.launch_with(on, |it| grid(it.team), x, k as u32, values, indices, order)
        } else {
            kernel.launch_with(on, |it| grid(it.team), x, k as u64, values, indices, order)
        }
    })
}

/// Finds the `wanted`th least of the keys that there are for `0..len`, a byte at a time from the
/// highest. Gives it, how many of the wanted ones equal it, and how many do in all.
#[device]
fn nth_key<K: Unsigned, C: AtomicNumber + Int>(
    len: usize,
    mut wanted: C,
    counts: &[Atomic<C>],
    key: impl Fn(usize) -> Option<K>,
) -> (K, C, C) {
    let (team, mut found, mut equal) = (Team::group(), K::ZERO, C::ZERO);
    for byte in (0..K::BITS / 8).rev() {
        team.sweep(0..256, 1, |_, _, digit| counts[digit].store(C::ZERO, Relaxed));
        group::sync();
        team.sweep(0..len, 1, |_, _, index| {
            if let Some(key) = key(index) {
                let digit = ((key ^ found) >> (8 * byte)).cast::<u64>();
                if digit < 256 {
                    counts[digit as usize].fetch_add(C::ONE, Relaxed);
                }
            }
        });
        group::sync();
        let mut digit = 0;
        equal = counts[0].load(Relaxed);
        while equal < wanted {
            (wanted, digit) = (wanted - equal, digit + 1);
            equal = counts[digit].load(Relaxed);
        }
        found |= digit.cast::<K>() << (8 * byte);
        group::sync();
    }
    (found, wanted, equal)
}

/// Sorts `len` items by a bitonic network. All its comparisons face one way, so those with an item
/// past the end can be left out.
#[device]
fn sort_network(len: usize, mut put_in_order: impl FnMut(usize, usize)) {
    let size = len.next_power_of_two();
    for stage in 0..size.ilog2() {
        for level in (0..=stage).rev() {
            group::sync();
            let distance = 1usize << level;
            Team::group().sweep(0..size / 2, 1, |_, _, pair| {
                let low = (pair >> level << (level + 1)) | (pair & (distance - 1));
                let high = low ^ if level == stage { 2 * distance - 1 } else { distance };
                if high < len {
                    put_in_order(low, high);
                }
            });
        }
    }
}

#[kernel]
#[tune(team: Scale = [Scale::Same, Scale::Double])]
fn select<T: Element, I: Int, C: AtomicNumber + Unsigned>(
    x: &Tensor<T, 3>,
    k: C,
    values: &mut Tensor<T, 3>,
    indices: &mut Tensor<I, 3>,
    #[comptime] order: Order,
) {
    let [_, inner, len] = x.shape();
    let at = |index| [group::index() / inner, group::index() % inner, index];
    let key = |index| order.key(x[at(index)]);
    let (counts, taken) = (shared::<Atomic<C>>(256), shared::<Atomic<C>>(1));
    if thread::local_index() == 0 {
        taken[0].store(C::ZERO, Relaxed);
    }

    let (last_key, ties, equal) = nth_key(len, k, &counts, |index| Some(key(index)));
    let mut last_index = len;
    if group::any(ties < equal) {
        let tied = |index| (key(index) == last_key).then_some(index.cast::<C>());
        last_index = nth_key(len, ties, &counts, tied).0.cast();
    }
    Team::group().sweep(0..len, 1, |_, _, index| {
        let own = key(index);
        if own < last_key || own == last_key && index <= last_index {
            let slot = at(taken[0].fetch_add(C::ONE, Relaxed).cast());
            (values[slot], indices[slot]) = (x[at(index)], index.cast());
        }
    });

    sort_network(k.cast(), |low, high| {
        let [first, second] = [low, high].map(|slot| (values[at(slot)], indices[at(slot)]));
        let [a, b] = [order.key(first.0), order.key(second.0)];
        if a > b || a == b && first.1 > second.1 {
            (values[at(low)], indices[at(low)]) = second;
            (values[at(high)], indices[at(high)]) = first;
        }
    });
}
