//! Writes, reads, fills and copies. WebGPU moves only whole words, and never within one buffer, so
//! small kernels do the rest.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use heddle_ir::{Axis, Binary, Builder, Builtin, Compare, Exit, Geometry, Kernel, Op, Space, Type};
use heddle_runtime::backend::{self, Address, RawArg, Shape};
use heddle_runtime::{ErrorKind, Result};

use crate::backend::Shared;
use crate::flight::Contents;
use crate::module::Module;
use crate::queue::Marker;

/// Large transfers go in pieces, which fit any device's bindings and staging buffers.
pub const PIECE_BYTES: usize = 16 << 20;
const GROUP_SIZE: u32 = 64;

/// By whether they copy, and the logarithm of their items' size.
#[derive(Default)]
pub struct Helpers([[OnceLock<Result<Module>>; 3]; 2]);

#[derive(Clone, Copy)]
enum Origin {
    Pattern(u32),
    Buffer(Address),
}

/// Divides some bytes into those before the first whole word, the whole words, and the rest.
fn divide(start: Address, len: usize) -> [Range<usize>; 3] {
    let head = len.min((start.next_multiple_of(4) - start) as usize);
    let tail = len - (len - head) % 4;
    [0..head, head..tail, tail..len]
}

fn pieces(bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    bytes.clone().step_by(PIECE_BYTES).map(move |start| start..bytes.end.min(start + PIECE_BYTES))
}

impl Shared {
    pub fn write(self: &Arc<Self>, to: Address, data: &[u8]) -> Result<()> {
        let ([head, words, tail], (buffer, offset)) = (divide(to, data.len()), self.find(to));
        for piece in pieces(words) {
            let mut batch = self.batch.lock();
            let (at, piece) = (offset + piece.start as u64, &data[piece]);
            self.gpu
                .guard(ErrorKind::Device, || self.gpu.queue.write_buffer(&buffer, at, piece))?;
            if batch.last_used() < batch.serial {
                batch.encoder();
            }
            batch.add_work(self, piece.len() as u64)?;
        }
        if head.is_empty() && tail.is_empty() {
            return Ok(());
        }
        for at in head.chain(tail) {
            self.by_kernel(to, Origin::Pattern(data[at].into()), at..at + 1, Type::U8)?;
        }
        // The caller takes it to be done, and a later write would overtake the open batch.
        self.flush()
    }

    pub fn fill(self: &Arc<Self>, to: Address, pattern: &[u8], count: usize) -> Result<()> {
        let [head, words, tail] = divide(to, pattern.len() * count);
        let word = u32::from_le_bytes([0, 1, 2, 3].map(|at| pattern[at % pattern.len()]));
        let item = if pattern.len() == 1 { Type::U8 } else { Type::U16 };
        for edge in [head, tail] {
            self.by_kernel(to, Origin::Pattern(word), edge, item)?;
        }
        if word != 0 || words.is_empty() {
            return self.by_kernel(to, Origin::Pattern(word), words, Type::U32);
        }
        let ((buffer, offset), len) = (self.find(to + words.start as u64), words.len() as u64);
        let mut batch = self.batch.lock();
        batch.encoder().clear_buffer(&buffer, offset, Some(len));
        batch.add_work(self, len / 4)
    }

    pub fn copy(self: &Arc<Self>, to: Address, from: Address, bytes: usize) -> Result<()> {
        let origin = Origin::Buffer(from);
        if to % 4 != from % 4 {
            return self.by_kernel(to, origin, 0..bytes, Type::U8);
        }
        let [head, words, tail] = divide(to, bytes);
        for edge in [head, tail] {
            self.by_kernel(to, origin, edge, Type::U8)?;
        }
        let [source, target] = [from, to].map(|start| self.find(start + words.start as u64));
        if source.0 == target.0 || words.is_empty() {
            return self.by_kernel(to, origin, words, Type::U32);
        }
        let (mut batch, len) = (self.batch.lock(), words.len() as u64);
        batch.encoder().copy_buffer_to_buffer(&source.0, source.1, &target.0, target.1, len);
        batch.add_work(self, len / 4)
    }

