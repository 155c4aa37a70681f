//! How many threads a launch runs, and in which groups.

use heddle_ir::{Limits, Lowering, Target};

use crate::backend::Shape;
use crate::{Error, ErrorKind, Result};

const AXES: [char; 3] = ['x', 'y', 'z'];

/// The threads of a launch, on one to three axes. A grid with no threads launches nothing.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn number(y: &mut [u32]) {
///     y[thread::index()] = (10 * thread::y() + thread::x()) as u32;
/// }
///
/// # let device = Device::best()?;
/// let mut y = device.zeros(6)?;
/// number::launch(&device, Grid::threads([3, 2]), &mut y)?;
/// assert_eq!(y.to_vec()?, [0, 1, 2, 10, 11, 12]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    /// Of groups if their size is given, else of threads.
    count: [usize; 3],
    groups: Groups,
    rank: u8,
}

/// Who chooses the size of the groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Groups {
    Picked,
    /// Like `Picked`, but the tuner has chosen.
    Tuned([usize; 3]),
    Given([usize; 3]),
    /// The compiled kernel chooses their number too. Until then, one subgroup stands for them.
    Tiled(Lowering),
}

/// Sizes on one to three axes, x first: a `usize`, or an array or tuple of up to three.
pub trait Dims: sealed::Dims {}

mod sealed {
    pub trait Dims {
        /// With 1 on the missing axes, and how many were given.
        fn axes(self) -> ([usize; 3], u8);
    }
}

macro_rules! dims {
    ($($ty:ty: $pattern:pat => $axes:expr, $rank:expr;)*) => {$(
        impl Dims for $ty {}

        impl sealed::Dims for $ty {
            #[inline]
            fn axes(self) -> ([usize; 3], u8) {
                let $pattern = self;
                ($axes, $rank)
            }
        }
    )*};
}

dims! {
    usize: x => [x, 1, 1], 1;
    [usize; 1]: [x] => [x, 1, 1], 1;
    [usize; 2]: [x, y] => [x, y, 1], 2;
    [usize; 3]: axes => axes, 3;
    (usize, usize): (x, y) => [x, y, 1], 2;
    (usize, usize, usize): (x, y, z) => [x, y, z], 3;
}

impl Grid {
    /// Exactly this many threads, such as `1000` or `[width, height]`, in groups of a size that
    /// Heddle picks. Shared memory and barriers need [`Grid::groups`].
    pub fn threads(count: impl Dims) -> Self {
        let (count, rank) = count.axes();
        Self { count, groups: Groups::Picked, rank }
    }

    /// `count` groups of `size` threads each, such as `groups(64, 256)` or
    /// `groups([8, 8], [16, 16])`. A kernel is compiled once for each size.
    pub fn groups(count: impl Dims, size: impl Dims) -> Self {
        let ((count, count_rank), (size, size_rank)) = (count.axes(), size.axes());
        Self { count, groups: Groups::Given(size), rank: count_rank.max(size_rank) }
    }

    /// The grid for a kernel that works on tiles. The size of its groups follows from its output
    /// tiles, and there are as many groups as the device runs at once.
    pub fn tiles() -> Self {
        Self::tiles_with(Lowering::default())
    }

    /// Like [`Grid::tiles`], using no more of the device's hardware than `lowering` allows.
    pub fn tiles_with(lowering: Lowering) -> Self {
        Self { count: [1; 3], groups: Groups::Tiled(lowering), rank: 1 }
    }

    /// What a tuned `group_size` does: it sets that of a grid of threads.
    #[doc(hidden)]
    #[inline]
    pub fn with_tuned_size(self, size: impl Dims) -> Self {
        let (size, rank) = size.axes();
        match self.groups {
            Groups::Picked => {
                Self { groups: Groups::Tuned(size), rank: self.rank.max(rank), ..self }
            }
            _ => self,
        }
    }

    /// What a tuned `lowering` does: it limits that of a grid of tiles.
    #[doc(hidden)]
    #[inline]
    pub fn with_tuned_lowering(self, most: Lowering) -> Self {
        self.lowering().map_or(self, |own| Self::tiles_with(own.min(most)))
    }

