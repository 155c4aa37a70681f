//! Tuned kernels for every [Heddle](heddle) device, on tensors of any rank, size and strides.
//!
//! Each operation takes a device or a stream, then its inputs, and last its outputs. Like a launch,
//! it returns before the work ends, and can be recorded in a graph. docs/ops.md is the manual.
//!
//! ```
//! use heddle_ops::{Sum, reduce};
//!
//! let device = heddle::Device::best()?;
//! let (x, mut sums) = (device.upload(&[1.0f32, 2.0, 3.0, 4.0])?, device.zeros::<f32>(2)?);
//! reduce(&device, Sum, &x.tensor([2, 2])?, 1, &mut sums.tensor_mut([2, 1])?)?;
//! assert_eq!(sums.to_vec()?, [3.0, 7.0]);
//! # Ok::<(), heddle::Error>(())
//! ```

#![warn(missing_docs)]
#![forbid(unsafe_code)]

mod attention;
mod compact;
mod conv;
mod copy;
mod element;
mod histogram;
mod index;
mod layout;
mod lines;
mod map;
mod matmul;
mod norm;
mod operators;
mod random;
mod reduce;
mod row;
mod runs;
mod scan;
mod softmax;
mod sort;
mod stages;
mod team;
mod top_k;
mod walk;

pub use attention::{Attention, append_to_cache};
pub use compact::compact;
pub use conv::Conv2d;
pub use copy::{cast, copy, transpose};
pub use element::{Element, Order, Real};
pub use histogram::{EvenBins, histogram};
pub use index::{gather, scatter_add};
pub use map::{Cast, Function, Item, fill, map, map_in_place, zip_map, zip_map_in_place};
pub use matmul::{Activation, Matmul, Quantisation, matmul};
pub use norm::Norm;
pub use operators::{ArgMax, ArgMin, Max, Mean, Min, Operator, Product, Sum};
pub use random::{Bernoulli, Normal, Philox, RawBits, Uniform, random};
pub use reduce::reduce;
pub use scan::{exclusive_scan, scan};
pub use softmax::softmax;
pub use sort::{sort, sort_pairs};
pub use top_k::top_k;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/ops.md")]
struct Manual;
