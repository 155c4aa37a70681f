//! The project's own commands, run as `cargo xtask COMMAND`.

mod api;
mod bench;
mod cargo;
mod cross;
mod first_screen;
mod fuzz;
mod pack;
mod shell;
mod test;
mod tools;
mod wheels;

use std::process::ExitCode;

use clap::Parser;

/// Tests, fuzzes, measures and packs Heddle.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Runs every test, and names what had to be skipped.
    Test(test::Options),
    /// Times Heddle against its peers: [--device D] [--json] [CASE...]
    #[command(disable_help_flag = true)]
    Bench(bench::Options),
    /// Compares the devices on random kernels.
    Fuzz(fuzz::Options),
    /// Rewrites the listing of the public API, which the tests compare.
    Api,
    /// Checks that Heddle compiles for Windows, macOS and wasm32.
    Cross,
    /// Gathers binaries and one script in target/pack, for a GPU machine that has no Rust.
    Pack(pack::Options),
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Test(options) => test::run(options),
        Task::Bench(options) => bench::run(options),
        Task::Fuzz(options) => fuzz::run(options),
        Task::Api => api::run(),
        Task::Cross => cross::run(),
        Task::Pack(options) => pack::run(options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
