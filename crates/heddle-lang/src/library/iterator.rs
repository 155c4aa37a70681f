//! The methods of iterators and ranges.

use std::cmp::Ordering;
use std::iter::{
    Chain, Cloned, Copied, Enumerate, Filter, FilterMap, FlatMap, Flatten, Map, Rev, Skip, StepBy,
    Take, TakeWhile, Zip,
};
use std::ops::RangeBounds;

use heddle_ir::Binary;
use heddle_macros::library;

use super::totals::{Multiplied, Summed};
use crate::DeviceType;
use crate::shape::Role;
use crate::syntax::Comparison;
use crate::trace::{Adapter, Place, Val};

#[library(mirror)]
pub trait IntoIteratorMethods: IntoIterator + Sized {
    #[intrinsic(|tracer, items| tracer.iterator(items))]
    fn into_iter(self) -> Self::IntoIter;
}

impl<I: IntoIterator> IntoIteratorMethods for I {}

#[library(mirror)]
pub trait IteratorMethods: Iterator + Sized {
    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Enumerate, items, Val::unit()))]
    fn enumerate(self) -> Enumerate<Self>;

    #[intrinsic(|tracer, items, other| tracer.adapt(Adapter::Zip, items, other))]
    fn zip<U: IntoIterator>(self, other: U) -> Zip<Self, U::IntoIter>;

    #[intrinsic(|tracer, items, other| tracer.adapt(Adapter::Chain, items, other))]
    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> Chain<Self, U::IntoIter>;

    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Rev, items, Val::unit()))]
    fn rev(self) -> Rev<Self>;

    #[intrinsic(|tracer, items, step| tracer.adapt(Adapter::StepBy, items, step))]
    fn step_by(self, step: usize) -> StepBy<Self>;

    #[intrinsic(|tracer, items, count| tracer.adapt(Adapter::Skip, items, count))]
    fn skip(self, count: usize) -> Skip<Self>;

    #[intrinsic(|tracer, items, count| tracer.adapt(Adapter::Take, items, count))]
    fn take(self, count: usize) -> Take<Self>;

    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Copied, items, Val::unit()))]
    fn copied(self) -> Copied<Self>;

    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Copied, items, Val::unit()))]
    fn cloned(self) -> Cloned<Self>;

    #[intrinsic(|tracer, items, function| tracer.adapt(Adapter::Map, items, function))]
    fn map<B, F: FnMut(Self::Item) -> B>(self, function: F) -> Map<Self, F>;

    #[intrinsic(|tracer, items, test| tracer.adapt(Adapter::Filter, items, test))]
    fn filter<P: FnMut(&Self::Item) -> bool>(self, test: P) -> Filter<Self, P>;

    #[intrinsic(|tracer, items, function| tracer.adapt(Adapter::FilterMap, items, function))]
    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, function: F) -> FilterMap<Self, F>;

    #[intrinsic(|tracer, items, function| tracer.adapt(Adapter::FlatMap, items, function))]
    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(
        self,
        function: F,
    ) -> FlatMap<Self, U, F>;

    #[intrinsic(|tracer, items| tracer.adapt(Adapter::Flatten, items, Val::unit()))]
    fn flatten(self) -> Flatten<Self>
    where
        Self::Item: IntoIterator;

    #[intrinsic(|tracer, items, test| tracer.adapt(Adapter::TakeWhile, items, test))]
    fn take_while<P: FnMut(&Self::Item) -> bool>(self, test: P) -> TakeWhile<Self, P>;

    fn for_each<F: FnMut(Self::Item)>(self, mut function: F) {
        for item in self {
            function(item);
        }
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut total: B, mut function: F) -> B {
        for item in self {
            total = function(total, item);
        }
        total
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(
        self,
        mut combine: F,
    ) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.fold(None, |total, item| {
            Some(if let Some(total) = total { combine(total, item) } else { item })
        })
    }

    fn sum<S: Summed<Self::Item>>(self) -> S {
        <S as Summed<Self::Item>>::sum(self)
    }

    fn product<P: Multiplied<Self::Item>>(self) -> P {
        <P as Multiplied<Self::Item>>::product(self)
    }

    fn count(self) -> usize {
        self.fold(0, |count, _| count + 1)
    }

    fn last(self) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.fold(None, |_, item| Some(item))
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord + DeviceType,
    {
        self.reduce(std::cmp::min)
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord + DeviceType,
    {
        self.reduce(std::cmp::max)
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(
        self,
        mut compare: F,
    ) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { item } else { best })
    }

    fn min_by_key<B: Ord + DeviceType, F: FnMut(&Self::Item) -> B>(
        self,
        mut key: F,
    ) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.map(|item| (key(&item), item)).min_by(|a, b| a.0.cmp(&b.0)).map(|pair| pair.1)
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(
        self,
        mut compare: F,
    ) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { best } else { item })
    }

    fn max_by_key<B: Ord + DeviceType, F: FnMut(&Self::Item) -> B>(
        self,
        mut key: F,
    ) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.map(|item| (key(&item), item)).max_by(|a, b| a.0.cmp(&b.0)).map(|pair| pair.1)
    }

    fn next(&mut self) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        self.find(|_| true)
    }

    fn find<P: FnMut(&Self::Item) -> bool>(&mut self, mut test: P) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        for item in self {
            if test(&item) {
                return Some(item);
            }
        }
        None
    }

    fn find_map<B: DeviceType, F: FnMut(Self::Item) -> Option<B>>(
        &mut self,
        mut function: F,
    ) -> Option<B> {
        for item in self {
            if let Some(found) = function(item) {
                return Some(found);
            }
        }
        None
    }

    fn nth(&mut self, count: usize) -> Option<Self::Item>
    where
        Self::Item: DeviceType,
    {
        if jump(self, count) {
            return Self::next(self);
        }
        let mut seen = 0;
        Self::find(self, |_| {
            seen += 1;
            seen > count
        })
    }

    fn position<P: FnMut(Self::Item) -> bool>(&mut self, mut test: P) -> Option<usize> {
        let mut position = 0;
        for item in self {
            if test(item) {
                return Some(position);
            }
            position += 1;
        }
        None
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        for item in self {
            if test(item) {
                return true;
            }
        }
        false
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool {
        !Self::any(self, |item| !test(item))
    }
}

