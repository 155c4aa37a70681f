//! Layer and RMS normalisation.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::element::{Real, Wide};
use crate::layout::{Layout, blocks, check_along, require};
use crate::row::{Holding, Row};
use crate::team::Scale;

/// Normalises each line along an axis, and then applies a weight and a bias if it has them.
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing runs until `launch`"]
pub struct Norm<'a, T: Real> {
    centres: bool,
    epsilon: f64,
    weight: Option<TensorView<'a, T, 1>>,
    bias: Option<TensorView<'a, T, 1>>,
}

impl<'a, T: Real> Norm<'a, T> {
    /// `(x - mean) / sqrt(variance + epsilon)`.
    pub fn layer(epsilon: f64) -> Self {
        Self { centres: true, epsilon, weight: None, bias: None }
    }

    /// `x / sqrt(mean(x * x) + epsilon)`.
    pub fn rms(epsilon: f64) -> Self {
        Self { centres: false, ..Self::layer(epsilon) }
    }

    /// A factor for each index along the axis.
    pub fn weight(self, weight: &TensorView<'a, T, 1>) -> Self {
        Self { weight: Some(*weight), ..self }
    }

    /// A term for each index along the axis.
    pub fn bias(self, bias: &TensorView<'a, T, 1>) -> Self {
        Self { bias: Some(*bias), ..self }
    }

    /// Normalises `x` into `y`, which has the same shape.
    pub fn launch<const N: usize>(
        &self,
        on: &impl AsStream,
        x: &TensorView<T, N>,
        axis: usize,
        y: &mut TensorViewMut<T, N>,
    ) -> Result<()> {
        let Self { centres, epsilon, weight, bias } = *self;
        let (on, op) = (on.as_stream(), if centres { "layer norm" } else { "RMS norm" });
        check_along(op, &x.shape(), axis, &y.shape(), None)?;
        require!(epsilon >= 0.0, "{op}: epsilon must be 0 or more, and is {epsilon}");
        let len = x.shape()[axis];
        for (name, given) in [("weight", weight), ("bias", bias)] {
            let shape = given.map_or([len], |it| it.shape());
            require!(
                shape == [len],
                "{op}: a {name} of shape {shape:?} does not suit axis {axis} of shape {:?}",
                x.shape()
            );
        }
        let (holding, epsilon) = (Holding::new(&on.device(), len), epsilon.cast());
        let layouts = [Layout::of_output(op, y)?, Layout::of(x)].map(|it| it.with_last(axis));
        blocks(layouts, 1, 3).try_for_each(|[to, from]| {
            let (x, y) = (&from.view(x)?, &mut to.view_mut(y)?);
            let (weight, bias) =
                (weight.as_ref().map(|it| it as _), bias.as_ref().map(|it| it as _));
            let grid = |team| holding.grid(x.shape(), team);
            let kernel = norm_rows::pin();
            kernel.launch_with(
                on,
                |it| grid(it.team),
                x,
                weight,
                bias,
                epsilon,
                y,
                holding,
                centres,
            )
        })
    }
}

#[kernel]
#[tune(team: Scale = [Scale::Same, Scale::Double])]
fn norm_rows<T: Real>(
    x: &Tensor<T, 3>,
    weight: Option<&Tensor<T, 1>>,
    bias: Option<&Tensor<T, 1>>,
    epsilon: Wide<T>,
    y: &mut Tensor<T, 3>,
    #[comptime] holding: Holding,
    #[comptime] centres: bool,
) {
    let mut row = Row::<Wide<T>>::new(x.shape(), holding);
    let ([i, j], zero, len) = (row.at, T::ZERO.cast(), x.shape()[2].cast::<Wide<T>>());
    let read = |index| x[[i, j, index]].cast::<Wide<T>>();
    let add = |a, b| a + b;
    let twice = |item| (item, item);
    let mean =
        if centres { row.pass(zero, add, |index, _| twice(read(index))) / len } else { zero };
    // A second pass, as the mean of squares less the mean's square would cancel.
    let squares = row.pass(zero, add, |index, item| {
        let centred = item.unwrap_or_else(|| read(index)) - mean;
        (centred, centred * centred)
    });
    let scale = (squares / len + epsilon).sqrt().recip();
    row.finish(|index, centred| {
        let item = centred.unwrap_or_else(|| read(index) - mean) * scale;
        let item = weight.map_or(item, |weight| item * weight[[index]].cast());
        y[[i, j, index]] = bias.map_or(item, |bias| item + bias[[index]].cast()).cast();
    });
}
