//! Which instructions multiply, and how fragments lie in the registers.

use heddle_ir::{Item, Kernel, MatrixCore, Span, Type};

use super::{Plan, QUAD};
use crate::Error;
use crate::tiles::format::Format;
use crate::tiles::layout::{Layout, WARP};
use crate::tiles::product::{Instruction, Unit};
use crate::tiles::refuse;
use crate::tiles::survey::{Matrix, Product, Survey};

impl Plan {
    pub(super) fn choose_units(&mut self, survey: &Survey, is_hopper: bool, matrices: Option<u32>) {
        for product in &survey.products {
            let [a, b] =
                product.factors.map(|(handle, _)| survey.matrix(handle).expect("surveyed"));
            let runs_along_k = [0, 1].map(|side| {
                let (handle, is_transposed) = product.factors[side];
                let column_major =
                    survey.tiles.get(&handle).is_some_and(|&site| self.formats[site].column_major);
                (column_major ^ is_transposed) == (side == 1)
            });
            let unit = match matrix_units_since(product, a.item, b.item) {
                _ if self.is_cpu() => Unit::Vector,
                Some(_)
                    if let Some(side) = matrices
                        && a.item == Item::Plain(Type::F16) =>
                {
                    Unit::Cooperative(side)
                }
                Some(since)
                    if self.sm >= since && (product.k * a.item.size()).is_multiple_of(32) =>
                {
                    let may_read = a.item.size() == 2 || runs_along_k == [true; 2];
                    if is_hopper && may_read { Unit::Quad } else { Unit::Subgroup }
                }
                _ => self
                    .wave_instruction(product, [a.item, b.item])
                    .map_or(Unit::Scalar, Unit::Wave),
            };
            self.units.insert(product.result, unit);
            let takes_registers = unit.is_matrix() && a.item.size() == 2;
            if survey.fragments.contains_key(&product.factors[0].0) && !takes_registers {
                let format = match unit {
                    Unit::Vector => {
                        Format::packed(Matrix { item: product.sum.item, ..a }, false, None)
                    }
                    Unit::Cooperative(_) => Format::swizzled(a, false).straightened(),
                    _ => Format::swizzled(a, false),
                };
                self.staged.insert(product.result, format);
            }
        }
    }

    fn wave_instruction(&self, product: &Product, items: [Item; 2]) -> Option<Instruction> {
        let core = MatrixCore::of(self.gfx).filter(|it| it.lanes() == self.target.subgroup_size)?;
        let tf32 = product.tf32 && self.gfx < 0x950;
        let instruction = Instruction::of(core, items, product.sum.item.ty(), tf32)?;
        product.k.is_multiple_of(instruction.k()).then_some(instruction)
    }

    pub(super) fn choose_layout(&mut self, survey: &Survey) {
        let warps = self.warps();
        let wide = || survey.fragments.values().filter(|it| it.shape[1] > 1);
        let has_whole_rows = survey.reduces
            || self.uses(Unit::Quad)
            || survey.products.iter().any(|it| {
                survey.fragments.contains_key(&it.factors[0].0)
                    && !self.staged.contains_key(&it.result)
            });
        // The squarer a warp's part of a product, the less it loads. Without matrix instructions
        // that holds for a thread's, and a warp has twice as many lanes down as across.
        let has_units = self.units.values().any(|unit| unit.is_matrix()) || self.cooperates();
        let weight = if has_units { 1 } else { 2 };
        let loads = |across: &u32| -> u32 {
            survey
                .products
                .iter()
                .map(|it| it.sum.shape[0] / (warps / across) + weight * it.sum.shape[1] / across)
                .sum()
        };
        let divides = |across: &u32| {
            warps.is_multiple_of(*across)
                && wide().all(|it| it.shape[1].is_multiple_of(16 * across))
        };
        let across = (1..=if has_whole_rows { 1 } else { warps })
            .filter(divides)
            .min_by_key(loads)
            .unwrap_or(1);
        let grid = [warps / across, across];
        if let Some(unit) = self.units.values().find(|unit| unit.is_matrix()) {
            self.layout = match unit {
                Unit::Wave(instruction) => instruction.layout(grid),
                _ => Layout::gpu(grid, 2),
            };
            return;
        }
        // Runs suit a right factor whose lines are rows. Otherwise they would meet in a bank.
        let has_rows = |it: &Product| {
            self.formats[survey.tiles[&it.factors[1].0]].column_major == it.factors[1].1
        };
        let run = if survey.products.iter().all(has_rows) { 4 } else { 1 };
        self.layout = match self.target.tile_lanes() {
            WARP if self.target.subgroup_size >= WARP => Layout::paired(Layout::gpu(grid, run)),
            WARP => Layout::gpu(grid, run),
            lanes => Layout::by_rows(grid, lanes, run),
        };
    }

    pub(super) fn check_rows(&self, kernel: &Kernel, survey: &Survey) -> Result<(), Error> {
        if self.is_cpu() && self.threads > 16 {
            let why = format!(
                "a CPU's tiles need subgroups of 16 at most, and these have {}",
                self.threads
            );
            return refuse(kernel, survey.span.unwrap_or(Span(0)), why);
        }
        let stored = survey.writes.values().map(|(matrix, _)| matrix.shape[0]).min();
        let is_odd = |it: &&Matrix| {
            !it.shape[0].is_multiple_of(16 * self.warps())
                || stored.is_some_and(|rows| it.shape[0] != rows)
        };
        let mut odd = None;
        kernel.body.walk(&mut |inst| {
            let made = inst.results.first().and_then(|it| survey.fragments.get(it));
            odd = odd.or(made.filter(is_odd).map(|matrix| (inst.span, matrix)));
        });
        odd.map_or(Ok(()), |(span, odd)| {
            let why = format!(
                "a fragment has as many rows as the kernel's output tiles, and this one is {odd}"
            );
            refuse(kernel, span, why)
        })
    }

    pub(super) fn check_registers(&self, kernel: &Kernel, survey: &Survey) -> Result<(), Error> {
        let registers =
            |it: &Matrix| it.shape[0] * it.shape[1] / self.threads * it.item.size().max(4) / 4;
        // Most of a thread's, which are 255 at most, and 152 beside three other quads.
        let limit = if self.threads > 2 * QUAD { 128 } else { 224 };
        match survey.fragments.values().max_by_key(|it| registers(it)) {
            Some(largest) if registers(largest) > limit => {
                let (need, threads) = (registers(largest), self.threads);
                let why = format!(
                    "a fragment of {largest} needs {need} registers in each of {threads} threads, and the limit is {limit}: take smaller tiles, whose rows are a multiple of 64"
                );
                refuse(kernel, survey.span.unwrap_or(Span(0)), why)
            }
            _ => Ok(()),
        }
    }
}

/// The first compute capability with a matrix instruction for a product.
fn matrix_units_since(product: &Product, a: Item, b: Item) -> Option<u32> {
    use Item::{E4M3, E5M2, Plain};
    match (a, b, product.sum.item.ty()) {
        (Plain(Type::F16), Plain(Type::F16), Type::F32) => Some(75),
        (Plain(Type::BF16), Plain(Type::BF16), Type::F32) => Some(80),
        (Plain(Type::F32), Plain(Type::F32), Type::F32) if product.tf32 => Some(80),
        (Plain(Type::I8 | Type::U8), Plain(Type::I8 | Type::U8), Type::I32) => Some(80),
        (E4M3 | E5M2, E4M3 | E5M2, Type::F32) => Some(89),
        _ => None,
    }
}
