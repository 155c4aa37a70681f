//! When to search, for how long, and where results are kept.

use std::cell::Cell;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};
use std::sync::{LazyLock, Once, OnceLock};
use std::time::Duration;

use heddle_tune::{Database, Entry, Strategy};
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

const FIRST_USE_TIME: Duration = Duration::from_secs(10);
const THOROUGH_TRIALS: usize = 200;

/// When a tuned kernel is searched. Its names in `HEDDLE_TUNE` are `off`, `stored`, `first-use`
/// and `thorough`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Never, and it runs on its defaults.
    Off,
    /// Never, but stored results are used.
    #[default]
    Stored,
    /// At its first launch for a key that has no result, for 10 seconds.
    FirstUse,
    /// At its first launch for each key in each process, up to 200 trials in all. The stored
    /// finalists are measured again.
    Thorough,
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match &*name.trim().to_ascii_lowercase() {
            "off" => Ok(Self::Off),
            "stored" => Ok(Self::Stored),
            "first-use" => Ok(Self::FirstUse),
            "thorough" => Ok(Self::Thorough),
            _ => Err(invalid(format!("{name:?} is none of off, stored, first-use and thorough"))),
        }
    }
}

/// Settings for tuning. Until one is installed, they come from the environment.
///
/// ```
/// use std::time::Duration;
/// use heddle::tuning::{Mode, Tuner};
///
/// Tuner::new(Mode::FirstUse).max_time(Duration::from_secs(3)).install();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a tuner does nothing until it is installed"]
pub struct Tuner {
    pub(super) mode: Mode,
    pub(super) max_time: Option<Duration>,
    pub(super) max_trials: Option<usize>,
    pub(super) strategy: Strategy,
    pub(super) seed: u64,
    pub(super) tolerance: Option<f64>,
    database: Option<PathBuf>,
}

impl Tuner {
    /// With this mode's usual budget, and the user's database.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            max_time: (mode == Mode::FirstUse).then_some(FIRST_USE_TIME),
            max_trials: (mode == Mode::Thorough).then_some(THOROUGH_TRIALS),
            strategy: Strategy::default(),
            seed: 0,
            tolerance: None,
            database: Database::default_path(),
        }
    }

    /// As `HEDDLE_TUNE` and `HEDDLE_TUNE_SECONDS` say.
    pub fn from_env() -> Result<Self> {
        let setting = |name| std::env::var_os(name).filter(|text| !text.is_empty());
        let mode = setting("HEDDLE_TUNE").map(|name| name.to_string_lossy().parse()).transpose();
        let mode = mode.map_err(|error| invalid(format!("HEDDLE_TUNE: {error}")))?;
        let tuner = Self::new(mode.unwrap_or_default());
        let Some(text) = setting("HEDDLE_TUNE_SECONDS") else { return Ok(tuner) };
        let seconds = text.to_string_lossy().trim().parse().ok();
        match seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            Some(time) => Ok(tuner.max_time(time)),
            None => Err(invalid(format!("HEDDLE_TUNE_SECONDS: {text:?} is no number of seconds"))),
        }
    }

    /// A search starts no candidate after so long. It then still times its finalists.
    pub fn max_time(self, time: Duration) -> Self {
        Self { max_time: Some(time), ..self }
    }

    /// A search ends after so many trials, those of earlier runs included.
    pub fn max_trials(self, trials: usize) -> Self {
        Self { max_trials: Some(trials), ..self }
    }

    /// How candidates are chosen.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self { strategy, ..self }
    }

    /// For the strategy's random choices.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How far a candidate's floats may be from the reference's, as a part of the greater of the
    /// item and the buffer's typical magnitude. With 0, they must be equal.
    ///
    /// Results, stored or in a bundle, serve only a tuner with the same tolerance.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Keeps results in this file.
    pub fn database(self, path: impl Into<PathBuf>) -> Self {
        Self { database: Some(path.into()), ..self }
    }

    /// Keeps results only in memory, and reads none but those of bundles.
    pub fn without_database(self) -> Self {
        Self { database: None, ..self }
    }

    /// Makes these the settings of the whole process.
    pub fn install(self) {
        INSTALLED.store(std::ptr::from_ref(Session::start(self)).cast_mut(), Ordering::Release);
    }

    /// Makes these the settings of this thread while `work` runs. Each call starts afresh, and
    /// keeps a little memory for good, so put a loop of launches inside it.
    pub fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<&'static Session>);
        impl Drop for Restore {
            fn drop(&mut self) {
                SCOPED.set(self.0);
            }
        }
        let _restore = Restore(SCOPED.replace(Some(Session::start(self))));
        work()
    }
}

fn invalid(text: String) -> Error {
    Error::new(ErrorKind::InvalidInput, text)
}

static INSTALLED: AtomicPtr<Session> = AtomicPtr::new(std::ptr::null_mut());

thread_local! {
    static SCOPED: Cell<Option<&'static Session>> = const { Cell::new(None) };
}

/// A tuner in use.
pub(super) struct Session {
    pub id: u64,
    pub tuner: Tuner,
    /// Its searches' results, whether or not they could be stored.
    pub found: Mutex<Vec<Entry>>,
    database: OnceLock<Option<Database>>,
    warned: Once,
}

impl Session {
    fn start(tuner: Tuner) -> &'static Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (id, (found, database)) = (NEXT.fetch_add(1, Ordering::Relaxed), Default::default());
        Box::leak(Box::new(Self { id, tuner, found, database, warned: Once::new() }))
    }

    #[inline]
    pub fn current() -> Result<&'static Self> {
        static FROM_ENV: LazyLock<Result<&Session>> =
            LazyLock::new(|| Tuner::from_env().map(Session::start));
        // SAFETY: it is null, or a session that is never freed.
        let installed = || unsafe { INSTALLED.load(Ordering::Acquire).as_ref() };
        SCOPED.get().or_else(installed).map_or_else(|| FROM_ENV.clone(), Ok)
    }

    pub fn searches(&self) -> bool {
        matches!(self.tuner.mode, Mode::FirstUse | Mode::Thorough)
    }

    /// Kernels run whatever is wrong with the database, so its errors are only warnings.
    pub fn stored<T: Default>(
        &self,
        access: impl FnOnce(&Database) -> heddle_tune::Result<T>,
    ) -> T {
        let outcome = self.database().map(access);
        outcome.and_then(|it| it.map_err(|error| self.warn(&error)).ok()).unwrap_or_default()
    }

    fn database(&self) -> Option<&Database> {
        let open = || {
            let opened = match self.tuner.database.as_ref()? {
                path if self.searches() => Database::open(path),
                path if path.exists() => Database::open_read_only(path),
                _ => return None,
            };
            opened.map_err(|error| self.warn(&error)).ok()
        };
        self.database.get_or_init(open).as_ref()
    }

    fn warn(&self, error: &dyn fmt::Display) {
        self.warned
            .call_once(|| eprintln!("heddle: warning: tuning without its database: {error}"));
    }
}
