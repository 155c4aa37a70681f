//! What thread code can do to tiles and fragments on their way through a product.

use heddle::TileItem;
use heddle::prelude::*;

use super::placed::{COLUMNS, F32_SUMS, Placed, ROWS, operands, positions, sum, terms};
use super::setups::on_each_lowering;

const TILE: [usize; 2] = [64, 32];
const SIZES: [usize; 3] = [72, 40, 48];

/// One tile of `a * b`.
#[device]
pub fn product_at<T: TileItem>(
    a: &Matrix<T>,
    b: &Matrix<T>,
    [row, col]: [usize; 2],
) -> Fragment<f32> {
    let mut sum = Fragment::<f32>::zeros(TILE);
    let operands = |k| (a.tile([row, k], [64, 32]), b.tile([k, col], [32, 32]));
    for (x, y) in pipeline(0..a.cols().div_ceil(32), 2, operands) {
        sum.mma(&x, &y);
    }
    sum
}

#[test]
fn a_bias_and_an_activation() {
    #[kernel]
    fn linear(a: &Matrix<f16>, b: &Matrix<f16>, bias: &[f32], c: &mut Matrix<f16>) {
        for out in c.tiles(TILE) {
            let sum = product_at(a, b, out.position());
            // Past the edge, this index would fault.
            out.store_with(&sum, |[_, col], x| f16::from_f32((x + bias[col]).max(0.0)));
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f16>(&on.device, SIZES, [ROWS; 3])?;
        let bias: Vec<_> = (0..SIZES[1]).map(|col| col as f32 / 8.0 - 2.0).collect();
        let (x, y, z) = (a.tensor()?, b.tensor()?, on.device.upload(&bias)?);
        linear::launch(&on.device, on.grid(), &x, &y, &z, &mut c.tensor_mut()?)?;
        c.check(|at| {
            let (sum, slack) = sum(F32_SUMS, terms(&a, &b, at).chain([bias[at[1]].into()]));
            (sum.max(0.0), slack)
        })
    });
}

