//! Which floats must be rounded just where the kernel says.
//!
//! WGSL lets a compiler rearrange arithmetic as if it were exact, which undoes a compensated sum.
//! A *pinned* value passes through an integer operation that no compiler can see through.

use heddle_ir::{Binary, Inst, Kernel, Maths, Op, Type, Unary, Value};

use crate::analysis::{definitions, use_counts};

/// For each value, whether to pin it.
pub fn pinned(kernel: &Kernel) -> Vec<bool> {
    let (definitions, uses) = (definitions(kernel), use_counts(kernel));
    let made_by = |value: Value, test: fn(Op) -> bool| {
        definitions[value.index()].filter(|inst| test(inst.op))
    };
    let is_known = |value: &Value| kernel.as_const(*value).is_some();
    // A link in a dot product. Pinning those would halve the speed of a matrix product.
    let accumulates = |sum: &Inst| {
        sum.args.iter().any(|&term| {
            made_by(term, is_product).is_some_and(|product| !product.args.iter().any(is_known))
                && uses[term.index()] == 1
        })
    };
    // Such factors keep a result within range only in the order given.
    let scales = |product: &Inst| {
        product.args.iter().any(|it| {
            is_known(it) || made_by(*it, |op| matches!(op, Op::Bitcast | Op::Select)).is_some()
        })
    };
    let mut pinned = vec![false; kernel.value_count()];
    kernel.body.walk(&mut |inst| {
        // Else a cast there and back would go.
        if inst.op == Op::Cast && kernel.ty(inst.results[0]) == Type::F32 {
            pinned[inst.results[0].index()] |= kernel.ty(inst.args[0]) == Type::F64;
        }
        if !(is_sum(inst.op) || is_product(inst.op)) || !kernel.ty(inst.results[0]).is_float() {
            return;
        }
        pinned[inst.results[0].index()] |= kernel.maths == Maths::Strict;
        for &arg in &inst.args {
            pinned[arg.index()] |= match (made_by(arg, is_sum), made_by(arg, is_product)) {
                (Some(sum), _) if is_sum(inst.op) => !(accumulates(sum) && accumulates(inst)),
                // Its uses must agree on whether it was rounded.
                (_, Some(_)) if is_sum(inst.op) => uses[arg.index()] > 1,
                (_, Some(product)) => scales(product) && scales(inst),
                // Else a division by it becomes a rough reciprocal root.
                _ if inst.op == Op::Binary(Binary::Div) && kernel.maths != Maths::Fast => {
                    made_by(arg, |op| op == Op::Unary(Unary::Sqrt)).is_some()
                }
                _ => false,
            };
        }
    });
    pinned
}

fn is_sum(op: Op) -> bool {
    matches!(op, Op::Binary(Binary::Add | Binary::Sub))
}

fn is_product(op: Op) -> bool {
    matches!(op, Op::Binary(Binary::Mul | Binary::Div))
}
