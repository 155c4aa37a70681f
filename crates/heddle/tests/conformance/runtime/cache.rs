//! The disk cache under processes that die, and in folders that take nothing.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use heddle::{Device, Result};

use super::kernels;

const IS_CHILD: &str = "HEDDLE_TEST_CACHE_CHILD";
const TEST: &str = "runtime::cache::kernels_run_whatever_becomes_of_the_cache";

/// Runs a kernel in a process of its own, after some shell commands.
fn run(cache: &Path, prelude: &str) -> Output {
    let mut child = Command::new("sh");
    child.args(["-c", &format!("ulimit -c 0; {prelude} exec \"$@\""), "sh"]);
    child.arg(env::current_exe().unwrap()).args(["--exact", TEST]);
    child.env(IS_CHILD, "1").env("HEDDLE_CACHE", cache).output().unwrap()
}

#[track_caller]
fn assert_runs(cache: &Path, prelude: &str) {
    let text = String::from_utf8(run(cache, prelude).stdout).unwrap();
    assert!(text.contains("1 passed"), "{text}");
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(cache).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "kernel")).collect()
}

#[test]
fn kernels_run_whatever_becomes_of_the_cache() -> Result<()> {
    if env::var_os(IS_CHILD).is_some() {
        let device = Device::open("cpu")?;
        let (x, mut y) = (device.upload(&[1, 2])?, device.upload(&[10, 20])?);
        kernels::add(&device, &x, &mut y)?;
        assert_eq!(y.to_vec()?, [11, 22]);
        return Ok(());
    }
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path();
    assert_runs(cache, "");
    let [entry] = &entries(cache)[..] else { panic!("expected one entry") };
    // The entry is the largest file that a process writes, and this limit falls within it.
    let limit = format!("ulimit -f {};", fs::metadata(entry).unwrap().len() / 512 - 1);
    fs::remove_file(entry).unwrap();

    assert!(run(cache, &limit).status.signal().is_some(), "the limit should kill it");
    // With the signal ignored, the write fails as on a full disk.
    assert_runs(cache, &format!("trap '' XFSZ; {limit}"));
    assert!(entries(cache).is_empty());
    assert_runs(cache, "");
    assert_eq!(entries(cache), std::slice::from_ref(entry));

    // No folder can be made within a file, even by root.
    assert_runs(&entry.join("cache"), "");
    let read_only = cache.join("read-only");
    fs::create_dir(&read_only).unwrap();
    fs::set_permissions(&read_only, fs::Permissions::from_mode(0o555)).unwrap();
    assert_runs(&read_only, "");
    Ok(())
}
