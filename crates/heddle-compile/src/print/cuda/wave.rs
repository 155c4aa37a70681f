//! AMD's matrix instructions, as Clang's builtins.

use heddle_ir::{Inst, Item, MatrixCore, Type, Value};

use super::{Printer, put};

/// A builtin's name after `__builtin_amdgcn_`, and the scalar of its factors' vectors.
fn builtin(core: MatrixCore, [a, b]: [Item; 2], registers: usize) -> (String, Type) {
    use MatrixCore::{Cdna2, Cdna3, Rdna3, Rdna4};
    let fp8 = |item| if item == Item::E4M3 { "fp8" } else { "bf8" };
    let wmma = |sum: &str, factors: &str| {
        format!("wmma_{sum}_16x16x16_{factors}_w32{}", if core == Rdna4 { "_gfx12" } else { "" })
    };
    match (core, a) {
        (Rdna3 | Rdna4, Item::Plain(Type::F16)) => (wmma("f32", "f16"), Type::F16),
        (Rdna3 | Rdna4, Item::Plain(Type::BF16)) => (wmma("f32", "bf16"), Type::I16),
        (Rdna3 | Rdna4, Item::Plain(_)) => (wmma("i32", "iu8"), Type::I32),
        (Rdna3 | Rdna4, _) => (wmma("f32", &format!("{}_{}", fp8(a), fp8(b))), Type::I32),
        (_, Item::Plain(Type::F16)) => ("mfma_f32_16x16x16f16".into(), Type::F16),
        (_, Item::Plain(Type::BF16)) => ("mfma_f32_16x16x16bf16_1k".into(), Type::I16),
        (_, Item::Plain(Type::F32)) if registers == 1 => ("mfma_f32_16x16x4f32".into(), Type::F32),
        (_, Item::Plain(Type::F32)) => ("mfma_f32_16x16x8_xf32".into(), Type::F32),
        (Cdna2, _) => ("mfma_i32_16x16x16i8".into(), Type::I32),
        (Cdna3, _) => ("mfma_i32_16x16x32_i8".into(), Type::I64),
    }
}

/// A vector of one is its scalar.
fn vector(ty: Type, len: usize) -> String {
    let scalar = if ty == Type::F16 { "_Float16" } else { super::c_type(ty) };
    if len == 1 { scalar.into() } else { format!("Vector<{scalar}, {len}>") }
}

impl Printer<'_> {
    pub(super) fn wave_mma(&mut self, core: MatrixCore, items: [Item; 2], inst: &Inst) {
        let (factors, c) = inst.args.split_at(inst.args.len() - inst.results.len());
        let (registers, sum) = (factors.len() / 2, self.kernel.ty(inst.results[0]));
        let (name, scalar) = builtin(core, items, registers);
        let gathered = |ty, values: &[Value]| {
            let values: Vec<_> = values.iter().map(|&value| self.value(value)).collect();
            format!("({}{{{}}})", vector(ty, values.len()), values.join(", "))
        };
        let is_wmma = core.lanes() == 32;
        let factor = |side: usize| {
            let ty = vector(scalar, 4 * registers / scalar.size() as usize);
            let words = gathered(Type::U32, &factors[side * registers..][..registers]);
            let is_signed = items[side] == Item::Plain(Type::I8);
            let sign =
                if is_wmma && sum == Type::I32 { format!("{is_signed}, ") } else { String::new() };
            format!("{sign}h_bits_as<{ty}>({words})")
        };
        // A WMMA of integers could saturate, and an MFMA could broadcast blocks or swap lanes.
        let modifiers = match (is_wmma, sum) {
            (true, Type::I32) => ", false",
            (true, _) => "",
            (false, _) => ", 0, 0, 0",
        };
        let (a, b, c, sums) = (factor(0), factor(1), gathered(sum, c), inst.results[0].0);
        put!(self, "auto sums{sums} = __builtin_amdgcn_{name}({a}, {b}, {c}{modifiers});");
        for (nth, &result) in inst.results.iter().enumerate() {
            put!(self, "{} = sums{sums}[{nth}];", self.declared(result));
        }
    }
}
