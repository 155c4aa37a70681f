//! Joins loads of neighbouring scalars from a read-only buffer, such as a struct's fields or a
//! filter's weights, so that a GPU fetches 16 bytes with one instruction.
//!
//! A vendor's compiler joins only scalars of one type, and gives up the read-only path to do so.

use std::collections::BTreeMap;

use heddle_ir::{Binary, Inst, Kernel, MemoryId, Op, Space, Target, Type, Value};
use rustc_hash::FxHashMap;

use crate::analysis::definitions;
use crate::rewrite::{Pass, Rewriter, rewrite};

/// The widest access.
const CHUNK_BYTES: u32 = 16;
/// How far back an index is followed to prove its alignment.
const MAX_DEPTH: u32 = 4;

pub fn run(kernel: Kernel, target: &Target) -> Kernel {
    if !target.is_gpu() || !kernel.geometry.aligned {
        return kernel;
    }
    rewrite(kernel, |r| {
        let mut pass = Join { definitions: definitions(r.old), r };
        pass.body();
        pass.r
    })
}

/// Aligned bytes of a buffer. No index wraps within them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Chunk {
    memory: MemoryId,
    scalar_size: u32,
    base: Option<Value>,
    /// The first scalar's distance from the base.
    start: i128,
}

struct Join<'a> {
    r: Rewriter<'a>,
    definitions: Vec<Option<&'a Inst>>,
}

impl<'a> Pass<'a> for Join<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.r
    }

    fn insts(&mut self, insts: &'a [Inst]) {
        // A thread that starts such a stretch makes all its loads, so any may come early.
        let goes_on = |it: &Inst| it.op.is_pure() || matches!(it.op, Op::Load(_) | Op::Store(_));
        for stretch in insts.chunk_by(|a, b| goes_on(a) && goes_on(b)) {
            let mut wanted = FxHashMap::<_, BTreeMap<_, Vec<_>>>::default();
            for (chunk, offset, result) in stretch.iter().flat_map(|inst| self.scalars(inst)) {
                wanted.entry(chunk).or_default().entry(offset).or_default().push(result);
            }
            for inst in stretch {
                self.r.span = inst.span;
                let scalars = self.scalars(inst);
                if scalars.is_empty() {
                    self.copy(inst);
                }
                for (chunk, results) in scalars.iter().filter_map(|it| wanted.remove_entry(&it.0)) {
                    self.load(chunk, &Vec::from_iter(results));
                }
            }
        }
    }
}

impl Join<'_> {
    /// For a load that may be joined, each result with its chunk and its distance from the base.
    fn scalars(&self, inst: &Inst) -> Vec<(Chunk, i128, Value)> {
        let (old, Op::Load(memory)) = (self.r.old, inst.op) else { return Vec::new() };
        let (ty, (base, first)) = (old.ty(inst.results[0]), self.split(inst.args[0]));
        let count = i128::from(CHUNK_BYTES / ty.size());
        // The later scalars of one load lie beyond where a narrow index would wrap.
        let may_wrap = old.ty(inst.args[0]) == Type::U32
            && first.rem_euclid(count) + inst.results.len() as i128 > count;
        let suits = matches!(self.r[memory].space, Space::Buffer { writable: false, .. })
            && ty != Type::Bool
            && !may_wrap
            && base.is_none_or(|base| self.is_multiple(base, count, MAX_DEPTH));
        let scalar = |(offset, &result): (i128, _)| {
            let start = offset - offset.rem_euclid(count);
            (Chunk { memory, scalar_size: ty.size(), base, start }, offset, result)
        };
        if suits { (first..).zip(&inst.results).map(scalar).collect() } else { Vec::new() }
    }

    /// A base, unless the index is a constant, and the constant that is added to it.
    fn split(&self, index: Value) -> (Option<Value>, i128) {
        let known = |value| self.r.old.as_const(value).map(|it| it.to_int());
        let sum = self.definitions[index.index()].filter(|it| it.op == Op::Binary(Binary::Add));
        match (known(index), sum.and_then(|it| Some((it.args[0], known(it.args[1])?)))) {
            (Some(offset), _) => (None, offset),
            (_, Some((base, offset))) => (Some(base), offset),
            _ => (Some(index), 0),
        }
    }

    /// `count` is a power of two.
    fn is_multiple(&self, value: Value, count: i128, depth: u32) -> bool {
        if let Some(known) = self.r.old.as_const(value) {
            return known.to_int() % count == 0;
        }
        let Some(inst) = self.definitions[value.index()].filter(|_| depth > 0) else {
            return false;
        };
        let is_multiple =
            |&arg: &Value| self.r.old.ty(arg).is_int() && self.is_multiple(arg, count, depth - 1);
        match inst.op {
            Op::Binary(Binary::Mul | Binary::And) => inst.args.iter().any(is_multiple),
            Op::Binary(Binary::Add | Binary::Sub) | Op::Cast => inst.args.iter().all(is_multiple),
            _ => false,
        }
    }

    /// `wanted` has the old results that lie at each distance from the base, in rising order.
    fn load(&mut self, chunk: Chunk, wanted: &[(i128, Vec<Value>)]) {
        let (old, r) = (self.r.old, &mut self.r);
        for row in wanted.chunk_by(|a, b| a.0 + 1 == b.0) {
            let (offset, ty) = (row[0].0, old.ty(row[0].1[0]));
            let is_mixed = row.iter().flat_map(|it| &it.1).any(|&result| old.ty(result) != ty);
            let types = vec![if is_mixed { ty.unsigned() } else { ty }; row.len()];
            let index = match chunk.base.map(|base| r.value(base)) {
                Some(base) => r.binary_with(Binary::Add, base, offset),
                None => r.int(Type::U64, offset),
            };
            for (loaded, (_, results)) in
                r.emit(Op::Load(chunk.memory), &[index], &types).into_iter().zip(row)
            {
                for &result in results {
                    let value = r.bitcast(loaded, old.ty(result));
                    r.bind(&[result], &[value]);
                }
            }
        }
    }
}
