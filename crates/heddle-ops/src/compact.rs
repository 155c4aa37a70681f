//! Stream compaction.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::copy::cast;
use crate::element::holds;
use crate::layout::{Layout, require};
use crate::map::{Function, Item};
use crate::operators::Sum;
use crate::scan::exclusive_scan;
use crate::team::{Team, fold_subgroup, part_of};

/// Copies to the front of `y`, in order, the items of `x` whose keys pass `keep`, and sets the one
/// item of `count` to their number.
///
/// The keys may be a mask, or `x` itself. The rest of `y` stays as it was, and a `y` that is too
/// short is a fault.
///
/// ```
/// use heddle::prelude::*;
/// use heddle_ops::{Function, compact};
///
/// #[device]
/// #[derive(Clone, Copy)]
/// struct Above(i32);
///
/// #[device]
/// impl Function<i32, bool> for Above {
///     fn apply(&self, key: i32) -> bool {
///         key > self.0
///     }
/// }
///
/// let device = Device::best()?;
/// let (x, mut y) = (device.upload(&[5, -1, 2])?, device.zeros(3)?);
/// let (x, mut count) = (x.tensor([3])?, device.zeros::<u32>(1)?);
/// compact(&device, Above(0), &x, &x, &mut y.tensor_mut([3])?, &mut count.tensor_mut([1])?)?;
/// assert_eq!((y.to_vec()?, count.to_vec()?), (vec![5, 2, 0], vec![2]));
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn compact<K: Item, T: Item, C: Int>(
    on: &impl AsStream,
    keep: impl Function<K, bool>,
    keys: &TensorView<K, 1>,
    x: &TensorView<T, 1>,
    y: &mut TensorViewMut<T, 1>,
    count: &mut TensorViewMut<C, 1>,
) -> Result<()> {
    let (on, [len], name) = (on.as_stream(), x.shape(), std::any::type_name::<C>());
    let (given, counts) = (keys.shape(), count.shape());
    require!(
        given == [len],
        "compact: keys of shape {given:?} do not match items of shape [{len}]"
    );
    require!(counts == [1], "compact: the count must have the shape [1], and not {counts:?}");
    require!(holds::<C>(len), "compact: a `{name}` cannot count {len} items");
    Layout::of_output("compact", y)?;

    let lanes = on.device().subgroup_size();
    let chunk = len.div_ceil(8192).max(1).next_multiple_of(lanes * 64);
    let parts = len.div_ceil(chunk);
    // One more than there are parts, so that the last start is the total.
    let (mut counts, mut starts) = (on.zeros::<usize>(parts + 1)?, on.zeros::<usize>(parts + 1)?);
    let grid = Grid::groups(parts, lanes);
    count_kept::launch(on, grid, keep, keys, chunk, &mut counts)?;
    exclusive_scan(on, Sum, &counts.tensor([parts + 1])?, 0, &mut starts.tensor_mut([parts + 1])?)?;
    move_kept::launch(on, grid, keep, keys, chunk, &starts, x, y)?;
    cast(on, &starts.view(parts..)?.tensor([1])?, count)
}

#[kernel]
#[tune(ways = [4, 8, 1])]
fn count_kept<K: Item, F: Function<K, bool>>(
    keep: F,
    keys: &Tensor<K, 1>,
    chunk: usize,
    counts: &mut [usize],
) {
    let (own, mut count) = (part_of(keys.len(), chunk, group::index()), 0u32);
    Team::group().sweep(own, ways, |_, _, index| count += keep.apply(keys[[index]]) as u32);
    let total = fold_subgroup(count as usize, &|a, b| a + b);
    if subgroup::lane() == 0 {
        counts[group::index()] = total;
    }
}

#[kernel]
fn move_kept<K: Item, T: Item, F: Function<K, bool>>(
    keep: F,
    keys: &Tensor<K, 1>,
    chunk: usize,
    starts: &[usize],
    x: &Tensor<T, 1>,
    y: &mut Tensor<T, 1>,
) {
    let (own, mut next) = (part_of(keys.len(), chunk, group::index()), starts[group::index()]);
    for step in 0..(own.end - own.start).div_ceil(subgroup::size()) {
        let index = own.start + step * subgroup::size() + subgroup::lane();
        let is_kept = index < own.end && keep.apply(keys[[index]]);
        let kept = subgroup::ballot(is_kept);
        if is_kept {
            y[[next + (kept & ((1 << subgroup::lane()) - 1)).count_ones() as usize]] = x[[index]];
        }
        next += kept.count_ones() as usize;
    }
}
