//! Allocations.

use heddle::driver::{self, Buffer, HostBuffer, KernelArg, PinnedMemory};
use pyo3::prelude::*;

use super::stream::Stream;
use super::{Slow, detached};

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Memory>()
}

enum Block {
    Device(Buffer<u8>),
    Pinned(HostBuffer<u8>),
    /// Its owner is Python's to keep.
    Foreign(u64),
}

/// It is freed after the launches and copies that were given it, on whichever stream.
#[pyclass(frozen, module = "heddle._native")]
pub struct Memory {
    block: Slow<Block>,
    #[pyo3(get)]
    size: usize,
    /// After the block, which is freed on it.
    _home: Option<Py<Stream>>,
}

impl Memory {
    /// Runs `work`, which uses the memory on `stream`.
    pub fn using<R>(
        &self,
        stream: &driver::Stream,
        work: impl FnOnce() -> driver::Result<R>,
    ) -> driver::Result<R> {
        fn using<R>(
            stream: &driver::Stream,
            buffer: impl KernelArg,
            work: impl FnOnce() -> R,
        ) -> driver::Result<R> {
            stream.using((buffer,), work)
        }
        // As reads, since it is for the caller to order conflicting uses, as in cuda.core.
        match &*self.block {
            Block::Device(buffer) => using(stream, buffer, work)?,
            Block::Pinned(buffer) => using(stream, buffer, work)?,
            Block::Foreign(_) => work(),
        }
    }
}

#[pymethods]
impl Memory {
    #[new]
    fn new(py: Python, size: usize, is_pinned: bool, stream: Py<Stream>) -> PyResult<Self> {
        let raw = &stream.get().raw;
        let block = detached(py, || match is_pinned {
            true => raw.alloc_in(&PinnedMemory, size).map(Block::Pinned),
            false => raw.alloc(size).map(Block::Device),
        })?;
        Ok(Self { block: Slow::new(block), size, _home: Some(stream) })
    }

    #[staticmethod]
    fn foreign(address: u64, size: usize) -> Self {
        Self { block: Slow::new(Block::Foreign(address)), size, _home: None }
    }

    #[getter]
    pub fn address(&self) -> u64 {
        match &*self.block {
            Block::Device(buffer) => buffer.as_raw(),
            Block::Pinned(buffer) => buffer.as_raw(),
            Block::Foreign(address) => *address,
        }
    }

    /// The GPU that CUDA knows the memory by.
    fn device(&self, py: Python) -> PyResult<usize> {
        detached(py, || match &*self.block {
            Block::Device(buffer) => Ok(buffer.context().device().index()),
            _ => driver::Device::holding(self.address()).map(driver::Device::index),
        })
    }

    /// Has it freed only after the work now on this stream.
    fn outlive(&self, py: Python, stream: &Stream) -> PyResult<()> {
        detached(py, || self.using(&stream.raw, || Ok(())))
    }

    fn copy_from(&self, py: Python, source: &Self, stream: &Stream) -> PyResult<()> {
        let (to, from, size, stream) = (self.address(), source.address(), self.size, &stream.raw);
        let refuse = |text: String| Err(driver::Error::InvalidInput(text));
        detached(py, || {
            if source.size != size {
                return refuse(format!("cannot copy {} bytes to a buffer of {size}", source.size));
            } else if to.abs_diff(from) < size as u64 {
                return refuse("cannot copy between buffers that overlap".into());
            }
            // SAFETY: both have this size and are apart, and `using` keeps them until the copy ends.
            let copy = || unsafe { stream.copy_raw(to, from, size) };
            self.using(stream, || source.using(stream, copy))
        })
    }

    fn fill(&self, py: Python, pattern: &[u8], stream: &Stream) -> PyResult<()> {
        let (size, each, stream) = (self.size, pattern.len(), &stream.raw);
        detached(py, || {
            if each == 0 || !size.is_multiple_of(each) {
                let text = format!("{size} bytes cannot be filled with a value of {each}");
                return Err(driver::Error::InvalidInput(text));
            }
            // SAFETY: that is all of the memory, which `using` keeps until the fill ends.
            self.using(stream, || unsafe { stream.fill_raw(self.address(), pattern, size / each) })
        })
    }
}
