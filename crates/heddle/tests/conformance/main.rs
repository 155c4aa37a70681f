//! What a kernel means, on every device present, or on those that `HEDDLE_TEST_DEVICES` lists.
//!
//! Wherever it can be, the oracle is rustc: the same function, run on the host.

mod accuracy;
mod checker;
mod code;
mod expert;
mod harness;
mod language;
mod launch;
mod library;
mod meaning;
mod runtime;
mod scalars;
mod tiles;
mod tuning;
#[cfg(feature = "wgpu")]
mod wgpu;
