//! Searches a space of parameters for the best configuration, in few trials, and keeps the results.
//!
//! It needs no GPU, and tunes anything that has a cost. Describe a [`Space`], [`Search::ask`] what
//! to try, and [`Search::tell`] what came of it:
//!
//! ```
//! use heddle_tune::{Measurement, Search, SearchOptions, Space, Trial};
//!
//! let space = Space::new()
//!     .parameter("tile", [8, 16, 32, 64, 128])
//!     .parameter("unroll", 1..=16)
//!     .constraint(|config| config.int("unroll") <= config.int("tile"));
//! let mut search = Search::new(space, SearchOptions::new().max_trials(30))?;
//! while let Some(config) = search.ask() {
//!     let [tile, unroll] = ["tile", "unroll"].map(|name| config.int(name).unwrap());
//!     let seconds = (100 + (tile - 32).abs() + (unroll - 4).pow(2)) as f64; // Time it here.
//!     search.tell(Trial::new(config, Measurement::new(seconds)));
//! }
//! assert_eq!(search.best().unwrap().config.to_string(), "tile=32, unroll=4");
//! # Ok::<(), heddle_tune::Error>(())
//! ```
//!
//! [`SearchOptions`] sets the [`Strategy`], the budgets, the objective and its limits, and a warm
//! start. [`timing`] turns noisy samples into times. With the feature `database`, a `Database`
//! keeps every trial under its [`Key`].

#![warn(missing_docs)]

mod config;
#[cfg(feature = "database")]
mod database;
mod error;
mod key;
mod pareto;
mod search;
mod sort;
mod space;
pub mod timing;
mod trial;

pub use config::{Config, Value};
#[cfg(feature = "database")]
pub use database::{Database, Entry, Work};
pub use error::{Error, ErrorKind, Result};
pub use key::Key;
pub use pareto::pareto_front;
pub use search::{Search, SearchOptions, Strategy};
pub use space::Space;
pub use trial::{Failure, FailureKind, Measurement, Metric, Outcome, Trial};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/search.md")]
struct Manual;
