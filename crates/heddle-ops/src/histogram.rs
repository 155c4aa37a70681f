//! Counts of items by bin.

use heddle::prelude::*;
use heddle::{AsStream, AtomicNumber, Result, TensorView, TensorViewMut};

use crate::element::{Real, Wide, holds};
use crate::layout::{Layout, blocks, require};
use crate::map::{Function, Item, fill};
use crate::team::{Scale, Team};
use crate::walk::{RANK, Walk};

/// Up to so many bins are counted in shared memory first.
const SHARED_BINS: usize = 2048;

/// Sets each of `counts` to the number of items of `x` that `bin` gives its index for.
///
/// Items whose bin is past the last are left out. For integers that are their own bins, `bin` is
/// [`Cast`](crate::Cast).
///
/// ```
/// use heddle_ops::{EvenBins, histogram};
///
/// let device = heddle::Device::best()?;
/// let (x, mut counts) = (device.upload(&[0.1f32, 0.9, 1.0, 7.0])?, device.zeros::<u32>(2)?);
/// let bins = EvenBins::new(0.0, 1.0, 2)?;
/// histogram(&device, bins, &x.tensor([4])?, &mut counts.tensor_mut([2])?)?;
/// assert_eq!(counts.to_vec()?, [1, 2]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn histogram<T: Item, C: AtomicNumber + Int, const N: usize>(
    on: &impl AsStream,
    bin: impl Function<T, usize>,
    x: &TensorView<T, N>,
    counts: &mut TensorViewMut<C, 1>,
) -> Result<()> {
    let (on, layout) = (on.as_stream(), Layout::of(x));
    require!(
        layout.is_empty() || holds::<C>(x.shape().iter().product()),
        "histogram: a `{}` cannot count the items of shape {:?}",
        std::any::type_name::<C>(),
        x.shape()
    );
    Layout::of_output("histogram", counts)?;
    fill(on, C::ZERO, counts)?;
    let (device, are_few) = (on.device(), counts.shape()[0] <= SHARED_BINS);
    blocks([layout], 0, RANK).try_for_each(|[from]| {
        let x = from.view(x)?;
        let walk = Walk::new(&device, x.shape()).coarse(if device.is_cpu() { 8192 } else { 128 });
        let grid = |share| walk.grid(x.shape(), share);
        count_bins::pin().launch_with(on, |it| grid(it.share), bin, &x, counts, walk, are_few)
    })
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn count_bins<T: Item, C: AtomicNumber + Int, F: Function<T, usize>>(
    bin: F,
    x: &Tensor<T, RANK>,
    counts: &Tensor<Atomic<C>, 1>,
    #[comptime] walk: Walk,
    #[comptime] are_few: bool,
) {
    let bins = counts.len();
    if !are_few {
        return walk.over(x.shape(), share, |at| {
            if let Some(count) = counts.get([bin.apply(x[at])]) {
                count.fetch_add(C::ONE, Ordering::Relaxed);
            }
        });
    }
    let own = shared::<Atomic<u32>>(SHARED_BINS);
    Team::group().sweep(0..bins, 1, |_, _, index| own[index].store(0, Ordering::Relaxed));
    group::sync();
    walk.over(x.shape(), share, |at| {
        let index = bin.apply(x[at]);
        if index < bins {
            own[index].fetch_add(1, Ordering::Relaxed);
        }
    });
    group::sync();
    Team::group().sweep(0..bins, 1, |_, _, index| {
        let count = own[index].load(Ordering::Relaxed);
        if count != 0 {
            counts[[index]].fetch_add(count.cast(), Ordering::Relaxed);
        }
    });
}

/// Bins of one width, for [`histogram`]. Items outside them, and NaNs, have no bin.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct EvenBins<T> {
    low: T,
    high: T,
    count: usize,
}

impl<T: Real> EvenBins<T> {
    /// Each takes in its lower edge, and the last also takes `high`.
    pub fn new(low: T, high: T, count: usize) -> Result<Self> {
        let reach = (high.cast::<Wide<T>>() - low.cast()) * count.cast();
        require!(
            low < high && count > 0 && reach.is_finite(),
            "histogram: {low}..={high} cannot be cut into {count} bins"
        );
        Ok(Self { low, high, count })
    }
}

#[device]
impl<T: Real> Function<T, usize> for EvenBins<T> {
    fn apply(&self, item: T) -> usize {
        let above = |item: T| item.cast::<Wide<T>>() - self.low.cast();
        let bin = (above(item) * self.count.cast() / above(self.high)).cast::<usize>();
        if self.low <= item && item <= self.high { bin.min(self.count - 1) } else { usize::MAX }
    }
}
