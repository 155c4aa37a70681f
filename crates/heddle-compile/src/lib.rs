//! Heddle's passes and printers. Internal: use the `heddle` crate.
//!
//! [`lower`] runs the list of [passes](passes) for a target, and a [printer](print) turns the
//! result into source text. Nothing here does I/O or knows a device.

pub mod analysis;
mod error;
pub mod passes;
mod polyfill;
pub mod print;
pub mod rewrite;
mod tiles;

pub use error::Error;
pub use passes::{Level, lower};
