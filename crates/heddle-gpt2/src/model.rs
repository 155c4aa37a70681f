//! The weights on a device, and the layers that use them.

use std::path::Path;

use anyhow::{Context, Result};
use heddle::prelude::*;
use heddle_ops::{Matmul, Norm, transpose};

use crate::checkpoint::{self, Config, Weights};

/// The most that WebGPU is sure to let a kernel see of one buffer.
const BINDING_BYTES: usize = 128 << 20;

/// A GPT-2 on a device.
pub struct Model {
    pub(crate) device: Device,
    pub(crate) config: Config,
    /// Runs of the rows of the tokens' embeddings, which also give the logits.
    pub(crate) embeddings: Vec<Buffer<f32>>,
    pub(crate) positions: Buffer<f32>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) last_norm: LayerNorm,
}

pub struct Block {
    pub attention_norm: LayerNorm,
    pub qkv: Linear,
    pub projection: Linear,
    pub mlp_norm: LayerNorm,
    pub up: Linear,
    pub down: Linear,
}

impl Model {
    /// From a folder with `config.json` and `model.safetensors`.
    pub fn load(device: &Device, folder: &Path) -> Result<Self> {
        let (config, path) =
            (Config::read(&folder.join("config.json"))?, folder.join("model.safetensors"));
        let bytes = checkpoint::read(&path)?;
        let model =
            Weights::parse(&bytes).and_then(|weights| Self::upload(device, config, &weights));
        model.with_context(|| format!("cannot load {}", path.display()))
    }

    fn upload(device: &Device, config: Config, weights: &Weights) -> Result<Self> {
        let Config { vocabulary, positions, width, layers, epsilon, .. } = config;
        let upload =
            |name: &str, shape: &[usize]| anyhow::Ok(device.upload(&weights.get(name, shape)?)?);
        let norm = |name: &str| {
            let [weight, bias] =
                ["weight", "bias"].map(|it| upload(&format!("{name}.{it}"), &[width]));
            anyhow::Ok(LayerNorm { weight: weight?, bias: bias?, epsilon })
        };
        let linear = |name: &str, inputs: usize, outputs: usize| {
            let stored = upload(&format!("{name}.weight"), &[inputs, outputs])?;
            let mut weight = device.zeros(stored.len())?;
            transpose(
                device,
                &stored.tensor([inputs, outputs])?,
                &mut weight.tensor_mut([outputs, inputs])?,
            )?;
            anyhow::Ok(Linear { weight, bias: upload(&format!("{name}.bias"), &[outputs])? })
        };
        let block = |layer| {
            Ok(Block {
                attention_norm: norm(&format!("h.{layer}.ln_1"))?,
                qkv: linear(&format!("h.{layer}.attn.c_attn"), width, 3 * width)?,
                projection: linear(&format!("h.{layer}.attn.c_proj"), width, width)?,
                mlp_norm: norm(&format!("h.{layer}.ln_2"))?,
                up: linear(&format!("h.{layer}.mlp.c_fc"), width, 4 * width)?,
                down: linear(&format!("h.{layer}.mlp.c_proj"), 4 * width, width)?,
            })
        };

        let table = weights.get("wte.weight", &[vocabulary, width])?;
        // Two parts at least, so that a small model takes the same path as a large one.
        let rows = (BINDING_BYTES / size_of::<f32>() / width).min(vocabulary.div_ceil(2));
        let parts = table.chunks(rows * width).map(|part| device.upload(part));
        Ok(Self {
            device: device.clone(),
            config,
            embeddings: parts.collect::<heddle::Result<_>>()?,
            positions: upload("wpe.weight", &[positions, width])?,
            blocks: (0..layers).map(block).collect::<Result<_>>()?,
            last_norm: norm("ln_f")?,
        })
    }
}

pub struct LayerNorm {
    weight: Buffer<f32>,
    bias: Buffer<f32>,
    epsilon: f64,
}

impl LayerNorm {
    pub fn apply(&self, on: &Stream, x: &Buffer<f32>, y: &mut Buffer<f32>) -> heddle::Result<()> {
        let shape @ [_, width] = [x.len() / self.bias.len(), self.bias.len()];
        let norm = Norm::layer(self.epsilon).weight(&self.weight.tensor([width])?);
        norm.bias(&self.bias.tensor([width])?).launch(
            on,
            &x.tensor(shape)?,
            1,
            &mut y.tensor_mut(shape)?,
        )
    }
}

pub struct Linear {
    /// A row for each output, so that one token's product reads memory in order.
    weight: Buffer<f32>,
    bias: Buffer<f32>,
}

impl Linear {
    pub fn apply<'a>(
        &'a self,
        on: &Stream,
        product: Matmul<'a, f32>,
        x: &Buffer<f32>,
        y: &mut Buffer<f32>,
    ) -> heddle::Result<()> {
        let n = self.bias.len();
        let (m, k) = (y.len() / n, self.weight.len() / n);
        let (product, weight) =
            (product.bias(&self.bias.tensor([n])?), self.weight.tensor([n, k])?);
        product.launch(on, &x.tensor([m, k])?, &weight.permute([1, 0])?, &mut y.tensor_mut([m, n])?)
    }
}
