//! Kernels as Python functions. python/swish makes a PyTorch operator of the first two.

use heddle::prelude::*;
use heddle::{TensorView, TensorViewMut};
use heddle_python::export;

#[device]
fn sigmoid<T: Float>(x: T) -> T {
    T::ONE / (T::ONE + (-x).exp())
}

/// Sets `y` to `x * sigmoid(beta * x)`.
#[export(grid = Grid::threads(y.len()), T = [f32, f64, bf16], same_shape(x, y))]
#[kernel]
fn forward<T: Float>(beta: T, x: &[T], y: &mut [T]) {
    let i = thread::index();
    y[i] = x[i] * sigmoid(beta * x[i]);
}

/// Sets `dx` to the gradient by `x`, given `dy`, the gradient by the result of `forward`.
#[export(grid = Grid::threads(dx.len()), T = [f32, f64, bf16], same_shape(x, dy, dx))]
#[kernel]
fn backward<T: Float>(beta: T, x: &[T], dy: &[T], dx: &mut [T]) {
    let i = thread::index();
    let gate = sigmoid(beta * x[i]);
    dx[i] = dy[i] * gate * (T::ONE + beta * x[i] * (T::ONE - gate));
}

/// Adds `a` and `b` to `sum`.
#[export(grid = Grid::threads(sum.len()), same_shape(a, b, sum))]
#[kernel]
fn add(a: &[f32], b: &[f32], sum: &mut [f32]) {
    let i = thread::index();
    sum[i] += a[i] + b[i];
}

#[kernel]
fn copy_rows<T: Float>(table: &Matrix<T>, rows: &[i64], out: &mut Matrix<T>, scale: Option<&[T]>) {
    let (row, col) = (thread::index() / out.cols(), thread::index() % out.cols());
    out[[row, col]] = table[[rows[row] as usize, col]] * scale.map_or(T::ONE, |scale| scale[row]);
}

/// Sets `out` to these rows of `table`, each times its `scale`. The matrices may have any strides.
#[export(T = [f32, bf16], same_shape(rows, scale))]
fn look_up<T: Float>(
    on: &Stream,
    table: &TensorView<T, 2>,
    rows: heddle::View<i64>,
    out: &mut TensorViewMut<T, 2>,
    scale: Option<heddle::View<T>>,
) -> heddle::Result<()> {
    let (shape @ [height, width], wanted) = (out.shape(), [rows.len(), table.shape()[1]]);
    if shape != wanted {
        let text = format!("look_up: `out` has the shape {shape:?}, but must have {wanted:?}");
        return Err(heddle::Error::new(heddle::ErrorKind::InvalidInput, text));
    }
    let scale = scale.as_ref().map(|scale| scale as _);
    copy_rows::launch(on, Grid::threads(height * width), table, &rows, out, scale)
}

heddle_python::module!("kernels", [forward, backward, add, look_up]);
