//! Operations on tiles, as the front end emits them. Lowering leaves none.
//!
//! A *tile* is a matrix in the group's shared memory, and a *fragment* one that is spread over its
//! threads. A `u32` stands for either. A fragment's may pass through `if`s and loops; a tile's may
//! not. Sizes, rings and flags must be constants by the time of lowering. The whole group reaches
//! each operation together, with the same arguments, unless it says that any thread may.
//!
//! A *view* is a run of arguments of the index type, for a tensor of two axes or more: its first
//! item's index, each axis's length, each stride, and the position of the tile's first item. The
//! last two axes are the tile's. The others' positions have been checked.

use crate::{Binary, Family, MemoryId, Target, Type};

/// What a tile holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Plain(Type),
    /// Floats of eight bits, whose values are `u8`.
    E4M3,
    E5M2,
}

impl Item {
    pub const fn ty(self) -> Type {
        if let Self::Plain(ty) = self { ty } else { Type::U8 }
    }

    pub const fn size(self) -> u32 {
        self.ty().size()
    }
}

/// Counts, sizes and positions within a tile are `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileOp {
    /// `(batches, rows, columns) -> count`: how many of so many output tiles are this group's.
    Rounds,
    /// `(round, batches, rows, columns) -> (batch, row, column)`: which they are.
    Position,
    /// Stands before a `return` of the user's, as a fragment needs all its threads.
    Return,

    /// `(ring, depth) -> lead`: starts a pipeline, which requests each step's tiles `lead` steps
    /// before it takes them. First come `lead` rounds of requests and a commit. Then each step is
    /// an advance, requests unless they would be past the end, a commit, and takes. With no
    /// depth it is for one step, and its lead is 0.
    Open,
    /// `(ring)`: the last step's tiles are no longer needed.
    Advance,
    /// `(ring, operand, step, rows, columns, view...)`. Steps count from 0.
    Request(MemoryId, Item),
    /// `(ring)`.
    Commit,
    /// `(ring, operand, step) -> tile`.
    Take,

    /// `(rows, columns) -> tile`, whose items are then each set, and then published.
    NewTile(Item),
    /// `(tile) -> tile`: the same, as large as this one.
    NewTileLike(Item),
    /// `(tile) -> (rows, columns)`, by any thread.
    Shape,
    /// `(tile, row, column, value)`, by any thread.
    SetItem,
    /// `(tile)`.
    Publish,
    /// `(tile, row, column) -> value`, by any thread.
    GetItem,
    /// `(fragment) -> tile`.
    Share,

    /// `(rows, columns, value) -> fragment`.
    Filled(Item),
    /// `(rows, columns) -> fragment`, whose items are then each put.
    New(Item),
    /// `(a, b, transposed) -> fragment`: the same, as large as two fragments or tiles. One column
    /// stands for any number.
    Like(Item),
    /// `(fragment) -> (rows, columns)`: how many of them each thread has a part of. What follows
    /// takes two counters up to these, from loops that lowering may unroll.
    Count,
    /// `(fragment, i, j) -> (row, column, is_owner)`. Several threads may hold a copy of an item.
    Coordinates,
    /// `(fragment, i, j) -> value`. A fragment of one column ignores `j`.
    Get,
    /// `(fragment, i, j, value)`.
    Put,
    /// `(fragment) -> fragment` of one column.
    ReduceRows(Binary),
    /// `(sum, a, a is transposed, b, b is transposed) -> sum + a * b`. `b` is a tile, and `a` a
    /// tile or a fragment.
    Mma { tf32: bool },
    /// `(fragment, rows, columns, view...)`: stores those of its items that lie within the tensor.
    Write(MemoryId),
}

/// The most that the lowering of tiles may use. A device that lacks it takes the next below.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Lowering {
    /// Plain copies and multiply-adds, which every device has.
    Plain,
    /// Matrix instructions of one subgroup, and copies that each thread starts: NVIDIA's
    /// `mma.sync` and `cp.async`, AMD's MFMA or WMMA and loads into registers, or WebGPU's
    /// cooperative matrices.
    Subgroup,
    /// Matrix instructions of several subgroups, and a copy engine: NVIDIA's `wgmma` and TMA.
    Group,
    /// All that the device has, such as clusters of groups that share their loads.
    #[default]
    Best,
}

impl Target {
    /// On a GPU, how many threads share each block of 16 x 16 of a fragment.
    pub fn tile_lanes(&self) -> u32 {
        if matches!(self.family, Family::Amd { .. }) { self.subgroup_size.max(32) } else { 32 }
    }

    /// The size of the groups that compute output tiles of so many rows, a multiple of 16.
    pub fn tile_group_size(&self, rows: u32) -> u32 {
        let (bands, lanes) = ((rows / 16).max(1), self.tile_lanes());
        let most = self.limits.group_threads / lanes;
        match self.family {
            Family::Cpu(_) => self.subgroup_size,
            _ if (bands, lanes) == (12, 32) && most >= 12 => 12 * lanes,
            // Eight waves would each load more for a product, and have half the registers.
            _ if (bands, lanes) == (8, 64) => 4 * lanes,
            _ => (1..=most.min(8)).rfind(|&warps| bands.is_multiple_of(warps)).unwrap_or(1) * lanes,
        }
    }
}
