//! Subgroup operations where the hardware has none, and a check on the hardware that has.

use heddle_ir::{Binary, Builder, Builtin, Compare, Exit, FaultKind, Kernel, MemoryId, Message};
use heddle_ir::{Op, Space, Span, Target, Type, Unary, Value, Values};

use crate::polyfill::scalars::shuffle_words;
use crate::print::wgsl::features;
use crate::rewrite::{Pass, Rewriter, replace, rewrite};

/// Afterwards only `u32` is shuffled, if anything is.
pub fn run(kernel: Kernel, target: &Target) -> Kernel {
    if !kernel.body.any(&|inst| inst.op.is_subgroup_op()) {
        return kernel;
    }
    let kernel = replace(kernel, |r, inst, args| {
        (inst.op == Op::Shuffle).then(|| Values::from_slice(&[shuffle_words(r, args[0], args[1])]))
    });
    if features(target).subgroups {
        return check_lanes(kernel, target.subgroup_size);
    }
    emulate(kernel, target.subgroup_size)
}

/// No API promises which threads share a subgroup, though drivers take them in order.
fn check_lanes(kernel: Kernel, size: u32) -> Kernel {
    struct Copy<'a>(Rewriter<'a>);

    impl<'a> Pass<'a> for Copy<'a> {
        fn rewriter(&mut self) -> &mut Rewriter<'a> {
            &mut self.0
        }
    }

    rewrite(kernel, |mut r| {
        let text = "the driver did not put neighbouring threads in one subgroup: open the device \
                    with the option `core`";
        let message = r.add_message(Message::fault(FaultKind::Panic, Span(0), text, &[]));
        let index = r.builtin(Builtin::LocalIndex);
        let first = r.binary_with(Binary::And, index, -i128::from(size));
        let [own, leader] = [index, first].map(|thread| {
            let found = r.emit(Op::Shuffle, &[index, thread], &[Type::U32])[0];
            r.compare(Compare::Eq, found, thread)
        });
        let in_order = r.binary(Binary::And, own, leader);
        let out_of_order = r.unary(Unary::Not, in_order);
        r.when(out_of_order, |b| {
            b.emit(Op::Report(message), &[], &[]);
            Exit::Yield(Values::new())
        });
        let mut copy = Copy(r);
        copy.body();
        copy.0
    })
}

/// The whole group is at each operation, so lanes can talk through shared memory.
fn emulate(mut kernel: Kernel, size: u32) -> Kernel {
    let threads = kernel.geometry.group_threads();
    let board =
        kernel.add_memory("", Type::U32, Space::Shared { len: threads.next_multiple_of(size) });
    replace(kernel, |r, inst, args| {
        if !inst.op.is_subgroup_op() {
            return None;
        }
        let (index, word) = (r.builtin(Builtin::LocalIndex), r.cast(args[0], Type::U32));
        let first = r.binary_with(Binary::And, index, -i128::from(size));
        r.store(board, index, word);
        r.emit(Op::Barrier, &[], &[]);
        let result = if inst.op == Op::Ballot {
            gather_votes(r, board, first, size)
        } else {
            let lane = r.binary_with(Binary::And, args[1], (size - 1).into());
            let thread = r.binary(Binary::Or, first, lane);
            r.load(board, thread, Type::U32)
        };
        r.emit(Op::Barrier, &[], &[]);
        Some(Values::from_slice(&[result]))
    })
}

fn gather_votes(b: &mut Builder, board: MemoryId, first: Value, size: u32) -> Value {
    let (threads, none) = (b.geometry.group_threads(), b.constant(0u32));
    let mut votes = none;
    for lane in 0..size {
        let thread = b.binary_with(Binary::Or, first, lane.into());
        let mut vote = b.load(board, thread, Type::U32);
        if !threads.is_multiple_of(size) {
            let exists = b.compare_with(Compare::Lt, thread, threads.into());
            vote = b.select(exists, vote, none);
        }
        let bit = b.binary_with(Binary::Shl, vote, lane.into());
        votes = b.binary(Binary::Or, votes, bit);
    }
    b.cast(votes, Type::U64)
}
