//! Devices, tensors in several arrangements, and comparisons.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use heddle::prelude::*;
use heddle::{ErrorKind, Pod, Result, TensorView, TensorViewMut};

/// Those present, of which `check` takes a GPU's kernels, and a checker for the CPU's.
fn devices(simulated: &[&str]) -> Vec<Device> {
    if let Ok(names) = std::env::var("HEDDLE_TEST_DEVICES") {
        return names.split(',').map(|name| Device::open(name).unwrap()).collect();
    }
    let present = Device::names().into_iter().filter_map(|name| match Device::open(&name) {
        // `cargo xtask test` names what a machine lacks.
        Err(error) if error.kind() == ErrorKind::Unavailable => None,
        opened => Some(opened.unwrap()),
    });
    present.chain(simulated.iter().map(|name| Device::open(name).unwrap())).collect()
}

#[track_caller]
pub fn on_each_device(test: impl Fn(&Device) -> Result<()>) {
    on_devices(devices(&["check:avx2"]), test);
}

/// For tile kernels, which each chip lowers in its own way.
#[track_caller]
pub fn on_each_device_and_chip(test: impl Fn(&Device) -> Result<()>) {
    on_devices(devices(&["check:avx2", "check:sm_80", "check:sm_90"]), test);
}

/// On the checker in the part of an NVIDIA chip, and on any that is present.
#[track_caller]
pub fn on_cuda(test: impl Fn(&Device) -> Result<()>) {
    on_devices(devices(&["check:sm_90"]).into_iter().filter(Device::is_cuda).collect(), test);
}

/// Goes on after a failure, since the devices that fail tell which part is at fault.
#[track_caller]
fn on_devices(mut devices: Vec<Device>, test: impl Fn(&Device) -> Result<()>) {
    devices.retain(|device| {
        println!("on {device}");
        let run = || test(device).and_then(|()| device.sync()).inspect_err(|it| println!("{it}"));
        !matches!(catch_unwind(AssertUnwindSafe(run)), Ok(Ok(())))
    });
    assert!(devices.is_empty(), "failed on {devices:?}");
}

pub fn has_f64(device: &Device) -> bool {
    !device.name().starts_with("wgpu")
}

#[derive(Clone, Copy, Debug)]
pub enum Arrangement<const N: usize> {
    /// With the last axis fastest.
    Dense,
    /// Dense, with the axes in this order in memory.
    Permuted([usize; N]),
    /// At an odd address, with gaps along every axis.
    Gappy,
    /// At an odd address, with lines that have no gaps and lie a multiple of 4 apart.
    Shifted,
}

pub use Arrangement::{Dense, Gappy, Permuted, Shifted};

/// A tensor on a device, with a copy of the items that it started with.
pub struct Stored<T, const N: usize> {
    pub shape: [usize; N],
    /// With the last axis fastest.
    pub items: Vec<T>,
    strides: [usize; N],
    start: usize,
    buffer: Buffer<T>,
}

/// What fills the gaps, and outputs before they are written. As a float it is NaN.
fn filler<T: Pod>() -> T {
    bytemuck::pod_read_unaligned(&vec![0xFF; size_of::<T>()])
}

impl<T: Pod, const N: usize> Stored<T, N> {
    pub fn new(
        device: &Device,
        shape: [usize; N],
        arrangement: Arrangement<N>,
        item: impl FnMut([usize; N]) -> T,
    ) -> Result<Self> {
        let gap = usize::from(matches!(arrangement, Gappy));
        let (start, round) = if let Shifted = arrangement { (1, 4) } else { (gap, 1) };
        let order =
            if let Permuted(order) = arrangement { order } else { std::array::from_fn(|i| i) };
        let (mut strides, mut len) = ([0; N], 1 + gap);
        for axis in order.into_iter().rev() {
            (strides[axis], len) = (len, (len * shape[axis] + start).next_multiple_of(round));
        }
        let items: Vec<T> = positions(shape).map(item).collect();
        let mut all = vec![filler(); start + len];
        positions(shape)
            .zip(&items)
            .for_each(|(at, item)| all[start + offset(at, strides)] = *item);
        Ok(Self { shape, items, strides, start, buffer: device.upload(&all)? })
    }

    pub fn output(device: &Device, shape: [usize; N], arrangement: Arrangement<N>) -> Result<Self> {
        Self::new(device, shape, arrangement, |_| filler())
    }

