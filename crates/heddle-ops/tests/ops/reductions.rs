//! Reductions and scans.

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

pub fn reduced<T: Item, U: Item, const N: usize>(
    device: &Device,
    operator: impl Operator<T, U>,
    x: &Stored<T, N>,
    axis: usize,
) -> Result<Stored<U, N>> {
    let mut shape = x.shape;
    shape[axis] = 1;
    let mut y = Stored::output(device, shape, Dense)?;
    reduce(device, operator, &x.view(), axis, &mut y.view_mut())?;
    Ok(y)
}

#[test]
fn sums_along_each_axis() {
    on_each_device(|device| {
        let long = [([1, 1, 70_001], 2), ([1, 1, 70_004], 2), ([1, 1301, 37], 1), ([2, 50, 4], 2)]
            .map(|(shape, axis)| (shape, Dense, axis));
        let gappy = [0, 1, 2].map(|axis| ([3, 41, 5], Gappy, axis));
        let gappy = gappy.into_iter().chain([([2, 3, 132], Shifted, 2)]);
        let small = [[1, 1, 1], [2, 1, 0], [0, 2, 3]].map(|shape| (shape, Gappy, 2));
        for (shape, how, axis) in long.into_iter().chain(gappy).chain(small) {
            let x = Stored::<f32, 3>::random(device, shape, how, 1)?;
            let sums = reduced::<_, f32, 3>(device, Sum, &x, axis)?;
            sums.assert_near(|at| sum_of::<f32>(x.line(at, axis).into_iter().map(f64::from)))?;
            assert_eq!(sums.read()?, reduced::<_, f32, 3>(device, Sum, &x, axis)?.read()?);
        }
        Ok(())
    });
}

#[test]
fn narrow_items_are_summed_in_a_wide_type() {
    on_each_device(|device| {
        let x = Stored::new(device, [40_012], Dense, |[i]| bf16::from_f32((i % 7) as f32))?;
        let mean = x.items.iter().map(|x| x.to_f64()).sum::<f64>() / 40_012.0;
        reduced::<_, bf16, 1>(device, Mean, &x, 0)?.assert_near(|_| (mean, 0.0))?;
        let none = Stored::<bf16, 1>::of(device, [0], &[])?;
        reduced::<_, bf16, 1>(device, Mean, &none, 0)?.assert_near(|_| (f64::NAN, 0.0))?;
        let bytes = Stored::new(device, [29], Dense, |[i]| 1 + (i % 4) as u8)?;
        reduced(device, Product, &bytes, 0)?.assert_is(|_| 24u64.pow(7))
    });
}

#[test]
fn extremes_are_found_before_they_are_cast() -> Result<()> {
    let device = Device::open("check")?;
    let (x, mut y) = (device.upload(&[-1, 5, 2])?, device.zeros::<u32>(1)?);
    reduce(&device, Max, &x.tensor([3])?, 0, &mut y.tensor_mut([1])?)?;
    assert_eq!(y.to_vec()?, [5]);
    Ok(())
}

#[test]
fn extremes_take_the_first_and_heed_nan() {
    on_each_device(|device| {
        let x = Stored::new(device, [4, 53], Dense, |at| match at {
            [0, 17 | 49] => f32::NAN,
            [1, 3 | 40] => f32::INFINITY,
            [1, 9 | 10] | [2, _] => f32::NEG_INFINITY,
            [3, i] => [-0.0, 0.0][i % 2],
            [_, i] => i as f32,
        })?;
        let exactly = |items: [f64; 4]| move |[i, _]: [usize; 2]| (items[i], 0.0);
        let (nan, infinity) = (f64::NAN, f64::INFINITY);
        reduced::<_, f32, 2>(device, Max, &x, 1)?
            .assert_near(exactly([nan, infinity, -infinity, 0.0]))?;
        reduced::<_, f32, 2>(device, Min, &x, 1)?
            .assert_near(exactly([nan, -infinity, -infinity, 0.0]))?;
        reduced::<_, f32, 2>(device, Sum, &x, 1)?
            .assert_near(exactly([nan, nan, -infinity, 0.0]))?;
        assert_eq!(reduced::<_, u32, 2>(device, ArgMax, &x, 1)?.read()?, [17, 3, 0, 0]);
        assert_eq!(reduced::<_, u32, 2>(device, ArgMin, &x, 1)?.read()?, [17, 9, 0, 0]);

        let long = Stored::new(device, [70_004], Dense, |[i]| -((i % 69_000) as i32 - 1001).abs())?;
        reduced(device, ArgMax, &long, 0)?.assert_is(|_| 1001i64)
    });
}

/// Composes functions `a * x + b`, which do not commute, and applies the result to 1.
#[device]
#[derive(Clone, Copy)]
struct Recurrence;

#[device]
impl Operator<u32, u32> for Recurrence {
    type State = [u32; 2];

    fn identity(&self) -> [u32; 2] {
        [1, 0]
    }

    fn lift(&self, item: u32, index: usize) -> [u32; 2] {
        [item | 1, index as u32]
    }

    fn combine(&self, [a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
        [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
    }

    fn finish(&self, [a, b]: [u32; 2], count: usize) -> u32 {
        a.wrapping_add(b) ^ count as u32
    }
}

pub fn check_recurrence(
    device: &Device,
    shape: [usize; 2],
    how: Arrangement<2>,
    axis: usize,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let x = Stored::new(device, shape, how, |_| random.u32(..))?;
    let mut y = Stored::output(device, shape, how)?;
    scan(device, Recurrence, &x.view(), axis, &mut y.view_mut())?;
    let mut values = vec![1u32; shape[1 - axis]];
    y.assert_is(|at| {
        let value = &mut values[at[1 - axis]];
        *value = value.wrapping_mul(x.at(at) | 1).wrapping_add(at[axis] as u32);
        *value ^ (at[axis] as u32 + 1)
    })
}

#[test]
fn scans_keep_their_order() {
    on_each_device(|device| {
        check_recurrence(device, [2, 17_011], Dense, 1)?;
        check_recurrence(device, [1103, 37], Dense, 0)?;
        [[3, 41], [1, 1], [3, 0]]
            .into_iter()
            .try_for_each(|it| check_recurrence(device, it, Gappy, 1))
    });
}

/// The longer line has more than one run of tiles.
#[test]
fn scans_in_one_pass() {
    on_cuda(|device| {
        check_recurrence(device, [3, 8209], Dense, 1)?;
        check_recurrence(device, [1, 258 * 4096 + 7], Dense, 1)?;
        let x = Stored::new(device, [8209], Gappy, |[i]| (i % 2) as u8)?;
        let mut y = Stored::output(device, [8209], Gappy)?;
        exclusive_scan(device, Sum, &x.view(), 0, &mut y.view_mut())?;
        y.assert_is(|[i]| i as u32 / 2)
    });
}

#[test]
fn an_exclusive_sum_passes_on_infinity_and_nan() {
    on_each_device(|device| {
        let x = Stored::new(device, [211], Dense, |[i]| match i {
            150 => f32::INFINITY,
            200 => f32::NAN,
            _ => (i as f32).sin(),
        })?;
        let mut y = Stored::<f32, 1>::output(device, [211], Dense)?;
        exclusive_scan(device, Sum, &x.view(), 0, &mut y.view_mut())?;
        y.assert_near(|[i]| sum_of::<f32>(x.items[..i].iter().map(|&x| x.into())))
    });
}
