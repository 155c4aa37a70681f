//! Casts with Rust's rounding and saturation.

use heddle_ir::{Const, Type};

use super::Expr;

/// The next positive float towards zero.
pub fn before(float: Const) -> Const {
    Const::from_bits(float.ty(), float.bits() - 1)
}

/// A float as an integer. `truncate` gets one that fits, and gives at least 32 bits.
pub fn saturate<'a>(a: Expr<'a>, to: Type, truncate: impl Fn(Expr<'a>) -> Expr<'a>) -> Expr<'a> {
    let (least, greatest) = to.range();
    let nearest = Const::float(a.ty(), greatest as f64);
    let is_exact = nearest.to_float() as i128 == greatest;
    let top = a.constant(if is_exact { nearest } else { before(nearest) });
    let bottom = a.like(least as f64);
    let raised = bottom.unless(bottom.lt(a), a);
    let mut result = truncate(top.unless(raised.lt(top), raised));
    if !is_exact {
        result = result.unless(a.gt(top), greatest as u64);
    }
    if to.is_signed() {
        result = result.unless(a.ne(a), 0);
    }
    result.cast(to)
}

pub fn from_bf16(a: Expr) -> Expr {
    (a.bits().cast(Type::U32) << 16).bitcast(Type::F32)
}

pub fn to_bf16(a: Expr) -> Expr {
    let upper = a.bits() >> 16;
    let rounded = (a.bits() + 0x7fff + (upper & 1)) >> 16;
    rounded.unless(a.ne(a), upper | 0x40).cast(Type::U16).bitcast(Type::BF16)
}

/// What separates the exponent biases of `f32` and `f16`.
const REBIAS: u64 = 127 - 15;

pub fn from_f16(a: Expr) -> Expr {
    let bits = a.bits().cast(Type::U32);
    let shifted = (bits & 0x7fff) << 13;
    let finite = shifted.bitcast(Type::F32) * 2f64.powi(REBIAS as i32);
    let magnitude = finite.bits().unless((bits & 0x7c00).eq(0x7c00), shifted | 0x7f80_0000);
    (magnitude | ((bits & 0x8000) << 16)).bitcast(Type::F32)
}

pub fn to_f16(a: Expr) -> Expr {
    let size = a.abs().at_most(65536.0);
    let bits = size.bits();
    let normal = (bits - (REBIAS << 23) + 0xfff + ((bits >> 13) & 1)) >> 13;
    // The last place of 0.5 is that of a subnormal `f16`, so the sum does the rounding.
    let subnormal = (size + 0.5).bits() - u64::from(0.5f32.to_bits());
    let magnitude = normal.unless(size.lt(2f64.powi(-14)), subnormal).unless(a.ne(a), 0x7e00);
    (magnitude | ((a.bits() >> 16) & 0x8000)).cast(Type::U16).bitcast(Type::F16)
}
