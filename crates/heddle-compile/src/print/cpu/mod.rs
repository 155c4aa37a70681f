//! Prints C in which a subgroup is a vector. It includes no header, and suits GCC and Clang.
//!
//! One call of the entry point runs a range of groups. A group's body is split at its barriers into
//! *regions* ([`plan`]), each of which is a loop over the subgroups ([`group`]). In a region, a
//! value that is uniform or affine in the lane is a scalar, and any other a vector ([`values`]).
//! Lanes that part ways take turns, under a set that says which are on ([`control`]). Where it pays,
//! a few subgroups run in step ([`gang`]).
//!
//! A fault ends the call at once, since all that the launch wrote is poisoned anyway.
//!
//! ```c
//! // Gives 1 if it wrote a fault to `call`. prelude/types.h declares the structs.
//! int heddle_run(const struct launch *, u64 first_group, u64 count, struct call *call);
//! ```

/// Appends a line to the printer's text.
macro_rules! emit {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.line(&line)
    }};
}

mod bounds;
mod control;
mod expand;
mod gang;
mod group;
mod integers;
mod layout;
mod memory;
mod plan;
mod scalar;
mod serial;
mod strided;
mod values;
mod vector;
mod waiting;

use std::cell::Cell;

use heddle_ir::{Family, Inst, Isa, Kernel, Op, Param, Space, Target, Type};
use rustc_hash::FxHashSet;

use self::control::Flow;
use self::values::Facts;
use self::waiting::{Pauses, Variable};
use crate::Error;
use crate::analysis::ConstructId;

/// The name of the function to call.
pub const ENTRY: &str = "heddle_run";

/// The most that a group's arrays take of the caller's stack.
pub const MAX_ARRAY_BYTES: u64 = 48 << 20;

/// The C compiler's options that the text relies on, besides those of its [`Isa`].
pub const OPTIONS: &[&str] =
    &["-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-w"];

pub struct Source {
    pub text: String,
    /// Whether it must be linked with the C library, its maths included.
    pub needs_library: bool,
    /// Whether a group may wait for another, and then calls `stalled` now and then.
    pub may_wait: bool,
}

/// The options that let the C compiler use a set of instructions.
pub fn isa_options(isa: Isa) -> &'static [&'static str] {
    const X86: &[&str] = &[
        "-mavx2",
        "-mfma",
        "-mf16c",
        "-mbmi",
        "-mbmi2",
        "-mlzcnt",
        "-mpopcnt",
        "-mavx512f",
        "-mavx512vl",
        "-mavx512bw",
        "-mavx512dq",
    ];
    match isa {
        Isa::Baseline => &[],
        Isa::Avx2 => &X86[..7],
        Isa::Avx512 => X86,
        Isa::Neon => &["-mno-outline-atomics"],
    }
}

/// Prints a kernel that was lowered for a CPU.
pub fn print(kernel: Kernel, target: &Target) -> Result<Source, Error> {
    let isa = if let Family::Cpu(isa) = target.family { isa } else { Isa::Baseline };
    refuse_assembly(&kernel, target)?;
    let (width, strands) = (target.subgroup_size, gang::strands(&kernel, target, isa));
    let target = &Target { subgroup_size: width * strands, ..target.clone() };
    let kernel = expand::expand(layout::interleave_locals(kernel, target)?, target, isa);
    if cfg!(debug_assertions) {
        heddle_ir::verify(&kernel).map_err(|source| Error::Internal { stage: "expand", source })?;
    }
    let mut printer = Printer {
        kernel: &kernel,
        facts: Facts::of(&kernel, target),
        isa,
        width,
        strands,
        strand: Cell::new(None),
        flow: Flow::default(),
        text: prelude(isa, width, strands),
        depth: 0,
        names: 0,
        variables: Vec::new(),
        waiting_loops: waiting::waiting_loops(&kernel),
        pauses: None,
        stack_bytes: 0,
        needs_library: Cell::new(isa == Isa::Baseline),
    };
    printer.entry()?;
    Ok(Source {
        text: printer.text,
        needs_library: printer.needs_library.get(),
        may_wait: !printer.waiting_loops.is_empty(),
    })
}

fn refuse_assembly(kernel: &Kernel, target: &Target) -> Result<(), Error> {
    let mut found = None;
    kernel.body.walk(&mut |inst| {
        found = found.or(matches!(inst.op, Op::Asm(_)).then_some(&kernel[inst.span]));
    });
    found.map_or(Ok(()), |location| {
        let (file, line) = (location.file.to_string(), location.line);
        Err(Error::Unsupported { what: "inline PTX", target: target.name(), file, line })
    })
}

fn prelude(isa: Isa, width: u32, strands: u32) -> String {
    macro_rules! files {
        ($($name:literal),*) => { concat!($(include_str!(concat!("prelude/", $name, ".h")), "\n"),*) };
    }
    let files = match isa {
        Isa::Baseline => files!("types", "baseline", "narrow", "vector_masks", "common"),
        Isa::Neon => files!("types", "neon", "narrow", "vector_masks", "common"),
        Isa::Avx2 => files!("types", "avx2", "x86", "vector_masks", "common"),
        Isa::Avx512 => files!("types", "avx512", "x86", "common"),
    };
    let gang = width * strands;
    format!("#define WIDTH {width}\n#define GANG {gang}\n#define LANES u{}\n{files}", gang.max(16))
}

