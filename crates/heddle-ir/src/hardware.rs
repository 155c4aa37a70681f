//! Vendors' instructions for matrices and for asynchronous copies. They are NVIDIA's unless said
//! otherwise, and then the PTX ISA is their authority.
//!
//! An offset into shared memory is a `u32` that counts bytes, unless said otherwise. A shared
//! memory that one of these names starts at a multiple of the greatest power of two, up to 1024,
//! that divides its size. Nothing is checked: whoever emits an operation keeps it in range.

use smallvec::SmallVec;

use crate::{Item, MapId, MemoryId, Type};

/// All the lanes of a subgroup take the *collective* ones together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hardware {
    /// Collective: orders the lanes' accesses, as a barrier does a group's.
    SubgroupSync,
    /// `()` or `(bool) -> bool`: a barrier or a vote among the group's first `threads`, none of
    /// which has returned. The others store nothing but by copies.
    PartialBarrier { threads: u32 },
    /// A barrier among all the threads of a [cluster](crate::Kernel::cluster). It also makes
    /// split barriers that were initialised before it fit for the other groups' use.
    ClusterBarrier,
    /// `(index, rank) -> value`: loads from the shared memory of that group of the cluster, which
    /// has started and not ended. The index counts in the memory's type, of 4 or 8 bytes.
    LoadAt(MemoryId),
    /// `(index, rank, value)`: the same for a store.
    StoreAt(MemoryId),

    /// `(index, arrivals)`: starts phase 0 of a split barrier (`mbarrier`), in a shared memory of
    /// `u64`. A phase ends when so many have arrived, and all the bytes they announced have landed.
    BarrierInit(MemoryId),
    /// `(index)` or `(index, bytes)`: one arrival for each active lane. It announces bytes that
    /// [`Self::TensorLoad`]s will bring, and releases what the thread did before.
    Arrive(MemoryId),
    /// `(index, rank)`: an arrival at the barrier of that group of the cluster. It releases the
    /// thread's earlier reads of shared memory.
    ArriveAt(MemoryId),
    /// `(index, parity)`: waits while the current phase's number has this parity, and acquires.
    Wait(MemoryId),

    /// Collective: orders the thread's accesses to shared memory before those of tensor copies and
    /// of [`Self::QuadMma`] (`fence.proxy.async`).
    ProxyFence,
    /// Collective among four subgroups: raises or lowers each thread's registers (`setmaxnreg`).
    Registers { count: u32, grow: bool },

    /// `(offset, index: u32 | u64, bytes)`: starts to copy 16 bytes to shared memory, of which the
    /// first `bytes` come from a buffer and the rest are zero (`cp.async`). The index counts in the
    /// buffer's type. Both places are multiples of 16 bytes; with no bytes, the index may be any.
    CopyAsync { to: MemoryId, from: MemoryId },
    /// Makes one batch, perhaps empty, of the copies that the thread has started since the last.
    CopyCommit,
    /// Waits for all the thread's batches but the latest `pending`.
    CopyWait { pending: u32 },

    /// `(offset, barrier index, coordinates: i32...)`: starts to copy a map's box to a multiple of
    /// 128 bytes in shared memory, with zeros for what lies outside the tensor. All of its bytes
    /// count at the barrier. If `ranks` is not 0, the box goes to the same offset and barrier in
    /// each group of the cluster whose bit is set. Coordinates go innermost first. For a map of
    /// [`Pixels`], a shift in `0..2^16` for each axis of space follows them.
    TensorLoad { map: MapId, to: MemoryId, barrier: MemoryId, ranks: u16 },
    /// `(offset, coordinates: i32...)`: starts to copy a box out, less what lies outside the tensor.
    TensorStore { map: MapId, from: MemoryId },
    /// Like [`Self::CopyCommit`], for tensor stores.
    StoreCommit,
    /// Waits until all the thread's batches but the latest `pending` have read their shared memory.
    /// Their writes are sure to be seen only after the launch.
    StoreWait { pending: u32 },

    /// Collective, `(offset) -> 1, 2 or 4 u32`: `ldmatrix`. Lane `8 * m + r` gives the offset of row
    /// `r`, of 16 bytes, of matrix `m`. Lane `l` gets halves `2 * (l % 4)` and the next of row
    /// `l / 4` of each matrix, or of its transpose.
    LoadMatrices { memory: MemoryId, transposed: bool },
    /// Collective, `(offset, 1, 2 or 4 u32)`: `stmatrix`, the inverse, not transposed.
    StoreMatrices(MemoryId),
    /// `(low, high) -> u32`: the bits of two `f16` or `bf16`.
    Pack,

    /// Collective, `(a: u32..., b: u32..., c: 4) -> d: 4`: `mma.sync` of 16 x 8, `row.col`, on `f32`
    /// or `i32`. With 4 and 2 registers of operands `k` is 32 bytes, and with 2 and 1 it is 16.
    /// Operands of `f32` are taken as TF32, which ignores their last 13 bits.
    Mma { a: Item, b: Item },
    /// Collective among an aligned four subgroups, `(a, b, c...) -> d: n / 2`: starts a `wgmma` of
    /// 64 x `n`, with a `k` of 32 bytes. An [`Operand`] in shared memory is one argument, and `a` in
    /// registers is four `u32`. With no `c`, it adds to zero. Until its batch has been waited for
    /// it reads its shared memory, and `d` may only be moved, [settled](Self::Settle), or be the
    /// `c` of another.
    QuadMma { a: Operand, b: Operand },
    /// Collective: must come between a thread's own use of registers and a [`Self::QuadMma`]'s.
    MmaFence,
    /// Collective: like [`Self::CopyCommit`], for [`Self::QuadMma`].
    MmaCommit,
    /// Collective: waits for all the batches but the latest `pending`.
    MmaWait { pending: u32 },
    /// `(values...) -> the same`, of 32 bits: keeps their making and their uses on their own sides
    /// of the waits and fences around it.
    Settle,

    /// Collective, `(a: u32..., b: u32..., c...) -> d`: AMD's MFMA or WMMA of 16 x 16, on `f32` or
    /// `i32`. The number of registers fixes `k`. Operands of `f32` are exact in one register, and
    /// taken as TF32 in two.
    WaveMma { core: MatrixCore, a: Item, b: Item },

    /// Collective, `(index, pitch, pitch of a, pitch of b, index of a, index of b...)`: stores in
    /// `to`, by rows, the sum of products of WebGPU's cooperative matrices of `f16`, as `f32`. All
    /// are in shared memory, indices count items, and pitches are constants.
    Cooperate { factors: [MemoryId; 2], column_major: [bool; 2], to: MemoryId },
}

