//! Reading and adding at positions that a tensor of indices gives.

use heddle::prelude::*;
use heddle::{AsStream, AtomicNumber, Result, TensorView, TensorViewMut};

use crate::layout::{Axis, Layout, blocks, invalid, require};
use crate::map::Item;
use crate::team::Scale;
use crate::walk::{RANK, Walk};

/// Takes items along an axis. With `axis` 0 of a matrix, `y[i, j] = x[indices[i, j], j]`.
///
/// `indices` is broadcast to the shape of `y`, so a column of them takes whole rows, but it must
/// have `axis` and all later axes. `x` and `y` have the same lengths along the other axes. An index
/// that is out of range is a fault.
///
/// ```
/// use heddle_ops::gather;
///
/// let device = heddle::Device::best()?;
/// let (table, rows) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.upload(&[2u32, 0])?);
/// let (table, mut y) = (table.tensor([3, 2])?, device.zeros(4)?);
/// gather(&device, &table, 0, &rows.tensor([2, 1])?, &mut y.tensor_mut([2, 2])?)?;
/// assert_eq!(y.to_vec()?, [5, 6, 1, 2]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn gather<T: Item, I: Int, const M: usize, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, N>,
    axis: usize,
    indices: &TensorView<I, M>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    let (on, op) = (on.as_stream(), "gather");
    let (table, along) = indexed(op, Layout::of(x), x.shape(), axis, y.shape(), M)?;
    let layouts = [Layout::of_output(op, y)?, Layout::broadcast(op, indices, y.shape())?, table];
    blocks(layouts, 0, RANK).try_for_each(|[to, places, mut from]| {
        from.axes.push(along);
        let (x, indices, mut y) = (from.view(x)?, places.view(indices)?, to.view_mut(y)?);
        let (shape, walk) = (y.shape(), Walk::new(&on.device(), y.shape()));
        let grid = |share| walk.grid(shape, share);
        gather_items::pin().launch_with(on, |it| grid(it.share), &x, &indices, &mut y, walk)
    })
}

/// Adds items along an axis. With `axis` 0 of a matrix, `y[indices[i, j], j] += x[i, j]`.
///
/// `indices` is broadcast to the shape of `x`, as for [`gather`]. Floats that meet in one item are
/// added in no fixed order. An index that is out of range is a fault.
///
/// ```
/// use heddle_ops::scatter_add;
///
/// let device = heddle::Device::best()?;
/// let (x, places) = (device.upload(&[1, 2, 4])?, device.upload(&[1u32, 0, 1])?);
/// let mut y = device.zeros::<i32>(2)?;
/// scatter_add(&device, &x.tensor([3])?, 0, &places.tensor([3])?, &mut y.tensor_mut([2])?)?;
/// assert_eq!(y.to_vec()?, [2, 5]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn scatter_add<T: AtomicNumber, I: Int, const M: usize, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, N>,
    axis: usize,
    indices: &TensorView<I, M>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    let (on, op) = (on.as_stream(), "scatter_add");
    let (table, along) = indexed(op, Layout::of_output(op, y)?, y.shape(), axis, x.shape(), M)?;
    let layouts = [Layout::of(x), Layout::broadcast(op, indices, x.shape())?, table];
    blocks(layouts, 0, RANK).try_for_each(|[from, places, mut to]| {
        to.axes.push(along);
        let (x, indices, mut y) = (from.view(x)?, places.view(indices)?, to.view_mut(y)?);
        let walk = Walk::new(&on.device(), x.shape());
        let grid = |share| walk.grid(x.shape(), share);
        scatter_items::pin().launch_with(on, |it| grid(it.share), &x, &indices, &mut y, walk)
    })
}

/// The indexed tensor, with the shape of the other one and no step along `axis`; and that axis.
fn indexed<const N: usize>(
    op: &str,
    mut table: Layout,
    shape: [usize; N],
    axis: usize,
    other: [usize; N],
    rank_of_indices: usize,
) -> Result<(Layout, Axis)> {
    let missing = || invalid(format!("{op}: a tensor of shape {shape:?} has no axis {axis}"));
    let along = *table.axes.get(axis).ok_or_else(missing)?;
    require!(
        (0..N).all(|nth| nth == axis || shape[nth] == other[nth]),
        "{op}: the shapes {shape:?} and {other:?} may differ only along axis {axis}"
    );
    // Broadcasting would lay them along a later axis, where the caller hardly means them.
    require!(
        rank_of_indices + axis >= N,
        "{op}: indices of rank {rank_of_indices} do not reach axis {axis} of shape {shape:?}: give them a length of 1 along each later axis"
    );
    table.axes[axis] = Axis { len: other[axis], stride: 0 };
    Ok((table, along))
}

/// An index that does not fit stays out of range.
#[device]
fn place<I: Int>(index: I) -> usize {
    index.cast::<u64>().min(usize::MAX as u64) as usize
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn gather_items<T: Item, I: Int>(
    x: &Tensor<T, 5>,
    indices: &Tensor<I, RANK>,
    y: &mut Tensor<T, RANK>,
    #[comptime] walk: Walk,
) {
    walk.over(y.shape(), share, |at| y[at] = x[[at[0], at[1], at[2], at[3], place(indices[at])]]);
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn scatter_items<T: AtomicNumber, I: Int>(
    x: &Tensor<T, RANK>,
    indices: &Tensor<I, RANK>,
    y: &Tensor<Atomic<T>, 5>,
    #[comptime] walk: Walk,
) {
    walk.over(x.shape(), share, |at| {
        y[[at[0], at[1], at[2], at[3], place(indices[at])]].fetch_add(x[at], Ordering::Relaxed);
    });
}
