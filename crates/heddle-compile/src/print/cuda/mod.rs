//! Header-free CUDA C++, and its dialect HIP.
//!
//! The text depends on the target only through the passes and the size of a subgroup, so one source
//! builds for many chips. It assumes that pointers of different types may alias: NVRTC does too, and
//! Clang must be given `-fno-strict-aliasing`. It needs no other option to mean what the IR means.

mod assembly;
mod control;
mod dialect;
mod facts;
mod hardware;
mod matrix;
mod memory;
mod report;
mod scalar;
mod wave;

use heddle_ir::{Axis, Builtin, Hardware, Inst, Kernel, MapId, Maths, MemoryId};
use heddle_ir::{Op, Param, Target, Value};

pub use dialect::Dialect;
pub use report::{FAULT_RECORDS, PRINT_WORDS};

use self::facts::Facts;
use self::scalar::{c_type, literal};

/// A printed kernel, and how to launch it.
#[derive(Clone, Debug)]
pub struct Program {
    pub text: String,
    /// The name of its one `extern "C"` function.
    pub entry: String,
    /// That function's first parameters, each a `CUtensorMap`.
    pub maps: Vec<MapId>,
    /// Its other parameters. Each takes the low bytes of a 64-bit word.
    pub params: Vec<Slot>,
    /// The room that all take, each at a multiple of its size.
    pub param_bytes: u32,
    pub dynamic_shared_bytes: u32,
    /// The words that each print takes: its message's number, and then its values.
    pub print_stride: Option<usize>,
}

/// What a launch passes for one parameter. Indices are into [`Kernel::params`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Scalar(usize),
    Address(usize),
    Length(usize),
    Extent(Axis),
    /// The address of a `Faults`, which common.cuh describes.
    Faults,
    /// A number, not 0, that tells this launch from the last that used the same `Faults`.
    Tag,
    /// The address of a word that counts prints from 0, and of [`PRINT_WORDS`] after it that hold
    /// as many as fit.
    Prints,
}

impl Slot {
    fn size(self, kernel: &Kernel) -> u32 {
        match self {
            Self::Scalar(index) if let Param::Scalar(value) = kernel.params[index] => {
                kernel.ty(value).size()
            }
            Self::Length(_) | Self::Extent(_) if kernel.geometry.small => 4,
            _ => 8,
        }
    }
}

/// Prints a lowered kernel.
pub fn print(kernel: &Kernel, target: &Target, dialect: &Dialect) -> Program {
    let mut printer = Printer {
        kernel,
        dialect,
        facts: Facts::of(kernel),
        control: control::State::new(kernel, target, dialect),
        text: String::new(),
        depth: 1,
    };
    if let (Maths::Strict, Some(pragma)) = (kernel.maths, dialect.unfused) {
        printer.line(pragma);
    }
    let dynamic_shared_bytes = printer.declare_memories();
    printer.prefetch_maps();
    printer.body();

    let plain = |sign: char| if sign.is_ascii_alphanumeric() { sign } else { '_' };
    let entry: String = "heddle_".chars().chain(kernel.name.chars().take(80).map(plain)).collect();
    let (params, declarations): (Vec<_>, Vec<_>) = printer.params().into_iter().unzip();
    let maps = printer.facts.maps.clone();
    let declare_map = |map: &MapId| format!("const __grid_constant__ TensorMap map{}", map.0);
    let declarations: Vec<_> = maps.iter().map(declare_map).chain(declarations).collect();
    let function = format!(
        "extern \"C\" __global__ void {} {entry}({}) {{\n{}}}\n",
        printer.attributes(),
        declarations.join(", "),
        printer.text,
    );
    let text = [dialect.support_for(&function), printer.tables(), function].concat();
    let sizes = params.iter().map(|slot: &Slot| slot.size(kernel));
    let map_bytes = 128 * maps.len() as u32;
    let param_bytes = sizes.fold(map_bytes, |end, size| end.next_multiple_of(size) + size);
    let print_stride = printer.facts.print_stride;
    Program { text, entry, maps, params, param_bytes, dynamic_shared_bytes, print_stride }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    dialect: &'a Dialect,
    facts: Facts,
    control: control::State<'a>,
    /// The function's body so far.
    text: String,
    depth: usize,
}

/// Appends one indented line.
macro_rules! put {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.line(&line)
    }};
}
use put;

impl<'a> Printer<'a> {
    fn attributes(&self) -> String {
        let Kernel { geometry, cluster, .. } = self.kernel;
        let sets_registers = |op: &Op| matches!(op, Op::Hardware(Hardware::Registers { .. }));
        // With one group to a multiprocessor, a thread may have its full share of the registers.
        let alone = geometry.tiles.is_some() || self.facts.ops.iter().any(sets_registers);
        let (threads, groups) = (geometry.group_threads(), if alone { ", 1" } else { "" });
        match cluster {
            1 => format!("__launch_bounds__({threads}{groups})"),
            _ => format!("__launch_bounds__({threads}{groups}) __cluster_dims__({cluster}, 1, 1)"),
        }
    }

