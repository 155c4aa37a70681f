//! What reductions and scans compute.

use heddle::prelude::*;

use crate::element::{Element, Real, Wide, holds, is_nan};
use crate::map::Item;

/// A way to make one result of many items, for [`reduce`](crate::reduce) and
/// [`scan`](crate::scan). Implement it, under `#[device]`, for a `#[device]` type.
#[device]
pub trait Operator<In, Out>: DeviceType + Copy {
    /// What is known of some items. For several numbers, use an array or a `Pod` struct.
    ///
    /// Which type this crate's own operators take for it may change in any release.
    type State: Item;

    /// The state of no items, which `combine` leaves the other one as it is for.
    fn identity(&self) -> Self::State;

    /// The state of one item, which has this index along the axis.
    fn lift(&self, item: In, index: usize) -> Self::State;

    /// The state of the items of both. It must be associative, and for `reduce` it must commute.
    fn combine(&self, first: Self::State, second: Self::State) -> Self::State;

    /// The result, from the state of `count` items.
    fn finish(&self, state: Self::State, count: usize) -> Out;

    /// Whether there is a result for so many items. If not, the operation is refused.
    fn accepts(&self, _count: usize) -> bool {
        true
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident<T: $input:ident> in $kept:ident: $identity:expr, |$a:ident, $b:ident| $combine:expr;)*) => {$(
        $(#[$doc])*
        #[device]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        #[device]
        impl<T: $input, U: Element> Operator<T, U> for $name {
            type State = Wide<$kept>;

            fn identity(&self) -> Wide<$kept> {
                $identity.cast()
            }

            fn lift(&self, item: T, _: usize) -> Wide<$kept> {
                item.cast()
            }

            fn combine(&self, $a: Wide<$kept>, $b: Wide<$kept>) -> Wide<$kept> {
                $combine
            }

            fn finish(&self, state: Wide<$kept>, _: usize) -> U {
                state.cast()
            }
        }
    )*};
}

operators! {
    /// The sum, kept in the output's [`Wide`](Element::Wide) type.
    Sum<T: Number> in U: U::ZERO, |a, b| a + b;
    /// The product, kept in the output's [`Wide`](Element::Wide) type.
    Product<T: Number> in U: U::ONE, |a, b| a * b;
    /// The least item, or NaN if there is one.
    /// That of none is the input's [`GREATEST`](Element::GREATEST), cast to the output.
    Min<T: Element> in T: T::GREATEST, |a, b| if (a < b) | is_nan(a) { a } else { b };
    /// The greatest item, or NaN if there is one.
    /// That of none is the input's [`LEAST`](Element::LEAST), cast to the output.
    Max<T: Element> in T: T::LEAST, |a, b| if (a > b) | is_nan(a) { a } else { b };
}

/// The mean. That of no items is NaN.
#[device]
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean;

#[device]
impl<T: Number, U: Real> Operator<T, U> for Mean {
    type State = Wide<U>;

    fn identity(&self) -> Wide<U> {
        U::ZERO.cast()
    }

    fn lift(&self, item: T, _: usize) -> Wide<U> {
        item.cast()
    }

    fn combine(&self, a: Wide<U>, b: Wide<U>) -> Wide<U> {
        a + b
    }

    fn finish(&self, sum: Wide<U>, count: usize) -> U {
        if count == 0 { U::NAN } else { (sum / count.cast()).cast() }
    }
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident: |$key:ident| $rank:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// The axis must have an item, and the output's type must hold its last index.
        #[device]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        #[device]
        impl<T: Element, I: Int> Operator<T, I> for $name {
            /// A rank and an index. The least pair wins.
            type State = [u64; 2];

            fn identity(&self) -> [u64; 2] {
                [u64::MAX; 2]
            }

            fn lift(&self, item: T, index: usize) -> [u64; 2] {
                let $key = item.key();
                [if is_nan(item) { 0 } else { $rank.cast() }, index as u64]
            }

            fn combine(&self, a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
                if (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1])) { a } else { b }
            }

            fn finish(&self, state: [u64; 2], _: usize) -> I {
                state[1].cast()
            }

            fn accepts(&self, count: usize) -> bool {
                count > 0 && holds::<I>(count - 1)
            }
        }
    )*};
}

positions! {
    /// The index of the first NaN, or else of the first least item.
    ArgMin: |key| key;
    /// The index of the first NaN, or else of the first greatest item.
    ArgMax: |key| (!key);
}
