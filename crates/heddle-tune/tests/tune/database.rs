//! Stored results: what comes back, and what becomes of files that cannot be used.

#[cfg(unix)]
mod processes;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use heddle_tune::{
    Config, Database, Entry, ErrorKind, Failure, FailureKind, Key, Measurement, Trial, Value, Work,
};
use tempfile::TempDir;

fn scratch() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("tuning.db");
    (folder, path)
}

fn trial(tile: i64, seconds: f64) -> Trial {
    Trial::new([("tile", tile)].into_iter().collect(), Measurement::new(seconds))
}

/// One of everything. It is what `version-1.db` holds, so neither may change.
fn sample() -> Entry {
    let floats = [1.0, -0.0, 0.1 + 0.2, 5e-324, f64::MAX, f64::NEG_INFINITY, f64::from_bits(!0)];
    let texts = ["", "1", "true", "'); DROP TABLE keys; --", "µ\0\n\"\\"];
    let values = (floats.map(Value::from).into_iter().chain(texts.map(Value::from))).chain([
        i64::MIN.into(),
        i64::MAX.into(),
        1.into(),
        true.into(),
    ]);
    let config: Config = ('a'..='z').rev().map(String::from).zip(values).collect();

    let key = Key::new("it's").version("v").device("d\0e").driver("550.10").variant("f32");
    let mut entry = Entry::new(key.sizes([0, u64::MAX]));
    let measurement = Measurement::new(1.0 / 3.0).joules(0.7).bytes(u64::MAX);
    entry.trials = vec![Trial::new(config, measurement), trial(8, 2.0), trial(8, 2.0)];
    use FailureKind::*;
    let failed = |kind| Trial::new(Config::default(), Failure::new(kind, "why\nnot"));
    entry.trials.extend([Invalid, Compile, Run, Timeout, Wrong].map(failed));
    entry.ranking = vec![entry.trials[0].clone(), trial(8, 1.5)];
    entry.work = Work::new().operations(1.0).bytes(2.0).peak_operations(3e12).peak_bytes(4e9);
    entry.updated = Some(UNIX_EPOCH + Duration::from_millis(1_800_000_000_123));
    entry
}

#[track_caller]
fn assert_holds(database: &Database, entry: &Entry) {
    assert_eq!(database.keys(None).unwrap(), std::slice::from_ref(&entry.key));
    let stored = database.entry(&entry.key).unwrap();
    assert_eq!(stored, *entry);
    // Equal configurations may differ in order.
    assert_eq!(format!("{stored:?}"), format!("{entry:?}"));
}

#[test]
fn everything_comes_back_exactly() {
    let (folder, mut entry) = (TempDir::new().unwrap(), sample());
    let path = folder.path().join("new/folder/file:a?b");
    let database = Database::open(&path).unwrap();
    assert_eq!(database.trials(&entry.key).unwrap(), []);
    entry.trials.iter().for_each(|trial| database.record(&entry.key, trial).unwrap());
    database.set_ranking(&entry.key, &[trial(1, 1.0)]).unwrap();
    database.set_ranking(&entry.key, &entry.ranking).unwrap();
    database.set_work(&entry.key, entry.work).unwrap();
    entry.updated = Some(database.entry(&entry.key).unwrap().updated.unwrap());
    assert_holds(&Database::open_read_only(&path).unwrap(), &entry);

    assert_eq!(database.keys(Some("other")).unwrap(), []);
    assert_eq!(database.ranking(&entry.key.clone().driver("550.1")).unwrap(), []);
    database.remove(&entry.key).unwrap();
    database.record(&Key::new("next"), &trial(1, 1.0)).unwrap();
    assert_eq!(database.entry(&entry.key).unwrap(), Entry::new(entry.key));
    assert_eq!(database.trials(&Key::new("next")).unwrap(), [trial(1, 1.0)]);
}

#[test]
fn a_file_of_version_1_opens_whole() {
    let (_folder, path) = scratch();
    fs::write(&path, include_bytes!("database/version-1.db")).unwrap();
    assert_holds(&Database::open_read_only(&path).unwrap(), &sample());
    let database = Database::open(&path).unwrap();
    assert_holds(&database, &sample());
    database.record(&sample().key, &trial(1, 1.0)).unwrap();
}

