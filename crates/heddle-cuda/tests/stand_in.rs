//! The host's side of the back end, on a stand-in driver that fails on request and counts leaks.
//!
//! The driver is one for each process, so the parts run in turn in one test.

#![cfg(target_os = "linux")]

#[path = "../../heddle-vendor/tests/tour/mod.rs"]
mod tour;

use heddle_runtime::{Device, ErrorKind, Result};
use heddle_standin::Control;

#[test]
fn the_back_end_is_frugal_and_survives_its_driver() -> Result<()> {
    let (library, cache) = (heddle_standin::library_path(), env!("CARGO_TARGET_TMPDIR"));
    // SAFETY: this is the only test, so no other thread reads the environment.
    unsafe {
        std::env::set_var("HEDDLE_CUDA_DRIVER", &library);
        std::env::set_var("HEDDLE_NVRTC", &library);
        std::env::set_var("HEDDLE_STANDIN_DEVICES", "2");
        std::env::set_var("HEDDLE_CACHE", cache);
    }
    let open = |index| Device::new(heddle_cuda::open(index)?);
    let (control, devices) = (Control::open(), [open("")?, open("1")?]);
    assert_eq!(open("2").err().unwrap().kind(), ErrorKind::Unavailable);
    assert_eq!(open("one").err().unwrap().kind(), ErrorKind::InvalidInput);

    tour::a_warm_launch_allocates_nothing(&devices[0])?;
    tour::only_arguments_in_use_count_towards_the_limit(&devices[0].stream())?;
    tour::any_one_call_may_fail(&control, &devices)?;
    tour::a_ruined_context_keeps_saying_so(&control, &devices, "ILLEGAL_ADDRESS")
}
