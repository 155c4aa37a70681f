//! Tensors with strides, as views made on the host and in a kernel.

use heddle::FaultKind::OutOfRange;
use heddle::prelude::*;
use heddle::{TensorView, TensorViewMut};

use crate::harness::{assert_fault, assert_same, on_each_device, output};

const SOURCE: &str = include_str!("tensors.rs");

#[kernel]
fn copy<const N: usize>(x: &Tensor<u32, N>, y: &mut Tensor<u32, N>) {
    let position = y.position(thread::index());
    y[position] = x[position];
}

/// Holds a kernel's reading of `view`, and the host's, to a formula for the item at each position.
#[track_caller]
fn assert_holds<const N: usize>(
    device: &Device,
    view: TensorView<u32, N>,
    shape: [usize; N],
    item: impl Fn([usize; N]) -> usize,
) -> heddle::Result<()> {
    let len = shape.iter().product();
    let position = |i: usize| {
        std::array::from_fn(|axis| i / shape[axis + 1..].iter().product::<usize>() % shape[axis])
    };
    let expected = Vec::from_iter((0..len).map(|i| item(position(i)) as u32));
    assert_eq!(view.shape(), shape);
    assert_same(&view.to_vec()?, &expected);
    assert_same(
        &output(device, len, |y| {
            copy::launch(device, Grid::threads(len), &view, &mut y.tensor_mut(shape)?)
        })?,
        &expected,
    );
    Ok(())
}

#[test]
fn views_made_on_the_host() {
    on_each_device(|device| {
        let x = device.upload(&Vec::from_iter(0..120))?;
        let cube = || x.tensor([4, 5, 6]);
        assert_holds(device, cube()?, [4, 5, 6], |[i, j, k]| i * 30 + j * 6 + k)?;
        assert_holds(device, cube()?.permute([2, 0, 1])?, [6, 4, 5], |[k, i, j]| {
            i * 30 + j * 6 + k
        })?;
        assert_holds(device, cube()?.slice(1, 1..3)?.slice(2, 3..)?, [4, 2, 3], |[i, j, k]| {
            i * 30 + j * 6 + k + 9
        })?;
        assert_holds(device, cube()?.slice(0, 4..)?, [0, 5, 6], |_| 0)?;
        assert_holds(
            device,
            TensorView::strided(&x, [9, 9, 2], [1, 1, 100])?,
            [9, 9, 2],
            |[i, j, k]| i + j + 100 * k,
        )?;
        assert_holds(
            device,
            cube()?.slice(1, 2..3)?.broadcast([2, 3, 4, 7, 6])?,
            [2, 3, 4, 7, 6],
            |[.., i, _, k]| i * 30 + 12 + k,
        )?;
        assert_holds(device, x.view(7..8)?.tensor([])?, [], |[]| 7)
    });
}

#[test]
fn a_view_cannot_reach_outside_its_buffer() {
    on_each_device(|device| {
        let mut x = device.zeros::<u32>(12)?;
        let errors = [
            x.tensor([5, 3]).err(),
            x.tensor([(1 << 63) + 6, 2]).err(),
            x.tensor([4, 3])?.slice(1, 2..4).err(),
            x.tensor([4, 3])?.slice(2, ..).err(),
            x.tensor([4, 3])?.permute([1, 1]).err(),
            x.tensor([4, 3])?.broadcast([4, 6]).err(),
            TensorView::strided(&x, [4, 3], [4, 1]).err(),
            TensorViewMut::strided(&mut x, [3, 2], [1 << 63, 1]).err(),
        ];
        assert_eq!(
            errors.map(|error| error.map(|error| error.kind())),
            [Some(heddle::ErrorKind::InvalidInput); 8]
        );
        Ok(())
    });
}

#[device]
fn dot(row: &Matrix<u32>, column: &Matrix<u32>) -> u32 {
    (0..row.cols()).map(|k| row[[0, k]] * column[[k, 0]]).sum()
}

