//! Times Heddle against its peers. Internal: run it with `cargo xtask bench`.
//!
//! Each file in `cases` holds a kernel and its peers. A case checks both sides' results, then
//! times them in turn. To add one, write its file and list it in `cases::ALL`.

mod cases;
mod contest;
mod data;
mod memory;
mod peers;
mod record;
mod report;
mod tiling;
mod timing;

use std::collections::BTreeSet;
use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use heddle::Device;

use crate::cases::{Bench, Case};
use crate::peers::Missing;
use crate::report::Report;

/// Times Heddle against its peers. A ratio is the peer's figure over Heddle's, so more is better.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// The cases to run [default: all but the slow ones]
    #[arg(value_name = "CASE")]
    cases: Vec<String>,
    /// The device to run on [default: cpu, check, and cuda if there is one]
    #[arg(long)]
    device: Option<String>,
    /// Print one JSON object a line.
    #[arg(long)]
    json: bool,
    /// Put the results in docs/performance.md, and draw its chart again.
    #[arg(long, conflicts_with_all = ["smoke", "sweep"])]
    record: bool,
    /// Only check each case's results, at a small size.
    #[arg(long, conflicts_with = "json")]
    smoke: bool,
    /// Time the tile cases briefly with each of these changes to their pinned parameters, such as
    /// `bm=128,bn=256,bk=64,depth=4,lowering=group`. Put it last.
    #[arg(long, value_name = "CHANGES", num_args = 1.., conflicts_with = "json")]
    sweep: Vec<String>,
    /// Print the names of the cases that would run.
    #[arg(long)]
    list: bool,
    /// Print what xtask must supply for the cases that would run.
    #[arg(long, hide = true)]
    needs: bool,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let cache = tempfile::tempdir()?;
    let threads = std::thread::available_parallelism()?.to_string();
    // SAFETY: no other thread has started yet.
    unsafe {
        // The compile cases would fill the user's cache with kernels that never run again.
        env::set_var("HEDDLE_CACHE", cache.path());
        env::set_var("POCL_CACHE_DIR", cache.path().join("pocl"));
        // Left alone, PoCL counts the machine's cores, and not those that this process may use.
        env::set_var("POCL_CPU_MAX_CU_COUNT", threads);
        // OpenBLAS's threads spin for 2^24 cycles after their work, and not into Heddle's turn.
        env::set_var("OPENBLAS_THREAD_TIMEOUT", "24");
        // These would keep it from the kernels that suit this CPU.
        ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"].iter().for_each(|name| env::remove_var(name));
    }

    let plan = plan(options)?;
    if options.list || options.needs {
        let needs = plan.iter().flat_map(|(case, device)| case.needs(device));
        let names = plan.iter().map(|(case, _)| case.name);
        let words: BTreeSet<&str> = if options.needs { needs.collect() } else { names.collect() };
        words.iter().for_each(|word| println!("{word}"));
        return Ok(());
    }

    let mut report = Report::new(options.json);
    let (mut passed, mut failed) = (0, 0);
    for (case, name) in plan {
        let device = Device::open(name)?;
        let bench =
            Bench { case: case.name, device, name, smoke: options.smoke, sweep: &options.sweep };
        let outcome = match (case.run)(&bench) {
            // By then Heddle's result has been checked, which is all that is asked.
            Err(error) if options.smoke && error.downcast_ref().is_some_and(Missing::is_tool) => {
                Ok(Vec::new())
            }
            outcome => outcome,
        };
        match outcome {
            Ok(_) if options.smoke => {
                println!("test {} on {name} ... ok", case.name);
                passed += 1;
            }
            Ok(rows) => {
                rows.iter().for_each(|row| report.print(case.name, name, row));
                if options.record {
                    record::keep(case.name, kind_of(name), &rows)?;
                }
            }
            Err(error) if error.is::<Missing>() && options.cases.is_empty() => {
                eprintln!("skipped: {} on {name}: {error}", case.name);
            }
            Err(error) => {
                eprintln!("error: {} on {name}: {error:#}", case.name);
                failed += 1;
            }
        }
    }
    if options.smoke {
        let verdict = if failed == 0 { "ok" } else { "FAILED" };
        println!("test result: {verdict}. {passed} passed; {failed} failed");
    }
    ensure!(failed == 0, "{failed} of the cases failed");
    Ok(())
}

/// The cases to run, each with the name of its device.
fn plan(options: &Options) -> Result<Vec<(&'static Case, &str)>> {
    let devices = match &options.device {
        Some(name) => Device::open(name).map(|_| vec![name.as_str()])?,
        None if Device::open("cuda").is_ok() => vec!["cpu", "cuda", "check"],
        None => vec!["cpu", "check"],
    };
    let runs = |case: &'static Case| {
        let simulates =
            move |name: &str| case.tiled && options.smoke && name.starts_with("check:sm_");
        let fits = move |name: &&&str| {
            (case.devices.contains(&kind_of(name)) || simulates(name))
                && (case.tiled || options.sweep.is_empty())
        };
        devices.iter().filter(fits).map(move |&name| (case, name))
    };
    if options.cases.is_empty() {
        let plan: Vec<_> = cases::ALL.iter().filter(|case| !case.slow).flat_map(runs).collect();
        ensure!(!plan.is_empty(), "no case runs on {}", devices.join(" or "));
        return Ok(plan);
    }

    let mut plan = Vec::new();
    for name in &options.cases {
        let case = cases::ALL.iter().find(|case| case.name == name).with_context(|| {
            let mut names: Vec<&str> = cases::ALL.iter().map(|case| case.name).collect();
            names.dedup();
            format!("there is no case `{name}`; the cases are {}", names.join(", "))
        })?;
        ensure!(case.tiled || options.sweep.is_empty(), "`{name}` has no parameters to sweep");
        let (wanted, have) = (case.devices.join(" or "), devices.join(" or "));
        ensure!(runs(case).count() > 0, "`{name}` runs on {wanted}, and not on {have}");
        plan.extend(cases::ALL.iter().filter(|case| case.name == name).flat_map(runs));
    }
    Ok(plan)
}

/// `cuda` for `cuda:1`.
fn kind_of(device: &str) -> &str {
    device.split_once(':').map_or(device, |(kind, _)| kind)
}
