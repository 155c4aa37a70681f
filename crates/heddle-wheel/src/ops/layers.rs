//! The other layers of neural networks.

use heddle_ops::{Activation, Attention, Norm, Real};
use heddle_python::__private::{Call, Element, Given, Outcome, Visit};
use pyo3::prelude::*;

use super::{In, Object, Out, RANK, accept_signed, activation, padded, pick};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: activate, softmax, norm, attention);
    Ok(())
}

#[pyfunction]
fn activate(x: Object, function: &str, out: Object, stream: Option<Object>) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, function: Activation) -> Outcome {
        let (x, mut out): (In<T>, Out<T>) = (it.lend(0)?, it.lend(1)?);
        Ok(heddle_ops::map(it.stream(), function, &x, &mut out)?)
    }
    let function = activation("activate", Some(function))?;
    let mut call =
        Call::new(x.py(), "activate", &[Given::read("x", x), Given::write("out", out)], stream)?;
    call.same_shape(&[0, 1])?;
    call.pad(0..2, RANK)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, function))
}

#[pyfunction]
fn softmax(x: Object, axis: isize, out: Object, stream: Option<Object>) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, axis: usize) -> Outcome {
        Ok(heddle_ops::softmax::<T, RANK>(it.stream(), &it.lend(0)?, axis, &mut it.lend(1)?)?)
    }
    let mut call =
        Call::new(x.py(), "softmax", &[Given::read("x", x), Given::write("out", out)], stream)?;
    let axis = call.axis(0, axis)?;
    call.same_shape(&[0, 1])?;
    call.pad(0..2, RANK)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, padded(axis)))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn norm(
    is_rms: bool,
    x: Object,
    weight: Option<Object>,
    bias: Option<Object>,
    axis: isize,
    epsilon: f64,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, is_rms: bool, axis: usize, epsilon: f64) -> Outcome {
        let (x, mut out): (In<T>, Out<T>) = (it.lend(0)?, it.lend(1)?);
        let norm = if is_rms { Norm::rms(epsilon) } else { Norm::layer(epsilon) };
        let norm = it.lend::<Option<In<T, 1>>>(2)?.map_or(norm, |weight| norm.weight(&weight));
        let norm = it.lend::<Option<In<T, 1>>>(3)?.map_or(norm, |bias| norm.bias(&bias));
        Ok(norm.launch(it.stream(), &x, axis, &mut out)?)
    }
    let given = [
        Given::read("x", x),
        Given::write("out", out),
        Given::read("weight", weight),
        Given::read("bias", bias),
    ];
    let mut call =
        Call::new(x.py(), if is_rms { "rms_norm" } else { "layer_norm" }, &given, stream)?;
    call.pad(0..2, RANK)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, is_rms, padded(axis), epsilon))
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn attention(
    q: Object,
    k: Object,
    v: Object,
    causal: bool,
    scale: Option<f64>,
    lengths: Option<Object>,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, causal: bool, scale: Option<f64>) -> Outcome {
        let layer = Attention::new().causal(causal);
        let layer = scale.map_or(layer, |scale| layer.scale(scale));
        let layer =
            it.lend::<Option<In<u32, 1>>>(4)?.map_or(layer, |lengths| layer.lengths(&lengths));
        Ok(layer.launch::<T>(
            it.stream(),
            &it.lend(0)?,
            &it.lend(1)?,
            &it.lend(2)?,
            &mut it.lend(3)?,
        )?)
    }
    let given = [
        Given::read("q", q),
        Given::read("k", k),
        Given::read("v", v),
        Given::write("out", out),
        Given::read("lengths", lengths),
    ];
    let mut call = Call::new(q.py(), "attention", &given, stream)?;
    accept_signed(&mut call, 4)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, causal, scale))
}
