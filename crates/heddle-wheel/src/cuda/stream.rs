//! Streams and events.

use heddle::driver::raw::Ownership;
use heddle::driver::{self, Context, EventOptions, StreamOptions};
use heddle_python::__private::{Argument, LEGACY_STREAM, stream_handle};
use pyo3::prelude::*;

use super::detached;
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: order_streams);
    module.add_class::<Stream>()?;
    module.add_class::<Event>()
}

/// # Safety
/// The handle is that of a stream of this device, which outlives the result's uses.
unsafe fn borrow(device: usize, handle: usize) -> driver::Result<driver::Stream> {
    let handle = std::ptr::with_exposed_provenance_mut(handle);
    // SAFETY: the caller's promise.
    Ok(unsafe { driver::Stream::from_raw(&Context::new(device)?, handle, Ownership::Borrowed) })
}

/// Makes the stream `second` wait for the work now on `first`.
#[pyfunction]
pub fn order_streams(py: Python, device: usize, first: usize, second: usize) -> PyResult<()> {
    if first.max(LEGACY_STREAM) == second.max(LEGACY_STREAM) {
        return Ok(());
    }
    // SAFETY: the protocols that pass handles as numbers make the caller vouch for them.
    detached(py, || unsafe { borrow(device, second)?.wait_for(&borrow(device, first)?) })
}

#[pyclass(frozen, module = "heddle._native")]
pub struct Stream {
    pub raw: driver::Stream,
    /// The object that it was borrowed from.
    _owner: Option<Py<PyAny>>,
}

#[pymethods]
impl Stream {
    #[new]
    fn new(py: Python, device: usize, priority: i32, blocking: bool) -> PyResult<Self> {
        let options = StreamOptions::new().priority(priority).blocking(blocking);
        Ok(Self {
            raw: detached(py, || Context::new(device)?.new_stream_with(options))?,
            _owner: None,
        })
    }

    #[staticmethod]
    pub fn borrow(function: &str, device: usize, stream: &Bound<PyAny>) -> PyResult<Self> {
        let handle = stream_handle(Argument { function, name: "stream" }, stream)?;
        // SAFETY: the object keeps its stream. For a bare number, Python's caller vouches.
        let raw = detached(stream.py(), || unsafe { borrow(device, handle) })?;
        Ok(Self { raw, _owner: Some(stream.clone().unbind()) })
    }

    #[getter]
    fn handle(&self) -> usize {
        self.raw.as_raw().expose_provenance()
    }

    #[getter]
    fn device(&self) -> usize {
        self.raw.context().device().index()
    }

    fn priority(&self, py: Python) -> PyResult<i32> {
        detached(py, || self.raw.priority())
    }

    fn sync(&self, py: Python) -> PyResult<()> {
        detached(py, || self.raw.sync())
    }

    fn record(&self, py: Python, event: &Event) -> PyResult<()> {
        detached(py, || event.0.record(&self.raw))
    }

    fn wait(&self, py: Python, event: &Event) -> PyResult<()> {
        detached(py, || self.raw.wait(&event.0))
    }

    fn wait_for(&self, py: Python, other: &Self) -> PyResult<()> {
        detached(py, || self.raw.wait_for(&other.raw))
    }
}

#[pyclass(frozen, module = "heddle._native")]
struct Event(driver::Event);

#[pymethods]
impl Event {
    #[new]
    fn new(py: Python, device: usize, timing: bool, blocking_sync: bool) -> PyResult<Self> {
        let options = EventOptions::new().timing(timing).blocking_sync(blocking_sync);
        detached(py, || Context::new(device)?.new_event_with(options)).map(Self)
    }

    #[getter]
    fn handle(&self) -> usize {
        self.0.as_raw().expose_provenance()
    }

    #[getter]
    fn device(&self) -> usize {
        self.0.context().device().index()
    }

    fn sync(&self, py: Python) -> PyResult<()> {
        detached(py, || self.0.sync())
    }

    fn is_done(&self, py: Python) -> PyResult<bool> {
        detached(py, || self.0.is_done())
    }

    /// Negative if `start` came later.
    fn seconds_since(&self, py: Python, start: &Self) -> PyResult<f64> {
        let forward = |from: &Self, to: &Self| to.0.since(&from.0).map(|it| it.as_secs_f64());
        detached(py, || Ok(forward(start, self)? - forward(self, start)?))
    }
}
