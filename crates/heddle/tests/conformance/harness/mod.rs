//! Runs a test on each device, and compares what it gets.

mod agree;
mod faults;
mod operations;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use heddle::{Buffer, Device, ErrorKind, Pod, Result};

pub(crate) use self::agree::{CONSTANTS, Cases, Outcome, agree};
pub(crate) use self::faults::{assert_fault, assert_refused, compare_faults, faults};
pub(crate) use self::operations::{Flush, Operations, compare_operations, operations};

pub fn devices() -> Vec<Device> {
    if let Ok(names) = std::env::var("HEDDLE_TEST_DEVICES") {
        return names.split(',').map(|name| Device::open(name).unwrap()).collect();
    }
    let open = |name: &String| match Device::open(name) {
        // `cargo xtask test` names what a machine lacks.
        Err(error) if error.kind() == ErrorKind::Unavailable => None,
        opened => Some(opened.unwrap()),
    };
    Device::names().iter().filter_map(open).collect()
}

#[track_caller]
pub fn on_each_device(test: impl Fn(&Device) -> Result<()>) {
    on_devices(devices(), test);
}

/// Goes on after a failure, since the devices that fail tell which part is at fault.
#[track_caller]
pub fn on_devices(mut devices: Vec<Device>, test: impl Fn(&Device) -> Result<()>) {
    assert!(!devices.is_empty(), "there is no device");
    devices.retain(|device| {
        println!("on {}", device.name());
        let run = || test(device).and_then(|()| device.sync());
        !matches!(
            catch_unwind(AssertUnwindSafe(|| run().inspect_err(|e| println!("{e}")))),
            Ok(Ok(()))
        )
    });
    let failed: Vec<_> = devices.iter().map(Device::name).collect();
    assert!(failed.is_empty(), "failed on {}", failed.join(", "));
}

pub fn is_checker(device: &Device) -> bool {
    device.name().starts_with("check")
}

/// WebGPU lets any operation on floats take a subnormal for zero.
pub fn flushes_subnormals(device: &Device) -> bool {
    device.name().starts_with("wgpu")
}

/// What a launch leaves in a new buffer of zeros.
pub fn output<T: Pod>(
    device: &Device,
    len: usize,
    launch: impl FnOnce(&mut Buffer<T>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut buffer = device.zeros(len)?;
    launch(&mut buffer)?;
    buffer.to_vec()
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len(), "the lengths differ");
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert_eq!(got, expected, "at {index}");
    }
}
