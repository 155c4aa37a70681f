//! A stable sort of pairs, against rayon and PyTorch. Each side starts by copying the input.

use anyhow::{Result, ensure};
use heddle::Buffer;
use heddle_ops::{Order, sort_pairs};
use rayon::prelude::*;
use serde_json::json;

use super::Bench;
use crate::peers::torch_ops::Torch;
use crate::report::Row;
use crate::{data, timing};

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (len, device, mut random) =
        (bench.size(1 << 26, 5003), &bench.device, fastrand::Rng::with_seed(1));
    let pairs = Vec::from_iter((0..len as u32).map(|index| (random.u32(..), index)));
    let (keys, values): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let given = [device.upload(&keys)?, device.upload(&values)?];
    let launch = |[keys, values]: &mut [Buffer<u32>; 2]| {
        keys.copy_from(&given[0])?;
        values.copy_from(&given[1])?;
        sort_pairs(
            device,
            Order::Ascending,
            &mut keys.tensor_mut([len])?,
            &mut values.tensor_mut([len])?,
        )
    };
    let rayon = |sorted: &mut Vec<(u32, u32)>| {
        sorted
            .par_chunks_mut(1 << 16)
            .zip(pairs.par_chunks(1 << 16))
            .for_each(|(to, from)| to.copy_from_slice(from));
        sorted.par_sort_by_key(|pair| pair.0);
    };

    let (mut ours, mut theirs) = ([device.zeros(len)?, device.zeros(len)?], pairs.clone());
    launch(&mut ours)?;
    rayon(&mut theirs);
    let sorted = ours[0].to_vec()?.into_iter().zip(ours[1].to_vec()?);
    ensure!(sorted.eq(theirs.iter().copied()), "Heddle's order differs from rayon's");
    let ours = bench.side(|| launch(&mut ours));
    if bench.is_cpu() {
        return Ok(vec![Row::new(
            "rayon",
            bench.race(ours, timing::direct(|| rayon(&mut theirs)))?,
            1.5,
        )]);
    }

    let Some(mut torch) = Torch::start(bench)? else { return Ok(Vec::new()) };
    // It takes them for signed, and makes its own values, which are indices.
    let signed = |key: u32| key ^ 1 << 31;
    let keys = Vec::from_iter(keys.into_iter().map(signed));
    let want = Vec::from_iter(theirs.iter().map(|pair| signed(pair.0)));
    data::check_equal("PyTorch", &torch.add(json!({ "job": "sort" }), &[(&keys, &[len])])?, &want)?;
    Ok(vec![Row::new("PyTorch", bench.race(ours, torch.side())?, 0.8)])
}
