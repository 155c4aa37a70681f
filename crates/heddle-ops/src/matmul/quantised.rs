//! Products with weights of 8 or 4 bits.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use super::thin::{MAX_ROWS, dots_grid, own_columns, store_dots};
use super::{Ending, Matmul, tile_for};
use crate::element::{Real, Wide, is_nan};
use crate::layout::{Layout, blocks, require};
use crate::team::{Scale, Team, accumulators, part_of};

/// A format for weights `[n, k]`, in which each is a small signed code times its block's scale.
///
/// A block is a run of weights along `k`. Codes are in two's complement, and are packed along `k`
/// into `u32`s, with the first in the lowest bits. A row's last word and block may be partial.
///
/// ```
/// use heddle_ops::{Matmul, Quantisation};
///
/// let device = heddle::Device::best()?;
/// let (format, weights) = (Quantisation::new(4, 8)?, device.filled(8, 3.5f32)?);
/// let (mut codes, mut scales) = (device.zeros(1)?, device.zeros(1)?);
/// let (codes, scales) = (&mut codes.tensor_mut([1, 1])?, &mut scales.tensor_mut([1, 1])?);
/// format.quantise(&device, &weights.tensor([1, 8])?, codes, scales)?;
///
/// let (x, mut y) = (device.filled(8, 1.0f32)?, device.zeros::<f32>(1)?);
/// let (a, c) = (&x.tensor([1, 8])?, &mut y.tensor_mut([1, 1])?);
/// Matmul::new().launch_quantised(&device, a, format, &codes.as_view(), &scales.as_view(), c)?;
/// assert_eq!(y.to_vec()?, [28.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quantisation {
    bits: usize,
    block: usize,
}

impl Quantisation {
    /// Codes of 8 or 4 `bits`, and a scale for each `block` weights, which is a multiple of 8.
    pub fn new(bits: usize, block: usize) -> Result<Self> {
        require!(bits == 4 || bits == 8, "quantisation: a code has 4 or 8 bits, and not {bits}");
        require!(
            block > 0 && block.is_multiple_of(8),
            "quantisation: a block is a multiple of 8 weights, and not {block}"
        );
        Ok(Self { bits, block })
    }

    /// The shape of the codes for weights of this shape.
    pub fn codes_shape(self, [n, k]: [usize; 2]) -> [usize; 2] {
        [n, k.div_ceil(self.per_word())]
    }

    /// The shape of the scales for weights of this shape.
    pub fn scales_shape(self, [n, k]: [usize; 2]) -> [usize; 2] {
        [n, k.div_ceil(self.block)]
    }

    /// Rounds weights to the nearest code, with each block's greatest magnitude at 127 or 7. A
    /// block that has a NaN or an infinity becomes all NaN.
    pub fn quantise<T: Real>(
        self,
        on: &impl AsStream,
        weights: &TensorView<T, 2>,
        codes: &mut TensorViewMut<u32, 2>,
        scales: &mut TensorViewMut<T, 2>,
    ) -> Result<()> {
        self.check("quantise", weights.shape(), codes.shape(), scales.shape())?;
        Layout::of_output("quantise", codes)?;
        Layout::of_output("quantise", scales)?;
        let grid = Grid::threads(scales.shape().iter().product::<usize>());
        quantise_blocks::launch(on, grid, weights, codes, scales, self)
    }

    fn check(
        self,
        op: &str,
        shape: [usize; 2],
        codes: [usize; 2],
        scales: [usize; 2],
    ) -> Result<()> {
        let wanted = [self.codes_shape(shape), self.scales_shape(shape)];
        require!(
            [codes, scales] == wanted,
            "{op}: weights of shape {shape:?} have codes of shape {:?} and scales of shape {:?}, and not {codes:?} and {scales:?}",
            wanted[0],
            wanted[1]
        );
        Ok(())
    }
}

#[device]
impl Quantisation {
    fn per_word(self) -> usize {
        32 / self.bits
    }

    fn code<W: Number>(self, word: u32, place: usize) -> W {
        let (above, bits) = (32 - self.bits * (place + 1), self.bits);
        ((word << above as u32) as i32 >> (32 - bits) as u32).cast()
    }
}

impl<T: Real> Matmul<'_, T> {
    /// Multiplies `a` by the transpose of quantised weights `[n, k]`, which all batches share.
    pub fn launch_quantised<U: Real, const N: usize>(
        &self,
        on: &impl AsStream,
        a: &TensorView<T, N>,
        format: Quantisation,
        codes: &TensorView<u32, 2>,
        scales: &TensorView<T, 2>,
        c: &mut TensorViewMut<U, N>,
    ) -> Result<()> {
        let (on, op) = (on.as_stream(), "matmul");
        let (n, k) = (codes.shape()[0], a.shape().last().copied().unwrap_or(0));
        self.check(&a.shape(), &[k, n], &c.shape())?;
        format.check(op, [n, k], codes.shape(), scales.shape())?;
        let mut shape = c.shape();
        shape[N - 1] = k;
        let (device, ending, bias) = (on.device(), self.ending, self.bias.as_ref());
        let layouts = [Layout::of_output(op, c)?, Layout::broadcast(op, a, shape)?];
        // Rows are batches of one row, so that all merge into one axis where they can.
        blocks(layouts, 1, 3).try_for_each(|[to, from]| {
            let (a, c, bias) = (&from.view(a)?, &mut to.view_mut(c)?, bias.map(|it| it as _));
            let shape @ [batches, m, _] = c.shape();
            if m > MAX_ROWS {
                let tile = ending.narrow(tile_for::<T>(&device, batches, [m, n, k]));
                let (kernel, grid) = (quantised_tiles::pin(), Grid::tiles());
                return kernel.launch(on, grid, a, codes, scales, bias, c, ending, format, tile);
            }
            let (kernel, grid) = (quantised_dots::pin(), |cols| dots_grid(&device, shape, cols));
            kernel.launch_with(on, |it| grid(it.cols), a, codes, scales, bias, c, ending, format, m)
        })
    }
}

