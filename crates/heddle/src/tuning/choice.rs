//! What a tuned launch took, and why.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use heddle_tune::{Config, Trial};

/// Where a [`Choice`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// A search for the same key, whose sizes are rounded to powers of two.
    Exact,
    /// A search for the nearest other sizes, or a bundle's for another chip.
    Nearest,
    /// No search: these are the first values that meet the kernel's conditions.
    Default,
}

/// The values that a tuned launch ran on.
#[derive(Debug)]
pub struct Choice {
    pub(super) kernel: &'static str,
    pub(super) origin: Origin,
    pub(super) config: Config,
    pub(super) trials: Arc<[Trial]>,
    pub(super) picks: Box<[u32]>,
    /// Set once it has failed to compile.
    pub(super) is_broken: AtomicBool,
}

impl Choice {
    /// The name of the kernel, or of the algorithms.
    pub fn kernel(&self) -> &str {
        self.kernel
    }

    /// Where it comes from.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The value of each parameter that was not pinned.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The trials behind it, if this process searched for it.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }
}

/// Such as `matmul: bm=128, bn=256 (exact)`.
impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let origin = format!("{:?}", self.origin).to_lowercase();
        write!(f, "{}: {} ({origin})", self.kernel, self.config)
    }
}

thread_local! {
    pub(super) static LAST: Cell<Option<&'static Choice>> = const { Cell::new(None) };
}

/// What this thread's latest tuned launch ran on.
///
/// ```
/// use heddle::prelude::*;
///
/// #[kernel]
/// #[tune(group_size = [64, 256])]
/// fn count(x: &mut [u32]) {
///     x[thread::index()] = thread::index() as u32;
/// }
///
/// # fn main() -> heddle::Result<()> {
/// let device = Device::best()?;
/// count::launch(&device, Grid::threads(1000), &mut device.zeros(1000)?)?;
/// let choice = heddle::tuning::last_choice().expect("`count` is tuned");
/// assert_eq!(choice.kernel(), "count");
/// # Ok(())
/// # }
/// ```
pub fn last_choice() -> Option<&'static Choice> {
    LAST.get()
}
