//! Moves each part's items to the places of their digits, in order.

use std::sync::atomic::Ordering::Relaxed;

use heddle::Result;
use heddle::prelude::*;

use super::{DIGITS, Digit, Side};
use crate::element::{Element, Order};
use crate::map::Item;
use crate::team::{Scale, Team, part_of};

const SUBGROUPS: usize = 4;
/// What a CPU sorts at once, in its second cache.
const CACHED_BYTES: usize = 256 << 10;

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
        let grid = Grid::groups(parts, device.subgroup_size());
        return scatter_runs::launch(on, grid, keys, digit, chunk, starts, new_keys, values, order);
    }
    let grid = Grid::groups(parts, SUBGROUPS * device.subgroup_size());
    let each = if device.limits().shared_bytes >= 48 << 10 { 16 } else { 4 };
    scatter_tiles::launch(on, grid, keys, digit, chunk, starts, new_keys, values, order, each)
}

/// For a CPU, whose stores would wait for one line of memory after another. A subgroup sorts a tile
/// in the cache, and then copies out each digit's run.
#[kernel]
#[tune(tile: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn scatter_runs<K: Element, V: Item>(
    keys: &Tensor<K, 1>,
    digit: Digit,
    chunk: usize,
    starts: &[usize],
    new_keys: &mut Tensor<K, 1>,
    mut values: Option<(&Tensor<V, 1>, &mut Tensor<V, 1>)>,
    #[comptime] order: Order,
) {
    let (team, own) = (Team::group(), part_of(keys.len(), chunk, group::index()));
    let tile = tile.of(CACHED_BYTES.div_ceil(size_of::<K>() + size_of::<V>())).min(1 << 16);
    let (mut sorted_keys, mut sorted_values) = (shared::<K>(tile), shared::<V>(tile));
    // By item: how many in the tile have its digit and come before it.
    let mut ranks = shared::<u16>(tile);
    // By digit: where its run starts in the tile, and where its next item goes in the output.
    let (mut bounds, mut next) = (shared::<u32>(DIGITS + 1), shared::<usize>(DIGITS));
    team.sweep(0..DIGITS, 1, |_, _, it| next[it] = starts[it * group::count() + group::index()]);

    for round in 0..(own.end - own.start).div_ceil(tile) {
        let first = own.start + round * tile;
        let len = tile.min(own.end - first);
        if team.member == 0 {
            bounds.fill(0);
            let mut rank = |nth: usize, digit: usize| {
                ranks[nth] = bounds[digit] as u16;
                bounds[digit] += 1;
            };
            // Keys are loaded in batches, as a load may wait for the address of any earlier store.
            let read = |nth: usize| digit.of(order, keys[[first + nth]]);
            for batch in 0..len / 8 {
                let digits: [usize; 8] = std::array::from_fn(|nth| read(batch * 8 + nth));
                #[unroll]
                for (nth, digit) in digits.into_iter().enumerate() {
                    rank(batch * 8 + nth, digit);
                }
            }
            (len / 8 * 8..len).for_each(|nth| rank(nth, read(nth)));
            bounds.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        }
        group::sync();
        team.sweep(0..len, 1, |_, _, nth| {
            let key = keys[[first + nth]];
            let slot = (bounds[digit.of(order, key)] + ranks[nth] as u32) as usize;
            let value = values.as_ref().map(|(values, _)| values[[first + nth]]);
            sorted_keys[slot] = key;
            if let Some(value) = value {
                sorted_values[slot] = value;
            }
        });
        group::sync();
        let run = |digit: usize| bounds[digit] as usize..bounds[digit + 1] as usize;
        for digit in 0..DIGITS {
            let (run, to) = (run(digit), next[digit]);
            team.sweep(0..run.end - run.start, 1, |_, _, nth| {
                new_keys[[to + nth]] = sorted_keys[run.start + nth];
                if let Some((_, new_values)) = &mut values {
                    new_values[[to + nth]] = sorted_values[run.start + nth];
                }
            });
        }
        group::sync();
        team.sweep(0..DIGITS, 1, |_, _, digit| next[digit] += run(digit).end - run(digit).start);
        group::sync();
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
