//! Follows the registers that a `wgmma` reads and writes while its threads go on.

use heddle_ir::{Hardware, Op};
use rustc_hash::FxHashMap;

use crate::finding::{Finding, Misuse, Site};
use crate::machine::group::Common;
use crate::machine::subgroup::Subgroup;
use crate::program::{Action, Program, Row, Step, WARP};
use crate::race::Timeline;

/// One subgroup's.
#[derive(Clone, Default)]
pub(in crate::machine) struct Sums {
    /// By row number.
    makers: Vec<Maker>,
    /// For each `wgmma` whose left factor is in registers: its latest batch, and what gave those.
    factors: FxHashMap<usize, (u32, Option<Maker>)>,
    /// How many [`Hardware::MmaFence`]s it has passed.
    pub fences: u32,
    /// How many batches it has waited for.
    pub ended: u32,
}

/// What gave a value, however it has been moved since. The greater needs more care.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Maker {
    /// An ordinary step, after so many fences.
    Thread {
        fences: u32,
        step: Option<usize>,
    },
    Product {
        batch: u32,
        step: usize,
    },
}

impl Subgroup {
    /// Checks the step that it is about to take, and notes what that makes.
    pub(in crate::machine) fn follow_sums(
        &mut self,
        step: &Step,
        program: &Program,
        group: &Common,
    ) -> Result<(), Finding> {
        let site = self.site(group, self.active.lowest());
        let sums = &mut self.sums;
        sums.makers.resize(program.registers / WARP, Maker::Thread { fences: 0, step: None });
        let own = Maker::Thread { fences: sums.fences, step: Some(site.step) };
        match step.action {
            Action::Repeat(_) => {}
            Action::Move | Action::Op(Op::Hardware(Hardware::Settle)) => {
                for (from, to) in step.args.iter().zip(&step.results) {
                    sums.makers[to / WARP] = sums.makers[from / WARP];
                }
            }
            Action::Op(Op::Select) => {
                sums.check_ended(&step.args[..1], site)?;
                let first = self.active.where_true(&self.registers[step.args[0]..]);
                let sides = [first, self.active.without(first)].into_iter().zip(&step.args[1..]);
                let chosen = sides.filter(|(lanes, _)| lanes.0 != 0);
                let maker = chosen.map(|(_, row)| sums.makers[row / WARP]).max();
                sums.make(&step.results, maker.unwrap_or(own));
            }
            Action::Op(Op::Hardware(Hardware::QuadMma { a, .. })) => {
                let held = if a.panels.is_some() { 0 } else { 4 };
                let (operands, c) = step.args.split_at(held.max(1) + 1);
                sums.check_ended(operands, site)?;
                sums.check_fenced(operands[..held].iter().chain(c), site)?;
                let batch = group.order.open_batch(Timeline::Products(self.first)).number;
                sums.check_kept(&operands[..held], batch, site)?;
                sums.make(&step.results, Maker::Product { batch, step: site.step });
            }
            _ => {
                sums.check_ended(&step.args, site)?;
                sums.make(&step.results, own);
            }
        }
        Ok(())
    }
}

impl Sums {
    fn make(&mut self, rows: &[Row], maker: Maker) {
        rows.iter().for_each(|row| self.makers[row / WARP] = maker);
    }

    fn check_ended(&self, rows: &[Row], site: Site) -> Result<(), Finding> {
        rows.iter().try_for_each(|row| match self.makers[row / WARP] {
            Maker::Product { batch, step } if batch >= self.ended => {
                Err(Misuse::EarlySum { product: Site { step, ..site } }.at(site))
            }
            _ => Ok(()),
        })
    }

    /// The rounds of a loop share registers, so a new factor overwrites that of the round before.
    fn check_kept(&mut self, factor: &[Row], batch: u32, site: Site) -> Result<(), Finding> {
        let maker = factor.iter().map(|row| self.makers[row / WARP]).max();
        match self.factors.insert(site.step, (batch, maker)) {
            Some((last, made)) if last >= self.ended && made != maker => {
                Err(Misuse::EarlyFactor.at(site))
            }
            _ => Ok(()),
        }
    }

    fn check_fenced<'a>(
        &self,
        mut rows: impl Iterator<Item = &'a Row>,
        site: Site,
    ) -> Result<(), Finding> {
        let unfenced = |step: Option<usize>| {
            Err(Misuse::UnfencedRegisters { maker: step.map(|step| Site { step, ..site }) }
                .at(site))
        };
        rows.try_for_each(|row| match self.makers[row / WARP] {
            Maker::Thread { fences, step } if fences == self.fences => unfenced(step),
            _ => Ok(()),
        })?;
        if self.fences == 0 { unfenced(None) } else { Ok(()) }
    }
}
