//! From a launch to its choice: the exact result, else the nearest, else the default.

use std::any::TypeId;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use heddle_runtime::Cache;
use heddle_tune::{Config, Entry, Key, Trial, Value};
use parking_lot::ReentrantMutex;

use super::bundle;
use super::choice::{Choice, LAST, Origin};
use super::search::{self, Contest, is_wrong};
use super::tuner::{Mode, Session};
use crate::tuned::{DEFAULTS, Label, Parameter, Picks, first_allowed};
use crate::{Error, ErrorKind, Grid, Result, Stream};

/// What is known of one kernel's keys, in memory.
#[derive(Default)]
pub struct Site {
    known: Cache<(usize, TypeId, Grid), Known>,
    /// Those that have no result behind them, by their key's address and their picks.
    defaults: Cache<usize, Choice>,
}

/// The choices for one key, best first.
struct Known {
    stored: Vec<Choice>,
    /// Empty if the search found nothing better. It is set from the start if none is wanted.
    searched: OnceLock<Vec<Choice>>,
    launches: AtomicU64,
}

/// One launch of something that is tuned. Only the first four methods are on the warm path.
pub(super) trait Subject {
    fn name(&self) -> &'static str;

    fn sizes(&self) -> &[usize];

    fn allows(&self, picks: &Picks) -> bool;

    /// Starts it for the caller. After an error of [`is_refusal`], nothing has been started.
    fn launch(&mut self, on: &Stream, picks: &Picks) -> Result<()>;

    /// Those that are pinned have no labels.
    fn parameters(&self) -> Vec<Parameter>;

    /// The [`Key::version`] and the [`Key::variant`].
    fn identity(&self, on: &Stream) -> (String, String);

    /// `reference` is what the others must agree with.
    fn contest(&self, on: &Stream, reference: &Picks) -> Result<Box<dyn Contest + '_>>;
}

pub(super) use crate::arguments::Key as Words;

/// The power of two that is nearest in the logarithm.
#[inline]
fn bucket(size: usize) -> u64 {
    let size = (size as u64).min(1 << 62);
    let below = size.checked_ilog2().map_or(0, |log| 1u64 << log);
    if u128::from(size).pow(2) > 2 * u128::from(below).pow(2) { 2 * below } else { below }
}

impl Site {
    /// One that knows nothing.
    pub const fn new() -> Self {
        Self { known: Cache::new(), defaults: Cache::new() }
    }

    /// `type_id`, `grid` and `words` hold all of the subject's identity.
    #[inline]
    pub(super) fn launch(
        &'static self,
        on: &Stream,
        subject: &mut impl Subject,
        (type_id, grid): (TypeId, Grid),
        words: &mut Words,
    ) -> Result<()> {
        let session = Session::current()?;
        subject.sizes().iter().for_each(|&size| words.push(bucket(size)));
        words.push(subject.sizes().len() as u64 | bundle::epoch() << 32);
        words.push(session.id);
        let head = (on.raw.device().number(), type_id, grid);
        let known = self.known.get_or_make(head, words, || Ok(Known::of(session, on, subject)))?;
        let searched = known.searched.get().or_else(|| known.search(session, on, subject));
        let ranked = searched.filter(|it| !it.is_empty()).unwrap_or(&known.stored);

        for choice in ranked {
            if choice.is_broken.load(Relaxed) || !subject.allows(&choice.picks) {
                continue;
            }
            match subject.launch(on, &choice.picks) {
                Err(error) if is_refusal(&error) => {
                    choice.is_broken.store(is_lasting(&error), Relaxed)
                }
                launched => return launched.map(|()| LAST.set(Some(choice))),
            }
        }
        let default = self.default_of(known, subject)?;
        subject.launch(on, &default.picks).map(|()| LAST.set(Some(default)))
    }

    fn default_of(&self, known: &Known, subject: &dyn Subject) -> Result<&Choice> {
        let mut picks = Vec::new();
        if !subject.allows(DEFAULTS) {
            let first = first_allowed(&subject.parameters(), &|picks| subject.allows(picks));
            picks = first.ok_or_else(|| crate::tuned::none_allowed(subject.name()))?;
        }
        let words: Vec<_> = picks.iter().map(|&pick| pick.into()).collect();
        self.defaults.get_or_make(std::ptr::from_ref(known).addr(), &words, || {
            let parameters = subject.parameters();
            picks.resize(parameters.len(), 0);
            let config = config(&parameters, &picks);
            Ok(choices(subject, &[config], Origin::Default, Vec::new()).remove(0))
        })
    }
}

/// Whether other values might do, where these cannot be compiled or do not suit this launch.
fn is_refusal(error: &Error) -> bool {
    is_lasting(error) || matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::InvalidInput)
}

fn is_lasting(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Trace | ErrorKind::Compile | ErrorKind::Unavailable)
}

impl Known {
    #[cold]
    fn of(session: &Session, on: &Stream, subject: &dyn Subject) -> Self {
        let is_tuned = session.tuner.mode != Mode::Off
            && on.raw.device().info().chip.is_some()
            && subject.parameters().iter().any(|it| it.labels.len() > 1);
        let found = is_tuned.then(|| look_up(session, on, subject)).flatten();
        let is_exact = found.as_ref().is_some_and(|(origin, _)| *origin == Origin::Exact);
        let searches = match session.tuner.mode {
            Mode::Thorough => is_tuned,
            mode => is_tuned && mode == Mode::FirstUse && !is_exact,
        };
        let stored = found.map(|(origin, ranking)| choices(subject, &ranking, origin, Vec::new()));
        Self {
            stored: stored.unwrap_or_default(),
            searched: if searches { OnceLock::new() } else { Vec::new().into() },
            launches: AtomicU64::new(0),
        }
    }

