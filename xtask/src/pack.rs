//! `cargo xtask pack`: stripped binaries and one script, for a GPU machine that has no Rust.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::cargo::{self, Kind, Target};
use crate::{bench, shell, wheels};

const MIB: u64 = 1 << 20;
const LIMIT: u64 = 60 * MIB;

/// Python's tests, and what they read.
const PYTHON_FILES: [&str; 5] = [
    "python/tests",
    "api/python.txt",
    "docs/python.md",
    "crates/heddle-python/src/lib.rs",
    "crates/heddle-python-example/src/lib.rs",
];

#[derive(clap::Args)]
pub struct Options {
    /// The parts to pack [default: all]
    parts: Vec<Part>,
    /// Of the parts that are examples, build and pack only these.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Optimise every part. Without this only the benchmarks and the wheels are, and the rest is the build that
    /// `cargo xtask test` makes.
    #[arg(long)]
    release: bool,
}

/// Each part is an archive of the pack, and a function of its script.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The `heddle` command.
    Doctor,
    /// The conformance suite.
    Conformance,
    /// The tests of heddle-ops, which the script also runs under compute-sanitizer.
    Ops,
    /// heddle-driver's examples, which are its hardware tests.
    Driver,
    /// heddle's examples.
    Examples,
    /// Random IR programs, and a batch of random Rust functions.
    Fuzz,
    /// The wheels of the Python package and its example, with their tests. Some benchmarks need them.
    Python,
    /// The benchmarks.
    Bench,
}

impl Part {
    fn name(self) -> String {
        self.to_possible_value().expect("no part is hidden").get_name().to_owned()
    }

    /// What the part takes from the workspace's common build.
    fn targets(self) -> Result<Vec<Target>> {
        let (package, kind, name) = match self {
            Part::Doctor => ("heddle-cli", Kind::Program, "heddle"),
            Part::Conformance => ("heddle", Kind::Test, "conformance"),
            Part::Ops => ("heddle-ops", Kind::Test, "ops"),
            Part::Driver => return cargo::examples("heddle-driver"),
            Part::Examples => return cargo::examples("heddle"),
            Part::Fuzz => {
                let program = |name| Target::new(name, Kind::Program, name);
                return Ok(["heddle-fuzz", "heddle-fuzz-rust"].map(program).into());
            }
            Part::Python | Part::Bench => return Ok(Vec::new()),
        };
        Ok(vec![Target::new(package, kind, name)])
    }
}

pub fn run(options: Options) -> Result<()> {
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let binaries = build(parts, &options)?;

    let pack = shell::target().join("pack");
    if pack.exists() {
        fs::remove_dir_all(&pack)?;
    }
    fs::create_dir_all(&pack)?;
    fs::copy(shell::root().join("xtask/run.sh"), pack.join("run.sh"))?;
    let staging = tempfile::tempdir()?;
    for (name, binary) in &binaries {
        let file = staging.path().join(name);
        fs::create_dir_all(file.parent().unwrap_or(&pack))?;
        shell::run(shell::command("strip").arg("-o").arg(&file).arg(binary))?;
    }

    if parts.contains(&Part::Python) {
        let folder = staging.path().join("python");
        wheels::build(wheels::OPTIMISED, &folder)?;
        shell::run(shell::command("cp").args(["-r", "--parents"]).args(PYTHON_FILES).arg(folder))?;
    }

    let mut files = Vec::new();
    for part in fs::read_dir(&staging)? {
        let part = part?.file_name();
        let archive = pack.join(&part).with_extension("tar.xz");
        let mut tar = shell::command("tar");
        // A part's binaries have most of their code in common, which a long window finds.
        tar.env("XZ_OPT", "--lzma2=preset=1,dict=32MiB").current_dir(&staging);
        shell::run(tar.arg("-cJf").arg(&archive).arg(part))?;
        files.push(archive);
    }
    let mib = size(&files)?.div_ceil(MIB);
    ensure!(mib * MIB <= LIMIT, "the pack takes {mib} MiB, over {}: pack fewer parts", LIMIT / MIB);
    println!("Packed {} parts, {mib} MiB, in {}", files.len(), pack.display());
    println!("Copy it to the GPU machine and start run.sh there; `run.sh --help` says more.");
    Ok(())
}

/// Returns each binary's place in the pack, and where it was built.
fn build(parts: &[Part], options: &Options) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut targets = Vec::new();
    for &part in parts {
        targets.extend(part.targets()?.into_iter().map(|target| (part, target)));
    }

    for name in &options.only {
        let is_known = targets.iter().any(|(_, it)| it.kind == Kind::Example && it.name == *name);
        ensure!(is_known, "these parts have no example named `{name}`");
    }
    if !options.only.is_empty() {
        targets.retain(|(_, it)| it.kind != Kind::Example || options.only.contains(&it.name));
    }

    let mut binaries = Vec::new();
    if !targets.is_empty() {
        // With `--workspace`, features resolve as they do for the tests, whose build is reused.
        let mut args = vec!["build", "--workspace"];
        args.extend(options.release.then_some("--release"));
        for (_, Target { kind, name, .. }) in &targets {
            let flag = match kind {
                Kind::Test => "--test",
                Kind::Example => "--example",
                _ => "--bin",
            };
            args.extend([flag, name]);
        }
        let built = cargo::build(&args)?;
        for (part, target) in &targets {
            binaries.push((Path::new(&part.name()).join(&target.name), built.find(target)?.into()));
        }
    }
    if parts.contains(&Part::Bench) {
        // The other machine's CPU is unknown. The script checks that it has AVX2 and FMA.
        let cpu = if cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "generic" };
        binaries.push(("bench/heddle-bench".into(), bench::build(cpu)?));
    }
    Ok(binaries)
}

fn size(files: &[PathBuf]) -> Result<u64> {
    files.iter().map(|file| Ok(fs::metadata(file)?.len())).sum()
}