/// A generation of AMD's matrix instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixCore {
    /// gfx90a, which takes subnormal `f16` and `bf16` for zero.
    Cdna2,
    Cdna3,
    Rdna3,
    Rdna4,
}

impl MatrixCore {
    pub fn of(gfx: u32) -> Option<Self> {
        match gfx {
            0x90a => Some(Self::Cdna2),
            // gfx950 has these instructions too, but for TF32.
            0x940..=0x942 | 0x950 => Some(Self::Cdna3),
            0x1100..0x1170 => Some(Self::Rdna3),
            0x1200 | 0x1201 => Some(Self::Rdna4),
            _ => None,
        }
    }

    /// Of the wave that takes an instruction.
    pub fn lanes(self) -> u32 {
        if matches!(self, Self::Cdna2 | Self::Cdna3) { 64 } else { 32 }
    }
}

/// A matrix that [`Hardware::QuadMma`] multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub item: Item,
    /// `None` for registers.
    pub panels: Option<Panels>,
}

/// A matrix in shared memory, whose argument is its offset in units of 16 bytes.
///
/// Byte `b` of line `l` is at [`swizzle`] of `offset + b / width * stride + l * width + b % width`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    pub memory: MemoryId,
    /// 32, 64 or 128 bytes.
    pub width: u32,
    /// The bytes from one panel to the next.
    pub stride: u32,
    /// A line runs along `m` or `n`, which only 16-bit items may. Otherwise it runs along `k`.
    pub transposed: bool,
}

/// Where a byte lies among lines of `width` bytes (16, 32, 64 or 128) whose 16-byte chunks are
/// shuffled, so that a column of them meets every bank.
pub const fn swizzle(offset: u32, width: u32) -> u32 {
    offset ^ (offset >> 3 & (width - 16))
}

/// A tensor as the copy engine sees it. The back end encodes it from a launch's arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct TensorMap {
    /// Its axes go innermost first, and only the first has no stride.
    pub tensor: Regular,
    /// The box that one copy moves, innermost first. In shared memory it is dense.
    pub extents: Vec<u32>,
    /// The width for [`swizzle`]; 16 shuffles nothing.
    pub swizzle: u32,
    pub pixels: Option<Pixels>,
}

