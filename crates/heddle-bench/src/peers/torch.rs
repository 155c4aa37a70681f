//! PyTorch's attention, in a Python process that takes turns with this one.

use std::process::Command;

use anyhow::{Result, bail};
use heddle::bf16;

use super::Missing;
use super::python::Python;
use crate::cases::Bench;
use crate::contest::Rival;

const SCRIPT: &str = include_str!("torch_attention.py");
const MISSING: Missing = Missing("PyTorch", "`python3` needs a build of it for the GPU");

pub struct Torch {
    /// `None` if there is no Python, or no GPU for it.
    python: Option<Python>,
    has_inputs: bool,
}

impl Torch {
    /// Returns while PyTorch is still loading. `sizes` are the heads, the length and the width.
    pub fn start(bench: &Bench, sizes: [usize; 3]) -> Self {
        let mut command = Command::new("python3");
        command.args(["-c", SCRIPT, bench.device.name()]).args(sizes.map(|it| it.to_string()));
        let python = bench.is_gpu().then(|| Python::spawn(&mut command).ok()).flatten();
        Self { python, has_inputs: false }
    }

    /// Its fastest back end for q, k and v, which are the same at each call.
    pub fn rival(&mut self, inputs: &[Vec<bf16>; 3], causal: bool) -> Result<Rival<'_, bf16>> {
        self.python.take_if(|python| !self.has_inputs && !python.is_ready());
        let python = self.python.as_mut().ok_or(MISSING)?;
        if !std::mem::replace(&mut self.has_inputs, true) {
            inputs.iter().try_for_each(|input| python.send(input))?;
        }
        let name = match python.ask(format!("choose {}", u32::from(causal)))?.as_str() {
            "cudnn" => "PyTorch's cuDNN",
            "flash" => "PyTorch's flash",
            "efficient" => "PyTorch's efficient",
            other => bail!("PyTorch chose `{other}`, which is no back end"),
        };
        let result = python.receive(inputs[0].len())?;
        let batch = Box::new(|repeats| Ok(python.ask(format!("run {repeats}"))?.parse()?));
        Ok(Rival { name, result, batch })
    }
}
