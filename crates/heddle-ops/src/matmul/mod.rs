//! Matrix products: the checks, and the choice of a method by shape and layout.

mod ending;
mod quantised;
mod thin;
mod tiles;

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

pub use self::ending::{Activation, Ending};
pub use self::quantised::Quantisation;
pub use self::tiles::tile_for;
use crate::element::{Real, Wide};
use crate::layout::{Layout, blocks, require};
use crate::runs::{RUN, has_runs};
use crate::team::{Scale, enough_groups, tile_grid};
use crate::walk::Walk;

/// `c = a * b`. [`Matmul`] has the details, and the options.
pub fn matmul<T: Real, U: Real, const L: usize, const M: usize, const N: usize>(
    on: &impl AsStream,
    a: &TensorView<T, L>,
    b: &TensorView<T, M>,
    c: &mut TensorViewMut<U, N>,
) -> Result<()> {
    Matmul::new().launch(on, a, b, c)
}

/// `c = activation(a * b + bias)`, summed in the [`Wide`](crate::Element::Wide) type.
///
/// The last two axes are `[m, k]`, `[k, n]` and `[m, n]`. Any others are batches, which are
/// broadcast to those of `c`. For a transposed operand, pass a permuted view.
///
/// ```
/// use heddle_ops::{Activation, Matmul};
///
/// let device = heddle::Device::best()?;
/// let (a, b) = (device.upload(&[1.0f32, 2.0])?, device.upload(&[1.0f32, -1.0, 3.0, -3.0])?);
/// let (bias, mut c) = (device.filled(2, 0.5)?, device.zeros::<f32>(2)?);
/// let layer = Matmul::new().bias(&bias.tensor([2])?).activation(Activation::Relu);
/// layer.launch(&device, &a.tensor([1, 2])?, &b.tensor([2, 2])?, &mut c.tensor_mut([1, 2])?)?;
/// assert_eq!(c.to_vec()?, [7.5, 0.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "nothing runs until `launch`"]
pub struct Matmul<'a, T: Real> {
    bias: Option<TensorView<'a, T, 1>>,
    ending: Ending,
}

impl<'a, T: Real> Matmul<'a, T> {
    /// The plain product.
    pub fn new() -> Self {
        Self::default()
    }

    /// A term for each column.
    pub fn bias(self, bias: &TensorView<'a, T, 1>) -> Self {
        Self { bias: Some(*bias), ..self }
    }

