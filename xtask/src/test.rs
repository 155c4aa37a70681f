//! `cargo xtask test`: every test, step by step, with a summary of what ran and what could not.

mod counts;
mod cuda;
mod hip;
mod messages;
mod python;
mod wgpu;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs, iter, thread};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use self::counts::Counts;
use crate::cargo::{self, Artifacts, Kind, Target};
use crate::{api, bench, first_screen, shell, tools};

/// Filters for the conformance tests whose kernels are lowered for one chip's instructions.
const TILE_TESTS: [&str; 2] = ["tiles::", "expert::"];

/// These tests choose their own devices, whatever they are told.
const ELSEWHERE: [&str; 6] = [
    "runtime::cache",
    "checker::",
    "expert::",
    "tiles::banks",
    "tuning::searches",
    "tuning::dispatch",
];

#[derive(clap::Args)]
pub struct Options {
    /// The steps to run [default: all]
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Debug, ValueEnum)]
enum Step {
    /// Each crate's tests and doctests, with the conformance suite on every device present, less
    /// what the next step runs.
    Workspace,
    /// What rustc says of each mistake in a kernel.
    Messages,
    /// The conformance tests of tiles and of the expert layer, and the tile benchmarks' kernels on
    /// simulated NVIDIA chips.
    Tiles,
    /// The conformance suite and the benchmarks on the stand-in for NVIDIA's driver.
    StandIn,
    /// The kernels of the last tiles and stand-in steps, compiled by NVRTC for each chip that they suit.
    Cubins,
    /// The conformance suite on the stand-in for HIP and on simulated AMD chips. Then hiprtc
    /// compiles its kernels, and those of the last tiles step, for four chips.
    Hip,
    /// The conformance suite and the fuzzer on lavapipe, with subgroups of 4, 8 and 16. Then their
    /// kernels as SPIR-V, MSL and HLSL, and in Chromium.
    Wgpu,
    /// heddle's examples, and heddle-driver's if there is a GPU.
    Examples,
    /// Each benchmark at a small size, for its result and not its time.
    Benchmarks,
    /// The wheels of the Python package and its example, under pytest outside the checkout. Then
    /// ruff and mypy.
    Python,
    /// The README's first program, in a crate outside the checkout.
    FirstScreen,
    /// That the public API is as its listing says.
    Api,
}

pub fn run(options: Options) -> Result<()> {
    let steps = if options.steps.is_empty() { Step::value_variants() } else { &options.steps };
    if steps.contains(&Step::Python) {
        python::prefetch();
    }
    let fresh = Tester::new()?;

    // Every step leaves cores idle at times, so two run at once. Those that share dumps keep order.
    let shares_dumps =
        |step: &Step| matches!(step, Step::Tiles | Step::StandIn | Step::Cubins | Step::Hip);
    let (ordered, others): (Vec<_>, Vec<_>) = steps.iter().copied().partition(shares_dumps);
    let others = Mutex::new(others.into_iter());
    let next = || others.lock().expect("no step panics").next();
    let in_turn = |first: Vec<Step>| {
        let steps = first.into_iter().chain(iter::from_fn(next));
        Vec::from_iter(steps.map(|step| fresh.report(step)))
    };
    let reports = thread::scope(|scope| {
        let ordered = scope.spawn(|| in_turn(ordered));
        [in_turn(Vec::new()), ordered.join().expect("no step panics")]
    });
    let reports = Vec::from_iter(reports.into_iter().flatten());

    println!("\n=== summary");
    reports.iter().for_each(print_step);
    let skipped = BTreeSet::from_iter(reports.iter().flat_map(|report| &report.tester.skipped));
    for why in &skipped {
        println!("skipped: {why}");
    }
    ensure!(reports.iter().all(|report| report.outcome.is_ok()), "a step failed");
    if env::var("CI").is_ok_and(|ci| ci == "true") {
        let only_gpu_skips = skipped.iter().all(|why| why.contains("GPU"));
        ensure!(only_gpu_skips, "with CI=true, only what needs a GPU may be skipped");
    }
    Ok(())
}

struct Report {
    tester: Tester,
    time: Duration,
    outcome: Result<()>,
}

fn print_step(Report { tester, time, outcome }: &Report) {
    let (name, Counts { passed, failed, ignored }) = (&tester.name, &tester.counts);
    let verdict = match outcome {
        Ok(()) if *passed == 0 => "skipped".into(),
        Ok(()) => "ok".into(),
        Err(error) => format!("FAILED: {error:#}"),
    };
    let seconds = time.as_secs();
    println!(
        "{name:13}{passed:5} passed, {failed} failed, {ignored} ignored {seconds:5} s  {verdict}"
    );
}

/// Each step has a copy of its own.
#[derive(Clone)]
struct Tester {
    name: String,
    built: Artifacts,
    /// NVIDIA's compilers, if they could be installed.
    cuda: Option<PathBuf>,
    hip: Option<hip::Tools>,
    counts: Counts,
    skipped: BTreeSet<String>,
}