struct Printer<'a> {
    kernel: &'a Kernel,
    facts: Facts<'a>,
    isa: Isa,
    /// How many lanes a strand has.
    width: u32,
    strands: u32,
    /// The one that is being printed, unless it is the whole gang.
    strand: Cell<Option<u32>>,
    flow: Flow<'a>,
    text: String,
    depth: usize,
    /// How many numbers have been given out for labels and temporaries.
    names: u32,
    /// Those that are in scope.
    variables: Vec<Variable>,
    waiting_loops: FxHashSet<ConstructId>,
    pauses: Option<Pauses>,
    /// What the group's arrays take.
    stack_bytes: u64,
    needs_library: Cell<bool>,
}

impl<'a> Printer<'a> {
    /// Appends a line, indented by the braces that end or start lines.
    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        while self.variables.pop_if(|variable| variable.depth > self.depth).is_some() {}
        self.text.extend(std::iter::repeat_n("  ", self.depth.min(24)));
        self.text.extend([line, "\n"]);
        self.depth += usize::from(line.ends_with('{'));
    }

    fn fresh(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    fn entry(&mut self) -> Result<(), Error> {
        self.line("#ifdef _WIN32\n__declspec(dllexport)\n#endif");
        emit!(
            self,
            "int {ENTRY}(const struct launch *launch, u64 first, u64 count, struct call *call) {{"
        );
        self.parameters();
        self.arrays();
        self.line("u32 rounds = 0;");
        let rank = self.kernel.geometry.rank;
        for axis in 0..3 {
            emit!(self, "const u32 groups{axis} = launch->groups[{axis}];");
            emit!(self, "const u64 extent{axis} = launch->extent[{axis}];");
        }
        self.line(if rank == 1 {
            "const u64 row = 0;"
        } else {
            "const u64 row = first / groups0;"
        });
        self.line(
            "u32 group0 = first - row * groups0, group1 = row % groups1, group2 = row / groups1;",
        );
        self.line("do {");
        self.group();
        if self.stack_bytes > MAX_ARRAY_BYTES {
            return Err(layout::too_large(self.kernel, self.stack_bytes));
        }
        self.line(match rank {
            1 => "group0++;",
            _ => "if (++group0 == groups0 && (group0 = 0, ++group1 == groups1)) group1 = 0, group2++;",
        });
        self.line("} while (--count);");
        self.line("leave();");
        self.line("return 0;");
        self.line("faulted:");
        self.line("call->group[0] = group0, call->group[1] = group1, call->group[2] = group2;");
        self.line("leave();");
        self.line("return 1;");
        self.line("}");
        Ok(())
    }

    /// Each takes two of the launch's words: a scalar's bits, or a buffer's address and length.
    fn parameters(&mut self) {
        for (index, param) in self.kernel.params.iter().enumerate() {
            let word = |offset| format!("launch->args[{}]", 2 * index + offset);
            match *param {
                Param::Scalar(value) => {
                    self.define(value, [scalar::from_bits(self.kernel.ty(value), &word(0))]);
                }
                Param::Buffer(id) => {
                    emit!(self, "u8 *const m{} = (u8 *){};", id.0, word(0));
                    emit!(self, "const u64 length{} = {};", id.0, word(1));
                }
            }
        }
    }

    /// Declares the memories that are not buffers.
    fn arrays(&mut self) {
        for id in self.kernel.used_memories() {
            let (memory, id) = (&self.kernel[id], id.0);
            let ty = memory.ty.unsigned().name();
            match &memory.space {
                Space::Buffer { .. } => {}
                Space::Constant(table) => {
                    let entries: String = table.iter().map(|bits| format!("{bits:#x},")).collect();
                    emit!(self, "static const {ty} m{id}[{}] = {{{entries}}};", table.len().max(1));
                }
                Space::Shared { len } | Space::Local { len } => {
                    self.stack_bytes += u64::from(*len) * u64::from(memory.ty.size());
                    emit!(self, "{ty} m{id}[{}] __attribute__((aligned(64)));", len.max(&1));
                    // Whatever it holds must be some value, or a check of that could be dropped.
                    emit!(self, "__asm__(\"\" : \"=m\"(m{id}));");
                }
            }
        }
    }

    /// Prints an instruction for the lanes that are on.
    fn inst(&mut self, inst: &'a Inst) {
        if matches!(inst.op, Op::Store(_) | Op::Atomic(..) | Op::Print(_) | Op::Loop(_)) {
            self.flow.restart = None;
        }
        match inst.op {
            op if op.is_pure() => self.pure(inst),
            Op::Load(memory) => self.load(inst, memory),
            Op::Store(memory) => self.store(inst, memory),
            Op::Prefetch(memory) => self.prefetch(inst, memory),
            Op::Atomic(op, memory) => self.atomic(inst, op, memory),
            Op::Check(message) => self.check(inst, message),
            Op::Print(message) => self.print(inst, message),
            Op::Shuffle => self.shuffle(inst),
            Op::Ballot => self.define(inst.results[0], [self.lanes_on_and(inst.args[0])]),
            Op::Faulted => {
                let flag = "__atomic_load_n(&launch->faulted, __ATOMIC_RELAXED)";
                self.define(inst.results[0], [flag.into()]);
            }
            Op::Fence(heddle_ir::Reach::Grid) => {
                self.line("__atomic_thread_fence(__ATOMIC_SEQ_CST);")
            }
            Op::GroupAny => {
                let result = inst.results[0].0;
                emit!(self, "kept{result} |= {} != 0;", self.lanes_on_and(inst.args[0]));
            }
            Op::If | Op::Scope(_) | Op::Loop(_) => self.construct(inst),
            // A group runs on one core, so it needs no fence; its barriers end regions.
            _ => {}
        }
    }

    fn ty(&self, value: heddle_ir::Value) -> Type {
        self.kernel.ty(value)
    }
}
