//! The default strategy: a Gaussian process picks the candidate with most expected improvement.
//!
//! The candidates are a pool: the whole space if it is small, or else a sample that is renewed at
//! each refit, and grows by the neighbours of the best trial and of the best candidate. Between
//! refits, the process and the pool take in each trial by one step of a Cholesky factorisation.

mod features;
mod kernel;
mod pool;
mod prior;
mod process;
mod scores;

use std::collections::VecDeque;

use self::features::Features;
use self::kernel::Kernel;
use self::pool::{Candidate, Evidence, Pool};
use self::prior::Prior;
use self::process::{LANES, Process};
use self::scores::scores;
use super::domain::Domain;
use super::{History, SearchOptions};
use crate::sort::sort;
use crate::space::Point;

/// Random trials before the model takes over, if there is no prior.
const SCOUTS: usize = 8;
/// At a refit, the process keeps so many trials: half are the best, and the rest the latest.
const MAX_ROWS: usize = 192;
/// Past so many outstanding asks, the model has nothing more to say.
const MAX_PENDING: usize = 128;
const POOL: usize = 2048;
/// The most neighbours of one point that join the pool at once.
const MAX_NEIGHBOURS: usize = 64;
const MAX_PRIORS: usize = 8;
/// So many of each prior's best join the pool.
const FAVOURITES: usize = 128;
/// After so many trials, a prior's best point is e times as promising as its worst, all else equal.
const TRUST: f32 = 50.0;

pub(super) struct Model {
    features: Features,
    priors: Vec<Prior>,
    /// The winner of each prior.
    opening: VecDeque<Point>,
    process: Process,
    /// The points in the process, in order.
    rows: Vec<Point>,
    /// How many trials have been looked at.
    absorbed: usize,
    /// How many rows there may be before the next refit.
    refit_at: usize,
    pool: Pool,
    is_pool_whole: bool,
}

impl Model {
    pub fn new(domain: &mut Domain, options: &SearchOptions) -> Self {
        let features = Features::new(&domain.space);
        let priors = options.priors.iter().filter_map(|trials| {
            let results = trials.iter().filter_map(|trial| {
                Some((domain.space.project(&trial.config)?, options.cost(trial)))
            });
            Prior::new(results.collect(), &features)
        });
        let priors: Vec<_> = priors.take(MAX_PRIORS).collect();
        let (mut opening, mut favourites) = (VecDeque::new(), Vec::new());
        for prior in &priors {
            let start = favourites.len();
            let open = prior.ranking.iter().filter(|point| domain.is_open(point));
            favourites.extend(open.take(FAVOURITES).cloned());
            opening.extend(favourites.get(start).cloned());
        }
        let mut weights = features.weights.clone();
        if !priors.is_empty() {
            weights.push(weights.iter().sum::<f32>() / 4.0);
        }
        let mut model = Self {
            features,
            priors,
            opening,
            process: Process::new(Kernel::new(&weights)),
            rows: Vec::new(),
            absorbed: 0,
            refit_at: 0,
            pool: Pool::default(),
            is_pool_whole: false,
        };
        model.offer(favourites);
        model
    }

    /// An open point, or nothing if a random one is as good.
    pub fn propose(&mut self, domain: &mut Domain, history: &History) -> Option<Point> {
        while let Some(point) = self.opening.pop_front() {
            if domain.is_open(&point) {
                return Some(point);
            }
        }
        let (told, pending) = (history.seen.len(), history.pending.len());
        let is_blind = self.priors.is_empty() && (told + pending < SCOUTS || told < 2);
        if is_blind || pending > MAX_PENDING || self.features.weights.is_empty() {
            return None;
        }
        self.absorb(domain, history);
        let evidence = self.evidence(history);
        if let Some(best) = history.best {
            self.offer_neighbours(domain, &history.seen[best].point);
        }
        self.pool.rate(0, &self.process, &evidence);

        let (rated, best) = (self.pool.len(), self.pool.best(&mut |it| domain.is_open(it))?);
        self.offer_neighbours(domain, &best);
        self.pool.rate(rated, &self.process, &evidence);
        self.pool.best(&mut |it| domain.is_open(it))
    }

