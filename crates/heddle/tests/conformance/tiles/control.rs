//! Pipelines that end early or follow the data, and thread code among tile operations.

use heddle::prelude::*;

use super::fusion::product_at;
use super::placed::{F32_SUMS, Placed, ROWS, operands, sum, terms};
use super::setups::on_each_lowering;

const TILE: [usize; 2] = [64, 32];
/// More tiles than the checker has groups, so that a group's pipeline starts again after its exit.
const SIZES: [usize; 3] = [200, 56, 96];

/// The terms of the steps of 16 that pass a test.
fn of_steps(terms: impl Iterator<Item = f64>, test: impl Fn(usize) -> bool) -> (f64, f64) {
    sum(F32_SUMS, terms.enumerate().filter(|(k, _)| test(k / 16)).map(|(_, term)| term))
}

#[test]
fn a_product_of_tiles_from_two_pipelines() {
    #[kernel]
    fn twice(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>) {
        for out in c.tiles(TILE) {
            let ([row, col], mut sum) = (out.position(), Fragment::<f32>::zeros(TILE));
            let outer = pipeline(0..a.cols() / 16, 2, |k| a.tile([row, k], [64, 16]));
            for (k, x) in outer.enumerate() {
                for y in pipeline(0..2, 2, |_| b.tile([k, col], [16, 32])) {
                    sum.mma(&x, &y);
                }
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, [72, 56, 48], [ROWS; 3])?;
        twice::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
        c.check(|at| sum(F32_SUMS, terms(&a, &b, at).chain(terms(&a, &b, at))))
    });
}

#[test]
fn break_and_continue_leave_the_next_tile_a_clean_pipeline() {
    #[kernel]
    fn partial(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>, stop: usize) {
        for out in c.tiles(TILE) {
            let mut sum = Fragment::<f32>::zeros(TILE);
            let operands = |k| (a.tile([out.row(), k], [64, 16]), b.tile([k, out.col()], [16, 32]));
            for (step, (x, y)) in pipeline(0..a.cols() / 16, 3, operands).enumerate() {
                if step == stop + out.row() {
                    break;
                }
                if step == out.col() {
                    continue;
                }
                sum.mma(&x, &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        for stop in [0, 3] {
            let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, SIZES, [ROWS; 3])?;
            let (x, y) = (a.tensor()?, b.tensor()?);
            partial::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?, stop)?;
            c.check(|at @ [row, col]| {
                of_steps(terms(&a, &b, at), |step| step < stop + row / 64 && step != col / 32)
            })?;
        }
        Ok(())
    });
}

#[test]
fn a_kernel_returns_with_copies_on_their_way() {
    #[kernel]
    fn hasty(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>, stop: usize) {
        for out in c.tiles(TILE) {
            let ([row, col], mut sum) = (out.position(), Fragment::<f32>::zeros(TILE));
            let operands = |k| (a.tile([row, k], [64, 16]), b.tile([k, col], [16, 32]));
            for (step, (x, y)) in pipeline(0..a.cols() / 16, 4, operands).enumerate() {
                sum.mma(&x, &y);
                if step == stop {
                    return out.store(&sum);
                }
            }
        }
    }
    on_each_lowering(|on| {
        for stop in [0, 2, 5] {
            // One tile, since a group that returns leaves its later tiles undone.
            let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, [56, 24, 96], [ROWS; 3])?;
            let (x, y) = (a.tensor()?, b.tensor()?);
            hasty::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?, stop)?;
            c.check(|at| of_steps(terms(&a, &b, at), |step| step <= stop))?;
        }
        Ok(())
    });
}

#[test]
fn steps_come_from_a_buffer() {
    /// Each row of tiles has its own list of steps, and one with none is left as it is.
    #[kernel]
    fn sparse(
        a: &Matrix<f16>,
        b: &Matrix<f16>,
        starts: &[u32],
        steps: &[u32],
        c: &mut Matrix<f32>,
    ) {
        for out in c.tiles(TILE) {
            let [row, col] = out.position();
            let own = starts[row] as usize..starts[row + 1] as usize;
            if own.is_empty() {
                continue;
            }
            let mut sum = Fragment::<f32>::zeros(TILE);
            let operands = |entry: usize| {
                let k = steps[entry] as usize;
                (a.tile([row, k], [64, 16]), b.tile([k, col], [16, 32]))
            };
            for (x, y) in pipeline(own, 3, operands) {
                sum.mma(&x, &y);
            }
            out.store(&sum);
        }
    }
    // A step past the edge adds nothing, however far past.
    const STEPS: [u32; 9] = [5, 0, 3, 2, 4, 1, 6, u32::MAX, 3];
    const STARTS: [u32; 5] = [0, 5, 5, 6, 9];
    on_each_lowering(|on| {
        let device = &on.device;
        let (a, b, _) = operands::<f16, f16, f32>(device, SIZES, [ROWS; 3])?;
        let mut c = Placed::from_fn(device, [SIZES[0], SIZES[1]], ROWS, |_| 7f32)?;
        let (x, y) = (a.tensor()?, b.tensor()?);
        let (starts, steps) = (device.upload(&STARTS)?, device.upload(&STEPS)?);
        sparse::launch(device, on.grid(), &x, &y, &starts, &steps, &mut c.tensor_mut()?)?;
        c.check(|at| match &STEPS[STARTS[at[0] / 64] as usize..STARTS[at[0] / 64 + 1] as usize] {
            [] => (7.0, 0.0),
            own => of_steps(terms(&a, &b, at), |step| own.contains(&(step as u32))),
        })
    });
}

