//! One sort for the whole crate. Each type and closure that the standard sort is used with would
//! cost every user's release build about a quarter of a second.

use std::cmp::Ordering;

/// Equal items keep their order.
pub fn sort<T>(items: &mut [T], order: impl Fn(&T, &T) -> Ordering) {
    for (place, other) in swaps(items.len(), &|a, b| order(&items[a], &items[b])).iter().enumerate()
    {
        items.swap(place, *other);
    }
}

/// For each place in turn, the place to swap it with.
fn swaps(count: usize, order: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources: Vec<_> = (0..count).collect();
    sources.sort_by(|&a, &b| order(a, b));
    for place in 0..count {
        // An item at an earlier place has been swapped away from there.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[test]
fn it_agrees_with_the_standard_sort() {
    let mut rng = fastrand::Rng::with_seed(0);
    for count in 0..200 {
        let mut own: Vec<_> = (0..count).map(|nth| (rng.u8(..20), nth)).collect();
        let mut expected = own.clone();
        expected.sort_by_key(|it| it.0);
        sort(&mut own, |a, b| a.0.cmp(&b.0));
        assert_eq!(own, expected);
    }
}
