//! The kernel library, for each type that Python can ask for.
//!
//! Each type of each operation is compiled into the wheel, so what only moves items goes by their
//! size, and every rank is padded to one.

mod layers;
mod moves;
mod products;
mod random;
mod reductions;
mod sorting;

use heddle::{TensorView, TensorViewMut};
use heddle_ops::Activation;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The most axes that an array may have.
const RANK: usize = 8;

type Object<'a, 'py> = &'a Bound<'py, PyAny>;
type In<'a, T, const N: usize = RANK> = TensorView<'a, T, N>;
type Out<'a, T, const N: usize = RANK> = TensorViewMut<'a, T, N>;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    [layers::add, moves::add, products::add, random::add, reductions::add, sorting::add]
        .iter()
        .try_for_each(|add| add(module))
}

/// The value of `$choice` with `$name` as the type of one of a call's arrays.
macro_rules! pick {
    ($call:ident[$index:literal], $name:ident in REALS => $choice:expr) => {
        pick!($call[$index], $name in [heddle::f16, heddle::bf16, f32, f64] => $choice)
    };
    ($call:ident[$index:literal], $name:ident in NUMBERS => $choice:expr) => {
        pick!($call[$index], $name in [heddle::f16, heddle::bf16, f32, f64, i32, i64] => $choice)
    };
    ($call:ident[$index:literal], $name:ident in BITS => $choice:expr) => {
        pick!($call[$index], $name in [u8, u16, u32, u64] => $choice)
    };
    ($call:ident[$index:literal], $name:ident in [$($ty:ty),*] => $choice:expr) => {{
        let types = [$(<$ty as heddle_python::__private::Element>::TYPE),*];
        match types[$call.choose($index, &types)?] {
            $(<$ty as heddle_python::__private::Element>::TYPE => { type $name = $ty; $choice })*
            _ => unreachable!("it is one of them"),
        }
    }};
}
use pick;

/// Its place among the padded axes, from one that counts back from -1.
fn padded(axis: isize) -> usize {
    RANK.wrapping_add_signed(axis)
}

/// The value that an argument's text stands for.
fn one_of<T: Copy>(function: &str, name: &str, text: &str, known: &[(&str, T)]) -> PyResult<T> {
    known.iter().find(|it| it.0 == text).map(|it| it.1).ok_or_else(|| {
        let names: Vec<_> = known.iter().map(|it| it.0).collect();
        PyValueError::new_err(format!("{function}: `{name}` is {text:?}, not one of {names:?}"))
    })
}

fn activation(function: &str, name: Option<&str>) -> PyResult<Activation> {
    use Activation::*;
    let known = [("relu", Relu), ("gelu", Gelu), ("gelu_tanh", GeluTanh), ("silu", Silu)];
    name.map_or(Ok(Identity), |name| one_of(function, "activation", name, &known))
}

/// Lets an `int32` array pass for the `uint32` one that a kernel takes, which PyTorch hardly has.
fn accept_signed(call: &mut heddle_python::__private::Call, index: usize) -> PyResult<()> {
    use heddle_python::__private::Element;
    call.choose(index, &[i32::TYPE, u32::TYPE])?;
    call.treat_as_bits(&[index])
}