    pub fn of(device: &Device, shape: [usize; N], items: &[T]) -> Result<Self> {
        Self::new(device, shape, Dense, |at| items[number(at, shape)])
    }

    pub fn view(&self) -> TensorView<'_, T, N> {
        TensorView::strided(self.buffer.view(self.start..).unwrap(), self.shape, self.strides)
            .unwrap()
    }

    pub fn view_mut(&mut self) -> TensorViewMut<'_, T, N> {
        let items = self.buffer.view_mut(self.start..).unwrap();
        TensorViewMut::strided(items, self.shape, self.strides).unwrap()
    }

    pub fn at(&self, position: [usize; N]) -> T {
        self.items[number(position, self.shape)]
    }

    /// The line along an axis through a position.
    pub fn line(&self, mut at: [usize; N], axis: usize) -> Vec<T> {
        let item = |index| {
            at[axis] = index;
            self.at(at)
        };
        (0..self.shape[axis]).map(item).collect()
    }

    /// What it holds now. The gaps must be as they were.
    pub fn read(&self) -> Result<Vec<T>> {
        let mut all = self.buffer.to_vec()?;
        let take =
            |at| std::mem::replace(&mut all[self.start + offset(at, self.strides)], filler());
        let items = positions(self.shape).map(take).collect();
        assert!(
            bytemuck::cast_slice::<T, u8>(&all).iter().all(|&byte| byte == 0xFF),
            "a gap was written"
        );
        Ok(items)
    }

    #[track_caller]
    pub fn assert_is(&self, mut expected: impl FnMut([usize; N]) -> T) -> Result<()>
    where
        T: Debug,
    {
        for (at, got) in positions(self.shape).zip(self.read()?) {
            let (expected, shape) = (expected(at), self.shape);
            let is_same = bytemuck::bytes_of(&got) == bytemuck::bytes_of(&expected);
            assert!(is_same, "{at:?} of {shape:?} is {got:?}, and should be {expected:?}");
        }
        Ok(())
    }
}

impl<T: Float, const N: usize> Stored<T, N> {
    /// Seeded numbers between -1 and 1.
    pub fn random(
        device: &Device,
        shape: [usize; N],
        arrangement: Arrangement<N>,
        seed: u64,
    ) -> Result<Self> {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::new(device, shape, arrangement, |_| T::from_f64(2.0 * random.f64() - 1.0))
    }

    /// `expected` gives a value, and the error that is allowed on top of rounding it to `T`.
    #[track_caller]
    pub fn assert_near(&self, mut expected: impl FnMut([usize; N]) -> (f64, f64)) -> Result<()> {
        for (at, got) in positions(self.shape).zip(self.read()?) {
            let (got, (expected, error), shape) = (got.to_f64(), expected(at), self.shape);
            let rounding = T::EPSILON.to_f64() * expected.abs().max(T::MIN_POSITIVE.to_f64());
            let is_near = match expected.is_finite() {
                true => (got - expected).abs() <= error + rounding,
                false => got == expected || got.is_nan() && expected.is_nan(),
            };
            assert!(is_near, "{at:?} of {shape:?} is {got}, and should be {expected}");
        }
        Ok(())
    }
}

/// A few roundings of the type that `T` is summed in, as a part of the terms' magnitudes.
pub fn slack<T>() -> f64 {
    8.0 * if size_of::<T>() == 8 { f64::EPSILON } else { f32::EPSILON.into() }
}

/// The sum of some terms, and the error that is allowed in it.
pub fn sum_of<T>(terms: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let add = |(sum, size): (f64, f64), term: f64| (sum + term, size + term.abs());
    let (sum, size) = terms.into_iter().fold((0.0, 0.0), add);
    (sum, size * slack::<T>())
}

pub fn positions<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    (0..shape.iter().product()).map(move |mut number: usize| {
        let mut at = [0; N];
        for axis in (0..N).rev() {
            (at[axis], number) = (number % shape[axis], number / shape[axis]);
        }
        at
    })
}

pub fn number<const N: usize>(at: [usize; N], shape: [usize; N]) -> usize {
    at.iter().zip(shape).fold(0, |number, (index, len)| number * len + index)
}

fn offset<const N: usize>(at: [usize; N], strides: [usize; N]) -> usize {
    at.iter().zip(strides).map(|(index, stride)| index * stride).sum()
}

#[track_caller]
pub fn assert_fault<T: Debug>(outcome: Result<T>, text: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == ErrorKind::Fault && error.to_string().contains(text), "{error}");
}
