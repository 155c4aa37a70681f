//! A kernel: its parameters, memories, tables and body.

use std::borrow::Cow;
use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::named::named_enum;
use crate::{Const, Hardware, Layout, Lowering, Message, Op, Regular, TensorMap, TileOp, Type};

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident,)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A scalar. Values are numbered densely, so a table about them can be a `Vec`.
    Value,
    /// An index into [`Kernel::memories`].
    MemoryId,
    /// An index into [`Kernel::messages`].
    MessageId,
    /// An index into [`Kernel::assembly`].
    AsmId,
    /// An index into [`Kernel::maps`].
    MapId,
    /// An index into [`Kernel::locations`]. The first entry stands for the kernel as a whole.
    Span,
    /// Names one scope or loop.
    Label,
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// The program of one thread.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The user's name for it: any text, so not fit to be an identifier.
    pub name: String,
    pub geometry: Geometry,
    pub maths: Maths,
    /// Above 1, a pass has given each of the first threads along x the work of so many. The others
    /// return at once, so a launch may leave out all but this fraction of its groups, rounded up.
    pub coarsening: u32,
    /// How many groups, neighbours along x, run together and can reach each other's shared memory.
    /// A group's *rank* is its position modulo this.
    pub cluster: u32,
    /// In the order of a launch's arguments. Passes leave this list alone.
    pub params: Vec<Param>,
    /// A memory that no instruction names takes no room.
    pub memories: Vec<Memory>,
    pub messages: Vec<Message>,
    pub assembly: Vec<String>,
    /// What the launch has found to be so, if it asked.
    pub regular: Vec<Regular>,
    pub maps: Vec<TensorMap>,
    pub locations: Vec<Location>,
    /// Has no parameters, and never yields.
    pub body: Block,
    values: Vec<(Type, Option<Const>)>,
    constants: FxHashMap<Const, Value>,
    labels: u32,
}

/// What is known of a launch when its kernel is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    pub group_size: [u32; 3],
    /// How many axes the grid has. On the others, group size and group count are 1.
    pub rank: u8,
    /// The launch asked for a number of threads, not of groups, so the last group on an axis may
    /// have spare ones. The front end makes those return.
    pub padded: bool,
    /// The grid has fewer than 2^31 threads, spare ones included, and each buffer holds fewer
    /// than 2^31 items. Otherwise the bounds are 2^62 threads and 2^56 items.
    pub small: bool,
    /// Every buffer starts at a multiple of 16 bytes.
    pub aligned: bool,
    /// The launch left the grid to the kernel's tiles. The front end sets the group size, lowering
    /// may raise it, and the back end starts as many groups as it can run at once.
    pub tiles: Option<Lowering>,
}

impl Geometry {
    /// Whole groups along one axis, with nothing known of sizes or alignment.
    pub const fn linear(group_size: u32) -> Self {
        Self {
            group_size: [group_size, 1, 1],
            rank: 1,
            padded: false,
            small: false,
            aligned: false,
            tiles: None,
        }
    }

    pub const fn group_threads(&self) -> u32 {
        self.group_size[0] * self.group_size[1] * self.group_size[2]
    }
}

