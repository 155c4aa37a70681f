//! Counter-based random numbers.

use std::f64::consts::TAU;

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorViewMut};

use crate::element::{Real, Wide};
use crate::layout::{Layout, require};
use crate::map::{Function, Item};

/// The Philox 4x32-10 generator of Salmon, Moraes, Dror and Shaw. It has no state: its bits are a
/// function of a seed, a sequence and a position, and are the same on every device and the host.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Philox {
    seed: u64,
    sequence: u64,
}

#[device]
impl Philox {
    /// Sequence 0 of this seed, which is Philox's key.
    pub fn new(seed: u64) -> Self {
        Self { seed, sequence: 0 }
    }

    /// An independent sequence of the same seed. Take a new one for each tensor or each step.
    pub fn sequence(self, sequence: u64) -> Self {
        Self { seed: self.seed, sequence }
    }

    /// Four words. Philox's counter is the position, and above that the sequence.
    pub fn block(self, position: u64) -> [u32; 4] {
        let halves = |number: u64| [number as u32, (number >> 32) as u32];
        let ([mut a, mut b], [mut c, mut d]) = (halves(position), halves(self.sequence));
        let mut key = halves(self.seed);
        let product = |x: u32, factor: u32| (x.mul_high(factor), x.wrapping_mul(factor));
        #[unroll]
        for _ in 0..10 {
            let (first, second) = (product(a, 0xD251_1F53), product(c, 0xCD9E_8D57));
            (a, b, c, d) = (second.0 ^ b ^ key[0], second.1, first.0 ^ d ^ key[1], first.1);
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        [a, b, c, d]
    }
}

/// Fills `y` from a distribution, which makes four items of a block of four words.
///
/// Item `i`, counted with the last axis fastest, comes from block `i / 4`, whatever the strides.
///
/// ```
/// use heddle_ops::{Philox, Uniform, random};
///
/// let device = heddle::Device::best()?;
/// let (generator, mut y) = (Philox::new(42).sequence(1), device.zeros::<f32>(100)?);
/// random(&device, generator, Uniform::new(-1.0, 1.0)?, &mut y.tensor_mut([100])?)?;
/// assert!(y.to_vec()?.iter().all(|y| (-1.0..1.0).contains(y)));
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn random<T: Item, const N: usize>(
    on: &impl AsStream,
    generator: Philox,
    distribution: impl Function<[u32; 4], [T; 4]>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    let mut layout = Layout::of_output("random", y)?;
    if layout.is_empty() {
        return Ok(());
    }
    let grid = Grid::threads(y.shape().iter().product::<usize>().div_ceil(4));
    while layout.axes.len() > 1 {
        if !layout.try_merge(0) {
            return draw::launch(on, grid, generator, distribution, y);
        }
    }
    draw::launch(on, grid, generator, distribution, &mut layout.view_mut::<T, N, 1>(y)?)
}

#[kernel(maths = "strict")]
#[tune(group_size = [256, 128, 64])]
fn draw<T: Item, F: Function<[u32; 4], [T; 4]>, const N: usize>(
    generator: Philox,
    distribution: F,
    y: &mut Tensor<T, N>,
) {
    let items = distribution.apply(generator.block(thread::index() as u64));
    let (first, len) = (thread::index() * 4, y.len());
    let mut write = |is_whole: bool| {
        #[unroll]
        for (next, item) in items.into_iter().enumerate() {
            if is_whole || first + next < len {
                let at = y.position(first + next);
                y[at] = item;
            }
        }
    };
    if first + 4 <= len { write(true) } else { write(false) }
}

/// The generator's own words.
#[device]
#[derive(Clone, Copy, Debug, Default)]
pub struct RawBits;

#[device]
impl Function<[u32; 4], [u32; 4]> for RawBits {
    fn apply(&self, words: [u32; 4]) -> [u32; 4] {
        words
    }
}

/// A number below 1, from as many of a word's high bits as `W` holds exactly.
#[device]
fn fraction<W: Float>(word: u32) -> W {
    let spare = if size_of::<W>() == 8 { 0u32 } else { 8 };
    (word >> spare).cast::<W>() * W::from_f64(1.0 / (1u64 << (32 - spare)) as f64)
}

/// Floats that are spread evenly over a range, with 24 random bits each, or 32 for `f64`.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Uniform<T> {
    low: T,
    high: T,
}

impl<T: Real> Uniform<T> {
    /// From `low` up to, but never, `high`.
    pub fn new(low: T, high: T) -> Result<Self> {
        let width = high.cast::<Wide<T>>() - low.cast();
        require!(low < high && width.is_finite(), "uniform: {low}..{high} is no finite range");
        Ok(Self { low, high })
    }
}

#[device]
impl<T: Real> Function<[u32; 4], [T; 4]> for Uniform<T> {
    fn apply(&self, words: [u32; 4]) -> [T; 4] {
        let (low, high) = (self.low.cast::<Wide<T>>(), self.high.cast::<Wide<T>>());
        words.map(|word| {
            let item = (low + (high - low) * fraction(word)).cast();
            // What rounds up to the end goes to the start, which gets less than its share.
            if item < self.high { item } else { self.low }
        })
    }
}

/// Normally distributed floats, by the Box-Muller transform of each two words.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Normal<T> {
    mean: T,
    deviation: T,
}

impl<T: Real> Normal<T> {
    /// With this mean and standard deviation.
    pub fn new(mean: T, deviation: T) -> Result<Self> {
        require!(
            mean.is_finite() && deviation.is_finite() && deviation >= T::ZERO,
            "normal: a mean of {mean} and a deviation of {deviation} make no distribution"
        );
        Ok(Self { mean, deviation })
    }
}

#[device]
impl<T: Real> Function<[u32; 4], [T; 4]> for Normal<T> {
    fn apply(&self, words: [u32; 4]) -> [T; 4] {
        let pair = |first: u32, second: u32| {
            let above_zero = T::ONE.cast::<Wide<T>>() - fraction(first);
            let radius = (above_zero.ln() * (-2.0f32).cast()).abs().sqrt() * self.deviation.cast();
            let (sin, cos) = (fraction::<Wide<T>>(second) * TAU.cast()).sin_cos();
            [cos, sin].map(|side| (radius * side + self.mean.cast()).cast::<T>())
        };
        let ([a, b], [c, d]) = (pair(words[0], words[1]), pair(words[2], words[3]));
        [a, b, c, d]
    }
}

/// Ones and zeros, of any type of number.
#[device]
#[derive(Clone, Copy, Debug)]
pub struct Bernoulli {
    /// Words below it give 1.
    limit: u64,
}

impl Bernoulli {
    /// With this probability of a 1.
    pub fn new(probability: f64) -> Result<Self> {
        require!((0.0..=1.0).contains(&probability), "Bernoulli: {probability} is no probability");
        Ok(Self { limit: (probability * 2f64.powi(32)).round() as u64 })
    }
}

#[device]
impl<T: Number> Function<[u32; 4], [T; 4]> for Bernoulli {
    fn apply(&self, words: [u32; 4]) -> [T; 4] {
        words.map(|word| if (word as u64) < self.limit { T::ONE } else { T::ZERO })
    }
}
