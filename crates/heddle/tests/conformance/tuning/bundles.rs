//! What belongs to a whole process: bundles, the environment, and an installed tuner.

use std::process::Command;
use std::{env, thread};

use heddle::prelude::*;
use heddle::tuning::{Bundle, Origin, last_choice};
use heddle::{ErrorKind, Result};
use heddle_tune::Database;

use super::{SLOW, has_times, incremented};
use crate::harness::{devices, on_devices};

const ROLE: &str = "HEDDLE_TEST_ROLE";

/// Runs `work` in a process of its own, in which this test is given the role.
fn in_child(test: &str, role: &str, settings: &[(&str, &str)]) {
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([test, "--nocapture"]).env(ROLE, role).envs(settings.iter().copied());
    let output = child.output().unwrap();
    let text = [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(text[0].contains("1 passed"), "as {role}:\n{}", text.concat());
}

fn make(path: &str) -> Result<()> {
    let device = &Device::best()?;
    let launch =
        || incremented(device, 32).map(|_| std::ptr::from_ref(last_choice().unwrap()).addr());
    let [first, second] =
        thread::scope(|scope| [0; 2].map(|_| scope.spawn(launch)).map(|it| it.join().unwrap()));
    assert_eq!(first?, second?);
    if has_times(device) {
        // Two threads met one cold key, and there was one search: two trials, and their finals.
        let database = Database::open(env::var("HEDDLE_TUNE_DB").unwrap()).unwrap();
        assert_eq!(database.trials(&database.keys(None).unwrap()[0]).unwrap().len(), 4);
    }
    Bundle::capture().save(path)
}

fn ship(path: &str) -> Result<()> {
    // Its compiler is part of the driver.
    let can_compile = env::var("HEDDLE_DEVICE").is_ok_and(|name| name.starts_with("wgpu"));
    assert!(can_compile || Device::best().unwrap_err().kind() == ErrorKind::Unavailable);
    // SAFETY: this test made it.
    unsafe { Bundle::open(path)?.install() };
    let device = &Device::best()?;
    let expected = if has_times(device) { (Origin::Exact, 0) } else { (Origin::Default, SLOW) };
    assert_eq!(incremented(device, 32)?, expected);
    assert_eq!(last_choice().unwrap().trials(), []);
    assert_eq!(incremented(device, 5000)?.1, expected.1);

    let mut x = device.zeros(1)?;
    let other = super::increment::pin().rounds(5).launch(device, Grid::threads(1), &mut x);
    if can_compile {
        return other;
    }
    let error = other.unwrap_err();
    assert!(error.to_string().contains("no bundle holds this kernel, and "), "{error}");
    Ok(())
}

#[test]
fn a_bundle_starts_with_no_search_and_no_compiler() -> Result<()> {
    match env::var(ROLE).as_deref().map(|role| role.split_at(4)) {
        Ok(("make", path)) => return make(path),
        Ok((_, path)) => return ship(path),
        Err(_) => {}
    }
    let mut compiling = devices();
    compiling.retain(|device| !device.name().starts_with("check"));
    compiling.extend(compiling.is_empty().then(|| Device::open("cpu")).transpose()?);
    on_devices(compiling, |device| {
        let (folder, test) = (tempfile::tempdir().unwrap(), "a_bundle_starts_with_no_search");
        let [bundle, first, second, absent] = ["bundle", "first.db", "second.db", "absent"]
            .map(|it| folder.path().join(it).display().to_string());
        let mode = if has_times(device) { "first-use" } else { "off" };
        let common = [
            ("HEDDLE_DEVICE", device.name()),
            ("HEDDLE_TUNE", mode),
            ("HEDDLE_TUNE_SECONDS", "600"),
        ];
        in_child(
            test,
            &format!("make{bundle}"),
            &[&common[..], &[("HEDDLE_TUNE_DB", &first)]].concat(),
        );
        let bare = [
            ("HEDDLE_TUNE_DB", &*second),
            ("CC", &absent),
            ("HEDDLE_NVRTC", &absent),
            ("HEDDLE_HIPRTC", &absent),
            ("HEDDLE_CACHE", "off"),
        ];
        in_child(test, &format!("ship{bundle}"), &[&common[..], &bare].concat());
        Ok(())
    });
    Ok(())
}

#[test]
fn an_unknown_mode_is_named() -> Result<()> {
    if env::var_os(ROLE).is_none() {
        in_child("an_unknown_mode_is_named", "child", &[("HEDDLE_TUNE", "fast")]);
        return Ok(());
    }
    let error = incremented(&Device::open("check")?, 1).unwrap_err().to_string();
    assert!(error.starts_with("HEDDLE_TUNE: \"fast\" is none of off, stored"), "{error}");
    Ok(())
}

/// Each release must open the files of all earlier ones.
const FORMAT_1: &[u8] = include_bytes!("format-1.bundle");

#[test]
fn a_bundle_of_format_1_opens_whole() -> Result<()> {
    let bundle = Bundle::from_bytes(FORMAT_1)?;
    assert_eq!(format!("{bundle:?}"), "Bundle(avx2: 1 winners, 2 kernels)");
    let mut merged = bundle.clone();
    merged.merge(Bundle::from_bytes(&bundle.to_bytes())?);
    assert_eq!(merged, bundle);
    Ok(())
}

#[test]
fn any_damage_to_a_bundle_is_refused() {
    for place in 0..FORMAT_1.len() {
        let mut flipped = FORMAT_1.to_vec();
        flipped[place] ^= 2;
        assert!(
            Bundle::from_bytes(&flipped).is_err()
                && Bundle::from_bytes(&FORMAT_1[..place]).is_err()
        );
    }
    let newer = [&FORMAT_1[..14], &[2], &FORMAT_1[15..]].concat();
    assert!(Bundle::from_bytes(&newer).unwrap_err().to_string().contains("has format 2"));
}
