//! The CUDA array interface, and NumPy's, on which that is modelled.

use heddle::driver;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::argument::Argument;
use crate::array::{Array, Axes, Owner, Place, dense_strides};
use crate::data_type::DataType;

/// `None` if it has neither. `consumer` is as for [`Array::import`].
pub fn import(
    argument: Argument,
    object: &Bound<PyAny>,
    consumer: &mut dyn FnMut(Option<usize>) -> isize,
) -> PyResult<Option<Array>> {
    let py = object.py();
    let ask = |name| object.getattr_opt(name).map_err(|error| argument.refused(py, error));
    let (fields, is_cuda) = match ask("__cuda_array_interface__")? {
        Some(fields) => (fields, true),
        None if let Some(fields) = ask("__array_interface__")? => (fields, false),
        None => return Ok(None),
    };
    let Fields { shape, typestr, address, is_read_only, strides, has_mask, home } =
        Fields::of(&fields).map_err(|error| {
            argument.value_error(format_args!("has a malformed array interface: {error}"))
        })?;
    if has_mask {
        return Err(argument.value_error("has a mask, which a kernel would not heed"));
    } else if home == Some(0) {
        return Err(argument.value_error("names stream 0, which the interface forbids"));
    }

    // The interface has no letter for bfloat16 and the floats of 8 bits, and gives only their size.
    let by_name = || {
        let name = object.getattr("dtype").ok()?.to_string();
        let dtype = DataType::named(name.rsplit('.').next()?)?;
        (typestr.get(1..)? == format!("V{}", dtype.bytes()?)).then_some(dtype)
    };
    let known = DataType::from_typestr(&typestr).or_else(by_name);
    let Some((dtype, size)) = known.and_then(|it| Some((it, it.bytes()? as isize))) else {
        return Err(argument.type_error(format_args!("has items of the type {typestr:?}")));
    };
    let strides = match strides {
        None => dense_strides(&shape),
        Some(bytes) if bytes.len() == shape.len() && bytes.iter().all(|it| it % size == 0) => {
            bytes.iter().map(|bytes| bytes / size).collect()
        }
        Some(_) => return Err(argument.value_error("has strides that do not fit its items")),
    };

    let mut place = Place::Host;
    if is_cuda {
        let device = py.detach(|| match address {
            0 => driver::Device::current().map(|it| it.map_or(0, driver::Device::index)),
            _ => driver::Device::holding(address).map(driver::Device::index),
        });
        let no_device = |error| argument.value_error(format_args!("is on no GPU: {error}"));
        place = Place::Cuda(device.map_err(no_device)?);
        consumer(home);
    }
    let (owner, is_safe_at_home) = (Owner::Object(object.clone().unbind()), false);
    Ok(Some(Array {
        address,
        dtype,
        shape,
        strides,
        place,
        is_read_only,
        home,
        is_safe_at_home,
        owner,
    }))
}

struct Fields {
    shape: Axes<usize>,
    typestr: String,
    address: u64,
    is_read_only: bool,
    /// In bytes.
    strides: Option<Vec<isize>>,
    has_mask: bool,
    home: Option<usize>,
}

impl Fields {
    fn of(fields: &Bound<PyAny>) -> PyResult<Self> {
        let dict = fields.cast::<PyDict>()?;
        let optional = |name| PyResult::Ok(dict.get_item(name)?.filter(|it| !it.is_none()));
        let (address, read_only): (_, Bound<PyAny>) = fields.get_item("data")?.extract()?;
        Ok(Self {
            shape: fields.get_item("shape")?.extract::<Vec<usize>>()?.into(),
            typestr: fields.get_item("typestr")?.extract()?,
            address,
            is_read_only: read_only.is_truthy()?,
            strides: optional("strides")?.map(|it| it.extract()).transpose()?,
            has_mask: optional("mask")?.is_some(),
            home: optional("stream")?.map(|it| it.extract()).transpose()?,
        })
    }
}
