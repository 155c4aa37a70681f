//! Two-dimensional convolution, as a product with a matrix of patches that is never stored.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::copy::copy;
use crate::element::{Real, Wide};
use crate::layout::{Layout, require};
use crate::matmul::{Activation, Ending, Matmul, tile_for};
use crate::team::{Scale, Team};
use crate::walk::Walk;

/// `y = activation(x ⋆ weights + bias)`: a cross-correlation, as neural networks have it.
///
/// `x` and `y` are `[images, channels, height, width]`, and the weights are `[channels of y,
/// channels of x / groups, height, width]`. It is fastest if the channels of all three are
/// contiguous: pass permuted views of such buffers. Each pair of numbers is down, then across.
///
/// ```
/// use heddle_ops::Conv2d;
///
/// let device = heddle::Device::best()?;
/// let (x, weights) = (device.filled(9, 1.0f32)?, device.filled(9, 1.0f32)?);
/// let (x, weights) = (x.tensor([1, 1, 3, 3])?, weights.tensor([1, 1, 3, 3])?);
/// let conv = Conv2d::new().padding([0, 1]);
/// let (shape, mut y) = (conv.output_shape(x.shape(), weights.shape())?, device.zeros(3)?);
/// conv.launch(&device, &x, &weights, &mut y.tensor_mut(shape)?)?;
/// assert_eq!(y.to_vec()?, [6.0, 9.0, 6.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "nothing runs until `launch`"]
pub struct Conv2d<'a, T: Real> {
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    groups: usize,
    bias: Option<TensorView<'a, T, 1>>,
    activation: Activation,
}

impl<T: Real> Default for Conv2d<'_, T> {
    fn default() -> Self {
        let (stride, padding, dilation) = ([1; 2], [0; 2], [1; 2]);
        Self { stride, padding, dilation, groups: 1, bias: None, activation: Activation::Identity }
    }
}

impl<'a, T: Real> Conv2d<'a, T> {
    /// With a stride and a dilation of 1, no padding and one group.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far the window moves between outputs.
    pub fn stride(self, stride: [usize; 2]) -> Self {
        Self { stride, ..self }
    }

    /// How many zeros lie on each side of an image.
    pub fn padding(self, padding: [usize; 2]) -> Self {
        Self { padding, ..self }
    }

    /// How far apart the window's items are.
    pub fn dilation(self, dilation: [usize; 2]) -> Self {
        Self { dilation, ..self }
    }

    /// Cuts the channels of `x` and `y` into so many runs, of which each sees only its own.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// A term for each channel of `y`.
    pub fn bias(self, bias: &TensorView<'a, T, 1>) -> Self {
        Self { bias: Some(*bias), ..self }
    }

    /// A function for each item, after the bias.
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// The shape of `y` for an input and weights of these shapes.
    pub fn output_shape(&self, x: [usize; 4], weights: [usize; 4]) -> Result<[usize; 4]> {
        let Self { stride, padding, dilation, groups, .. } = *self;
        require!(
            groups > 0 && !stride.contains(&0) && !dilation.contains(&0),
            "conv2d: the stride {stride:?}, dilation {dilation:?} and {groups} groups must not be 0"
        );
        require!(
            weights[1].checked_mul(groups) == Some(x[1]) && weights[0].is_multiple_of(groups),
            "conv2d: the channels of an input of shape {x:?} and weights of shape {weights:?} do not make {groups} groups"
        );
        let sides = [0, 1].map(|side| {
            let padded = padding[side].checked_mul(2)?.checked_add(x[2 + side])?;
            let reach = weights[2 + side].checked_sub(1)?.checked_mul(dilation[side])?;
            Some(padded.checked_sub(reach)?.checked_sub(1)? / stride[side] + 1)
        });
        require!(
            !sides.contains(&None),
            "conv2d: weights of shape {weights:?} with dilation {dilation:?} do not fit an input of shape {x:?} with padding {padding:?}"
        );
        Ok([x[0], weights[0], sides[0].unwrap_or(0), sides[1].unwrap_or(0)])
    }

