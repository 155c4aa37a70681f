//! The mirrors of `Sum` and `Product`. They go by other names, as users' own types often have those.

use std::iter::{Product, Sum};

use heddle_macros::library;

use super::Number;

#[library(mirror)]
#[diagnostic::on_unimplemented(
    message = "device code cannot sum items of `{A}` to a `{Self}`",
    note = "for a type of your own, put `#[device]` on its `impl Sum`"
)]
pub trait Summed<A = Self>: Sized {
    fn sum<I: Iterator<Item = A>>(items: I) -> Self;
}

#[library(mirror)]
#[diagnostic::on_unimplemented(
    message = "device code cannot multiply items of `{A}` to a `{Self}`",
    note = "for a type of your own, put `#[device]` on its `impl Product`"
)]
pub trait Multiplied<A = Self>: Sized {
    fn product<I: Iterator<Item = A>>(items: I) -> Self;
}

#[library(mirror)]
#[diagnostic::do_not_recommend]
impl<A, S: Number + Sum<A>> Summed<A> for S {
    fn sum<I: Iterator<Item = A>>(items: I) -> Self {
        if is_half::<S>() {
            return items.fold(-0.0f32, |total, item| total + number::<_, S>(item).to_f32()).cast();
        }
        // As in std, so that a sum of negative zeros is one.
        items.fold(S::from_f32(-0.0), |total, item| total + number(item))
    }
}

#[library(mirror)]
#[diagnostic::do_not_recommend]
impl<A, P: Number + Product<A>> Multiplied<A> for P {
    fn product<I: Iterator<Item = A>>(items: I) -> Self {
        if is_half::<P>() {
            return items.fold(1.0f32, |total, item| total * number::<_, P>(item).to_f32()).cast();
        }
        items.fold(P::ONE, |total, item| total * number(item))
    }
}

/// The `half` crate keeps a sum or product in `f32` until its end.
#[library(mirror)]
fn is_half<T: Number>() -> bool {
    size_of::<T>() == 2 && T::from_f32(0.5) != T::ZERO
}

/// A number, from behind a reference or not.
#[library(mirror)]
#[intrinsic(|tracer, item| tracer.peeled(item))]
fn number<T, N>(item: T) -> N {}
