//! Every operation against a plain reference, on every device present.
//!
//! `HEDDLE_TEST_DEVICES` names other devices, with commas between them.

mod attention;
mod conv;
mod harness;
mod huge;
mod maps;
mod matmul;
mod random;
mod reductions;
mod refusals;
mod resources;
mod rows;
mod selection;
mod shapes;
