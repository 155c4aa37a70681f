//! The methods of slices and arrays.

use std::cmp::Ordering;
use std::ops::RangeBounds;
use std::slice::{
    Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, SliceIndex, Windows,
};

use heddle_ir::Binary;
use heddle_macros::library;

use super::tensor::ends;
use crate::trace::{Adapter, Flow, Tracer, Val};

fn get(tracer: &mut Tracer, items: Val, index: Val) -> Flow<Val> {
    let selection = tracer.pointee(&items).and_then(|items| tracer.pick(&items, &index))?;
    let reference = tracer.reference(selection.pointer);
    Ok(tracer.some_if(selection.is_within, reference))
}

fn get_unchecked(tracer: &mut Tracer, items: Val, index: Val) -> Flow<Val> {
    let selection = tracer.pointee(&items).and_then(|items| tracer.pick(&items, &index))?;
    if tracer.target.check_unchecked {
        tracer.check_selection(&selection, "")?;
    }
    Ok(tracer.reference(selection.pointer))
}

#[library(SliceMethods)]
impl<T> [T] {
    #[intrinsic(|tracer, items| tracer.pointee(&items).and_then(|items| tracer.len(&items)).map(|len| tracer.scalar(len)))]
    fn len(&self) -> usize {}

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[intrinsic(|tracer, items, index| get(tracer, items, index))]
    fn get<I: SliceIndex<[T]>>(&self, index: I) -> Option<&I::Output> {}

    #[intrinsic(|tracer, items, index| get(tracer, items, index))]
    fn get_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Option<&mut I::Output> {}

    #[intrinsic(|tracer, items, index| get_unchecked(tracer, items, index))]
    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output {}

    #[intrinsic(|tracer, items, index| get_unchecked(tracer, items, index))]
    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output {}

    fn first(&self) -> Option<&T> {
        self.get(0)
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    fn last(&self) -> Option<&T> {
        self.get(self.len().wrapping_sub(1))
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len().wrapping_sub(1))
    }

    fn split_at(&self, middle: usize) -> (&[T], &[T]) {
        (&self[..middle], &self[middle..])
    }

    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) {
        (&mut self[..middle], &mut self[middle..])
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        (!self.is_empty()).then_some((peek(self, 0), peek(self, 1..)))
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        let last = self.len().wrapping_sub(1);
        (!self.is_empty()).then_some((peek(self, last), peek(self, ..last)))
    }

    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        (arrays(self, N), &self[self.len() / N * N..])
    }

    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) {
        let whole = self.len() / N * N;
        (arrays(self, N), &mut self[whole..])
    }

    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Items, items, Val::unit()))]
    fn iter(&self) -> Iter<'_, T> {}

    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Items, items, Val::unit()))]
    fn iter_mut(&mut self) -> IterMut<'_, T> {}

    #[intrinsic(|tracer, items, size| tracer.adapt(Adapter::Chunks, items, size))]
    fn chunks(&self, size: usize) -> Chunks<'_, T> {}

    #[intrinsic(|tracer, items, size| tracer.adapt(Adapter::Chunks, items, size))]
    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {}

    #[intrinsic(|tracer, items, size| tracer.adapt(Adapter::ChunksExact, items, size))]
    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {}

    #[intrinsic(|tracer, items, size| tracer.adapt(Adapter::ChunksExact, items, size))]
    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {}

    #[intrinsic(|tracer, items, size| tracer.adapt(Adapter::Windows, items, size))]
    fn windows(&self, size: usize) -> Windows<'_, T> {}

    fn swap(&mut self, a: usize, b: usize) {
        (self[a], self[b]) = (self[b], self[a]);
    }

    fn reverse(&mut self) {
        for index in 0..self.len() / 2 {
            self.swap(index, self.len() - 1 - index);
        }
    }

    fn fill(&mut self, value: T) {
        for item in self {
            *item = value;
        }
    }

    fn copy_from_slice(&mut self, source: &[T]) {
        assert!(
            self.len() == source.len(),
            "cannot copy {} items to a slice of {}",
            source.len(),
            self.len()
        );
        for (item, value) in self.iter_mut().zip(source) {
            *item = *value;
        }
    }

    fn copy_within<R: RangeBounds<usize>>(&mut self, source: R, to: usize) {
        let (start, end) = ends(source, self.len());
        let count = self[start..end].len();
        assert!(
            to <= self.len() - count,
            "cannot copy {} items to {} in a slice of {}",
            count,
            to,
            self.len()
        );
        for step in 0..count {
            let offset = if to <= start { step } else { count - 1 - step };
            self[to + offset] = self[start + offset];
        }
    }

    fn rotate_left(&mut self, count: usize) {
        self[..count].reverse();
        self[count..].reverse();
        self.reverse();
    }

    fn rotate_right(&mut self, count: usize) {
        self.reverse();
        self[..count].reverse();
        self[count..].reverse();
    }

    fn contains(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|item| item == value)
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, mut is_before: P) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low + (high - low) / 2;
            if is_before(&self[middle]) { low = middle + 1 } else { high = middle }
        }
        low
    }

    fn binary_search_by<F: FnMut(&T) -> Ordering>(&self, mut order: F) -> Result<usize, usize> {
        let after = self.partition_point(|item| order(item).is_le());
        if after > 0 && order(&self[after - 1]).is_eq() { Ok(after - 1) } else { Err(after) }
    }

    fn binary_search(&self, value: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|item| Ord::cmp(item, value))
    }

    /// By insertion, which suits the few items that one thread sorts, and needs no memory.
    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, mut compare: F) {
        for sorted in 1..self.len() {
            let mut at = sorted;
            while at > 0 && compare(&self[at], &self[at - 1]).is_lt() {
                self.swap(at - 1, at);
                at -= 1;
            }
        }
    }

    fn sort(&mut self)
    where
        T: Ord,
    {
        self.sort_by(|a, b| Ord::cmp(a, b));
    }

    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, mut key: F) {
        self.sort_by(|a, b| Ord::cmp(&key(a), &key(b)));
    }

    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.sort();
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare);
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key);
    }
}

/// The whole arrays of `len` items that a slice holds.
#[library(mirror)]
#[intrinsic(|tracer, items, len| {
    let (mut items, len) = (tracer.pointee(&items)?, len.one());
    let item = tracer.expect(items.shape.item(), "a slice")?.clone();
    let count = tracer.len(&items)?;
    items.len = Some(tracer.binary(Binary::Div, count, len));
    items.shape = item.array(tracer.known(len).unwrap_or(0) as usize).slice();
    for cursor in &mut items.cursors {
        let stride = tracer.binary(Binary::Mul, cursor.strides[0], len);
        cursor.strides.insert(0, stride);
    }
    Ok(tracer.reference(items))
})]
fn arrays<T, Arrays>(items: &[T], len: usize) -> Arrays {}

/// A reference that may be out of range, for an `Option` that is then `None`.
#[library(mirror)]
#[intrinsic(|tracer, items, index| get(tracer, items, index).map(|option| option.field(1)))]
fn peek<T, I: SliceIndex<[T]>>(items: &[T], index: I) -> &I::Output {}

#[library(ArrayMethods)]
impl<T, const N: usize> [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, mut function: F) -> [U; N] {
        std::array::from_fn(|index| function(self[index]))
    }

    fn as_slice(&self) -> &[T] {
        self
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        self
    }
}
