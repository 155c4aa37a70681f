//! Tensors seen as runs of neighbours, which a GPU's thread loads and stores with one instruction.

use heddle::{Device, Pod, Result, TensorView, TensorViewMut};

pub const RUN: usize = 4;

/// Whether a tensor's lines are whole runs, on a device that gains by them. A CPU's subgroup already
/// makes one access of its lanes' items.
pub fn has_runs<T: Pod, const N: usize>(device: &Device, x: &TensorView<T, N>) -> bool {
    let (shape, strides) = (x.shape(), x.strides());
    let is_round = |axis: usize| shape[axis] == 1 || strides[axis].is_multiple_of(RUN);
    !device.is_cpu()
        && strides[N - 1] == 1
        && shape[N - 1].is_multiple_of(RUN)
        && (0..N - 1).all(is_round)
}

/// `R` is one `T`, or else a run of them and the tensor [has runs](has_runs).
pub fn in_runs<'a, T: Pod, R: Pod, const N: usize>(
    x: &TensorView<'a, T, N>,
) -> Result<TensorView<'a, R, N>> {
    let [shape, strides] = counted_in::<T, R, N>(x);
    TensorView::strided(x.span(..)?.reinterpret()?, shape, strides)
}

/// The same for an output, which is lent to `work`.
pub fn with_runs<T: Pod, R: Pod, const N: usize>(
    y: &mut TensorViewMut<T, N>,
    work: impl FnOnce(&mut TensorViewMut<R, N>) -> Result<()>,
) -> Result<()> {
    let [shape, strides] = counted_in::<T, R, N>(&y.as_view());
    work(&mut TensorViewMut::strided(y.span_mut(..)?.reinterpret_mut()?, shape, strides)?)
}

fn counted_in<T: Pod, R, const N: usize>(x: &TensorView<T, N>) -> [[usize; N]; 2] {
    let (mut shape, mut strides, run) = (x.shape(), x.strides(), size_of::<R>() / size_of::<T>());
    shape[N - 1] /= run;
    strides[..N - 1].iter_mut().for_each(|stride| *stride /= run);
    [shape, strides]
}
