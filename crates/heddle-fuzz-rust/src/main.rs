//! Tests the macros and the tracer against rustc.
//!
//! The build script writes random `#[device]` functions. Each must give on every device what it
//! gives on the host, and fault exactly where the host panics.

mod fixtures;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use heddle::prelude::*;

use crate::fixtures::Hash;

/// How many words each call gets: its three numbers are made of the first, and all are its slice.
const WORDS: usize = 6;
const CALLS: usize = 70;

pub struct Case {
    seed: u64,
    host: fn(u32, i64, f32, &[u32], &mut Hash) -> u64,
    launch: fn(&Device, &Buffer<u32>, &mut Buffer<u64>) -> heddle::Result<()>,
}

#[device]
fn outcome(function: impl Fn(u32, i64, f32, &[u32], &mut Hash) -> u64, words: &[u32]) -> u64 {
    let (wide, mut hash) = ((words[1] as i32 as i64).wrapping_mul(words[2].into()), Hash(0));
    function(words[0], wide, words[3] as i32 as f32 / 4.0, words, &mut hash) ^ hash.0
}

macro_rules! kernel {
    () => {
        #[heddle::kernel(maths = "strict")]
        fn run(words: &[u32], results: &mut [u64]) {
            let call = thread::index();
            results[call] = outcome(function, &words[call * WORDS..][..WORDS]);
        }

        pub fn launch(
            device: &Device,
            words: &Buffer<u32>,
            results: &mut Buffer<u64>,
        ) -> heddle::Result<()> {
            run::launch(device, Grid::threads(results.len()), words, results)
        }
    };
}

#[allow(warnings, unconditional_panic, clippy::all)]
mod generated {
    use super::fixtures::*;
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/cases.rs"));
}

/// How a device's results differ from the host's, if they do.
fn compare(case: &Case, device: &Device) -> Result<(), String> {
    let mut rng = fastrand::Rng::with_seed(case.seed);
    let mut word = || if rng.bool() { rng.u32(..8) } else { rng.u32(..) };
    let (mut returning, mut expected, mut panicking) = (Vec::new(), Vec::new(), Vec::new());
    for words in (0..CALLS).map(|_| [(); WORDS].map(|()| word())) {
        match panic::catch_unwind(AssertUnwindSafe(|| outcome(case.host, &words))) {
            Ok(result) => {
                returning.push(words);
                expected.push(result);
            }
            Err(_) => panicking.push(words),
        }
    }
    let run = |calls: &[[u32; WORDS]]| {
        let mut results = device.zeros(calls.len())?;
        (case.launch)(device, &device.upload(calls.as_flattened())?, &mut results)?;
        results.to_vec()
    };
    let results = run(&returning).map_err(|error| error.to_string())?;
    if let Some(call) = (0..results.len()).find(|&call| results[call] != expected[call]) {
        return Err(format!("the result differs for {:?}", returning[call]));
    }
    panicking.iter().take(4).try_for_each(|&words| match run(&[words]) {
        Err(error) if error.fault().is_some() => Ok(()),
        other => Err(format!("the host panics for {words:?}, and the device gave {other:?}")),
    })
}

/// How many comparisons failed.
fn failures(devices: &[String]) -> heddle::Result<usize> {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !info.location().is_some_and(|location| location.file().ends_with("cases.rs")) {
            previous(info);
        }
    }));
    let mut failures = 0;
    for name in devices {
        let device = Device::open(name)?;
        for case in generated::CASES {
            if let Err(difference) = compare(case, &device) {
                eprintln!("case{} on {name}: {difference}", case.seed);
                failures += 1;
            }
        }
    }
    let count = generated::CASES.len();
    println!(
        "{count} functions of {}/cases.rs on {devices:?}: {failures} failures",
        env!("OUT_DIR")
    );
    Ok(failures)
}

/// Those that `HEDDLE_TEST_DEVICES` names, or else the checker, the CPU and any GPU.
fn devices_present() -> Vec<String> {
    let gpu = Device::open("cuda").map_or("", |_| ",cuda");
    let names = std::env::var("HEDDLE_TEST_DEVICES").unwrap_or(format!("check,cpu{gpu}"));
    names.split(',').map(String::from).collect()
}

fn main() -> heddle::Result<ExitCode> {
    Ok(if failures(&devices_present())? == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
