//! Opening one AMD device.

use std::ffi::c_int;

use heddle_ir::{Family, Target};
use heddle_runtime::backend::{Backend, Chip, Info};
use heddle_runtime::{Result, shipped};

use crate::compiler::Compiler;
use crate::driver::Hip;
use crate::library::unavailable;
use crate::objects::Device;
use crate::sys::runtime::runtime;
use crate::sys::{out, text_in};

/// How many GPUs the HIP runtime sees. With none, it gives an error.
pub fn device_count() -> Result<usize> {
    let hip = runtime()?;
    // SAFETY: the call writes one number.
    let count = out(|count| unsafe { hip.hipGetDeviceCount(count) });
    Ok(count.map_err(|error| unavailable(format!("HIP finds no GPU: {error}")))? as usize)
}

/// Opens the device whose index is `options`, or the first.
pub fn open(options: &str) -> Result<Box<dyn Backend>> {
    let index = heddle_vendor::device_index("hip", options)?;
    let (name, device_count) = (format!("hip:{index}"), device_count()?);
    if index >= device_count {
        return Err(unavailable(format!("there is no `{name}`: HIP finds {device_count} in all")));
    }
    let device @ Device { hip, index } = Device { hip: runtime()?, index: index as c_int };
    // SAFETY: the call fills one such struct.
    let properties = out(|all| unsafe { hip.hipGetDevicePropertiesR0600(all, index) });
    // SAFETY: the call writes one number.
    let version = out(|version| unsafe { hip.hipRuntimeGetVersion(version) });
    let (properties, version) = (properties.map_err(unavailable)?, version.map_err(unavailable)?);

    // Its modes follow the chip's name, as in `gfx90a:sramecc+:xnack-`.
    let (chip, lanes) = (text_in(&properties.gcnArchName), properties.warpSize as u32);
    let target = Target::from_name(chip.split(':').next().unwrap_or_default())
        .filter(|it| matches!(it.family, Family::Amd { .. }) && it.subgroup_size == lanes)
        .ok_or_else(|| {
            unavailable(format!(
                "`{name}` is {chip}, with waves of {lanes}; Heddle needs gfx9 with waves of 64, or \
                 gfx10 to gfx12 with waves of 32"
            ))
        })?;
    let compiler = match Compiler::new(&target) {
        Err(error) if !shipped::has_target(&target.name()) => return Err(error),
        found => found,
    };

    let (major, minor, patch) = (version / 10_000_000, version / 100_000 % 100, version % 100_000);
    let release = format!("HIP {major}.{minor}.{patch}");
    let model = format!("{} ({})", text_in(&properties.name), target.name());
    let last_cache_bytes = properties.l2CacheSize as usize;
    let info = Info {
        name,
        description: format!("{model}, {release}"),
        chip: Some(Chip { model, driver: release.clone(), last_cache_bytes }),
        device_count,
        target,
        memory_bytes: Some(properties.totalGlobalMem as u64),
    };
    let multiprocessors = properties.multiProcessorCount as u32;
    Ok(heddle_vendor::backend(Hip { device, compiler, release, multiprocessors }, info))
}
