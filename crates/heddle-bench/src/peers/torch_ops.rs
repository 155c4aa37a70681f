//! PyTorch's operations and transformers' GPT-2, in a Python process that takes turns with this one.

use std::any::type_name;
use std::process::Command;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use serde_json::{Value, json};

use super::Missing;
use super::python::Python;
use crate::cases::Bench;
use crate::timing::{self, Side};

const SCRIPT: &str = include_str!("torch_ops.py");
const MISSING: Missing = Missing("PyTorch", "`python3` needs `torch` and `transformers`");

pub struct Torch(Python);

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
        let mut python = Python::spawn(&mut python).map_err(|_| MISSING)?;
        ensure!(python.is_ready(), MISSING);
        Ok(Some(Self(python)))
    }

    /// Adds a job to those that are timed, and gives its result. The inputs have these shapes.
    pub fn add<T: Pod>(&mut self, mut job: Value, inputs: &[(&[T], &[usize])]) -> Result<Vec<T>> {
        let dtype = match type_name::<T>() {
            "f32" => "float32",
            "u32" => "int32",
            _ => "bfloat16",
        };
        job["inputs"] = inputs.iter().map(|(_, shape)| json!([dtype, shape])).collect();
        self.0.tell(job)?;
        inputs.iter().try_for_each(|(items, _)| self.0.send(items))?;
        let bytes: usize = self.0.answer()?.parse()?;
        self.0.receive(bytes / size_of::<T>())
    }

    pub fn ask(&mut self, request: Value) -> Result<String> {
        self.0.ask(request)
    }

    /// Runs all its jobs.
    pub fn side(&mut self) -> impl Side {
        timing::rested(|repeats| Ok(self.ask(json!({ "run": repeats }))?.parse()?))
    }
}
