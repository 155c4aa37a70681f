//! The GPT-2 example against transformers: the time for each of 50 greedy tokens, at a batch of 1.

use anyhow::{Context, Result, ensure};
use heddle_gpt2::{Generator, Model, download};
use serde_json::json;

use super::Bench;
use crate::peers::torch_ops::Torch;
use crate::report::Row;
use crate::timing;

/// "The loom was invented in"
const PROMPT: [u32; 6] = [464, 300, 4207, 373, 15646, 287];
const COUNT: usize = 50;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let mut torch = Torch::start(bench)?.context("the example's own tests check its results")?;
    let seeded = tempfile::tempdir()?;
    let (folder, peer) = match download() {
        Ok(folder) => (folder, "transformers"),
        Err(error) => {
            eprintln!("warning: {error:#}");
            torch.ask(json!({ "seeded": seeded.path() }))?;
            (seeded.path().into(), "transformers, seeded weights")
        }
    };
    let model = Model::load(&bench.device, &folder)?;
    let mut generator = Generator::new(&model)?;
    let job = json!({ "job": "gpt2", "folder": folder, "prompt": PROMPT, "count": COUNT });
    let (ours, theirs) = (generator.generate(&PROMPT, COUNT)?, torch.add::<u32>(job, &[])?);
    ensure!(ours == theirs, "Heddle gives the tokens {ours:?}, and transformers {theirs:?}");

    let generate = || generator.generate(&PROMPT, COUNT).map(drop);
    let mut figures =
        bench.race(timing::rested(timing::batch(generate, || anyhow::Ok(()))), torch.side())?;
    (figures.ours, figures.theirs) = (figures.ours / COUNT as f64, figures.theirs / COUNT as f64);
    Ok(vec![Row::new(peer, figures, bench.pick(1.2, 3.0))])
}
