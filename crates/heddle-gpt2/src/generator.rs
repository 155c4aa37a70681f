//! Greedy generation: the prompt in one pass, and then a recorded graph for each token.

use anyhow::ensure;
use heddle::prelude::*;
use heddle::{Graph, Result};
use heddle_ops::{Activation, ArgMax, Attention, Matmul, append_to_cache, matmul, reduce};

use crate::checkpoint::Config;
use crate::model::Model;

/// Continues texts, one at a time.
pub struct Generator<'a> {
    model: &'a Model,
    text: Text,
    step: Graph,
}

/// All that changes from token to token is on the device, so the host only replays.
struct Text {
    tokens: Buffer<u32>,
    length: Buffer<u32>,
    /// Each layer's keys and values.
    caches: Vec<[Buffer<f32>; 2]>,
}

impl<'a> Generator<'a> {
    /// Compiles and records the work for one token.
    pub fn new(model: &'a Model) -> Result<Self> {
        let (device, Config { positions, width, layers, .. }) = (&model.device, model.config);
        let cache = || device.zeros(positions * width);
        let caches = (0..layers).map(|_| Ok([cache()?, cache()?])).collect::<Result<_>>()?;
        let mut text =
            Text { tokens: device.zeros(positions + 1)?, length: device.zeros(1)?, caches };
        let step = device.record(|stream| text.extend(stream, model, 1))?;
        Ok(Self { model, text, step })
    }

    /// The `count` tokens that follow, each the likeliest after those before it.
    pub fn generate(&mut self, prompt: &[u32], count: usize) -> anyhow::Result<Vec<u32>> {
        let (Config { positions, vocabulary, .. }, given) = (self.model.config, prompt.len());
        ensure!(given > 0, "the prompt has no tokens");
        ensure!(
            given.saturating_add(count) <= positions,
            "the model has {positions} positions, too few for a prompt of {given} tokens and {count} new ones"
        );
        let greatest = prompt.iter().max().map_or(0, |&token| token as usize);
        ensure!(greatest < vocabulary, "token {greatest} is past the vocabulary of {vocabulary}");

        self.text.tokens.view_mut(..given)?.write(prompt)?;
        self.text.length.fill(given as u32)?;
        self.text.extend(self.model.device.stream(), self.model, given)?;
        (1..count).try_for_each(|_| self.step.replay())?;
        Ok(self.text.tokens.view(given..given + count)?.to_vec()?)
    }
}

impl Text {
    /// Takes the last `count` tokens through the model, and adds the next.
    fn extend(&mut self, on: &Stream, model: &Model, count: usize) -> Result<()> {
        let Config { vocabulary, positions, width, heads, .. } = model.config;
        // The device makes these, and not a recording stream, which would clear them at each replay.
        let rows = |width: usize| model.device.zeros::<f32>(count * width);
        let (mut x, mut normed, mut mixed) = (rows(width)?, rows(width)?, rows(width)?);
        let (mut qkv, mut hidden) = (rows(3 * width)?, rows(4 * width)?);

        let mut first = 0;
        for part in &model.embeddings {
            let (grid, text) = (Grid::threads([width, count]), (&self.tokens, &self.length));
            let (table, x) =
                (part.tensor([part.len() / width, width])?, &mut x.tensor_mut([count, width])?);
            embed::launch(on, grid, text.0, text.1, first, &table, &model.positions, x)?;
            first += table.shape()[0];
        }

        let (length, head) = (self.length.tensor([1])?, width / heads);
        let (by_head, cache_shape) = ([0, 2, 1, 3], [1, heads, positions, head]);
        let (plain, residual) = (Matmul::new(), Matmul::new().accumulate(true));
        for (block, [keys, values]) in model.blocks.iter().zip(&mut self.caches) {
            block.attention_norm.apply(on, &x, &mut normed)?;
            block.qkv.apply(on, plain, &normed, &mut qkv)?;
            let all = qkv.tensor([1, count, 3 * heads, head])?.permute(by_head)?;
            let [q, k, v] = [0, 1, 2].map(|nth| all.slice(1, nth * heads..(nth + 1) * heads));
            append_to_cache(on, &k?, &length, &mut keys.tensor_mut(cache_shape)?)?;
            append_to_cache(on, &v?, &length, &mut values.tensor_mut(cache_shape)?)?;
            let (k, v) = (keys.tensor(cache_shape)?, values.tensor(cache_shape)?);
            let out = &mut mixed.tensor_mut([1, count, heads, head])?.permute(by_head)?;
            Attention::new().causal(true).lengths(&length).launch(on, &q?, &k, &v, out)?;
            block.projection.apply(on, residual, &mixed, &mut x)?;

            block.mlp_norm.apply(on, &x, &mut normed)?;
            block.up.apply(on, plain.activation(Activation::GeluTanh), &normed, &mut hidden)?;
            block.down.apply(on, residual, &hidden, &mut x)?;
        }

        model.last_norm.apply(on, &x, &mut normed)?;
        let last = normed.tensor([count, width])?.slice(0, count - 1..)?;
        let (mut logits, mut best) =
            (model.device.zeros::<f32>(vocabulary)?, model.device.zeros::<u32>(1)?);
        let mut first = 0;
        for part in &model.embeddings {
            let rows = part.len() / width;
            let own = &mut logits.tensor_mut([1, vocabulary])?.slice(1, first..first + rows)?;
            matmul(on, &last, &part.tensor([rows, width])?.permute([1, 0])?, own)?;
            first += rows;
        }
        reduce(on, ArgMax, &logits.tensor([vocabulary])?, 0, &mut best.tensor_mut([1])?)?;
        push::launch(on, Grid::threads(1), &best, &mut self.tokens, &mut self.length)
    }
}

/// Sets the rows of `x` whose tokens are in this part of the table, which starts at token `first`.
#[kernel]
fn embed(
    tokens: &[u32],
    length: &[u32],
    first: usize,
    table: &Matrix<f32>,
    positions: &[f32],
    x: &mut Matrix<f32>,
) {
    let (row, col) = (thread::y(), thread::x());
    let position = length[0] as usize - x.rows() + row;
    if let Some(item) = table.get([(tokens[position] as usize).wrapping_sub(first), col]) {
        x[[row, col]] = item + positions[position * table.cols() + col];
    }
}

#[kernel]
fn push(token: &[u32], tokens: &mut [u32], length: &mut [u32]) {
    tokens[length[0] as usize] = token[0];
    length[0] += 1;
}
