//! The `python` step: the wheels, installed outside the checkout and used as a user would.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use anyhow::Result;

use super::Tester;
use crate::cargo::{Kind, Target};
use crate::{bench, shell, tools, wheels};

/// An interpreter with PyTorch, Ray and the linters.
static PYTHON: LazyLock<Result<PathBuf>> = LazyLock::new(|| tools::maturin().and(tools::python()));

/// Starts the step's downloads, which then go on during the build.
pub fn prefetch() {
    thread::spawn(|| LazyLock::force(&PYTHON));
}

impl Tester {
    pub(super) fn python(&mut self) -> Result<()> {
        let base = match &*PYTHON {
            Ok(base) => base,
            Err(error) => {
                self.skipped.insert(format!("the Python package: {error:#}"));
                return Ok(());
            }
        };
        let scratch = tempfile::tempdir()?;
        let python = install(base, scratch.path())?;

        let tests = shell::root().join("python/tests");
        let (mut most, mut ray) = (self.pytest(&python)?, self.pytest(&python)?);
        most.arg(&tests).arg("--ignore").arg(tests.join("test_ray.py")).current_dir(&scratch);
        ray.arg(tests.join("test_ray.py")).current_dir(&scratch);
        let mut bench = shell::command(self.built.find(&bench::target())?);
        bench.args(["--smoke", "--device=cpu", "python_launch"]).env(bench::PYTHON, &python);
        let lints = [&["ruff", "check"][..], &["ruff", "format", "--diff"], &["mypy"]];
        let lints = lints.map(|args| module(base, args));

        // Each of these uses one core, so the short ones run beside the long one.
        let (outcome, [ray, bench], lints) = thread::scope(|scope| {
            let beside = scope.spawn(|| ([ray, bench].map(captured), lints.map(captured)));
            let outcome = self.suite(most);
            let (suites, lints) = beside.join().expect("it does not panic");
            (outcome, suites, lints)
        });
        lints.iter().for_each(|(_, outcome)| self.counts.add_one(outcome));
        let outcomes = [ray, bench].into_iter().chain(lints).map(|(lines, outcome)| {
            lines.iter().for_each(|line| self.note(line));
            outcome
        });
        outcomes.fold(outcome, Result::and)
    }

    fn pytest(&self, python: &Path) -> Result<Command> {
        let heddle = Target::new("heddle-cli", Kind::Program, "heddle");
        let mut pytest = module(python, &["pytest", "-q", "-p", "no:cacheprovider"]);
        pytest.env("HEDDLE_TEST_COMMAND", self.built.find(&heddle)?);
        let on_stand_in = self.on_stand_in(&heddle)?;
        pytest.envs(on_stand_in.get_envs().filter_map(|(name, value)| Some((name, value?))));
        pytest.env("HEDDLE_STANDIN_DEVICES", "2");
        Ok(pytest)
    }
}

/// Makes an environment with the wheels and what `base` has, and returns its interpreter.
fn install(base: &Path, folder: &Path) -> Result<PathBuf> {
    let wheels = wheels::build(wheels::AS_TESTED, &folder.join("wheels"))?;
    let mut create = module(base, &["venv", "--system-site-packages", "--without-pip"]);
    shell::run(create.arg(folder.join("venv")))?;
    let python = folder.join("venv/bin/python");
    shell::run(module(&python, &["pip", "install", "--quiet", "--no-index"]).args(wheels))?;
    Ok(python)
}

fn module(python: &Path, args: &[&str]) -> Command {
    let mut command = shell::command(python);
    command.arg("-m").args(args).env_remove("PYTHONPATH");
    command
}

fn captured(command: Command) -> (Vec<String>, Result<()>) {
    let mut lines = Vec::new();
    let outcome = shell::run_watched(command, |line| lines.push(line.to_owned()));
    (lines, outcome)
}
