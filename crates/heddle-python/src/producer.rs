//! What the protocols do not tell of an array's library: its current stream, and its caveats.

use parking_lot::Mutex;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::argument::Argument;
use crate::dlpack::Exchange;

/// So many types are remembered. A program may make any number.
const MAX_KNOWN: usize = 64;

static KNOWN: Mutex<Vec<(Py<PyType>, Producer)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Producer {
    pub library: Library,
    pub exchange: Option<&'static Exchange>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Library {
    NumPy,
    /// NumPy's with a mask, which its capsules leave out.
    Masked,
    Torch,
    CuPy,
    /// Its arrays never change, though its capsules may not say so.
    Immutable,
    Other,
}

impl Producer {
    pub fn of(object: &Bound<PyAny>) -> Self {
        let class = object.get_type();
        if let Some((_, known)) = KNOWN.lock().iter().find(|(known, _)| known.is(&class)) {
            return *known;
        }
        let library = class.mro().iter().find_map(|base| library_of(&base));
        let found =
            Self { library: library.unwrap_or(Library::Other), exchange: Exchange::of(&class) };
        let mut known = KNOWN.lock();
        if known.len() < MAX_KNOWN {
            known.push((class.unbind(), found));
        }
        found
    }

    /// The stream on which the array's next use would be, if its library says.
    pub fn current_stream(self, array: &Bound<PyAny>, device: usize) -> PyResult<Option<usize>> {
        let py = array.py();
        let current = |module, function, field| {
            py.import(module)?.call_method1(function, (device,))?.getattr(field)?.extract()
        };
        match (self.exchange, self.library) {
            (Some(exchange), _) => exchange.current_stream(py, device).map(Some),
            (_, Library::Torch) => current("torch.cuda", "current_stream", "cuda_stream"),
            (_, Library::CuPy) => current("cupy.cuda", "get_current_stream", "ptr"),
            (_, Library::Immutable | Library::NumPy | Library::Masked) => Ok(None),
            (_, Library::Other) => {
                // It may have none for a type that only DLPack can name.
                let interface = array.getattr(intern!(py, "__cuda_array_interface__"));
                let stream = interface.and_then(|it| it.get_item(intern!(py, "stream")));
                stream.map_or(Ok(None), |stream| stream.extract())
            }
        }
    }
}

fn library_of(class: &Bound<PyAny>) -> Option<Library> {
    let module: String = class.getattr("__module__").ok()?.extract().ok()?;
    let name: String = class.getattr("__name__").ok()?.extract().ok()?;
    match (module.split('.').next()?, &*name) {
        ("numpy", "ndarray") => Some(Library::NumPy),
        ("numpy", "MaskedArray") => Some(Library::Masked),
        ("torch", "Tensor") => Some(Library::Torch),
        ("cupy", "ndarray") => Some(Library::CuPy),
        ("jax" | "jaxlib" | "tensorflow", _) => Some(Library::Immutable),
        _ => None,
    }
}

/// A PyTorch tensor that means no more than its memory holds.
pub fn plain_tensor<'py>(
    argument: Argument,
    tensor: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = tensor.py();
    if tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
        return Err(argument.value_error("is negated lazily: pass its `resolve_neg()`"));
    }
    if !tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
        return Ok(tensor.clone());
    }
    if py.import(intern!(py, "torch"))?.call_method0(intern!(py, "is_grad_enabled"))?.is_truthy()? {
        return Err(argument.value_error(
            "requires a gradient, which it would not get: pass its `detach()`, or register the \
             function as a PyTorch operator",
        ));
    }
    tensor.call_method0(intern!(py, "detach"))
}
