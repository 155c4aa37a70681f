//! Functions of one item at a time.

use heddle::prelude::*;
use heddle::{AsStream, Pod, Result, TensorView, TensorViewMut};

use crate::layout::{Layout, blocks};
use crate::team::Scale;
use crate::walk::{RANK, Walk};

/// Whatever a tensor can hold: numbers, vectors, and `#[device]` structs of them.
pub trait Item: DeviceType + Pod {}

impl<T: DeviceType + Pod> Item for T {}

/// A function that the device applies to items. Implement it, under `#[device]`, for a `#[device]`
/// type. The type's fields are arguments of the launch, so new values compile nothing.
/// [`compact`](crate::compact) has an example.
#[device]
pub trait Function<In, Out>: DeviceType + Copy {
    /// The result for one item, or for one pair.
    fn apply(&self, input: In) -> Out;
}

/// Converts a number as `as` does.
#[device]
#[derive(Clone, Copy, Debug, Default)]
pub struct Cast;

#[device]
impl<T: Number, U: Number> Function<T, U> for Cast {
    fn apply(&self, item: T) -> U {
        item.cast()
    }
}

/// `y = f(x)`, with `x` broadcast to the shape of `y`.
///
/// ```
/// use heddle_ops::{Activation, map};
///
/// let device = heddle::Device::best()?;
/// let (x, mut y) = (device.upload(&[-1.0f32, 2.0])?, device.zeros(4)?);
/// map(&device, Activation::Relu, &x.tensor([2])?, &mut y.tensor_mut([2, 2])?)?;
/// assert_eq!(y.to_vec()?, [0.0, 2.0, 0.0, 2.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
pub fn map<T: Item, U: Item, const M: usize, const N: usize>(
    on: &impl AsStream,
    f: impl Function<T, U>,
    x: &TensorView<T, M>,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    let layouts = [Layout::of_output("map", y)?, Layout::broadcast("map", x, y.shape())?];
    blocks(layouts, 0, RANK)
        .try_for_each(|[to, from]| map_block(on.as_stream(), f, &from.view(x)?, to.view_mut(y)?))
}

pub fn map_block<T: Item, U: Item>(
    on: &Stream,
    f: impl Function<T, U>,
    x: &TensorView<T, RANK>,
    mut y: TensorViewMut<U, RANK>,
) -> Result<()> {
    let (shape, walk) = (y.shape(), Walk::new(&on.device(), y.shape()));
    map_items::pin().launch_with(on, |it| walk.grid(shape, it.share), f, x, &mut y, walk)
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn map_items<T: Item, U: Item, F: Function<T, U>>(
    f: F,
    x: &Tensor<T, RANK>,
    y: &mut Tensor<U, RANK>,
    #[comptime] walk: Walk,
) {
    walk.over(y.shape(), share, |at| y[at] = f.apply(x[at]));
}

/// `y = f((a, b))`, with both broadcast to the shape of `y`.
pub fn zip_map<A: Item, B: Item, U: Item, const L: usize, const M: usize, const N: usize>(
    on: &impl AsStream,
    f: impl Function<(A, B), U>,
    a: &TensorView<A, L>,
    b: &TensorView<B, M>,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    let (on, op, shape) = (on.as_stream(), "zip_map", y.shape());
    let inputs = [Layout::broadcast(op, a, shape)?, Layout::broadcast(op, b, shape)?];
    let [first, second] = inputs;
    blocks([Layout::of_output(op, y)?, first, second], 0, RANK).try_for_each(|[to, left, right]| {
        let (a, b, mut y) = (left.view(a)?, right.view(b)?, to.view_mut(y)?);
        let (shape, walk) = (y.shape(), Walk::new(&on.device(), y.shape()));
        zip_items::pin().launch_with(on, |it| walk.grid(shape, it.share), f, &a, &b, &mut y, walk)
    })
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn zip_items<A: Item, B: Item, U: Item, F: Function<(A, B), U>>(
    f: F,
    a: &Tensor<A, RANK>,
    b: &Tensor<B, RANK>,
    y: &mut Tensor<U, RANK>,
    #[comptime] walk: Walk,
) {
    walk.over(y.shape(), share, |at| y[at] = f.apply((a[at], b[at])));
}

/// `y = f(y)`.
pub fn map_in_place<T: Item, const N: usize>(
    on: &impl AsStream,
    f: impl Function<T, T>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    update(on.as_stream(), "map_in_place", f, y)
}

fn update<T: Item, const N: usize>(
    on: &Stream,
    op: &str,
    f: impl Function<T, T>,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    blocks([Layout::of_output(op, y)?], 0, RANK).try_for_each(|[to]| {
        let mut y = to.view_mut(y)?;
        let (shape, walk) = (y.shape(), Walk::new(&on.device(), y.shape()));
        update_items::pin().launch_with(on, |it| walk.grid(shape, it.share), f, &mut y, walk)
    })
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn update_items<T: Item, F: Function<T, T>>(f: F, y: &mut Tensor<T, RANK>, #[comptime] walk: Walk) {
    walk.over(y.shape(), share, |at| y[at] = f.apply(y[at]));
}

/// `y = f((y, x))`, with `x` broadcast to the shape of `y`.
pub fn zip_map_in_place<T: Item, U: Item, const M: usize, const N: usize>(
    on: &impl AsStream,
    f: impl Function<(U, T), U>,
    x: &TensorView<T, M>,
    y: &mut TensorViewMut<U, N>,
) -> Result<()> {
    let (on, op) = (on.as_stream(), "zip_map_in_place");
    let layouts = [Layout::of_output(op, y)?, Layout::broadcast(op, x, y.shape())?];
    blocks(layouts, 0, RANK).try_for_each(|[to, from]| {
        let (x, mut y) = (from.view(x)?, to.view_mut(y)?);
        let (shape, walk) = (y.shape(), Walk::new(&on.device(), y.shape()));
        merge_items::pin().launch_with(on, |it| walk.grid(shape, it.share), f, &x, &mut y, walk)
    })
}

#[kernel]
#[tune(share: Scale = [Scale::Same, Scale::Half, Scale::Double])]
fn merge_items<T: Item, U: Item, F: Function<(U, T), U>>(
    f: F,
    x: &Tensor<T, RANK>,
    y: &mut Tensor<U, RANK>,
    #[comptime] walk: Walk,
) {
    walk.over(y.shape(), share, |at| y[at] = f.apply((y[at], x[at])));
}

#[device]
#[derive(Clone, Copy)]
struct Constant<T>(T);

#[device]
impl<T: Item> Function<T, T> for Constant<T> {
    fn apply(&self, _: T) -> T {
        self.0
    }
}

/// Sets every item of `y`.
pub fn fill<T: Item, const N: usize>(
    on: &impl AsStream,
    item: T,
    y: &mut TensorViewMut<T, N>,
) -> Result<()> {
    update(on.as_stream(), "fill", Constant(item), y)
}
