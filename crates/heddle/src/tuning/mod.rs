//! Finds the fastest values of a kernel's [`#[tune]`](macro@crate::tune) parameters, and remembers
//! them. docs/tuning.md is the manual.
//!
//! A [`Tuner`] says when to search. [`last_choice`] says what a launch took. [`Algorithms`] chooses
//! among whole functions, and a [`Bundle`] takes winners and their machine code to other machines.

mod algorithms;
mod bundle;
mod choice;
#[doc(hidden)]
pub mod compare;
pub(crate) mod dispatch;
mod launch;
mod scratch;
mod search;
mod tuner;

pub use heddle_tune::{
    Config, Failure, FailureKind, Measurement, Metric, Outcome, Strategy, Trial, Value,
};

pub use self::algorithms::Algorithms;
pub use self::bundle::Bundle;
pub use self::choice::{Choice, Origin, last_choice};
pub(crate) use self::launch::launch;
pub use self::tuner::{Mode, Tuner};