impl<I: Iterator> IteratorMethods for I {}

/// Leaves out so many items, if that takes no loop.
#[library(mirror)]
#[intrinsic(|tracer, items, count| {
    let items = tracer.peel(Place::Value(items))?;
    let has_jumped = tracer.jump(&items, count.one())?;
    tracer.give(|tracer| tracer.constant(has_jumped))
})]
fn jump<I>(items: &mut I, count: usize) -> bool {}

#[library(mirror)]
pub trait ExactSizeMethods {
    #[intrinsic(|tracer, items| {
        let items = tracer.peel(Place::Value(items))?;
        tracer.remaining(&items).map(|len| tracer.scalar(len))
    })]
    fn len(&self) -> usize;
}

impl<I: ExactSizeIterator> ExactSizeMethods for I {}

#[library(mirror)]
pub trait RangeMethods<T> {
    #[intrinsic(|tracer, range, item| {
        let (range, mut within) = (tracer.peeled(range)?, tracer.constant(true));
        let inclusive = matches!(range.shape.role(), Some(Role::Range { inclusive: true }));
        for (field, end) in range.shape.fields().iter().zip(range.parts()) {
            let op = if field.name == "start" { Comparison::Ge } else if inclusive { Comparison::Le } else { Comparison::Lt };
            let holds = tracer.comparison(op, Place::Value(item.clone()), Place::Value(end))?;
            within = tracer.binary(Binary::And, within, holds);
        }
        Ok(tracer.scalar(within))
    })]
    fn contains(&self, item: &T) -> bool;

    #[intrinsic(|tracer, range| {
        let range = tracer.peeled(range)?;
        let inclusive = matches!(range.shape.role(), Some(Role::Range { inclusive: true }));
        let (start, end) = (Place::Value(range.field(0)), Place::Value(range.field(1)));
        let any = tracer.comparison(if inclusive { Comparison::Le } else { Comparison::Lt }, start, end)?;
        tracer.give(|tracer| tracer.unary(heddle_ir::Unary::Not, any))
    })]
    fn is_empty(&self) -> bool;
}

macro_rules! ranges {
    ($($range:ident)*) => {$(impl<T> RangeMethods<T> for std::ops::$range<T> where Self: RangeBounds<T> {})*};
}

ranges!(Range RangeInclusive RangeFrom RangeTo RangeToInclusive);