    /// The same with one group or thread, which stands for all grids of its kind.
    #[doc(hidden)]
    #[inline]
    pub fn kind(self) -> Self {
        Self { count: [1; 3], ..self }
    }

    /// Whether its kernel is compiled for which of its tensors are [regular](crate::RegularArg).
    #[doc(hidden)]
    #[inline]
    pub fn wants_regular(&self) -> bool {
        self.lowering().is_some()
    }

    #[inline]
    pub(crate) fn lowering(&self) -> Option<Lowering> {
        if let Groups::Tiled(lowering) = self.groups { Some(lowering) } else { None }
    }

    pub(crate) fn rank(&self) -> u8 {
        self.rank
    }

    pub(crate) fn is_padded(&self) -> bool {
        matches!(self.groups, Groups::Picked | Groups::Tuned(_))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count.contains(&0)
    }

    /// Lays out a grid that is not empty. `forced` is the group size for one that leaves it open.
    pub(crate) fn shape(&self, target: &Target, forced: Option<[u32; 3]>) -> Result<Shape, String> {
        let limits = &target.limits;
        let count = self.count.map(|count| count as u64);
        let size = match (self.groups, forced) {
            (Groups::Given(size) | Groups::Tuned(size), _) => size.map(|size| size as u64),
            (_, Some(size)) => size.map(u64::from),
            (Groups::Picked, None) => pick_group_size(count, self.rank, target),
            (Groups::Tiled(_), None) => [target.subgroup_size.into(), 1, 1],
        };
        let mut shape =
            Shape { group_count: [1; 3], group_size: [1; 3], extent: count, shared_bytes: 0 };
        let threads = product(size);
        if threads == 0 {
            return Err("a group must have at least one thread".into());
        }
        if threads > limits.group_threads.into() {
            let limit = limits.group_threads;
            return Err(format!("a group of {threads} threads is over the limit of {limit}"));
        }
        for (axis, name) in AXES.into_iter().enumerate() {
            let (size, limit) = (size[axis], limits.group_size[axis]);
            if size > limit.into() {
                return Err(format!(
                    "a group size of {size} on {name} is over the limit of {limit}"
                ));
            }
            let groups = if self.is_padded() { groups_for(count[axis], size) } else { count[axis] };
            let limit = limits.group_count[axis];
            if groups > limit.into() {
                return Err(format!(
                    "{groups} groups on {name}, each {size} across, are over the limit of {limit} groups"
                ));
            }
            (shape.group_count[axis], shape.group_size[axis]) = (groups as u32, size as u32);
            if !self.is_padded() {
                shape.extent[axis] = groups * size;
            }
        }
        if shape.threads() >= 1 << 62 {
            return Err("the grid is over the limit of 2^62 threads".into());
        }
        Ok(shape)
    }
}

impl Shape {
    /// All of them, spare ones included.
    pub fn threads(&self) -> u64 {
        product(self.group_count.map(u64::from))
            .saturating_mul(product(self.group_size.map(u64::from)))
    }
}

pub(crate) fn over_limit(kernel: &str, device: &str, problem: String) -> Error {
    Error::new(ErrorKind::Unsupported, format!("cannot launch `{kernel}` on `{device}`: {problem}"))
}

fn product([x, y, z]: [u64; 3]) -> u64 {
    x.saturating_mul(y).saturating_mul(z)
}

/// Sizes are nearly always powers of two, and a shift is far quicker than a division.
fn groups_for(threads: u64, size: u64) -> u64 {
    if size.is_power_of_two() {
        ((threads - 1) >> size.trailing_zeros()) + 1
    } else {
        threads.div_ceil(size)
    }
}

