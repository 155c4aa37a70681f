//! The cases of heddle-ops. Its kernels run on their defaults, unless `HEDDLE_TUNE` says otherwise.

pub mod conv2d;
pub mod gpt2;
pub mod matmul_shapes;
pub mod rows;
pub mod sort;
pub mod sums;
pub mod transpose;

use anyhow::{Result, ensure};
use heddle::Float;
use rayon::prelude::*;

use super::Bench;
use crate::timing::{self, Side};

/// Heddle's side, against a peer whose threads spin after their work.
fn rested(bench: &Bench, start: impl FnMut() -> heddle::Result<()>) -> impl Side {
    timing::rested(timing::batch(start, || bench.device.sync()))
}

/// The error that a result of this type may have, as a part of a typical item.
fn tolerance<T>() -> f64 {
    if size_of::<T>() == 2 { 2e-2 } else { 1e-4 }
}

/// Checks each item to within the [`tolerance`] of its magnitude, or of the root mean square.
fn check_near<T: Float>(who: &str, got: &[T], want: &[impl Float]) -> Result<()> {
    ensure!(got.len() == want.len(), "{who} gave {} values for {}", got.len(), want.len());
    let squares: f64 = want.par_iter().map(|want| want.to_f64().powi(2)).sum();
    let typical = (squares / want.len() as f64).sqrt();
    let is_near =
        |got: f64, want: f64| (got - want).abs() <= tolerance::<T>() * want.abs().max(typical);
    let stray = got
        .par_iter()
        .zip(want)
        .position_first(|(got, want)| !is_near(got.to_f64(), want.to_f64()));
    match stray {
        Some(i) => {
            anyhow::bail!("{who} is wrong: item {i} is {}, and should be {}", got[i], want[i])
        }
        None => Ok(()),
    }
}
