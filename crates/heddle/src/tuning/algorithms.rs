//! A choice among whole functions.

use std::any::{TypeId, type_name};
use std::fmt;

use heddle_ir::Type;
use heddle_runtime::SliceMut;
use heddle_runtime::shipped::fingerprint;
use smallvec::SmallVec;

use super::dispatch::{Site, Subject, Words};
use super::scratch::{Contents, Output};
use super::search::Contest;
use crate::tuned::{Label, Parameter, Picks};
use crate::{AsStream, Error, ErrorKind, Grid, Pod, Result, Stream, ViewMut, bf16, f16};

type Algorithm<'a, T> = &'a dyn Fn(&Stream, ViewMut<T>) -> Result<()>;

/// Several ways to fill one buffer, of which the tuner takes the fastest that agrees with the first.
///
/// Each queues its work on the stream that it is given, writes only the view that it is given, and
/// does not read what that held. One that cannot serve a call returns an error of
/// [`ErrorKind::Unsupported`] before it starts anything, and the next best is taken.
///
/// The tuner sees only their outputs. So the run that searches needs inputs on which a wrong one
/// would differ, which zeros seldom are.
///
/// ```
/// use heddle::tuning::Algorithms;
///
/// let device = heddle::Device::best()?;
/// let (sevens, mut y) = (device.filled(1000, 7u32)?, device.zeros::<u32>(1000)?);
/// Algorithms::new("sevens", &[y.len()])
///     .or("fill", &|stream, y| stream.fill(y, 7))
///     .or("copy", &|stream, y| stream.copy(y, &sevens))
///     .run(&device, &mut y)?;
/// assert_eq!(y.to_vec()?, [7; 1000]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[must_use = "algorithms do nothing until they are run"]
pub struct Algorithms<'a, T> {
    name: &'static str,
    sizes: &'a [usize],
    list: SmallVec<[(&'static str, Algorithm<'a, T>); 8]>,
}

impl<'a, T: Pod> Algorithms<'a, T> {
    /// Results are stored under `name` and the algorithms' names, so change one to make them stale.
    /// `sizes` are what decides the winner.
    pub fn new(name: &'static str, sizes: &'a [usize]) -> Self {
        Self { name, sizes, list: SmallVec::new() }
    }

    /// Adds one. The first is the default, and the reference.
    pub fn or(mut self, name: &'static str, algorithm: Algorithm<'a, T>) -> Self {
        self.list.push((name, algorithm));
        self
    }

    /// Starts the chosen one.
    pub fn run<'o>(
        &self,
        on: &(impl AsStream + ?Sized),
        output: impl Into<ViewMut<'o, T>>,
    ) -> Result<()> {
        static SITE: Site = Site::new();
        let names = || self.list.iter().map(|(name, _)| *name);
        if self.list.is_empty() || names().any(|name| names().filter(|it| *it == name).count() > 1)
        {
            let text =
                format!("`{}` needs one algorithm or more, each with a name of its own", self.name);
            return Err(Error::new(ErrorKind::InvalidInput, text));
        }
        let place = |name: &str| [name.as_ptr().addr() as u64, name.len() as u64];
        let mut words: Words = names().chain([self.name]).flat_map(place).collect();
        let mut run = Run { algorithms: self, output: output.into().raw };
        SITE.launch(on.as_stream(), &mut run, (TypeId::of::<T>(), Grid::threads(1)), &mut words)
    }
}

impl<T> fmt::Debug for Algorithms<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ", self.name)?;
        f.debug_list().entries(self.list.iter().map(|(name, _)| name)).finish()
    }
}

struct Run<'r, 'a, T> {
    algorithms: &'r Algorithms<'a, T>,
    output: SliceMut<'r>,
}

impl<T: Pod> Subject for Run<'_, '_, T> {
    fn name(&self) -> &'static str {
        self.algorithms.name
    }

    fn sizes(&self) -> &[usize] {
        self.algorithms.sizes
    }

    fn allows(&self, _: &Picks) -> bool {
        true
    }

    fn launch(&mut self, on: &Stream, picks: &Picks) -> Result<()> {
        self.algorithms.list[picks[0] as usize].1(on, ViewMut::wrap(self.output.reborrow()))
    }

    fn parameters(&self) -> Vec<Parameter> {
        let labels = self.algorithms.list.iter().map(|(name, _)| Label::Text(name)).collect();
        vec![Parameter { name: "algorithm", labels }]
    }

    fn identity(&self, _: &Stream) -> (String, String) {
        let names = fingerprint(format!("{:?}", self.algorithms).as_bytes());
        (format!("{:016x}", names as u64), type_name::<T>().into())
    }

    fn contest(&self, _: &Stream, _: &Picks) -> Result<Box<dyn Contest + '_>> {
        Ok(Box::new(self))
    }
}

impl<T: Pod> Contest for &Run<'_, '_, T> {
    fn outputs(&self) -> Vec<Output<'_>> {
        let floats = [
            (TypeId::of::<f16>(), Type::F16),
            (TypeId::of::<bf16>(), Type::BF16),
            (TypeId::of::<f32>(), Type::F32),
            (TypeId::of::<f64>(), Type::F64),
        ];
        let float = floats.into_iter().find(|(id, _)| *id == TypeId::of::<T>());
        let contents = float.map_or(Contents::Bits, |(_, ty)| Contents::Floats(ty));
        vec![Output {
            name: "output".into(),
            original: self.output.as_slice(),
            is_read: false,
            contents,
        }]
    }

    fn is_blank(&self) -> Result<bool> {
        Ok(false)
    }

    fn prepare(&self, _: &Stream, batch: &[Vec<u32>]) -> Vec<Result<()>> {
        vec![Ok(()); batch.len()]
    }

    fn run(&self, on: &Stream, picks: &Picks, mut outputs: Vec<SliceMut>) -> Result<()> {
        self.algorithms.list[picks[0] as usize].1(on, ViewMut::wrap(outputs.remove(0)))
    }
}
