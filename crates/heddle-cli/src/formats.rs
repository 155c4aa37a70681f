//! Files of results: Heddle's JSON and CSV, recorded spaces, Kernel Tuner's caches and T4.

pub mod json;
mod kernel_tuner;
mod native;
mod t4;
mod table;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use heddle_tune::{Config, Database, Entry, FailureKind, Key, Trial};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

const MAX_BYTES: u64 = 1 << 30;
const MAX_PARAMETERS: usize = 1000;
const SQLITE: &[u8] = b"SQLite format 3\0";
const GZIP: &[u8] = b"\x1f\x8b";

/// Each kind of failure, with Heddle's name for it and T4's.
const FAILURES: [(FailureKind, &str, &str); 5] = [
    (FailureKind::Invalid, "invalid", "constraints"),
    (FailureKind::Compile, "compile", "compile"),
    (FailureKind::Run, "run", "runtime"),
    (FailureKind::Timeout, "timeout", "timeout"),
    (FailureKind::Wrong, "wrong", "correctness"),
];

/// What can be written.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Heddle's own, which holds everything
    Json,
    /// A row for each trial
    Csv,
    /// The trials of one key, for other tuners
    T4,
}

/// The trials of each key in a file of any format.
pub fn read(path: &Path) -> Result<Vec<(Key, Vec<Trial>)>> {
    Ok(entries(path)?.into_iter().map(|entry| (entry.key, entry.trials)).collect())
}

/// All that a file holds. Its content tells its format, and it may be gzipped, or a database.
pub fn entries(path: &Path) -> Result<Vec<Entry>> {
    if is_database(path) {
        return stored(&Database::open_read_only(path)?, |_| true);
    }
    let entries = text(path).and_then(|text| parse(text.trim_start_matches('\u{feff}'), path));
    entries.map_err(|error| anyhow!("{}: {error:#}", path.display()))
}

/// The entries of the wanted keys of a database.
pub fn stored(database: &Database, is_wanted: impl Fn(&Key) -> bool) -> Result<Vec<Entry>> {
    let keys = database.keys(None)?;
    keys.iter().filter(|key| is_wanted(key)).map(|key| Ok(database.entry(key)?)).collect()
}

pub fn encode(entries: &[Entry], format: Format) -> Result<Vec<u8>> {
    match (format, entries) {
        (Format::Json, _) => native::write(entries),
        (Format::Csv, _) => table::write(entries),
        (Format::T4, [entry]) => t4::write(entry),
        (Format::T4, _) => bail!(
            "a T4 file holds one key, and {} match: choose one of `heddle db list` with --key",
            entries.len()
        ),
    }
}

/// Writes a file, gzipped if its name ends in `.gz`. It never replaces a database.
pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    ensure!(!is_database(path), "{} is a database, and will not be replaced", path.display());
    let write = || {
        if path.extension().is_none_or(|extension| extension != "gz") {
            return fs::write(path, bytes);
        }
        let mut encoder = GzEncoder::new(File::create(path)?, Compression::default());
        encoder.write_all(bytes)?;
        encoder.finish().map(drop)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn config_json(config: &Config) -> impl Serialize {
    json::Members::of(config)
}

pub fn failure_name(kind: FailureKind) -> &'static str {
    FAILURES.iter().find(|row| row.0 == kind).map_or("run", |row| row.1)
}

fn failure_kind(name: &str) -> Result<FailureKind> {
    let row = FAILURES.iter().find(|row| row.1 == name).with_context(|| {
        format!("{name:?} is no kind of failure: {}", FAILURES.map(|row| row.1).join(", "))
    });
    Ok(row?.0)
}

/// A time of another tuner's, in seconds.
fn seconds(time: f64, units_in_a_second: f64) -> Result<f64> {
    ensure!(time.is_finite() && time >= 0.0, "a time cannot be {time}");
    Ok(time / units_in_a_second)
}

fn is_database(path: &Path) -> bool {
    let mut start = [0; SQLITE.len()];
    // A pipe would lose what is read here.
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == SQLITE
}

fn text(path: &Path) -> Result<String> {
    let read_all = |source: &mut dyn Read| {
        let mut bytes = Vec::new();
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_BYTES { Err(too_large()) } else { Ok(bytes) }
    };
    let mut file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, too_large());
    let mut bytes = read_all(&mut file)?;
    if bytes.starts_with(GZIP) {
        bytes = read_all(&mut MultiGzDecoder::new(&bytes[..])).context("cannot unzip it")?;
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        anyhow!("line {line}: it is not UTF-8: save it in that encoding")
    })
}

fn too_large() -> io::Error {
    io::Error::other("it is larger than the limit of 1 GiB")
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

/// The fields by which the formats in JSON are told apart.
#[derive(Deserialize)]
struct Outline {
    format: Option<serde_json::Value>,
    version: Option<serde_json::Value>,
    cache: Option<IgnoredAny>,
    results: Option<IgnoredAny>,
    #[serde(rename = "ConfigurationSpace")]
    t1: Option<IgnoredAny>,
}

fn parse(text: &str, path: &Path) -> Result<Vec<Entry>> {
    // For the formats that do not name their kernel.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = [".gz", ".csv", ".json"].iter().fold(&*name, |name, end| name.trim_end_matches(end));
    match text.trim_start().chars().next() {
        None => bail!("it is empty"),
        Some('[') => bail!("line 1: it is a JSON array, where results are in an object"),
        Some('{') => {}
        Some('/') => bail!("line 1: it starts with a comment, which JSON and CSV do not have"),
        Some(_) => return table::read(text, name),
    }
    let outline = match json::parse::<Outline>(text) {
        Ok(outline) => outline,
        Err(error) => {
            let closed = kernel_tuner::close(text);
            let is_cache = json::parse::<Outline>(&closed).is_ok_and(|it| it.cache.is_some());
            return if is_cache { kernel_tuner::read(&closed) } else { Err(error) };
        }
    };
    match outline {
        Outline { format: Some(format), version, .. } if format == native::FORMAT => {
            native::read(text, version)
        }
        Outline { cache: Some(_), .. } => kernel_tuner::read(text),
        Outline { results: Some(_), .. } => t4::read(text, name),
        Outline { t1: Some(_), .. } => {
            bail!("it is a T1 problem, which has no results: `heddle tune` runs it")
        }
        _ => bail!("it is not Heddle's JSON, a Kernel Tuner cache or T4 results"),
    }
}
