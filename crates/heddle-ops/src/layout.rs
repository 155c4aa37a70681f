//! Shapes and strides of any rank, checked and cut down to the few axes that a kernel has.

use std::cmp::Reverse;

use heddle::{Error, ErrorKind, Pod, Result, TensorView, TensorViewMut};

/// Returns an error of invalid input unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::layout::invalid(format!($($message)*)));
        }
    };
}

pub(crate) use require;

pub fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub len: usize,
    pub stride: usize,
}

impl Axis {
    /// Its stride is never used, but this one leaves a tensor regular for tile copies.
    const SINGLE: Self = Self { len: 1, stride: 16 };

    /// One axis that steps through the items of both, if there is one.
    pub fn merge(self, inner: Self) -> Option<Self> {
        let len = self.len * inner.len;
        match (self.len, inner.len) {
            (1, _) => Some(inner),
            (_, 1) => Some(self),
            _ => (inner.stride.checked_mul(inner.len) == Some(self.stride))
                .then_some(Self { len, ..inner }),
        }
    }
}

/// Where some of a tensor's items lie in its span.
#[derive(Clone, Debug)]
pub struct Layout {
    pub start: usize,
    pub axes: Vec<Axis>,
}

impl Layout {
    pub fn of<T: Pod, const N: usize>(tensor: &TensorView<T, N>) -> Self {
        let axes = tensor.shape().into_iter().zip(tensor.strides());
        Self { start: 0, axes: axes.map(|(len, stride)| Axis { len, stride }).collect() }
    }

    /// Refuses an output in which two positions might share an item, as writing it would race.
    pub fn of_output<T: Pod, const N: usize>(
        op: &str,
        tensor: &TensorViewMut<T, N>,
    ) -> Result<Self> {
        let layout = Self::of(&tensor.as_view());
        let mut axes = layout.axes.clone();
        axes.retain(|axis| axis.len > 1 && !layout.is_empty());
        axes.sort_by_key(|axis| axis.stride);
        let mut last = 0;
        for Axis { len, stride } in axes {
            require!(
                stride > last,
                "{op}: the axes of an output of shape {:?} and strides {:?} overlap",
                tensor.shape(),
                tensor.strides()
            );
            last += (len - 1) * stride;
        }
        Ok(layout)
    }

    /// An input, repeated to the shape of the output.
    pub fn broadcast<T: Pod, const M: usize, const N: usize>(
        op: &str,
        tensor: &TensorView<T, M>,
        shape: [usize; N],
    ) -> Result<Self> {
        let repeated =
            tensor.broadcast(shape).map_err(|error| invalid(format!("{op}: {error}")))?;
        Ok(Self::of(&repeated))
    }

    pub fn is_empty(&self) -> bool {
        self.axes.iter().any(|axis| axis.len == 0)
    }

    pub fn with_last(mut self, axis: usize) -> Self {
        self.axes[axis..].rotate_left(1);
        self
    }

    /// Joins an axis to the next one, if their strides allow it.
    pub fn try_merge(&mut self, axis: usize) -> bool {
        let merged = self.axes[axis].merge(self.axes[axis + 1]);
        merged.map(|merged| drop(self.axes.splice(axis..axis + 2, [merged]))).is_some()
    }

    /// Makes two axes of one, of which the first has this length.
    pub fn split(mut self, axis: usize, len: usize) -> Self {
        self.axes[axis].len /= len;
        let stride = self.axes[axis].len.saturating_mul(self.axes[axis].stride);
        self.axes.insert(axis, Axis { len, stride });
        self
    }

    /// With axes of length 1 in front, to make up the rank.
    pub fn view<'a, T: Pod, const N: usize, const R: usize>(
        &self,
        of: &TensorView<'a, T, N>,
    ) -> Result<TensorView<'a, T, R>> {
        let (start, shape, strides) = self.padded();
        TensorView::strided(of.span(start..)?, shape, strides)
    }

    pub fn view_mut<'a, T: Pod, const N: usize, const R: usize>(
        &self,
        of: &'a mut TensorViewMut<T, N>,
    ) -> Result<TensorViewMut<'a, T, R>> {
        let (start, shape, strides) = self.padded();
        TensorViewMut::strided(of.span_mut(start..)?, shape, strides)
    }

    fn padded<const R: usize>(&self) -> (usize, [usize; R], [usize; R]) {
        let mut axes = [Axis::SINGLE; R];
        axes[R - self.axes.len()..].copy_from_slice(&self.axes);
        let start = if self.is_empty() { 0 } else { self.start };
        (start, axes.map(|axis| axis.len), axes.map(|axis| axis.stride))
    }
}

/// Cuts operands into blocks of at most `rank` axes, one launch's worth each.
///
/// Their last `kept` axes stay as they are. The others must have the same lengths in all operands:
/// they are put in the first operand's order in memory, and merged where all strides allow. If too
/// many are left, each position of the shortest ones is a block. An empty first operand has none.
pub fn blocks<const K: usize>(
    operands: [Layout; K],
    kept: usize,
    rank: usize,
) -> impl Iterator<Item = [Layout; K]> {
    let (is_empty, free) = (operands[0].is_empty(), operands[0].axes.len() - kept);
    let mut axes: Vec<[Axis; K]> =
        (0..free).map(|axis| operands.each_ref().map(|it| it.axes[axis])).collect();
    axes.retain(|axis| axis[0].len > 1 && !is_empty);
    axes.sort_by_key(|axis| Reverse(axis[0].stride));
    axes.dedup_by(|inner, outer| {
        let merged: [_; K] = std::array::from_fn(|nth| outer[nth].merge(inner[nth]));
        let can_merge = merged.iter().all(Option::is_some);
        if can_merge {
            *outer = merged.map(|axis| axis.unwrap_or(Axis::SINGLE));
        }
        can_merge
    });

    let mut looped = Vec::new();
    while axes.len() + kept > rank {
        let outer = 0..axes.len() - 1;
        looped.push(axes.remove(outer.min_by_key(|&axis| axes[axis][0].len).unwrap_or(0)));
    }
    let count = if is_empty { 0 } else { looped.iter().map(|axis| axis[0].len).product() };
    (0..count).map(move |block| {
        std::array::from_fn(|nth| {
            let (mut start, mut rest) = (operands[nth].start, block);
            for Axis { len, stride } in looped.iter().map(|axis| axis[nth]) {
                (start, rest) = (start + rest % len * stride, rest / len);
            }
            let kept = operands[nth].axes[free..].iter().copied();
            Layout { start, axes: axes.iter().map(|axis| axis[nth]).chain(kept).collect() }
        })
    })
}

/// Checks that `output` has the shape of `input`, but for a length of `len` along `axis`, if given.
pub fn check_along(
    op: &str,
    input: &[usize],
    axis: usize,
    output: &[usize],
    len: Option<usize>,
) -> Result<()> {
    require!(axis < input.len(), "{op}: a tensor of shape {input:?} has no axis {axis}");
    let mut wanted = input.to_vec();
    wanted[axis] = len.unwrap_or(input[axis]);
    require!(
        output == wanted,
        "{op}: an input of shape {input:?} needs an output of shape {wanted:?}, and not {output:?}"
    );
    Ok(())
}
