//! Operations in terms of simpler ones, for the printers whose languages lack them.

pub mod casts;
mod expr;
pub mod maths;
pub mod scalars;

pub use expr::Expr;