    /// A function for each item, after the bias.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.ending.activation = activation;
        self
    }

    /// Whether the result is added to what `c` holds.
    pub fn accumulate(mut self, accumulates: bool) -> Self {
        self.ending.accumulates = accumulates;
        self
    }

    /// Multiplies `a` by `b`.
    pub fn launch<U: Real, const L: usize, const M: usize, const N: usize>(
        &self,
        on: &impl AsStream,
        a: &TensorView<T, L>,
        b: &TensorView<T, M>,
        c: &mut TensorViewMut<U, N>,
    ) -> Result<()> {
        let k = self.check(&a.shape(), &b.shape(), &c.shape())?;
        let (op, mut left, mut right) = ("matmul", c.shape(), c.shape());
        (left[N - 1], right[N - 2]) = (k, k);
        let (left, right) = (Layout::broadcast(op, a, left)?, Layout::broadcast(op, b, right)?);
        let mut layouts = [Layout::of_output(op, c)?, left, right];
        join_batches_to_rows(&mut layouts);
        blocks(layouts, 2, 3).try_for_each(|[to, left, right]| {
            self.multiply(on.as_stream(), left.view(a)?, right.view(b)?, to.view_mut(c)?)
        })
    }

    /// Gives `k`.
    fn check(&self, a: &[usize], b: &[usize], c: &[usize]) -> Result<usize> {
        let sides = [a, b, c].map(|shape| shape.last_chunk().copied());
        require!(
            matches!(sides, [Some([m, k]), Some([j, n]), Some(sides)] if k == j && sides == [m, n]),
            "matmul: shapes {a:?} and {b:?} do not give {c:?}: they must end in [m, k], [k, n] and [m, n]"
        );
        let bias = self.bias.map_or([c[c.len() - 1]], |bias| bias.shape());
        require!(
            c.ends_with(&bias),
            "matmul: a bias of shape {bias:?} does not suit an output of shape {c:?}"
        );
        Ok(a[a.len() - 1])
    }

    fn multiply<U: Real>(
        mut self,
        on: &Stream,
        a: TensorView<T, 3>,
        b: TensorView<T, 3>,
        mut c: TensorViewMut<U, 3>,
    ) -> Result<()> {
        let (device, [batches, m, n]) = (on.device(), c.shape());
        if n <= thin::MAX_ROWS && m > thin::MAX_ROWS {
            self.ending.is_swapped = true;
            let swap = [0, 2, 1];
            return self.multiply(on, b.permute(swap)?, a.permute(swap)?, c.permute(swap)?);
        }
        let (method, splits) = Method::choose(&device, &a, &b);
        if splits == 1 && !matches!(method, Method::Columns) {
            return self.run(on, method, [&a, &b], 1, &mut c);
        }

        let mut parts = on.zeros::<Wide<T>>(batches * splits * m * n)?;
        let parts = &mut parts.tensor_mut([batches * splits, m, n])?;
        if let Method::Columns = method {
            let shape = [1, batches, splits, n];
            let walk = Walk::new(&device, shape);
            let (kernel, grid) = (thin::multiply_columns::pin(), |share| walk.grid(shape, share));
            kernel.launch_with(on, |it| grid(it.share), &a, &b, splits, parts, m, walk)?;
        } else {
            Matmul::new().run(on, method, [&a, &b], splits, parts)?;
        }
        let (shape, bias) = ([1, batches, m, n], self.bias.as_ref().map(|it| it as _));
        let walk = Walk::new(&device, shape);
        let (kernel, grid) = (ending::sum_splits::pin(), |share| walk.grid(shape, share));
        kernel.launch_with(on, |it| grid(it.share), parts, splits, bias, &mut c, self.ending, walk)
    }

    fn run<U: Float>(
        &self,
        on: &Stream,
        method: Method,
        [a, b]: [&TensorView<T, 3>; 2],
        splits: usize,
        c: &mut TensorViewMut<U, 3>,
    ) -> Result<()> {
        if let Method::Tiles(tile) = method {
            let (kernel, bias) =
                (tiles::multiply_tiles::pin(), self.bias.as_ref().map(|it| it as _));
            let (ending, tile, rows) = (self.ending, self.ending.narrow(tile), c.shape()[1]);
            let grid = |height: Scale| tile_grid(&on.device(), rows.div_ceil(height.side(tile[0])));
            return kernel.launch_with(
                on,
                |it| grid(it.height),
                a,
                b,
                splits,
                bias,
                c,
                ending,
                tile,
            );
        }
        let operands = [a, &b.permute([0, 2, 1])?];
        if operands.iter().all(|it| has_runs(&on.device(), it)) {
            self.dots::<U, RUN>(on, operands, splits, c)
        } else {
            self.dots::<U, 1>(on, operands, splits, c)
        }
    }
}

/// Batches that share one `b` are more rows of one product, where the strides allow it.
fn join_batches_to_rows([c, a, b]: &mut [Layout; 3]) {
    while let Some(axis) = c.axes.len().checked_sub(3) {
        let joins = |it: &Layout| it.axes[axis].merge(it.axes[axis + 1]).is_some();
        if c.is_empty()
            || b.axes[axis].stride != 0 && b.axes[axis].len > 1
            || !joins(a)
            || !joins(c)
        {
            return;
        }
        c.try_merge(axis);
        a.try_merge(axis);
        b.axes.remove(axis);
    }
}

#[derive(Clone, Copy)]
enum Method {
    Tiles([usize; 3]),
    Dots,
    Columns,
}

impl Method {
    /// With the number of parts that `k` is split into, so that a small output fills the device.
    fn choose<T: Real>(
        device: &Device,
        a: &TensorView<T, 3>,
        b: &TensorView<T, 3>,
    ) -> (Self, usize) {
        let ([batches, m, k], n, [_, down, across]) = (a.shape(), b.shape()[2], b.strides());
        // Sums by columns go through scratch, which a shared `b` would not be as large as.
        let is_shared = batches > 1 && b.strides()[0] == 0;
        let split = |wanted: usize, have: usize, least: usize| {
            (enough_groups(device) * wanted / (batches * have)).min(k / least).max(1)
        };
        if m > thin::MAX_ROWS || k < 16 {
            let tile @ [bm, bn, bk] = tile_for::<T>(device, batches, [m, n, k]);
            (Self::Tiles(tile), split(1, m.div_ceil(bm) * n.div_ceil(bn), 8 * bk))
        } else if down <= across || is_shared || n < device.subgroup_size() {
            (Self::Dots, split(4, n.div_ceil(16), 2048))
        } else if device.is_cpu() {
            (Self::Columns, split(4, n.div_ceil(4096), 64))
        } else {
            (Self::Columns, split(8, n.div_ceil(1024), 16))
        }
    }
}
