//! Attention for few queries, as when a model generates: a group takes one.

use heddle::prelude::*;

use super::Mask;
use crate::element::{Real, Wide};
use crate::team::{Scale, Team, accumulators, fold_subgroup, fold_ways};

/// A subgroup takes so many at a time, so that their loads are in flight together.
const KEYS: usize = 4;

/// Calls `visit(slot, index)` for this lane's items of a row.
#[device]
fn each_item(width: usize, mut visit: impl FnMut(usize, usize)) {
    #[unroll]
    for slot in 0..width.div_ceil(subgroup::size()) {
        let index = slot * subgroup::size() + subgroup::lane();
        if index < width {
            visit(slot, index);
        }
    }
}

/// The subgroups take turns at the keys, each with a running softmax, and merge those at the end.
#[kernel]
#[tune(team: Scale = [Scale::Same, Scale::Half, Scale::Double])]
#[allow(clippy::too_many_arguments)]
pub fn attend_queries<T: Real>(
    q: &Tensor<T, 4>,
    k: &Tensor<T, 4>,
    v: &Tensor<T, 4>,
    lengths: Option<&Tensor<u32, 1>>,
    scale: Wide<T>,
    o: &mut Tensor<T, 4>,
    #[comptime] causal: bool,
    #[comptime] widths: [usize; 2],
) {
    let ([_, heads, queries, _], [key_width, width]) = (q.shape(), widths);
    let (line, query) = (group::index() / queries, group::index() % queries);
    let (batch, head) = (line / heads, line % heads);
    let shared_head = head / (heads / k.shape()[1]);
    let visible =
        Mask::new(lengths.map(|it| it[[batch]]), k.shape()[2], queries, causal).visible(query);
    let (lanes, zero) = (subgroup::size(), T::ZERO.cast::<Wide<T>>());
    let subgroups = group::size() / lanes;
    let own = if subgroups == 1 { 0 } else { subgroup::index() };

    let mut scaled = accumulators(key_width.div_ceil(lanes).max(1), zero);
    each_item(key_width, |slot, i| scaled[slot] = scale * q[[batch, head, query, i]].cast());
    let (mut peak, mut total) = (<Wide<T>>::MIN, zero);
    let mut sums = accumulators(width.div_ceil(lanes), zero);
    for step in 0..visible.div_ceil(subgroups * KEYS) {
        let first = (step * subgroups + own) * KEYS;
        let is_visible = |nth| first + nth < visible;
        let at = |nth: usize, i| [batch, shared_head, (first + nth).min(visible - 1), i];
        let scores: [Wide<T>; KEYS] = std::array::from_fn(|nth| {
            let mut part = zero;
            each_item(key_width, |slot, i| part += scaled[slot] * k[at(nth, i)].cast());
            let score = fold_subgroup(part, &|a, b| a + b);
            if is_visible(nth) { score } else { T::NEG_INFINITY.cast() }
        });
        let next = peak.max(fold_ways(&scores, &<Wide<T>>::max));
        let (weights, decay) = (scores.map(|score| (score - next).exp2()), (peak - next).exp2());
        each_item(width, |slot, i| {
            sums[slot] *= decay;
            #[unroll]
            for (nth, weight) in weights.into_iter().enumerate() {
                let value = v[at(nth, i)].cast();
                sums[slot] += weight * if is_visible(nth) { value } else { zero };
            }
        });
        (peak, total) = (next, total * decay + fold_ways(&weights, &|a, b| a + b));
    }

    let mut softmaxes = shared::<[Wide<T>; 2]>(subgroups);
    let mut rows = shared::<Wide<T>>(subgroups * width);
    if subgroup::lane() == 0 {
        softmaxes[own] = [peak, total];
    }
    each_item(width, |slot, i| rows[own * width + i] = sums[slot]);
    group::sync();
    let peak = softmaxes.iter().fold(<Wide<T>>::MIN, |peak, it| peak.max(it[0]));
    Team::group().sweep(0..width, 1, |_, _, i| {
        let (mut sum, mut total) = (zero, zero);
        for other in 0..subgroups {
            let decay = (softmaxes[other][0] - peak).exp2();
            sum += decay * rows[other * width + i];
            total += decay * softmaxes[other][1];
        }
        o[[batch, head, query, i]] = if total == zero { T::ZERO } else { (sum / total).cast() };
    });
}
