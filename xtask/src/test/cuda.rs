//! The `tiles`, `stand-in` and `cubins` steps: all that can be known of NVIDIA's GPUs without one.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::{TILE_TESTS, Tester, conformance, dump_directory, empty_directory};
use crate::cargo::{Kind, Target};
use crate::{bench, shell};

impl Tester {
    pub(super) fn tiles(&mut self) -> Result<()> {
        let dump = empty_directory(&dump_directory("tiles"))?;
        let mut suite = shell::command(self.built.find(&conformance())?);
        suite.args(TILE_TESTS).env("HEDDLE_DUMP", &dump);
        let mut outcome = self.suite(suite);
        for chip in ["sm_80", "sm_90"] {
            let mut bench = shell::command(self.built.find(&bench::target())?);
            bench.args(["--smoke", &format!("--device=check:{chip},passes=full")]);
            bench.args(["matmul_bf16_mma", "matmul_f32", "attention"]).env("HEDDLE_DUMP", &dump);
            bench.args((chip == "sm_90").then_some("matmul_bf16"));
            outcome = outcome.and(self.suite(bench));
        }
        // What a real GPU has dumped suits no other chip, and its name does not say so.
        for entry in fs::read_dir(dump)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().contains("-cuda_") {
                fs::remove_file(entry.path())?;
            }
        }
        outcome
    }

    pub(super) fn stand_in(&mut self) -> Result<()> {
        let dump = empty_directory(&dump_directory("stand-in"))?;
        let on_cuda = |tester: &Self| {
            let mut suite = tester.on_stand_in(&conformance())?;
            suite.current_dir(shell::root().join("crates/heddle"));
            suite.env("HEDDLE_TEST_DEVICES", "cuda");
            anyhow::Ok(suite)
        };
        // The tiles step has dumped those of tiles, as each chip would run them.
        let (mut tiles, mut rest) = (on_cuda(self)?, on_cuda(self)?);
        tiles.arg("tiles::");
        rest.args(["--skip", "tiles::"]);
        // These would only run on the CPU again.
        rest.args(["--skip", "tuning::searches", "--skip", "tuning::dispatch"])
            .env("HEDDLE_DUMP", &dump);
        let mut bench = self.on_stand_in(&bench::target())?;
        bench.args(["--smoke", "--device=cuda"]).env("HEDDLE_DUMP", &dump);
        [rest, tiles, bench].map(|command| self.suite(command)).into_iter().collect()
    }

    pub(super) fn cubins(&mut self) -> Result<()> {
        if self.cuda.is_none() {
            return Ok(());
        }
        let program = Target::new("heddle-cuda", Kind::Example, "cubins");
        let program = self.built.find(&program)?.to_owned();
        let outcomes = ["tiles", "stand-in"].map(|step| {
            let mut cubins = shell::command(&program);
            cubins.arg(dump_directory(step));
            self.program(cubins)
        });
        outcomes.into_iter().collect()
    }

    pub(super) fn on_stand_in(&self, program: &Target) -> Result<Command> {
        let stand_in = Target::new("heddle-standin", Kind::SharedLibrary, "heddle_standin");
        let stand_in = self.built.find(&stand_in)?;
        let mut command = shell::command(self.built.find(program)?);
        command.env("HEDDLE_CUDA_DRIVER", stand_in).env("HEDDLE_NVRTC", stand_in);
        // What the stand-in compiles is no cubin, and must not be cached as one.
        command.env("HEDDLE_CACHE", "off");
        Ok(command)
    }
}
