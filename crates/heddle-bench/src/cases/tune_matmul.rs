//! A short search of the tile matmul against an exhaustive one: their times, and their winners'.

use anyhow::{Context, Result, ensure};
use heddle::prelude::*;
use heddle::tuning::{Choice, Mode, Strategy, Tuner, last_choice};

use super::Bench;
use crate::data;
use crate::report::Row;
use crate::timing::{self, Figures};

const TRIALS: usize = 45;
const LEAST_VALID: usize = 300;

/// The example's kernel, with longer lists.
#[kernel]
#[tune(bm = [128, 16, 32, 48, 64, 96, 192, 256, 384, 512], bn = [128, 32, 64, 192, 256, 384, 512])]
#[tune(bk = [32, 16, 64, 128, 256], depth = [4, 2, 3])]
fn matmul<T: Float>(a: &Matrix<T>, b: &Matrix<T>, c: &mut Matrix<T>) {
    for out in c.tiles([bm, bn]) {
        let mut sum = Fragment::<f32>::zeros([bm, bn]);
        let operands = |k| (a.tile([out.row(), k], [bm, bk]), b.tile([k, out.col()], [bk, bn]));
        for (x, y) in pipeline(0..a.cols().div_ceil(bk), depth, operands) {
            sum.mma(&x, &y);
        }
        out.store(&sum.map(T::from_f32));
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    if bench.is_cpu() { compare::<f32>(bench, 1024) } else { compare::<bf16>(bench, 4096) }
}

fn compare<T: Float>(bench: &Bench, side: usize) -> Result<Vec<Row>> {
    let (device, shape) = (&bench.device, [side, side]);
    let [a, b] = [1, 2].map(|seed| device.upload(&data::normal::<T>(seed, side * side)));
    let (a, b) = (a?, b?);
    let (a, b) = (&a.tensor(shape)?, &b.tensor(shape)?);
    // To a CPU these depths are all one, and would only repeat each configuration.
    let free = if bench.is_cpu() { matmul::pin().depth(2) } else { matmul::pin() };

    let search = |tuner: Tuner| -> Result<(f64, &'static Choice)> {
        let mut c = device.zeros(side * side)?;
        let seconds = timing::seconds(|| {
            let mut c = c.tensor_mut(shape)?;
            tuner.without_database().scope(|| free.launch(device, Grid::tiles(), a, b, &mut c))?;
            Ok(device.sync()?)
        })?;
        Ok((seconds, last_choice().context("nothing was chosen")?))
    };
    // The short one goes first, so the kernels that it leaves in the cache help its peer.
    let (our_time, ours) = search(Tuner::new(Mode::Thorough).max_trials(TRIALS))?;
    let exhaustive = Tuner::new(Mode::Thorough).strategy(Strategy::Exhaustive);
    let (their_time, theirs) = search(exhaustive.max_trials(usize::MAX))?;
    let valid = theirs.trials().iter().filter(|trial| trial.measurement().is_some()).count();
    eprintln!(
        "of {valid} valid configurations, the short search took {ours}, and the other {theirs}"
    );
    ensure!(valid >= LEAST_VALID, "only {valid} configurations are valid");

    let side_of = |choice: &Choice| -> Result<_> {
        let value = |name| choice.config().int(name).unwrap_or(1) as usize;
        let kernel = free.bm(value("bm")).bn(value("bn")).bk(value("bk")).depth(value("depth"));
        let mut c = device.zeros(side * side)?;
        Ok(bench
            .side(move || kernel.launch(device, Grid::tiles(), a, b, &mut c.tensor_mut(shape)?)))
    };
    let winners = bench.race(side_of(ours)?, side_of(theirs)?)?;
    Ok(vec![
        Row::new("an exhaustive search", Figures::single(our_time, their_time), 5.0),
        Row { suffix: "_winner", ..Row::new("its winner", winners, 0.97) },
    ])
}
