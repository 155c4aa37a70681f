//! What results of other sizes and devices say about each point.

use std::collections::HashMap;

use super::features::Features;
use super::kernel::Kernel;
use super::process::{Block, LANES, Process};
use super::scores::merits;
use crate::search::options::Cost;
use crate::sort::sort;
use crate::space::Point;

/// So many of a prior's trials stand for it where it has none.
const MAX_ROWS: usize = 64;

/// The results of one other size or device.
pub struct Prior {
    /// The points that worked, best first.
    pub ranking: Vec<Point>,
    merits: HashMap<Point, f32>,
    process: Process,
    surprises: Vec<f32>,
    level: f32,
}

impl Prior {
    /// `None` if nothing in it worked.
    pub fn new(results: HashMap<Point, Cost>, features: &Features) -> Option<Self> {
        let mut results: Vec<_> = results.into_iter().collect();
        sort(&mut results, |a, b| a.1.order(b.1).then_with(|| a.0.cmp(&b.0)));
        let (points, costs): (Vec<_>, Vec<_>) = results.into_iter().unzip();
        let ranking = points[..costs.partition_point(|it| it.is_met())].to_vec();
        ranking.first()?;

        let merits = merits(&costs);
        // What a search did not try is likely worse than what it did.
        let level = merits.iter().sum::<f32>() / (merits.len() + 1) as f32;
        let (mut process, mut scores) = (Process::new(Kernel::new(&features.weights)), Vec::new());
        let rows = points.len().min(MAX_ROWS);
        for nth in (0..rows).map(|nth| nth * points.len() / rows) {
            process.push(features.of(&points[nth]));
            scores.push(Some(merits[nth] - level));
        }
        let surprises = process.surprises(&scores);
        let merits = points.into_iter().zip(merits).collect();
        Some(Self { ranking, merits, process, surprises, level })
    }

    /// From 0 to 1, for up to [`LANES`] points: as measured, or else as predicted.
    pub fn merits(&self, points: &[Point], features: &[&[f32]]) -> [f32; LANES] {
        let (mut merits, mut guesses) = ([0.0; LANES], None);
        let predict = || Block::new(features).predict(&self.process, &self.surprises);
        for (lane, point) in points.iter().enumerate() {
            let guess =
                || (self.level + guesses.get_or_insert_with(predict)[lane].0).clamp(0.0, 1.0);
            merits[lane] = self.merits.get(point).copied().unwrap_or_else(guess);
        }
        merits
    }
}
