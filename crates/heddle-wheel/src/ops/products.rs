//! Matrix products and convolution.

use heddle_ops::{Activation, Conv2d, Matmul, Quantisation, Real};
use heddle_python::__private::{Call, Element, Failure, Given, Outcome, Visit};
use pyo3::prelude::*;

use super::{In, Object, Out, RANK, accept_signed, activation, pick};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: matmul, quantised_shapes, quantise, matmul_quantised, conv2d_shape, conv2d);
    Ok(())
}

/// What is done to the sums: an activation, and whether they are added to the output.
type Ending = (Activation, bool);

fn product<'a, T: Element + Real>(
    it: &'a Visit,
    bias: usize,
    ending: Ending,
) -> Outcome<Matmul<'a, T>> {
    let plain = Matmul::new().activation(ending.0).accumulate(ending.1);
    Ok(it.lend::<Option<In<T, 1>>>(bias)?.map_or(plain, |bias| plain.bias(&bias)))
}

#[pyfunction]
fn matmul(
    a: Object,
    b: Object,
    bias: Option<Object>,
    function: Option<&str>,
    accumulate: bool,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, ending: Ending) -> Outcome {
        let (a, b, mut out): (In<T>, In<T>, Out<T>) = (it.lend(0)?, it.lend(1)?, it.lend(2)?);
        Ok(product(it, 3, ending)?.launch(it.stream(), &a, &b, &mut out)?)
    }
    let ending = (activation("matmul", function)?, accumulate);
    let given = [
        Given::read("a", a),
        Given::read("b", b),
        Given::write("out", out),
        Given::read("bias", bias),
    ];
    let mut call = Call::new(a.py(), "matmul", &given, stream)?;
    call.pad(0..3, RANK)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, ending))
}

fn quantisation((bits, block): (usize, usize)) -> PyResult<Quantisation> {
    Ok(Quantisation::new(bits, block).map_err(Failure::from)?)
}

/// Those of the codes and of the scales.
#[pyfunction]
fn quantised_shapes(format: (usize, usize), weights: [usize; 2]) -> PyResult<[(usize, usize); 2]> {
    quantisation(format)
        .map(|it| [it.codes_shape(weights), it.scales_shape(weights)].map(Into::into))
}

#[pyfunction]
fn quantise(
    weights: Object,
    format: (usize, usize),
    codes: Object,
    scales: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, format: Quantisation) -> Outcome {
        Ok(format.quantise::<T>(it.stream(), &it.lend(0)?, &mut it.lend(1)?, &mut it.lend(2)?)?)
    }
    let format = quantisation(format)?;
    let given = [
        Given::read("weights", weights),
        Given::write("codes", codes),
        Given::write("scales", scales),
    ];
    let mut call = Call::new(weights.py(), "quantise", &given, stream)?;
    accept_signed(&mut call, 1)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, format))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn matmul_quantised(
    a: Object,
    codes: Object,
    scales: Object,
    format: (usize, usize),
    bias: Option<Object>,
    function: Option<&str>,
    accumulate: bool,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, format: Quantisation, ending: Ending) -> Outcome {
        let (a, mut out): (In<T>, Out<T>) = (it.lend(0)?, it.lend(1)?);
        let (codes, scales) = (it.lend(2)?, it.lend(3)?);
        Ok(product(it, 4, ending)?.launch_quantised(
            it.stream(),
            &a,
            format,
            &codes,
            &scales,
            &mut out,
        )?)
    }
    let (format, ending) =
        (quantisation(format)?, (activation("matmul_quantised", function)?, accumulate));
    let given = [
        Given::read("a", a),
        Given::write("out", out),
        Given::read("codes", codes),
        Given::read("scales", scales),
        Given::read("bias", bias),
    ];
    let mut call = Call::new(a.py(), "matmul_quantised", &given, stream)?;
    call.pad(0..2, RANK)?;
    accept_signed(&mut call, 2)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, format, ending))
}

/// The stride, the padding, the dilation and the groups.
type Window = ([usize; 2], [usize; 2], [usize; 2], usize);

fn convolution<'a, T: Real>((stride, padding, dilation, groups): Window) -> Conv2d<'a, T> {
    Conv2d::new().stride(stride).padding(padding).dilation(dilation).groups(groups)
}

#[pyfunction]
fn conv2d_shape(
    x: [usize; 4],
    weights: [usize; 4],
    window: Window,
) -> PyResult<(usize, usize, usize, usize)> {
    Ok(convolution::<f32>(window).output_shape(x, weights).map_err(Failure::from)?.into())
}

#[pyfunction]
fn conv2d(
    x: Object,
    weights: Object,
    window: Window,
    bias: Option<Object>,
    function: Option<&str>,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, window: Window, function: Activation) -> Outcome {
        let plain = convolution::<T>(window).activation(function);
        let layer = it.lend::<Option<In<T, 1>>>(3)?.map_or(plain, |bias| plain.bias(&bias));
        Ok(layer.launch(it.stream(), &it.lend(0)?, &it.lend(1)?, &mut it.lend(2)?)?)
    }
    let function = activation("conv2d", function)?;
    let given = [
        Given::read("x", x),
        Given::read("weights", weights),
        Given::write("out", out),
        Given::read("bias", bias),
    ];
    let call = Call::new(x.py(), "conv2d", &given, stream)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, window, function))
}
