//! Layer and RMS normalisation.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::element::{Real, Wide};
use crate::layout::{Layout, blocks, check_along, require};
use crate::row::{Holding, Row};
use crate::runs::{RUN, has_runs, in_runs, with_runs};
use crate::team::Scale;

/// Normalises each line along an axis, and then applies a weight and a bias if it has them.
///
/// ```
/// use heddle_ops::Norm;
///
/// let device = heddle::Device::best()?;
/// let (x, weight) = (device.upload(&[1.0f32, 5.0])?, device.upload(&[1.0f32, 3.0])?);
/// let (norm, mut y) = (Norm::layer(0.0).weight(&weight.tensor([2])?), device.zeros(2)?);
/// norm.launch(&device, &x.tensor([2])?, 0, &mut y.tensor_mut([2])?)?;
/// assert_eq!(y.to_vec()?, [-1.0, 3.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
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
        let device = on.device();
        let factors_have_runs = [weight, bias].iter().flatten().all(|it| has_runs(&device, it));
        let layouts = [Layout::of_output(op, y)?, Layout::of(x)].map(|it| it.with_last(axis));
        blocks(layouts, 1, 3).try_for_each(|[to, from]| {
            let (x, y) = (&from.view(x)?, &mut to.view_mut(y)?);
            if factors_have_runs && has_runs(&device, x) && has_runs(&device, &y.as_view()) {
                self.launch_in::<RUN>(on, x, y)
            } else {
                self.launch_in::<1>(on, x, y)
            }
        })
    }

    fn launch_in<const R: usize>(
        &self,
        on: &Stream,
        x: &TensorView<T, 3>,
        y: &mut TensorViewMut<T, 3>,
    ) -> Result<()> {
        let x = &in_runs::<T, Vector<T, R>, 3>(x)?;
        let [weight, bias] = [self.weight, self.bias]
            .map(|it| it.as_ref().map(in_runs::<T, Vector<T, R>, 1>).transpose());
        let (weight, bias, device) = (weight?, bias?, on.device());
        let holding = Holding::new(&device, x).unless_cached(&device);
        let affine = [&weight, &bias].map(|it| it.as_ref().map(|it| it as _));
        let (kernel, grid) = (norm_rows::pin(), |team| holding.grid(x.shape(), team));
        let (epsilon, centres) = (self.epsilon.cast(), self.centres);
        with_runs(y, |y| {
            kernel.launch_with(on, |it| grid(it.team), x, affine, epsilon, y, holding, centres)
        })
    }
}

#[kernel]
#[tune(team: Scale = [Scale::Same, Scale::Double])]
fn norm_rows<T: Real, const R: usize>(
    x: &Tensor<Vector<T, R>, 3>,
    [weight, bias]: [Option<&Tensor<Vector<T, R>, 1>>; 2],
    epsilon: Wide<T>,
    y: &mut Tensor<Vector<T, R>, 3>,
    #[comptime] holding: Holding,
    #[comptime] centres: bool,
) {
    let Some([i, j]) = holding.own(x.shape()) else { return };
    let mut row = Row::<Wide<T>, R>::new(x.shape()[2], holding);
    let (zero, len) = (T::ZERO.cast(), (x.shape()[2] * R).cast::<Wide<T>>());
    let read = |index| x[[i, j, index]].cast::<Wide<T>>();
    let add = |a, b| a + b;
    let mean = if centres { row.pass(zero, add, |index, _| [read(index); 2]) / len } else { zero };
    // A second pass, as the mean of squares less the mean's square would cancel.
    let squares = row.pass(zero, add, |index, items| {
        let centred = items.unwrap_or_else(|| read(index)) - mean;
        [centred, centred * centred]
    });
    let scale = (squares / len + epsilon).sqrt().recip();
    row.finish(|index, centred| {
        let items = centred.unwrap_or_else(|| read(index) - mean) * scale;
        let items = weight.map_or(items, |weight| items * weight[[index]].cast::<Wide<T>>());
        y[[i, j, index]] =
            bias.map_or(items, |bias| items + bias[[index]].cast::<Wide<T>>()).cast();
    });
}
