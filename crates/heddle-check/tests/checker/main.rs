//! The interpreter and each of its reports, on kernels in the IR's text form.

mod accesses;
// Its test runs here, so that the whole crate need not be optimised twice.
#[allow(dead_code)]
#[path = "../../src/race/clock.rs"]
mod clock;
mod control;
mod fences;
mod hardware;
mod model;
mod options;
mod races;
mod schedules;
mod values;
mod waiting;

use heddle_check::{Arg, Grid, Outcome, Program, Settings};
use heddle_ir::Kernel;
use heddle_runtime::{Fault, FaultKind};

/// A launch of a kernel whose parameters are all buffers. Its body starts with `%t` (the local
/// index), `%g` (the group) and `%i` (the index in the grid) defined, as `u32`.
#[derive(Clone)]
struct Launch {
    memories: String,
    body: String,
    groups: u32,
    threads: u32,
    subgroup: u32,
    /// How many words each buffer holds. They start as zeros.
    len: usize,
    settings: Settings,
}

fn launch(groups: u32, threads: u32, memories: &str, body: &str) -> Launch {
    let (memories, body, len) = (memories.into(), body.into(), (groups * threads) as usize);
    Launch { memories, body, groups, threads, subgroup: 32, len, settings: Settings::default() }
}

impl Launch {
    /// With a piece of the body replaced.
    #[track_caller]
    fn with(&self, from: &str, to: &str) -> Self {
        assert!(self.body.contains(from), "no `{from}` in the body");
        Self { body: self.body.replace(from, to), ..self.clone() }
    }

    fn subgroup(&self, subgroup: u32) -> Self {
        Self { subgroup, ..self.clone() }
    }

    fn run(&self) -> (Outcome, Vec<Vec<u32>>) {
        let Self { memories, body, threads, .. } = self;
        let text = format!(
            "kernel \"test\" group {threads} 1 1 {{\n{memories}\n%t: u32 = local_index\n\
             %g: u32 = group_id.x\n%base: u32 = mul %g, {threads}u32\n%i: u32 = add %base, %t\n\
             {body}\n}}"
        );
        let kernel: Kernel = text.parse().unwrap();
        let mut buffers = vec![vec![0u32; self.len]; kernel.params.len()];
        let words = buffers.iter_mut().map(|words| Arg::BufferMut(bytemuck::cast_slice_mut(words)));
        let extent = [(self.groups * threads).into(), 1, 1];
        let outcome = Program::new(kernel, self.subgroup).unwrap().run_with(
            Grid { groups: [self.groups, 1, 1], extent },
            &mut words.collect::<Vec<_>>(),
            self.settings,
        );
        (outcome, buffers)
    }

    /// The first buffer, after a run with no report.
    #[track_caller]
    fn passes(&self) -> Vec<u32> {
        let (outcome, mut buffers) = self.run();
        outcome.result.unwrap();
        buffers.swap_remove(0)
    }

    /// Checks the report's kind, the lines that it quotes, and a part of its text.
    #[track_caller]
    fn fails(&self, kind: FaultKind, lines: &[u32], text: &str) -> Fault {
        let error = self.run().0.result.expect_err("there is no report");
        let fault = error.fault().unwrap();
        let sites = [fault.site()].into_iter().chain(fault.other_sites());
        let quoted: Vec<_> = sites.map(|site| site.source_line().line()).collect();
        assert_eq!((fault.kind(), &quoted[..]), (kind, lines), "{error}");
        assert!(error.to_string().contains(text), "no `{text}` in: {error}");
        fault.clone()
    }
}

const OUT: &str = "buffer $out: u32 mut";
const OUT_AND_TILE: &str = "buffer $out: u32 mut\nshared $tile: u32 64";
const SUBGROUP_SIZES: [u32; 5] = [4, 8, 16, 32, 64];

fn each(count: u32, value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..count).map(value).collect()
}
