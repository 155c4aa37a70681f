//! What both the terminal and the report say of an entry.

use std::collections::HashSet;
use std::fmt::Write;
use std::time::UNIX_EPOCH;

use heddle_tune::{Entry, Failure, Key, Outcome, Trial};

use crate::digest::Digest;
use crate::formats::failure_name;
use crate::units::{METRICS, quantity};

/// A short name for a key, the same in every database and release: its FNV-1a hash.
pub fn id(key: &Key) -> String {
    let mut digest = Digest::new();
    for part in [&key.kernel, &key.version, &key.device, &key.driver, &key.variant, &sizes(key)] {
        digest.add(part.as_bytes());
        digest.add(&[0xff]);
    }
    digest.text()[..10].into()
}

pub fn sizes(key: &Key) -> String {
    key.sizes.iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}

/// Such as `matmul f32 512x512 on A100`.
pub fn title(key: &Key) -> String {
    let on = if key.device.is_empty() { "" } else { "on" };
    let parts = [&*key.kernel, &key.variant, &sizes(key), on, &key.device];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The labels and values of what is known of it.
pub fn facts(entry: &Entry) -> Vec<(&'static str, String)> {
    let failed = entry.trials.iter().filter(|trial| trial.measurement().is_none()).count();
    let mut facts = vec![
        ("key", id(&entry.key)),
        ("version", entry.key.version.clone()),
        ("driver", entry.key.driver.clone()),
        ("updated", updated(entry)),
        ("trials", format!("{}, of which {failed} failed", entry.trials.len())),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

/// Such as `2026-03-01T14:05:09Z`, or nothing.
pub fn updated(entry: &Entry) -> String {
    let mut text = String::new();
    if let Some(time) = entry.updated.filter(|&time| time >= UNIX_EPOCH) {
        // It writes nothing past the year 9999.
        let _ = write!(text, "{}", humantime::format_rfc3339_seconds(time));
    }
    text
}

/// The last trial of each configuration, which replaces the earlier.
pub fn latest(entry: &Entry) -> Vec<&Trial> {
    let mut seen = HashSet::new();
    let mut trials: Vec<_> =
        entry.trials.iter().rev().filter(|it| seen.insert(&it.config)).collect();
    trials.reverse();
    trials
}

pub fn seconds(trial: &Trial) -> Option<f64> {
    trial.measurement().map(|measurement| measurement.seconds)
}

/// The configurations that work, fastest first.
pub fn fastest(entry: &Entry) -> Vec<&Trial> {
    let mut timed: Vec<_> =
        latest(entry).into_iter().filter_map(|trial| Some((seconds(trial)?, trial))).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    timed.into_iter().map(|(_, trial)| trial).collect()
}

/// The winner of a finished search, or else the fastest so far.
pub fn best(entry: &Entry) -> Option<&Trial> {
    entry.ranking.first().or_else(|| fastest(entry).first().copied())
}

/// A header, and for each trial the figures that any of them has and its configuration.
pub fn rows(trials: &[&Trial]) -> Vec<Vec<String>> {
    let get = |trial: &Trial, metric| trial.measurement().and_then(|it| it.get(metric));
    let mut metrics = METRICS.to_vec();
    metrics.retain(|it| trials.iter().any(|trial| get(trial, it.0).is_some()));
    let header = metrics.iter().map(|it| it.1).chain(["configuration"]).map(String::from).collect();
    let row = |trial: &&Trial| {
        let figures = metrics.iter().map(|it| get(trial, it.0).map(|value| quantity(value, it.2)));
        figures.map(Option::unwrap_or_default).chain([trial.config.to_string()]).collect()
    };
    [header].into_iter().chain(trials.iter().map(row)).collect()
}

/// A header, and a row for each kind of failure with the first example of it.
pub fn failures(entry: &Entry) -> Vec<Vec<String>> {
    let mut kinds: Vec<(&Trial, &Failure, usize)> = Vec::new();
    for trial in &entry.trials {
        let Outcome::Failed(failure) = &trial.outcome else { continue };
        match kinds.iter_mut().find(|(_, first, _)| first.kind == failure.kind) {
            Some((.., count)) => *count += 1,
            None => kinds.push((trial, failure, 1)),
        }
    }
    let row = |(trial, failure, count): (&Trial, &Failure, usize)| {
        let message = shortened(&failure.message, 300);
        vec![
            failure_name(failure.kind).into(),
            count.to_string(),
            trial.config.to_string(),
            message,
        ]
    };
    let header = ["kind", "trials", "the first", "its message"].map(String::from).to_vec();
    [header].into_iter().chain(kinds.into_iter().map(row)).collect()
}

pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// Such as `1 trial` or `2 trials`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
