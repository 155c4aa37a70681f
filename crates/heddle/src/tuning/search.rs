//! One search, on copies of the caller's buffers.

use std::num::NonZero;

use heddle_runtime::SliceMut;
use heddle_tune::{Config, Entry, Failure, FailureKind, Key, Measurement, Outcome, Trial};
use heddle_tune::{Search, SearchOptions, Space, timing};

use super::dispatch::{Subject, config, picks};
use super::scratch::{Output, Scratch};
use super::tuner::Session;
use crate::tuned::{Parameter, Picks, first_allowed};
use crate::{Error, ErrorKind, Result, Stream};

const FINALISTS: usize = 5;
/// A finalist must beat the reference by this factor, lest noise alone change a program's results.
const LEAST_GAIN: f64 = 1.01;
/// How many are kept, for launches that the best cannot serve.
const RANKED: usize = 32;
const MAX_BATCH: usize = 16;

/// How to try the candidates for one launch.
pub(super) trait Contest {
    fn outputs(&self) -> Vec<Output<'_>>;

    /// Whether its inputs would hide a wrong candidate, as zeros do.
    fn is_blank(&self) -> Result<bool>;

    /// Compiles them side by side.
    fn prepare(&self, on: &Stream, batch: &[Vec<u32>]) -> Vec<Result<()>>;

    /// Starts one, with these in place of its outputs.
    fn run(&self, on: &Stream, picks: &Picks, outputs: Vec<SliceMut>) -> Result<()>;
}

/// Its ranking and its trials. `None` if this launch is not fit for it, as when it faults.
pub(super) fn run(
    session: &Session,
    on: &Stream,
    subject: &dyn Subject,
    key: &Key,
) -> Option<Entry> {
    let parameters = &subject.parameters();
    let reference = first_allowed(parameters, &|picks| subject.allows(picks))?;
    // With a handle of its own, the caller hears nothing of its faults, prints and times.
    let device = on.raw.device().reopen();
    let mut found = None;
    let work = || {
        let on = &Stream { raw: device.new_stream()? };
        let contest = &*subject.contest(on, &reference)?;
        if contest.is_blank()? {
            return Ok(());
        }
        contest.prepare(on, std::slice::from_ref(&reference)).remove(0)?;
        if let Some(scratch) = Scratch::new(on, contest, &reference, session.tuner.tolerance)? {
            let mut race = Race { session, key, parameters, on, contest, scratch };
            found = Some(race.run(subject, &reference)?);
        }
        Ok(())
    };
    // The caller's own launch will meet any other error.
    if let Err(error) = device.capture_prints(work)
        && matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::Device)
    {
        eprintln!("heddle: warning: cannot tune `{}` now: {error}", key.kernel);
    }
    while device.sync().is_err_and(|error| error.kind() == ErrorKind::Fault) {}
    found
}

struct Race<'a> {
    session: &'a Session,
    key: &'a Key,
    parameters: &'a [Parameter],
    on: &'a Stream,
    contest: &'a dyn Contest,
    scratch: Scratch<'a>,
}

