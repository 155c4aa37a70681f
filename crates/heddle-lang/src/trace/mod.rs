//! The tracer: walks syntax trees with IR values in place of real ones, and so builds a kernel.
//!
//! Every call is inlined. The IR's builder folds constants, so whatever follows from literals and
//! comptime parameters is known here, and a branch that is not taken is not traced.

mod call;
mod cells;
mod compare;
mod control;
mod expr;
mod flow;
mod index;
mod indirect;
mod inputs;
mod iterate;
mod message;
mod naming;
mod operators;
mod pattern;
mod place;
mod val;

use std::ops::{Deref, DerefMut};

use heddle_ir::{
    Axis, Binary, Builder, Builtin, Compare, Exit, Geometry, Kernel, Location, Maths, Message,
    MessageId, Span, Target, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::call::Captures;
use self::call::Frame;
use self::cells::{Cells, Site};
use self::flow::Nesting;
use self::indirect::Indirection;
pub use self::inputs::Input;
pub(crate) use self::iterate::Adapter;
pub(crate) use self::place::Place;
pub use self::val::Val;
use crate::shape::Shape;
use crate::support::{Facts, Function, Twin};

/// Deep enough for the limit on calls, in a debug build. Only what is touched takes memory.
const STACK_BYTES: usize = 512 << 20;
const MAX_STEPS: u32 = 1_000_000;
const MAX_VALUES: usize = 200_000;

/// A kernel function, with its generic arguments chosen.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'static str,
    pub function: fn() -> Function,
    pub params: &'a [fn(Type) -> Shape],
    pub maths: Maths,
    /// Whether indices are checked.
    pub checked: bool,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn new<F: Facts>(
        name: &'static str,
        _marker: impl FnOnce() -> Twin<F, ()>,
        params: &'a [fn(Type) -> Shape],
        maths: Maths,
        checked: bool,
    ) -> Self {
        Self { name, function: F::function, params, maths, checked }
    }
}

/// Why a function cannot become device code.
#[derive(Debug)]
pub struct TraceError {
    pub message: String,
    pub location: Location,
    /// The fault is Heddle's, not the user's.
    pub is_bug: bool,
}

/// Why an expression gave no value.
pub enum Stop {
    /// Control left, and the open block must end so.
    Exit(Exit),
    Error(Box<TraceError>),
}

pub type Flow<T> = Result<T, Stop>;

/// Dereferences to the builder of its kernel.
pub struct Tracer {
    builder: Builder,
    pub(crate) target: Target,
    checks_indices: bool,
    frames: Vec<Frame>,
    nesting: Nesting,
    cells: Cells,
    indirection: Indirection,
    spans: FxHashMap<(&'static str, u32), Span>,
    messages: FxHashMap<Message, MessageId>,
    steps: u32,
    /// How many pipelines have been traced.
    pub(crate) rings: u32,
    /// Of the first output tile, which sets the size of a group.
    pub(crate) output_rows: Option<u32>,
}

/// Builds the kernel for one target, geometry and list of inputs.
pub fn trace(
    entry: Entry,
    inputs: &[Input],
    target: &Target,
    geometry: Geometry,
) -> Result<Kernel, TraceError> {
    if cfg!(target_family = "wasm") {
        // It has no other thread, whose stack could be larger.
        return trace_until_stable(entry, inputs, target, geometry);
    }
    let failed = |message| TraceError { message, location: Location::default(), is_bug: false };
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().name("heddle-trace".into()).stack_size(STACK_BYTES);
        let thread =
            thread.spawn_scoped(scope, || trace_until_stable(entry, inputs, target, geometry));
        let thread = thread
            .map_err(|error| failed(format!("cannot start a thread to trace it: {error}")))?;
        thread.join().unwrap_or_else(|panic| {
            let text = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(failed(format!("its compile-time code panicked: {}", text.unwrap_or("no message"))))
        })
    })
}

/// A trace assumes that variables keep the references they start with, and that its tiles suit the
/// size of its groups. It is redone if not.
fn trace_until_stable(
    entry: Entry,
    inputs: &[Input],
    target: &Target,
    mut geometry: Geometry,
) -> Result<Kernel, TraceError> {
    let (mut changing, mut is_sized) = (FxHashSet::default(), geometry.tiles.is_none());
    loop {
        let known = changing.len();
        let mut tracer = Tracer::new(entry, target, geometry, changing);
        let outcome = match tracer.kernel(entry, inputs) {
            Ok(()) | Err(Stop::Exit(_)) => tracer.find_memories(),
            Err(error) => Err(error),
        };
        changing = std::mem::take(&mut tracer.cells.changing);
        if let Some(rows) = tracer.output_rows.filter(|_| !is_sized) {
            let size = target.tile_group_size(rows);
            is_sized = true;
            if std::mem::replace(&mut geometry.group_size[0], size) != size {
                continue;
            }
        }
        match outcome {
            _ if changing.len() > known => {}
            Ok(_) if !is_sized => {
                let message =
                    "`Grid::tiles()` is for a kernel that loops over a tensor's `tiles`".into();
                return Err(TraceError {
                    message,
                    location: tracer.locations[0].clone(),
                    is_bug: false,
                });
            }
            Ok(memories) => return Ok(indirect::expand(tracer.builder.finish(), &memories)),
            Err(Stop::Error(error)) => return Err(*error),
            Err(Stop::Exit(_)) => unreachable!("the search for memories emits no code"),
        }
    }
}

