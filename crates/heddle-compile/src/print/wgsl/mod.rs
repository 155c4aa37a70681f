//! WGSL: standard for a browser, and with naga's extensions for Vulkan, Metal and DirectX.
//!
//! A kernel is [prepared](prepare) once, and [printed](print) for each [`Placement`] of its buffers.
//! Group 0 has the placement's bindings, then the [news](News) if there can be any, and then the
//! [words](Word) if they are not immediates.

mod cells;
mod control;
mod expand;
mod matrices;
mod meetings;
mod memory;
mod prepare;
mod report;
mod rounding;
mod scalar;

use heddle_ir::{Api, Axis, Builtin, Family, Inst, Kernel, Op, Param, Target, Value, WebGpu};

pub use prepare::prepare;
pub use report::{News, PRINT_WORDS, RECORD_WORDS};

use self::cells::Cells;
use crate::Level;
use crate::analysis::use_counts;
use crate::passes::dead_code;

/// The function to dispatch.
pub const ENTRY: &str = "main";
/// An empty function that stands for a fence, which naga has and its WGSL has no words for.
pub const FENCE: &str = "fence";

/// Which buffers share a binding, as views of one allocation must if any is writable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Placement {
    pub bindings: Vec<Binding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Binding {
    /// Indices into [`Kernel::params`].
    pub params: Vec<usize>,
    pub writable: bool,
    /// Its size may not be a multiple of 16 bytes.
    pub ragged: bool,
}

impl Placement {
    /// Each buffer that is accessed, in a binding of its own.
    pub fn apart(kernel: &Kernel) -> Self {
        let used = kernel.used_memories();
        let binding = |(index, param): (usize, &Param)| match *param {
            Param::Buffer(memory) if used.contains(&memory) => {
                let writable = kernel[memory].is_writable();
                Some(Binding { params: vec![index], writable, ragged: false })
            }
            _ => None,
        };
        Self { bindings: kernel.params.iter().enumerate().filter_map(binding).collect() }
    }
}

/// A printed kernel, and how to launch it.
#[derive(Clone, Debug)]
pub struct Program {
    pub text: String,
    pub words: Vec<Word>,
    /// Whether the words are immediates, and not in a uniform buffer.
    pub immediate: bool,
    pub news: Option<News>,
    /// Whether it calls [`FENCE`].
    pub fences: bool,
}

/// What a launch passes in one `u32`. Indices are into [`Kernel::params`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// A zero that no compiler can fold.
    Zero,
    Low(usize),
    /// Of a scalar, or of a buffer's length.
    High(usize),
    /// How many bytes into its binding a buffer starts.
    Start(usize),
    Length(usize),
    Extent(Axis),
    ExtentHigh(Axis),
    GroupCount(Axis),
    /// The position of a dispatch's first group, in a grid that takes several.
    FirstGroup(Axis),
    /// How many words into the news the launch's record starts.
    Record,
}

const ZERO: &str = "args.zero";

fn features(target: &Target) -> WebGpu {
    match target.family {
        Family::WebGpu(features) => features,
        _ => WebGpu::core(Api::WebGpu),
    }
}

