//! Rust as people write it, with the host as the oracle.

#![allow(clippy::all, reason = "a kernel must mean what it says even where clippy would reword it")]
#![allow(unused_assignments, double_negations, overlapping_range_endpoints)]

mod arrays;
mod branches;
mod closures;
mod constants;
mod conversions;
mod enums;
mod generics;
mod inference;
mod iterators;
mod loops;
mod names;
mod operators;
mod options;
mod order;
mod patterns;
mod ranges;
mod references;
mod results;
mod searching;
mod slices;
mod structs;
mod subtleties;
mod traits;
