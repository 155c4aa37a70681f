//! Matrix products of every size, layout and type, against `f64`.

use heddle::prelude::*;
use heddle::{MmaSum, Result, TileItem};

use super::items::Item;
use super::matmul_example::matmul;
use super::placed::{COLUMNS, F32_SUMS, Layout, Placed, ROWS, operands, sum, terms};
use super::setups::{Setup, everywhere, on_each_lowering};

/// `[bm, bn, bk, depth]`, with the fewest rows that a Hopper's largest instructions take.
const SMALL: [usize; 4] = [64, 32, 32, 2];
/// `[m, n, k]`: no multiples of a tile's sides, but whole 16-byte chunks of every type.
const RAGGED: [usize; 3] = [80, 48, 80];

/// The example's kernel.
fn multiply<T: Float + Item>(
    on: &Setup,
    [bm, bn, bk, depth]: [usize; 4],
    sizes: [usize; 3],
    layouts: [Layout; 3],
) -> Result<()> {
    println!("{sizes:?} in tiles of {:?}, {layouts:?}", [bm, bn, bk, depth]);
    let (a, b, mut c) = operands::<T, T, T>(&on.device, sizes, layouts)?;
    let kernel = matmul::pin().bm(bm).bn(bn).bk(bk).depth(depth);
    kernel.launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
    c.check(|at| sum(F32_SUMS, terms(&a, &b, at)))
}

/// Keeps its sums as they are, so that no rounding hides their errors.
#[kernel]
fn product<A: TileItem, B: TileItem, S: MmaSum, const N: usize>(
    a: &Tensor<A, N>,
    b: &Tensor<B, N>,
    c: &mut Tensor<S, N>,
) {
    for out in c.tiles([64, 32]) {
        let mut sum = Fragment::<S>::zeros([64, 32]);
        let operands = |k| {
            let (mut left, mut right) = (out.position(), out.position());
            (left[N - 1], right[N - 2]) = (k, k);
            (a.tile(left, [64, 32]), b.tile(right, [32, 32]))
        };
        for (x, y) in pipeline(0..a.shape()[N - 1].div_ceil(32), 2, operands) {
            sum.mma(&x, &y);
        }
        out.store(&sum);
    }
}

fn typed<A: Item, B: Item, S: Item + MmaSum>(accuracy: f64, layouts: &[[Layout; 3]]) {
    on_each_lowering(|on| {
        for &layouts in layouts {
            println!("{layouts:?}");
            let (a, b, mut c) = operands::<A, B, S>(&on.device, RAGGED, layouts)?;
            let (x, y) = (a.tensor()?, b.tensor()?);
            product::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?)?;
            c.check(|at| sum(accuracy, terms(&a, &b, at)))?;
        }
        Ok(())
    });
}

/// Both operands' lines run along `k`, as matrix units want those that are not of 16 bits.
const ALONG_K: [Layout; 3] = [ROWS, COLUMNS, ROWS];
const ACROSS_K: [Layout; 3] = [COLUMNS, ROWS, ROWS];
/// A Hopper keeps some 14 bits of a sum of 8-bit floats.
const FP8_SUMS: f64 = 1.0 / 2048.0;

macro_rules! tests {
    ($($name:ident: $body:expr;)*) => {$(
        #[test]
        fn $name() {
            $body
        }
    )*};
}

tests! {
    f16_sums_in_f32: typed::<f16, f16, f32>(F32_SUMS, &[[ROWS; 3]]);
    f32_is_exact: typed::<f32, f32, f32>(F32_SUMS, &[[ROWS; 3], ALONG_K]);
    f64_sums_in_f64: typed::<f64, f64, f64>(8.0 * f64::ROUNDING, &[[ROWS; 3]]);
    i8_sums_in_i32: typed::<i8, i8, i32>(0.0, &[ALONG_K, ACROSS_K]);
    u8_and_i8_mix: typed::<u8, i8, i32>(0.0, &[ALONG_K]);
    u8_sums_in_i32: typed::<u8, u8, i32>(0.0, &[[ROWS; 3]]);
    e4m3_sums_in_f32: typed::<F8E4M3, F8E4M3, f32>(FP8_SUMS, &[[ROWS; 3]]);
    e5m2_and_e4m3_mix: typed::<F8E5M2, F8E4M3, f32>(FP8_SUMS, &[ALONG_K]);
    bf16_and_f32_mix: typed::<bf16, f32, f32>(F32_SUMS, &[ACROSS_K]);
}

#[test]
fn tf32_keeps_eleven_bits_of_each_factor() {
    #[kernel]
    fn rough(a: &Matrix<f32>, b: &Matrix<f32>, c: &mut Matrix<f32>) {
        for out in c.tiles([64, 32]) {
            let mut sum = Fragment::<f32>::zeros([64, 32]);
            let operands = |k| (a.tile([out.row(), k], [64, 16]), b.tile([k, out.col()], [16, 32]));
            for (x, y) in pipeline(0..a.cols().div_ceil(16), 3, operands) {
                sum.mma_tf32(&x, &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        for layouts in [ALONG_K, ACROSS_K] {
            let (a, b, mut c) = operands::<f32, f32, f32>(&on.device, RAGGED, layouts)?;
            rough::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
            // Each factor is cut short by less than 2^-10 of it.
            c.check(|at| sum(2.0 / 1024.0, terms(&a, &b, at)))?;
        }
        Ok(())
    });
}

#[test]
fn ragged_sizes() {
    everywhere(|on| {
        // The first three share a compiled kernel, and so do the odd ones, which must not take it.
        for sizes in [[200, 72, 104], [8, 8, 8], [64, 32, 32], [67, 45, 33], [130, 3, 70]] {
            multiply::<bf16>(on, SMALL, sizes, [ROWS; 3])?;
        }
        if on.is_gpu() {
            // More tiles than the chip runs at once.
            multiply::<bf16>(on, SMALL, [2120, 1608, 8], [ROWS; 3])?;
        }
        Ok(())
    });
}

#[test]
fn the_defaults_fit_every_device() {
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f32, f32, f32>(&on.device, [20, 24, 28], [ROWS; 3])?;
        matmul::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
        c.check(|at| sum(F32_SUMS, terms(&a, &b, at)))
    });
}

