//! Gives each binding and each shared memory one type, as WGSL has no casts of pointers.
//!
//! The items of such an array are its *cells*. An access of another type joins or divides them, and
//! one that stores less than a cell uses atomics, so as to leave the rest to other threads.

mod access;
mod choice;

use std::cell::RefCell;

use heddle_ir::{Hardware, Kernel, Memory, MemoryId, Op, Param, Space, Type, WebGpu};

use self::access::Site;
use self::choice::Access;
use super::{Placement, Word};
use crate::analysis::Flow;
use crate::rewrite::replace;

#[derive(Clone, Copy)]
pub struct Cell {
    pub ty: Type,
    pub is_atomic: bool,
    /// How many make a vector. A load or a store moves one cell or one whole vector.
    pub width: u32,
}

pub struct Cells {
    /// The bindings in order, and then the shared memories.
    pub arrays: Vec<(MemoryId, Cell)>,
    /// Each parameter that was added, with the buffer whose start it holds.
    starts: Vec<(usize, usize)>,
}

impl Cells {
    pub fn of(&self, memory: MemoryId) -> Option<Cell> {
        self.arrays.iter().find(|array| array.0 == memory).map(|array| array.1)
    }

    pub fn holds(&self, ty: Type) -> bool {
        self.arrays.iter().any(|array| array.1.ty == ty)
    }

    pub fn start_in(&self, param: usize) -> Option<Word> {
        self.starts.iter().find(|start| start.0 == param).map(|start| Word::Start(start.1))
    }
}

/// Where an old memory has gone.
#[derive(Clone, Copy)]
struct Home {
    array: MemoryId,
    cell: Cell,
    start: Option<usize>,
}

pub fn run(mut kernel: Kernel, placement: &Placement, features: WebGpu) -> (Kernel, Cells) {
    let zeros = Flow::of(&kernel).trailing_zeros();
    let mut accesses = vec![Vec::new(); kernel.memories.len()];
    let mut has_matrices = vec![false; kernel.memories.len()];
    kernel.body.walk(&mut |inst| {
        if let Op::Hardware(op) = inst.op {
            op.memories().iter().for_each(|memory| has_matrices[memory.index()] = true);
        }
        if let Some(memory) = inst.op.accessed_memory() {
            accesses[memory.index()].push(Access::of(inst, &kernel, &kernel[memory], &zeros));
        }
    });
    let mut homes = vec![None; kernel.memories.len()];
    let mut cells = Cells { arrays: Vec::new(), starts: Vec::new() };
    let mut add = |kernel: &mut Kernel, cell: Cell, space| {
        let array = MemoryId(kernel.memories.len() as u32);
        kernel.memories.push(Memory { name: String::new(), ty: cell.ty, space, layout: None });
        cells.arrays.push((array, cell));
        array
    };
    for binding in &placement.bindings {
        let buffer = |&param: &usize| match kernel.params[param] {
            Param::Buffer(memory) => (param, memory.index()),
            Param::Scalar(_) => unreachable!("a placement names only buffers"),
        };
        let buffers: Vec<_> = binding.params.iter().map(buffer).collect();
        let all: Vec<_> = buffers.iter().flat_map(|buffer| accesses[buffer.1].clone()).collect();
        let cell = choice::cell(&all, Some(binding), features);
        let space = Space::Buffer { writable: binding.writable, item_size: cell.ty.size() };
        let array = add(&mut kernel, cell, space);
        for (param, memory) in buffers {
            homes[memory] = Some(Home { array, cell, start: Some(kernel.params.len()) });
            cells.starts.push((kernel.params.len(), param));
            kernel.add_scalar_param(Type::U32);
        }
    }
    for memory in kernel.used_memories() {
        let Space::Shared { len } = kernel[memory].space else { continue };
        let cell = match has_matrices[memory.index()] {
            true => Cell { ty: kernel[memory].ty, is_atomic: false, width: 1 },
            false => choice::cell(&accesses[memory.index()], None, features),
        };
        let len = (len * kernel[memory].ty.size()).div_ceil(cell.ty.size());
        let array = add(&mut kernel, cell, Space::Shared { len });
        homes[memory.index()] = Some(Home { array, cell, start: None });
    }

    let kernel = replace(kernel, |r, inst, args| {
        if let Op::Hardware(Hardware::Cooperate { factors, column_major, to }) = inst.op {
            let moved = |memory: MemoryId| homes[memory.index()].map_or(memory, |home| home.array);
            let op =
                Hardware::Cooperate { factors: factors.map(moved), column_major, to: moved(to) };
            return Some(r.emit(Op::Hardware(op), args, &[]));
        }
        let memory = inst.op.accessed_memory()?;
        let (home, old) = (homes[memory.index()]?, r.old);
        let access = Access::of(inst, old, &r[memory], &zeros);
        let start = home.start.and_then(|param| match r.params[param] {
            Param::Scalar(value) => Some(value),
            Param::Buffer(_) => None,
        });
        let builder = RefCell::new(&mut **r);
        let site = Site::new(&builder, home.array, home.cell, access, start, args[0]);
        Some(match inst.op {
            Op::Load(_) => site.load(),
            Op::Atomic(op, _) => site.atomic(op, &args[1..]),
            _ => site.store(&args[1..]),
        })
    });
    (kernel, cells)
}
