//! Bad arguments, which are refused before anything runs.

use std::fmt::Debug;

use heddle::prelude::*;
use heddle::{ErrorKind, Pod, Result, TensorView, TensorViewMut};
use heddle_ops::*;

#[track_caller]
fn refused(outcome: Result<impl Debug>, parts: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

fn zeros<T: Pod, const N: usize>(shape: [usize; N]) -> &'static mut TensorViewMut<'static, T, N> {
    let buffer = Device::open("check").unwrap().zeros(shape.iter().product()).unwrap();
    Box::leak(Box::new(Box::leak(Box::new(buffer)).tensor_mut(shape).unwrap()))
}

fn x<const N: usize>(shape: [usize; N]) -> TensorView<'static, f32, N> {
    zeros(shape).as_view()
}

fn y<const N: usize>(shape: [usize; N]) -> &'static mut TensorViewMut<'static, f32, N> {
    zeros(shape)
}

#[test]
fn mismatched_shapes_are_both_named() -> Result<()> {
    let (on, both) = (&Device::open("check")?, &["[2, 3]", "[4, 5]"]);
    let (a, indices) = (&x([2, 3]), &zeros::<u32, 1>([1]).as_view());
    refused(copy(on, a, y([4, 5])), both);
    refused(zip_map(on, First, &x([5]), a, y([4, 5])), both);
    refused(transpose(on, a, y([4, 5])), both);
    refused(gather(on, a, 0, indices, y([4, 5])), both);
    refused(scatter_add(on, a, 0, indices, y([4, 5])), both);
    refused(reduce(on, Sum, a, 0, y([4, 5])), both);
    refused(scan(on, Sum, a, 0, y([4, 5])), both);
    refused(softmax(on, a, 0, y([4, 5])), both);
    refused(Norm::rms(0.0).launch(on, a, 0, y([4, 5])), both);
    refused(Norm::rms(0.0).weight(&x([7])).launch(on, a, 0, y([2, 3])), &["[2, 3]", "[7]"]);
    refused(top_k(on, Order::Ascending, a, 0, y([4, 5]), zeros::<u32, 2>([4, 5])), both);
    refused(top_k(on, Order::Ascending, a, 0, y([4, 3]), zeros::<u32, 2>([4, 3])), &["too few"]);
    refused(sort_pairs(on, Order::Ascending, y([2]), y([3])), &["[2]", "[3]"]);
    refused(matmul(on, a, &x([4, 5]), y([2, 5])), both);
    refused(matmul(on, &x([3]), &x([3]), y([1])), &["[3]", "[m, k]"]);
    refused(matmul(on, &x([2, 1, 1]), &x([1, 1]), y([3, 1, 1])), &["[2, 1, 1]", "[3, 1, 1]"]);
    refused(Matmul::new().bias(&x([7])).launch(on, a, &x([3, 5]), y([2, 5])), &["[7]", "[2, 5]"]);
    refused(Quantisation::new(4, 8)?.quantise(on, a, zeros([4, 5]), y([2, 1])), both);

    let (q, k, both) = (&x([1, 3, 2, 2]), &x([1, 2, 2, 2]), &["[1, 3, 2, 2]", "[1, 2, 2, 2]"]);
    refused(Attention::new().launch(on, q, k, k, y([1, 3, 2, 2])), both);
    refused(Attention::new().launch(on, k, k, q, y([1, 2, 2, 2])), both);
    refused(append_to_cache(on, q, indices, y([1, 2, 2, 2])), both);
    refused(Conv2d::new().launch(on, q, k, y([1; 4])), both);
    refused(Conv2d::new().dilation([2, 1]).launch(on, k, k, y([1; 4])), &["do not fit"]);
    refused(Conv2d::new().launch(on, k, k, y([1, 3, 2, 2])), &["[1, 1, 1, 1]", "[1, 3, 2, 2]"]);
    Ok(())
}

#[device]
#[derive(Clone, Copy)]
struct First;

#[device]
impl Function<(f32, f32), f32> for First {
    fn apply(&self, (first, _): (f32, f32)) -> f32 {
        first
    }
}

#[test]
fn other_mistakes_are_named() -> Result<()> {
    let (on, a) = (&Device::open("check")?, &x([2, 300]));
    refused(softmax(on, a, 2, y([2, 300])), &["no axis 2"]);
    refused(transpose(on, &x([3]), y([3])), &["under two axes"]);
    refused(reduce(on, ArgMax, a, 1, zeros::<u8, 2>([2, 1])), &["ArgMax", "`u8`", "300"]);
    refused(reduce(on, ArgMin, &x([0]), 0, zeros::<u32, 1>([1])), &["ArgMin", "0 items"]);
    refused(
        histogram(on, Cast, &x([1]).broadcast([1 << 32])?, zeros::<u32, 1>([2])),
        &["cannot count"],
    );
    let mut buffer = on.zeros::<f32>(4)?;
    refused(fill(on, 1.0, &mut TensorViewMut::strided(&mut buffer, [2, 2], [1, 1])?), &["overlap"]);
    refused(Norm::layer(f64::NAN).launch(on, a, 1, y([2, 300])), &["epsilon"]);
    let k = &x([1; 4]);
    refused(Attention::new().scale(-1.0).launch(on, k, k, k, y([1; 4])), &["scale"]);
    refused(Conv2d::new().stride([0, 1]).launch(on, k, k, y([1; 4])), &["must not be 0"]);
    refused(Quantisation::new(3, 32), &["4 or 8"]);
    refused(Quantisation::new(4, 12), &["multiple of 8"]);
    let indices = &zeros::<u32, 1>([3]).as_view();
    refused(scatter_add(on, &x([3, 3]), 0, indices, y([5, 3])), &["rank 1", "axis 0"]);
    refused(Uniform::new(1.0f32, 1.0), &["1..1"]);
    refused(Normal::new(0.0f32, -1.0), &["-1"]);
    refused(Bernoulli::new(1.5), &["1.5"]);
    refused(EvenBins::new(0.0f32, f32::INFINITY, 4), &["inf"]);
    Ok(())
}
