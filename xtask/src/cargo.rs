//! Builds parts of the workspace and finds what came out.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::shell;

/// A call of the cargo that started this program.
pub fn command(args: &[&str]) -> Command {
    let mut command = shell::command(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(args);
    command
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Kind {
    Program,
    Example,
    Test,
    Library,
    SharedLibrary,
}

/// One of cargo's targets.
#[derive(Clone, PartialEq, Debug)]
pub struct Target {
    pub package: String,
    pub kind: Kind,
    pub name: String,
}

impl Target {
    pub fn new(package: &str, kind: Kind, name: &str) -> Self {
        Self { package: package.into(), kind, name: name.into() }
    }
}

/// The file that was built from each target.
#[derive(Clone)]
pub struct Artifacts(Vec<(Target, PathBuf)>);

impl Artifacts {
    pub fn find(&self, target: &Target) -> Result<&Path> {
        let found = self.0.iter().find(|(built, _)| built == target);
        Ok(&found.with_context(|| format!("cargo did not build {target:?}"))?.1)
    }
}

/// Runs `cargo build` or `cargo rustc`, whichever `args` starts with.
pub fn build(args: &[&str]) -> Result<Artifacts> {
    Ok(Artifacts(build_messages(args)?.iter().filter_map(artifact).collect()))
}

/// Like [`build`], but gives cargo's own JSON.
pub fn build_messages(args: &[&str]) -> Result<Vec<Value>> {
    let output = command(&[args[0], "--message-format=json-render-diagnostics"])
        .args(&args[1..])
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(output.status.success(), "the build failed");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    Ok(messages.collect::<Result<_, _>>()?)
}

/// What the tests run. `--all-targets` would give the macros other settings than `cargo test`
/// does, and so build all that uses them twice.
pub fn build_everything() -> Result<Artifacts> {
    build(&["build", "--workspace", "--bins", "--examples", "--tests"])
}

fn artifact(message: &Value) -> Option<(Target, PathBuf)> {
    let target = &message["target"];
    let is = |kind: &str| target["kind"].as_array().is_some_and(|all| all.contains(&kind.into()));
    let (kind, path) = match message["profile"]["test"].as_bool()? {
        true if is("test") => (Kind::Test, message["executable"].as_str()?),
        false if is("bin") => (Kind::Program, message["executable"].as_str()?),
        false if is("example") => (Kind::Example, message["executable"].as_str()?),
        false if is("lib") && !is("cdylib") => (Kind::Library, message["filenames"][0].as_str()?),
        false if is("cdylib") => {
            let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
            (Kind::SharedLibrary, files.find(|file| file.ends_with(env::consts::DLL_SUFFIX))?)
        }
        _ => return None,
    };
    // Each package lies in a directory of its own name.
    let package = Path::new(message["manifest_path"].as_str()?).parent()?.file_name()?.to_str()?;
    Some((Target::new(package, kind, target["name"].as_str()?), path.into()))
}

/// A package's examples.
pub fn examples(package: &str) -> Result<Vec<Target>> {
    let output = command(&["metadata", "--no-deps", "--format-version=1"]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    Ok(packages
        .filter(|found| found["name"] == package)
        .flat_map(|found| found["targets"].as_array().into_iter().flatten())
        .filter(|target| target["kind"][0] == "example")
        .filter_map(|target| Some(Target::new(package, Kind::Example, target["name"].as_str()?)))
        .collect())
}
