//! What `#[tune]` expands to, and the launch of such a kernel on its defaults.

use std::any::{TypeId, type_name};

use heddle_lang::trace::Entry;
use heddle_runtime::KernelCache;

use crate::arguments::{Arguments, Constants, Sealed};
use crate::call::Call;
#[cfg(feature = "tune")]
pub use crate::tuning::dispatch::Site;
use crate::{Argument, ArgumentMut, AsStream, Error, ErrorKind, Grid, Result, Stream, Tensor};

/// So many combinations are tried for one that meets a kernel's conditions.
const MAX_TRIED: usize = 1 << 20;

/// For each parameter, the index of its value. The defaults are all 0.
pub type Picks = [u32];

pub const DEFAULTS: &Picks = &[0; 64];

/// What stands for a value in stored results.
#[derive(Clone, Copy)]
pub enum Label {
    Int(i64),
    Bool(bool),
    Text(&'static str),
}

pub struct Parameter {
    pub name: &'static str,
    pub labels: Vec<Label>,
}

/// Without the tuner there is nothing to remember of a kernel.
#[cfg(not(feature = "tune"))]
#[derive(Default)]
pub struct Site;

#[cfg(not(feature = "tune"))]
impl Site {
    pub const fn new() -> Self {
        Self
    }
}

/// The tuned side of one launch.
pub struct Tuned<'a> {
    pub site: &'static Site,
    pub cache: &'static KernelCache,
    /// A hash of the kernel's text.
    pub text: u64,
    pub parameters: fn() -> Vec<Parameter>,
    /// A bit for each parameter that the caller has pinned, and whose pick is ignored.
    pub pinned: u64,
    /// Whether the kernel's conditions hold.
    pub allows: &'a dyn Fn(&Picks) -> bool,
    /// Adds the values to a launch, and gives its grid.
    pub apply: &'a dyn Fn(&Picks, &mut Constants) -> Grid,
}

impl Tuned<'_> {
    /// Those that are pinned have no labels.
    pub(crate) fn free_parameters(&self) -> Vec<Parameter> {
        let mut parameters = (self.parameters)();
        let pinned =
            parameters.iter_mut().enumerate().filter(|(nth, _)| self.pinned >> nth & 1 == 1);
        pinned.for_each(|(_, parameter)| parameter.labels.clear());
        parameters
    }
}

/// The first picks that are allowed, with the last parameter changing fastest.
pub fn first_allowed(
    parameters: &[Parameter],
    allows: &dyn Fn(&Picks) -> bool,
) -> Option<Vec<u32>> {
    let mut picks = vec![0; parameters.len()];
    for _ in 0..MAX_TRIED {
        if allows(&picks) {
            return Some(picks);
        }
        let has_more = |&nth: &usize| picks[nth] as usize + 1 < parameters[nth].labels.len();
        let moving = (0..picks.len()).rfind(has_more)?;
        picks[moving] += 1;
        picks[moving + 1..].fill(0);
    }
    None
}

pub fn none_allowed(name: &str) -> Error {
    let text = format!("no values of the tuned parameters of `{name}` meet its `where` conditions");
    Error::new(ErrorKind::InvalidInput, text)
}

impl Arguments<'_> {
    /// Like [`Arguments::launch`], for a kernel with tuned parameters.
    #[doc(hidden)]
    #[inline]
    pub fn launch_tuned<M>(
        &mut self,
        on: &(impl AsStream + ?Sized),
        tuned: Tuned,
        _marker: M,
        entry: Entry,
    ) -> Result<()> {
        self.launch_tuned_erased(on.as_stream(), &tuned, (typeid::of::<M>(), type_name::<M>), entry)
    }

    fn launch_tuned_erased(
        &mut self,
        on: &Stream,
        tuned: &Tuned,
        (type_id, type_name): (TypeId, fn() -> &'static str),
        entry: Entry,
    ) -> Result<()> {
        let call = Call { entry, type_id, cache: tuned.cache };
        #[cfg(feature = "tune")]
        return crate::tuning::launch(self, on, tuned, call, type_name);
        #[cfg(not(feature = "tune"))]
        {
            let _ = type_name;
            if (tuned.allows)(DEFAULTS) {
                return self.launch_picks(on, tuned, call, DEFAULTS);
            }
            let picks = first_allowed(&tuned.free_parameters(), tuned.allows);
            self.launch_picks(on, tuned, call, &picks.ok_or_else(|| none_allowed(entry.name))?)
        }
    }

    /// It leaves the arguments as they were.
    pub(crate) fn launch_picks(
        &mut self,
        on: &Stream,
        tuned: &Tuned,
        call: Call,
        picks: &Picks,
    ) -> Result<()> {
        let given = self.key.len();
        let grid = (tuned.apply)(picks, &mut self.constants());
        let launched = self.submit(on, grid, call);
        self.key.truncate(given);
        launched
    }
}

/// What a `where` condition sees of a slice or a tensor.
#[derive(Clone, Copy)]
pub struct Lengths<const N: usize>([usize; N]);

impl<const N: usize> Lengths<N> {
    fn of(argument: &(impl Sealed + ?Sized)) -> Self {
        Self(std::array::from_fn(|axis| argument.length(axis).unwrap_or(0)))
    }

    pub fn shape(self) -> [usize; N] {
        self.0
    }

    pub fn len(self) -> usize {
        self.0.iter().fold(1, |len, &axis| len.saturating_mul(axis))
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }
}

impl Lengths<2> {
    pub fn rows(self) -> usize {
        self.0[0]
    }

    pub fn cols(self) -> usize {
        self.0[1]
    }
}

macro_rules! lengths {
    ($($argument:ident)*) => {$(
        impl<T> dyn $argument<[T]> + '_ {
            #[doc(hidden)]
            pub fn __lengths(&self) -> Lengths<1> {
                Lengths::of(self)
            }
        }

        impl<T, const N: usize> dyn $argument<Tensor<T, N>> + '_ {
            #[doc(hidden)]
            pub fn __lengths(&self) -> Lengths<N> {
                Lengths::of(self)
            }
        }
    )*};
}

lengths!(Argument ArgumentMut);
