//! Matrices in shared memory.

use std::marker::PhantomData;

use heddle_macros::{device, library};

use super::{Factor, Fragment, Sealed, TileItem, emit};
use crate::library::{group, target, thread};

/// A matrix in a group's shared memory, laid out in the way that suits the device.
///
/// It cannot be chosen at run time, or outlive the round of the loop that made it. The whole group
/// must reach each of its methods together, but for [`get`](Self::get).
#[device]
#[derive(Clone, Copy)]
pub struct Tile<T> {
    handle: u32,
    is_transposed: bool,
    item: PhantomData<T>,
}

impl<T> Sealed for Tile<T> {}

#[library]
impl<T: TileItem> Factor for Tile<T> {
    fn factor(&self) -> (u32, bool) {
        (self.handle, self.is_transposed)
    }
}

#[library]
impl<T: TileItem> Tile<T> {
    /// Each item from its row and column. `shape` is rows and columns: multiples of 16.
    pub fn from_fn(shape: [usize; 2], item: impl Fn([usize; 2]) -> T) -> Self {
        Self::fill(emit::new_tile(T::default(), emit::sides(shape)), item)
    }

    /// The same items, with rows for columns. Nothing is copied.
    pub fn transposed(&self) -> Self {
        Self { is_transposed: !self.is_transposed, ..*self }
    }

    /// The item at a row and column.
    pub fn get(&self, [row, col]: [usize; 2]) -> T {
        let [rows, cols] = self.oriented(emit::shape_of(self.handle).map(|side| side as usize));
        assert!(
            row < rows && col < cols,
            "[{row}, {col}] is out of range for a tile of {rows} x {cols}"
        );
        self.item([row, col])
    }

    /// Each item, passed through a function.
    pub fn map<U: TileItem>(&self, f: impl Fn(T) -> U) -> Tile<U> {
        self.map_indexed(|_, value| f(value))
    }

    /// Like [`map`](Self::map), with each item's row and column in the tile.
    pub fn map_indexed<U: TileItem>(&self, f: impl Fn([usize; 2], T) -> U) -> Tile<U> {
        let new = Tile::fill(emit::new_tile_like(U::default(), self.handle), |at| {
            let at = self.oriented(at);
            f(at, self.item(at))
        });
        Tile { is_transposed: self.is_transposed, ..new }
    }

    /// A copy in registers.
    pub fn to_fragment(&self) -> Fragment<T> {
        let new = emit::like(T::default(), [self.handle, self.handle], self.is_transposed);
        Fragment::fill(new, |at| self.item(at))
    }

    pub(super) fn of(handle: u32) -> Self {
        Self { handle, is_transposed: false, item: PhantomData }
    }

    fn oriented(&self, [row, col]: [usize; 2]) -> [usize; 2] {
        if self.is_transposed { [col, row] } else { [row, col] }
    }

    fn item(&self, at: [usize; 2]) -> T {
        let [row, col] = self.oriented(at);
        emit::get_item(self.handle, [row as u32, col as u32])
    }

    fn fill(new: u32, item: impl Fn([usize; 2]) -> T) -> Self {
        let [rows, cols] = emit::shape_of(new);
        let (threads, own) = (group::size() as u32, thread::local_index() as u32);
        let set = |row: u32, col: u32| {
            emit::set_item(new, [row, col], item([row as usize, col as usize]))
        };
        if target::is_cpu() {
            // All lanes are in one row, so what follows from the row stays scalar.
            for row in 0..rows {
                for step in 0..cols.div_ceil(threads) {
                    if step * threads + own < cols {
                        set(row, step * threads + own);
                    }
                }
            }
        } else {
            // A GPU's thread takes neighbours, which it can then load and store together.
            let run = 4;
            for round in 0..(rows * cols).div_ceil(threads * run) {
                let first = (round * threads + own) * run;
                if first < rows * cols {
                    #[unroll]
                    for next in 0..run {
                        set(first / cols, first % cols + next);
                    }
                }
            }
        }
        emit::publish(new);
        Self::of(new)
    }
}
