//! A device that has no memory and runs nothing, but notes which kernels it is given.

use std::any::Any;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use heddle_ir::{Kernel, Target};
use parking_lot::Mutex;

use crate::backend::{ALIGNMENT, Address, Backend, Command, Info, Marker, Memory, Module, Queue};
use crate::backend::{Reported, Shape, Ticket};
use crate::{Device, Messages, Result};

type Log = Arc<Mutex<Vec<Arc<dyn Module>>>>;

/// The kernels that `work` launches, as they are traced for the target, each once.
pub fn dry_run(target: &Target, work: impl FnOnce(&Device) -> Result<()>) -> Result<Vec<Kernel>> {
    /// Devices are never dropped, so they are used again.
    static IDLE: Mutex<Vec<(Device, Log)>> = Mutex::new(Vec::new());
    let idle = IDLE.lock().extract_if(.., |(device, _)| device.info().target == *target).next();
    let (device, log) = idle.map_or_else(|| open(target), Ok)?;
    let outcome = work(&device.reopen());
    let modules = std::mem::take(&mut *log.lock());
    IDLE.lock().push((device, log));
    let kernel = |module: &Arc<dyn Module>| {
        Some((&**module as &dyn Any).downcast_ref::<Traced>()?.0.clone())
    };
    outcome.map(|()| modules.iter().filter_map(kernel).collect())
}

fn open(target: &Target) -> Result<(Device, Log)> {
    let (name, log) = (target.name(), Log::default());
    let description = format!("{name}, for its code alone");
    let info = Info {
        name,
        description,
        device_count: 1,
        target: target.clone(),
        memory_bytes: None,
        chip: None,
    };
    Ok((Device::new(Box::new(Dry(info, log.clone())))?, log))
}

struct Dry(Info, Log);
struct Traced(Kernel, Messages);
struct Logging(Log);
struct Nothing;

impl Backend for Dry {
    fn info(&self) -> &Info {
        &self.0
    }

    fn compile(&self, kernel: Kernel) -> Result<Arc<dyn Module>> {
        let messages = Messages::none(&kernel.name);
        Ok(Arc::new(Traced(kernel, messages)))
    }

    fn allocate(&self, _: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Nothing))
    }

    unsafe fn write(&self, _: Address, _: &[u8]) -> Result<()> {
        Ok(())
    }

    unsafe fn read(&self, _: Address, into: &mut [MaybeUninit<u8>]) -> Result<()> {
        into.fill(MaybeUninit::new(0));
        Ok(())
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Logging(self.1.clone())))
    }
}

impl Module for Traced {
    fn messages(&self) -> &Messages {
        &self.1
    }

    fn tile_grid(&self) -> Option<Shape> {
        Some(Shape::linear(1, self.0.geometry.group_threads()))
    }
}

impl Queue for Logging {
    unsafe fn submit(&self, _: Ticket, command: &Command) -> Result<()> {
        let mut log = self.0.lock();
        if let Command::Launch { module, .. } = *command
            && !log.iter().any(|known| Arc::ptr_eq(known, module))
        {
            log.push(module.clone());
        }
        Ok(())
    }

    unsafe fn write(&self, _: Address, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn mark(&self, _: bool) -> Result<Arc<dyn Marker>> {
        Ok(Arc::new(Nothing))
    }

    fn wait_for(&self, _: &Arc<dyn Marker>) -> Result<()> {
        Ok(())
    }

    fn collect(&self, _: Range<Ticket>, _: &mut Vec<Reported>) -> Result<()> {
        Ok(())
    }
}

impl Memory for Nothing {
    fn address(&self) -> Address {
        ALIGNMENT as Address
    }
}

impl Marker for Nothing {
    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn since(&self, _: &dyn Marker) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}
