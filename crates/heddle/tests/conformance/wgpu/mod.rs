//! What is particular to `wgpu`: WebGPU's traps, and sharing a device with an application.

mod bindings;
mod browser;
mod sharing;
mod uniformity;

use heddle::{Device, Result};

use crate::harness::{devices, on_devices, skip};

/// On each adapter as it is, and with only what a browser has.
#[track_caller]
fn on_each_adapter(test: impl Fn(&Device) -> Result<()>) {
    let mut adapters = devices();
    adapters.retain(|device| device.name().starts_with("wgpu") && !device.name().ends_with("core"));
    if adapters.is_empty() {
        return skip("tests of `wgpu`: there is no GPU adapter");
    }
    let core = |device: &Device| Device::open(&format!("{}:core", device.name())).unwrap();
    on_devices(adapters.iter().flat_map(|device| [device.clone(), core(device)]).collect(), test);
}

#[test]
fn the_cpu_comes_before_an_adapter_in_software() {
    on_each_adapter(|device| {
        let names = Device::names();
        let place = |name: &str| names.iter().position(|it| it == name.trim_end_matches(":core"));
        let is_software = device.description().contains("llvmpipe");
        assert!(!is_software || place("cpu").unwrap() < place(device.name()).unwrap(), "{names:?}");
        Ok(())
    });
}

#[test]
fn wrong_names_are_explained() {
    for (name, reason) in [("wgpu:fast", "try `wgpu`"), ("wgpu:99", "adapter")] {
        let error = Device::open(name).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}
