//! One search from start to end: resume, reference, trials, finals.

use std::cell::RefCell;

use anyhow::{Context, Result};
use heddle_tune::{
    Config, Database, FailureKind, Key, Measurement, Outcome, Search, SearchOptions, Space,
    Strategy, Trial, pareto_front,
};

use super::description::Description;
use super::process::{Fault, late};
use super::progress::Progress;
use super::protocol::Setup;
use super::runner::Runner;
use super::summary::Summary;
use super::{Options, SCRATCH_PREFIX};

/// For a search that nothing else would end.
const USUAL_BUDGET: usize = 200;
const FINALISTS: usize = 5;

struct Session<'a> {
    description: &'a Description,
    options: &'a Options,
    default: Config,
    runner: Runner<'a>,
    database: Database,
    key: Key,
    progress: Progress,
    /// How many trials this run has recorded.
    new: usize,
}

pub fn tune(description: &Description, options: &Options) -> Result<Summary> {
    let (kernel, default) = (description.kernel()?, description.parameters.default_config()?);
    let (key, mut work) = (description.key(&kernel, &default)?, description.work(&default)?);
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir()?;
    let setup = Setup { kernel, device: options.gpu, scratch: scratch.path().into() };
    let runner = Runner::new(description, &setup, options)?;
    let key = key.device(&runner.facts.device).driver(&runner.facts.driver);

    let path = options.db.clone().or_else(Database::default_path);
    let database = Database::open(path.context("there is no data folder: give --db FILE")?)?;
    if work.operations.is_some() || work.bytes.is_some() {
        work.peak_bytes = runner.facts.bandwidth;
        database.set_work(&key, work)?;
    }
    let progress = Progress::new();
    let mut session =
        Session { description, options, default, runner, database, key, progress, new: 0 };
    let gave_up = session.search()?;
    session.conclude(gave_up)
}

