//! The `heddle` command.

mod db;
mod devices;
mod digest;
mod doctor;
mod formats;
mod replay;
mod report;
mod trial;
mod tune;
mod units;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Lists and tests the devices that Heddle can use, tunes kernels, and shows the results.
#[derive(Parser)]
#[command(name = "heddle", version)]
enum Command {
    /// List each device with its limits, or why it cannot be used
    Devices {
        /// The devices to list, such as `cuda:1` or `check:sm_90` [default: all]
        names: Vec<String>,
        /// Print one JSON object for each device, a line each
        #[arg(long)]
        json: bool,
    },
    /// Show what is installed, run test kernels on each device, and say how to mend what is wrong
    Doctor {
        /// The devices to test, which must then all work [default: all]
        names: Vec<String>,
    },
    /// Find the best parameters of a CUDA C++ or C kernel
    Tune(Box<tune::Options>),
    /// List, show, export, import, merge or clean stored results
    Db(db::Arguments),
    /// Chart results in one HTML page
    Report(report::Arguments),
    #[command(hide = true)]
    TuneWorker,
}

fn main() -> ExitCode {
    let out = &mut io::stdout();
    let healthy: anyhow::Result<bool> = match Command::parse() {
        Command::Devices { names, json } => devices::list(out, &names, json).map_err(Into::into),
        Command::Doctor { names } => doctor::examine(out, &names).map_err(Into::into),
        Command::Tune(options) => tune::run(&options).map(|()| true),
        Command::Db(arguments) => db::run(out, arguments).map(|()| true),
        Command::Report(arguments) => report::run(out, arguments).map(|()| true),
        Command::TuneWorker => tune::serve().map(|()| true),
    };
    let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match healthy {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        // The reader has seen enough.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("heddle: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The names that were given, or else every device's.
fn or_all(names: &[String]) -> Vec<String> {
    if names.is_empty() { heddle::Device::names() } else { names.into() }
}

/// Writes a label and some text, whose later lines start under its first.
fn row(out: &mut impl Write, label: &str, text: impl ToString) -> io::Result<()> {
    let label = format!("{label:13} ");
    let indent = format!("\n{:1$}", "", label.chars().count());
    writeln!(out, "{label}{}", text.to_string().trim_end().replace('\n', &indent))
}
