//! The Python package against Triton and cuda.core. Both sides run in one Python process and on the
//! same tensors, and this process tells them when.

use std::cell::RefCell;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::peers::Missing;
use crate::peers::python::Python;
use crate::report::Row;
use crate::timing;

/// Triton reads a kernel's source from its file.
const SCRIPTS: [(&str, &str); 4] = [
    ("serve.py", include_str!("serve.py")),
    ("contest.py", include_str!("contest.py")),
    ("launches.py", include_str!("launches.py")),
    ("against_triton.py", include_str!("against_triton.py")),
];

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    ensure!(bench.is_cpu() || bench.is_gpu(), Missing("a GPU", "PyTorch cannot use the stand-in"));
    let program = env::var_os("HEDDLE_BENCH_PYTHON").ok_or(Missing::tool("the Python package"))?;
    let folder = tempfile::tempdir()?;
    SCRIPTS.iter().try_for_each(|(name, text)| fs::write(folder.path().join(name), text))?;

    let mut command = Command::new(program);
    let device = if bench.is_cpu() { "cpu" } else { bench.device.name() };
    command.arg(folder.path().join("serve.py")).args([bench.case, device]);
    command.args(bench.smoke.then_some("small")).env("HEDDLE_DEVICE", bench.name);
    // Each side searches for its best parameters, and neither keeps what it finds.
    let tune = if bench.case == "python_launch" { "stored" } else { "first-use" };
    command.env("HEDDLE_TUNE", tune).env("HEDDLE_TUNE_DB", folder.path().join("tune.db"));
    command.env("TRITON_CACHE_DIR", folder.path().join("triton"));
    let python = RefCell::new(Python::spawn(&mut command)?);

    let mut rows = Vec::new();
    loop {
        let contest = serde_json::from_str::<Value>(&python.borrow_mut().ask("next")?)?;
        if contest.is_null() {
            return Ok(rows);
        }
        rows.push(race(bench, &python, &contest)?);
    }
}

/// See contest.py for the fields.
fn race(bench: &Bench, python: &RefCell<Python>, contest: &Value) -> Result<Row> {
    let batch = |side: &'static str| {
        move |repeats: u32| {
            python
                .borrow_mut()
                .ask(format!("{side} {repeats}"))?
                .parse()
                .context("Python gave no time")
        }
    };
    let figures = match contest["calls"].as_u64().map(|calls| calls as u32) {
        Some(calls) => {
            let each = |side| move || Ok(batch(side)(calls)? / f64::from(calls));
            let theirs = || contest["budget"].as_f64().map_or_else(each("theirs"), Ok);
            bench.race(each("ours"), theirs)?
        }
        None => bench.race(timing::rested(batch("ours")), timing::rested(batch("theirs")))?,
    };
    let text = |field: &str| &*contest[field].as_str().unwrap_or_default().to_owned().leak();
    let row = Row::new(text("peer"), figures, contest["target"].as_f64());
    Ok(Row { suffix: text("suffix"), ..row })
}
