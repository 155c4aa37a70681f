//! Devices, by their indices.

use heddle::driver::{Context, Device};
use pyo3::prelude::*;

use super::detached;
use crate::functions;

pub fn add(module: &Bound<PyModule>) -> PyResult<()> {
    functions!(module: device_count, current_device, set_current_device, device_identity);
    functions!(module: device_attribute, can_access_peer, sync_device);
    Ok(())
}

/// That of the thread's context, or the first.
#[pyfunction]
pub fn current_device(py: Python) -> PyResult<usize> {
    detached(py, || Ok(Device::current()?.map_or(0, Device::index)))
}

#[pyfunction]
fn device_count(py: Python) -> PyResult<usize> {
    detached(py, Device::count)
}

#[pyfunction]
fn set_current_device(py: Python, index: usize) -> PyResult<()> {
    detached(py, || Context::new(index)?.set_current())
}

/// Its name, UUID and PCI address.
#[pyfunction]
fn device_identity(py: Python, index: usize) -> PyResult<(String, String, String)> {
    detached(py, || {
        let device = Device::get(index)?;
        Ok((device.name()?, device.uuid()?.to_string(), device.pci_bus_id()?))
    })
}

#[pyfunction]
fn device_attribute(py: Python, index: usize, attribute: u32) -> PyResult<i32> {
    detached(py, || Device::get(index)?.attribute(attribute))
}

#[pyfunction]
fn can_access_peer(py: Python, index: usize, peer: usize) -> PyResult<bool> {
    detached(py, || Device::get(index)?.can_access_peer(Device::get(peer)?))
}

#[pyfunction]
fn sync_device(py: Python, index: usize) -> PyResult<()> {
    detached(py, || Context::new(index)?.sync())
}
