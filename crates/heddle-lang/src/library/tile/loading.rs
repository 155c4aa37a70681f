//! Tiles of tensors, and their way into shared memory.

use std::ops::Range;

use heddle_macros::library;

use super::{Fragment, Sealed, Tile, TileItem, emit, within};
use crate::library::tensor::{SubTensor, Tensor};

handle! {
    /// A tile of a tensor, from [`Tensor::tile`]. What lies past the tensor's edge reads as zero.
    #[derive(Clone, Copy)]
    TileView { tensor: SubTensor<'a, T, N>, origin: [usize; N], shape: [usize; 2] }
}

#[library]
impl<T: TileItem, const N: usize> Tensor<T, N> {
    /// A tile of `shape` rows and columns, in the last two axes. Along those, `position` counts
    /// tiles. Along any others it is an index.
    pub fn tile(&self, mut position: [usize; N], shape: [usize; 2]) -> TileView<'_, T, N> {
        emit::check_batch(self, position);
        let [rows, cols] = emit::sides(shape).map(|side| side as usize);
        // Far past the edge, the tile's last item must not wrap around.
        position[N - 2] = position[N - 2].min(usize::MAX / rows - 1).wrapping_mul(rows);
        position[N - 1] = position[N - 1].min(usize::MAX / cols - 1).wrapping_mul(cols);
        TileView { tensor: self.whole(), origin: position, shape }
    }
}

#[library]
impl<T: TileItem, const N: usize> TileView<'_, T, N> {
    /// Copies it to shared memory. In a loop, [`pipeline`] hides the time that this takes.
    pub fn load(&self) -> Tile<T> {
        let ring = emit::new_ring();
        emit::open_lone(ring);
        emit::advance(ring);
        self.request([ring, 0, 0]);
        emit::commit(ring);
        Self::take([ring, 0, 0])
    }

    /// Copies it to registers. It may have one column.
    pub fn read(&self) -> Fragment<T> {
        Fragment::from_fn(self.shape, |at| {
            self.tensor.get(within(self.origin, at)).map_or(T::default(), |item| *item)
        })
    }
}

/// What a step of a [`pipeline`] loads: a [`TileView`], or a tuple of up to four.
#[library]
pub trait TileViews: Sealed {
    /// A [`Tile`] for each view.
    type Tiles;

    /// `slot` is the ring, the operand and the step.
    #[doc(hidden)]
    fn request(&self, slot: [u32; 3]);

    #[doc(hidden)]
    fn take(slot: [u32; 3]) -> Self::Tiles;
}

impl<T, const N: usize> Sealed for TileView<'_, T, N> {}

#[library]
impl<T: TileItem, const N: usize> TileViews for TileView<'_, T, N> {
    type Tiles = Tile<T>;

    fn request(&self, slot: [u32; 3]) {
        emit::request(slot, emit::sides(self.shape), &*self.tensor, self.origin);
    }

    fn take(slot: [u32; 3]) -> Tile<T> {
        Tile::of(emit::take(slot))
    }
}

macro_rules! tuples {
    ($(($($name:ident $number:tt)*))*) => {$(
        impl<$($name: TileViews),*> Sealed for ($($name,)*) {}

        #[library]
        impl<$($name: TileViews),*> TileViews for ($($name,)*) {
            type Tiles = ($($name::Tiles,)*);

            fn request(&self, [ring, operand, step]: [u32; 3]) {
                $(self.$number.request([ring, operand * 4 + $number + 1, step]);)*
            }

            fn take([ring, operand, step]: [u32; 3]) -> Self::Tiles {
                ($($name::take([ring, operand * 4 + $number + 1, step]),)*)
            }
        }
    )*};
}

tuples!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3));

/// The tiles of each step, in shared memory, while those of later steps are on their way.
///
/// Shared memory holds up to `depth` steps, or as many as fit. `views` is called ahead of its step,
/// and so perhaps for a step that a `break` leaves out. [`Fragment`](crate::library::Fragment) has an example.
#[library]
pub fn pipeline<V: TileViews>(
    steps: Range<usize>,
    depth: usize,
    views: impl Fn(usize) -> V,
) -> impl Iterator<Item = V::Tiles> {
    let (first, count) = (steps.start, steps.end.saturating_sub(steps.start));
    assert!(count < 1 << 31, "a pipeline has under 2^31 steps, and this one has {count}");
    let (ring, count) = (emit::new_ring(), count as u32);
    let lead = emit::open(ring, depth.min(1 << 16) as u32);
    for step in 0..lead {
        if step < count {
            views(first.wrapping_add(step as usize)).request([ring, 0, step]);
        }
        emit::commit(ring);
    }
    (0..count).map(move |step| {
        emit::advance(ring);
        let ahead = step.wrapping_add(lead);
        if (lead == 0) | (ahead < count) {
            views(first.wrapping_add(ahead as usize)).request([ring, 0, ahead]);
        }
        emit::commit(ring);
        V::take([ring, 0, step])
    })
}
