//! Sorting and selecting.

use heddle::prelude::*;
use heddle_ops::{Function, Item, Order};
use heddle_python::__private::{Call, DataType, Element, Given, Outcome, Visit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::{In, Object, Out, RANK, padded, pick};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: sort, top_k, compact);
    Ok(())
}

fn order(descending: bool) -> Order {
    if descending { Order::Descending } else { Order::Ascending }
}

#[pyfunction]
fn sort(
    keys: Object,
    values: Option<Object>,
    descending: bool,
    stream: Option<Object>,
) -> PyResult<()> {
    fn alone<K: Element + heddle_ops::Element>(it: &Visit, order: Order) -> Outcome {
        Ok(heddle_ops::sort::<K>(it.stream(), order, &mut it.lend(0)?)?)
    }
    fn pairs<K: Element + heddle_ops::Element, V: Element + Item>(
        it: &Visit,
        order: Order,
    ) -> Outcome {
        Ok(heddle_ops::sort_pairs::<K, V>(it.stream(), order, &mut it.lend(0)?, &mut it.lend(1)?)?)
    }
    let given = [Given::write("keys", keys), Given::write("values", values)];
    let mut call = Call::new(keys.py(), "sort", &given, stream)?;
    call.same_shape(&[0, 1])?;
    let run: fn(&Visit, Order) -> Outcome = match call.dtype(1).map(|it| (it, it.bytes())) {
        None => pick!(call[0], K in [f16, bf16, f32, f64, i32, i64, u32] => alone::<K>),
        Some((_, Some(4 | 8))) => {
            call.treat_as_bits(&[1])?;
            pick!(call[0], K in [f16, bf16, f32, f64, i32, i64, u32] => pick!(call[1], V in [u32, u64] => pairs::<K, V>))
        }
        Some((own, _)) => {
            let text = format!("sort: `values` has the type {own}, but must have 4 or 8 bytes");
            return Err(PyTypeError::new_err(text));
        }
    };
    call.run(|it| run(it, order(descending)))
}

#[pyfunction]
fn top_k(
    x: Object,
    axis: isize,
    descending: bool,
    values: Object,
    indices: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + heddle_ops::Element>(it: &Visit, order: Order, axis: usize) -> Outcome {
        let (x, mut indices): (In<T>, Out<i64>) = (it.lend(0)?, it.lend(2)?);
        Ok(heddle_ops::top_k(it.stream(), order, &x, axis, &mut it.lend(1)?, &mut indices)?)
    }
    let given =
        [Given::read("x", x), Given::write("values", values), Given::write("indices", indices)];
    let mut call = Call::new(x.py(), "top_k", &given, stream)?;
    call.pad(0..3, RANK)?;
    let run = pick!(call[0], T in NUMBERS => run::<T>);
    call.run(|it| run(it, order(descending), padded(axis)))
}

#[device]
#[derive(Clone, Copy)]
struct IsSet;

#[device]
impl Function<u8, bool> for IsSet {
    fn apply(&self, flag: u8) -> bool {
        flag != 0
    }
}

#[pyfunction]
fn compact(
    x: Object,
    mask: Object,
    out: Object,
    count: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Item>(it: &Visit) -> Outcome {
        let (x, mask, mut count): (In<T, 1>, In<u8, 1>, Out<i64, 1>) =
            (it.lend(0)?, it.lend(1)?, it.lend(3)?);
        Ok(heddle_ops::compact(it.stream(), IsSet, &mask, &x, &mut it.lend(2)?, &mut count)?)
    }
    let given = [
        Given::read("x", x),
        Given::read("mask", mask),
        Given::write("out", out),
        Given::write("count", count),
    ];
    let mut call = Call::new(x.py(), "compact", &given, stream)?;
    call.same_shape(&[0, 1])?;
    call.choose(1, &[u8::TYPE, DataType::BOOL])?;
    call.treat_as_bits(&[0, 2])?;
    let run = pick!(call[0], T in BITS => run::<T>);
    call.run(run)
}