/// `y[1.., ..]` becomes the transpose of `a * b + bias`.
#[kernel]
fn product(a: &Matrix<u32>, b: &Matrix<u32>, bias: &Tensor<u32, 1>, y: &mut Matrix<u32>) {
    let (i, j, rows) = (thread::x(), thread::y(), y.rows());
    let (row, column) = (a.slice(0, i..i + 1), b.slice(1, j..j + 1));
    let sum = dot(&row, &column);
    let bias = bias.broadcast([a.rows(), b.cols()]);
    y.slice_mut(0, 1..rows).permute_mut([1, 0])[[i, j]] = sum + bias[[i, j]];
}

#[test]
fn views_made_in_a_kernel() {
    let item = |i: u32, j: u32| (0..5).map(|k| (i * 5 + k) * (j * 5 + k)).sum::<u32>() + j;
    let host = (0..3).flat_map(|j| (0..7).map(move |i| item(i, j)));
    on_each_device(|device| {
        let x = device.upload(&Vec::from_iter(0..35))?;
        let (a, bias) = (x.tensor([7, 5])?, x.tensor([35])?.slice(0, ..3)?);
        let b = x.tensor([7, 5])?.slice(0, ..3)?.permute([1, 0])?;
        let y = output(device, 28, |y| {
            product::launch(
                device,
                Grid::threads([7, 3]),
                &a,
                &b,
                &bias,
                &mut y.tensor_mut([4, 7])?,
            )
        })?;
        assert_same(&y, &Vec::from_iter([0; 7].into_iter().chain(host.clone())));
        Ok(())
    });
}

#[kernel]
fn probe(x: &Matrix<u32>, at: [usize; 2], columns: usize, counts: &Matrix<Atomic<u32>>) {
    let part = x.slice(1, 1..columns);
    counts[[0, 0]].fetch_add(*part.get([at[1], at[0]]).unwrap_or(&100), Ordering::Relaxed);
    counts[[1, 0]].fetch_add(part[at] + (part.len() + part.strides()[0]) as u32, Ordering::Relaxed);
}

#[test]
fn each_axis_has_its_own_bound() {
    on_each_device(|device| {
        let x = device.upload(&Vec::from_iter(0..12))?;
        let run = |at, columns| {
            output(device, 2, |y| {
                probe::launch(
                    device,
                    Grid::threads(2),
                    &x.tensor([3, 4])?,
                    at,
                    columns,
                    &mut y.tensor_mut([2, 1])?,
                )
            })
        };
        assert_eq!(run([2, 1], 3)?, [2 * 100, 2 * (10 + 6 + 4)]);
        assert_eq!(run([0, 1], 3)?, [2 * 5, 2 * (2 + 6 + 4)]);
        assert_fault(run([0, 2], 3), OutOfRange, SOURCE, "part[at]");
        assert_fault(run([3, 0], 3), OutOfRange, SOURCE, "part[at]");
        assert_fault(run([0, 0], 5), OutOfRange, SOURCE, "x.slice(1, 1..columns)");
        assert_fault(run([0, 0], 0), OutOfRange, SOURCE, "x.slice(1, 1..columns)");
        Ok(())
    });
}

#[kernel]
fn row_times_col(a: &Matrix<u32>, product: &mut Matrix<u32>) {
    let (row, col) = (a.row(thread::y()), a.col(thread::x()));
    product.col_mut(thread::x())[[thread::y()]] =
        row.iter().zip(col.iter()).map(|(x, y)| x * y).sum();
}

#[test]
fn rows_and_columns() {
    on_each_device(|device| {
        let a = device.upload(&[1, 2, 3, 4])?;
        let square = |rows: usize| {
            output(device, 4, |y| {
                let (grid, mut y) = (Grid::threads([2, rows]), y.tensor_mut([2, 2])?);
                row_times_col::launch(device, grid, &a.tensor([2, 2])?, &mut y)
            })
        };
        assert_same(&square(2)?, &[7, 10, 15, 22]);
        assert_fault(square(3), OutOfRange, SOURCE, "a.row(thread::y())");
        Ok(())
    });
}
