//! Tensors that lie among canaries, and the results that they should hold.

use std::array;

use heddle::{Buffer, Device, Result, TensorView, TensorViewMut};

use super::items::Item;

/// Canaries on each side. It is a multiple of 16 bytes.
const MARGIN: usize = 256;

/// What summing in `f32` may cost, as a part of the sum of the terms' magnitudes. It is eight
/// roundings of that: matrix units truncate, and take at most sixteen terms at a time.
pub const F32_SUMS: f64 = 8.0 * f32::ROUNDING;

/// How a tensor's last two axes lie in its buffer.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Whether its columns are the contiguous lines, and not its rows.
    pub transposed: bool,
    /// The items from one of a line to the next.
    pub step: usize,
    /// The items between lines.
    pub padding: usize,
    /// The items between a multiple of 16 bytes and its first.
    pub offset: usize,
    /// An axis whose stride is 0.
    pub repeated: Option<usize>,
}

pub const ROWS: Layout =
    Layout { transposed: false, step: 1, padding: 0, offset: 0, repeated: None };
pub const COLUMNS: Layout = Layout { transposed: true, ..ROWS };

pub struct Placed<T, const N: usize> {
    buffer: Buffer<T>,
    /// What was put in the buffer.
    items: Vec<T>,
    /// The same, converted once: a product reads each many times.
    values: Vec<f64>,
    start: usize,
    pub shape: [usize; N],
    strides: [usize; N],
}

/// A value, and how far from it a result may be.
pub type Expected = (f64, f64);

pub fn positions<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    let below = move |axis: usize| shape[axis + 1..].iter().product::<usize>();
    (0..shape.iter().product())
        .map(move |i: usize| array::from_fn(|axis| i / below(axis) % shape[axis]))
}

impl<T: Item, const N: usize> Placed<T, N> {
    pub fn from_fn(
        device: &Device,
        shape: [usize; N],
        layout: Layout,
        mut item: impl FnMut([usize; N]) -> T,
    ) -> Result<Self> {
        let mut order: Vec<_> = (0..N).rev().collect();
        order.swap(0, usize::from(layout.transposed));
        let (mut strides, mut span) = ([0; N], layout.step);
        for (nth, axis) in order.into_iter().enumerate() {
            strides[axis] = if layout.repeated == Some(axis) { 0 } else { span };
            span = span * shape[axis] + if nth == 0 { layout.padding } else { 0 };
        }
        let start = MARGIN + layout.offset;
        let mut items = vec![T::of(T::CANARY); start + span + MARGIN];
        positions(shape).for_each(|at| items[index(start, strides, at)] = item(at));
        let values = items.iter().map(|item| item.value()).collect();
        Ok(Self { buffer: device.upload(&items)?, items, values, start, shape, strides })
    }

    pub fn random(device: &Device, seed: u64, shape: [usize; N], layout: Layout) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_fn(device, shape, layout, |_| T::random(&mut random))
    }

    /// Canaries throughout.
    pub fn blank(device: &Device, shape: [usize; N], layout: Layout) -> Result<Self> {
        Self::from_fn(device, shape, layout, |_| T::of(T::CANARY))
    }

    pub fn tensor(&self) -> Result<TensorView<'_, T, N>> {
        TensorView::strided(self.buffer.view(self.start..)?, self.shape, self.strides)
    }

    pub fn tensor_mut(&mut self) -> Result<TensorViewMut<'_, T, N>> {
        TensorViewMut::strided(self.buffer.view_mut(self.start..)?, self.shape, self.strides)
    }

    /// What it was given.
    pub fn item(&self, at: [usize; N]) -> T {
        self.items[index(self.start, self.strides, at)]
    }

    pub fn at(&self, at: [usize; N]) -> f64 {
        self.values[index(self.start, self.strides, at)]
    }

    /// Asserts that each item is as expected, but for its rounding, and that no canary has changed.
    pub fn check(&self, expected: impl Fn([usize; N]) -> Expected) -> Result<()> {
        let (mut items, shape) = (self.buffer.to_vec()?, self.shape);
        for at in positions(shape) {
            let index = index(self.start, self.strides, at);
            let (got, (want, slack)) = (items[index].value(), expected(at));
            // The least `f16` is the spacing of its subnormals.
            let least = if size_of::<T>() == 2 { 1.0 / f64::from(1 << 24) } else { 0.0 };
            let tolerance = slack + (want.abs() + slack) * T::ROUNDING + least;
            assert!(
                (got - want).abs() <= tolerance,
                "{at:?} of {shape:?} is {got}, and not {want}"
            );
            items[index] = self.items[index];
        }
        let differs = |(now, then): (&T, &T)| bytemuck::bytes_of(now) != bytemuck::bytes_of(then);
        let changed = items.iter().zip(&self.items).position(differs);
        assert_eq!(changed, None, "a canary around {shape:?}, which starts at {}", self.start);
        Ok(())
    }
}

fn index<const N: usize>(start: usize, strides: [usize; N], at: [usize; N]) -> usize {
    (0..N).fold(start, |index, axis| index + at[axis] * strides[axis])
}

/// The sum of some terms, which may be off by `accuracy` times the sum of their magnitudes.
pub fn sum(accuracy: f64, terms: impl Iterator<Item = f64>) -> Expected {
    terms.fold((0.0, 0.0), |(sum, slack), term| (sum + term, slack + accuracy * term.abs()))
}

/// The terms of one item of `a * b`.
pub fn terms<const N: usize>(
    a: &Placed<impl Item, N>,
    b: &Placed<impl Item, N>,
    at: [usize; N],
) -> impl Iterator<Item = f64> {
    let (mut left, mut right) = (at, at);
    (left[N - 1], right[N - 2]) = (0, 0);
    let row = &a.values[index(a.start, a.strides, left)..];
    let col = &b.values[index(b.start, b.strides, right)..];
    let (across, down) = (a.strides[N - 1], b.strides[N - 2]);
    (0..a.shape[N - 1]).map(move |k| row[k * across] * col[k * down])
}

/// Random operands and a blank result, for `[m, n, k]`.
pub fn operands<A: Item, B: Item, C: Item>(
    device: &Device,
    [m, n, k]: [usize; 3],
    [a, b, c]: [Layout; 3],
) -> Result<(Placed<A, 2>, Placed<B, 2>, Placed<C, 2>)> {
    let (a, b) = (Placed::random(device, 1, [m, k], a)?, Placed::random(device, 2, [k, n], b)?);
    Ok((a, b, Placed::blank(device, [m, n], c)?))
}
