//! PyTorch's operations and transformers' GPT-2, in a Python process that takes turns with this one.

use std::any::type_name;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use serde_json::{Value, json};

use super::Missing;
use crate::cases::Bench;
use crate::timing::{self, Side};

const SCRIPT: &str = include_str!("torch_ops.py");
const MISSING: Missing = Missing("PyTorch", "`python3` needs `torch` and `transformers`");

pub struct Torch {
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

impl Torch {
    /// `None` if only Heddle's results matter.
    pub fn start(bench: &Bench) -> Result<Option<Self>> {
        if bench.smoke {
            return Ok(None);
        }
        let device = if bench.is_cpu() { "cpu" } else { bench.device.name() };
        let mut python = Command::new("python3");
        python.args(["-c", SCRIPT, device, &bench.threads()?.to_string()]);
        // glibc then keeps freed memory, so a new result does not pay for its pages at each run.
        python.env("MALLOC_MMAP_MAX_", "0").env("MALLOC_TRIM_THRESHOLD_", (1u64 << 40).to_string());
        // Its large tensors then have huge pages, as Heddle's buffers do.
        python.env("THP_MEM_ALLOC_ENABLE", "1");
        let spawned = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|_| MISSING)?;
        let (requests, answers) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut torch = Self { child, requests, answers: BufReader::new(answers) };
        ensure!(torch.answer().is_ok_and(|answer| answer == "ready"), MISSING);
        Ok(Some(torch))
    }

    /// Adds a job to those that are timed, and gives its result. The inputs have these shapes.
    pub fn add<T: Pod>(&mut self, mut job: Value, inputs: &[(&[T], &[usize])]) -> Result<Vec<T>> {
        let dtype = match type_name::<T>() {
            "f32" => "float32",
            "u32" => "int32",
            _ => "bfloat16",
        };
        job["inputs"] = inputs.iter().map(|(_, shape)| json!([dtype, shape])).collect();
        writeln!(self.requests, "{job}")?;
        for (items, _) in inputs {
            self.requests.write_all(bytemuck::cast_slice(items)).context("PyTorch has stopped")?;
        }
        let mut result = vec![T::zeroed(); self.answer()?.parse::<usize>()? / size_of::<T>()];
        self.answers.read_exact(bytemuck::cast_slice_mut(&mut result))?;
        Ok(result)
    }

    pub fn ask(&mut self, request: Value) -> Result<String> {
        writeln!(self.requests, "{request}").context("PyTorch has stopped")?;
        self.answer()
    }

    /// Runs all its jobs.
    pub fn side(&mut self) -> impl Side {
        timing::rested(|repeats| Ok(self.ask(json!({ "run": repeats }))?.parse()?))
    }

    fn answer(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.answers.read_line(&mut line)? > 0, "PyTorch has stopped");
        Ok(line.trim_end().into())
    }
}

impl Drop for Torch {
    fn drop(&mut self) {
        // It is idle, and would take a while to end by itself.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
