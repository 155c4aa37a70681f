//! A transpose, against PyTorch on a CPU and a plain copy on a GPU.

use anyhow::Result;
use heddle::Buffer;
use heddle_ops::transpose;
use serde_json::json;

use super::{Bench, rested};
use crate::data;
use crate::peers::torch_ops::Torch;
use crate::report::Row;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (side, device) = (bench.size(8192, 75), &bench.device);
    let (items, shape) = (data::floats(1, side * side, 0.0..1.0), [side, side]);
    let want = Vec::from_iter((0..items.len()).map(|i| items[i % side * side + i / side]));
    let (x, mut y) = (device.upload(&items)?, device.zeros(items.len())?);
    let launch =
        |y: &mut Buffer<f32>| transpose(device, &x.tensor(shape)?, &mut y.tensor_mut(shape)?);
    launch(&mut y)?;
    data::check_equal("Heddle", &y.to_vec()?, &want)?;

    if bench.is_cuda() {
        let mut copy = device.zeros(x.len())?;
        let figures =
            bench.race(bench.side(|| launch(&mut y)), bench.side(|| copy.copy_from(&x)))?;
        return Ok(vec![Row::new("a plain copy", figures, 0.85)]);
    }
    let Some(mut torch) = Torch::start(bench)? else { return Ok(Vec::new()) };
    data::check_equal(
        "PyTorch",
        &torch.add(json!({ "job": "transpose" }), &[(&items, &shape)])?,
        &want,
    )?;
    Ok(vec![Row::new("PyTorch", bench.race(rested(bench, || launch(&mut y)), torch.side())?, 1.0)])
}
