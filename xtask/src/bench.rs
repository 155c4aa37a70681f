//! `cargo xtask bench`: builds heddle-bench for this CPU, supplies its peers, and runs it.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cargo::{self, Kind, Target};
use crate::{first_screen, shell, tools, wheels};

/// The variable that names an interpreter which can import Heddle's wheels.
pub const PYTHON: &str = "HEDDLE_BENCH_PYTHON";

#[derive(clap::Args)]
pub struct Options {
    /// Handed to heddle-bench.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
}

pub fn target() -> Target {
    Target::new("heddle-bench", Kind::Program, "heddle-bench")
}

/// Builds the benchmarks. The Rust peers get every instruction of `cpu`; Heddle's own crates are
/// built as a user's would be.
pub fn build(cpu: &str) -> Result<PathBuf> {
    let cpu = format!("-Ctarget-cpu={cpu}");
    let args = [
        "rustc",
        "--release",
        "--package=heddle-bench",
        "--bin=heddle-bench",
        "--features=gemm",
        "--",
        &cpu,
    ];
    Ok(cargo::build(&args)?.find(&target())?.to_owned())
}

pub fn run(options: Options) -> Result<()> {
    let program = build("native")?;
    let needs = shell::command(&program).arg("--needs").args(&options.args).output()?.stdout;

    let mut bench = shell::command(&program);
    let (mut user_crate, mut site) = (None, None);
    for need in String::from_utf8_lossy(&needs).lines() {
        match need {
            "pocl" => match tools::pocl() {
                Ok(prefix) => {
                    bench.env("OPENCL_DYLIB_PATH", prefix.join("lib/libOpenCL.so.1"));
                    bench.env("OCL_ICD_VENDORS", prefix.join("etc/OpenCL/vendors"));
                }
                Err(error) => eprintln!("warning: {error:#}"),
            },
            "openblas" => match tools::openblas() {
                Ok(library) => {
                    bench.env("HEDDLE_BENCH_OPENBLAS", library);
                }
                Err(error) => eprintln!("warning: {error:#}"),
            },
            "first-screen" => {
                let directory = user_crate.insert(first_screen::create()?);
                bench.env("HEDDLE_BENCH_FIRST_SCREEN", directory.path());
            }
            // In order, so where a GPU is measured too, its own Python serves both.
            "python-cpu" | "python-gpu" => {
                let python =
                    if need == "python-cpu" { tools::python() } else { Ok("python3".into()) };
                let wheels = site.take().map_or_else(wheels::unpacked, Ok);
                match python.and_then(|python| Ok((python, site.insert(wheels?)))) {
                    Ok((python, site)) => {
                        bench.env(PYTHON, python).env("PYTHONPATH", in_front(site.path())?);
                    }
                    Err(error) => eprintln!("warning: {error:#}"),
                }
            }
            _ => {}
        }
    }
    shell::run(bench.args(&options.args))
}

/// `PYTHONPATH`, with this folder first.
fn in_front(folder: &Path) -> Result<OsString> {
    let rest = env::var_os("PYTHONPATH");
    Ok(env::join_paths([folder.into()].into_iter().chain(rest.iter().flat_map(env::split_paths)))?)
}