#[test]
fn two_pipelines_nest_and_four_operands_travel_together() {
    /// Adds each step of `a * b` four times, and two items of `b` in each inner round.
    #[kernel]
    fn nested(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>) {
        for out in c.tiles(TILE) {
            let ([row, col], mut sum) = (out.position(), Fragment::<f32>::zeros(TILE));
            let outer = |step| a.tile([row, step], [64, 16]);
            for (step, x) in pipeline(0..a.cols() / 16, 2, outer).enumerate() {
                let y = |_| {
                    let y = b.tile([step, col], [16, 32]);
                    (y, b.tile([0, 0], [16, 16]), y, b.tile([1, 0], [16, 16]))
                };
                for (y, first, again, second) in pipeline(0..2, 2, y) {
                    sum.mma(&x, &y);
                    sum.mma(&x, &again);
                    let extra =
                        first.get([1, 2]).to_f32() - second.transposed().get([3, 4]).to_f32();
                    sum = sum.map(|item| item + extra);
                }
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, [72, 40, 48], [ROWS; 3])?;
        nested::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
        let extras = [6.0 * b.at([1, 2]), -6.0 * b.at([20, 3])];
        c.check(|at| sum(F32_SUMS, terms(&a, &b, at).map(|term| 4.0 * term).chain(extras)))
    });
}

#[test]
fn threads_share_memory_and_barriers_between_tile_operations() {
    /// Mirrors each tile of the product, and adds how many threads the group lacks: none.
    #[kernel]
    fn mirrored(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>) {
        let mut staging = shared::<f32>(64 * 32);
        for out in c.tiles(TILE) {
            let sum = product_at(a, b, out.position());
            sum.for_each(|[row, col], item| staging[row * 32 + col] = item);
            group::sync();
            let mirror = Fragment::from_fn(TILE, |[row, col]| staging[(63 - row) * 32 + col]);
            let lacking = group::size() as u32 - group::sum(1u32);
            out.store(&mirror.map(|item| item + lacking as f32));
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, [256, 56, 40], [ROWS; 3])?;
        mirrored::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)?;
        c.check(|[row, col]| sum(F32_SUMS, terms(&a, &b, [row ^ 63, col])))
    });
}

#[test]
fn the_last_pass_over_the_output_wins() {
    #[kernel]
    fn passes(a: &Matrix<f16>, b: &Matrix<f16>, c: &mut Matrix<f32>, count: usize) {
        for pass in 0..count {
            for out in c.tiles(TILE) {
                let product = product_at(a, b, out.position());
                out.store(&product.map(|item| item + pass as f32));
            }
        }
    }
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f32>(&on.device, [72, 40, 16], [ROWS; 3])?;
        passes::launch(&on.device, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?, 3)?;
        c.check(|at| sum(F32_SUMS, terms(&a, &b, at).chain([2.0])))
    });
}

#[test]
fn a_column_is_updated_in_place_by_a_count_from_thread_code() {
    #[kernel]
    fn update(column: &mut Matrix<f32>, marks: &mut [u32], wanted: usize) {
        // This gives all threads the same, though only one has work in it.
        let count = if wanted > 0 {
            if thread::index() == 0 {
                marks[0] = 1;
            }
            wanted
        } else {
            1
        };
        for _ in 0..count {
            for out in column.tiles([64, 1]) {
                let old = out.read();
                out.store(&old.map(|item| item + 1.0));
            }
        }
    }
    on_each_lowering(|on| {
        let mut column = Placed::from_fn(&on.device, [136, 1], ROWS, |[row, _]| row as f32)?;
        let mut marks = on.device.zeros(1)?;
        update::launch(&on.device, on.grid(), &mut column.tensor_mut()?, &mut marks, 2)?;
        assert_eq!(marks.to_vec()?, [1]);
        column.check(|[row, _]| (row as f64 + 2.0, 0.0))
    });
}

#[test]
fn a_quad_that_leaves_between_two_products_passes_its_turn_on() {
    /// Adds `(x * y) * y` for each step but the second, up to `stop`.
    #[kernel]
    fn twice(
        a: &Matrix<f16>,
        b: &Matrix<f16>,
        c: &mut Matrix<f32>,
        stop: f32,
        #[comptime] bm: usize,
    ) {
        for out in c.tiles([bm, 16]) {
            let (mut sum, mut count) = (Fragment::<f32>::zeros([bm, 16]), 0.0);
            let operands = |k| (a.tile([out.row(), k], [bm, 16]), b.tile([k, 0], [16, 16]));
            for (x, y) in pipeline(0..a.cols() / 16, 2, operands) {
                let mut first = Fragment::<f32>::zeros([bm, 16]);
                first.mma(&x, &y);
                let first = first.map(f16::from_f32);
                count += 1.0;
                if count == 2.0 {
                    continue;
                } else if count > stop {
                    break;
                }
                sum.mma(&first, &y);
            }
            out.store(&sum);
        }
    }
    on_each_lowering(|on| {
        // Small whole numbers, which no step rounds.
        let mut random = fastrand::Rng::with_seed(0);
        let mut small = |_| f16::from(random.i8(-2..=2));
        let a = Placed::from_fn(&on.device, [520, 80], ROWS, &mut small)?;
        let b = Placed::from_fn(&on.device, [80, 16], ROWS, &mut small)?;
        for bm in [128, 192] {
            let mut c = Placed::<f32, 2>::blank(&on.device, [520, 16], ROWS)?;
            let (x, y) = (a.tensor()?, b.tensor()?);
            twice::launch(&on.device, on.grid(), &x, &y, &mut c.tensor_mut()?, 3.0, bm)?;
            c.check(|[row, col]| {
                let term = |k: usize| {
                    of_steps(terms(&a, &b, [row, k % 16]), |step| step == k / 16).0 * b.at([k, col])
                };
                sum(0.0, (0..16).chain(32..48).map(term))
            })?;
        }
        Ok(())
    });
}
