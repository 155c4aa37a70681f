//! AMD's MFMA and WMMA, by the formulas of AMD's Matrix Instruction Calculator for the item that
//! each register and lane holds: <https://github.com/ROCm/amd_matrix_instruction_calculator>.

use heddle_ir::{Item, MatrixCore, Type};

use super::products::{Factor, ROWS};
use crate::finding::{Finding, Misuse};
use crate::machine::group::Common;
use crate::machine::subgroup::Subgroup;
use crate::program::{Row, Step};

/// The `k` of the first item in a register of a factor, whose row or column is `lane % 16`.
fn first_k(core: MatrixCore, size: usize, registers: usize, register: usize, lane: usize) -> usize {
    let each = 4 / size;
    match core {
        MatrixCore::Cdna2 | MatrixCore::Cdna3 => each * (registers * (lane / 16) + register),
        MatrixCore::Rdna3 => each * register,
        MatrixCore::Rdna4 if size == 2 => 8 * (register / 2) + 4 * (lane / 16) + 2 * (register % 2),
        MatrixCore::Rdna4 => 8 * (lane / 16) + 4 * register,
    }
}

/// The row of a register of the sum, whose column is `lane % 16`.
fn sum_row(core: MatrixCore, register: usize, lane: usize) -> usize {
    match core {
        MatrixCore::Cdna2 | MatrixCore::Cdna3 => 4 * (lane / 16) + register,
        MatrixCore::Rdna3 => 2 * register + lane / 16,
        MatrixCore::Rdna4 => 8 * (lane / 16) + register,
    }
}

impl Subgroup {
    pub(super) fn wave_mma(
        &mut self,
        core: MatrixCore,
        [a, b]: [Item; 2],
        step: &Step,
        group: &Common,
    ) -> Result<(), Finding> {
        let (factors, c) = step.args.split_at(step.args.len() - step.results.len());
        let differs = |&lane: &usize| {
            factors.iter().any(|&row| self.word(row, lane) != self.word(row, lane - 16))
        };
        if core == MatrixCore::Rdna3
            && let Some(lane) = (16..32).find(differs)
        {
            return Err(Misuse::UnlikeHalves.at(self.site(group, lane)));
        }
        let (left, right) = factors.split_at(factors.len() / 2);
        let (left, right) = (self.wave_factor(core, a, left), self.wave_factor(core, b, right));
        let place = |register, lane| (sum_row(core, register, lane), lane % 16);
        self.add_product(&left, &right, c, step, place);
        Ok(())
    }

    fn wave_factor(&self, core: MatrixCore, item: Item, registers: &[Row]) -> Factor {
        let lanes = if core == MatrixCore::Rdna3 { 16 } else { core.lanes() as usize };
        let mut factor = Factor::new(item, ROWS, 4 * registers.len() * lanes / ROWS);
        // CDNA 3's instruction for `f32` with two registers is its TF32.
        factor.is_tf32 = registers.len() == 2;
        for (register, &row) in registers.iter().enumerate() {
            for lane in 0..lanes {
                let k = first_k(core, item.size() as usize, registers.len(), register, lane);
                factor.put(lane % 16, k, true, &self.word(row, lane).to_le_bytes());
            }
        }
        match (core, item) {
            (MatrixCore::Cdna2, Item::Plain(Type::F16)) => factor.flush_below(2f32.powi(-14)),
            (MatrixCore::Cdna2, Item::Plain(Type::BF16)) => factor.flush_below(f32::MIN_POSITIVE),
            _ => {}
        }
        factor
    }
}
