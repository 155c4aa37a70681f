//! Floats, for a language that promises little of its library functions and nothing of NaN.

use heddle_ir::{Binary, Compare, Math, Maths, Op, Type, Unary};

use crate::polyfill::maths::{self, Help};
use crate::polyfill::{Expr, casts, scalars};

pub fn library<'a>(op: Op, args: &[Expr<'a>], mode: Maths) -> Option<Expr<'a>> {
    use Math::*;
    let (a, b) = (args[0], args[args.len() - 1]);
    match op {
        Op::Math(Exp | Exp2 | Ln | Log2 | Sin | Cos | Rsqrt)
            if mode == Maths::Fast && a.ty() == Type::F32 =>
        {
            None
        }
        Op::Math(function) => Some(maths::expand(function, a, b, Help::Nothing, mode)),
        _ => None,
    }
}

pub fn basic<'a>(op: Op, args: &[Expr<'a>], to: Type) -> Option<Expr<'a>> {
    use Unary::*;
    let (a, b) = (args[0], args[args.len() - 1]);
    let from = a.ty();
    Some(match op {
        Op::Cast if from == Type::BF16 => casts::from_bf16(a),
        Op::Cast if to == Type::BF16 => casts::to_bf16(a),
        // WGSL may round either way, and leaves overflow open.
        Op::Cast if to == Type::F16 => casts::to_f16(a),
        Op::Cast if from.is_float() && to.is_int() => {
            // Metal's compiler assumes that no comparison meets a NaN.
            let a = if to.is_signed() { a } else { a.unless(a.ne(a), 0.0) };
            casts::saturate(a, to, |fits| fits.cast(if to.size() < 4 { Type::I32 } else { to }))
        }
        Op::Binary(Binary::Rem) if from.is_float() => remainder(a, b),
        Op::Unary(op @ (Floor | Ceil | Trunc | Round | RoundEven)) if from == Type::F64 => {
            round_double(op, a)
        }
        Op::Compare(Compare::Eq) if from.is_float() && a.value == b.value => !a.ne(a),
        _ => return scalars::expand(op, a, b),
    })
}

/// Few GPUs can round an `f64`, and some drivers' stand-ins are wrong.
fn round_double(op: Unary, a: Expr) -> Expr {
    const WHOLE: f64 = (1u64 << 52) as f64;
    let size = a.abs();
    let nearest = size + WHOLE - WHOLE;
    let below = nearest.unless(nearest.gt(size), nearest - 1.0);
    let grows = match op {
        Unary::Floor => a.lt(0.0) & below.lt(size),
        Unary::Ceil => a.gt(0.0) & below.lt(size),
        Unary::Round => !(size - below).lt(0.5),
        Unary::RoundEven => nearest.gt(size),
        _ => a.constant(false),
    };
    a.unless(size.lt(WHOLE), below.unless(grows, below + 1.0).copysign(a))
}

/// Long division of the significands, since WGSL's own `%` rounds.
fn remainder<'a>(a: Expr<'a>, b: Expr<'a>) -> Expr<'a> {
    let ty = a.ty();
    let fraction: u64 = if ty == Type::F32 { 23 } else { 52 };
    let (spare, sign) = (u64::from(ty.bits()) - fraction - 1, 1u64 << (ty.bits() - 1));
    let [x, y] = [a, b].map(|each| each.bits() & (sign - 1));
    let [(dividend, from), (divisor, to)] = [x, y].map(|bits| {
        let exponent = (bits >> fraction).binary(Binary::Max, 1) - 1;
        (bits - (exponent << fraction), exponent)
    });
    let divisor = divisor.binary(Binary::Max, 1);
    let [rest, _] = Expr::iterate(
        [dividend % divisor, from - from.binary(Binary::Min, to)],
        |[_, places]| places.ne(0),
        |[rest, places]| {
            let step = places.binary(Binary::Min, spare);
            [(rest << step) % divisor, places - step]
        },
    );
    let shift = (rest.unary(Unary::LeadingZeros) - spare).binary(Binary::Min, to);
    let size = (((to - shift) << fraction) + (rest << shift)).unless(rest.eq(0), 0);
    let infinity = a.like(f64::INFINITY).bits();
    let is_undefined = y.eq(0) | y.gt(infinity) | !x.lt(infinity);
    let bits = size.unless(x.lt(y), x) | (a.bits() & sign);
    bits.unless(is_undefined, a.like(f64::NAN).bits()).bitcast(ty)
}
