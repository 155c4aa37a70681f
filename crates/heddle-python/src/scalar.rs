//! Arguments that are passed by value.

use heddle::{bf16, f16};
use pyo3::prelude::*;

use crate::argument::Argument;

/// A type that a Python value converts to.
#[diagnostic::on_unimplemented(
    message = "a Python value cannot become a `{Self}`",
    note = "take numbers, `bool`s, and arrays or `Option`s of them in a host function, and build it there"
)]
pub trait Scalar: Sized + Send {
    fn convert(argument: Argument, value: &Bound<PyAny>) -> PyResult<Self>;
}

macro_rules! scalars {
    ($($number:ident $(from $wide:ident)?),*) => {$(
        impl Scalar for $number {
            #[inline]
            fn convert(argument: Argument, value: &Bound<PyAny>) -> PyResult<Self> {
                let converted = value.extract()$(.map(|wide: $wide| Self::from_f64(wide)))?;
                converted.map_err(|it| argument.unconverted(value.py(), stringify!($number), it))
            }
        }
    )*};
}

scalars!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64);
scalars!(f16 from f64, bf16 from f64);

impl<T: Scalar> Scalar for Option<T> {
    fn convert(argument: Argument, value: &Bound<PyAny>) -> PyResult<Self> {
        (!value.is_none()).then(|| T::convert(argument, value)).transpose()
    }
}

impl<T: Scalar, const N: usize> Scalar for [T; N] {
    fn convert(argument: Argument, value: &Bound<PyAny>) -> PyResult<Self> {
        let items = value.try_iter().map_err(|it| argument.unconverted(value.py(), "sequence", it));
        let items = items?.take(N + 1).map(|item| T::convert(argument, &item?));
        let items: Vec<_> = items.collect::<PyResult<_>>()?;
        items.try_into().map_err(|_| argument.value_error(format_args!("must have {N} items")))
    }
}
