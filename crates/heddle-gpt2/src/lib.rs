//! GPT-2 in `f32`, with Heddle's kernels alone. It is an example, and promises no stable API.

mod checkpoint;
mod download;
mod generator;
mod model;

pub use download::download;
pub use generator::Generator;
pub use model::Model;
