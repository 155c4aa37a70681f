//! A sum and a prefix sum, against rayon and PyTorch.

use anyhow::Result;
use heddle_ops::{Sum, reduce, scan};
use rayon::prelude::*;
use serde_json::json;

use super::{Bench, check_near};
use crate::data;
use crate::peers::torch_ops::Torch;
use crate::report::Row;
use crate::timing::{self, Side};

const CHUNK: usize = 1 << 14;

/// With enough accumulators to fill the vector units.
fn chunk_sum(chunk: &[f32]) -> f32 {
    let ((runs, rest), mut sums) = (chunk.as_chunks::<32>(), [0.0; 32]);
    runs.iter().for_each(|run| sums.iter_mut().zip(run).for_each(|(sum, x)| *sum += x));
    sums.iter().chain(rest).sum()
}

fn rayon_sum(x: &[f32], y: &mut [f32]) {
    y[0] = x.par_chunks(CHUNK).map(|chunk| f64::from(chunk_sum(chunk))).sum::<f64>() as f32;
}

fn rayon_scan(x: &[f32], y: &mut [f32]) {
    let mut starts: Vec<f32> = x.par_chunks(CHUNK).map(chunk_sum).collect();
    starts.iter_mut().fold(0.0, |start, total| start + std::mem::replace(total, start));
    y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).zip(starts).for_each(|((y, x), start)| {
        let mut sum = 0.0;
        for (y, x) in y.iter_mut().zip(x) {
            sum += x;
            *y = start + sum;
        }
    });
}

fn input(bench: &Bench) -> Vec<f32> {
    data::floats(1, bench.size(bench.pick(1 << 26, 1 << 28), 20_011), 0.0..1.0)
}

pub fn run_sum(bench: &Bench) -> Result<Vec<Row>> {
    let (items, device) = (input(bench), &bench.device);
    let (x, mut y) = (device.upload(&items)?, device.zeros::<f32>(1)?);
    let sum = |y: &mut heddle::Buffer<f32>| {
        reduce(device, Sum, &x.tensor([x.len()])?, 0, &mut y.tensor_mut([1])?)
    };
    let want = [items.iter().map(|&x| f64::from(x)).sum()];
    sum(&mut y)?;
    check_near("Heddle", &y.to_vec()?, &want)?;
    race(bench, bench.side(|| sum(&mut y)), &items, &want, rayon_sum)
}

pub fn run_scan(bench: &Bench) -> Result<Vec<Row>> {
    let (items, device) = (input(bench), &bench.device);
    let (x, mut y, shape) = (device.upload(&items)?, device.zeros(items.len())?, [items.len()]);
    let sums = |y: &mut heddle::Buffer<f32>| {
        scan(device, Sum, &x.tensor(shape)?, 0, &mut y.tensor_mut(shape)?)
    };
    let mut sum = 0.0;
    let want = Vec::from_iter(items.iter().map(|&x| {
        sum += f64::from(x);
        sum
    }));
    sums(&mut y)?;
    check_near("Heddle", &y.to_vec()?, &want)?;
    race(bench, bench.side(|| sums(&mut y)), &items, &want, rayon_scan)
}

fn race(
    bench: &Bench,
    ours: impl Side,
    x: &[f32],
    want: &[f64],
    rayon: fn(&[f32], &mut [f32]),
) -> Result<Vec<Row>> {
    if bench.is_cpu() {
        let mut y = vec![0.0; want.len()];
        rayon(x, &mut y);
        check_near("rayon", &y, want)?;
        return Ok(vec![Row::new(
            "rayon",
            bench.race(ours, timing::direct(|| rayon(x, &mut y)))?,
            1.0,
        )]);
    }
    let Some(mut torch) = Torch::start(bench)? else { return Ok(Vec::new()) };
    check_near("PyTorch", &torch.add(json!({ "job": bench.case }), &[(x, &[x.len()])])?, want)?;
    Ok(vec![Row::new("PyTorch", bench.race(ours, torch.side())?, 1.0)])
}
