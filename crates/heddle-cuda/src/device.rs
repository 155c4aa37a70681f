//! Opening one NVIDIA device.

use heddle_driver::{Arch, Context, Device, Library};
use heddle_ir::Target;
use heddle_runtime::backend::{Backend, Chip, Info};
use heddle_runtime::{Result, shipped};

use crate::Compiler;
use crate::driver::Cuda;
use crate::error::unavailable;

/// Before this, a subgroup's lanes could not wait for each other.
const OLDEST: Arch = Arch::new(7, 0);

/// Opens the device whose index is `options`, or the first.
pub fn open(options: &str) -> Result<Box<dyn Backend>> {
    let index = heddle_vendor::device_index("cuda", options)?;
    let device = Device::get(index).map_err(unavailable)?;
    let arch = device.arch().map_err(unavailable)?;
    if arch < OLDEST {
        return Err(unavailable(format!(
            "`cuda:{index}` is {arch}; Heddle needs {OLDEST} or later"
        )));
    }
    // Before the context, which is slow to start and takes memory.
    let target = Target::cuda(arch.major() * 10 + arch.minor(), arch.specific() != arch);
    let compiler = match Compiler::new(arch.specific()) {
        Err(error) if !shipped::has_target(&target.name()) => return Err(error),
        found => found,
    };
    let context = device.context().map_err(unavailable)?;
    let info = describe(&context, target).map_err(unavailable)?;
    let max_param_bytes = max_param_bytes().map_err(unavailable)?;
    Ok(heddle_vendor::backend(Cuda { context, compiler, max_param_bytes }, info))
}

/// CUDA 12.1 raised it. Both the compiler and the driver must know that.
fn max_param_bytes() -> heddle_driver::Result<u32> {
    let mut versions = [Library::Driver.version()?].into_iter().chain(Library::Nvrtc.version());
    Ok(if versions.all(|it| (it.major, it.minor) >= (12, 1)) { 32_764 } else { 4096 })
}

fn describe(context: &Context, mut target: Target) -> heddle_driver::Result<Info> {
    let (device, properties) = (context.device(), context.properties());
    target.limits.shared_bytes = properties.max_shared_memory_per_block_optin;
    let nvrtc = Library::Nvrtc.version().map_or("no NVRTC".into(), |it| format!("NVRTC {it}"));
    let driver = format!("driver for CUDA {}, {nvrtc}", Library::Driver.version()?);
    let model = format!("{} ({})", device.name()?, device.arch()?);
    Ok(Info {
        name: format!("cuda:{}", device.index()),
        description: format!("{model}, {driver}"),
        chip: Some(Chip { model, driver, last_cache_bytes: properties.l2_cache_size as usize }),
        device_count: Device::count()?,
        target,
        memory_bytes: Some(device.total_memory()? as u64),
    })
}
