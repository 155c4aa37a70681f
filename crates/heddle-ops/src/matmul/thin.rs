//! Products with so few rows that reading `b` once is all their cost.

use heddle::prelude::*;
use heddle::{Result, TensorView, TensorViewMut};

use super::Matmul;
use super::ending::Ending;
use crate::element::{Real, Wide};
use crate::runs::in_runs;
use crate::team::{Scale, Team, accumulators, fold_subgroup, fold_ways, part_of};
use crate::walk::Walk;

pub const MAX_ROWS: usize = 4;

impl<T: Real> Matmul<'_, T> {
    /// `b` is by batch, column and `k`, which is read in runs of `R`.
    pub(super) fn dots<U: Float, const R: usize>(
        &self,
        on: &Stream,
        operands: [&TensorView<T, 3>; 2],
        splits: usize,
        c: &mut TensorViewMut<U, 3>,
    ) -> Result<()> {
        let [a, b] = operands.map(in_runs::<T, Vector<T, R>, 3>);
        let (device, shape @ [_, rows, _]) = (on.device(), c.shape());
        // A CPU reads memory fastest as many streams, and a GPU needs many subgroups.
        let share = if device.is_cpu() { [rows, 8 / rows, 1] } else { [rows, 2, 4] };
        let grid = |width: Scale| dots_grid(&device, shape, width.of(share[1]));
        let (kernel, bias) = (multiply_dots::pin(), self.bias.as_ref().map(|it| it as _));
        kernel.launch_with(on, |it| grid(it.width), &a?, &b?, splits, bias, c, self.ending, share)
    }
}

/// A subgroup for each `cols` columns of each batch.
pub fn dots_grid(device: &Device, [batches, _, n]: [usize; 3], cols: usize) -> Grid {
    let subgroups = if device.is_cpu() { 1 } else { 4 };
    Grid::groups(batches * n.div_ceil(subgroups * cols), subgroups * device.subgroup_size())
}

/// The batch and the first column of this thread's subgroup, in a [`dots_grid`].
#[device]
pub fn own_columns(n: usize, cols: usize) -> (usize, usize) {
    let subgroups = group::size() / subgroup::size();
    let groups = n.div_ceil(subgroups * cols);
    let subgroup = if subgroups == 1 { 0 } else { subgroup::index() };
    (group::index() / groups, (group::index() % groups * subgroups + subgroup) * cols)
}

/// Sums each item's accumulators over the subgroup, and stores it. `sums` is by column, row and way.
#[device]
pub fn store_dots<T: Real, U: Float>(
    sums: &[Wide<T>],
    [cols, rows, ways]: [usize; 3],
    (batch, first): (usize, usize),
    bias: Option<&Tensor<T, 1>>,
    ending: Ending,
    c: &mut Tensor<U, 3>,
) {
    let add = |a, b| a + b;
    #[unroll]
    for item in 0..cols * rows {
        let sum = fold_subgroup(fold_ways(&sums[item * ways..][..ways], &add), &add);
        let at = [batch, item % rows, first + item / rows];
        if subgroup::lane() == 0 && at[2] < c.shape()[2] {
            ending.store(sum, bias, at, c);
        }
    }
}

/// For a `b` that is contiguous along `k`: a subgroup runs down a few columns at once, `ways` steps
/// at a time.
#[kernel]
#[tune(
    width: Scale = [Scale::Same, Scale::Half, Scale::Double],
    depth: Scale = [Scale::Same, Scale::Double]
)]
#[allow(clippy::too_many_arguments)]
fn multiply_dots<T: Real, U: Float, const R: usize>(
    a: &Tensor<Vector<T, R>, 3>,
    b: &Tensor<Vector<T, R>, 3>,
    splits: usize,
    bias: Option<&Tensor<T, 1>>,
    c: &mut Tensor<U, 3>,
    #[comptime] ending: Ending,
    #[comptime] [rows, cols, ways]: [usize; 3],
) {
    let ([_, n, k], cols, ways) = (b.shape(), width.of(cols), depth.of(ways));
    let (part, first) = own_columns(n, cols);
    let (batch, own) = (part / splits, part_of(k, k.div_ceil(splits), part % splits));
    let mut sums = accumulators::<Wide<T>>(cols * rows * ways, T::ZERO.cast());
    Team::subgroup().sweep(own, ways, |_, way, index| {
        #[unroll]
        for col in 0..cols {
            let weights = b[[batch, (first + col).min(n - 1), index]].cast::<Wide<T>>();
            #[unroll]
            for row in 0..rows {
                let items = a[[batch, row, index]];
                #[unroll]
                for nth in 0..R {
                    sums[(col * rows + row) * ways + way] += weights[nth] * items[nth].cast();
                }
            }
        }
    });
    store_dots(&sums, [cols, rows, ways], (part, first), bias, ending, c);
}

/// For a `b` that is contiguous along its rows: a thread adds `depth` of them at a time to its
/// columns of `parts`, which start as zeros.
#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half], depth = [8, 4, 16])]
pub fn multiply_columns<T: Real>(
    a: &Tensor<T, 3>,
    b: &Tensor<T, 3>,
    splits: usize,
    parts: &mut Tensor<Wide<T>, 3>,
    #[comptime] rows: usize,
    #[comptime] walk: Walk,
) {
    let [batches, k, n] = b.shape();
    let chunk = k.div_ceil(splits);
    for block in 0..chunk.div_ceil(depth) {
        let offset = block * depth;
        walk.over([1, batches, splits, n], share, |[_, batch, split, col]| {
            let first = split * chunk + offset;
            let mut sums = accumulators::<Wide<T>>(rows, T::ZERO.cast());
            let mut add_row = |index| {
                let weight = b[[batch, index, col]].cast::<Wide<T>>();
                #[unroll]
                for row in 0..rows {
                    sums[row] += weight * a[[batch, row, index]].cast();
                }
            };
            if offset + depth <= chunk && first + depth <= k {
                #[unroll]
                for step in 0..depth {
                    add_row(first + step);
                }
            } else {
                (first..k.min(split * chunk + chunk)).for_each(add_row);
            }
            #[unroll]
            for row in 0..rows {
                parts[[batch * splits + split, row, col]] += sums[row];
            }
        });
    }
}
