//! The `hip` step: all that can be known of AMD's GPUs without one.

use std::path::PathBuf;
use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};

use super::{Tester, conformance, dump_directory, empty_directory, skip};
use crate::cargo::{Kind, Target};
use crate::{bench, shell, tools};

/// Chips with one size of wave.
struct Family {
    /// The tiles step has run this one's tiles.
    first: &'static str,
    second: &'static str,
}

const FAMILIES: [Family; 2] =
    [Family { first: "gfx942", second: "gfx90a" }, Family { first: "gfx1100", second: "gfx1201" }];

#[derive(Clone)]
pub struct Tools {
    rocm: PathBuf,
    headers: PathBuf,
}

impl Tools {
    pub fn install() -> Result<Self> {
        Ok(Self { rocm: tools::rocm()?, headers: tools::hip_headers()? })
    }

    pub fn lend_to(&self, command: &mut Command) {
        command.env("HEDDLE_HIP_PATH", &self.rocm).env("HEDDLE_TEST_HIP_HEADERS", &self.headers);
    }
}

impl Tester {
    pub(super) fn hip(&mut self) -> Result<()> {
        let mut commands = Vec::new();
        for Family { first, second } in FAMILIES {
            let dump = empty_directory(&dump_directory(first))?;
            let mut stand_in = self.on_hip_stand_in(&conformance(), first)?;
            stand_in.env("HEDDLE_TEST_DEVICES", "hip").env("HEDDLE_DUMP", &dump);
            skip(&mut stand_in, &["tiles::"]);

            // No scalar operation depends on the chip, and they take minutes to interpret.
            let mut threads = self.interpreted(&format!("{first}+passes=full"))?;
            skip(&mut threads, &["tiles::", "scalars::", "tuning::"]);

            let mut tiles = self.interpreted(second)?;
            tiles.arg("tiles::").env("HEDDLE_DUMP", &dump);
            skip(&mut tiles, &[]);
            commands.extend([stand_in, threads, tiles]);
        }
        let mut bench = self.on_hip_stand_in(&bench::target(), FAMILIES[0].first)?;
        bench.args(["--smoke", "--device=hip"]);
        commands.push(bench);
        let outcomes: Vec<_> = commands.into_iter().map(|command| self.suite(command)).collect();
        outcomes.into_iter().chain([self.code_objects()]).collect()
    }

    /// hiprtc compiles one program at a time, so each chip gets a process.
    fn code_objects(&mut self) -> Result<()> {
        let Some(tools) = &self.hip else { return Ok(()) };
        let program = self.built.find(&Target::new("heddle-hip", Kind::Example, "code_objects"))?;
        let compile = |chip: &str, dumps: &[&str]| {
            let mut command = shell::command(program);
            command.arg(chip).args(dumps.iter().map(|dump| dump_directory(dump)));
            tools.lend_to(&mut command);
            shell::run(&mut command).inspect_err(|error| println!("for {chip}: {error:#}"))
        };
        let outcomes = thread::scope(|scope| {
            let start = |Family { first, second }| {
                [
                    scope.spawn(move || compile(first, &[first, "tiles"])),
                    scope.spawn(move || compile(second, &[first])),
                ]
            };
            FAMILIES.map(start).map(|pair| pair.map(|it| matches!(it.join(), Ok(Ok(())))))
        });
        let failed = outcomes.as_flattened().iter().filter(|&&passed| !passed).count();
        self.counts.passed += outcomes.as_flattened().len() - failed;
        self.counts.failed += failed;
        ensure!(failed == 0, "hiprtc failed for {failed} chips");
        Ok(())
    }

    fn on_hip_stand_in(&self, program: &Target, chip: &str) -> Result<Command> {
        let stand_in = Target::new("heddle-standin", Kind::SharedLibrary, "heddle_standin");
        let stand_in = self.built.find(&stand_in)?;
        let mut command = shell::command(self.built.find(program)?);
        command
            .envs(["HEDDLE_HIP_RUNTIME", "HEDDLE_HIPRTC", "HEDDLE_COMGR"].map(|it| (it, stand_in)));
        command.env("HEDDLE_STANDIN_CHIP", chip).env("HEDDLE_CACHE", "off");
        command.current_dir(shell::root().join("crates/heddle"));
        Ok(command)
    }

    fn interpreted(&self, options: &str) -> Result<Command> {
        let mut command = shell::command(self.built.find(&conformance())?);
        command.env("HEDDLE_TEST_DEVICES", format!("check:{options}"));
        command.current_dir(shell::root().join("crates/heddle"));
        Ok(command)
    }
}