#[test]
fn a_factor_that_each_step_makes_in_registers() {
    #[kernel]
    fn negated(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>) {
        for out in c.tiles(TILE) {
            let mut sum = Fragment::<f32>::zeros(TILE);
            let operands = |k| (a.tile([out.row(), k], [64, 16]), b.tile([k, out.col()], [16, 32]));
            for (x, y) in pipeline(0..a.cols().div_ceil(16), 3, operands) {
                sum.mma(&x.to_fragment().map(|x| -x), &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, SIZES, [ROWS; 3])?;
        negated::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
        c.check(|at| sum(F32_SUMS, terms(&a, &b, at).map(|term| -term)))
    });
}

#[test]
fn a_residual_and_a_scale_for_each_row() {
    #[kernel]
    fn update(a: &Matrix<f16>, b: &Matrix<f16>, scales: &Matrix<f32>, c: &mut Matrix<f32>) {
        for out in c.tiles(TILE) {
            let scale = scales.tile([out.row(), 0], [64, 1]).read();
            let scaled = product_at(a, b, out.position()).zip_map(&scale, |x, scale| x * scale);
            let total = scaled.zip_map(&out.read(), |x, old| x + old);
            out.store(&total);
        }
    }
    on_each_lowering(|on| {
        let (a, b, _) = operands::<f16, f16, f32>(&on.device, SIZES, [ROWS; 3])?;
        let scales = Placed::<f32, 2>::random(&on.device, 3, [SIZES[0], 1], ROWS)?;
        let mut c = Placed::<f32, 2>::random(&on.device, 4, [SIZES[0], SIZES[1]], ROWS)?;
        let (x, y, z) = (a.tensor()?, b.tensor()?, scales.tensor()?);
        update::launch(&on.device, on.grid(), &x, &y, &z, &mut c.tensor_mut()?)?;
        c.check(|at| {
            let scaled = terms(&a, &b, at).map(|term| term * scales.at([at[0], 0]));
            sum(F32_SUMS, scaled.chain([c.at(at)]))
        })
    });
}

#[test]
fn weights_are_dequantised_in_shared_memory() {
    /// `b` holds the transpose of the weights, whose odd columns are halved.
    #[kernel]
    fn dequantising(a: &Matrix<f16>, b: &Matrix<i8>, c: &mut Matrix<f32>) {
        for out in c.tiles(TILE) {
            let mut sum = Fragment::<f32>::zeros(TILE);
            let operands = |k| (a.tile([out.row(), k], [64, 16]), b.tile([out.col(), k], [32, 16]));
            for (x, y) in pipeline(0..a.cols().div_ceil(16), 3, operands) {
                let weight = |[_, col]: [usize; 2], q: i8| q as f32 / (1 + col % 2) as f32;
                let y = y.transposed().map_indexed(|at, q| f16::from_f32(weight(at, q)));
                sum.mma(&x.map(|x| -x), &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, i8, f32>(&on.device, SIZES, [ROWS, COLUMNS, ROWS])?;
        let (x, y) = (a.tensor()?, b.tensor()?.permute([1, 0])?);
        dequantising::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?)?;
        c.check(|at| sum(F32_SUMS, terms(&a, &b, at).map(|term| -term / (1 + at[1] % 2) as f64)))
    });
}

#[test]
fn factors_are_made_from_functions() {
    /// The weights are packed two to a byte, and the left factor is `row - k`.
    #[kernel]
    fn unpacking(packed: &Matrix<u8>, c: &mut Matrix<f32>) {
        for out in c.tiles(TILE) {
            let ([top, left], mut sum) = (out.position(), Fragment::<f32>::zeros(TILE));
            for step in 0..packed.rows().div_ceil(8) {
                let x = Fragment::from_fn([64, 16], |[row, k]| {
                    f16::from_f32((64 * top + row) as f32 - (16 * step + k) as f32)
                });
                let y = Tile::from_fn([16, 32], |[k, col]| {
                    let byte = packed.get([8 * step + k / 2, 32 * left + col]).map_or(0, |it| *it);
                    f16::from_f32((byte >> (k % 2 * 4) & 15) as f32)
                });
                sum.mma(&x, &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        let packed = Placed::<u8, 2>::random(&on.device, 1, [19, 37], ROWS)?;
        let mut c = Placed::<f32, 2>::blank(&on.device, [70, 37], ROWS)?;
        unpacking::launch(&on.device, on.grid(), &packed.tensor()?, &mut c.tensor_mut()?)?;
        let weight = |k: usize, col| f64::from(packed.item([k / 2, col]) >> (k % 2 * 4) & 15);
        c.check(|[row, col]| sum(0.0, (0..38).map(|k| (row as f64 - k as f64) * weight(k, col))))
    });
}

#[test]
fn a_product_feeds_another_from_either_side() {
    /// `p * pᵀ + aᵀ`, for `p = a * b`.
    #[kernel]
    fn chained(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>) {
        for out in c.tiles([64, 64]) {
            let p = product_at(a, b, [0, 0]).map(f16::from_f32);
            let mut gram = Fragment::<f32>::zeros([64, 64]);
            gram.mma(&p, &p.to_tile().transposed());
            let corner = a.tile([0, 0], [64, 64]).load().transposed().to_fragment();
            out.store(&gram.zip_map(&corner, |x, y| x + y.to_f32()));
        }
    }
    on_each_lowering(|on| {
        // Small whole numbers, which no step rounds.
        let mut random = fastrand::Rng::with_seed(0);
        let mut small = |_| f16::from(random.i8(-2..=2));
        let a = Placed::from_fn(&on.device, [56, 56], ROWS, &mut small)?;
        let b = Placed::from_fn(&on.device, [56, 24], ROWS, &mut small)?;
        let mut c = Placed::<f32, 2>::blank(&on.device, [56, 56], ROWS)?;
        chained::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
        let p: Vec<f64> = positions([56, 24]).map(|at| terms(&a, &b, at).sum()).collect();
        c.check(|[i, j]| {
            sum(0.0, (0..24).map(|k| p[24 * i + k] * p[24 * j + k]).chain([a.at([j, i])]))
        })
    });
}

#[test]
fn rows_are_reduced_and_each_item_is_visited_once() {
    #[kernel]
    fn survey(
        x: &Matrix<i32>,
        spread: &mut Matrix<i32>,
        sums: &[Atomic<i32>],
        visits: &[Atomic<i32>],
    ) {
        for out in spread.tiles([64, 48]) {
            let (top, items) = (64 * out.row(), x.tile(out.position(), [64, 48]).read());
            items.row_sum().for_each(|[row, col], sum| {
                sums[top + row + col].fetch_add(sum, Ordering::Relaxed);
            });
            items.for_each(|[row, col], item| {
                visits[(top + row) * 48 + col].fetch_add(item + 1000, Ordering::Relaxed);
            });
            let range = items.row_max().zip_map(&items.row_min(), |max, min| 1000 * max - min);
            out.store(&range.zip_map(&items, |range, item| range + item));
        }
    }
    on_each_lowering(|on| {
        let (device, shape) = (&on.device, [128, 48]);
        let x = Placed::<i32, 2>::random(device, 1, shape, ROWS)?;
        let mut spread = Placed::<i32, 2>::blank(device, shape, ROWS)?;
        let (mut sums, mut visits) = (device.zeros(128)?, device.zeros(128 * 48)?);
        let (input, mut output) = (x.tensor()?, spread.tensor_mut()?);
        survey::launch(device, on.grid(), &input, &mut output, &mut sums, &mut visits)?;

        let x = &x;
        let row = |row| (0..48).map(move |col| x.item([row, col]));
        assert_eq!(sums.to_vec()?, Vec::from_iter((0..128).map(|at| row(at).sum::<i32>())));
        assert_eq!(visits.to_vec()?, Vec::from_iter(positions(shape).map(|at| x.item(at) + 1000)));
        spread.check(|at| {
            let range = 1000 * row(at[0]).max().unwrap() - row(at[0]).min().unwrap();
            (f64::from(range) + x.at(at), 0.0)
        })
    });
}

#[test]
fn a_column_is_stored_and_a_nan_loses_to_a_number() {
    #[kernel]
    fn peaks(x: &Matrix<f32>, peaks: &mut Matrix<f32>) {
        for out in peaks.tiles([32, 1]) {
            let mut peak = Fragment::filled([32, 1], f32::NEG_INFINITY);
            for tile in pipeline(0..x.cols() / 16, 2, |step| x.tile([out.row(), step], [32, 16])) {
                peak = peak.zip_map(&tile.to_fragment().row_max(), |a, b| a.max(b));
            }
            out.store(&peak);
        }
    }
    on_each_lowering(|on| {
        let item = |[row, col]: [usize; 2]| match (row + col) % 3 {
            0 => f32::NAN,
            _ => -(((row * 31 + col * 17) % 101) as f32),
        };
        let x = Placed::from_fn(&on.device, [45, 48], ROWS, item)?;
        let mut y = Placed::<f32, 2>::blank(&on.device, [45, 1], ROWS)?;
        peaks::launch(&on.device, on.grid(), &x.tensor()?, &mut y.tensor_mut()?)?;
        y.check(|[row, _]| ((0..48).map(|col| x.at([row, col])).fold(f64::MIN, f64::max), 0.0))
    });
}
