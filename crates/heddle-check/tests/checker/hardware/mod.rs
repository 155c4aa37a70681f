//! Vendors' matrix, copy and barrier instructions, which have no text form.

mod barriers;
mod copies;
mod fragments;
mod matrices;
mod pipeline;
mod waves;

use std::ops::{Deref, DerefMut};

use heddle_check::{Arg, Grid, Outcome, Program, Settings};
use heddle_ir::*;
use heddle_runtime::FaultKind;

/// A kernel in the making, with its arguments. Reports know its instructions by their labels.
struct Sketch {
    builder: Builder,
    args: Vec<Result<Vec<u8>, u64>>,
    /// The first parameter, of `u32`.
    out: MemoryId,
    thread: Value,
}

impl Deref for Sketch {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Sketch {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

/// A value or a constant.
#[derive(Clone, Copy)]
enum Term {
    Value(Value),
    Const(Const),
}

impl From<Value> for Term {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<u32> for Term {
    fn from(value: u32) -> Self {
        Self::Const(value.into())
    }
}

impl From<i32> for Term {
    fn from(value: i32) -> Self {
        Self::Const(value.into())
    }
}

/// `op!(sketch, label, operation, arguments...)`, for a hardware operation with no results.
macro_rules! op {
    ($sketch:expr, $label:expr, $op:expr $(, $arg:expr)*) => {{
        let args = [$(Term::from($arg)),*];
        $sketch.step($label, Op::Hardware($op), args as [Term; _], &[]);
    }};
}
use op;

impl Sketch {
    /// For one cluster, and so many words of output.
    fn new(groups: u32, threads: u32, words: usize) -> Self {
        let mut builder = Builder::new(Kernel::new("test", Geometry::linear(threads)));
        builder.cluster = groups;
        let space = Space::Buffer { writable: true, item_size: 4 };
        let out = builder.add_memory("out", Type::U32, space);
        let thread = builder.builtin(Builtin::LocalIndex);
        Self { builder, args: vec![Ok(vec![0; 4 * words])], out, thread }
    }

    fn input<T: bytemuck::Pod>(&mut self, ty: Type, items: &[T]) -> MemoryId {
        self.args.push(Ok(bytemuck::cast_slice(items).to_vec()));
        self.add_memory("input", ty, Space::Buffer { writable: false, item_size: ty.size() })
    }

    fn shared(&mut self, name: &str, ty: Type, len: u32) -> MemoryId {
        self.add_memory(name, ty, Space::Shared { len })
    }

    /// Each axis is a length and a stride.
    fn map(
        &mut self,
        buffer: MemoryId,
        axes: &[(u64, u64)],
        extents: &[u32],
        swizzle: u32,
    ) -> MapId {
        let mut scalar = |value| {
            self.builder.add_scalar_param(Type::U64);
            self.args.push(Err(value));
            self.args.len() - 1
        };
        let axis = |&(len, stride)| RegularAxis {
            len: scalar(len),
            stride: (stride > 1).then(|| scalar(stride)),
        };
        let tensor = Regular { buffer, axes: axes.iter().map(axis).collect() };
        self.maps.push(TensorMap { tensor, extents: extents.into(), swizzle, pixels: None });
        MapId(self.maps.len() as u32 - 1)
    }

    /// A `u32` that the host works out for each thread of a group.
    fn each(&mut self, value: impl Fn(u32) -> u32) -> Value {
        let table = (0..self.geometry.group_threads()).map(|thread| value(thread).into()).collect();
        let table = self.add_memory("table", Type::U32, Space::Constant(table));
        self.builder.load(table, self.thread, Type::U32)
    }

    /// `value * factor + term`.
    fn scaled(&mut self, value: Value, factor: u32, term: u32) -> Value {
        let product = self.binary_with(Binary::Mul, value, factor.into());
        self.binary_with(Binary::Add, product, term.into())
    }

    fn rank(&mut self) -> Value {
        self.builtin(Builtin::GroupId(Axis::X))
    }

    fn step<T: Into<Term>>(
        &mut self,
        label: &'static str,
        op: Op,
        args: impl IntoIterator<Item = T>,
        results: &[Type],
    ) -> Values {
        let value = |arg: T| match arg.into() {
            Term::Value(value) => value,
            Term::Const(constant) => self.constant(constant),
        };
        let args: Vec<_> = args.into_iter().map(value).collect();
        self.span = Span(self.locations.len() as u32);
        self.locations.push(Location { file: "test.rs".into(), line: 1, text: label.into() });
        let results = self.emit(op, &args, results);
        self.span = Span(0);
        results
    }

    fn read(&mut self, label: &'static str, memory: MemoryId, index: impl Into<Term>) -> Value {
        self.step(label, Op::Load(memory), [index], &[Type::U32])[0]
    }

    fn write(
        &mut self,
        label: &'static str,
        memory: MemoryId,
        index: impl Into<Term>,
        value: Value,
    ) {
        self.step(label, Op::Store(memory), [index.into(), value.into()], &[]);
    }

    fn sync(&mut self, label: &'static str) {
        self.step::<Term>(label, Op::Barrier, [], &[]);
    }

    /// Stores each thread's values side by side.
    fn output(&mut self, values: &[Value]) {
        let (rank, threads, thread) = (self.rank(), self.geometry.group_threads(), self.thread);
        let first = self.scaled(rank, threads, 0);
        let thread = self.binary(Binary::Add, first, thread);
        for (nth, &value) in (0..).zip(values) {
            let index = self.scaled(thread, values.len() as u32, nth);
            self.write("output", self.out, index, value);
        }
    }

