//! Products by tiles, on matrix units where the device has them.

use heddle::prelude::*;

use super::ending::Ending;
use crate::element::{Real, Wide};
use crate::team::{Scale, enough_groups, part_of};

/// The rows, columns and steps of `k` of a tile for so many products of this size.
pub fn tile_for<T>(device: &Device, batches: usize, [m, n, k]: [usize; 3]) -> [usize; 3] {
    let shared = device.limits().shared_bytes;
    let [mut bm, mut bn, bk] = match size_of::<T>() {
        // A step of `b` is read again for every few rows, so it must stay in the second cache.
        8 if device.is_cpu() => [264, 64, 256],
        _ if device.is_cpu() => [528, 128, 256],
        _ if shared < 48 << 10 => [64, 64, 16],
        2 if shared >= 128 << 10 => [128, 256, 64],
        2 => [128, 128, 32],
        4 => [128, 128, 16],
        _ => [64, 64, 16],
    };
    // Smaller tiles load more, but leave no core idle.
    let wanted = enough_groups(device) * if device.is_cpu() { 4 } else { 1 };
    let least = if device.is_cpu() { 132 } else { 64 };
    while batches * m.div_ceil(bm) * n.div_ceil(bn) < wanted && bm.max(bn) > least {
        (bm, bn) = if bn >= bm { (bm, bn / 2) } else { (bm / 2, bn) };
    }
    // Sizes come from a short list, as each is a kernel to compile.
    let fit = |len: usize, most: usize| match len.div_ceil(len.div_ceil(most).max(1)) {
        even @ 33.. if device.is_cpu() => even.next_multiple_of(48).min(even.next_multiple_of(64)),
        even => even.next_power_of_two().clamp(16, most),
    };
    [fit(m, bm), fit(n, bn), fit(k, bk)]
}

/// `c` has `splits` batches for each of `a`, with the product over a part of `k` in each.
#[kernel]
#[tune(
    height: Scale = [Scale::Same, Scale::Half, Scale::Double],
    width: Scale = [Scale::Same, Scale::Half, Scale::Double],
    step: Scale = [Scale::Same, Scale::Half, Scale::Double],
    depth = [4, 3, 2, 1]
)]
pub fn multiply_tiles<T: Real, U: Float>(
    a: &Tensor<T, 3>,
    b: &Tensor<T, 3>,
    splits: usize,
    bias: Option<&Tensor<T, 1>>,
    c: &mut Tensor<U, 3>,
    #[comptime] ending: Ending,
    #[comptime] tile: [usize; 3],
) {
    let [bm, bn, bk] = [height.side(tile[0]), width.side(tile[1]), step.side(tile[2])];
    let ([_, m, n], steps) = (c.shape(), a.shape()[2].div_ceil(bk));
    for out in c.tiles([bm, bn]) {
        let [part, row, col] = out.position();
        let (batch, own) = (part / splits, part_of(steps, steps.div_ceil(splits), part % splits));
        let mut sums = Fragment::<Wide<T>>::zeros([bm, bn]);
        let operands = |k| (a.tile([batch, row, k], [bm, bk]), b.tile([batch, k, col], [bk, bn]));
        for (x, y) in pipeline(own, depth, operands) {
            sums.mma(&x, &y);
        }
        ending.store_tile(&sums, bias, out, [m, n], [bm, bn]);
    }
}
