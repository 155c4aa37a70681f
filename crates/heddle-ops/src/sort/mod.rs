//! A stable radix sort, a byte at a time from the lowest.
//!
//! A pass counts each part's digits, scans the counts, and moves each part's items to their places.

mod scatter;

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::copy::copy;
use crate::element::{Element, Order};
use crate::layout::{Layout, require};
use crate::map::Item;
use crate::operators::Sum;
use crate::scan::exclusive_scan;
use crate::team::{Team, enough_groups, group_size, part_of};

const DIGITS: usize = 256;

/// Sorts `keys` in place. Equal keys keep their order.
pub fn sort<K: Element>(
    on: &impl AsStream,
    order: Order,
    keys: &mut TensorViewMut<K, 1>,
) -> Result<()> {
    sort_by_bytes::<K, K>(on.as_stream(), order, keys, None)
}

/// Sorts `keys` in place, and moves each of `values` with its key. Equal keys keep their order.
///
/// ```
/// use heddle_ops::{Order, sort_pairs};
///
/// let device = heddle::Device::best()?;
/// let (mut keys, mut values) = (device.upload(&[7u8, 2, 7])?, device.upload(&[0, 1, 2])?);
/// let order = Order::Descending;
/// sort_pairs(&device, order, &mut keys.tensor_mut([3])?, &mut values.tensor_mut([3])?)?;
/// assert_eq!((keys.to_vec()?, values.to_vec()?), (vec![7, 7, 2], vec![0, 2, 1]));
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn sort_pairs<K: Element, V: Item>(
    on: &impl AsStream,
    order: Order,
    keys: &mut TensorViewMut<K, 1>,
    values: &mut TensorViewMut<V, 1>,
) -> Result<()> {
    require!(
        keys.shape() == values.shape(),
        "sort: keys of shape {:?} do not match values of shape {:?}",
        keys.shape(),
        values.shape()
    );
    Layout::of_output("sort", values)?;
    sort_by_bytes(on.as_stream(), order, keys, Some(values.reborrow()))
}

/// Keys, and perhaps values.
type Side<'a, K, V> = (TensorViewMut<'a, K, 1>, Option<TensorViewMut<'a, V, 1>>);

fn sort_by_bytes<K: Element, V: Item>(
    on: &Stream,
    order: Order,
    keys: &mut TensorViewMut<K, 1>,
    mut values: Option<TensorViewMut<V, 1>>,
) -> Result<()> {
    Layout::of_output("sort", keys)?;
    let (device, [len]) = (on.device(), keys.shape());
    if len < 2 {
        return Ok(());
    }
    let most = enough_groups(&device) * if device.is_cpu() { 4 } else { 16 };
    let chunk = len.div_ceil(most).min(1 << 31).next_multiple_of(4096);
    let (parts, threads) = (len.div_ceil(chunk), group_size(&device, chunk, 1));
    let (mut counts, mut starts) = (on.zeros::<u32>(DIGITS * parts)?, on.zeros(DIGITS * parts)?);
    let mut spare_keys = on.zeros::<K>(len)?;
    let mut spare_values = values.as_ref().map(|_| on.zeros::<V>(len)).transpose()?;

    let mut from: Side<K, V> = (keys.reborrow(), values.as_mut().map(TensorViewMut::reborrow));
    let spare_values = spare_values.as_mut().map(|it| it.tensor_mut([len])).transpose()?;
    let mut to: Side<K, V> = (spare_keys.tensor_mut([len])?, spare_values);
    for byte in 0..size_of::<K>() as u32 {
        let (digit, all) = (Digit { shift: 8 * byte }, [DIGITS * parts]);
        count_digits::launch(
            on,
            Grid::groups(parts, threads),
            &from.0,
            digit,
            chunk,
            &mut counts,
            order,
        )?;
        exclusive_scan(on, Sum, &counts.tensor(all)?, 0, &mut starts.tensor_mut(all)?)?;
        scatter::scatter(on, &from, (order, digit), chunk, &starts, &mut to)?;
        (from, to) = (to, from);
    }
    if size_of::<K>() % 2 == 1 {
        copy(on, &from.0.as_view(), &mut to.0)?;
        let values: Option<(TensorView<V, 1>, _)> =
            from.1.as_ref().map(TensorViewMut::as_view).zip(to.1.as_mut());
        values.map_or(Ok(()), |(from, to)| copy(on, &from, to))?;
    }
    Ok(())
}

/// One byte of the keys.
#[device]
#[derive(Clone, Copy)]
struct Digit {
    shift: u32,
}

#[device]
impl Digit {
    fn of<K: Element>(self, order: Order, item: K) -> usize {
        ((order.key(item) >> self.shift).cast::<u32>() & 0xFF) as usize
    }
}

/// `counts` is by digit and then part, so that its scan gives where each part's digits go.
#[kernel]
#[tune(ways = [4, 8, 1])]
fn count_digits<K: Element>(
    keys: &Tensor<K, 1>,
    digit: Digit,
    chunk: usize,
    counts: &mut [u32],
    #[comptime] order: Order,
) {
    let (team, own) = (Team::group(), shared::<Atomic<u32>>(DIGITS));
    team.sweep(0..DIGITS, 1, |_, _, digit| own[digit].store(0, Ordering::Relaxed));
    group::sync();
    team.sweep(part_of(keys.len(), chunk, group::index()), ways, |_, _, index| {
        own[digit.of(order, keys[[index]])].fetch_add(1, Ordering::Relaxed);
    });
    group::sync();
    team.sweep(0..DIGITS, 1, |_, _, digit| {
        counts[digit * group::count() + group::index()] = own[digit].load(Ordering::Relaxed);
    });
}