    /// Convolves `x` with `weights`.
    pub fn launch(
        &self,
        on: &impl AsStream,
        x: &TensorView<T, 4>,
        weights: &TensorView<T, 4>,
        y: &mut TensorViewMut<T, 4>,
    ) -> Result<()> {
        let (on, shape, given) =
            (on.as_stream(), self.output_shape(x.shape(), weights.shape())?, y.shape());
        require!(
            given == shape,
            "conv2d: the output must have the shape {shape:?}, and not {given:?}"
        );
        let bias = self.bias.map_or([shape[1]], |bias| bias.shape());
        require!(
            bias == [shape[1]],
            "conv2d: a bias of shape {bias:?} does not suit an output of shape {shape:?}"
        );
        if Layout::of_output("conv2d", y)?.is_empty() {
            return Ok(());
        }

        let Self { stride, padding, dilation, groups, .. } = *self;
        let [filters, channels, height, width] = weights.shape();
        let window = Window { size: [height, width], stride, padding, dilation, channels };
        let channels_last = [0, 2, 3, 1];
        let (x, weights) = (x.permute(channels_last)?, weights.permute(channels_last)?);
        let y = y.reborrow().permute(channels_last)?;
        if channels == 0 || groups > 1 && filters / groups < 8 {
            self.direct(on, window, &x, &weights, y)
        } else if (window.size, stride, padding, groups) == ([1; 2], [1; 2], [0; 2], 1) {
            self.pointwise(on, &x, &weights, y)
        } else {
            self.tiled(on, window, &x, &weights, y)
        }
    }

    fn ending(&self) -> Ending {
        Ending { activation: self.activation, ..Ending::default() }
    }

    fn direct(
        &self,
        on: &Stream,
        window: Window,
        x: &TensorView<T, 4>,
        weights: &TensorView<T, 4>,
        mut y: TensorViewMut<T, 4>,
    ) -> Result<()> {
        let (shape, bias) = (y.shape(), self.bias.as_ref().map(|it| it as _));
        let (walk, each) = (Walk::new(&on.device(), shape), shape[3] / self.groups);
        let (kernel, grid) = (convolve_items::pin(), |share| walk.grid(shape, share));
        kernel.launch_with(
            on,
            |it| grid(it.share),
            x,
            weights,
            bias,
            &mut y,
            window,
            each,
            self.ending(),
            walk,
        )
    }

    fn pointwise(
        &self,
        on: &Stream,
        x: &TensorView<T, 4>,
        weights: &TensorView<T, 4>,
        mut y: TensorViewMut<T, 4>,
    ) -> Result<()> {
        let product = Matmul::new().activation(self.activation);
        let product = self.bias.map_or(product, |bias| product.bias(&bias));
        product.launch(on, x, &weights.permute([1, 2, 3, 0])?, &mut y)
    }

    fn tiled(
        &self,
        on: &Stream,
        window: Window,
        x: &TensorView<T, 4>,
        weights: &TensorView<T, 4>,
        mut y: TensorViewMut<T, 4>,
    ) -> Result<()> {
        let mut filters = Layout::of(weights);
        if !(filters.try_merge(2) && filters.try_merge(1)) {
            let mut dense = on.zeros::<T>(weights.shape().iter().product())?;
            copy(on, weights, &mut dense.tensor_mut(weights.shape())?)?;
            return self.tiled(on, window, x, &dense.tensor(weights.shape())?, y);
        }
        let filters = filters.split(0, self.groups).view::<T, 4, 3>(weights)?;

        // Tiles run across rows and images as far as the strides of `y` allow.
        let ([_, height, width, _], mut pixels) = (y.shape(), Layout::of(&y.as_view()));
        let _ = pixels.try_merge(1) && pixels.try_merge(0);
        let last = pixels.axes.len() - 1;
        let mut pixels = pixels.split(last, self.groups);
        pixels.axes.swap(last - 1, last);
        let y = &mut pixels.view_mut::<T, 4, 5>(&mut y)?;

        let ([images, rows, groups, m, n], k) = (y.shape(), filters.shape()[2]);
        let mut tile = tile_for::<T>(&on.device(), images * rows * groups, [m, n, k]);
        // A step that stays in one item of the window loads neighbours.
        tile[2] = [256, 128, 64, 32, 16]
            .into_iter()
            .find(|&step| step <= tile[2] && window.channels.is_multiple_of(step))
            .unwrap_or(tile[2].min(32).next_power_of_two());
        let (bias, sides) = (self.bias.as_ref().map(|it| it as _), [height, width]);
        convolve_tiles::launch(
            on,
            Grid::tiles(),
            x,
            &filters,
            bias,
            sides,
            y,
            window,
            self.ending(),
            tile,
        )
    }
}