    /// A launch that cannot be searched on leaves that to a later one, and ever fewer of them try.
    #[cold]
    fn search(
        &self,
        session: &Session,
        on: &Stream,
        subject: &dyn Subject,
    ) -> Option<&Vec<Choice>> {
        // Searches would spoil each other's times. One of algorithms may start those of kernels.
        static ALONE: ReentrantMutex<()> = ReentrantMutex::new(());
        if on.raw.is_recording() {
            return None;
        }
        let _alone = ALONE.lock();
        if self.searched.get().is_none()
            && (self.launches.fetch_add(1, Relaxed) + 1).is_power_of_two()
        {
            let entry = search::run(session, on, subject, &key(session, on, subject)?)?;
            let (ranking, trials) = (configs(&entry.ranking), entry.trials.clone());
            let _ = self.searched.set(choices(subject, &ranking, Origin::Exact, trials));
            bundle::note(on, &entry.key, &ranking);
            session.found.lock().push(entry);
        }
        self.searched.get()
    }
}

fn key(session: &Session, on: &Stream, subject: &dyn Subject) -> Option<Key> {
    let chip = on.raw.device().info().chip.as_ref()?;
    let (version, mut variant) = subject.identity(on);
    // A winner is right only within the tolerance that it was checked to.
    variant.extend(session.tuner.tolerance.map(|it| format!(" tolerance {it:e}")));
    let key = Key::new(subject.name()).version(version).variant(variant);
    let sizes = subject.sizes().iter().map(|&size| bucket(size));
    Some(key.device(&chip.model).driver(&chip.driver).sizes(sizes))
}

/// The nearest ranking. Of equals, this process's comes first, and a bundle's last.
fn look_up(session: &Session, on: &Stream, subject: &dyn Subject) -> Option<(Origin, Vec<Config>)> {
    let name = subject.name();
    let stored = session.stored(|database| database.keys(Some(name)));
    let is_searched = session.found.lock().iter().any(|entry| entry.key.kernel == name);
    // Finding the key takes some traces.
    if stored.is_empty() && !is_searched && !bundle::names(name) {
        return None;
    }
    let key = key(session, on, subject)?;
    let is_alike = |other: &Key| key.distance(other).is_some();
    let stored: Vec<_> = stored.into_iter().filter(is_alike).collect();
    let found: Vec<Entry> =
        session.found.lock().iter().filter(|it| is_alike(&it.key)).cloned().collect();

    let rankings = (found.iter().map(|it| (&it.key, configs(&it.ranking))))
        .chain(stored.iter().map(|it| (it, configs(&session.stored(|db| db.ranking(it))))));
    let own = rankings.filter_map(|(other, ranking)| Some((key.distance(other)?, ranking)));
    let all = own.chain(bundle::rankings(on, &key)).filter(|(_, ranking)| !ranking.is_empty());
    let (distance, mut ranking) = all.min_by(|a, b| a.0.total_cmp(&b.0))?;
    if distance > 0.0 {
        // What was wrong at one size is not to be trusted at one that it was never checked at.
        let stored = stored.iter().flat_map(|it| session.stored(|database| database.trials(it)));
        for trial in found.into_iter().flat_map(|it| it.trials).chain(stored).filter(is_wrong) {
            ranking.retain(|config| *config != trial.config);
        }
    }
    bundle::note(on, &key, &ranking);
    Some((if distance == 0.0 { Origin::Exact } else { Origin::Nearest }, ranking))
}

/// An imported ranking may hold anything.
fn configs(ranking: &[Trial]) -> Vec<Config> {
    ranking.iter().filter(|it| it.measurement().is_some()).map(|it| it.config.clone()).collect()
}

fn choices(
    subject: &dyn Subject,
    ranking: &[Config],
    origin: Origin,
    trials: Vec<Trial>,
) -> Vec<Choice> {
    let (kernel, parameters, trials) = (subject.name(), subject.parameters(), Arc::from(trials));
    let choice = |config: &Config| {
        let (picks, config) = (picks(&parameters, config)?.into(), config.clone());
        Some(Choice {
            kernel,
            origin,
            config,
            trials: Arc::clone(&trials),
            picks,
            is_broken: false.into(),
        })
    };
    ranking.iter().filter_map(choice).collect()
}

#[doc(hidden)]
impl From<Label> for Value {
    fn from(label: Label) -> Self {
        match label {
            Label::Int(number) => number.into(),
            Label::Bool(is_on) => is_on.into(),
            Label::Text(text) => text.into(),
        }
    }
}

pub(super) fn config(parameters: &[Parameter], picks: &Picks) -> Config {
    let pairs = parameters.iter().zip(picks);
    pairs.filter_map(|(it, &pick)| Some((it.name, *it.labels.get(pick as usize)?))).collect()
}

/// `None` if it has a value that is not listed.
pub(super) fn picks(parameters: &[Parameter], config: &Config) -> Option<Vec<u32>> {
    let pick = |parameter: &Parameter| {
        if parameter.labels.is_empty() {
            return Some(0);
        }
        let value = config.get(parameter.name)?;
        Some(parameter.labels.iter().position(|&label| Value::from(label) == *value)? as u32)
    };
    parameters.iter().map(pick).collect()
}

#[test]
fn sizes_round_to_the_nearest_power_of_two() {
    let sizes = [0, 1, 3, 126, 181, 182, 1000, 1025, usize::MAX];
    assert_eq!(sizes.map(bucket), [0, 1, 4, 128, 128, 256, 1024, 1024, 1 << 62]);
}