impl Race<'_> {
    fn run(&mut self, subject: &dyn Subject, defaults: &Picks) -> Result<Entry> {
        let (session, key, parameters) = (self.session, self.key, self.parameters);
        let reference = config(parameters, defaults);
        let allows =
            |config: &Config| picks(parameters, config).is_some_and(|it| subject.allows(&it));
        let free = parameters.iter().filter(|it| !it.labels.is_empty());
        let space = free.fold(Space::new().constraint(allows), |space, parameter| {
            space.parameter(parameter.name, parameter.labels.iter().copied())
        });
        let mut search = Search::new(space, self.options().first(reference.clone()))
            .map_err(|error| Error::new(ErrorKind::InvalidInput, error))?;
        let earlier = session.stored(|database| database.trials(key));
        // What was ever wrong stays so, even if it passed on other data or another size of the key.
        for trial in earlier.iter().chain(earlier.iter().filter(|it| is_wrong(it))) {
            search.tell(trial.clone());
        }

        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        loop {
            let batch: Vec<_> =
                std::iter::from_fn(|| search.ask()).take(cores.min(MAX_BATCH)).collect();
            if batch.is_empty() {
                break;
            }
            for (config, picks) in self.prepared(batch) {
                let best = search.best().and_then(Trial::measurement).map(|it| it.seconds);
                let seconds = picks.and_then(|picks| {
                    self.verify(&picks)?;
                    timing::measure(best, || self.scratch.time(&picks)).map_err(failure)
                });
                let outcome = seconds.map_or_else(Outcome::from, |it| Measurement::new(it).into());
                search.tell(self.record(config, outcome));
                // After this has failed, every later trial would.
                self.on.sync()?;
            }
        }
        if search.has_given_up() {
            eprintln!(
                "heddle: warning: `{}` has too few valid values to find them all",
                key.kernel
            );
        }

        let mut ranked: Vec<_> = search.ranking().into_iter().cloned().collect();
        let finalists = ranked.iter().map(|trial| trial.config.clone());
        let finalists = finalists.filter(|it| *it != reference && allows(it)).take(FINALISTS);
        let finalists: Vec<_> = [reference.clone()].into_iter().chain(finalists).collect();
        ranked.retain(|trial| !finalists.contains(&trial.config));
        let finals = self.finals(finalists)?;
        finals.iter().for_each(|trial| search.tell(trial.clone()));
        let worked = finals.into_iter().filter(|trial| trial.measurement().is_some());
        let mut entry = Entry::new(key.clone());
        entry.trials = search.trials().to_vec();
        entry.ranking = worked.chain(ranked).take(RANKED).collect();
        // If the reference does not agree with itself, the others did so by chance.
        if entry.ranking.iter().all(|trial| trial.config != reference) {
            let seconds = self.scratch.time(defaults)?;
            entry.ranking = vec![Trial::new(reference, Measurement::new(seconds))];
        }
        session.stored(|database| database.set_ranking(key, &entry.ranking));
        Ok(entry)
    }

    fn options(&self) -> SearchOptions {
        let (tuner, key) = (&self.session.tuner, self.key);
        let mut options = SearchOptions::new().strategy(tuner.strategy).seed(tuner.seed);
        options = tuner.max_time.into_iter().fold(options, SearchOptions::max_time);
        options = tuner.max_trials.into_iter().fold(options, SearchOptions::max_trials);
        let priors = self.session.stored(|database| database.priors(key));
        priors.iter().fold(options, |options, trials| options.prior(trials))
    }

    fn prepared(&self, batch: Vec<Config>) -> Vec<(Config, Result<Vec<u32>, Failure>)> {
        let all: Vec<_> = batch.iter().filter_map(|it| picks(self.parameters, it)).collect();
        let compiled = self.contest.prepare(self.on, &all);
        let outcomes =
            compiled.into_iter().zip(all).map(|(it, picks)| it.map(|()| picks).map_err(failure));
        batch.into_iter().zip(outcomes).collect()
    }

    fn verify(&mut self, picks: &Picks) -> Result<(), Failure> {
        let difference = self.scratch.difference(picks).map_err(failure)?;
        difference.map_or(Ok(()), |what| Err(Failure::new(FailureKind::Wrong, what)))
    }

    fn record(&self, config: Config, outcome: Outcome) -> Trial {
        let trial = Trial::new(config, outcome);
        self.session.stored(|database| database.record(self.key, &trial));
        trial
    }

    /// Checks and times them afresh, as some may be from an earlier run. The first is the
    /// reference. They come back best first, and then those that failed.
    fn finals(&mut self, finalists: Vec<Config>) -> Result<Vec<Trial>> {
        let (mut sound, mut failed) = (Vec::new(), Vec::new());
        for (config, picks) in self.prepared(finalists) {
            match picks.and_then(|picks| self.verify(&picks).map(|()| picks)) {
                Ok(picks) => sound.push((config, picks)),
                Err(failure) => failed.push(self.record(config, failure.into())),
            }
        }
        let times = timing::finals(sound.len(), |nth| self.scratch.time(&sound[nth].1))?;
        let mut order: Vec<_> = (0..sound.len()).collect();
        let cost = |nth: usize| if nth == 0 { times[0] / LEAST_GAIN } else { times[nth] };
        order.sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        let timed =
            |nth: usize| self.record(sound[nth].0.clone(), Measurement::new(times[nth]).into());
        Ok(order.into_iter().map(timed).chain(failed).collect())
    }
}

pub(super) fn is_wrong(trial: &Trial) -> bool {
    matches!(&trial.outcome, Outcome::Failed(it) if it.kind == FailureKind::Wrong)
}

fn failure(error: Error) -> Failure {
    let kind = match error.kind() {
        ErrorKind::Unsupported | ErrorKind::InvalidInput | ErrorKind::Trace => FailureKind::Invalid,
        ErrorKind::Compile | ErrorKind::Internal | ErrorKind::Unavailable => FailureKind::Compile,
        _ => FailureKind::Run,
    };
    Failure::new(kind, error)
}