    /// Something that only some of each group's threads do.
    fn only(&mut self, threads: impl Fn(u32) -> bool, then: impl FnOnce(&mut Self)) {
        let chosen = self.each(|thread| threads(thread).into());
        let condition = self.compare_with(Compare::Ne, chosen, 0);
        self.provided(condition, then);
    }

    fn provided(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.begin_block(&[]);
        then(self);
        let [then, otherwise] = [
            self.end_block(Exit::Yield(Values::new())),
            self.block(&[], |_, _| Exit::Yield(Values::new())),
        ];
        self.construct(Op::If, &[condition], vec![then, otherwise], &[]);
    }

    fn leave(&mut self, threads: impl Fn(u32) -> bool) {
        let chosen = self.each(|thread| threads(thread).into());
        let condition = self.compare_with(Compare::Ne, chosen, 0);
        self.when(condition, |_| Exit::Return);
    }

    /// Fills a shared memory with words, for all to read in any way.
    fn fill(&mut self, memory: MemoryId, words: &[u32]) {
        let threads = self.geometry.group_threads();
        for (first, part) in (0..).step_by(threads as usize).zip(words.chunks(threads as usize)) {
            let (index, word) =
                (self.scaled(self.thread, 1, first), self.each(|t| part[t as usize]));
            self.write("fill", memory, index, word);
        }
        op!(self, "fence fill", Hardware::ProxyFence);
        self.sync("sync fill");
    }

    fn finish(self) -> Trial {
        Trial { kernel: self.builder.finish(), args: self.args, lanes: 32 }
    }
}

#[derive(Clone)]
struct Trial {
    kernel: Kernel,
    args: Vec<Result<Vec<u8>, u64>>,
    lanes: u32,
}

impl Trial {
    /// With a change to each instruction that has the label. One that gives false is removed.
    #[track_caller]
    fn edit(&self, label: &str, change: impl Fn(&mut Inst, &mut Kernel) -> bool) -> Self {
        fn visit(block: &mut Block, change: &mut impl FnMut(&mut Inst) -> bool) {
            block.insts.retain_mut(&mut *change);
            block
                .insts
                .iter_mut()
                .flat_map(|inst| &mut inst.blocks)
                .for_each(|block| visit(block, change));
        }
        assert!(self.kernel.locations.iter().any(|at| at.text == label), "no `{label}`");
        let mut kernel = self.kernel.clone();
        let mut body = std::mem::take(&mut kernel.body);
        visit(&mut body, &mut |inst| kernel[inst.span].text != label || change(inst, &mut kernel));
        kernel.body = body;
        Self { kernel, args: self.args.clone(), lanes: self.lanes }
    }

    #[track_caller]
    fn without(&self, label: &str) -> Self {
        self.edit(label, |_, _| false)
    }

    #[track_caller]
    fn with_op(&self, label: &str, op: Hardware) -> Self {
        self.edit(label, |inst, _| {
            inst.op = Op::Hardware(op);
            true
        })
    }

    #[track_caller]
    fn with_arg(&self, label: &str, position: usize, value: impl Into<Const> + Copy) -> Self {
        self.edit(label, |inst, kernel| {
            inst.args[position] = kernel.constant(value);
            true
        })
    }

    fn run(&self, settings: Settings) -> (Outcome, Vec<u32>) {
        let (groups, threads) = (self.kernel.cluster, self.kernel.geometry.group_threads());
        let grid = Grid { groups: [groups, 1, 1], extent: [(groups * threads).into(), 1, 1] };
        let mut data = self.args.clone();
        let mut args: Vec<_> = (data.iter_mut())
            .map(|arg| {
                arg.as_mut().map_or_else(|bits| Arg::Scalar(*bits), |bytes| Arg::BufferMut(bytes))
            })
            .collect();
        let outcome = Program::new(self.kernel.clone(), self.lanes)
            .unwrap()
            .run_with(grid, &mut args, settings);
        let words = words(data[0].as_ref().unwrap());
        (outcome, words)
    }

    /// The output, after a run with no report.
    #[track_caller]
    fn passes(&self) -> Vec<u32> {
        let (outcome, words) = self.run(Settings::default());
        outcome.result.unwrap_or_else(|error| panic!("{error}"));
        words
    }

    /// Checks the report's kind, the labels that it quotes, and a part of its text.
    #[track_caller]
    fn fails(&self, kind: FaultKind, labels: &[&str], text: &str) {
        let error = self.run(Settings::default()).0.result.expect_err("there is no report");
        let fault = error.fault().unwrap();
        let sites = [fault.site()].into_iter().chain(fault.other_sites());
        let quoted: Vec<_> = sites.map(|site| site.source_line().text()).collect();
        assert_eq!((fault.kind(), &quoted[..]), (kind, labels), "{error}");
        assert!(error.to_string().contains(text), "no `{text}` in: {error}");
    }

    fn accesses(&self) -> String {
        let (outcome, _) = self.run(Settings { accesses: true, ..Settings::default() });
        outcome.result.unwrap();
        outcome.accesses.unwrap()
    }

    fn refusal(&self) -> String {
        Program::new(self.kernel.clone(), self.lanes).err().expect("it is not refused").to_string()
    }
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// Small whole numbers with no pattern, which every type of item holds exactly.
fn noise(seed: u32, row: u32, column: u32) -> i32 {
    ((seed << 20 | row << 10 | column)
        .wrapping_mul(0x9e37_79b1)
        .rotate_left(13)
        .wrapping_mul(0x85eb_ca6b)
        >> 16) as i32
        % 9
        - 4
}

fn half(value: i32) -> u16 {
    Const::float(Type::F16, value.into()).bits() as u16
}
