//! Stored results, in one SQLite file.

mod entry;
mod file;
mod rows;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use entry::{Entry, Work};
use file::File;
use rows::List;

use crate::sort::sort;
use crate::{Key, Result, Trial};

const MAX_PRIORS: usize = 8;

/// Every trial, and each finished search's ranking, by [`Key`]. Any number of threads and
/// processes may use one file at once. Each call takes effect whole or not at all.
///
/// ```
/// use heddle_tune::{Database, Key, Measurement, Trial};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("tuning.db");
/// let database = Database::open(path)?;
/// let key = Key::new("blur").device("A100").sizes([1024]);
/// let trial = Trial::new([("rows", 4)].into_iter().collect(), Measurement::new(2e-3));
/// database.record(&key, &trial)?;
/// assert_eq!(database.trials(&key)?, [trial]);
/// # Ok::<(), heddle_tune::Error>(())
/// ```
#[derive(Debug)]
pub struct Database(File);

impl Database {
    /// `HEDDLE_TUNE_DB`, or else `heddle/tuning.db` in the user's data folder, if there is one.
    pub fn default_path() -> Option<PathBuf> {
        let set = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        if let Some(chosen) = set("HEDDLE_TUNE_DB") {
            return Some(chosen);
        }
        let base = if cfg!(windows) {
            set("LOCALAPPDATA")?
        } else if cfg!(target_os = "macos") {
            set("HOME")?.join("Library/Application Support")
        } else {
            set("XDG_DATA_HOME").or_else(|| Some(set("HOME")?.join(".local/share")))?
        };
        Some(base.join("heddle").join("tuning.db"))
    }

    /// Opens a file, and makes it and its folder if need be. One that is damaged, another
    /// program's or from a later release is refused, and left untouched.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        File::open(path.as_ref(), true).map(Self)
    }

    /// Opens a file that exists, in a folder that need not be writable. It makes nothing, and its
    /// one possible write is to undo the half-written trial of a process that was killed.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        File::open(path.as_ref(), false).map(Self)
    }

    /// Adds a trial, which is on the disk on return. Its figures must be finite.
    pub fn record(&self, key: &Key, trial: &Trial) -> Result<()> {
        self.0.write(&mut |sql| {
            let id = rows::touch(sql, key, Some(SystemTime::now()))?;
            rows::append(sql, List::Trials, id, std::slice::from_ref(trial))
        })
    }

    /// Every trial of a key, in the order that they were recorded.
    pub fn trials(&self, key: &Key) -> Result<Vec<Trial>> {
        self.0.read(&mut |sql| rows::list(sql, List::Trials, key))
    }

    /// Stores a finished search's verified finalists, best first, in place of the last.
    pub fn set_ranking(&self, key: &Key, ranking: &[Trial]) -> Result<()> {
        self.0.write(&mut |sql| {
            rows::set_ranking(sql, rows::touch(sql, key, Some(SystemTime::now()))?, ranking)
        })
    }

    /// The finalists, best first. It is empty until a search has finished.
    pub fn ranking(&self, key: &Key) -> Result<Vec<Trial>> {
        self.0.read(&mut |sql| rows::list(sql, List::Ranking, key))
    }

    /// The keys of one kernel or of all, sorted.
    pub fn keys(&self, kernel: Option<&str>) -> Result<Vec<Key>> {
        self.0.read(&mut |sql| rows::keys(sql, kernel))
    }

    /// The trials of the kernel's other keys that are most like this one, for
    /// [`SearchOptions::prior`](crate::SearchOptions::prior). Those of the same variant come first,
    /// then those of the same device, and then those of the nearest sizes.
    pub fn priors(&self, key: &Key) -> Result<Vec<Vec<Trial>>> {
        let remoteness = |other: &Key| {
            let distance = key.distance(&key.clone().sizes(other.sizes.iter().copied()))?;
            let problem = (other.variant != key.variant, other.device != key.device);
            // A distance is not negative, so its bits are in its order.
            Some((problem, distance.abs().to_bits(), other.version != key.version))
        };
        self.0.read(&mut |sql| {
            let mut others = rows::keys(sql, Some(&key.kernel))?;
            others.retain(|other| other != key && other.sizes.len() == key.sizes.len());
            let remoteness: Vec<_> = others.iter().map(remoteness).collect();
            let mut nearest: Vec<_> = (0..others.len()).collect();
            sort(&mut nearest, |&a, &b| remoteness[a].cmp(&remoteness[b]));
            nearest.truncate(MAX_PRIORS);
            nearest.iter().map(|&nth| rows::list(sql, List::Trials, &others[nth])).collect()
        })
    }

    /// Stores what one run does, in place of the last.
    pub fn set_work(&self, key: &Key, work: Work) -> Result<()> {
        self.0.write(&mut |sql| rows::set_work(sql, rows::touch(sql, key, None)?, work))
    }

    /// All that is stored for a key, which may be nothing.
    pub fn entry(&self, key: &Key) -> Result<Entry> {
        let entry = self.0.read(&mut |sql| rows::entry(sql, key).map(Some))?;
        Ok(entry.unwrap_or_else(|| Entry::new(key.clone())))
    }

    /// Adds results from elsewhere, and returns how many of their trials were new. Merging the
    /// same again changes nothing.
    ///
    /// Of two rankings, the later holds. It gains those finalists of the earlier that its own
    /// search never tried, so that the shards of one search make one ranking.
    pub fn merge(&self, entries: &[Entry]) -> Result<usize> {
        let mut added = 0;
        self.0.write(&mut |sql| {
            for theirs in entries {
                let ours = rows::entry(sql, &theirs.key)?;
                let id = rows::touch(sql, &theirs.key, ours.updated.max(theirs.updated))?;
                let trials = ours.lacks(&theirs.trials);
                rows::append(sql, List::Trials, id, &trials)?;
                rows::set_ranking(sql, id, &ours.ranking_with(theirs))?;
                rows::set_work(sql, id, ours.work.or(theirs.work))?;
                added += trials.len();
            }
            Ok(())
        })?;
        Ok(added)
    }

    /// Removes a key, with all that is stored for it.
    pub fn remove(&self, key: &Key) -> Result<()> {
        self.0.write(&mut |sql| rows::remove(sql, key))
    }
}
