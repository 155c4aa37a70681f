//! Sorting, top-k, compaction and histograms.

use std::cmp::Ordering;

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

/// The indices of a stable sort.
fn ranking<T: Number>(items: &[T], order: Order) -> Vec<usize> {
    let is_nan = |x: T| x.partial_cmp(&x).is_none();
    let compare = |a: T, b: T| a.partial_cmp(&b).unwrap_or(is_nan(a).cmp(&is_nan(b)));
    let turn = |it: Ordering| if order == Order::Ascending { it } else { it.reverse() };
    let mut indices = Vec::from_iter(0..items.len());
    indices.sort_by(|&a, &b| turn(compare(items[a], items[b])));
    indices
}

/// Many ties, and every kind of special value.
fn awkward(random: &mut fastrand::Rng) -> f32 {
    let special = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1e-40, -1e-40];
    special.get(random.usize(..200)).copied().unwrap_or(random.i32(-60..60) as f32 / 7.0)
}

fn check_pairs<K: Element>(
    device: &Device,
    mut keys: Stored<K, 1>,
    how: Arrangement<1>,
    order: Order,
) -> Result<()> {
    let mut values = Stored::new(device, keys.shape, how, |[i]| i as u32)?;
    sort_pairs(device, order, &mut keys.view_mut(), &mut values.view_mut())?;
    let ranking = ranking(&keys.items, order);
    values.assert_is(|[i]| ranking[i] as u32)?;
    keys.assert_is(|[i]| keys.items[ranking[i]])
}

#[test]
fn pairs_sort_stably() {
    on_each_device(|device| {
        let mut random = fastrand::Rng::with_seed(1);
        for len in [0, 1, 2, 4513] {
            let keys = Stored::new(device, [len], Dense, |_| awkward(&mut random))?;
            check_pairs(device, keys, Dense, Order::Descending)?;
        }
        check_pairs(
            device,
            Stored::new(device, [331], Gappy, |_| random.i8(..))?,
            Gappy,
            Order::Ascending,
        )
    });
}

/// A CPU's parts have several tiles only at this size, which is too slow for the checker.
#[test]
fn a_long_sort() -> Result<()> {
    let (device, mut random) = (Device::open("cpu")?, fastrand::Rng::with_seed(6));
    let keys = Stored::new(&device, [600_011], Gappy, |_| random.i8(..))?;
    check_pairs(&device, keys, Gappy, Order::Ascending)
}

#[test]
fn wide_keys_sort_alone() {
    on_each_device(|device| {
        let mut random = fastrand::Rng::with_seed(2);
        let mut keys = Stored::new(device, [257], Dense, |_| random.i64(..) >> random.u32(..64))?;
        sort(device, Order::Ascending, &mut keys.view_mut())?;
        keys.items.sort();
        keys.assert_is(|at| keys.at(at))
    });
}

#[test]
fn top_k_is_the_start_of_a_stable_sort() {
    on_each_device(|device| {
        let mut random = fastrand::Rng::with_seed(3);
        let greatest = [1, 50, 0].map(|k| ([2, 1031], Dense, 1, k, Order::Descending));
        let least = [([37, 3], 37), ([37, 3], 5), ([1, 1], 1)]
            .map(|(shape, k)| (shape, Gappy, 0, k, Order::Ascending));
        for (mut shape, how, axis, k, order) in greatest.into_iter().chain(least) {
            let x = Stored::new(device, shape, how, |_| awkward(&mut random))?;
            shape[axis] = k;
            let (mut values, mut indices) =
                (Stored::output(device, shape, how)?, Stored::output(device, shape, how)?);
            top_k(device, order, &x.view(), axis, &mut values.view_mut(), &mut indices.view_mut())?;
            let index = |at: [usize; 2]| ranking(&x.line(at, axis), order)[at[axis]];
            indices.assert_is(|at| index(at) as u32)?;
            values.assert_is(|at| x.line(at, axis)[index(at)])?;
        }
        Ok(())
    });
}

#[device]
#[derive(Clone, Copy)]
struct Above(f32);

#[device]
impl Function<f32, bool> for Above {
    fn apply(&self, x: f32) -> bool {
        x > self.0
    }
}

#[test]
fn compaction_keeps_the_order() {
    on_each_device(|device| {
        let mut random = fastrand::Rng::with_seed(4);
        for (len, limit) in [(0, 0.5), (1, -99.0), (4513, 0.5), (67, f32::INFINITY)] {
            let keys = Stored::new(device, [len], Gappy, |_| awkward(&mut random))?;
            let x = Stored::new(device, [len], Dense, |[i]| i as i32)?;
            let (mut y, mut count) =
                (Stored::output(device, [len], Gappy)?, Stored::output(device, [1], Dense)?);
            compact(
                device,
                Above(limit),
                &keys.view(),
                &x.view(),
                &mut y.view_mut(),
                &mut count.view_mut(),
            )?;
            let kept = Vec::from_iter((0..len).filter(|&i| keys.items[i] > limit));
            count.assert_is(|_| kept.len() as u32)?;
            y.assert_is(|[i]| kept.get(i).map_or(-1, |&index| index as i32))?;
        }
        Ok(())
    });
}

#[test]
fn histograms_of_few_and_many_bins() {
    on_each_device(|device| {
        let mut random = fastrand::Rng::with_seed(5);
        for shape in [[3, 1031], [1, 1], [0, 4]] {
            let special = [f32::NAN, f32::INFINITY, -4.0, 4.0];
            let item = |_| {
                special
                    .get(random.usize(..30))
                    .copied()
                    .unwrap_or(random.i32(-80..80) as f32 / 16.0)
            };
            let (x, mut counts) =
                (Stored::new(device, shape, Gappy, item)?, Stored::output(device, [16], Gappy)?);
            histogram(device, EvenBins::new(-4.0, 4.0, 16)?, &x.view(), &mut counts.view_mut())?;
            counts.assert_is(|[bin]| {
                let low = bin as f32 / 2.0 - 4.0;
                x.items
                    .iter()
                    .filter(|&x| (low..low + 0.5).contains(x) || bin == 15 && *x == 4.0)
                    .count() as u32
            })?;
        }
        let x = Stored::new(device, [2003], Dense, |_| random.i16(-9..3100))?;
        let mut counts = Stored::output(device, [3001], Dense)?;
        histogram(device, Cast, &x.view(), &mut counts.view_mut())?;
        counts.assert_is(|[bin]| x.items.iter().filter(|&&x| x == bin as i16).count() as u32)
    });
}