#[device]
#[derive(Clone, Copy)]
struct Window {
    size: [usize; 2],
    stride: [usize; 2],
    padding: [usize; 2],
    dilation: [usize; 2],
    /// Those of one group.
    channels: usize,
}

#[device]
impl Window {
    /// The item of `x` under a `tap` of the window for an output's image, row and column. In the
    /// padding, its position wraps around or passes the end.
    fn read<T: Real>(self, x: &Tensor<T, 4>, pixel: [usize; 3], tap: usize, channel: usize) -> T {
        let taps = [tap / self.size[1], tap % self.size[1]];
        let [row, col] = [0, 1].map(|side| {
            let padded = pixel[1 + side] * self.stride[side] + taps[side] * self.dilation[side];
            padded.wrapping_sub(self.padding[side])
        });
        x.get([pixel[0], row, col, channel]).map_or(T::ZERO, |item| *item)
    }
}

/// A thread for each output, where a group has too few channels to fill a tile.
#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half])]
#[allow(clippy::too_many_arguments)]
fn convolve_items<T: Real>(
    x: &Tensor<T, 4>,
    weights: &Tensor<T, 4>,
    bias: Option<&Tensor<T, 1>>,
    y: &mut Tensor<T, 4>,
    #[comptime] window: Window,
    #[comptime] filters_in_group: usize,
    #[comptime] ending: Ending,
    #[comptime] walk: Walk,
) {
    let [height, width] = window.size;
    walk.over(y.shape(), share, |[image, row, col, filter]| {
        let (first, mut sum) =
            (filter / filters_in_group * window.channels, T::ZERO.cast::<Wide<T>>());
        for tap in 0..height * width {
            for channel in 0..window.channels {
                let item = window.read(x, [image, row, col], tap, first + channel);
                sum += item.cast::<Wide<T>>()
                    * weights[[filter, tap / width, tap % width, channel]].cast();
            }
        }
        y[[image, row, col, filter]] = ending.activate(sum, bias, [0, 0, filter]).cast();
    });
}

/// `filters` is by group, filter and place in the window. `y` is by image, row, group, pixel and
/// filter, where the pixels may take in the rows and the images. `sides` are an output image's.
#[kernel]
#[tune(
    height: Scale = [Scale::Same, Scale::Half, Scale::Double],
    width: Scale = [Scale::Same, Scale::Half, Scale::Double],
    depth = [3, 2]
)]
#[allow(clippy::too_many_arguments)]
fn convolve_tiles<T: Real>(
    x: &Tensor<T, 4>,
    filters: &Tensor<T, 3>,
    bias: Option<&Tensor<T, 1>>,
    sides: [usize; 2],
    y: &mut Tensor<T, 5>,
    #[comptime] window: Window,
    #[comptime] ending: Ending,
    #[comptime] tile: [usize; 3],
) {
    let [bm, bn, bk] = [height.side(tile[0]), width.side(tile[1]), tile[2]];
    let ([_, rows, _, m, n], channels) = (y.shape(), window.channels);
    let k = window.size[0] * window.size[1] * channels;
    let mut pixels = shared::<[usize; 3]>(bm);
    for out in y.tiles([bm, bn]) {
        let [image, row, group, top, left] = out.position();
        group::sync();
        Team::group().sweep(0..bm, 1, |_, _, i| {
            let pixel = (image * rows + row) * m + top * bm + i;
            pixels[i] =
                [pixel / sides[1] / sides[0], pixel / sides[1] % sides[0], pixel % sides[1]];
        });
        group::sync();

        let mut sums = Fragment::<Wide<T>>::zeros([bm, bn]);
        let steps =
            pipeline(0..k.div_ceil(bk), depth, |step| filters.tile([group, left, step], [bn, bk]));
        for (step, weights) in steps.enumerate() {
            let patches = Tile::from_fn([bm, bk], |[i, j]| {
                let read =
                    |tap, channel| window.read(x, pixels[i], tap, group * channels + channel);
                let place = step * bk + j;
                if channels % bk == 0 {
                    read(step / (channels / bk), step % (channels / bk) * bk + j)
                } else if place < k {
                    read(place / channels, place % channels)
                } else {
                    T::ZERO
                }
            });
            sums.mma(&patches, &weights.transposed());
        }
        out.store_with(&sums, |at, sum| {
            ending.activate(sum, bias, [0, 0, group * n + at[4]]).cast()
        });
    }
}
