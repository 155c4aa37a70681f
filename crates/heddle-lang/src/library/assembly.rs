//! Inline PTX.

use heddle_ir::{AsmId, Family, Op};
use heddle_macros::library;

use super::device_only;
use crate::DeviceType;
use crate::shape::Kind;
use crate::trace::{Flow, Tracer, Val};

/// Runs PTX instructions, given as a literal, on an NVIDIA GPU.
///
/// `%0`, `%1`, ... are the numbers in the result and then those in `inputs`, each of which may be
/// a tuple. Write `%%` for a percent sign. On any other device the launch fails, unless a branch
/// on [`target`](super::target) leaves the call out.
///
/// ```
/// # use heddle::prelude::*;
/// #[device]
/// fn ones(x: u32) -> u32 {
///     if target::is_cuda() { unsafe { ptx("popc.b32 %0, %1;", (x,)) } } else { x.count_ones() }
/// }
/// ```
///
/// # Safety
///
/// The instructions must write every result, touch no memory that the kernel may not, and end.
#[library]
#[intrinsic(|tracer, text, inputs, result| assemble(tracer, text, inputs, result))]
pub unsafe fn ptx<R: DeviceType>(text: &'static str, inputs: impl DeviceType) -> R {
    let _ = (text, inputs);
    device_only("ptx")
}

fn assemble(tracer: &mut Tracer, text: Val, inputs: Val, result: Val) -> Flow<Val> {
    let text = tracer.peeled(text)?;
    let Kind::Text(text) = text.shape.kind() else { return tracer.bug("the text of `ptx`") };
    if !matches!(tracer.target.family, Family::Cuda { .. }) {
        return tracer.error("inline PTX runs only on NVIDIA GPUs: put it under `if target::is_cuda()`, with another way in the `else`");
    }
    let is_unfit = |val: &Val| {
        val.shape.has_references() || val.shape.leaves().iter().any(|leaf| leaf.ty.size() < 2)
    };
    if is_unfit(&inputs) || is_unfit(&result) {
        return tracer.error("the operands of inline PTX are numbers of 16, 32 or 64 bits");
    }
    let (id, types) = (AsmId(tracer.assembly.len() as u32), tracer.types(&result.leaves));
    tracer.assembly.push((*text).into());
    Ok(Val { leaves: tracer.emit(Op::Asm(id), &inputs.leaves, &types), ..result })
}
