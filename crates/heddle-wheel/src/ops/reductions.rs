//! Reductions, scans and histograms.

use heddle_ops::{ArgMax, ArgMin, EvenBins, Item, Max, Mean, Min, Operator, Product, Real, Sum};
use heddle_python::__private::{Call, Element, Given, Outcome, Visit};
use pyo3::prelude::*;

use super::{In, Object, Out, RANK, one_of, padded, pick};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: reduce, scan, histogram);
    Ok(())
}

#[derive(Clone, Copy)]
enum Named {
    Sum,
    Product,
    Min,
    Max,
    Mean,
    ArgMin,
    ArgMax,
}

/// A scan takes the first four.
const OPERATORS: [(&str, Named); 7] = [
    ("sum", Named::Sum),
    ("product", Named::Product),
    ("min", Named::Min),
    ("max", Named::Max),
    ("mean", Named::Mean),
    ("argmin", Named::ArgMin),
    ("argmax", Named::ArgMax),
];

#[pyfunction]
fn reduce(
    x: Object,
    operator: &str,
    axis: isize,
    keeps_axis: bool,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<O: Operator<T, U> + Default, T: Element + Item, U: Element + Item>(
        it: &Visit,
        axis: usize,
    ) -> Outcome {
        let (x, mut out): (In<T>, Out<U>) = (it.lend(0)?, it.lend(1)?);
        Ok(heddle_ops::reduce(it.stream(), O::default(), &x, axis, &mut out)?)
    }
    let mut call =
        Call::new(x.py(), "reduce", &[Given::read("x", x), Given::write("out", out)], stream)?;
    if !keeps_axis {
        call.insert_axis(1, axis.unsigned_abs().saturating_sub(1));
    }
    call.pad(0..2, RANK)?;
    let run = match one_of("reduce", "operator", operator, &OPERATORS)? {
        Named::Sum => pick!(call[0], T in NUMBERS => run::<Sum, T, T>),
        Named::Product => pick!(call[0], T in NUMBERS => run::<Product, T, T>),
        Named::Min => pick!(call[0], T in NUMBERS => run::<Min, T, T>),
        Named::Max => pick!(call[0], T in NUMBERS => run::<Max, T, T>),
        Named::Mean => pick!(call[0], T in REALS => run::<Mean, T, T>),
        Named::ArgMin => pick!(call[0], T in NUMBERS => run::<ArgMin, T, i64>),
        Named::ArgMax => pick!(call[0], T in NUMBERS => run::<ArgMax, T, i64>),
    };
    call.run(|it| run(it, padded(axis)))
}

#[pyfunction]
fn scan(
    x: Object,
    operator: &str,
    axis: isize,
    exclusive: bool,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<O: Operator<T, T> + Default, T: Element + Item>(
        it: &Visit,
        axis: usize,
        exclusive: bool,
    ) -> Outcome {
        let (x, mut out): (In<T>, Out<T>) = (it.lend(0)?, it.lend(1)?);
        Ok(match exclusive {
            true => heddle_ops::exclusive_scan(it.stream(), O::default(), &x, axis, &mut out),
            false => heddle_ops::scan(it.stream(), O::default(), &x, axis, &mut out),
        }?)
    }
    let mut call =
        Call::new(x.py(), "scan", &[Given::read("x", x), Given::write("out", out)], stream)?;
    let axis = call.axis(0, axis)?;
    call.same_shape(&[0, 1])?;
    call.pad(0..2, RANK)?;
    let run = match one_of("scan", "operator", operator, &OPERATORS[..4])? {
        Named::Sum => pick!(call[0], T in NUMBERS => run::<Sum, T>),
        Named::Product => pick!(call[0], T in NUMBERS => run::<Product, T>),
        Named::Min => pick!(call[0], T in NUMBERS => run::<Min, T>),
        _ => pick!(call[0], T in NUMBERS => run::<Max, T>),
    };
    call.run(|it| run(it, padded(axis), exclusive))
}

/// Integers are their own bins. Floats have even ones over `range`.
#[pyfunction]
fn histogram(
    x: Object,
    range: Option<(f64, f64)>,
    out: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn even<T: Element + Real>(it: &Visit, (low, high): (f64, f64)) -> Outcome {
        let (x, mut out): (In<T>, Out<i64, 1>) = (it.lend(0)?, it.lend(1)?);
        let bins = EvenBins::new(T::from_f64(low), T::from_f64(high), out.shape()[0])?;
        Ok(heddle_ops::histogram(it.stream(), bins, &x, &mut out)?)
    }
    fn own<T: Element + heddle::Int>(it: &Visit) -> Outcome {
        let (x, mut out): (In<T>, Out<i64, 1>) = (it.lend(0)?, it.lend(1)?);
        Ok(heddle_ops::histogram(it.stream(), heddle_ops::Cast, &x, &mut out)?)
    }
    let given = [Given::read("x", x), Given::write("out", out)];
    let mut call = Call::new(x.py(), "histogram", &given, stream)?;
    call.pad(0..1, RANK)?;
    if let Some(range) = range {
        let run = pick!(call[0], T in REALS => even::<T>);
        call.run(|it| run(it, range))
    } else {
        let run = pick!(call[0], T in [u8, i32, i64] => own::<T>);
        call.run(run)
    }
}