/// The target's usual size, unless a short axis would leave much of each group spare, or a long
/// one would have too many groups. Each size is a compilation, so it changes only when that pays.
fn pick_group_size(extent: [u64; 3], rank: u8, target: &Target) -> [u64; 3] {
    let mut size = target.default_group_size[usize::from(rank) - 1].map(u64::from);
    if rank == 1 {
        return size;
    }
    let Limits { group_size: max_size, group_count: max_count, .. } = target.limits;
    let total = product(size);
    let padded = |axis: usize, size: u64| groups_for(extent[axis], size).saturating_mul(size);
    let launched = product(std::array::from_fn(|axis| padded(axis, size[axis])));
    if launched > 16 * total && product(extent) < launched / 4 * 3 {
        // Along x, one subgroup's width is worth some waste: it keeps accesses contiguous.
        let snug = |axis: usize, size: u64| {
            let spare = padded(axis, size) - extent[axis];
            spare <= extent[axis] / 8
                || (axis == 0 && size <= target.subgroup_size.into() && spare <= extent[axis] / 2)
        };
        for (axis, size) in size.iter_mut().enumerate() {
            while !snug(axis, *size) {
                *size /= 2;
            }
        }
        for axis in 0..usize::from(rank) {
            while product(size) < total
                && size[axis] < max_size[axis].into()
                && snug(axis, size[axis] * 2)
            {
                size[axis] *= 2;
            }
        }
    }
    for axis in 1..usize::from(rank) {
        while groups_for(extent[axis], size[axis]) > max_count[axis].into()
            && size[axis] < max_size[axis].into()
        {
            size[axis] *= 2;
            let donor = (0..3).filter(|&other| other != axis).max_by_key(|&other| size[other]);
            if let Some(donor) = donor.filter(|&donor| product(size) > total && size[donor] > 1) {
                size[donor] /= 2;
            }
        }
    }
    size
}

#[cfg(test)]
mod tests {
    use heddle_ir::Isa;

    use super::*;

    #[test]
    fn padded_grids_cover_their_threads_and_waste_few() {
        let lengths = [1, 2, 3, 5, 7, 9, 17, 33, 65, 100, 129, 1000, 4097, 100_000];
        for target in [Target::cuda(90, true), Target::cpu(Isa::Avx2), Target::portable()] {
            let flat = lengths.iter().flat_map(|&x| lengths.map(|y| Grid::threads([x, y])));
            let deep = flat
                .clone()
                .flat_map(|grid| lengths.map(|z| Grid::threads([grid.count[0], grid.count[1], z])));
            for grid in flat.chain(deep) {
                let shape = grid.shape(&target, None).unwrap();
                for axis in 0..3 {
                    let (size, count) = (shape.group_size[axis], shape.group_count[axis]);
                    assert_eq!(grid.count[axis].div_ceil(size as usize), count as usize);
                }
                let usual = u64::from(target.default_group_size[1].iter().product::<u32>());
                let trifle = shape.threads() <= 16 * usual;
                assert!(
                    trifle || 2 * product(shape.extent) > shape.threads(),
                    "{grid:?}: {shape:?}"
                );
            }
        }
    }

    #[test]
    fn a_short_axis_gives_its_share_to_a_long_one() {
        let size = |grid: Grid| grid.shape(&Target::cuda(90, true), None).unwrap().group_size;
        assert_eq!(size(Grid::threads([1_000_000, 1])), [256, 1, 1]);
        assert_eq!(size(Grid::threads([1, 1_000_000])), [1, 256, 1]);
        assert_eq!(size(Grid::threads([3, 1_000_000])), [4, 64, 1]);
        assert_eq!(size(Grid::threads([1920, 1080])), [32, 8, 1]);
        // 8 rows a group would need more groups than y may have.
        assert_eq!(size(Grid::threads([64, 1_000_000])), [16, 16, 1]);
    }

    #[test]
    fn errors_name_the_limit() {
        let error = |grid: Grid| grid.shape(&Target::cuda(90, true), None).unwrap_err();
        assert_eq!(
            error(Grid::groups(1, [64, 32])),
            "a group of 2048 threads is over the limit of 1024"
        );
        assert!(error(Grid::groups(1, [1, 1, 65])).contains("65 on z is over the limit of 64"));
        assert!(error(Grid::groups([1, 65_536], 32)).contains("65536 groups on y"));
        assert!(error(Grid::threads(usize::MAX)).contains("limit of 2147483647 groups"));
        assert!(error(Grid::threads([usize::MAX; 3])).contains("over the limit"));
        assert!(error(Grid::groups([1; 3], [usize::MAX; 3])).contains("over the limit"));
        assert!(error(Grid::groups([1 << 30, 65_535, 65_535], 1024)).contains("2^62"));
    }
}
