//! Softmax and layer norm, against PyTorch and a plain copy.

use anyhow::Result;
use heddle::{Buffer, bf16};
use heddle_ops::{Norm, Real, softmax};
use serde_json::json;

use super::{Bench, check_near, rested};
use crate::data;
use crate::peers::torch_ops::Torch;
use crate::report::Row;

const EPSILON: f64 = 1e-5;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    if bench.is_cpu() { run_with::<f32>(bench) } else { run_with::<bf16>(bench) }
}

fn run_with<T: Real>(bench: &Bench) -> Result<Vec<Row>> {
    let (shape @ [rows, cols], device) = ([bench.size(32_768, 3), 4096], &bench.device);
    let inputs =
        [(1, rows * cols), (2, cols), (3, cols)].map(|(seed, len)| data::normal::<T>(seed, len));
    let [items, weights, biases] = &inputs;
    let (x, weight, bias) =
        (device.upload(items)?, device.upload(weights)?, device.upload(biases)?);
    let is_softmax = bench.case == "softmax";
    let launch = |y: &mut Buffer<T>| {
        let (x, y) = (&x.tensor(shape)?, &mut y.tensor_mut(shape)?);
        let norm = Norm::layer(EPSILON).weight(&weight.tensor([cols])?).bias(&bias.tensor([cols])?);
        if is_softmax { softmax(device, x, 1, y) } else { norm.launch(device, x, 1, y) }
    };
    let reference = |row: &[T]| -> Vec<f64> {
        let row = row.iter().map(|x| x.to_f64());
        let total: f64 = row.clone().map(f64::exp).sum();
        let mean = row.clone().sum::<f64>() / cols as f64;
        let variance = row.clone().map(|x| (x - mean).powi(2)).sum::<f64>() / cols as f64;
        let normed = |i: usize, x: f64| {
            (x - mean) / (variance + EPSILON).sqrt() * weights[i].to_f64() + biases[i].to_f64()
        };
        row.enumerate()
            .map(|(i, x)| if is_softmax { x.exp() / total } else { normed(i, x) })
            .collect()
    };

    let mut y = device.zeros(rows * cols)?;
    launch(&mut y)?;
    let ours = y.to_vec()?;
    for row in [0, rows / 2, rows - 1] {
        check_near(
            "Heddle",
            &ours[row * cols..][..cols],
            &reference(&items[row * cols..][..cols]),
        )?;
    }
    let Some(mut torch) = Torch::start(bench)? else { return Ok(Vec::new()) };
    let given = [(&items[..], &shape[..]), (weights, &[cols]), (biases, &[cols])];
    check_near("Heddle or PyTorch", &ours, &torch.add(json!({ "job": bench.case }), &given)?)?;

    let mut rows =
        vec![Row::new("PyTorch", bench.race(rested(bench, || launch(&mut y)), torch.side())?, 1.0)];
    if bench.is_cuda() {
        let mut copy = device.zeros(x.len())?;
        let figures =
            bench.race(bench.side(|| launch(&mut y)), bench.side(|| copy.copy_from(&x)))?;
        rows.push(Row { suffix: "_copy", ..Row::new("a plain copy", figures, 0.85) });
    }
    Ok(rows)
}
