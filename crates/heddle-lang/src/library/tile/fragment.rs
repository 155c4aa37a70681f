//! Matrices in the registers of a group's threads.

use std::marker::PhantomData;

use heddle_macros::{device, library};

use super::{Sealed, Tile, TileItem, emit};
use crate::library::Number;

/// A matrix that is spread over the registers of a group's threads, in the way that suits the
/// device. It has as many rows as the kernel's output tiles.
///
/// The whole group must reach each of its methods together. Their closures are ordinary thread
/// code, which runs for each item in some thread.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn multiply(a: &Matrix<f32>, b: &Matrix<f32>, c: &mut Matrix<f32>) {
///     for out in c.tiles([32, 32]) {
///         let mut sum = Fragment::<f32>::zeros([32, 32]);
///         let operands = |k| (a.tile([out.row(), k], [32, 16]), b.tile([k, out.col()], [16, 32]));
///         for (x, y) in pipeline(0..a.cols().div_ceil(16), 2, operands) {
///             sum.mma(&x, &y);
///         }
///         out.store(&sum);
///     }
/// }
///
/// # let device = Device::best()?;
/// let (a, mut c) = (device.upload(&[1.0, 2.0, 3.0, 4.0])?, device.zeros(4)?);
/// let a = a.tensor([2, 2])?;
/// multiply::launch(&device, Grid::tiles(), &a, &a, &mut c.tensor_mut([2, 2])?)?;
/// assert_eq!(c.to_vec()?, [7.0, 10.0, 15.0, 22.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[device]
#[derive(Clone, Copy)]
pub struct Fragment<T> {
    pub(super) handle: u32,
    item: PhantomData<T>,
}

/// What [`Fragment::mma`] can sum in: `f32`, `f64` and `i32`.
#[diagnostic::on_unimplemented(message = "`mma` sums in `f32`, `f64` or `i32`, and not `{Self}`")]
pub trait MmaSum: Number {}

impl MmaSum for f32 {}
impl MmaSum for f64 {}
impl MmaSum for i32 {}

/// What [`Fragment::mma`] takes on the left: a [`Tile`] or a [`Fragment`].
#[library]
pub trait Factor: Sealed {
    #[doc(hidden)]
    fn factor(&self) -> (u32, bool);
}

impl<T> Sealed for Fragment<T> {}

#[library]
impl<T: TileItem> Factor for Fragment<T> {
    fn factor(&self) -> (u32, bool) {
        (self.handle, false)
    }
}

/// Calls `visit` with each part of a fragment that the thread holds.
#[library]
fn each_part(fragment: u32, mut visit: impl FnMut([u32; 2])) {
    let [rows, cols] = emit::count(fragment);
    for i in 0..rows {
        for j in 0..cols {
            visit([i, j]);
        }
    }
}

#[library]
fn position(fragment: u32, part: [u32; 2]) -> [usize; 2] {
    let ([row, col], _) = emit::coordinates(fragment, part);
    [row as usize, col as usize]
}

#[library]
impl<T: TileItem> Fragment<T> {
    /// All zeros. `shape` is rows and columns: multiples of 16, or one column.
    pub fn zeros(shape: [usize; 2]) -> Self {
        Self::filled(shape, T::default())
    }

    /// The same value everywhere.
    pub fn filled(shape: [usize; 2], value: T) -> Self {
        Self::of(emit::filled(emit::sides(shape), value))
    }

    /// Each item from its row and column.
    pub fn from_fn(shape: [usize; 2], item: impl Fn([usize; 2]) -> T) -> Self {
        Self::fill(emit::new(T::default(), emit::sides(shape)), item)
    }

    /// Each item, passed through a function.
    pub fn map<U: TileItem>(&self, f: impl Fn(T) -> U) -> Fragment<U> {
        self.map_indexed(|_, value| f(value))
    }

    /// Like [`map`](Self::map), with each item's row and column in the fragment.
    pub fn map_indexed<U: TileItem>(&self, f: impl Fn([usize; 2], T) -> U) -> Fragment<U> {
        let own = self.handle;
        let new = emit::like(U::default(), [own, own], false);
        each_part(new, |part| emit::put(new, part, f(position(new, part), emit::get(own, part))));
        Fragment::of(new)
    }

    /// Combines the items of two fragments of one shape. A fragment of one column stands for as
    /// many as the other has.
    pub fn zip_map<U: TileItem, V: TileItem>(
        &self,
        other: &Fragment<U>,
        f: impl Fn(T, U) -> V,
    ) -> Fragment<V> {
        let (a, b) = (self.handle, other.handle);
        let new = emit::like(V::default(), [a, b], false);
        each_part(new, |part| emit::put(new, part, f(emit::get(a, part), emit::get(b, part))));
        Fragment::of(new)
    }

    /// Gives each item, with its row and column, to one of the threads.
    pub fn for_each(&self, mut visit: impl FnMut([usize; 2], T)) {
        let own = self.handle;
        each_part(own, |part| {
            let ([row, col], is_owner) = emit::coordinates(own, part);
            let value = emit::get(own, part);
            if is_owner {
                visit([row as usize, col as usize], value);
            }
        });
    }

    /// A copy in shared memory.
    pub fn to_tile(&self) -> Tile<T> {
        Tile::of(emit::share(self.handle))
    }

    pub(super) fn of(handle: u32) -> Self {
        Self { handle, item: PhantomData }
    }

    pub(super) fn fill(new: u32, item: impl Fn([usize; 2]) -> T) -> Self {
        each_part(new, |part| emit::put(new, part, item(position(new, part))));
        Self::of(new)
    }
}

#[library]
impl<T: Number> Fragment<T> {
    /// The sum of each row, as one column. Integers wrap, and the order is the device's.
    pub fn row_sum(&self) -> Self {
        Self::of(emit::row_sum(self.handle))
    }

    /// The greatest of each row, as one column. A NaN is ignored, as by `f32::max`.
    pub fn row_max(&self) -> Self {
        Self::of(emit::row_max(self.handle))
    }

    /// The least of each row, as one column.
    pub fn row_min(&self) -> Self {
        Self::of(emit::row_min(self.handle))
    }
}

#[library]
impl<T: MmaSum> Fragment<T> {
    /// Adds the matrix product of `a` and `b`, whose items are first converted to this one's type.
    ///
    /// It runs on matrix units where the device has them for these types. Integers wrap. Floats
    /// are summed in the device's order, and with its rounding, whatever the kernel's `maths`.
    pub fn mma<B: TileItem>(&mut self, a: &impl Factor, b: &Tile<B>) {
        self.handle = emit::mma(self.handle, a.factor(), b.factor());
    }
}

#[library]
impl Fragment<f32> {
    /// Like [`mma`](Self::mma), but `f32` items may lose the last 13 of their 24 bits, for which
    /// NVIDIA's matrix units take them.
    pub fn mma_tf32<B: TileItem>(&mut self, a: &impl Factor, b: &Tile<B>) {
        self.handle = emit::mma_tf32(self.handle, a.factor(), b.factor());
    }
}
