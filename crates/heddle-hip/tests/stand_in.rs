//! The host's side of the back end, on a stand-in driver that fails on request and counts leaks.
//!
//! The driver is one for each process, so the parts run in turn in one test.

#![cfg(target_os = "linux")]

#[path = "../../heddle-vendor/tests/tour/mod.rs"]
mod tour;

use heddle_runtime::backend::{Language, Source};
use heddle_runtime::{Device, ErrorKind, Grid, Result};
use heddle_standin::Control;

fn set(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: there is only one test, so no other thread reads the environment.
    unsafe { std::env::set_var(name, value) }
}

fn open(index: &str) -> Result<Device> {
    Device::new(heddle_hip::open(index)?)
}

#[track_caller]
fn assert_refused(index: &str, kind: ErrorKind, words: &str) {
    let error = open(index).err().expect("the device opened");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

fn a_grid_past_the_runtimes_limit_is_named(device: &Device) -> Result<()> {
    let text = r#"extern "C" __global__ void idle() {}"#;
    let idle = device.compile_source(&Source { language: Language::Cuda, text, entry: "idle" })?;
    // SAFETY: it takes no arguments, and does nothing.
    let launch = |groups| unsafe {
        device.stream().launch_source(&idle, Grid::groups(groups, 1024), 0, &[])
    };
    let error = launch(1 << 22).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("4294967296 threads along x"), "{error}");
    launch(1).and_then(|()| device.sync())
}

#[test]
fn the_back_end_is_frugal_and_survives_its_driver() -> Result<()> {
    for library in ["HEDDLE_HIP_RUNTIME", "HEDDLE_HIPRTC", "HEDDLE_COMGR"] {
        set(library, heddle_standin::library_path());
    }
    set("HEDDLE_STANDIN_DEVICES", "2");
    set("HEDDLE_CACHE", env!("CARGO_TARGET_TMPDIR"));
    let (control, devices) = (Control::open(), [open("")?, open("1")?]);
    assert_eq!((&*devices[1].info().name, &*devices[1].info().target.name()), ("hip:1", "gfx942"));

    assert_refused("2", ErrorKind::Unavailable, "HIP finds 2 in all");
    assert_refused("one", ErrorKind::InvalidInput, "give an index");
    set("HEDDLE_STANDIN_CHIP", "gfx803");
    assert_refused("", ErrorKind::Unavailable, "is gfx803");
    set("HEDDLE_STANDIN_CHIP", "gfx950");
    assert_refused("", ErrorKind::Unavailable, "cannot compile for gfx950");

    a_grid_past_the_runtimes_limit_is_named(&devices[0])?;
    tour::a_warm_launch_allocates_nothing(&devices[0])?;
    tour::only_arguments_in_use_count_towards_the_limit(&devices[0].stream())?;
    tour::any_one_call_may_fail(&control, &devices)?;
    tour::a_ruined_context_keeps_saying_so(&control, &devices, "hipErrorIllegalAddress")
}
