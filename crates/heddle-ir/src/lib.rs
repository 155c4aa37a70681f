//! Heddle's intermediate representation. Internal: use the `heddle` crate.
//!
//! These docs are the IR's specification. A [`Kernel`] is the program of one thread, in typed,
//! structured SSA form, specialised for one [`Target`] and one [`Geometry`].
//!
//! # Values
//!
//! Every [`Value`] is a scalar of some [`Type`]. Constants and scalar parameters are visible
//! everywhere. Any other value is a block's parameter or an instruction's result, and is visible
//! from there to the end of its block, nested blocks included. There are no pointers and no
//! aggregates: the front end takes structs apart, and memory is named by a [`MemoryId`] and an
//! index.
//!
//! # Control flow
//!
//! A [`Block`] runs its instructions in order and then takes its [`Exit`]. Three operations hold
//! blocks: [`Op::If`], [`Op::Scope`] and [`Op::Loop`]. An exit may leave any number of them at
//! once. The threads of a subgroup that enter a construct together are together again after it,
//! unless they left by an exit to an outer one; those that stay in a loop start each round
//! together. That fixes which threads are *active* at [`Op::Ballot`] and [`Op::Shuffle`].
//!
//! # Faults
//!
//! No operation checks anything. The front end guards each one that needs it with an
//! [`Op::Check`], and passes remove the checks that they can prove. A thread that fails a check
//! records a fault and returns. A returned thread counts as having arrived at every barrier.
//!
//! # Tiles
//!
//! The front end emits [`TileOp`]s. Lowering turns them into ordinary code, and into [`Hardware`]
//! operations where the target has those.
//!
//! # Text form
//!
//! [`Kernel`] implements `Display` and `FromStr`; [`text`] describes the syntax. Tile and
//! hardware operations are printed, but not parsed.

mod builder;
pub mod eval;
mod hardware;
mod identities;
mod kernel;
mod layout;
mod message;
mod named;
mod op;
mod target;
pub mod text;
mod tile;
mod types;
mod verify;
mod webgpu;

pub use builder::Builder;
pub use hardware::{
    Hardware, MatrixCore, Operand, Panels, Pixels, Regular, RegularAxis, TensorMap, swizzle,
};
pub use kernel::{
    AsmId, Block, Exit, Geometry, Inst, Kernel, Label, Location, MapId, Maths, Memory, MemoryId,
    MessageId, Param, Space, Span, Value, Values,
};
pub use layout::Layout;
pub use message::{Align, FaultKind, MAX_FAULT_VALUES, Message, Notation, Part, Style};
pub use op::{Atomic, Axis, Binary, Builtin, Compare, Math, Op, Reach, Unary};
pub use target::{Family, Isa, Limits, Target};
pub use tile::{Item, Lowering, TileOp};
pub use types::{Const, Type};
pub use verify::{VerifyError, verify};
pub use webgpu::{Api, WebGpu};
