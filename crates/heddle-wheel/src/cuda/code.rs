//! Compiling, linking and loading.

use std::collections::BTreeMap;
use std::path::PathBuf;

use heddle::driver::{self, CompileOptions, Context, Format, Linker, Module, ObjectCode, Program};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::device::current_device;
use super::{Slow, detached};
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: toolkit_headers, compile, link);
    module.add_class::<Code>()?;
    module.add_class::<Kernel>()
}

const FORMATS: [(&str, Format); 6] = [
    ("cubin", Format::Cubin),
    ("ptx", Format::Ptx),
    ("ltoir", Format::LtoIr),
    ("fatbin", Format::Fatbin),
    ("object", Format::Object),
    ("library", Format::Archive),
];

fn format_named(name: &str) -> PyResult<Format> {
    let unknown = || PyValueError::new_err(format!("{name:?} is no kind of code, as \"cubin\" is"));
    FORMATS.iter().find(|it| it.0 == name).map(|it| it.1).ok_or_else(unknown)
}

fn options(arch: &str, format: Format, flags: Vec<String>) -> driver::Result<CompileOptions> {
    Ok(flags
        .into_iter()
        .fold(CompileOptions::new(arch.parse()?).format(format), CompileOptions::option))
}

#[pyfunction]
fn toolkit_headers(py: Python) -> Option<PathBuf> {
    py.detach(Program::toolkit_headers).ok()
}

#[pyfunction]
fn compile(
    py: Python,
    source: &str,
    name: &str,
    expressions: Vec<String>,
    arch: &str,
    format: &str,
    flags: Vec<String>,
) -> PyResult<Code> {
    let format = format_named(format)?;
    let program =
        expressions.into_iter().fold(Program::new(source).name(name), Program::name_expression);
    detached(py, || program.compile(&options(arch, format, flags)?)).map(Code::of)
}

#[pyfunction]
fn link(
    py: Python,
    inputs: Vec<Py<Code>>,
    lto: bool,
    arch: &str,
    format: &str,
    flags: Vec<String>,
) -> PyResult<Code> {
    let format = format_named(format)?;
    let linker = inputs.iter().fold(Linker::new().lto(lto), |all, it| all.input(&it.get().code));
    detached(py, || linker.link(&options(arch, format, flags)?)).map(Code::of)
}

/// It is loaded on each device that first needs it.
#[pyclass(frozen, module = "heddle._native")]
struct Code {
    code: ObjectCode,
    modules: Slow<Mutex<Vec<Module>>>,
}

impl Code {
    fn of(code: ObjectCode) -> Self {
        Self { code, modules: Slow::new(Mutex::default()) }
    }

    fn load(&self, context: &Context) -> driver::Result<Module> {
        let mut modules = self.modules.lock();
        match modules.iter().find(|it| it.context() == context) {
            Some(module) => Ok(module.clone()),
            None => context.load(&self.code).inspect(|it| modules.push(it.clone())),
        }
    }
}

#[pymethods]
impl Code {
    #[new]
    fn new(
        py: Python,
        format: &str,
        bytes: &[u8],
        symbols: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        let format = format_named(format)?;
        // SAFETY: Python's caller vouches for the code, as for any that it launches.
        let code = detached(py, || unsafe { ObjectCode::from_bytes(format, bytes) })?;
        Ok(Self::of(
            symbols.iter().fold(code, |code, (name, symbol)| code.with_symbol(name, symbol)),
        ))
    }

    #[getter]
    fn bytes(&self) -> &[u8] {
        self.code.bytes()
    }

    #[getter]
    fn log(&self) -> &str {
        self.code.log()
    }

    fn symbol(&self, name: &str) -> String {
        self.code.symbol(name).into()
    }
}

#[pyclass(frozen, module = "heddle._native")]
pub struct Kernel {
    /// Before the code, whose drop then unloads the modules.
    loaded: Mutex<Vec<driver::Kernel>>,
    code: Py<Code>,
    name: String,
}

impl Kernel {
    pub fn on(&self, context: &Context) -> driver::Result<driver::Kernel> {
        let mut loaded = self.loaded.lock();
        match loaded.iter().find(|it| it.context() == context) {
            Some(kernel) => Ok(kernel.clone()),
            None => self
                .code
                .get()
                .load(context)?
                .kernel(&self.name)
                .inspect(|it| loaded.push(it.clone())),
        }
    }

    /// On the thread's current device.
    fn with<R: Send>(
        &self,
        py: Python,
        work: impl FnOnce(driver::Kernel) -> driver::Result<R> + Send,
    ) -> PyResult<R> {
        let device = current_device(py)?;
        detached(py, || work(self.on(&Context::new(device)?)?))
    }
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(py: Python, code: Py<Code>, name: String) -> PyResult<Self> {
        let kernel = Self { loaded: Mutex::default(), code, name };
        kernel.with(py, |_| Ok(())).map(|()| kernel)
    }

    fn parameter_count(&self, py: Python) -> PyResult<Option<usize>> {
        self.with(py, |it| Ok(it.parameter_sizes().map(<[_]>::len)))
    }

    /// In the order of Python's `KernelAttributes`.
    fn attributes(&self, py: Python) -> PyResult<[u32; 7]> {
        let it = self.with(py, |it| it.attributes())?;
        Ok([
            it.max_threads_per_block,
            it.static_shared_bytes,
            it.constant_bytes,
            it.local_bytes,
            it.registers,
            it.ptx_version,
            it.binary_version,
        ])
    }
}
