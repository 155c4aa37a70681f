//! What becomes of a sum of products on its way to the output.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use heddle::prelude::*;

use crate::element::{Real, Wide};
use crate::map::Function;
use crate::team::Scale;
use crate::walk::Walk;

/// A function that a product's items go through. It is also a [`Function`], for [`map`](crate::map).
#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Activation {
    /// `x`.
    #[default]
    Identity,
    /// `max(x, 0)`. NaN stays NaN.
    Relu,
    /// `x * Φ(x)`.
    Gelu,
    /// The approximation of `Gelu` by `tanh`, which GPT-2 has.
    GeluTanh,
    /// `x / (1 + exp(-x))`.
    Silu,
}

#[device]
impl Activation {
    fn of<W: Float>(self, x: W) -> W {
        let gated = |gate: W| x / (W::ONE + (-gate).exp());
        match self {
            Self::Identity => x,
            Self::Relu => {
                if x < W::ZERO {
                    W::ZERO
                } else {
                    x
                }
            }
            Self::Gelu => x * W::from_f64(0.5) * erfc(x * W::from_f64(-FRAC_1_SQRT_2)),
            Self::GeluTanh => {
                let factor = W::from_f64(2.0 * FRAC_1_SQRT_2 * FRAC_2_SQRT_PI);
                gated(factor * (x + W::from_f64(0.044715) * x * x * x))
            }
            Self::Silu => gated(x),
        }
    }
}

#[device]
impl<T: Real> Function<T, T> for Activation {
    fn apply(&self, item: T) -> T {
        self.of(item.cast::<Wide<T>>()).cast()
    }
}

#[device]
#[derive(Clone, Copy, Debug, Default)]
pub struct Ending {
    pub activation: Activation,
    pub accumulates: bool,
    /// Whether the product is computed as its transpose, so that the bias goes by rows.
    pub is_swapped: bool,
}

impl Ending {
    /// To accumulate, a tile's old items need registers beside its sums.
    pub fn narrow(self, [bm, bn, bk]: [usize; 3]) -> [usize; 3] {
        [bm, if self.accumulates { bn.min(128) } else { bn }, bk]
    }
}

#[device]
impl Ending {
    /// All of it but the accumulation.
    pub fn activate<T: Real>(
        self,
        sum: Wide<T>,
        bias: Option<&Tensor<T, 1>>,
        [_, row, col]: [usize; 3],
    ) -> Wide<T> {
        let index = if self.is_swapped { row } else { col };
        self.activation.of(bias.map_or(sum, |bias| sum + bias[[index]].cast()))
    }

    pub fn store<T: Real, U: Float>(
        self,
        sum: Wide<T>,
        bias: Option<&Tensor<T, 1>>,
        at: [usize; 3],
        c: &mut Tensor<U, 3>,
    ) {
        let item = self.activate(sum, bias, at);
        c[at] = (if self.accumulates { item + c[at].cast() } else { item }).cast();
    }

    pub fn store_tile<T: Real, U: Float>(
        self,
        sums: &Fragment<Wide<T>>,
        bias: Option<&Tensor<T, 1>>,
        out: heddle::OutputTile<'_, U, 3>,
        [rows, cols]: [usize; 2],
        [bm, bn]: [usize; 2],
    ) {
        // Items past the edge are not stored, so any bias will do for them.
        let [top, left] = [out.row() * bm, out.col() * bn];
        if self.accumulates {
            let items = sums.map_indexed(|[i, j], sum| {
                self.activate(sum, bias, [0, (top + i).min(rows - 1), (left + j).min(cols - 1)])
            });
            let before = out.read();
            out.store(&items.zip_map(&before, |item, before| (item + before.cast()).cast()));
        } else if bias.is_some() {
            out.store_with(sums, |at, sum| self.activate(sum, bias, at).cast());
        } else {
            out.store(&sums.map(|sum| self.activation.of(sum).cast()));
        }
    }
}

/// Ends a product whose `k` was split. `parts` has each batch's splits one after another.
#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half])]
pub fn sum_splits<T: Real, U: Float>(
    parts: &Tensor<Wide<T>, 3>,
    splits: usize,
    bias: Option<&Tensor<T, 1>>,
    c: &mut Tensor<U, 3>,
    #[comptime] ending: Ending,
    #[comptime] walk: Walk,
) {
    let [batches, m, n] = c.shape();
    walk.over([1, batches, m, n], share, |[_, batch, row, col]| {
        let sum = (0..splits).map(|split| parts[[batch * splits + split, row, col]]).sum();
        ending.store(sum, bias, [batch, row, col], c);
    });
}