#[test]
fn empty_and_single_items() {
    // The padding keeps a stride from being 1, so that all of them share a compiled kernel.
    let layouts = [Layout { padding: 3, ..ROWS }; 3];
    on_each_lowering(|on| {
        for sizes in [[0, 5, 5], [5, 0, 5], [5, 5, 0], [1, 1, 1], [1, 40, 1]] {
            multiply::<f16>(on, SMALL, sizes, layouts)?;
        }
        multiply::<f16>(on, SMALL, [1, 1, 1], [ROWS; 3])
    });
}

#[test]
fn every_transposition() {
    everywhere(|on| {
        (0..8).try_for_each(|bits| {
            let layouts = [1, 2, 4].map(|bit| Layout { transposed: bits & bit != 0, ..ROWS });
            // A CPU copies a whole tile after the first during a product.
            let k = if on.device.is_cpu() { 104 } else { 56 };
            multiply::<f16>(on, SMALL, [72, 40, k], layouts)
        })
    });
}

#[test]
fn tiles_that_leave_a_cpu_no_room_for_the_next() -> Result<()> {
    let on = Setup::new("cpu", heddle::Lowering::Best)?;
    multiply::<f16>(&on, [64, 64, 2048, 2], [64, 64, 4104], [ROWS; 3])
}

#[test]
fn padded_misaligned_strided_and_broadcast_tensors() {
    let padded = |padding| Layout { padding, ..ROWS };
    let misaligned = Layout { offset: 1, ..ROWS };
    let repeated = |axis| Layout { repeated: Some(axis), ..ROWS };
    on_each_lowering(|on| {
        for layouts in [
            [padded(8), padded(24), padded(8)],
            [misaligned, ROWS, padded(1)],
            [padded(3), Layout { step: 2, ..COLUMNS }, misaligned],
            [repeated(0), repeated(1), Layout { step: 3, ..ROWS }],
        ] {
            multiply::<f16>(on, SMALL, [72, 40, 56], layouts)?;
        }
        Ok(())
    });
}

#[test]
fn batches() {
    on_each_lowering(|on| {
        for layout in [ROWS, Layout { repeated: Some(1), ..COLUMNS }] {
            // In the last, a batch axis is empty.
            for batches in [3, 0] {
                let a = Placed::<f16, 4>::random(&on.device, 1, [2, batches, 72, 40], ROWS)?;
                let b = Placed::<f16, 4>::random(&on.device, 2, [2, batches, 40, 24], layout)?;
                let mut c = Placed::<f32, 4>::blank(&on.device, [2, batches, 72, 24], ROWS)?;
                let (x, y) = (a.tensor()?, b.tensor()?);
                product::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?)?;
                c.check(|at| sum(F32_SUMS, terms(&a, &b, at)))?;
            }
        }
        Ok(())
    });
}

#[test]
fn slices_made_in_the_kernel_end_where_they_say() {
    #[kernel]
    fn inner(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>, cut: usize) {
        let k = cut..a.cols() - cut;
        let (a, b) = (a.slice(1, k.clone()), b.permute([1, 0]));
        let b = b.slice(0, k);
        let mut c = c.slice_mut(0, ..a.rows() - cut);
        for out in c.tiles([64, 32]) {
            let mut sum = Fragment::<f32>::zeros([64, 32]);
            let operands = |k| (a.tile([out.row(), k], [64, 32]), b.tile([k, out.col()], [32, 32]));
            for (x, y) in pipeline(0..a.cols().div_ceil(32), 2, operands) {
                sum.mma(&x, &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        let [m, n, k] = RAGGED;
        let (a, b, _) = operands::<f16, f16, f32>(&on.device, RAGGED, ALONG_K)?;
        for cut in [0, 3, 8, k / 2] {
            let mut c = Placed::<f32, 2>::from_fn(&on.device, [m, n], ROWS, |_| 7.0)?;
            let (x, y) = (a.tensor()?, b.tensor()?.permute([1, 0])?);
            inner::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?, cut)?;
            c.check(|at| match at[0] < m - cut {
                true => sum(F32_SUMS, terms(&a, &b, at).take(k - cut).skip(cut)),
                false => (7.0, 0.0),
            })?;
        }
        Ok(())
    });
}

/// Two tiles down and across, and one step more than the pipeline holds.
fn tiled(tilings: &[[usize; 4]]) {
    on_each_lowering(|on| {
        tilings.iter().try_for_each(|&tiling @ [bm, bn, bk, depth]| {
            multiply::<f16>(on, tiling, [bm + 8, bn + 8, bk * depth + 8], [ROWS; 3])
        })
    });
}

tests! {
    tiles_of_few_rows: tiled(&[[16, 16, 16, 1], [32, 48, 48, 2], [48, 32, 16, 5]]);
    tiles_of_many_rows: tiled(&[[128, 64, 64, 2], [192, 32, 16, 3], [256, 16, 32, 2]]);
    pipelines_of_each_depth: tiled(&[[64, 16, 128, 1], [64, 80, 16, 3], [64, 16, 16, 4], [64, 16, 32, 5]]);
}
