//! Scaled dot-product attention.

mod cache;
mod queries;
mod tiles;

use heddle::prelude::*;
use heddle::{AsStream, Result, TensorView, TensorViewMut};

pub use self::cache::append_to_cache;
use crate::element::Real;
use crate::layout::{Layout, require};
use crate::team::{Scale, tile_grid};

/// `out = softmax(scale * q * kᵀ) * v`, with no score ever stored.
///
/// Every tensor is `[batch, heads, length, width]`. Keys and values may have fewer heads than the
/// queries: then each serves an equal run of those. A query that sees no key gives zeros. As in the
/// formula, a value that is not finite may reach even the queries that the causal mask hides it from.
///
/// ```
/// use heddle_ops::Attention;
///
/// let device = heddle::Device::best()?;
/// let (same, v) = (device.filled(2, 1.0f32)?, device.upload(&[2.0f32, 4.0])?);
/// let (shape, mut out) = ([1, 1, 2, 1], device.zeros(2)?);
/// let (q, k, v) = (same.tensor(shape)?, same.tensor(shape)?, v.tensor(shape)?);
/// Attention::new().causal(true).launch(&device, &q, &k, &v, &mut out.tensor_mut(shape)?)?;
/// assert_eq!(out.to_vec()?, [2.0, 3.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use = "nothing runs until `launch`"]
pub struct Attention<'a> {
    is_causal: bool,
    scale: Option<f64>,
    lengths: Option<TensorView<'a, u32, 1>>,
}

impl<'a> Attention<'a> {
    /// Every query sees every key.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the queries are the last positions of the keys, and see none after their own.
    pub fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// A positive factor for the scores, in place of `1 / sqrt(width)`.
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// How many keys each batch has, where `k` and `v` are caches with room for more. What lies
    /// beyond has no effect. As it is on the device, one recorded graph serves every length.
    pub fn lengths(self, lengths: &TensorView<'a, u32, 1>) -> Self {
        Self { lengths: Some(*lengths), ..self }
    }

    /// Writes a row of `out`, as wide as a value, for each query.
    pub fn launch<T: Real>(
        &self,
        on: &impl AsStream,
        q: &TensorView<T, 4>,
        k: &TensorView<T, 4>,
        v: &TensorView<T, 4>,
        out: &mut TensorViewMut<T, 4>,
    ) -> Result<()> {
        self.check([q.shape(), k.shape(), v.shape(), out.shape()])?;
        if Layout::of_output("attention", out)?.is_empty() {
            return Ok(());
        }
        let (on, [batches, heads, queries, width]) = (on.as_stream(), q.shape());
        let scale = self.scale.unwrap_or((width.max(1) as f64).sqrt().recip());
        // The kernels take powers of 2.
        let scale = (scale * std::f64::consts::LOG2_E).cast();
        let (lengths, causal) = (self.lengths.as_ref().map(|it| it as _), self.is_causal);
        let (device, widths) = (on.device(), [width, v.shape()[3]]);
        if let Some(tile) = tiles::tile_for::<T>(&device, queries, widths) {
            let grid = |height: Scale| tile_grid(&device, queries.div_ceil(height.side(tile[0])));
            let kernel = tiles::attend_tiles::pin();
            return kernel.launch_with(
                on,
                |it| grid(it.height),
                q,
                k,
                v,
                lengths,
                scale,
                out,
                causal,
                tile,
            );
        }
        let lanes = device.subgroup_size();
        let most = if device.is_cpu() { 1 } else { 256 / lanes };
        let room = device.limits().shared_bytes / 2 / (size_of_val(&scale) * (widths[1] + 2));
        let subgroups = most.min(room).clamp(1, 8);
        let grid =
            |team: Scale| Grid::groups(batches * heads * queries, team.of(subgroups) * lanes);
        let kernel = queries::attend_queries::pin();
        kernel.launch_with(on, |it| grid(it.team), q, k, v, lengths, scale, out, causal, widths)
    }

    fn check(&self, [q, k, v, out]: [[usize; 4]; 4]) -> Result<()> {
        require!(
            q[0] == k[0] && q[3] == k[3] && q[1].is_multiple_of(k[1]),
            "attention: queries of shape {q:?} need keys of the same batches and width, whose heads divide theirs, and not of shape {k:?}"
        );
        require!(
            k[..3] == v[..3],
            "attention: keys of shape {k:?} do not match values of shape {v:?}"
        );
        let wanted = [q[0], q[1], q[2], v[3]];
        require!(
            out == wanted,
            "attention: the output must have the shape {wanted:?}, and not {out:?}"
        );
        let scale = self.scale.unwrap_or(1.0);
        require!(
            (scale as f32).is_normal() && scale > 0.0,
            "attention: the scale must be positive and finite, and is {scale}"
        );
        self.lengths.map_or(Ok(()), |lengths| cache::check_lengths("attention", &lengths, k))
    }
}

/// Which keys the queries of one batch see.
#[device]
#[derive(Clone, Copy)]
struct Mask {
    keys: usize,
    queries: usize,
    is_causal: bool,
}

#[device]
impl Mask {
    fn new(length: Option<u32>, room: usize, queries: usize, is_causal: bool) -> Self {
        let keys = length.map_or(room, |length| length as usize);
        assert!(keys <= room, "a length of {keys} is past the {room} that the cache has room for");
        Self { keys, queries, is_causal }
    }

    /// How many keys a query sees, from the first.
    fn visible(self, query: usize) -> usize {
        if self.is_causal {
            self.keys.saturating_sub((self.queries - 1).saturating_sub(query))
        } else {
            self.keys
        }
    }
}
