//! The products of a language model's layers, with weights `[n, k]`, against cuBLAS and OpenBLAS.

use anyhow::Result;
use heddle::{Buffer, bf16};
use heddle_ops::{Real, matmul};

use super::{Bench, check_near, rested};
use crate::cases::Product;
use crate::contest::Rival;
use crate::data;
use crate::peers::{blas, cublas};
use crate::report::Row;
use crate::timing::{self, Figures};

const ROWS: [usize; 4] = [1, 16, 333, 2048];
const WEIGHTS: [[usize; 2]; 3] = [[2304, 768], [4096, 4096], [50_257, 768]];

type Rivals<T> = for<'a> fn(&'a Bench, &'a Product<T>) -> Result<Rival<'a, T>>;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    bench.need_matrix_instructions()?;
    if bench.is_cpu() {
        run_with::<f32>(bench, blas::linear)
    } else {
        run_with::<bf16>(bench, cublas::linear)
    }
}

fn run_with<T: Real>(bench: &Bench, rival: Rivals<T>) -> Result<Vec<Row>> {
    let all = WEIGHTS.into_iter().flat_map(|[n, k]| ROWS.map(|m| [m, n, k]));
    let shapes = if bench.smoke { vec![[1, 75, 64], [19, 75, 64]] } else { all.collect() };
    let (mut peer, mut logs) = ("", [0.0; 2]);
    for sizes @ [m, n, k] in shapes.iter().copied() {
        let (a, b, device) =
            (data::normal::<T>(1, m * k), data::normal::<T>(2, n * k), &bench.device);
        let (product, mut c) =
            (Product { a: device.upload(&a)?, b: device.upload(&b)?, sizes }, device.zeros(m * n)?);
        let launch = |c: &mut Buffer<T>| {
            let weights = product.b.tensor([n, k])?.permute([1, 0])?;
            matmul(device, &product.a.tensor([m, k])?, &weights, &mut c.tensor_mut([m, n])?)
        };
        launch(&mut c)?;
        let ours = c.to_vec()?;
        let dot = |weights: &[T]| {
            a[(m - 1) * k..].iter().zip(weights).map(|(a, b)| a.to_f64() * b.to_f64()).sum::<f64>()
        };
        check_near("Heddle", &ours[(m - 1) * n..], &Vec::from_iter(b.chunks(k).map(dot)))?;
        if bench.smoke {
            continue;
        }

        let Rival { name, result, batch } = rival(bench, &product)?;
        check_near(&format!("Heddle or {name}"), &ours, &result)?;
        let Figures { ours, theirs, .. } =
            bench.race(rested(bench, || launch(&mut c)), timing::rested(batch))?;
        eprintln!(
            "  {m:4} x {n:5} x {k:4}: {:9.3} ms, {name} {:9.3} ms, ratio {:.2}",
            ours * 1e3,
            theirs * 1e3,
            theirs / ours
        );
        (peer, logs) = (name, [logs[0] + ours.ln(), logs[1] + theirs.ln()]);
    }
    let [ours, theirs] = logs.map(|sum| (sum / shapes.len() as f64).exp());
    Ok(vec![Row::new(peer, Figures::single(ours, theirs), 0.9)])
}
