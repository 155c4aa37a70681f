//! Runs candidates on copies of their outputs, to compare them with the reference and to time them.

use std::ops::{Bound, Range};

use heddle_ir::Type;
use heddle_runtime::backend::ALIGNMENT;
use heddle_runtime::{Slice, SliceMut};

use super::compare::{self, Difference, POISON};
use super::search::Contest;
use crate::tuned::Picks;
use crate::{Buffer, Grid, Result, Stream, kernel, thread};

/// The magnitudes of a float that no integer under 2²⁹ in magnitude looks like.
const UNLIKE_INTEGERS: Range<f64> = 1e-18..1e18;

/// A buffer that a launch may write.
pub(super) struct Output<'a> {
    pub name: String,
    pub original: Slice<'a>,
    /// If not, it starts as poison, so that a candidate cannot pass on what was there before.
    pub is_read: bool,
    pub contents: Contents,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Contents {
    /// To be equal.
    Bits,
    Floats(Type),
    /// Such floats among other numbers, which must be equal.
    Mixed(Type),
}

impl Contents {
    /// Of a buffer that holds numbers of these types.
    pub fn of(types: &[Type]) -> Self {
        let floats = types.iter().copied().filter(|ty| ty.is_float() || ty.is_half());
        match floats.min_by_key(|ty| ty.size()) {
            Some(float) if types.iter().all(|&ty| ty == float) => Self::Floats(float),
            // A half cannot be told from a part of an integer.
            Some(float) if !float.is_half() => Self::Mixed(float),
            _ => Self::Bits,
        }
    }

    fn ty(self) -> Type {
        if let Self::Floats(ty) = self { ty } else { Type::U8 }
    }
}

pub(super) struct Scratch<'a> {
    on: &'a Stream,
    contest: &'a dyn Contest,
    outputs: Vec<Output<'a>>,
    copies: Vec<heddle_runtime::Buffer>,
    /// The reference's outputs, with each byte that unread ones started as.
    references: Vec<(u8, Vec<Vec<u8>>)>,
    tolerance: Option<f64>,
    /// Larger than the device's last cache.
    ballast: Buffer<u32>,
}

/// A fill would go around a CPU's caches.
#[kernel]
fn flush_caches(ballast: &mut [u32]) {
    ballast[thread::index()] ^= 1;
}

impl<'a> Scratch<'a> {
    /// `None` if the reference's outputs could not show a candidate to be wrong.
    pub fn new(
        on: &'a Stream,
        contest: &'a dyn Contest,
        reference: &Picks,
        tolerance: Option<f64>,
    ) -> Result<Option<Self>> {
        let outputs = contest.outputs();
        let copy = |output: &Output| on.raw.filled(output.original.bytes() + ALIGNMENT, &[0]);
        let copies = outputs.iter().map(copy).collect::<Result<_>>()?;
        let cache = on.raw.device().info().chip.as_ref().map_or(0, |chip| chip.last_cache_bytes);
        let ballast = on.zeros(cache * 3 / 2 / size_of::<u32>())?;
        // Any byte may be an integer's right value, so only a second poison shows that it is written.
        let needs_two = outputs.iter().any(|it| !it.is_read && it.contents.ty().is_int());
        let mut scratch =
            Self { on, contest, outputs, copies, references: Vec::new(), tolerance, ballast };
        let mut is_telling = false;
        for poison in [POISON].into_iter().chain(needs_two.then_some(0)) {
            scratch.reset(poison)?;
            let (before, after) = (scratch.read()?, scratch.results(reference)?);
            let mut each = scratch.outputs.iter().zip(before.iter().zip(&after));
            is_telling |= each.any(|(it, (a, b))| compare::is_telling(it.contents.ty(), a, b));
            scratch.references.push((poison, after));
        }
        Ok(is_telling.then_some(scratch))
    }

