//! Finding, ordering and moving items.

use heddle::prelude::*;

use crate::harness::agree;

#[device]
fn sample(a: i32, b: i32) -> ([i32; 6], usize) {
    ([3, a, -4, b, a - b, 3], (a + b).rem_euclid(7) as usize)
}

agree!(finding: by_number, by_number_with_calls, while_a_test_holds, mapped_and_flattened);

#[device]
fn by_number(a: i32, b: i32) -> [Option<i32>; 6] {
    let (items, n) = sample(a, b);
    let (mut copies, mut range) = (items.iter().copied(), a..b);
    let chunk = items.chunks(2).nth(n).map(|chunk| chunk[1]);
    [copies.nth(n), copies.next(), range.nth(n), range.next(), chunk, (a..=b).nth(n)]
}

#[device]
fn by_number_with_calls(a: i32, b: i32) -> (Option<i32>, Option<i32>, i32) {
    let ((items, n), mut calls) = (sample(a, b), 0);
    let mapped = items
        .iter()
        .map(|item| {
            calls += item;
            calls
        })
        .nth(n);
    (mapped, items.into_iter().filter(|&item| item > 0).nth(n), calls)
}

#[device]
fn while_a_test_holds(a: i32, b: i32) -> (usize, [Option<i32>; 4]) {
    let mut positive = sample(a, b).0.into_iter().take_while(|&item| item > 0);
    let taken = std::array::from_fn(|_| positive.next());
    ((0..).take_while(|i| i * i < a * b).count(), taken)
}

#[device]
fn mapped_and_flattened(a: i32, b: i32) -> (Option<i32>, i32) {
    let found = sample(a, b).0.iter().find_map(|item| (item % 2 != 1).then(|| item / 2));
    (found, [[1, a], [b, 2]].iter().flatten().fold(0, |hash, item| hash * 5 + item))
}

agree!(ordering: sorted, searched, moved);

#[device]
fn sorted(a: i32, b: i32) -> ([i32; 6], [f32; 3]) {
    let ((mut items, len), mut floats) = (sample(a, b), [a as f32, -0.0, b as f32]);
    items[..len].sort_by_key(|item| item.abs());
    floats.sort_unstable_by(f32::total_cmp);
    (items, floats)
}

#[device]
fn searched(a: i32, b: i32) -> (Option<usize>, Option<usize>) {
    let (mut items, len) = ([8, a * 2 + 1, -4, 0, 6, 2], sample(a, b).1);
    items.sort();
    (items[..len].binary_search(&b).ok(), items[..len].binary_search(&b).err())
}

#[device]
fn moved(a: i32, b: i32) -> ([i32; 6], Option<i32>) {
    let (mut items, n) = sample(a, b);
    items.rotate_left(n);
    items.copy_within(1..4, n % 4);
    items[1..].rotate_right(n % 6);
    (items, items[..n].split_last().map(|(last, rest)| last + rest.len() as i32))
}
