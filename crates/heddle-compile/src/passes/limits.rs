//! Refuses a kernel that asks for more than its target has.

use heddle_ir::{Family, Inst, Kernel, Op, Space, Target};

use crate::Error;

pub fn check(kernel: &Kernel, target: &Target) -> Result<(), Error> {
    let (mut shared, mut local) = (0, 0);
    for memory in kernel.used_memories() {
        let size = u64::from(kernel[memory].ty.size());
        match kernel[memory].space {
            Space::Shared { len } => shared += (u64::from(len) * size).next_multiple_of(16),
            Space::Local { len } => local += u64::from(len) * size,
            _ => {}
        }
    }
    let limits = target.limits;
    if shared > limits.shared_bytes.into() {
        return Err(Error::SharedMemory { need: shared, limit: limits.shared_bytes });
    }
    if local > limits.local_bytes.into() {
        return Err(Error::LocalMemory { need: local, limit: limits.local_bytes });
    }
    let is_cuda = matches!(target.family, Family::Cuda { .. });
    refuse(kernel, target, |inst| {
        (matches!(inst.op, Op::Asm(_)) && !is_cuda).then_some("inline PTX")
    })
}

/// Fails at the first instruction for which `lacks` names what the target would need.
pub fn refuse(
    kernel: &Kernel,
    target: &Target,
    lacks: impl Fn(&Inst) -> Option<&'static str>,
) -> Result<(), Error> {
    let mut first = None;
    kernel
        .body
        .walk(&mut |inst| first = first.or_else(|| Some((lacks(inst)?, &kernel[inst.span]))));
    first.map_or(Ok(()), |(what, location)| {
        let (file, line) = (location.file.to_string(), location.line);
        Err(Error::Unsupported { what, target: target.name(), file, line })
    })
}