    /// Each starts as far into its buffer as the original, and so takes the same compiled kernel.
    fn views(&mut self) -> Result<Vec<SliceMut<'_>>> {
        let pairs = self.copies.iter_mut().zip(&self.outputs);
        pairs
            .map(|(copy, Output { original, .. })| {
                let start = original.address() as usize % ALIGNMENT;
                let range = (Bound::Included(start), Bound::Excluded(start + original.bytes()));
                copy.slice_mut().narrow(range)?.cast(original.item_size(), 1)
            })
            .collect()
    }

    fn reset(&mut self, poison: u8) -> Result<()> {
        let on = &self.on.raw;
        let originals: Vec<_> =
            self.outputs.iter().map(|it| it.is_read.then_some(it.original)).collect();
        // All of it, which also clears what a candidate's fault has left.
        self.copies.iter_mut().try_for_each(|copy| on.fill(copy.slice_mut(), &[poison]))?;
        let mut pairs = self.views()?.into_iter().zip(originals);
        pairs.try_for_each(|(view, original)| original.map_or(Ok(()), |it| on.copy(view, it)))
    }

    fn results(&mut self, picks: &Picks) -> Result<Vec<Vec<u8>>> {
        let (on, contest) = (self.on, self.contest);
        let started = contest.run(on, picks, self.views()?);
        on.sync().and(started)?;
        self.read()
    }

    fn read(&mut self) -> Result<Vec<Vec<u8>>> {
        self.views()?.into_iter().map(|view| view.as_slice().cast(1, 1)?.to_vec()).collect()
    }

    /// How a candidate's outputs differ from the reference's, if they do.
    pub fn difference(&mut self, picks: &Picks) -> Result<Option<String>> {
        for nth in 0..self.references.len() {
            self.reset(self.references[nth].0)?;
            let results = self.results(picks)?;
            for (output, (found, expected)) in
                self.outputs.iter().zip(results.iter().zip(&self.references[nth].1))
            {
                if let Some((byte, how)) = stray(found, expected, output.contents, self.tolerance) {
                    let item = byte / output.original.item_size();
                    return Ok(Some(format!("item {item} of `{}` {how}", output.name)));
                }
            }
        }
        Ok(None)
    }

    /// The seconds of one run, from cold caches.
    pub fn time(&mut self, picks: &Picks) -> Result<f64> {
        let (on, contest) = (self.on, self.contest);
        if self.outputs.iter().any(|output| output.is_read) {
            self.reset(POISON)?;
        }
        flush_caches::launch(on, Grid::threads(self.ballast.len()), &mut self.ballast)?;
        let (views, start) = (self.views()?, on.raw.event()?);
        contest.run(on, picks, views)?;
        Ok(on.raw.event()?.since(&start)?.as_secs_f64())
    }
}

/// The first byte of the first number that is too far from what it should be, and in what way.
fn stray(
    found: &[u8],
    expected: &[u8],
    contents: Contents,
    tolerance: Option<f64>,
) -> Option<(usize, String)> {
    let (Contents::Floats(ty) | Contents::Mixed(ty)) = contents else {
        let byte = compare::first_stray(Type::U8, found, expected, 0.0)?.at;
        return Some((byte, "differs from the reference".into()));
    };
    let tolerance = tolerance.unwrap_or(compare::usual_tolerance(ty));
    let is_near_float = |it: &Difference| {
        UNLIKE_INTEGERS.contains(&it.expected.abs()) && it.error <= tolerance * it.expected.abs()
    };
    let Difference { at, found, expected, .. } = match contents {
        Contents::Mixed(_) => {
            compare::differences(ty, found, expected).find(|it| !is_near_float(it))
        }
        _ => compare::first_stray(ty, found, expected, tolerance),
    }?;
    Some((at * ty.size() as usize, format!("is {found:?}, and the reference has {expected:?}")))
}

#[test]
fn integers_among_floats_must_be_equal() {
    let at = |found: &[f32], expected: &[f32], types: &[Type]| {
        let [found, expected] = [found, expected].map(bytemuck::cast_slice);
        stray(found, expected, Contents::of(types), None).map(|it| it.0 / 4)
    };
    for count in [1_000, 100_000_000, -100_000_000, -2i32] {
        let [count, other] = [count, count + 1].map(|it| f32::from_bits(it as u32));
        assert_eq!(at(&[100.001, other], &[100.0, count], &[Type::I32, Type::F32]), Some(1));
    }
    assert_eq!(at(&[100.001], &[100.0], &[Type::U32]), Some(0));
}
