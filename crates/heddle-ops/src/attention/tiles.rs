//! Flash attention, for many queries.

use heddle::prelude::*;

use super::Mask;
use crate::element::{Real, Wide};
use crate::team::Scale;

/// The queries and keys of a tile, and the widths of keys and values, if tiles suit the work.
pub fn tile_for<T>(device: &Device, queries: usize, widths: [usize; 2]) -> Option<[usize; 4]> {
    if queries < 8 || widths.iter().any(|width| !(1..=256).contains(width)) {
        return None;
    }
    let [key, value] = widths.map(|width| width.next_power_of_two().max(16));
    let is_light = device.is_cpu() || size_of::<T>() == 2 && value <= 128;
    let most = queries.next_power_of_two().clamp(16, if is_light { 128 } else { 64 });
    // Queries, a step of keys and values, and its weights, with room to spare for padding.
    let fits = |&[bm, bn]: &[usize; 2]| {
        let items = bm * key + bn * (key + value) + bm * bn;
        items * size_of::<T>().max(4) * 5 / 4 <= device.limits().shared_bytes
    };
    let tiles = [[most, 128], [most, 64], [most.min(32), 32], [16, 16]];
    let [bm, bn] = tiles.into_iter().skip(usize::from(!is_light)).find(fits)?;
    Some([bm, bn, key, value])
}

#[kernel]
#[tune(
    height: Scale = [Scale::Same, Scale::Half, Scale::Double],
    step: Scale = [Scale::Same, Scale::Half, Scale::Double],
    depth = [2, 3]
)]
#[allow(clippy::too_many_arguments)]
pub fn attend_tiles<T: Real>(
    q: &Tensor<T, 4>,
    k: &Tensor<T, 4>,
    v: &Tensor<T, 4>,
    lengths: Option<&Tensor<u32, 1>>,
    scale: Wide<T>,
    o: &mut Tensor<T, 4>,
    #[comptime] causal: bool,
    #[comptime] tile: [usize; 4],
) {
    let ([bm, bn], [_, _, key_width, width]) = ([height.side(tile[0]), step.side(tile[1])], tile);
    let zero = T::ZERO.cast::<Wide<T>>();
    for out in o.tiles([bm, width]) {
        let [batch, head, row, _] = out.position();
        let shared_head = head / (q.shape()[1] / k.shape()[1]);
        let mask = Mask::new(lengths.map(|it| it[[batch]]), k.shape()[2], q.shape()[2], causal);
        let visible = |i| mask.visible(row * bm + i);

        let queries = q.tile([batch, head, row, 0], [bm, key_width]).load();
        let mut sum = Fragment::filled([bm, width], zero);
        // Each row's greatest score so far, and the sum of its weights against that.
        let mut peak = Fragment::filled([bm, 1], <Wide<T>>::MIN);
        let mut total = Fragment::filled([bm, 1], zero);
        let operands = |step| {
            let at = [batch, shared_head, step, 0];
            (k.tile(at, [bn, key_width]), v.tile(at, [bn, width]))
        };
        let steps = 0..visible(bm - 1).div_ceil(bn);
        for (step, (keys, values)) in pipeline(steps, depth, operands).enumerate() {
            let mut scores = Fragment::filled([bm, bn], zero);
            scores.mma(&queries, &keys.transposed());
            if (step + 1) * bn > visible(0) {
                scores = scores.map_indexed(|[i, j], score| {
                    if step * bn + j < visible(i) { score } else { T::NEG_INFINITY.cast() }
                });
            }
            let next = scores.row_max().zip_map(&peak, |score, peak| peak.max(score));
            // Scaling first would fuse with the subtraction, and leave a huge peak a weight other than 1.
            let weigh = |score: Wide<T>, peak: Wide<T>| ((score - peak) * scale).exp2();
            let (weights, decay) = (scores.zip_map(&next, weigh), peak.zip_map(&next, weigh));
            total = total.zip_map(&decay, |t, d| t * d).zip_map(&weights.row_sum(), |t, w| t + w);
            sum = sum.zip_map(&decay, |x, d| x * d);
            let weights = weights.map(|weight| weight.cast::<T>());
            if lengths.is_some() && (step + 1) * bn > mask.keys {
                // A weight of 0 would not hide a NaN in the unused part of a cache.
                let is_used = |i| step * bn + i < mask.keys;
                sum.mma(
                    &weights,
                    &values.map_indexed(|[i, _], x| if is_used(i) { x } else { T::ZERO }),
                );
            } else {
                sum.mma(&weights, &values);
            }
            peak = next;
        }
        out.store(&sum.zip_map(&total, |x, t| if t == zero { T::ZERO } else { (x / t).cast() }));
    }
}
