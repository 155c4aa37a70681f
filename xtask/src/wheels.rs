//! The wheels of the Python package `heddle` and of its example, `swish`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{cargo, shell, tools};

/// Each library's name, and the folder of its pyproject.toml.
const PROJECTS: [(&str, &str); 2] =
    [("heddle_wheel", "."), ("heddle_python_example", "crates/heddle-python-example")];

/// A build that shares every other crate with the tests'. An example turns on the features that
/// dev-dependencies ask for, and a macro that is named would be built with other settings.
pub const AS_TESTED: &[&str] = &[
    "--workspace",
    "--exclude=heddle-macros",
    "--exclude=heddle-python-macros",
    "--lib",
    "--example=cubins",
];

pub const OPTIMISED: &[&str] =
    &["--release", "--package=heddle-wheel", "--package=heddle-python-example"];

/// Runs `cargo build` with `args`, and has maturin make wheels in `folder` of what came out.
pub fn build(args: &[&str], folder: &Path) -> Result<Vec<PathBuf>> {
    let messages = cargo::build_messages(&[&["build"], args].concat())?;
    let (maturin, scratch) = (tools::maturin()?, tempfile::tempdir()?);
    for (name, project) in PROJECTS {
        let message = messages.iter().find(|it| it["target"]["name"] == name);
        let mut message = message.with_context(|| format!("cargo did not build {name}"))?.clone();
        let library = Path::new(message["filenames"][0].as_str().context("it has no file")?);
        let stripped = scratch.path().join(library.file_name().unwrap_or_default());
        shell::run(shell::command("strip").arg("-o").arg(&stripped).arg(library))?;
        message["filenames"][0] = stripped.to_string_lossy().into();

        let mut pack = shell::command(&maturin);
        pack.args(["build", "--compatibility=linux", "--compression-method=stored", "--out"]);
        pack.arg(folder).current_dir(shell::root().join(project)).stdout(io::stderr());
        pack.env("CARGO", shell::root().join("xtask/prebuilt.sh"));
        pack.env("REAL_CARGO", cargo::command(&[]).get_program()).env("BUILT", message.to_string());
        shell::run(&mut pack)?;
    }
    Ok(fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?)
}

/// Unpacks optimised wheels in a folder for `PYTHONPATH`, which suits any interpreter.
pub fn unpacked() -> Result<tempfile::TempDir> {
    let (wheels, site) = (tempfile::tempdir()?, tempfile::tempdir()?);
    for wheel in build(OPTIMISED, wheels.path())? {
        let mut unzip = shell::command("python3");
        shell::run(unzip.args(["-m", "zipfile", "--extract"]).arg(wheel).arg(site.path()))?;
    }
    Ok(site)
}
