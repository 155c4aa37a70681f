//! Recordings as graphs.
//!
//! A graph's parameters are fixed, so its launches cannot be tagged with a ticket. Their tags name
//! their steps instead, and all lead to the one record at which the queue points the gate.

use std::sync::Arc;

use heddle_compile::print::cuda::FAULT_RECORDS;
use heddle_runtime::Result;
use heddle_runtime::backend::{Command, Recording};

use crate::Driver;
use crate::faults::Gate;
use crate::module::{GpuModule, Outlets};
use crate::queue::send;

pub struct GpuRecording<D: Driver> {
    pub graph: D::Graph,
    /// `None` if no step can fault.
    pub gate: Option<Gate<D>>,
}

impl<D: Driver> Recording for GpuRecording<D> {}

/// The step whose launch has this tag.
pub fn step_of(tag: u64) -> usize {
    (tag / FAULT_RECORDS).saturating_sub(1) as usize
}

impl<D: Driver> GpuRecording<D> {
    /// `None` if a step can print, as the host must then wait for it, or is one that the driver
    /// cannot capture.
    ///
    /// # Safety
    /// As for [`Backend::record`](heddle_runtime::backend::Backend::record).
    pub unsafe fn new(driver: &Arc<D>, steps: &[Command]) -> Result<Option<Self>> {
        let mut modules = steps.iter().filter_map(|step| match step {
            Command::Launch { module, .. } => Some(GpuModule::<D>::of(module)),
            _ => None,
        });
        let prints = modules.clone().any(|module| module.print_stride.is_some());
        let fills = steps.iter().any(|step| matches!(step, Command::Fill { .. }));
        if prints || fills && !D::CAPTURES_FILLS {
            return Ok(None);
        }
        let gate = modules.any(GpuModule::can_fault).then(|| Gate::new(driver)).transpose()?;
        let faults = gate.as_ref().map_or(0, Gate::address);
        let graph = driver.capture(|stream| {
            steps.iter().zip(1..).try_for_each(|(step, number)| {
                let outlets = Outlets { faults, tag: number * FAULT_RECORDS, prints: 0 };
                // SAFETY: the steps run one by one, the gate is pointed at a record before they do,
                // and none prints. The rest is the caller's promise.
                unsafe { send::<D>(stream, step, outlets) }
            })
        })?;
        Ok(Some(Self { graph, gate }))
    }
}
