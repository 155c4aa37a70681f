//! Continues prompts with GPT-2.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use heddle::Device;
use heddle_gpt2::{Generator, Model, download};
use tokenizers::{DecodeOptions, EncodeOptions};

/// Continues each prompt with GPT-2's likeliest tokens, on the device that HEDDLE_DEVICE names or
/// else the best one.
#[derive(Parser)]
struct Options {
    #[arg(value_name = "PROMPT", required = true)]
    prompts: Vec<String>,
    /// How many tokens to add.
    #[arg(long, default_value_t = 50)]
    tokens: usize,
    /// A folder with config.json, model.safetensors and tokenizer.json [default: download
    /// openai-community/gpt2]
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// Print the new tokens' numbers, and not the text.
    #[arg(long)]
    ids: bool,
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<()> {
    let (device, folder) = (Device::best()?, options.model.map_or_else(download, Ok)?);
    let (model, path) = (Model::load(&device, &folder)?, folder.join("tokenizer.json"));
    let tokenizer = tokenizers::from_file(&path).map_err(|error| anyhow!(error));
    let tokenizer = tokenizer.with_context(|| format!("cannot load {}", path.display()))?;
    let mut generator = Generator::new(&model)?;
    for prompt in options.prompts {
        let encoded = tokenizer.encode(prompt.as_str(), &EncodeOptions::default()).wait();
        let encoded = encoded.map_err(|error| anyhow!(error))?;
        let given: Vec<u32> = encoded.iter().flat_map(|it| it.ids()).copied().collect();
        let start = Instant::now();
        let new = generator.generate(&given, options.tokens)?;
        eprintln!("{} tokens on {device} in {:.2?}", new.len(), start.elapsed());
        if options.ids {
            println!("{new:?}");
        } else {
            let text = tokenizer.decode(&new, &DecodeOptions::default());
            println!("{prompt}{}", text.map_err(|error| anyhow!(error))?);
        }
    }
    Ok(())
}