named_enum! {
    /// How freely floats may be computed.
    pub enum Maths {
        /// Each operation is rounded by itself, as on the host.
        Strict = "strict",
        /// A product and a sum may fuse.
        Standard = "standard",
        /// Also, `f32` division, square root and library functions may be approximate, and
        /// subnormals may become zero. Comparisons and casts keep their meaning.
        Fast = "fast",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    Scalar(Value),
    Buffer(MemoryId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    /// For reports: the parameter's or variable's name. Any text.
    pub name: String,
    /// The scalars that it holds. For a buffer of mixed items, the most strictly aligned.
    pub ty: Type,
    pub space: Space,
    /// Only for the checker, and only of a buffer or of what `shared` or `local` gave. Passes
    /// leave such an array in memory, where reading an item that was never stored can be seen.
    pub layout: Option<Layout>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Space {
    /// A parameter: [`Op::Length`] items of `item_size` bytes. A writable buffer overlaps no other.
    Buffer { writable: bool, item_size: u32 },
    /// `len` scalars for each group, at a multiple of 16 bytes. Unspecified until stored.
    Shared { len: u32 },
    /// `len` scalars for each thread. Unspecified until stored.
    Local { len: u32 },
    /// A read-only table: the bits of each scalar.
    Constant(Vec<u64>),
}

impl Memory {
    /// How many scalars it holds, unless it is a buffer.
    pub fn fixed_len(&self) -> Option<u32> {
        match &self.space {
            Space::Buffer { .. } => None,
            Space::Shared { len } | Space::Local { len } => Some(*len),
            Space::Constant(data) => Some(data.len() as u32),
        }
    }

    pub fn is_writable(&self) -> bool {
        !matches!(self.space, Space::Buffer { writable: false, .. } | Space::Constant(_))
    }
}

/// A place in the user's Rust source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: Cow<'static, str>,
    pub line: u32,
    /// The source line, trimmed. Empty if it was not to be had.
    pub text: Cow<'static, str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// Only a loop's block has any.
    pub params: Values,
    pub insts: Vec<Inst>,
    pub exit: Exit,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Inst {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    pub blocks: Vec<Block>,
    pub span: Span,
}

/// How a block ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exit {
    /// Ends the `if` or scope that holds the block, with these results.
    Yield(Values),
    /// Ends an enclosing scope or loop, with these results.
    Break(Label, Values),
    /// Starts the next round of an enclosing loop, with these parameters.
    Continue(Label, Values),
    /// Ends the thread. Also ends a block whose end cannot be reached.
    #[default]
    Return,
}

impl Exit {
    pub fn values(&self) -> &[Value] {
        match self {
            Self::Yield(values) | Self::Break(_, values) | Self::Continue(_, values) => values,
            Self::Return => &[],
        }
    }

    pub fn values_mut(&mut self) -> Option<&mut Values> {
        match self {
            Self::Yield(values) | Self::Break(_, values) | Self::Continue(_, values) => {
                Some(values)
            }
            Self::Return => None,
        }
    }
}

impl Block {
    /// Visits each instruction in program order, one that holds blocks before what they hold.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        for inst in &self.insts {
            visit(inst);
            inst.blocks.iter().for_each(|block| block.walk(visit));
        }
    }

    /// Whether any instruction in it, at any depth, passes the test.
    pub fn any(&self, test: &impl Fn(&Inst) -> bool) -> bool {
        self.insts.iter().any(|inst| test(inst) || inst.blocks.iter().any(|block| block.any(test)))
    }
}

impl Kernel {
    /// A kernel that does nothing.
    pub fn new(name: impl Into<String>, geometry: Geometry) -> Self {
        Self {
            name: name.into(),
            geometry,
            maths: Maths::Standard,
            coarsening: 1,
            cluster: 1,
            params: Vec::new(),
            memories: Vec::new(),
            messages: Vec::new(),
            assembly: Vec::new(),
            regular: Vec::new(),
            maps: Vec::new(),
            locations: vec![Location::default()],
            body: Block::default(),
            values: Vec::new(),
            constants: FxHashMap::default(),
            labels: 0,
        }
    }

    /// A value that an instruction or a block has yet to define.
    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push((ty, None));
        Value(self.values.len() as u32 - 1)
    }

    /// The one value that stands for this constant.
    pub fn constant(&mut self, constant: impl Into<Const>) -> Value {
        let constant = constant.into();
        *self.constants.entry(constant).or_insert_with(|| {
            self.values.push((constant.ty(), Some(constant)));
            Value(self.values.len() as u32 - 1)
        })
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn add_memory(&mut self, name: impl Into<String>, ty: Type, space: Space) -> MemoryId {
        let id = MemoryId(self.memories.len() as u32);
        if matches!(space, Space::Buffer { .. }) {
            self.params.push(Param::Buffer(id));
        }
        self.memories.push(Memory { name: name.into(), ty, space, layout: None });
        id
    }

    pub fn add_scalar_param(&mut self, ty: Type) -> Value {
        let value = self.new_value(ty);
        self.params.push(Param::Scalar(value));
        value
    }

    pub fn add_message(&mut self, message: Message) -> MessageId {
        self.messages.push(message);
        MessageId(self.messages.len() as u32 - 1)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].0
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<Const> {
        self.values[value.index()].1
    }

    /// One more than the greatest value's number.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// One more than the greatest label's number.
    pub fn label_count(&self) -> usize {
        self.labels as usize
    }

    /// The memories that some instruction reads or writes, in order.
    pub fn used_memories(&self) -> Vec<MemoryId> {
        let mut used = Vec::new();
        self.body.walk(&mut |inst| match inst.op {
            Op::Tile(TileOp::Request(memory, _) | TileOp::Write(memory)) => used.push(memory),
            Op::Hardware(op) => {
                used.extend(op.memories());
                if let Hardware::TensorLoad { map, .. } | Hardware::TensorStore { map, .. } = op {
                    used.push(self[map].tensor.buffer);
                }
            }
            op => used.extend(op.accessed_memory()),
        });
        used.sort_unstable();
        used.dedup();
        used
    }
}

macro_rules! index_tables {
    ($($id:ty => $table:ident: $entry:ty),*) => {$(
        impl Index<$id> for Kernel {
            type Output = $entry;

            fn index(&self, id: $id) -> &$entry {
                &self.$table[id.index()]
            }
        }
    )*};
}

index_tables!(
    MemoryId => memories: Memory, MessageId => messages: Message, AsmId => assembly: String,
    MapId => maps: TensorMap, Span => locations: Location
);
