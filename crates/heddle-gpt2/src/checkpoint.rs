//! Reads a model's folder, as transformers saves it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Config {
    pub vocabulary: usize,
    pub positions: usize,
    pub width: usize,
    pub heads: usize,
    pub layers: usize,
    pub epsilon: f64,
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read(path)?)
            .with_context(|| format!("{} is no GPT-2's configuration", path.display()))
    }

    fn parse(text: &[u8]) -> Result<Self> {
        let json: Value = serde_json::from_slice(text)?;
        let size = |name| {
            let size = json[name].as_u64().filter(|size| (1..1 << 24).contains(size));
            size.map(|size| size as usize).with_context(|| format!("`{name}` must be a size"))
        };
        let assumed: [(_, Value); 4] = [
            ("activation_function", "gelu_new".into()),
            ("scale_attn_weights", true.into()),
            ("scale_attn_by_inverse_layer_idx", false.into()),
            ("tie_word_embeddings", true.into()),
        ];
        for (name, value) in assumed {
            ensure!(json[name].is_null() || json[name] == value, "`{name}` must be {value}");
        }
        let (width, heads) = (size("n_embd")?, size("n_head")?);
        ensure!(width.is_multiple_of(heads), "`n_head` must divide `n_embd`");
        Ok(Self {
            vocabulary: size("vocab_size")?,
            positions: size("n_positions")?,
            layers: size("n_layer")?,
            epsilon: json["layer_norm_epsilon"].as_f64().unwrap_or(1e-5),
            width,
            heads,
        })
    }
}

pub struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self(SafeTensors::deserialize(bytes).context("it is truncated or damaged")?))
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let found = self.0.tensor(name).or_else(|_| self.0.tensor(&format!("transformer.{name}")));
        let tensor = found.ok().with_context(|| format!("it has no tensor `{name}`"))?;
        let (found, dtype) = (tensor.shape(), tensor.dtype());
        ensure!(dtype == Dtype::F32, "`{name}` is of type {dtype:?}, and must be F32");
        ensure!(found == shape, "`{name}` has the shape {found:?}, and must have {shape:?}");
        Ok(bytemuck::pod_collect_to_vec(tensor.data()))
    }
}
