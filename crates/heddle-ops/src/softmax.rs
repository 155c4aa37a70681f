//! Softmax along an axis.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::element::{Real, Wide};
use crate::layout::{Layout, blocks, check_along};
use crate::row::{Holding, Row};
use crate::runs::{RUN, has_runs, in_runs, with_runs};
use crate::team::Scale;

/// `y = exp(x) / sum(exp(x))` along an axis, with no overflow.
///
/// A line that has a NaN or plus infinity, or only minus infinity, becomes NaN.
///
/// ```
/// use heddle_ops::softmax;
///
/// let device = heddle::Device::best()?;
/// let (x, mut y) = (device.upload(&[900.0, f32::NEG_INFINITY, 900.0])?, device.zeros(3)?);
/// softmax(&device, &x.tensor([3])?, 0, &mut y.tensor_mut([3])?)?;
/// assert_eq!(y.to_vec()?, [0.5, 0.0, 0.5]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn softmax<T: Real, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, N>,
    axis: usize,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    let (on, op) = (on.as_stream(), "softmax");
    check_along(op, &x.shape(), axis, &y.shape(), None)?;
    let layouts = [Layout::of_output(op, y)?, Layout::of(x)].map(|it| it.with_last(axis));
    blocks(layouts, 1, 3).try_for_each(|[to, from]| {
        let (x, y) = (&from.view(x)?, &mut to.view_mut(y)?);
        if has_runs(&on.device(), x) && has_runs(&on.device(), &y.as_view()) {
            launch::<T, RUN>(on, x, y)
        } else {
            launch::<T, 1>(on, x, y)
        }
    })
}

fn launch<T: Real, const R: usize>(
    on: &Stream,
    x: &TensorView<T, 3>,
    y: &mut TensorViewMut<T, 3>,
) -> Result<()> {
    let x = &in_runs::<T, Vector<T, R>, 3>(x)?;
    let (device, is_wide) = (on.device(), size_of::<T>() == size_of::<Wide<T>>());
    let holding = Holding::new(&device, x);
    let holding = if is_wide { holding.unless_cached(&device) } else { holding };
    let grid = |team| holding.grid(x.shape(), team);
    with_runs(y, |y| softmax_rows::pin().launch_with(on, |it| grid(it.team), x, y, holding))
}

#[kernel]
#[tune(team: Scale = [Scale::Same, Scale::Double])]
fn softmax_rows<T: Real, const R: usize>(
    x: &Tensor<Vector<T, R>, 3>,
    y: &mut Tensor<Vector<T, R>, 3>,
    #[comptime] holding: Holding,
) {
    let Some([i, j]) = holding.own(x.shape()) else { return };
    // The lengths are equal. This shows that an index within one is within both.
    let mut row = Row::<Wide<T>, R>::new(x.shape()[2].min(y.shape()[2]), holding);
    let read = |index| x[[i, j, index]].cast::<Wide<T>>();
    // A NaN may be passed over here, as it spoils the sum.
    let greater = |a, b| if a > b { a } else { b };
    let peak = row.pass(T::NEG_INFINITY.cast(), greater, |index, _| [read(index); 2]);
    let weigh = |items: Vector<Wide<T>, R>| items.map(|item| (item - peak).exp());
    let add = |a, b| a + b;
    let total = row.pass(T::ZERO.cast(), add, |index, items| {
        let weights = weigh(items.unwrap_or_else(|| read(index)));
        if target::is_cpu() {
            // This brings `y` to the cache while `exp` keeps the core busy.
            y[[i, j, index]] = weights.cast();
        }
        [weights; 2]
    });
    let scale = total.recip();
    let y_has_weights = target::is_cpu() && size_of::<T>() == size_of::<Wide<T>>();
    row.finish(|index, weights| {
        let weights = match y_has_weights {
            true => y[[i, j, index]].cast::<Wide<T>>(),
            false => weights.unwrap_or_else(|| weigh(read(index))),
        };
        y[[i, j, index]] = weights.map(|weight| (weight * scale).cast());
    });
}
