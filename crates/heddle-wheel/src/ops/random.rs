//! Random numbers.

use heddle::Number;
use heddle_ops::{Bernoulli, Normal, Philox, RawBits, Real, Uniform, random};
use heddle_python::__private::{Call, DataType, Element, Given, Outcome, Visit};
use pyo3::prelude::*;

use super::{Object, RANK, accept_signed, pick};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: uniform, normal, bernoulli, random_bits);
    Ok(())
}

fn start<'py>(
    function: &'static str,
    out: Object<'_, 'py>,
    [seed, sequence]: [Object; 2],
    stream: Option<Object>,
) -> PyResult<(Call<'py>, Philox)> {
    use heddle_python::__private::{Argument, Scalar};
    let number = |name, value| u64::convert(Argument { function, name }, value);
    let generator = Philox::new(number("seed", seed)?).sequence(number("sequence", sequence)?);
    let mut call = Call::new(out.py(), function, &[Given::write("out", out)], stream)?;
    call.pad(0..1, RANK).map(|()| (call, generator))
}

#[pyfunction]
fn uniform(
    out: Object,
    low: f64,
    high: f64,
    seed: Object,
    sequence: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, generator: Philox, low: f64, high: f64) -> Outcome {
        let spread = Uniform::new(T::from_f64(low), T::from_f64(high))?;
        Ok(random::<T, RANK>(it.stream(), generator, spread, &mut it.lend(0)?)?)
    }
    let (call, generator) = start("uniform", out, [seed, sequence], stream)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, generator, low, high))
}

#[pyfunction]
fn normal(
    out: Object,
    mean: f64,
    deviation: f64,
    seed: Object,
    sequence: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Real>(it: &Visit, generator: Philox, mean: f64, deviation: f64) -> Outcome {
        let spread = Normal::new(T::from_f64(mean), T::from_f64(deviation))?;
        Ok(random::<T, RANK>(it.stream(), generator, spread, &mut it.lend(0)?)?)
    }
    let (call, generator) = start("normal", out, [seed, sequence], stream)?;
    let run = pick!(call[0], T in REALS => run::<T>);
    call.run(|it| run(it, generator, mean, deviation))
}

#[pyfunction]
fn bernoulli(
    out: Object,
    probability: f64,
    seed: Object,
    sequence: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Number>(it: &Visit, generator: Philox, probability: f64) -> Outcome {
        Ok(random::<T, RANK>(
            it.stream(),
            generator,
            Bernoulli::new(probability)?,
            &mut it.lend(0)?,
        )?)
    }
    let (mut call, generator) = start("bernoulli", out, [seed, sequence], stream)?;
    if call.dtype(0) == Some(DataType::BOOL) {
        call.treat_as_bits(&[0])?;
    }
    let run = pick!(call[0], T in [heddle::f16, heddle::bf16, f32, f64, u8] => run::<T>);
    call.run(|it| run(it, generator, probability))
}

#[pyfunction]
fn random_bits(
    out: Object,
    seed: Object,
    sequence: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    let (mut call, generator) = start("random_bits", out, [seed, sequence], stream)?;
    accept_signed(&mut call, 0)?;
    call.run(|it| Ok(random::<u32, RANK>(it.stream(), generator, RawBits, &mut it.lend(0)?)?))
}