impl Session<'_> {
    /// Tells whether it gave up.
    fn search(&mut self) -> Result<bool> {
        let (parameters, error) = (&self.description.parameters, RefCell::new(None));
        let admits = |config: &Config| {
            // Admitting it makes `ask` return soon, and the error is raised then.
            parameters.admits(config).unwrap_or_else(|cause| {
                error.replace(Some(cause));
                true
            })
        };
        let space = match parameters.few() {
            Some(configs) => Space::from_configs(&configs)?,
            None => parameters.space().constraint(admits),
        };
        let mut search = Search::new(space, self.search_options()?)?;
        self.start_from_default()?;
        self.stored()?.into_iter().for_each(|trial| search.tell(trial));
        loop {
            let (mut configs, mut candidates) = (Vec::new(), Vec::new());
            while configs.len() < self.runner.jobs()
                && let Some(config) = search.ask()
            {
                error.take().map_or(Ok(()), Err)?;
                match self.runner.prepare(&config) {
                    Ok(candidate) => {
                        configs.push(config);
                        candidates.push(candidate);
                    }
                    Err(fault) => search.tell(self.record(config, Err(fault))?),
                }
            }
            if configs.is_empty() {
                return Ok(search.has_given_up());
            }
            self.progress.show(&search);
            let compiled = self.runner.compile(&candidates);
            for ((config, candidate), compiled) in configs.into_iter().zip(candidates).zip(compiled)
            {
                let best = search.best().and_then(Trial::measurement).map(|it| it.seconds);
                let result = compiled.and_then(|()| self.runner.measure(&candidate, best));
                search.tell(self.record(config, result)?);
                self.runner.discard(&candidate);
                self.progress.show(&search);
            }
        }
    }

    /// The flags' budgets, or else the description's, and the nearest results as priors.
    fn search_options(&self) -> Result<SearchOptions> {
        let (&Options { mut budget, time, patience, strategy, .. }, file) =
            (self.options, self.description);
        let mut options = self.options.search();
        if budget.is_none() && time.is_none() && patience.is_none() {
            let is_endless = file.max_time.is_none() && strategy != Strategy::Exhaustive;
            budget = file.max_trials.or(is_endless.then_some(USUAL_BUDGET));
            options = budget.into_iter().fold(options, SearchOptions::max_trials);
            options = file.max_time.into_iter().fold(options, SearchOptions::max_time);
        }
        let shards = self.options.shard.map_or(1, |(_, count)| count);
        self.progress.start(budget, &file.parameters, shards)?;

        let priors = self.database.priors(&self.key)?;
        Ok(priors.iter().fold(options, |options, trials| options.prior(trials)))
    }

    /// The default gives the reference, and is the first trial unless an earlier run had it.
    fn start_from_default(&mut self) -> Result<()> {
        let (runner, is_reference) = (&mut self.runner, !self.description.has_own_reference());
        let result = runner.prepare(&self.default).and_then(|candidate| {
            runner.compile(std::slice::from_ref(&candidate)).remove(0)?;
            if is_reference {
                runner.keep_reference(&candidate)?;
            }
            runner.measure(&candidate, None)
        });
        match result {
            Err(fault) if is_reference => Err(fault.into_error().context(format!(
                "the default configuration ({}) gives the reference, and fails",
                self.default
            ))),
            _ if self.stored()?.iter().any(|trial| trial.config == self.default) => Ok(()),
            result => self.record(self.default.clone(), result).map(drop),
        }
    }

    /// Leaves out trials that lack a metric, or that had another time-out and ran past it.
    fn stored(&self) -> Result<Vec<Trial>> {
        let (mut trials, metrics) = (self.database.trials(&self.key)?, self.options.metrics());
        trials.retain(|trial| match &trial.outcome {
            Outcome::Measured(it) => metrics.iter().all(|&metric| it.get(metric).is_some()),
            Outcome::Failed(it) => {
                it.kind != FailureKind::Timeout || *it == late(self.options.timeout)
            }
        });
        Ok(trials)
    }

    fn record(&mut self, config: Config, result: Result<Measurement, Fault>) -> Result<Trial> {
        let trial = match result {
            Ok(measurement) => Trial::new(config, measurement),
            Err(Fault::Trial(failure)) => Trial::new(config, failure),
            Err(Fault::Fatal(error)) => return Err(error),
        };
        self.database.record(&self.key, &trial)?;
        self.new += 1;
        Ok(trial)
    }

    /// A search that only ranks these trials.
    fn ranked(&self, trials: Vec<Trial>) -> Result<Search<'static>> {
        let options = self.options.goal().strategy(Strategy::Random);
        let mut search = Search::new(self.description.parameters.space(), options)?;
        trials.into_iter().for_each(|trial| search.tell(trial));
        Ok(search)
    }

    /// Holds finals among all that is stored, so that the last shard to end ranks the whole space.
    fn conclude(mut self, gave_up: bool) -> Result<Summary> {
        self.progress.say("timing the finalists");
        let mut all = self.ranked(self.stored()?)?;
        let ranking = loop {
            let ranking = all.ranking().into_iter().enumerate();
            let chosen =
                ranking.filter(|(place, it)| *place < FINALISTS || it.config == self.default);
            let mut finalists: Vec<_> = chosen.map(|(_, trial)| trial.clone()).collect();
            if finalists.is_empty() {
                break finalists;
            }
            let configs: Vec<_> = finalists.iter().map(|trial| trial.config.clone()).collect();
            let times = match self.runner.finals(&configs) {
                Ok(times) => times,
                Err((nth, fault)) => {
                    all.tell(self.record(configs[nth].clone(), Err(fault))?);
                    continue;
                }
            };
            for (trial, seconds) in finalists.iter_mut().zip(times) {
                if let Outcome::Measured(measurement) = &mut trial.outcome {
                    measurement.seconds = seconds;
                }
                all.tell(trial.clone());
            }
            // They may all be over a limit now.
            let ranking: Vec<_> = self.ranked(finalists)?.ranking().into_iter().cloned().collect();
            if !ranking.is_empty() {
                break ranking;
            }
        };
        if !ranking.is_empty() {
            self.database.set_ranking(&self.key, &ranking)?;
        }
        let (trials, metrics) = (all.trials().to_vec(), self.options.metrics());
        let front = (metrics.len() > 1)
            .then(|| pareto_front(&trials, &metrics).into_iter().cloned().collect());
        let Self { key, default, new, .. } = self;
        Ok(Summary { key, default, new, gave_up, trials, ranking, front })
    }
}
