//! The checker's time and memory for a million simple threads, with races looked for.

use anyhow::Result;
use heddle::prelude::*;

use super::Bench;
use crate::report::{Row, Unit};
use crate::timing::Figures;
use crate::{data, memory};

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = thread::index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let n = bench.size(1 << 20, 1 << 10);
    let (a, x, y) = (0.75, data::floats(1, n, -1.0..1.0), data::floats(2, n, -1.0..1.0));
    let want: Vec<f32> = x.iter().zip(&y).map(|(x, y)| a * x + y).collect();

    let device = &bench.device;
    let (x, mut y) = (device.upload(&x)?, device.upload(&y)?);
    let launch = |y: &mut Buffer<f32>| saxpy::launch(device, Grid::threads(n), a, &x, y);
    let peak = memory::rise(|| Ok(launch(&mut y).and_then(|()| device.sync())?))?;
    data::check_close("Heddle", &y.to_vec()?, &want, 1e-6)?;

    let time = bench.race(bench.side(|| launch(&mut y)), || Ok(1.0))?;
    let memory = peak.map(|peak| {
        let figures = Figures::single(peak, (2 * n * size_of::<f32>()) as f64);
        Row { suffix: "_memory", unit: Unit::Bytes, ..Row::new("the buffers' size", figures, None) }
    });
    Ok([Row::new("a budget", time, 1.0)].into_iter().chain(memory).collect())
}