#[test]
fn a_merge_adds_nothing_twice_and_nothing_if_it_fails() {
    let (_folder, path) = scratch();
    let database = Database::open(path).unwrap();
    assert_eq!(database.merge(&[sample()]).unwrap(), sample().trials.len());
    assert_eq!(database.merge(&[sample(), sample()]).unwrap(), 0);
    let mut bad = Entry::new(Key::new("bad"));
    bad.trials = vec![trial(1, 1.0), trial(2, f64::NAN)];
    assert_eq!(database.merge(&[bad]).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_holds(&database, &sample());
}

#[test]
fn shards_make_one_ranking_and_a_later_measurement_holds() {
    let search = |second, trials: &[Trial], finalists| {
        let mut entry = Entry::new(Key::new("k"));
        (entry.trials, entry.ranking) = (trials.into(), trials[..finalists].into());
        entry.updated = Some(UNIX_EPOCH + Duration::from_secs(second));
        entry
    };
    let first = search(1, &[trial(1, 1.0), trial(2, 3.0)], 2);
    let shard = search(2, &[trial(3, 2.0), trial(4, 4.0)], 2);
    let again = search(3, &[trial(2, 3.5), trial(1, 9.0)], 1);
    for entries in [[&first, &shard, &again, &first], [&again, &shard, &first, &shard]] {
        let (_folder, path) = scratch();
        let database = Database::open(path).unwrap();
        database.merge(&entries.map(Entry::clone)).unwrap();
        let ranking = [trial(3, 2.0), trial(2, 3.5), trial(4, 4.0)];
        assert_eq!(database.ranking(&first.key).unwrap(), ranking);
    }
}

#[test]
fn priors_are_the_kernels_other_results_nearest_first() {
    let (_folder, path) = scratch();
    let (database, own) = (Database::open(path).unwrap(), Key::new("k").sizes([100]));
    let related = [
        own.clone().driver("older"),
        own.clone().version("older"),
        own.clone().sizes([150]),
        own.clone().sizes([60]),
        own.clone().device("other"),
        own.clone().variant("f16"),
    ];
    let unrelated = [own.clone(), own.clone().sizes([100, 1]), Key::new("other").sizes([100])];
    for (tile, key) in (0..).zip(related.iter().chain(&unrelated)) {
        database.record(key, &trial(tile, 1.0)).unwrap();
    }
    let expected: Vec<_> = (0..6).map(|tile| [trial(tile, 1.0)]).collect();
    assert_eq!(database.priors(&own).unwrap(), expected);
}

fn files(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

#[test]
fn a_damaged_foreign_or_newer_file_is_reported_and_left_untouched() {
    let good = include_bytes!("database/version-1.db");
    let patched =
        |at: usize, patch: &[u8]| [&good[..at], patch, &good[at + patch.len()..]].concat();
    // Another program's, with a log that SQLite would write into it.
    let mut foreign = patched(68, b"Else");
    foreign[18..20].fill(2);
    for (bytes, kind) in [
        (b"x".into(), ErrorKind::Damaged),
        (b"notes\n".repeat(100), ErrorKind::Damaged),
        (good[..good.len() - 4096].into(), ErrorKind::Damaged),
        (good[..100].into(), ErrorKind::Damaged),
        (patched(100, &[0xff; 200]), ErrorKind::Damaged),
        (patched(3 * 4096, &[0xff; 4096]), ErrorKind::Damaged),
        (patched(68, &[0; 4]), ErrorKind::Damaged),
        (foreign, ErrorKind::Damaged),
        (patched(60, &[0, 0, 0, 2]), ErrorKind::Newer),
    ] {
        let (folder, path) = scratch();
        fs::write(&path, &bytes).unwrap();
        if bytes.get(18) == Some(&2) {
            fs::write(folder.path().join("tuning.db-wal"), "log").unwrap();
        }
        let before = files(folder.path());
        for error in [Database::open(&path), Database::open_read_only(&path)] {
            let error = error.unwrap_err();
            assert_eq!(error.kind(), kind, "{error}");
            assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
        }
        assert!(files(folder.path()) == before);
    }
}

#[test]
fn reading_makes_nothing() {
    let (folder, path) = scratch();
    assert_eq!(Database::open_read_only(&path).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(Database::open(folder.path()).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(files(folder.path()), []);
    fs::write(&path, "").unwrap();
    let database = Database::open_read_only(&path).unwrap();
    assert_eq!(database.keys(None).unwrap(), []);
    assert_eq!(database.record(&Key::new("k"), &trial(1, 1.0)).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(files(folder.path()), [(path, Vec::new())]);
}

#[test]
fn threads_that_each_open_the_file_lose_nothing() {
    let (_folder, path) = scratch();
    let record = |tile| Database::open(&path).unwrap().record(&Key::new("k"), &trial(tile, 1.0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..10).try_for_each(record).unwrap());
        }
    });
    assert_eq!(Database::open(&path).unwrap().trials(&Key::new("k")).unwrap().len(), 40);
}
