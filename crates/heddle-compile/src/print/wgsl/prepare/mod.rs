//! What is done to a lowered kernel once, wherever its buffers come to lie.

mod evidence;
mod linger;
mod subgroups;

use heddle_ir::{Inst, Kernel, Op, Target, Type, WebGpu, verify};

use super::features;
use crate::Error;
use crate::passes::limits;

/// Makes a lowered kernel fit for [`print`](super::print), or names what the target lacks.
///
/// The result has all the messages that a launch can report.
pub fn prepare(kernel: Kernel, target: &Target) -> Result<Kernel, Error> {
    let features = features(target);
    limits::refuse(&kernel, target, |inst| lacks(features, &kernel, inst))?;
    let kernel = subgroups::run(linger::run(kernel, target), target);
    verify(&kernel).map_err(|source| Error::Internal { stage: "linger", source })?;

    let mut rest = target.clone();
    if kernel.body.any(&|inst| inst.op == Op::GroupAny) {
        rest.limits.shared_bytes -= super::meetings::VOTE_BYTES;
    }
    limits::check(&kernel, &rest)?;
    Ok(kernel)
}

fn lacks(features: WebGpu, kernel: &Kernel, inst: &Inst) -> Option<&'static str> {
    let mut types = inst.results.iter().chain(&inst.args).map(|&value| kernel.ty(value));
    match inst.op {
        _ if !features.f64 && types.clone().any(|ty| ty == Type::F64) => Some("`f64`"),
        Op::Atomic(..) if !features.atomic64 && types.any(|ty| ty.size() == 8) => {
            Some("an atomic of 64 bits")
        }
        Op::Fence(_) if !features.fences => Some("a fence, or any ordering but `Relaxed`,"),
        _ => None,
    }
}
