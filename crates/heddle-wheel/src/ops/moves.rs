//! Operations that set, convert or move items.

use heddle::{Int, Number, bf16, f16};
use heddle_ops::Item;
use heddle_python::__private::{Argument, Call, DataType, Element, Given, Outcome, Scalar, Visit};
use pyo3::prelude::*;

use super::{In, Object, Out, RANK, accept_signed, padded, pick};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: copy, transpose, fill, gather, scatter_add, append_to_cache);
    Ok(())
}

/// It converts the items if the types differ.
#[pyfunction]
fn copy(function: &str, x: Object, out: Object, stream: Option<Object>) -> PyResult<()> {
    fn same<T: Element + Item>(it: &Visit) -> Outcome {
        Ok(heddle_ops::copy::<T, RANK, RANK>(it.stream(), &it.lend(0)?, &mut it.lend(1)?)?)
    }
    fn cast<T: Element + Number, U: Element + Number>(it: &Visit) -> Outcome {
        Ok(heddle_ops::cast::<T, U, RANK, RANK>(it.stream(), &it.lend(0)?, &mut it.lend(1)?)?)
    }
    let (function, written) = if function == "cast" { ("cast", "dtype") } else { ("copy", "out") };
    let mut call =
        Call::new(x.py(), function, &[Given::read("x", x), Given::write(written, out)], stream)?;
    call.pad(0..2, RANK)?;
    let run: fn(&Visit) -> Outcome = if call.dtype(0) == call.dtype(1) {
        call.treat_as_bits(&[0, 1])?;
        pick!(call[0], T in BITS => same::<T>)
    } else {
        pick!(call[0], T in [f16, bf16, f32, f64, i32, i64, u8] => pick!(call[1], U in NUMBERS => cast::<T, U>))
    };
    call.run(run)
}

#[pyfunction]
fn transpose(x: Object, out: Object, stream: Option<Object>) -> PyResult<()> {
    fn run<T: Element + Item>(it: &Visit) -> Outcome {
        Ok(heddle_ops::transpose::<T, RANK>(it.stream(), &it.lend(0)?, &mut it.lend(1)?)?)
    }
    let given = [Given::read("x", x), Given::write("out", out)];
    let mut call = Call::new(x.py(), "transpose", &given, stream)?;
    call.pad(0..2, RANK)?;
    call.treat_as_bits(&[0, 1])?;
    let run = pick!(call[0], T in BITS => run::<T>);
    call.run(run)
}

#[pyfunction]
fn fill(out: Object, value: Object, stream: Option<Object>) -> PyResult<()> {
    fn bytes_of<T: Element + Scalar>(value: Object) -> PyResult<Vec<u8>> {
        let item = T::convert(Argument { function: "fill", name: "value" }, value)?;
        Ok(bytemuck::bytes_of(&item).into())
    }
    fn run<T: Element + Item>(it: &Visit, bytes: &[u8]) -> Outcome {
        let item = bytemuck::pod_read_unaligned::<T>(bytes);
        Ok(heddle_ops::fill::<T, RANK>(it.stream(), item, &mut it.lend(0)?)?)
    }
    let mut call = Call::new(out.py(), "fill", &[Given::write("out", out)], stream)?;
    call.pad(0..1, RANK)?;
    let bytes = match call.dtype(0) == Some(DataType::BOOL) {
        true => vec![value.is_truthy()?.into()],
        false => {
            pick!(call[0], T in [f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64] => bytes_of::<T>)(
                value,
            )?
        }
    };
    call.treat_as_bits(&[0])?;
    let run = pick!(call[0], T in BITS => run::<T>);
    call.run(|it| run(it, &bytes))
}

fn indexed<'py>(
    function: &'static str,
    [x, indices, out]: [Object<'_, 'py>; 3],
    stream: Option<Object>,
) -> PyResult<Call<'py>> {
    let given = [Given::read("x", x), Given::read("indices", indices), Given::write("out", out)];
    let mut call = Call::new(x.py(), function, &given, stream)?;
    call.pad(0..3, RANK).map(|()| call)
}

#[pyfunction]
fn gather<'py>(
    x: Object<'_, 'py>,
    indices: Object<'_, 'py>,
    axis: isize,
    out: Object<'_, 'py>,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Item, I: Element + Int>(it: &Visit, axis: usize) -> Outcome {
        let (x, indices): (In<T>, In<I>) = (it.lend(0)?, it.lend(1)?);
        Ok(heddle_ops::gather(it.stream(), &x, axis, &indices, &mut it.lend(2)?)?)
    }
    let mut call = indexed("gather", [x, indices, out], stream)?;
    call.treat_as_bits(&[0, 2])?;
    let run = pick!(call[0], T in BITS => pick!(call[1], I in [i32, i64] => run::<T, I>));
    call.run(|it| run(it, padded(axis)))
}

#[pyfunction]
fn scatter_add<'py>(
    x: Object<'_, 'py>,
    indices: Object<'_, 'py>,
    axis: isize,
    out: Object<'_, 'py>,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + heddle::AtomicNumber, I: Element + Int>(
        it: &Visit,
        axis: usize,
    ) -> Outcome {
        let (x, indices): (In<T>, In<I>) = (it.lend(0)?, it.lend(1)?);
        Ok(heddle_ops::scatter_add(it.stream(), &x, axis, &indices, &mut it.lend(2)?)?)
    }
    let call = indexed("scatter_add", [x, indices, out], stream)?;
    let run =
        pick!(call[0], T in [f32, f64, i32, i64] => pick!(call[1], I in [i32, i64] => run::<T, I>));
    call.run(|it| run(it, padded(axis)))
}

#[pyfunction]
fn append_to_cache(
    new: Object,
    lengths: Object,
    cache: Object,
    stream: Option<Object>,
) -> PyResult<()> {
    fn run<T: Element + Item>(it: &Visit) -> Outcome {
        let mut cache: Out<T, 4> = it.lend(2)?;
        Ok(heddle_ops::append_to_cache(it.stream(), &it.lend(0)?, &it.lend(1)?, &mut cache)?)
    }
    let given =
        [Given::read("new", new), Given::read("lengths", lengths), Given::write("cache", cache)];
    let mut call = Call::new(new.py(), "append_to_cache", &given, stream)?;
    accept_signed(&mut call, 1)?;
    call.treat_as_bits(&[0, 2])?;
    let run = pick!(call[0], T in BITS => run::<T>);
    call.run(run)
}