    /// `bytes` count from `to`, and from the origin's address.
    fn by_kernel(
        self: &Arc<Self>,
        to: Address,
        origin: Origin,
        bytes: Range<usize>,
        item: Type,
    ) -> Result<()> {
        let copies = matches!(origin, Origin::Buffer(_));
        for piece in pieces(bytes) {
            let slot = &self.helpers.0[usize::from(copies)][item.size().ilog2() as usize];
            let module = slot
                .get_or_init(|| Module::new(self, helper(copies, item)))
                .as_ref()
                .map_err(Clone::clone)?;
            let len = piece.len() as u32 / item.size();
            let buffer =
                |start| RawArg::Buffer { address: start + piece.start as u64, len: len.into() };
            let source = match origin {
                Origin::Pattern(bits) => RawArg::Scalar(bits.into()),
                Origin::Buffer(from) => buffer(from),
            };
            self.launch(
                module,
                Shape::linear(len.div_ceil(GROUP_SIZE), GROUP_SIZE),
                &[buffer(to), source],
                None,
            )?;
        }
        Ok(())
    }

    pub fn download(
        self: &Arc<Self>,
        from: Address,
        bytes: usize,
    ) -> Result<Box<dyn backend::Download>> {
        let (buffer, offset) = self.find(from);
        let mut batch = self.batch.lock();
        let mut stage = |piece: Range<usize>| {
            let [start, end] = [piece.start, piece.end].map(|at| offset + at as u64);
            let words = start - start % 4..end.next_multiple_of(4);
            let staging = batch.bring_back(self, &buffer, words.clone(), Contents::Data)?;
            Ok((staging, words.end - words.start))
        };
        let pieces = pieces(0..bytes).map(&mut stage).collect::<Result<_>>()?;
        let marker =
            Arc::new(Marker { shared: self.clone(), serial: batch.last_used(), ticks: None });
        Ok(Box::new(Download { marker, pieces, skipped: (offset % 4) as usize }))
    }
}

struct Download {
    marker: Arc<Marker>,
    /// Each with how much of it is used.
    pieces: Vec<(wgpu::Buffer, u64)>,
    /// How many bytes each has before the wanted ones.
    skipped: usize,
}

impl backend::Download for Download {
    fn marker(&self) -> Arc<dyn backend::Marker> {
        self.marker.clone()
    }

    fn finish(self: Box<Self>, into: &mut [MaybeUninit<u8>]) -> Result<()> {
        self.pieces.into_iter().zip(into.chunks_mut(PIECE_BYTES)).try_for_each(
            |((staging, len), into)| {
                self.marker.shared.flights.read(staging, len, |bytes| {
                    into.write_copy_of_slice(&bytes[self.skipped..][..into.len()]);
                })
            },
        )
    }
}

/// `to[i] = from[i]`, or `to[i] = pattern`.
fn helper(copies: bool, item: Type) -> Kernel {
    let geometry = Geometry { small: true, ..Geometry::linear(GROUP_SIZE) };
    let mut b = Builder::new(Kernel::new(if copies { "copy" } else { "fill" }, geometry));
    let buffer = |writable| Space::Buffer { writable, item_size: item.size() };
    let to = b.add_memory("to", item, buffer(true));
    let (group, within) = (b.builtin(Builtin::GroupId(Axis::X)), b.builtin(Builtin::LocalIndex));
    let first = b.binary_with(Binary::Mul, group, GROUP_SIZE.into());
    let (index, len) =
        (b.binary(Binary::Add, first, within), b.pure(Op::Length(to), &[], Type::U32));
    let is_spare = b.compare(Compare::Le, len, index);
    b.when(is_spare, |_| Exit::Return);
    let value = if copies {
        let from = b.add_memory("from", item, buffer(false));
        b.load(from, index, item)
    } else {
        b.add_scalar_param(item)
    };
    b.store(to, index, value);
    b.finish()
}