    /// Brings the process up to date, with a refit each time that it has grown by a quarter.
    fn absorb(&mut self, domain: &mut Domain, history: &History) {
        let told = history.seen[self.absorbed..].iter().map(|it| &it.point);
        let fresh = told.chain(&history.pending).filter(|it| !self.rows.contains(it));
        let mut fresh: Vec<_> = fresh.cloned().collect();
        if self.rows.len() + fresh.len() >= self.refit_at {
            self.refit(history);
            self.renew_pool(domain);
            fresh.clone_from(&history.pending);
            self.refit_at = (self.rows.len() + fresh.len()) * 5 / 4 + 1;
        }
        self.describe(&fresh).into_iter().for_each(|it| self.process.push(it.features));
        self.rows.extend(fresh);
        self.absorbed = history.seen.len();
    }

    fn refit(&mut self, History { seen, .. }: &History) {
        let mut kept: Vec<_> = (0..seen.len()).collect();
        if kept.len() > MAX_ROWS {
            sort(&mut kept, |&a, &b| seen[a].cost.order(seen[b].cost));
            sort(&mut kept[MAX_ROWS / 2..], |a, b| b.cmp(a));
            kept.truncate(MAX_ROWS);
        }
        self.rows = kept.iter().map(|&it| seen[it].point.clone()).collect();
        let costs: Vec<_> = kept.iter().map(|&it| seen[it].cost).collect();
        let points: Vec<_> = self.describe(&self.rows).into_iter().map(|it| it.features).collect();
        self.process = Process::new(self.process.kernel.fitted(&points, &scores(&costs)));
        points.into_iter().for_each(|point| self.process.push(point));
    }

    fn renew_pool(&mut self, domain: &mut Domain) {
        if self.is_pool_whole {
            return self.pool.restart(POOL);
        }
        self.pool.restart(POOL / 2);
        let (sample, is_whole) = domain.sample(POOL - self.pool.len());
        self.is_pool_whole = is_whole;
        self.offer(sample);
    }

    fn evidence(&self, history: &History) -> Evidence {
        let cost = |point| history.places.get(point).map(|&place| history.seen[place].cost);
        let costs: Vec<_> = self.rows.iter().map(cost).collect();
        let known = scores(&costs.iter().flatten().copied().collect::<Vec<_>>());
        let best = known.iter().copied().fold(0.0, f32::max);
        let mut known = known.into_iter();
        let scores: Vec<_> = costs.iter().map(|cost| cost.and_then(|_| known.next())).collect();
        let trust = TRUST / (history.seen.len() + history.pending.len() + 1) as f32;
        Evidence { surprises: self.process.surprises(&scores), best, trust }
    }

    fn offer_neighbours(&mut self, domain: &mut Domain, centre: &[usize]) {
        if !self.is_pool_whole {
            let mut neighbours = domain.neighbours(centre);
            domain.rng.shuffle(&mut neighbours);
            neighbours.truncate(MAX_NEIGHBOURS);
            self.offer(neighbours);
        }
    }

    fn offer(&mut self, mut points: Vec<Point>) {
        points.retain(|point| !self.pool.contains(point));
        self.describe(&points).into_iter().for_each(|candidate| self.pool.push(candidate));
    }

    /// The priors' mean merit is one more feature, so the process learns how far to go by it.
    fn describe(&self, points: &[Point]) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for points in points.chunks(LANES) {
            let features: Vec<_> = points.iter().map(|point| self.features.of(point)).collect();
            let slices: Vec<_> = features.iter().map(Vec::as_slice).collect();
            let merits: Vec<_> = self.priors.iter().map(|it| it.merits(points, &slices)).collect();
            for (lane, (point, mut features)) in points.iter().zip(features).enumerate() {
                let hunch = merits.iter().map(|it| it[lane] / merits.len() as f32).sum();
                features.extend((!merits.is_empty()).then_some(hunch));
                candidates.push(Candidate::new(point.clone(), features, hunch));
            }
        }
        candidates
    }
}
