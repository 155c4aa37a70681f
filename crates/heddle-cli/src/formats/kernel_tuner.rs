//! Kernel Tuner's cache files.

use anyhow::{Context, Result, bail, ensure};
use heddle_tune::{Entry, Failure, FailureKind, Key, Measurement, Trial};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::json::{self, Members};
use super::{line_at, seconds};

#[derive(Deserialize)]
struct Cache {
    kernel_name: String,
    #[serde(default)]
    device_name: String,
    #[serde(default)]
    problem_size: Json,
    tune_params_keys: Vec<String>,
    cache: Members<Map<String, Json>>,
}

/// Adds what the cache of an interrupted run lacks.
pub fn close(text: &str) -> String {
    format!("{}}}}}", text.trim_end().trim_end_matches(','))
}

pub fn read(text: &str) -> Result<Vec<Entry>> {
    let cache: Cache = json::parse(text)?;
    let key = Key::new(cache.kernel_name).device(cache.device_name);
    let sizes = match &cache.problem_size {
        Json::Null => Some(Vec::new()),
        Json::Array(sizes) => sizes.iter().map(Json::as_u64).collect(),
        size => size.as_u64().map(|size| vec![size]),
    };
    let mut entry = Entry::new(match sizes {
        Some(sizes) => key.sizes(sizes),
        // It is an expression of the parameters.
        None => key.variant(cache.problem_size.to_string()),
    });
    for (name, result) in &cache.cache.0 {
        entry.trials.push(trial(&cache.tune_params_keys, result).with_context(|| {
            let offset = text.find(&format!("{}:", json!(name))).unwrap_or(0);
            format!("line {}, in {name:?}", line_at(text.as_bytes(), offset))
        })?);
    }
    Ok(vec![entry])
}

fn trial(parameters: &[String], result: &Map<String, Json>) -> Result<Trial> {
    let members = parameters.iter().map(|name| {
        let value = result.get(name).with_context(|| format!("{name:?} is missing"))?;
        Ok((name.clone(), value.clone()))
    });
    let config = Members(members.collect::<Result<_>>()?).config()?;
    // Older releases put the error in place of the objective, whichever that is.
    let is_error = |value: &&Json| value.as_str().is_some_and(|text| kind(text).is_some());
    let outcome =
        (result.get("__error__").or(result.get("time"))).or_else(|| result.values().find(is_error));
    match outcome.map(|it| (it.as_str(), it.as_f64())) {
        Some((Some(error), _)) => Ok(Trial::new(config, failure(error)?)),
        Some((_, Some(milliseconds))) => {
            let mut measurement = Measurement::new(seconds(milliseconds, 1e3)?);
            measurement.joules = result.get("nvml_energy").and_then(Json::as_f64);
            Ok(Trial::new(config, measurement))
        }
        _ => bail!("`time` must be a number, or the name of an error"),
    }
}

/// From the text that stands in place of a time.
pub fn failure(error: &str) -> Result<Failure> {
    let is_time = error.trim().parse().is_ok_and(f64::is_finite);
    ensure!(!is_time, "the time {error:?} is text: write it without quotes");
    Ok(Failure::new(kind(error).unwrap_or(FailureKind::Run), error))
}

fn kind(error: &str) -> Option<FailureKind> {
    match error {
        "InvalidConfig" => Some(FailureKind::Invalid),
        "CompilationFailedConfig" => Some(FailureKind::Compile),
        "RuntimeFailedConfig" => Some(FailureKind::Run),
        _ => None,
    }
}
