//! Softmax and the norms.

use std::collections::HashMap;

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

/// Compares `y` with a function of each line of `x`, which is given an error relative to each item.
fn assert_lines<T: Real>(
    x: &Stored<T, 2>,
    y: &Stored<T, 2>,
    axis: usize,
    line: impl Fn(Vec<f64>) -> Vec<(f64, f64)>,
) -> Result<()> {
    let mut lines = HashMap::new();
    y.assert_near(|at| {
        let own = || line(x.line(at, axis).into_iter().map(T::to_f64).collect());
        lines.entry(at[1 - axis]).or_insert_with(own)[at[axis]]
    })
}

pub fn check_softmax<T: Real>(
    device: &Device,
    x: &Stored<T, 2>,
    how: Arrangement<2>,
    axis: usize,
) -> Result<()> {
    let mut y = Stored::output(device, x.shape, how)?;
    softmax(device, &x.view(), axis, &mut y.view_mut())?;
    assert_lines(x, &y, axis, |line| {
        let peak = line.iter().fold(f64::NEG_INFINITY, |peak, &x| peak.max(x));
        let total: f64 = line.iter().map(|x| (x - peak).exp()).sum();
        line.iter().map(|x| (x - peak).exp() / total).map(|y| (y, y * 2.0 * slack::<T>())).collect()
    })
}

#[test]
fn softmax_of_any_length() {
    on_each_device(|device| {
        let dense = [[3, 1031], [1, 70_001], [2, 512], [131, 3]].map(|it| (it, Dense, 1));
        let gappy = [([13, 5], 0), ([1, 1], 1), ([2, 0], 1)].map(|(it, axis)| (it, Gappy, axis));
        for (shape, how, axis) in dense.into_iter().chain(gappy) {
            check_softmax::<f32>(device, &Stored::random(device, shape, how, 1)?, how, axis)?;
        }
        check_softmax::<bf16>(device, &Stored::random(device, [2, 260], Shifted, 2)?, Shifted, 1)
    });
}

#[test]
fn softmax_of_huge_items_infinities_and_nan() {
    on_each_device(|device| {
        let x = Stored::new(device, [5, 13], Gappy, |at| match at {
            [0, 3] => f32::NAN,
            [1, 12] => f32::INFINITY,
            [2, 0..4] | [3, _] => f32::NEG_INFINITY,
            [_, i] => 1e4 + i as f32 / 4.0,
        })?;
        check_softmax(device, &x, Gappy, 1)
    });
}

pub fn check_norm<T: Real>(
    device: &Device,
    x: &Stored<T, 2>,
    axis: usize,
    is_layer: bool,
) -> Result<()> {
    let len = x.shape[axis];
    let [weight, bias] = [3, 4].map(|seed| Stored::<T, 1>::random(device, [len], Dense, seed));
    let (weight, bias, mut y) = (weight?, bias?, Stored::output(device, x.shape, Dense)?);
    let norm = if is_layer { Norm::layer(1e-3).bias(&bias.view()) } else { Norm::rms(1e-3) };
    norm.weight(&weight.view()).launch(device, &x.view(), axis, &mut y.view_mut())?;
    assert_lines(x, &y, axis, |line| {
        let mean = if is_layer { line.iter().sum::<f64>() / len as f64 } else { 0.0 };
        let variance = line.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
        let item = |i: usize| {
            let factor = weight.items[i].to_f64() / (variance + 1e-3).sqrt();
            let bias = if is_layer { bias.items[i].to_f64() } else { 0.0 };
            sum_of::<T>([line[i] * factor, -mean * factor, bias, 0.1, -0.1])
        };
        (0..len).map(item).collect()
    })
}

#[test]
fn norms_of_any_length() {
    on_each_device(|device| {
        let dense = [[3, 769], [3, 768], [1, 70_004]].map(|it| (it, Dense, 1));
        for (shape, how, axis) in
            dense.into_iter().chain([[1, 41], [0, 5]].map(|it| (it, Gappy, 0)))
        {
            check_norm::<f32>(device, &Stored::random(device, shape, how, 1)?, axis, true)?;
        }
        check_norm::<f16>(device, &Stored::random(device, [67, 3], Gappy, 2)?, 0, false)?;
        if has_f64(device) {
            check_norm::<f64>(device, &Stored::random(device, [2, 67], Dense, 2)?, 1, false)?;
        }
        Ok(())
    });
}

#[test]
fn a_large_mean_does_not_swamp_the_variance() {
    on_each_device(|device| {
        let x = Stored::new(device, [3, 769], Dense, |at| match at {
            [1, 5] => f32::NAN,
            [2, 768] => f32::INFINITY,
            [_, i] => 1e4 + (i % 3) as f32,
        })?;
        check_norm(device, &x, 1, true)
    });
}

/// One running sum for each lane would be off by a part in a hundred.
#[test]
fn a_very_long_line_keeps_its_accuracy() -> Result<()> {
    let (device, len) = (Device::open("cpu")?, 1 << 25);
    let (x, mut y) = (device.filled(len, 0.1f32)?, device.zeros::<f32>(len)?);
    Norm::rms(0.0).launch(&device, &x.tensor([len])?, 0, &mut y.tensor_mut([len])?)?;
    let last = y.view(len - 1..)?.to_vec()?[0];
    assert!((last - 1.0).abs() < 1e-5, "{last}");
    Ok(())
}
