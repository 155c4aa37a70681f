//! Moves each part's items to the places of their digits, in order.

use std::sync::atomic::Ordering::Relaxed;

use heddle::Result;
use heddle::prelude::*;

use super::{DIGITS, Digit, Side};
use crate::element::{Element, Order};
use crate::map::Item;
use crate::team::{Scale, Team, part_of};

const SUBGROUPS: usize = 4;

pub(super) fn scatter<K: Element, V: Item>(
    on: &Stream,
    (keys, values): &Side<K, V>,
    (order, digit): (Order, Digit),
    chunk: usize,
    starts: &Buffer<usize>,
    (new_keys, new_values): &mut Side<K, V>,
) -> Result<()> {
    let (device, parts) = (on.device(), starts.len() / DIGITS);
    let values = values.as_ref().zip(new_values.as_mut()).map(|(from, to)| (from as _, to as _));
    if device.is_cpu() {
        let grid = Grid::groups(parts, 1);
        return scatter_in_turn::launch(
            on, grid, keys, digit, chunk, starts, new_keys, values, order,
        );
    }
    let grid = Grid::groups(parts, SUBGROUPS * device.subgroup_size());
    let each = if device.limits().shared_bytes >= 48 << 10 { 16 } else { 4 };
    scatter_tiles::launch(on, grid, keys, digit, chunk, starts, new_keys, values, order, each)
}

/// One thread takes a whole part. A CPU's cache gathers its writes.
#[kernel]
fn scatter_in_turn<K: Element, V: Item>(
    keys: &Tensor<K, 1>,
    digit: Digit,
    chunk: usize,
    starts: &[usize],
    new_keys: &mut Tensor<K, 1>,
    mut values: Option<(&Tensor<V, 1>, &mut Tensor<V, 1>)>,
    #[comptime] order: Order,
) {
    let mut next = shared::<usize>(DIGITS);
    for digit in 0..DIGITS {
        next[digit] = starts[digit * group::count() + group::index()];
    }
    for from in part_of(keys.len(), chunk, group::index()) {
        let key = keys[[from]];
        let digit = digit.of(order, key);
        let to = next[digit];
        next[digit] = to + 1;
        new_keys[[to]] = key;
        if let Some((values, new_values)) = &mut values {
            new_values[[to]] = values[[from]];
        }
    }
}

/// How many items with this digit the subgroup has had before this lane's. `counts` keeps track.
#[device]
fn rank_in_subgroup(digit: usize, counts: &[Atomic<u32>]) -> u32 {
    let mut peers = u64::MAX >> (64 - subgroup::size());
    #[unroll]
    for bit in 0..8 {
        let is_set = digit >> bit & 1 == 1;
        let set = subgroup::ballot(is_set);
        peers &= if is_set { set } else { !set };
    }
    let (lane, leader) = (subgroup::lane(), peers.trailing_zeros() as usize);
    let before =
        if lane == leader { counts[digit].fetch_add(peers.count_ones(), Relaxed) } else { 0 };
    subgroup::shuffle(before, leader) + (peers & ((1 << lane) - 1)).count_ones()
}

/// A group sorts a tile's indices in shared memory, so that neighbouring threads write neighbours.
#[kernel]
#[tune(tile: Scale = [Scale::Same, Scale::Half, Scale::Double])]
#[allow(clippy::too_many_arguments)]
fn scatter_tiles<K: Element, V: Item>(
    keys: &Tensor<K, 1>,
    digit: Digit,
    chunk: usize,
    starts: &[usize],
    new_keys: &mut Tensor<K, 1>,
    mut values: Option<(&Tensor<V, 1>, &mut Tensor<V, 1>)>,
    #[comptime] order: Order,
    #[comptime] each: usize,
) {
    let (team, each) = (Team::group(), tile.of(each));
    let (own, tile) = (part_of(keys.len(), chunk, group::index()), team.size * each);
    // By subgroup and digit: first how many it has, and then where in the sorted tile they start.
    let counts = shared::<Atomic<u32>>(SUBGROUPS * DIGITS);
    let own_counts = &counts[subgroup::index() * DIGITS..][..DIGITS];
    // By digit: how far its items move from the sorted tile to the output.
    let (mut distances, mut sorted) = (shared::<usize>(DIGITS), shared::<u32>(tile));
    // This thread looks after a run of digits, and knows where each one's next item goes.
    let (run, mut ranks) = (DIGITS / team.size, local::<[u32; 2]>(each));
    let mut next = local::<usize>(run);
    for nth in 0..run {
        next[nth] = starts[(team.member * run + nth) * group::count() + group::index()];
    }

    for round in 0..(own.end - own.start).div_ceil(tile) {
        let (first, len) = (own.start + round * tile, tile.min(own.end - own.start - round * tile));
        let place = |step| (subgroup::index() * each + step) * subgroup::size() + subgroup::lane();
        team.sweep(0..counts.len(), 1, |_, _, index| counts[index].store(0, Relaxed));
        group::sync();
        for step in 0..each {
            // What lies past the end sorts last.
            let item = keys[[first + place(step).min(len - 1)]];
            let digit = if place(step) < len { digit.of(order, item) } else { DIGITS - 1 };
            ranks[step] = [digit as u32, rank_in_subgroup(digit, own_counts)];
        }
        group::sync();

        let count = |nth, subgroup| &counts[subgroup * DIGITS + team.member * run + nth];
        let all =
            (0..run * SUBGROUPS).map(|it| count(it / SUBGROUPS, it % SUBGROUPS).load(Relaxed));
        let mut start = group::exclusive_sum(all.sum::<u32>());
        for nth in 0..run {
            let distance = next[nth].wrapping_sub(start as usize);
            for subgroup in 0..SUBGROUPS {
                start += count(nth, subgroup).swap(start, Relaxed);
            }
            distances[team.member * run + nth] = distance;
            next[nth] = distance.wrapping_add(start as usize);
        }
        group::sync();
        for step in 0..each {
            let [digit, rank] = ranks[step];
            sorted[(own_counts[digit as usize].load(Relaxed) + rank) as usize] = place(step) as u32;
        }
        group::sync();

        team.sweep(0..len, 4, |_, _, slot| {
            let from = first + sorted[slot] as usize;
            let key = keys[[from]];
            let to = distances[digit.of(order, key)].wrapping_add(slot);
            new_keys[[to]] = key;
            if let Some((values, new_values)) = &mut values {
                new_values[[to]] = values[[from]];
            }
        });
    }
}
