//! rustc's CPU time: for a clean release build of the README's first program, and for a long kernel.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::Bench;
use crate::peers::Missing;
use crate::report::Row;
use crate::timing::Figures;

/// The user and system time of the child processes that have ended.
#[cfg(unix)]
fn children_seconds() -> Result<f64> {
    // SAFETY: `rusage` is plain integers, and `getrusage` writes nothing beyond it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        ensure!(libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) == 0, "getrusage failed");
        usage
    };
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6;
    Ok(seconds(usage.ru_utime) + seconds(usage.ru_stime))
}

#[cfg(not(unix))]
fn children_seconds() -> Result<f64> {
    anyhow::bail!("CPU time is measured on Unix only")
}

pub fn run(_: &Bench) -> Result<Vec<Row>> {
    let program = env::var_os("HEDDLE_BENCH_FIRST_SCREEN").map(PathBuf::from);
    let program = program.ok_or(Missing::tool("the first program"))?;
    let target = tempfile::tempdir()?;
    let cargo = |args: &[&str]| {
        let mut cargo = Command::new("cargo");
        cargo.args(args).arg("--quiet").current_dir(&program);
        // A caching wrapper such as sccache would make the build anything but clean.
        cargo.env("CARGO_TARGET_DIR", target.path()).env("RUSTC_WRAPPER", "");
        let status = cargo.status().context("cannot start cargo")?;
        ensure!(status.success(), "`cargo {}` failed", args.join(" "));
        Ok(())
    };

    let build_with = |flags: &[&str]| {
        let before = children_seconds()?;
        cargo(&[&["build", "--release"], flags].concat())?;
        anyhow::Ok(children_seconds()? - before)
    };

    cargo(&["fetch"])?;
    let build = || build_with(&[]);
    let untuned = Figures::single(build_with(&["--no-default-features"])?, 120.0);
    let untuned = Row { suffix: "_untuned", ..Row::new("a budget", untuned, 1.0) };
    cargo(&["clean"])?;
    let clean = Row::new("a budget", Figures::single(build()?, 220.0), 1.0);
    // The program checks its own result.
    cargo(&["run", "--release"])?;

    let rebuild = |kernels, stages| {
        fs::write(program.join("src/main.rs"), source(kernels, stages))?;
        build()
    };
    let (one, tenfold, ten) = (rebuild(1, 1)?, rebuild(1, 10)?, rebuild(10, 1)?);
    let row = |peer, theirs, target| Row {
        suffix: "_10x",
        ..Row::new(peer, Figures::single(tenfold, theirs), target)
    };
    Ok(vec![
        clean,
        untuned,
        row("one usual kernel", one, Some(0.1)),
        Row { suffix: "_10x_apart", ..row("ten usual kernels", ten, None) },
    ])
}

/// The body of the usual kernel of `compile_10x`.
const STAGE: &str = "
    #[unroll]
    for tap in 0..8 {
        if i + SHIFT + tap < x.len() {
            value = 0.5 * value + x[i + SHIFT + tap];
        }
    }
    let mut at = (i * 7 + SHIFT) % x.len();
    while at > 0 && x[at] > 0.25 {
        value += x[at].sqrt();
        at /= 2;
    }
    value = if x[i] > 0.5 { (-value.abs()).exp() } else { value / (1.0 + value * value) };";

/// A program that launches so many kernels, in each of which the body is written out so often.
fn source(kernels: usize, stages: usize) -> String {
    let (mut items, mut launches) = (String::new(), String::new());
    for kernel in 0..kernels {
        let stage = |stage: usize| STAGE.replace("SHIFT", &(9 * (kernel + stage)).to_string());
        let body: String = (0..stages).map(stage).collect();
        items += &format!(
            "#[kernel]
            fn k{kernel}(x: &[f32], y: &mut [f32]) {{
                let (i, mut value) = (thread::index(), 1.0f32);
                {body}
                y[i] = value;
            }}"
        );
        launches += &format!("k{kernel}::launch(&device, Grid::threads(1), &x, &mut y)?;");
    }
    format!(
        "use heddle::prelude::*;
        {items}
        fn main() -> heddle::Result<()> {{
            let device = Device::best()?;
            let (x, mut y) = (device.zeros::<f32>(1)?, device.zeros::<f32>(1)?);
            {launches}
            device.sync()
        }}"
    )
}
