//! The candidates that the model chooses among.

use std::collections::HashSet;

use super::process::{Block, LANES, Process};
use super::scores::log_improvement;
use crate::sort::sort;
use crate::space::Point;

pub struct Candidate {
    pub point: Point,
    pub features: Vec<f32>,
    /// Its merit at other sizes or on other devices.
    hunch: f32,
    /// The logarithm of how much it is worth trying.
    promise: f32,
    is_open: bool,
}

impl Candidate {
    pub fn new(point: Point, features: Vec<f32>, hunch: f32) -> Self {
        Self { point, features, hunch, promise: 0.0, is_open: true }
    }
}

/// What the trials so far say.
pub struct Evidence {
    /// See [`Process::surprises`].
    pub surprises: Vec<f32>,
    /// The score to beat.
    pub best: f32,
    /// How much hunches still count.
    pub trust: f32,
}

#[derive(Default)]
pub struct Pool {
    candidates: Vec<Candidate>,
    points: HashSet<Point>,
    /// One for each [`LANES`] of the candidates, as far as they have been rated.
    blocks: Vec<Block>,
}

impl Pool {
    pub fn len(&self) -> usize {
        self.candidates.len()
    }

    pub fn contains(&self, point: &[usize]) -> bool {
        self.points.contains(point)
    }

    pub fn push(&mut self, candidate: Candidate) {
        if self.points.insert(candidate.point.clone()) {
            // A block that was not full is made again.
            self.blocks.truncate(self.candidates.len() / LANES);
            self.candidates.push(candidate);
        }
    }

    /// Keeps at most `count`, the most promising, and makes ready for another process.
    pub fn restart(&mut self, count: usize) {
        self.blocks.clear();
        if self.candidates.len() > count {
            let mut candidates = std::mem::take(self).candidates;
            candidates.retain(|it| it.is_open);
            sort(&mut candidates, |a, b| b.promise.total_cmp(&a.promise));
            candidates.into_iter().take(count).for_each(|it| self.push(it));
        }
    }

    /// Works out the promise of the candidates from `start` on.
    pub fn rate(&mut self, start: usize, process: &Process, evidence: &Evidence) {
        for (nth, candidates) in self.candidates.chunks_mut(LANES).enumerate().skip(start / LANES) {
            if nth == self.blocks.len() {
                let features: Vec<_> = candidates.iter().map(|it| &it.features[..]).collect();
                self.blocks.push(Block::new(&features));
            }
            let predictions = self.blocks[nth].predict(process, &evidence.surprises);
            for (it, prediction) in candidates.iter_mut().zip(predictions) {
                it.promise = log_improvement(prediction, evidence.best) + evidence.trust * it.hunch;
            }
        }
    }

    /// The most promising point that `is_open` accepts. One that it refuses is never offered again.
    pub fn best(&mut self, is_open: &mut dyn FnMut(&[usize]) -> bool) -> Option<Point> {
        loop {
            let open = self.candidates.iter_mut().filter(|it| it.is_open);
            let best = open.max_by(|a, b| a.promise.total_cmp(&b.promise))?;
            best.is_open = is_open(&best.point);
            if best.is_open {
                return Some(best.point.clone());
            }
        }
    }
}