impl Tester {
    fn new() -> Result<Self> {
        let mut skipped = BTreeSet::new();
        let (built, (cuda, hip)) = thread::scope(|scope| {
            let installed = scope.spawn(|| (tools::cuda(), hip::Tools::install()));
            (cargo::build_everything(), installed.join().expect("installing does not panic"))
        });
        let cuda =
            cuda.map_err(|why| skipped.insert(format!("all that needs NVRTC: {why:#}"))).ok();
        let hip = hip.map_err(|why| skipped.insert(format!("all that needs hiprtc: {why:#}"))).ok();
        let (name, counts) = Default::default();
        Ok(Self { name, built: built?, cuda, hip, counts, skipped })
    }

    fn report(&self, step: Step) -> Report {
        let name = step.to_possible_value().expect("no step is hidden").get_name().to_owned();
        let (mut tester, start) = (Self { name, ..self.clone() }, Instant::now());
        let outcome = tester.step(step);
        Report { tester, time: start.elapsed(), outcome }
    }

    fn step(&mut self, step: Step) -> Result<()> {
        match step {
            Step::Workspace => self.workspace(),
            Step::Messages => self.messages(),
            Step::Tiles => self.tiles(),
            Step::StandIn => self.stand_in(),
            Step::Cubins => self.cubins(),
            Step::Hip => self.hip(),
            Step::Wgpu => self.wgpu(),
            Step::Examples => self.examples(),
            Step::Benchmarks => self.benchmarks(),
            Step::Python => self.python(),
            Step::FirstScreen => self.first_screen(),
            Step::Api => api::compare(&self.built).map(|()| self.counts.passed += 1),
        }
    }

    fn workspace(&mut self) -> Result<()> {
        // By their whole names, as other crates may have modules of the same names.
        let mut list = shell::command(self.built.find(&conformance())?);
        let list = String::from_utf8(
            list.arg("--list").args(TILE_TESTS).arg("wgpu::browser").output()?.stdout,
        )?;
        let mut test = cargo::command(&["test", "--workspace", "--no-fail-fast", "--", "--exact"]);
        for name in list.lines().filter_map(|line| line.strip_suffix(": test")) {
            test.args(["--skip", name]);
        }
        self.suite(test)
    }

    fn examples(&mut self) -> Result<()> {
        let mut examples = cargo::examples("heddle")?;
        if self.has_nvidia_gpu()? {
            examples.extend(cargo::examples("heddle-driver")?);
        } else {
            self.skipped.insert("runs on `cuda` hardware: there is no NVIDIA GPU".into());
        }

        let scratch = tempfile::tempdir()?;
        let mut failed = Vec::new();
        for target in examples {
            println!("{}| --- {}", self.name, target.name);
            let mut example = Command::new(self.built.find(&target)?);
            example.current_dir(&scratch);
            if self.program(example).is_err() {
                failed.push(target.name);
            }
        }
        ensure!(failed.is_empty(), "{}", failed.join(", "));
        Ok(())
    }

    fn benchmarks(&mut self) -> Result<()> {
        let mut bench = shell::command(self.built.find(&bench::target())?);
        bench.arg("--smoke");
        self.suite(bench)
    }

    fn first_screen(&mut self) -> Result<()> {
        let directory = first_screen::create()?;
        let mut run = cargo::command(&["run", "--quiet"]);
        run.current_dir(&directory).env("CARGO_TARGET_DIR", shell::target().join("first-screen"));
        self.program(run)
    }

    fn has_nvidia_gpu(&self) -> Result<bool> {
        let mut nvidia_smi = shell::command("nvidia-smi");
        Ok(nvidia_smi.arg("--list-gpus").output().is_ok_and(|output| output.status.success()))
    }

    /// Runs a command that prints its own counts, as `cargo test` does.
    fn suite(&mut self, command: Command) -> Result<()> {
        let before = self.counts.passed;
        self.watch(command)?;
        ensure!(self.counts.passed > before, "no test ran");
        Ok(())
    }

    /// Runs a command that counts as one test.
    fn program(&mut self, command: Command) -> Result<()> {
        let outcome = self.watch(command);
        self.counts.add_one(&outcome);
        outcome
    }

    /// Runs a command, and notes the counts and the `skipped: WHY` lines that it prints.
    fn watch(&mut self, mut command: Command) -> Result<()> {
        if let Some(cuda) = &self.cuda {
            command.env("HEDDLE_CUDA_PATH", cuda);
        }
        if let Some(hip) = &self.hip {
            hip.lend_to(&mut command);
        }
        shell::run_watched(command, |line| self.note(line))
    }

    fn note(&mut self, line: &str) {
        println!("{}| {line}", self.name);
        self.counts.add(line);
        self.skipped.extend(line.split_once("skipped: ").map(|(_, why)| why.to_owned()));
    }
}

/// Leaves out these tests, and those that run elsewhere.
fn skip(suite: &mut Command, filters: &[&str]) {
    suite.args(ELSEWHERE.iter().chain(filters).flat_map(|filter| ["--skip", filter]));
}

fn conformance() -> Target {
    Target::new("heddle", Kind::Test, "conformance")
}

/// Where a step leaves the CUDA C++ of each kernel that it ran.
fn dump_directory(step: &str) -> PathBuf {
    shell::target().join("test-kernels").join(step)
}

fn empty_directory(path: &Path) -> Result<PathBuf> {
    if path.exists() {
        fs::remove_dir_all(path).with_context(|| format!("cannot empty {}", path.display()))?;
    }
    fs::create_dir_all(path)?;
    Ok(path.into())
}
