//! The ask-and-tell loop: budgets, the trials so far, and the strategy that picks the next.

mod domain;
mod heuristics;
mod model;
mod options;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::time::Instant;

use self::domain::Domain;
use self::heuristics::{Annealing, Genetic};
use self::model::Model;
use self::options::Cost;
pub use self::options::{SearchOptions, Strategy};
use crate::sort::sort;
use crate::space::Point;
use crate::{Config, FailureKind, Outcome, Result, Space, Trial};

/// A search that is not exhaustive ends after so many invalid trials in a row.
const MAX_INVALID: usize = 10_000;

/// A trial, as the strategies see it.
struct Observation {
    point: Point,
    cost: Cost,
}

/// The search so far, as the strategies see it.
#[derive(Default)]
struct History {
    /// One for each trial, in order.
    seen: Vec<Observation>,
    places: HashMap<Point, usize>,
    best: Option<usize>,
    /// Asked for, and not yet told of.
    pending: Vec<Point>,
}

enum Proposer {
    Walk,
    Model(Box<Model>),
    Annealing(Annealing),
    Genetic(Genetic),
}

/// A search for the best configuration of a [`Space`]: [`ask`](Self::ask) what to try, try it, and
/// [`tell`](Self::tell) what came of it. The [crate](crate) has an example.
pub struct Search<'a> {
    options: SearchOptions,
    domain: Domain<'a>,
    proposer: Proposer,
    started: Instant,
    first: VecDeque<Point>,
    trials: Vec<Trial>,
    history: History,
    /// Counts of trials: those that cost budget, those since the best, and invalid ones in a row.
    spent: usize,
    since_gain: usize,
    invalid_run: usize,
}

impl<'a> Search<'a> {
    /// Starts the clock. It fails if a parameter has no values or is given twice, if the space is
    /// past its limits, or if an option makes no sense.
    pub fn new(space: Space<'a>, mut options: SearchOptions) -> Result<Self> {
        let started = Instant::now();
        space.check()?;
        options.check()?;
        let first = options.first.iter().filter_map(|config| space.point(config)).collect();
        let is_exhaustive = options.strategy == Strategy::Exhaustive;
        let mut domain =
            Domain::new(space, options.shard.unwrap_or((0, 1)), options.seed, is_exhaustive);
        let proposer = match options.strategy {
            Strategy::Exhaustive | Strategy::Random => Proposer::Walk,
            Strategy::Annealing => Proposer::Annealing(Annealing::default()),
            Strategy::Genetic => Proposer::Genetic(Genetic::default()),
            Strategy::Model => Proposer::Model(Box::new(Model::new(&mut domain, &options))),
        };
        options.priors = Vec::new();
        Ok(Self {
            options,
            domain,
            proposer,
            started,
            first,
            trials: Vec::new(),
            history: History::default(),
            spent: 0,
            since_gain: 0,
            invalid_run: 0,
        })
    }

    /// What to try next, which is never the same twice. Several may be outstanding.
    ///
    /// It is `None` when a budget or the space is spent, or the search
    /// [has given up](Self::has_given_up). Telling of an outstanding trial can revive the search: an
    /// invalid one gives its budget back, and a new best restores patience.
    pub fn ask(&mut self) -> Option<Config> {
        let (options, started) = (&self.options, self.started);
        let is_late = || options.max_time.is_some_and(|time| started.elapsed() >= time);
        if is_late() || self.is_spent() {
            return None;
        }
        let (domain, seen) = (&mut self.domain, &self.history.seen);
        let point = std::iter::from_fn(|| self.first.pop_front())
            .find(|point| domain.is_open(point))
            .or_else(|| match &mut self.proposer {
                Proposer::Walk => None,
                Proposer::Model(model) => model.propose(domain, &self.history),
                Proposer::Annealing(annealing) => annealing.propose(domain, seen),
                Proposer::Genetic(genetic) => genetic.propose(domain, seen),
            })
            .or_else(|| domain.next(&is_late))?;
        domain.take(&point);
        let config = domain.space.config(&point);
        self.history.pending.push(point);
        Some(config)
    }

    fn is_spent(&self) -> bool {
        let SearchOptions { max_trials, patience, .. } = self.options;
        max_trials.is_some_and(|most| self.spent + self.history.pending.len() >= most)
            || patience.is_some_and(|most| self.history.best.is_some() && self.since_gain >= most)
            || self.is_hopeless()
    }

    fn is_hopeless(&self) -> bool {
        self.invalid_run >= MAX_INVALID && self.options.strategy != Strategy::Exhaustive
    }

    /// Whether it ended early because valid configurations are too rare to find, so that some may
    /// be untried. An exhaustive search does so only in a space of over 2³⁰ combinations.
    pub fn has_given_up(&self) -> bool {
        self.domain.has_given_up() || self.is_hopeless()
    }

    /// Takes in a trial, which need not have been asked for: tell of stored ones to resume a search.
    ///
    /// It replaces an earlier trial of the same configuration, and is ignored if that is not in the
    /// space, or is in another shard.
    pub fn tell(&mut self, trial: Trial) {
        let Some(point) = self.domain.space.point(&trial.config) else { return };
        match self.history.pending.iter().position(|pending| *pending == point) {
            Some(place) => drop(self.history.pending.remove(place)),
            None if self.domain.allows(&point) => self.domain.take(&point),
            None => return,
        }
        let (cost, price) = (self.options.cost(&trial), price(&trial));
        self.spent += price;
        if let Some(&place) = self.history.places.get(&point) {
            return self.replace(place, trial, cost);
        }
        self.invalid_run = if price == 0 { self.invalid_run + 1 } else { 0 };
        self.since_gain += price;
        if cost.is_met() && self.history.best.is_none_or(|best| cost < self.history.seen[best].cost)
        {
            (self.history.best, self.since_gain) = (Some(self.trials.len()), 0);
        }
        self.history.places.insert(point.clone(), self.trials.len());
        self.history.seen.push(Observation { point, cost });
        self.trials.push(trial);
    }

    fn replace(&mut self, place: usize, trial: Trial, cost: Cost) {
        self.spent -= price(&self.trials[place]);
        (self.trials[place], self.history.seen[place].cost) = (trial, cost);
        // A resumed search may tell of every trial twice, so most must not cost a sort.
        if self
            .history
            .best
            .is_none_or(|best| best == place || cost <= self.history.seen[best].cost)
        {
            self.history.best = self.ranked().first().copied();
        }
    }

    fn ranked(&self) -> Vec<usize> {
        let seen = &self.history.seen;
        let mut places: Vec<_> = (0..seen.len()).filter(|&it| seen[it].cost.is_met()).collect();
        sort(&mut places, |&a, &b| seen[a].cost.order(seen[b].cost));
        places
    }

    /// The latest trial of each configuration, in the order that they were first told of.
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The trials that worked, have a finite objective and meet the limits, best first.
    pub fn ranking(&self) -> Vec<&Trial> {
        self.ranked().into_iter().map(|place| &self.trials[place]).collect()
    }

    /// The first of the [`ranking`](Self::ranking).
    pub fn best(&self) -> Option<&Trial> {
        self.history.best.map(|place| &self.trials[place])
    }
}

/// What a trial takes from the budget.
fn price(trial: &Trial) -> usize {
    usize::from(!matches!(&trial.outcome, Outcome::Failed(it) if it.kind == FailureKind::Invalid))
}

impl fmt::Debug for Search<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Search");
        fields.field("trials", &self.trials.len()).field("best", &self.best());
        fields.finish_non_exhaustive()
    }
}
