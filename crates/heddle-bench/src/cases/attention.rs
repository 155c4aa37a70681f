//! The example's flash attention, against PyTorch's fastest back end.

mod kernel;
mod reference;

use anyhow::Result;
use heddle::prelude::*;

use self::kernel::attention;
use self::reference::attend;
use super::Bench;
use crate::contest::Contest;
use crate::data;
use crate::peers::torch::Torch;
use crate::report::Row;
use crate::tiling::{self, Tiling};

/// Each side rounds its weights to `bf16`, and then its result.
const TOLERANCE: f64 = 3e-2;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    bench.need_matrix_instructions()?;
    let sizes @ [heads, length, width] = [bench.size(64, 1), bench.size(4096, 136), 128];
    // It takes seconds to start, which the rest of the set-up hides.
    let mut torch = Torch::start(bench, sizes);
    let inputs = [1, 2, 3].map(|seed| data::normal::<bf16>(seed, heads * length * width));
    let [q, k, v] = &inputs;
    let items = [bench.device.upload(q)?, bench.device.upload(k)?, bench.device.upload(v)?];

    let mut rows = Vec::new();
    for (suffix, pinned, causal) in
        [("", tiling::ATTENTION, false), ("_causal", tiling::ATTENTION_CAUSAL, true)]
    {
        let reference = &|row: usize| {
            let first = row / length * length;
            let seen = first * width..if causal { row + 1 } else { first + length } * width;
            attend(&q[row * width..][..width], &k[seen.clone()], &v[seen])
        };
        let launch = &|stream: &Stream, tiling: Tiling, o: &mut Buffer<bf16>| {
            let [q, k, v] = items.each_ref().map(|items| items.tensor(sizes));
            let kernel = attention::pin().bm(tiling.bm).bn(tiling.bn).depth(tiling.depth);
            let mut o = o.tensor_mut(sizes)?;
            kernel.launch(stream, tiling.grid(), &q?, &k?, &v?, &mut o, width, causal)
        };
        let work = if causal { 2.0 } else { 4.0 } * (heads * length * length * width) as f64;
        let (target, shape) = (bench.is_hopper().then_some(0.85), [heads * length, width]);
        let contest = Contest {
            suffix,
            pinned,
            target,
            work,
            shape,
            reference,
            tolerance: TOLERANCE,
            launch,
        };
        rows.extend(contest.run(bench, || torch.rival(&inputs, causal))?);
    }
    Ok(rows)
}
