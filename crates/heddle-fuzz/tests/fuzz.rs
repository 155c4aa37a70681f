//! A short run on each device, and the cases that have failed in the past.

use std::fs;
use std::path::Path;
use std::process::Command;

fn fuzzer(device: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_heddle-fuzz"));
    command.args(["--device", device, "--shrink=0"]);
    command
}

/// Runs so many random programs, and then every finding.
fn agrees(command: impl Fn() -> Command, count: usize) {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/findings"));
    let findings: Vec<_> = folder.unwrap().map(|entry| entry.unwrap().path()).collect();
    let random = command().arg(format!("--count={count}")).output();
    for (output, count) in [(random, count), (command().args(&findings).output(), findings.len())] {
        let output = output.unwrap();
        let text = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{}", text.concat());
        assert!(text[0].starts_with(&format!("{count} programs")), "{}", text[0]);
    }
}

#[test]
fn passes_keep_the_meaning() {
    agrees(|| fuzzer("passes"), 60);
}

#[cfg(target_os = "linux")]
#[test]
fn cuda_on_the_stand_in_agrees() {
    let library = heddle_standin::library_path();
    let command = || {
        let mut command = fuzzer("cuda");
        command.env("HEDDLE_CUDA_DRIVER", &library).env("HEDDLE_NVRTC", &library);
        command
    };
    agrees(command, 30);
}

#[cfg(target_os = "linux")]
#[test]
fn hip_on_the_stand_in_agrees() {
    let library = heddle_standin::library_path();
    let command = || {
        let mut command = fuzzer("hip");
        command
            .envs(["HEDDLE_HIP_RUNTIME", "HEDDLE_HIPRTC", "HEDDLE_COMGR"].map(|it| (it, &library)));
        command
    };
    agrees(command, 30);
}

#[test]
fn the_cpu_agrees() {
    agrees(|| fuzzer("cpu"), 40);
}

#[test]
fn the_cpu_agrees_with_narrower_vectors() {
    let narrower = if cfg!(target_arch = "x86_64") { "cpu:avx2" } else { "cpu:neon" };
    agrees(|| fuzzer(narrower), 20);
    agrees(|| fuzzer("cpu:baseline"), 10);
}
