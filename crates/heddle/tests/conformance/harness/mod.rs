//! Runs a test on each device, and compares what it gets.

mod agree;
mod faults;
mod operations;

use std::fmt::Debug;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use heddle::{Buffer, Device, ErrorKind, Pod, Result};
use heddle_ir::Family;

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
    devices.retain(|device| !passes(device, device.name(), || test(device)));
    let failed: Vec<_> = devices.iter().map(Device::name).collect();
    assert!(failed.is_empty(), "failed on {}", failed.join(", "));
}

/// An adapter may refuse, by name, a test that needs what it lacks.
pub fn passes(device: &Device, name: &str, test: impl FnOnce() -> Result<()>) -> bool {
    println!("on {name}");
    let failure = match catch_unwind(AssertUnwindSafe(|| test().and_then(|()| device.sync()))) {
        Ok(Ok(())) => return true,
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic.downcast::<String>().map(|text| *text).unwrap_or_default(),
    };
    println!("{failure}");
    let Family::WebGpu(has) = device.__runtime().info().target.family else { return false };
    let limits = device.limits();
    let lacks = [
        (!has.f64, "`f64` is not available", "`f64`"),
        (!has.atomic64, "64 bits is not available", "atomics of 64 bits"),
        (!has.fences, "`Relaxed`, is not available", "fences"),
        (limits.group_threads < 1024, "threads is over the limit", "groups of 1024"),
        (
            limits.shared_bytes < 32 << 10,
            "shared memory, and the device's limit",
            "32 KiB of shared memory",
        ),
    ];
    let lack =
        lacks.into_iter().find(|&(is_lacking, words, _)| is_lacking && failure.contains(words));
    lack.inspect(|(.., what)| {
        skip(&format!("on a WebGPU adapter without {what}, the tests that need that"))
    })
    .is_some()
}

/// Says so past the capture of a test's output, for `cargo xtask test` to list.
pub fn skip(why: &str) {
    std::io::stdout().write_all(format!("skipped: {why}\n").as_bytes()).unwrap();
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