    /// Only what the body uses, since each parameter adds to the cost of a launch.
    fn params(&self) -> Vec<(Slot, String)> {
        let uses = |op| self.facts.ops.contains(&op);
        let count = if self.kernel.geometry.small { "u32" } else { "u64" };
        let mut params = Vec::new();
        for (index, &param) in self.kernel.params.iter().enumerate() {
            match param {
                Param::Scalar(value) if !self.facts.is_used(value) => {}
                Param::Scalar(value) => params.push((Slot::Scalar(index), self.declared(value))),
                Param::Buffer(memory) => {
                    if self.facts.memories.contains(&memory) {
                        params.push((Slot::Address(index), self.pointer_param(memory)));
                    }
                    if uses(Op::Length(memory)) {
                        params.push((Slot::Length(index), format!("{count} {}", length(memory))));
                    }
                }
            }
        }
        for &axis in Axis::ALL {
            if uses(Op::Builtin(Builtin::Extent(axis))) {
                params.push((Slot::Extent(axis), format!("{count} extent_{axis}")));
            }
        }
        if self.facts.fault_values.is_some() || uses(Op::Faulted) {
            params.push((Slot::Faults, "Faults* faults".into()));
            params.push((Slot::Tag, "u64 tag".into()));
        }
        if self.facts.print_stride.is_some() {
            params.push((Slot::Prints, "u64* prints".into()));
        }
        params
    }

    /// Prints an instruction that holds no blocks. `lanes` is the mask of the active ones.
    fn plain(&mut self, inst: &'a Inst, lanes: &str) {
        let arg = |index: usize| self.value(inst.args[index]);
        let expression = match inst.op {
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Length(memory) => length(memory),
            op if op.is_pure() => self.arithmetic(inst),
            Op::Load(memory) => return self.load(memory, inst),
            Op::Store(memory) => return self.store(memory, inst),
            Op::Prefetch(_) => return,
            Op::Atomic(op, memory) => self.atomic(op, memory, inst),
            Op::Fence(heddle_ir::Reach::Group) => "__threadfence_block()".into(),
            Op::Fence(heddle_ir::Reach::Grid) => "__threadfence()".into(),
            Op::Barrier | Op::GroupAny => {
                let barrier = match inst.op {
                    Op::Barrier => "__syncthreads()".into(),
                    _ => format!("{}({}) != 0", self.dialect.group_any, arg(0)),
                };
                if self.facts.returns_early {
                    // A barrier counts whole subgroups, so it would not wait for a lane that has
                    // stores to make on its way out.
                    self.line("h_meet();");
                }
                barrier
            }
            Op::Ballot => format!("h_ballot({lanes}, {})", arg(0)),
            Op::Shuffle => {
                let ty = self.kernel.ty(inst.args[0]);
                let carrier = if ty.size() == 8 { "u64" } else { "u32" };
                let bits = scalar::to_bits(ty, &arg(0));
                scalar::from_bits(ty, &format!("h_shuffle({lanes}, ({carrier}){bits}, {})", arg(1)))
            }
            Op::Check(message) => return self.check(message, inst),
            Op::Report(message) => return self.report(message, inst),
            Op::Faulted => "*(volatile u64*)&faults->latest == tag".into(),
            Op::Print(message) => return self.print(message, inst),
            Op::Asm(text) => return self.assembly(&self.kernel[text], inst),
            Op::Hardware(op) => return self.hardware(op, inst),
            op => unreachable!("{op:?} holds blocks, or is lowered"),
        };
        match inst.results.first() {
            Some(&result) => put!(self, "{} = {expression};", self.declared(result)),
            None => put!(self, "{expression};"),
        }
    }

    fn builtin(&self, builtin: Builtin) -> String {
        match (builtin, self.kernel.geometry.group_size) {
            (Builtin::LocalId(axis), _) => format!("threadIdx.{axis}"),
            (Builtin::GroupId(axis), _) => format!("blockIdx.{axis}"),
            (Builtin::GroupCount(axis), _) => format!("gridDim.{axis}"),
            (Builtin::Extent(axis), _) => format!("extent_{axis}"),
            (Builtin::LocalIndex, [_, 1, 1]) => "threadIdx.x".into(),
            (Builtin::LocalIndex, [x, _, 1]) => format!("(threadIdx.x + {x}u * threadIdx.y)"),
            (Builtin::LocalIndex, [x, y, _]) => {
                format!("(threadIdx.x + {x}u * (threadIdx.y + {y}u * threadIdx.z))")
            }
        }
    }

    /// An operand that needs no brackets.
    fn value(&self, value: Value) -> String {
        self.kernel.as_const(value).map_or_else(|| format!("v{}", value.0), literal)
    }

    fn declared(&self, value: Value) -> String {
        format!("{} v{}", c_type(self.kernel.ty(value)), value.0)
    }

    /// Indents by the braces at the line's two ends.
    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.text.extend(std::iter::repeat_n("  ", self.depth.min(40)));
        self.text.push_str(line);
        self.text.push('\n');
        self.depth += usize::from(line.ends_with('{'));
    }
}

fn length(memory: MemoryId) -> String {
    format!("m{}_len", memory.0)
}
