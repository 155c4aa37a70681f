//! Fits a case to WebGPU, which promises less than the IR.

use heddle_compile::print::wgsl::prepare;
use heddle_compile::rewrite::replace;
use heddle_compile::{Error, Level, lower};
use heddle_ir::{Binary, Builder, Compare, Const, Op, Target, Type, Value, Values};

use crate::case::Case;

/// Whether it needs something that the adapter lacks, such as `f64`.
pub fn is_refused(case: &Case, target: &Target) -> bool {
    let prepared =
        lower(case.kernel.clone(), target, Level::Full).and_then(|it| prepare(it, target));
    matches!(prepared, Err(Error::Unsupported { .. }))
}

/// Makes zero of each subnormal that is computed or computed on, as an adapter may.
pub fn without_subnormals(case: &Case) -> Case {
    let kernel = replace(case.kernel.clone(), |r, inst, args| {
        let is_arithmetic = inst.op.is_pure() && !matches!(inst.op, Op::Select | Op::Bitcast);
        if !is_arithmetic && !matches!(inst.op, Op::Atomic(..)) {
            return None;
        }
        let args: Values = args.iter().map(|&arg| flush(r, arg)).collect();
        let types = r.old_types(&inst.results);
        Some(r.emit(inst.op, &args, &types).into_iter().map(|result| flush(r, result)).collect())
    });
    Case { kernel, ..case.clone() }
}

/// The least normal number goes too, as adapters differ on a result that is rounded up to it.
fn flush(b: &mut Builder, value: Value) -> Value {
    let ty = b.ty(value);
    let least = match ty {
        Type::F32 => Const::from(f32::MIN_POSITIVE),
        Type::F64 => Const::from(f64::MIN_POSITIVE),
        _ => return value,
    };
    let bits = b.bitcast(value, ty.unsigned());
    let size = b.binary_with(Binary::And, bits, (ty.mask() >> 1).into());
    let is_tiny = b.compare_with(Compare::Le, size, least.bits().into());
    let sign = b.binary(Binary::Xor, bits, size);
    let zero = b.bitcast(sign, ty);
    b.select(is_tiny, zero, value)
}
