//! The example's matrix product, against cuBLAS and the fastest BLAS for the CPU.

mod kernel;

use anyhow::Result;
use heddle::prelude::*;

use self::kernel::matmul;
use super::Bench;
use crate::contest::{Contest, Rival};
use crate::data;
use crate::peers::{blas, cublas, wgsl};
use crate::report::Row;
use crate::tiling::{self, Tiling};

/// Two results in `bf16` may be a last place apart, which is up to 2^-7 of them.
const BF16_TOLERANCE: f64 = 1e-2;
/// Far above the rounding of 4096 sums in `f32`, and below that of operands in TF32.
const F32_TOLERANCE: f64 = 1e-4;

/// Dense operands whose rows are contiguous, and `[m, n, k]`.
pub struct Product<T> {
    pub a: Buffer<T>,
    pub b: Buffer<T>,
    pub sizes: [usize; 3],
}

struct Setting {
    suffix: &'static str,
    side: usize,
    pinned: Tiling,
    target: Option<f64>,
    tolerance: f64,
}

pub fn run_bf16(bench: &Bench) -> Result<Vec<Row>> {
    bench.need_matrix_instructions()?;
    let (pinned, target) = (tiling::MATMUL_BF16, bench.is_hopper().then_some(0.95));
    let sides = &[("_4096", 4096), ("_8192", 8192)][..bench.size(2, 1)];
    let rows = sides.iter().map(|&(suffix, side)| {
        let setting = Setting { suffix, side, pinned, target, tolerance: BF16_TOLERANCE };
        run::<bf16>(bench, setting, cublas::rival)
    });
    rows.filter_map(Result::transpose).collect()
}

pub fn run_bf16_mma(bench: &Bench) -> Result<Vec<Row>> {
    bench.need_matrix_instructions()?;
    let (pinned, target) = (tiling::MATMUL_BF16_MMA, Some(0.55));
    let setting = Setting { suffix: "", side: 4096, pinned, target, tolerance: BF16_TOLERANCE };
    Ok(Vec::from_iter(run::<bf16>(bench, setting, cublas::rival)?))
}

pub fn run_f32(bench: &Bench) -> Result<Vec<Row>> {
    let (side, mut pinned, target, rival): (_, _, _, Rivals<f32>) = match bench.is_cpu() {
        true => (2048, tiling::MATMUL_F32_CPU, 0.9, blas::rival),
        false if bench.is_wgpu() => {
            let side = if bench.is_lavapipe() { 512 } else { 4096 };
            (side, tiling::MATMUL_F32_WGPU, 0.9, wgsl::rival)
        }
        false => (4096, tiling::MATMUL_F32_CUDA, 0.85, cublas::rival),
    };
    if bench.is_stand_in() {
        pinned.lowering = Lowering::Plain;
    }
    let setting =
        Setting { suffix: "", side, pinned, target: Some(target), tolerance: F32_TOLERANCE };
    Ok(Vec::from_iter(run(bench, setting, rival)?))
}

type Rivals<T> = for<'a> fn(&'a Bench, &'a Product<T>) -> Result<Rival<'a, T>>;

fn run<T: Float>(bench: &Bench, setting: Setting, rival: Rivals<T>) -> Result<Option<Row>> {
    let Setting { suffix, side, pinned, target, tolerance } = setting;
    let sizes @ [m, n, k] =
        if bench.is_wgpu() { [128; 3] } else { [136, 72, 80] }.map(|small| bench.size(side, small));
    let (a, b) = (data::normal::<T>(1, m * k), data::normal::<T>(2, k * n));
    let product = Product { a: bench.device.upload(&a)?, b: bench.device.upload(&b)?, sizes };

    let reference = &|row: usize| {
        let mut sums = vec![0.0; n];
        for (x, b_row) in a[row * k..][..k].iter().zip(b.chunks(n)) {
            let x = x.to_f64();
            sums.iter_mut().zip(b_row).for_each(|(sum, y)| *sum += x * y.to_f64());
        }
        sums
    };
    let launch = &|stream: &Stream, tiling: Tiling, c: &mut Buffer<T>| {
        let (a, b) = (product.a.tensor([m, k])?, product.b.tensor([k, n])?);
        let kernel = matmul::pin().bm(tiling.bm).bn(tiling.bn).bk(tiling.bk).depth(tiling.depth);
        kernel.launch(stream, tiling.grid(), &a, &b, &mut c.tensor_mut([m, n])?)
    };
    let (work, shape) = (2.0 * (m * n * k) as f64, [m, n]);
    let contest = Contest { suffix, pinned, target, work, shape, reference, tolerance, launch };
    contest.run(bench, || rival(bench, &product))
}
