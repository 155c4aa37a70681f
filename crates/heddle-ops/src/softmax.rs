//! Softmax along an axis.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::element::{Real, Wide};
use crate::layout::{Layout, blocks, check_along};
use crate::row::{Holding, Row};
use crate::team::Scale;

/// `y = exp(x) / sum(exp(x))` along an axis, with no overflow.
///
/// A line that has a NaN or plus infinity, or only minus infinity, becomes NaN.
pub fn softmax<T: Real, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, N>,
    axis: usize,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    let (on, op) = (on.as_stream(), "softmax");
    check_along(op, &x.shape(), axis, &y.shape(), None)?;
    let holding = Holding::new(&on.device(), x.shape()[axis]);
    let layouts = [Layout::of_output(op, y)?, Layout::of(x)].map(|it| it.with_last(axis));
    blocks(layouts, 1, 3).try_for_each(|[to, from]| {
        let (x, mut y) = (from.view(x)?, to.view_mut(y)?);
        let grid = |team| holding.grid(x.shape(), team);
        softmax_rows::pin().launch_with(on, |it| grid(it.team), &x, &mut y, holding)
    })
}

#[kernel]
#[tune(team: Scale = [Scale::Same, Scale::Double])]
fn softmax_rows<T: Real>(x: &Tensor<T, 3>, y: &mut Tensor<T, 3>, #[comptime] holding: Holding) {
    let mut row = Row::<Wide<T>>::new(x.shape(), holding);
    let [i, j] = row.at;
    let read = |index| x[[i, j, index]].cast::<Wide<T>>();
    // A NaN may be passed over here, as it spoils the sum.
    let greater = |a, b| if a > b { a } else { b };
    let peak = row.pass(T::NEG_INFINITY.cast(), greater, |index, _| {
        let item = read(index);
        (item, item)
    });
    let total = row.pass(
        T::ZERO.cast(),
        |a, b| a + b,
        |index, item| {
            let weight = (item.unwrap_or_else(|| read(index)) - peak).exp();
            (weight, weight)
        },
    );
    let scale = total.recip();
    row.finish(|index, weight| {
        y[[i, j, index]] = (weight.unwrap_or_else(|| (read(index) - peak).exp()) * scale).cast();
    });
}
