//! Looks for miscompiles. It makes random programs in the IR, runs each on the interpreter as it
//! is, and compares that with what each device makes of it: buffers, prints and faults.
//!
//! A failure is shrunk and printed. Saved in `tests/findings`, it becomes a test.

mod case;
mod compare;
mod generate;
mod reference;
mod shrink;
mod webgpu;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use heddle_ir::Family;
use heddle_runtime::Device;
use parking_lot::Mutex;

use crate::case::Case;
use crate::compare::{difference, open};
use crate::reference::Expected;

/// Between them they have each level of passes, each kind of target and each subgroup size.
const CHECKERS: [&str; 5] = [
    "check:sm_90,passes=full",
    "check:avx2,passes=full",
    "check:subgroup=64,passes=full",
    "check:avx512,passes=required",
    "check:neon,passes=none",
];

/// A run that takes this long is taken to hang.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Parser)]
#[command(about = "Compares random IR programs on the interpreter and on each device")]
struct Options {
    /// Saved cases to run, in place of random programs.
    files: Vec<PathBuf>,
    /// How many programs to run.
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// The first program's seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A device to test, or `passes` for five settings of `check`; may be repeated [default: all]
    #[arg(long = "device")]
    devices: Vec<String>,
    /// How many programs to run at once [default: one for each core]
    #[arg(long)]
    jobs: Option<usize>,
    /// How many failures to shrink and print in full.
    #[arg(long, default_value_t = 1)]
    shrink: u64,
    /// Print each program before it runs, to find one that crashes.
    #[arg(long)]
    print: bool,
}

fn main() -> Result<()> {
    // Programs that run once would only crowd the user's compile cache.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("HEDDLE_CACHE", "off") };
    let options = Options::parse();
    let devices = devices(&options.devices)?;
    let read = |path| -> Result<Case> { fs::read_to_string(path)?.parse() };
    let saved = options.files.iter().map(|it| read(it).with_context(|| it.display().to_string()));
    let saved = saved.collect::<Result<Vec<_>>>()?;
    let count = if saved.is_empty() { options.count } else { saved.len() as u64 };

    let (run, next) = (&Run::default(), &AtomicU64::new(0));
    let work = || {
        let devices: Vec<_> = devices.iter().map(Device::reopen).collect();
        while let number = next.fetch_add(1, Relaxed)
            && number < count
        {
            let seed = options.seed.wrapping_add(number);
            let (name, case) = match saved.get(number as usize) {
                Some(case) => (options.files[number as usize].display().to_string(), case.clone()),
                None => (format!("seed {seed}"), generate::case(seed)),
            };
            run.test(&name, &case, &devices, &options);
            if (number + 1).is_multiple_of(1000) {
                println!("{} programs so far", number + 1);
            }
        }
    };
    let jobs =
        options.jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
    thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.max(1)).map(|_| scope.spawn(work)).collect();
        while !workers.iter().all(|worker| worker.is_finished()) {
            run.end_if_hung();
            thread::sleep(Duration::from_millis(50));
        }
    });

    let names: Vec<_> = devices.iter().map(|device| &device.info().name[..]).collect();
    let (faulting, failures) = (run.faulting.load(Relaxed), run.failures.load(Relaxed));
    println!(
        "{count} programs, {faulting} with a fault, {failures} failures on {}",
        names.join(" ")
    );
    if let refusals @ 1.. = run.refusals.load(Relaxed) {
        println!("{refusals} runs were refused for a feature that an adapter lacks");
    }
    ensure!(failures == 0, "a device differs from the reference");
    Ok(())
}

fn devices(names: &[String]) -> Result<Vec<Device>> {
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let expanded = names.iter().flat_map(|name| match *name {
        "passes" => &CHECKERS[..],
        _ => std::slice::from_ref(name),
    });
    if !names.is_empty() {
        return expanded.map(|name| open(name)).collect();
    }
    let mut devices = CHECKERS.map(open).into_iter().collect::<Result<Vec<_>>>()?;
    for name in ["cpu", "cuda", "wgpu", "wgpu:core"] {
        devices.extend(open(name).inspect_err(|error| println!("left out: {error:#}")));
    }
    Ok(devices)
}

#[derive(Default)]
struct Run {
    faulting: AtomicU64,
    failures: AtomicU64,
    /// Runs that an adapter lacked a feature for.
    refusals: AtomicU64,
    /// When each launch that is under way began.
    running: Mutex<BTreeMap<String, Instant>>,
}

impl Run {
    fn test(&self, name: &str, case: &Case, devices: &[Device], options: &Options) {
        if options.print {
            println!("// {name}\n{case}");
        }
        let mut faults = false;
        for device in devices {
            let place = format!("{name} on {}", device.info().name);
            let target = &device.info().target;
            let is_webgpu = matches!(target.family, Family::WebGpu(_));
            if is_webgpu && webgpu::is_refused(case, target) {
                self.refusals.fetch_add(1, Relaxed);
                continue;
            }
            let run = |case: &Case| -> Result<_> {
                let flushed = is_webgpu.then(|| webgpu::without_subnormals(case));
                let case = flushed.as_ref().unwrap_or(case);
                let expected = reference::run(case, target.subgroup_size)?;
                self.running.lock().insert(place.clone(), Instant::now());
                let difference = difference(case, &expected, device);
                self.running.lock().remove(&place);
                Ok((expected, difference))
            };
            let (expected, difference) = match run(case) {
                Ok(outcome) => outcome,
                Err(error) => (Expected::AnyFault, Some(error.to_string())),
            };
            faults |= !matches!(expected, Expected::Results(_));
            let Some(difference) = difference else { continue };
            println!("{place}: {difference}");
            if self.failures.fetch_add(1, Relaxed) < options.shrink {
                let complaint = |case: &Case| run(case).ok()?.1;
                // The first word tells one sort of failure from another.
                let sort = difference.split(' ').next().unwrap_or_default();
                let fails = |case: &Case| complaint(case).is_some_and(|it| it.starts_with(sort));
                let small = shrink::shrink(case.clone(), fails);
                let complaint = complaint(&small).unwrap_or(difference).replace('\n', "\n// ");
                println!("// {place}, shrunk: {complaint}\n{small}");
            }
            break;
        }
        self.faulting.fetch_add(faults.into(), Relaxed);
    }

    fn end_if_hung(&self) {
        if let Some((place, _)) = self.running.lock().iter().find(|it| it.1.elapsed() > PATIENCE) {
            println!("{place}: no end after {PATIENCE:?}");
            process::exit(1);
        }
    }
}
