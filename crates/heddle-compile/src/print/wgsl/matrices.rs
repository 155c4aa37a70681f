//! Cooperative matrices.

use heddle_ir::{Hardware, Inst};

use super::{Printer, put};

impl Printer<'_> {
    /// Each product is a function, since within one naga cannot see that a subgroup is together.
    pub(super) fn cooperate(&mut self, op: Hardware, inst: &Inst) {
        let Hardware::Cooperate { factors, column_major, to } = op else {
            unreachable!("{op:?} is another vendor's")
        };
        let side = self.features.matrices.expect("the plan has seen that there are some");
        let ([pitch, pitches @ ..], indices) =
            ([1, 2, 3].map(|at| self.value(inst.args[at])), &inst.args[4..]);
        let matrix = |item, role| format!("coop_mat{side}x{side}<{item}, {role}>");
        let load = |at: usize| {
            let (factor, role) = (at % 2, ["A", "B"][at % 2]);
            let function = if column_major[factor] { "coopLoad" } else { "coopLoadT" };
            format!(
                "{function}<{}>(&m{}[at{at}], {})",
                matrix("f16", role),
                factors[factor].0,
                pitches[factor]
            )
        };
        let params: String = (0..indices.len()).map(|at| format!(", at{at}: u32")).collect();
        let step = |at| format!("  sum = coopMultiplyAdd({}, {}, sum);\n", load(at), load(at + 1));
        let steps: String = (0..indices.len()).step_by(2).map(step).collect();
        let function = format!(
            "(to: u32{params}) {{\n  var sum = {}();\n{steps}  coopStoreT(sum, &m{}[to], {pitch});\n}}\n",
            matrix("f32", "C"),
            to.0
        );
        let number =
            self.products.iter().position(|known| *known == function).unwrap_or_else(|| {
                self.products.push(function);
                self.products.len() - 1
            });
        let args: Vec<_> =
            inst.args[..1].iter().chain(indices).map(|&arg| self.value(arg)).collect();
        put!(self, "product{number}({});", args.join(", "));
    }

    pub(super) fn define_products(&mut self) {
        for (number, function) in self.products.iter().enumerate() {
            self.text += &format!("fn product{number}{function}");
        }
    }
}