pub fn print(prepared: &Kernel, target: &Target, placement: &Placement) -> Program {
    let features = features(target);
    let (kernel, cells) = cells::run(prepared.clone(), placement, features);
    let kernel = &dead_code::run(expand::expand(kernel, features), Level::Full);
    let mut printer = Printer {
        kernel,
        features,
        subgroup_size: target.subgroup_size,
        cells,
        news: News::of(kernel),
        pinned: rounding::pinned(kernel),
        meetings: meetings::State::new(kernel),
        frames: Vec::new(),
        products: Vec::new(),
        words: vec![Word::Zero],
        text: String::new(),
        depth: 0,
    };
    printer.body();
    printer.define_products();
    printer.define_record_fault();
    printer.entry();
    let functions = std::mem::take(&mut printer.text);

    let immediate = 4 * printer.words.len() <= features.immediate_bytes as usize;
    printer.directives(&functions);
    printer.declare_memories();
    printer.declare_votes();
    let bindings = placement.bindings.len() + usize::from(printer.news.is_some());
    printer.declare_news(placement.bindings.len());
    printer.declare_words((!immediate).then_some(bindings));
    let fences = printer.uses(|op| matches!(op, Op::Fence(_)));
    if fences {
        put!(printer, "fn {FENCE}() {{}}");
    }
    let Printer { text, words, news, .. } = printer;
    Program { text: text + "\n" + &functions, words, immediate, news, fences }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    features: WebGpu,
    subgroup_size: u32,
    cells: Cells,
    news: Option<News>,
    pinned: Vec<bool>,
    meetings: meetings::State,
    frames: Vec<control::Frame<'a>>,
    /// What follows the name of each function that multiplies matrices.
    products: Vec<String>,
    words: Vec<Word>,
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
    fn uses(&self, test: impl Fn(Op) -> bool) -> bool {
        self.kernel.body.any(&|inst| test(inst.op))
    }

    fn directives(&mut self, functions: &str) {
        let extensions = [
            ("wgpu_f64", functions.contains("f64") || self.cells.holds(heddle_ir::Type::F64)),
            ("f16", !self.products.is_empty()),
            ("wgpu_cooperative_matrix", !self.products.is_empty()),
            ("wgpu_int16", self.cells.holds(heddle_ir::Type::U16)),
        ];
        for (extension, _) in extensions.iter().filter(|each| each.1) {
            put!(self, "enable {extension};");
        }
        if self.features.api == Api::WebGpu && self.uses(Op::is_subgroup_op) {
            self.line("enable subgroups;");
            self.line("diagnostic(off, subgroup_uniformity);");
        }
    }

    fn declare_words(&mut self, binding: Option<usize>) {
        let fields: Vec<_> = self.words.iter().map(|word| word.name() + ": u32").collect();
        put!(self, "struct Args {{ {} }}", fields.join(", "));
        match binding {
            Some(binding) => put!(self, "@group(0) @binding({binding}) var<uniform> args: Args;"),
            None => self.line("var<immediate> args: Args;"),
        }
    }

    fn word(&mut self, word: Word) -> String {
        if !self.words.contains(&word) {
            self.words.push(word);
        }
        format!("args.{}", word.name())
    }

    /// The parameters that say where a thread is, each with its built-in and its type.
    fn position(&self) -> Vec<[&'static str; 3]> {
        let mut position = vec![
            ["group", "workgroup_id", "vec3<u32>"],
            // On lavapipe, `local_invocation_index` costs a short kernel a quarter of its time.
            ["place", "local_invocation_id", "vec3<u32>"],
        ];
        if self.uses(Op::is_subgroup_op) {
            position.push(["lane", "subgroup_invocation_id", "u32"]);
        }
        position
    }

    fn body(&mut self) {
        let params = self.position().into_iter().map(|[name, _, ty]| format!("{name}: {ty}"));
        put!(self, "fn body({}) {{", params.collect::<Vec<_>>().join(", "));
        self.line("let index = place.x;");
        let uses = use_counts(self.kernel);
        for (index, &param) in self.kernel.params.iter().enumerate() {
            if let Param::Scalar(value) = param
                && uses[value.index()] > 0
            {
                let ty = self.kernel.ty(value);
                let low = self.word(self.cells.start_in(index).unwrap_or(Word::Low(index)));
                let high =
                    if ty.size() == 8 { self.word(Word::High(index)) } else { String::new() };
                put!(self, "let v{} = {};", value.0, self.of_words(ty, &low, &high));
            }
        }
        self.declare_locals();
        self.start_votes();
        self.block(&self.kernel.body, &[]);
        self.line("}");
    }

    /// Groups have one axis, as only that can have all the threads that an adapter allows.
    fn entry(&mut self) {
        let position = self.position();
        let declared =
            |[name, builtin, ty]: &[&str; 3]| format!("@builtin({builtin}) {name}: {ty}");
        let params: Vec<_> = position.iter().map(declared).collect();
        let names: Vec<_> = position.iter().map(|each| each[0]).collect();
        put!(self, "@compute @workgroup_size({})", self.kernel.geometry.group_threads());
        put!(self, "fn {ENTRY}({}) {{", params.join(", "));
        put!(self, "body({});", names.join(", "));
        self.line("let index = place.x;");
        self.record_fault_at_end();
        self.line("}");
    }

    /// Prints an instruction that holds no blocks.
    fn plain(&mut self, inst: &'a Inst) {
        let expression = match inst.op {
            Op::Builtin(Builtin::Extent(axis)) => {
                self.count(inst, Word::Extent(axis), Word::ExtentHigh(axis))
            }
            Op::Builtin(builtin) => self.builtin(builtin),
            Op::Length(memory) => {
                let index = self.kernel.params.iter().position(|&it| it == Param::Buffer(memory));
                let index = index.expect("only a buffer has a length");
                self.count(inst, Word::Length(index), Word::High(index))
            }
            op if op.is_pure() => self.arithmetic(inst),
            Op::Load(memory) => return self.load(memory, inst),
            Op::Store(memory) => return self.store(memory, inst),
            Op::Atomic(op, memory) => return self.atomic(op, memory, inst),
            Op::Hardware(op) => return self.cooperate(op, inst),
            Op::Prefetch(_) => return,
            Op::Fence(_) => return put!(self, "{FENCE}();"),
            Op::Barrier => return self.barrier(),
            Op::GroupAny => self.vote(inst.args[0]),
            Op::Ballot => self.ballot(inst.args[0]),
            Op::Shuffle => self.shuffle(inst.args[0], inst.args[1]),
            Op::Check(message) => return self.check(message, inst),
            Op::Report(message) => return self.report(message, &inst.args),
            Op::Faulted => self.has_faulted(),
            Op::Print(message) => return self.print(message, &inst.args),
            op => unreachable!("{op:?} holds blocks, or is refused or lowered"),
        };
        put!(self, "let v{} = {expression};", inst.results[0].0);
    }

    fn builtin(&mut self, builtin: Builtin) -> String {
        let [x, y, _] = self.kernel.geometry.group_size;
        match builtin {
            Builtin::LocalIndex => "index".into(),
            Builtin::LocalId(Axis::X) => format!("index % {x}u"),
            Builtin::LocalId(Axis::Y) => format!("index / {x}u % {y}u"),
            Builtin::LocalId(Axis::Z) => format!("index / {}u", x * y),
            Builtin::GroupId(axis) => {
                format!("group.{axis} + {}", self.word(Word::FirstGroup(axis)))
            }
            Builtin::GroupCount(axis) => self.word(Word::GroupCount(axis)),
            Builtin::Extent(axis) => self.word(Word::Extent(axis)),
        }
    }

    /// A length or an extent.
    fn count(&mut self, inst: &Inst, low: Word, high: Word) -> String {
        let (ty, low) = (self.kernel.ty(inst.results[0]), self.word(low));
        let is_long = ty.size() == 8 && !self.kernel.geometry.small;
        let high = if is_long { self.word(high) } else { "0u".into() };
        self.of_words(ty, &low, &high)
    }

    /// An operand that needs no brackets.
    fn value(&self, value: Value) -> String {
        self.kernel.as_const(value).map_or_else(|| format!("v{}", value.0), |it| self.literal(it))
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

impl Word {
    fn name(self) -> String {
        match self {
            Self::Zero => "zero".into(),
            Self::Low(index) => format!("p{index}"),
            Self::High(index) => format!("p{index}_high"),
            Self::Start(index) => format!("p{index}_start"),
            Self::Length(index) => format!("p{index}_len"),
            Self::Extent(axis) => format!("extent_{axis}"),
            Self::ExtentHigh(axis) => format!("extent_{axis}_high"),
            Self::GroupCount(axis) => format!("groups_{axis}"),
            Self::FirstGroup(axis) => format!("first_{axis}"),
            Self::Record => "record".into(),
        }
    }
}
