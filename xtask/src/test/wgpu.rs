//! The `wgpu` step, on Mesa's Vulkan driver for CPUs.

use std::process::Command;

use anyhow::Result;

use super::{Tester, conformance, dump_directory, empty_directory, skip};
use crate::cargo::{Kind, Target};
use crate::{bench, shell, tools};

/// Few kernels of these tests have a subgroup operation, so each size of subgroup takes a share.
/// Only 8 has cooperative matrices, and 16 has no `f64`.
const SHARES: [(u32, &[&str]); 3] = [
    (4, &["language::", "tiles::control", "tiles::fusion", "tiles::launches"]),
    (8, &["scalars::", "accuracy::", "tuning::", "tiles::products", "tiles::items"]),
    (16, &["launch::", "runtime::", "tiles::refusals"]),
];
/// Nearly every kernel with a barrier or a subgroup operation.
const FOR_A_BROWSER: [&str; 4] = ["meaning::", "library::", "tiles::control", "tiles::fusion"];
const BROWSER: &str = "wgpu::browser";
const PROGRAMS: u32 = 20;

impl Tester {
    pub(super) fn wgpu(&mut self) -> Result<()> {
        let prefix = match tools::lavapipe() {
            Ok(prefix) => prefix,
            Err(error) => {
                self.skipped.insert(format!("all that needs lavapipe: {error:#}"));
                return Ok(());
            }
        };
        // Its LLVM and lavapipe's are of different releases, and crash in one process.
        self.hip = None;
        let dump = empty_directory(&dump_directory("wgpu"))?;
        let on_lavapipe = |program: &Target, lanes: u32| {
            let mut command = shell::command(self.built.find(program)?);
            tools::use_lavapipe(&mut command, &prefix);
            // Otherwise most of the step is LLVM optimising kernels that run once.
            command.env("GALLIVM_PERF", "nopt").env_remove("HEDDLE_HIP_PATH");
            command
                .env("LP_NATIVE_VECTOR_WIDTH", (32 * lanes).to_string())
                .env("HEDDLE_DUMP", &dump);
            anyhow::Ok(command)
        };
        let suite = |device: &str, lanes| {
            let mut suite = on_lavapipe(&conformance(), lanes)?;
            suite
                .current_dir(shell::root().join("crates/heddle"))
                .env("HEDDLE_TEST_DEVICES", device);
            anyhow::Ok(suite)
        };
        let fuzzer = |device: &str, lanes, seed: u32| {
            let mut fuzzer =
                on_lavapipe(&Target::new("heddle-fuzz", Kind::Program, "heddle-fuzz"), lanes)?;
            fuzzer.args([
                format!("--device={device}"),
                format!("--count={PROGRAMS}"),
                format!("--seed={seed}"),
            ]);
            anyhow::Ok(fuzzer)
        };

        let (mut suites, mut programs): (Vec<Command>, _) =
            (Vec::new(), vec![fuzzer("wgpu:core", 8, 0)?]);
        for (lanes, _) in SHARES {
            let mut tests = suite("wgpu", lanes)?;
            let others = SHARES.iter().filter(|share| share.0 != lanes).flat_map(|share| share.1);
            skip(
                &mut tests,
                &[&[BROWSER, "code::"][..], &Vec::from_iter(others.copied())].concat(),
            );
            suites.push(tests);
            programs.push(fuzzer("wgpu", lanes, 100 * lanes)?);
        }
        let (mut core, mut browser) = (suite("wgpu:core", 8)?, suite("wgpu", 8)?);
        let mut bench = on_lavapipe(&bench::target(), 8)?;
        core.args(FOR_A_BROWSER);
        bench.args(["--smoke", "--device=wgpu"]);
        browser.arg(BROWSER).env("HEDDLE_TEST_WGSL", &dump);
        suites.extend([core, bench]);

        let mut translate = shell::command(self.built.find(&Target::new(
            "heddle-wgpu",
            Kind::Example,
            "translate",
        ))?);
        translate.arg(&dump).arg(prefix.join("bin/spirv-val"));
        let mut outcomes: Vec<_> = suites.into_iter().map(|command| self.suite(command)).collect();
        outcomes
            .extend(programs.into_iter().chain([translate]).map(|command| self.program(command)));
        outcomes.into_iter().chain([self.suite(browser)]).collect()
    }
}