impl Tracer {
    fn new(entry: Entry, target: &Target, geometry: Geometry, changing: FxHashSet<Site>) -> Self {
        let mut kernel = Kernel::new(entry.name, geometry);
        kernel.maths = entry.maths;
        Self {
            builder: Builder::new(kernel),
            target: target.clone(),
            checks_indices: entry.checked || target.check_unchecked,
            frames: Vec::new(),
            nesting: Nesting::new(),
            cells: Cells::new(changing),
            indirection: Indirection::default(),
            spans: FxHashMap::default(),
            messages: FxHashMap::default(),
            steps: 0,
            rings: 0,
            output_rows: None,
        }
    }

    fn kernel(&mut self, entry: Entry, inputs: &[Input]) -> Flow<()> {
        let function = (entry.function)();
        if let Some(source) = function.definition.sources.first() {
            self.locations[0] = source.location();
        }
        let arguments = self.arguments(function.definition, entry.params, inputs)?;
        if self.geometry.padded {
            for &axis in &Axis::ALL[..self.geometry.rank.into()] {
                let (position, index) = (self.position(axis), self.index_type());
                let extent = self.pure(heddle_ir::Op::Builtin(Builtin::Extent(axis)), &[], index);
                let is_wanted = self.compare(Compare::Lt, position, extent);
                self.unless(is_wanted, |_| Err(Stop::Exit(Exit::Return)))?;
            }
        }
        self.run_kernel(function, arguments)
    }

    /// The thread's position in the grid, along one axis.
    pub(crate) fn position(&mut self, axis: Axis) -> Value {
        let [group, local] =
            [Builtin::GroupId(axis), Builtin::LocalId(axis)].map(|builtin| self.wide(builtin));
        let size = self.geometry.group_size[axis as usize];
        let first = self.binary_with(Binary::Mul, group, size.into());
        self.binary(Binary::Add, first, local)
    }

    /// A builtin, as a `usize`.
    pub(crate) fn wide(&mut self, builtin: Builtin) -> Value {
        let value = self.builtin(builtin);
        self.as_index(value)
    }

    pub(crate) fn index_type(&self) -> Type {
        self.target.index_type
    }

    pub(crate) fn as_index(&mut self, value: Value) -> Value {
        self.builder.cast(value, self.target.index_type)
    }

    pub(crate) fn usize(&mut self, number: usize) -> Value {
        self.builder.int(self.target.index_type, number as i128)
    }

    /// The bits of a value that is known now.
    pub(crate) fn known(&self, value: Value) -> Option<u64> {
        self.as_const(value).map(|constant| constant.bits())
    }

    /// Counts one piece of work, so that runaway code ends soon.
    fn step(&mut self) -> Flow<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.value_count() > MAX_VALUES {
            return self.error("the kernel is too large once its calls are inlined and its loops unrolled: remove an `#[unroll]`, or turn recursion into a loop");
        }
        Ok(())
    }

    /// The user's mistake, on the line at hand.
    pub(crate) fn error<T>(&self, message: impl Into<String>) -> Flow<T> {
        Err(Stop::Error(Box::new(TraceError {
            message: message.into(),
            location: self.builder[self.span].clone(),
            is_bug: false,
        })))
    }

    /// Something that rustc's checks should have ruled out.
    pub fn bug<T>(&self, what: &str) -> Flow<T> {
        let message = format!("Heddle did not expect {what} to be as found here");
        Err(Stop::Error(Box::new(TraceError {
            message,
            location: self.builder[self.span].clone(),
            is_bug: true,
        })))
    }

    pub(crate) fn expect<T>(&self, found: Option<T>, what: &str) -> Flow<T> {
        found.map_or_else(|| self.bug(what), Ok)
    }
}

impl Deref for Tracer {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Tracer {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl crate::syntax::Source {
    fn location(&self) -> Location {
        Location { file: self.0.into(), line: self.1, text: self.2.into() }
    }
}
