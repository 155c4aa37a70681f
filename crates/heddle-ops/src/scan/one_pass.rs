//! A scan that reads each item once, for devices on which a group may wait for an earlier one.
//!
//! Groups take tiles in the order in which they start, and post their totals. Tiles come in runs,
//! of one for each thread of a group. A tile starts from all before its run, which the last tile
//! of the previous run posts, and the totals of those before it in its run. Unlike the usual
//! look-back, that fixes the order of sums.

use heddle::prelude::*;
use heddle::{Result, TensorView, TensorViewMut};

use super::advance;
use crate::map::Item;
use crate::operators::Operator;
use crate::team::Team;

const THREADS: usize = 256;
const EACH: usize = 16;
pub const TILE: usize = THREADS * EACH;

pub fn scan<T: Item, U: Item, O: Operator<T, U>>(
    on: &Stream,
    operator: O,
    x: &TensorView<T, 3>,
    y: &mut TensorViewMut<U, 3>,
    inclusive: bool,
) -> Result<()> {
    let [outer, inner, len] = x.shape();
    let tiles = outer * inner * len.div_ceil(TILE);
    let (mut flags, mut posts) = (on.zeros(2 * tiles + 1)?, on.zeros::<O::State>(2 * tiles)?);
    let grid = Grid::groups(tiles, THREADS);
    scan_tiles::launch(on, grid, operator, x, &mut flags, &mut posts, y, inclusive)
}

/// A tile has two `posts`: its own total, and that of its line up to its end. Each has a flag, and
/// the last flag counts the tiles that have been taken.
#[kernel]
fn scan_tiles<T: Item, U: Item, S: Item, O: Operator<T, U, State = S>>(
    operator: O,
    x: &Tensor<T, 3>,
    flags: &[Atomic<u32>],
    posts: &mut [S],
    y: &mut Tensor<U, 3>,
    #[comptime] inclusive: bool,
) {
    let (member, lanes, [_, inner, len]) = (thread::local_index(), subgroup::size(), x.shape());
    let combine = |first, second| operator.combine(first, second);
    let mut ticket = shared::<u32>(1);
    if member == 0 {
        ticket[0] = flags[posts.len()].fetch_add(1, Ordering::Relaxed);
    }
    group::sync();
    let (tile, parts) = (ticket[0] as usize, len.div_ceil(TILE));
    let (line, part) = (tile / parts, tile % parts);
    let index = |step| part * TILE + (subgroup::index() * EACH + step) * lanes + subgroup::lane();
    let at = |step| [line / inner, line % inner, index(step)];

    let (mut states, mut carry) = (local::<S>(EACH), operator.identity());
    #[unroll]
    for step in 0..EACH {
        states[step] = x.get(at(step)).map_or(carry, |item| operator.lift(*item, index(step)));
    }
    #[unroll]
    for step in 0..EACH {
        states[step] =
            advance(operator, Team::subgroup(), &mut carry, states[step])[inclusive as usize];
    }
    let mut totals = shared::<S>(THREADS / lanes);
    if subgroup::lane() == 0 {
        totals[subgroup::index()] = carry;
    }
    group::sync();
    let total_of =
        |subgroups: usize| totals[..subgroups].iter().copied().fold(operator.identity(), combine);

    if member == 0 {
        post(flags, posts, 2 * tile, total_of(totals.len()));
    }
    let place = part % THREADS;
    let earlier = match member {
        0 if part >= THREADS => wait(flags, posts, 2 * (tile - place) - 1),
        1.. if member <= place => wait(flags, posts, 2 * (tile - place + member - 1)),
        _ => operator.identity(),
    };
    let start = group::reduce(earlier, combine);
    if member == 0 && place == THREADS - 1 {
        post(flags, posts, 2 * tile + 1, combine(start, total_of(totals.len())));
    }

    let start = combine(start, total_of(subgroup::index()));
    #[unroll]
    for step in 0..EACH {
        if let Some(item) = y.get_mut(at(step)) {
            *item = operator.finish(combine(start, states[step]), index(step) + inclusive as usize);
        }
    }
}

#[device]
fn post<S: Item>(flags: &[Atomic<u32>], posts: &mut [S], slot: usize, state: S) {
    posts[slot] = state;
    flags[slot].store(1, Ordering::Release);
}

#[device]
fn wait<S: Item>(flags: &[Atomic<u32>], posts: &[S], slot: usize) -> S {
    while flags[slot].load(Ordering::Relaxed) == 0 {}
    fence(Ordering::Acquire);
    posts[slot]
}
