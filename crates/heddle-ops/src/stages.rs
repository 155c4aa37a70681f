//! Operators for the stages of work on a long axis, which pass states through memory.

use std::any::type_name;
use std::marker::PhantomData;

use heddle::Result;
use heddle::prelude::*;

use crate::layout::require;
use crate::map::Item;
use crate::operators::Operator;
use crate::runs::RUN;

pub fn check_accepts<T, U, O: Operator<T, U>>(op: &str, operator: &O, count: usize) -> Result<()> {
    let (name, output) = (type_name::<O>(), type_name::<U>());
    require!(operator.accepts(count), "{op}: `{name}` has no `{output}` for {count} items");
    Ok(())
}

/// Takes an operator's items, and stops at their state.
#[device]
#[derive(Clone, Copy)]
pub struct ToStates<O, U>(pub O, pub PhantomData<U>);

#[device]
impl<T, U: Item, S: Item, O: Operator<T, U, State = S>> Operator<T, S> for ToStates<O, U> {
    type State = S;

    fn identity(&self) -> S {
        self.0.identity()
    }

    fn lift(&self, item: T, index: usize) -> S {
        self.0.lift(item, index)
    }

    fn combine(&self, first: S, second: S) -> S {
        self.0.combine(first, second)
    }

    fn finish(&self, state: S, _: usize) -> S {
        state
    }
}

/// Takes the states of so many items in all, and gives an operator's result.
#[device]
#[derive(Clone, Copy)]
pub struct FromStates<O, T>(pub O, pub usize, pub PhantomData<T>);

#[device]
impl<T: Item, U, S: Item, O: Operator<T, U, State = S>> Operator<S, U> for FromStates<O, T> {
    type State = S;

    fn identity(&self) -> S {
        self.0.identity()
    }

    fn lift(&self, state: S, _: usize) -> S {
        state
    }

    fn combine(&self, first: S, second: S) -> S {
        self.0.combine(first, second)
    }

    fn finish(&self, state: S, _: usize) -> U {
        self.0.finish(state, self.1)
    }
}

/// Takes an operator's items in runs.
#[device]
#[derive(Clone, Copy)]
pub struct OfRuns<O>(pub O);

#[device]
impl<T: Item, U, S: Item, O: Operator<T, U, State = S>> Operator<[T; RUN], U> for OfRuns<O> {
    type State = S;

    fn identity(&self) -> S {
        self.0.identity()
    }

    fn lift(&self, items: [T; RUN], index: usize) -> S {
        let [a, b, c, d] = std::array::from_fn(|nth| self.0.lift(items[nth], index * RUN + nth));
        self.0.combine(self.0.combine(a, b), self.0.combine(c, d))
    }

    fn combine(&self, first: S, second: S) -> S {
        self.0.combine(first, second)
    }

    fn finish(&self, state: S, count: usize) -> U {
        self.0.finish(state, count * RUN)
    }
}
