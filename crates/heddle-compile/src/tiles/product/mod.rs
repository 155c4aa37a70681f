//! `sum += a * b`, for each kind of unit.

mod cooperative;
mod quad;
mod scalar;
mod subgroup;
mod vector;
mod wave;

use heddle_ir::{Binary, Builder, Family, Isa, Target, Value};

pub use self::cooperative::SCRATCH_ITEMS;
pub use self::vector::Block;
pub use self::wave::Instruction;
use super::format::Placed;
use super::fragment::Fragment;
use super::weave::Weave;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    /// A CPU's vectors.
    Vector,
    /// Each GPU thread's own multiply-adds.
    Scalar,
    /// `mma.sync`.
    Subgroup,
    /// `wgmma`, which ends later.
    Quad,
    /// AMD's MFMA or WMMA.
    Wave(Instruction),
    /// WebGPU's cooperative matrices, of this side.
    Cooperative(u32),
}

impl Unit {
    /// Whether its instructions have operands in registers, in a layout of their own.
    pub fn is_matrix(self) -> bool {
        !matches!(self, Self::Vector | Self::Scalar | Self::Cooperative(_))
    }
}

#[derive(Clone, Copy)]
pub enum Left {
    Tile(Placed),
    /// Of halves, for matrix instructions.
    Fragment(Fragment),
}

/// Its tiles are oriented as they are multiplied.
pub struct Multiply<'a> {
    pub target: &'a Target,
    pub sum: Fragment,
    /// Whether the sum is known to start at zero.
    pub is_fresh: bool,
    pub a: Left,
    pub b: Placed,
    pub k: u32,
    /// What to do once a `wgmma` has all its operands. Anywhere earlier, the assembler would move
    /// it ahead of the work that makes them.
    pub on_start: &'a dyn Fn(&mut Builder),
    /// The copies of its factors' successors.
    pub weaves: [Option<Weave>; 2],
}

impl Multiply<'_> {
    pub fn emit(&self, b: &mut Builder, unit: Unit) {
        match (unit, self.a) {
            (Unit::Vector, Left::Tile(a)) => self.by_vectors(b, a),
            (Unit::Scalar, Left::Tile(a)) => self.by_scalars(b, a),
            (Unit::Cooperative(side), Left::Tile(a)) => self.cooperatively(b, a, side),
            (Unit::Subgroup, _) => self.by_subgroups(b),
            (Unit::Quad, _) => self.by_quads(b),
            (Unit::Wave(instruction), _) => self.by_waves(b, instruction),
            (_, Left::Fragment(_)) => unreachable!("the plan stages it"),
        }
    }

    fn multiply_add(&self, b: &mut Builder, x: Value, y: Value, sum: Value) -> Value {
        if b.ty(sum).is_float() && self.target.family != Family::Cpu(Isa::Baseline) {
            return b.fma(x, y, sum);
        }
        let product = b.binary(Binary::Mul, x, y);
        b.binary(Binary::Add, sum, product)
    }
}

/// A thread's parts of the sum in a block of 16 x 8, in the order of the instructions' registers.
fn registers(down: u32, across: u32) -> [[u32; 2]; 4] {
    [0, 1, 2, 3].map(|nth| [2 * down + nth / 2, 2 * across + nth % 2])
}