#[kernel]
#[tune(group_size = [128, 256, 64])]
fn quantise_blocks<T: Real>(
    weights: &Matrix<T>,
    codes: &mut Matrix<u32>,
    scales: &mut Matrix<T>,
    #[comptime] format: Quantisation,
) {
    let [row, block] = scales.position(thread::index());
    let (own, per_word) = (part_of(weights.cols(), format.block, block), format.per_word());
    let read = |index| weights[[row, index]].cast::<Wide<T>>();
    let peak = own
        .clone()
        .map(|index| read(index).abs())
        .fold(T::ZERO.cast(), |peak, item| if (item > peak) | is_nan(item) { item } else { peak });
    let most = ((1u32 << (format.bits - 1)) - 1).cast::<Wide<T>>();
    let scale = if peak.is_finite() { (peak / most).cast() } else { T::NAN };
    scales[[row, block]] = scale;
    for word in own.start / per_word..own.end.div_ceil(per_word) {
        let mut packed = 0;
        for index in part_of(own.end, per_word, word) {
            let ratio = if scale > T::ZERO { read(index) / scale.cast() } else { T::ZERO.cast() };
            let code = ratio.round().max(-most).min(most).cast::<i32>() as u32;
            packed |= (code & ((1 << format.bits) - 1)) << (index % per_word * format.bits);
        }
        codes[[row, word]] = packed;
    }
}

#[kernel]
#[tune(cols = [4, 2, 8])]
#[allow(clippy::too_many_arguments)]
fn quantised_dots<T: Real, U: Real>(
    a: &Tensor<T, 3>,
    codes: &Matrix<u32>,
    scales: &Matrix<T>,
    bias: Option<&Tensor<T, 1>>,
    c: &mut Tensor<U, 3>,
    #[comptime] ending: Ending,
    #[comptime] format: Quantisation,
    #[comptime] rows: usize,
) {
    let (k, n, per_word) = (a.shape()[2], codes.rows(), format.per_word());
    let (batch, first) = own_columns(n, cols);
    let zero = T::ZERO.cast::<Wide<T>>();
    let mut sums = accumulators(cols * rows, zero);
    let mut items = local::<Wide<T>>(rows * per_word);
    let mut add = |word: usize, is_whole: bool| {
        #[unroll]
        for item in 0..rows * per_word {
            let (row, index) = (item / per_word, word * per_word + item % per_word);
            items[item] = if is_whole || index < k { a[[batch, row, index]].cast() } else { zero };
        }
        #[unroll]
        for col in 0..cols {
            let own = (first + col).min(n - 1);
            let (packed, scale) =
                (codes[[own, word]], scales[[own, word / (format.block / per_word)]]);
            #[unroll]
            for row in 0..rows {
                let mut sum = zero;
                #[unroll]
                for place in 0..per_word {
                    sum += items[row * per_word + place] * format.code(packed, place);
                }
                sums[col * rows + row] += sum * scale.cast();
            }
        }
    };
    Team::subgroup().sweep(0..k / per_word, 1, |_, _, word| add(word, true));
    if k % per_word != 0 && subgroup::lane() == 0 {
        add(k / per_word, false);
    }
    store_dots(&sums, [cols, rows, 1], (batch, first), bias, ending, c);
}

#[kernel]
#[tune(
    height: Scale = [Scale::Same, Scale::Half, Scale::Double],
    width: Scale = [Scale::Same, Scale::Half],
    depth = [2, 3]
)]
#[allow(clippy::too_many_arguments)]
fn quantised_tiles<T: Real, U: Real>(
    a: &Tensor<T, 3>,
    codes: &Matrix<u32>,
    scales: &Matrix<T>,
    bias: Option<&Tensor<T, 1>>,
    c: &mut Tensor<U, 3>,
    #[comptime] ending: Ending,
    #[comptime] format: Quantisation,
    #[comptime] tile: [usize; 3],
) {
    let [bm, bn, bk] = [height.side(tile[0]), width.side(tile[1]), tile[2]];
    let ([_, m, n], k, per_word) = (c.shape(), a.shape()[2], format.per_word());
    for out in c.tiles([bm, bn]) {
        let [batch, row, col] = out.position();
        let mut sums = Fragment::<Wide<T>>::zeros([bm, bn]);
        let items = pipeline(0..k.div_ceil(bk), depth, |step| a.tile([batch, row, step], [bm, bk]));
        for (step, x) in items.enumerate() {
            let weights = Tile::from_fn([bn, bk], |[i, j]| {
                let (own, index) = (col * bn + i, step * bk + j);
                if own >= n || index >= k {
                    return T::ZERO;
                }
                let code = format.code::<Wide<T>>(codes[[own, index / per_word]], index % per_word);
                (code * scales[[own, index / format.block]].cast()).cast()
            });
            sums.mma(&x, &weights.transposed());
        }
        ending.store_tile(&sums, bias, out, [m, n], [bm, bn]);
    }
}
