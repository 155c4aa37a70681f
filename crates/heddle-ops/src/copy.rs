//! Copies from one layout or type to another.

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

use crate::layout::{Layout, blocks, require};
use crate::map::{Cast, Function, Item, map_block};
use crate::team::Scale;
use crate::walk::RANK;

/// That of a tile that is transposed.
const SIDE: usize = 32;

#[device]
#[derive(Clone, Copy)]
struct Same;

#[device]
impl<T: Item> Function<T, T> for Same {
    fn apply(&self, item: T) -> T {
        item
    }
}

/// `y = x`, with `x` broadcast to the shape of `y`. With a dense `y`, it makes `x` contiguous.
///
/// ```
/// use heddle_ops::copy;
///
/// let device = heddle::Device::best()?;
/// let (x, mut y) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(4)?);
/// copy(&device, &x.tensor([2, 3])?.slice(1, 1..)?, &mut y.tensor_mut([2, 2])?)?;
/// assert_eq!(y.to_vec()?, [2, 3, 5, 6]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn copy<T: Item, const M: usize, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, M>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    convert(on.as_stream(), "copy", Same, x, y)
}

/// Like [`copy`], converting each item as `as` does.
pub fn cast<T: Number, U: Number, const M: usize, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, M>,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    convert(on.as_stream(), "cast", Cast, x, y)
}

/// Copies `x` to `y` with the last two axes swapped. For another order, [`copy`] a permuted view.
pub fn transpose<T: Item, const N: usize>(
    on: &impl AsStream,
    x: &TensorView<T, N>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    require!(N >= 2, "transpose: a tensor of shape {:?} has under two axes", x.shape());
    let mut order = std::array::from_fn(|axis| axis);
    order.swap(N - 2, N - 1);
    let swapped = x.permute(order)?;
    require!(
        swapped.shape() == y.shape(),
        "transpose: an input of shape {:?} needs an output of shape {:?}, and not {:?}",
        x.shape(),
        swapped.shape(),
        y.shape()
    );
    convert(on.as_stream(), "transpose", Same, &swapped, y)
}

fn convert<T: Item, U: Item, const M: usize, const N: usize>(
    on: &Stream,
    op: &str,
    f: impl Function<T, U>,
    x: &TensorView<T, M>,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    let device = on.device();
    let size = if device.is_cpu() { [device.subgroup_size(), 1] } else { [SIDE, 8] };
    let has_room = SIDE * (SIDE + 1) * size_of::<U>() <= device.limits().shared_bytes;

    let layouts = [Layout::of_output(op, y)?, Layout::broadcast(op, x, y.shape())?];
    blocks(layouts, 0, RANK).try_for_each(|[to, from]| {
        let (x, y) = (from.view::<T, M, RANK>(x)?, to.view_mut::<U, N, RANK>(y)?);
        let is_long = |axis: usize| x.shape()[axis] >= 16;
        let contiguous = (0..RANK - 1).find(|&axis| x.strides()[axis] == 1 && is_long(axis));
        let Some(axis) = contiguous.filter(|_| has_room && is_long(RANK - 1)) else {
            return map_block(on, f, &x, y);
        };
        let mut order = [0, 1, 2, 3];
        order.swap(axis, RANK - 2);
        let mut y = y.permute(order)?;
        let [a, b, rows, cols] = y.shape();
        let count = |scale: Scale| a * b * rows.div_ceil(scale.of(SIDE)) * cols.div_ceil(SIDE);
        let grid = |scale| Grid::groups([count(scale), 1], size);
        turn_tiles::pin().launch_with(on, |it| grid(it.height), f, &x.permute(order)?, &mut y)
    })
}

/// `x` is contiguous down its columns, and `y` along its rows. A tile in shared memory lets
/// neighbouring threads touch neighbouring items of both.
#[kernel]
#[tune(height: Scale = [Scale::Same, Scale::Double])]
fn turn_tiles<T: Item, U: Item, F: Function<T, U>>(
    f: F,
    x: &Tensor<T, RANK>,
    y: &mut Tensor<U, RANK>,
) {
    let (width, height, [_, batches, rows, cols]) = (SIDE, height.of(SIDE), y.shape());
    let (down, across) = (rows.div_ceil(height), cols.div_ceil(width));
    let (batch, number) = (group::x() / (down * across), group::x() % (down * across));
    let (top, left) = (number / across * height, number % across * width);
    let [a, b] = [batch / batches, batch % batches];
    // An odd pitch spreads a column over all banks.
    let (mut tile, pitch) = (shared::<U>(width * (height + 1)), height + 1);

    each_item([width, height], [cols - left, rows - top], |col, row| {
        tile[col * pitch + row] = f.apply(x[[a, b, top + row, left + col]]);
    });
    group::sync();
    each_item([height, width], [rows - top, cols - left], |row, col| {
        y[[a, b, top + row, left + col]] = tile[col * pitch + row];
    });
}

/// Visits this thread's items of a tile, but for those past the `limits`.
#[device]
fn each_item(shape: [usize; 2], limits: [usize; 2], mut visit: impl FnMut(usize, usize)) {
    for step in 0..shape[0] / group::size_y() {
        let line = step * group::size_y() + thread::local_y();
        for step in 0..shape[1] / group::size_x() {
            let along = step * group::size_x() + thread::local_x();
            if line < limits[0] && along < limits[1] {
                visit(line, along);
            }
        }
    }
}