/// Makes a map one for `im2col` loads. Its tensor's axes are the channels, one to three of space,
/// and the batch. Its box has two: channels and pixels. Lists here are for the axes of space.
///
/// A load walks from the pixel at its coordinates, innermost axis first. Each axis runs by its step
/// through `lower..len + upper`, where it must start; it then goes back to `lower`, and the next
/// axis moves. The batch moves last, by 1. What is read is the pixel at each place plus the shifts.
#[derive(Clone, Debug, PartialEq)]
pub struct Pixels {
    pub lower: Vec<i32>,
    pub upper: Vec<i32>,
    pub steps: Vec<u32>,
}

/// A tensor among the parameters that wide and asynchronous copies can move.
///
/// It starts at its buffer's first item, which lies at a multiple of 16 bytes. Exactly one axis
/// has a stride of 1. That axis's length and all other strides are multiples of 16 bytes. Lengths
/// are in `1..2^30`, and strides in `1..2^40` bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Regular {
    pub buffer: MemoryId,
    pub axes: Vec<RegularAxis>,
}

/// Indices into [`Kernel::params`](crate::Kernel::params).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegularAxis {
    pub len: usize,
    /// It counts items. `None` stands for 1.
    pub stride: Option<usize>,
}

impl Hardware {
    /// The memories that it names, other than through a map.
    pub fn memories(self) -> SmallVec<[MemoryId; 2]> {
        match self {
            Self::LoadAt(memory)
            | Self::StoreAt(memory)
            | Self::BarrierInit(memory)
            | Self::Arrive(memory)
            | Self::ArriveAt(memory)
            | Self::Wait(memory)
            | Self::TensorStore { from: memory, .. }
            | Self::LoadMatrices { memory, .. }
            | Self::StoreMatrices(memory) => [memory].into_iter().collect(),
            Self::CopyAsync { to, from: other } | Self::TensorLoad { to, barrier: other, .. } => {
                [to, other].into()
            }
            Self::Cooperate { factors: [a, b], to, .. } => [a, b, to].into_iter().collect(),
            Self::QuadMma { a, b } => {
                [a, b].iter().filter_map(|it| Some(it.panels?.memory)).collect()
            }
            _ => SmallVec::new(),
        }
    }

    pub(crate) fn takes(self, args: &[Type], results: &[Type]) -> bool {
        use Type::{Bool, F32, I32, U32, U64};
        let all = |types: &[Type], ty| types.iter().all(|&each| each == ty);
        let are_matrices = |types: &[Type]| matches!(types.len(), 1 | 2 | 4) && all(types, U32);
        let are_sums = all(results, F32) || all(results, I32);
        match (self, args, results) {
            (Self::PartialBarrier { .. }, _, [] | [Bool]) => args == results,
            (Self::LoadAt(_), [U32, U32], [ty]) | (Self::StoreAt(_), [U32, U32, ty], []) => {
                ty.size() >= 4
            }
            (Self::Arrive(_), [U32] | [U32, U32], []) => true,
            (Self::BarrierInit(_) | Self::ArriveAt(_) | Self::Wait(_), [U32, U32], []) => true,
            (Self::CopyAsync { .. }, [U32, U32 | U64, U32], []) => true,
            (Self::TensorLoad { .. }, [U32, U32, at @ ..], [])
            | (Self::TensorStore { .. }, [U32, at @ ..], []) => all(at, I32),
            (Self::LoadMatrices { .. }, [U32], matrices)
            | (Self::StoreMatrices(_), [U32, matrices @ ..], []) => are_matrices(matrices),
            (Self::Pack, &[low, high], [U32]) => low.is_half() && low == high,
            (Self::Mma { .. }, _, [_, _, _, _]) => {
                let operands = args.strip_suffix(results);
                are_sums && operands.is_some_and(|it| matches!(it.len(), 3 | 6) && all(it, U32))
            }
            (Self::QuadMma { a, .. }, _, [_, ..]) => {
                let parts = args.split_at_checked(if a.panels.is_some() { 2 } else { 5 });
                are_sums
                    && parts.is_some_and(|(ab, c)| all(ab, U32) && (c.is_empty() || c == results))
            }
            (Self::WaveMma { core, .. }, ..) if results.len() as u32 * core.lanes() == 16 * 16 => {
                let operands = args.strip_suffix(results);
                are_sums && operands.is_some_and(|it| it.len() % 2 == 0 && all(it, U32))
            }
            (Self::Cooperate { .. }, [_, _, _, _, _, _, ..], []) => all(args, U32),
            (Self::Settle, ..) => args == results && args.iter().all(|ty| ty.size() == 4),
            (_, [], []) => self.memories().is_empty(),
            _ => false,
        }
    }
}
