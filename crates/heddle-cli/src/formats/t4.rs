//! T4, the results format that other tuners share.

use anyhow::{Context, Result, bail};
use heddle_tune::{Entry, Failure, FailureKind, Key, Measurement, Outcome, Trial};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::json::{self, Check, Checked, Members};
use super::native::KeyObject;
use super::{FAILURES, kernel_tuner, seconds};

#[derive(Serialize, Deserialize)]
struct Document<R> {
    #[serde(default)]
    schema_version: String,
    #[serde(default)]
    metadata: Metadata,
    results: Vec<R>,
}

#[derive(Default, Serialize, Deserialize)]
struct Metadata {
    timeunit: Option<String>,
    /// T4 has no place of its own for what was tuned.
    heddle_key: Option<KeyObject>,
}

#[derive(Serialize, Deserialize)]
struct ResultObject {
    configuration: Members<Json>,
    #[serde(default)]
    times: Times,
    invalidity: String,
    correctness: Option<Json>,
    #[serde(default)]
    measurements: Vec<Figure>,
    #[serde(default)]
    objectives: Vec<Json>,
}

#[derive(Default, Serialize, Deserialize)]
struct Times {
    #[serde(default)]
    runtimes: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
struct Figure {
    name: String,
    value: Json,
    #[serde(default)]
    unit: String,
}

/// A trial whose time may still be in the file's unit.
struct Reading {
    trial: Trial,
    is_in_seconds: bool,
    objective: Option<Json>,
}

pub fn read(text: &str, name: &str) -> Result<Vec<Entry>> {
    let Document::<Checked<ResultObject>> { schema_version, metadata, results } =
        json::parse(text)?;
    if !matches!(schema_version.split('.').next(), Some("" | "1")) {
        bail!("it has version {schema_version:?} of T4, and this release reads version 1");
    }
    let units = units_in_a_second(metadata.timeunit.as_deref().unwrap_or("ms"))?;
    let objective = results.first().and_then(|result| result.0.objective.as_ref());
    if let Some(objective) = objective.filter(|objective| **objective != "time") {
        eprintln!("heddle: {name} was tuned for {objective}, but is read for its times");
    }
    let mut entry = Entry::new(metadata.heddle_key.map_or_else(|| Key::new(name), Key::from));
    for Checked(Reading { mut trial, is_in_seconds, .. }) in results {
        if let (Outcome::Measured(measurement), false) = (&mut trial.outcome, is_in_seconds) {
            measurement.seconds /= units;
        }
        entry.trials.push(trial);
    }
    Ok(vec![entry])
}

fn units_in_a_second(unit: &str) -> Result<f64> {
    Ok(match &*unit.to_lowercase() {
        "s" | "seconds" => 1.0,
        // Kernel Tuner spells it with one l.
        "ms" | "milliseconds" | "miliseconds" => 1e3,
        "us" | "microseconds" => 1e6,
        "ns" | "nanoseconds" => 1e9,
        _ => bail!("{unit:?} is no unit of time"),
    })
}

impl Check for ResultObject {
    type Meaning = Reading;

    fn check(self) -> Result<Reading> {
        let unit = self.figure("time").map(|time| &time.unit).filter(|unit| !unit.is_empty());
        let outcome = self.outcome(unit.map_or(Ok(1.0), |unit| units_in_a_second(unit))?)?;
        let trial = Trial::new(self.configuration.config()?, outcome);
        Ok(Reading {
            trial,
            is_in_seconds: unit.is_some(),
            objective: self.objectives.first().cloned(),
        })
    }
}

impl ResultObject {
    fn figure(&self, name: &str) -> Option<&Figure> {
        self.measurements.iter().find(|figure| figure.name == name)
    }

    fn outcome(&self, units: f64) -> Result<Outcome> {
        let time = self.figure("time").map(|time| &time.value);
        let message = time.and_then(Json::as_str);
        if self.invalidity != "correct" {
            let row = FAILURES.iter().find(|row| row.2 == self.invalidity);
            let row = row.with_context(|| format!("{:?} is no `invalidity`", self.invalidity))?;
            return Ok(Failure::new(row.0, message.unwrap_or_default()).into());
        }
        if let Some(error) = message {
            return Ok(kernel_tuner::failure(error)?.into());
        }
        if self.correctness.as_ref().is_some_and(|it| it.as_f64() == Some(0.0) || *it == false) {
            return Ok(Failure::new(FailureKind::Wrong, "").into());
        }
        let runs = &self.times.runtimes;
        let mean = (!runs.is_empty()).then(|| runs.iter().sum::<f64>() / runs.len() as f64);
        let time = time.and_then(Json::as_f64).or(mean);
        let time = time.context("a correct result needs a measurement `time`, or `runtimes`")?;
        let mut measurement = Measurement::new(seconds(time, units)?);
        let with_unit = |name, unit| self.figure(name).filter(|figure| figure.unit == unit);
        let energy = with_unit("energy", "J").or(self.figure("nvml_energy"));
        measurement.joules = energy.and_then(|energy| energy.value.as_f64());
        measurement.bytes = with_unit("memory", "B").and_then(|memory| memory.value.as_u64());
        Ok(measurement.into())
    }
}

/// Times stay in seconds, as they would not come back exactly from another unit.
pub fn write(entry: &Entry) -> Result<Vec<u8>> {
    let metadata =
        Metadata { timeunit: Some("seconds".into()), heddle_key: Some((&entry.key).into()) };
    let results = entry.trials.iter().map(ResultObject::from).collect();
    json::pretty(&Document { schema_version: "1.0.0".into(), metadata, results })
}

impl From<&Trial> for ResultObject {
    fn from(trial: &Trial) -> Self {
        let figure =
            |name: &str, value, unit: &str| Figure { name: name.into(), value, unit: unit.into() };
        let (invalidity, measurements) = match &trial.outcome {
            Outcome::Measured(it) => {
                let mut figures = vec![figure("time", json!(it.seconds), "s")];
                figures.extend(it.joules.map(|joules| figure("energy", json!(joules), "J")));
                figures.extend(it.bytes.map(|bytes| figure("memory", json!(bytes), "B")));
                ("correct", figures)
            }
            Outcome::Failed(it) => {
                let name = FAILURES.iter().find(|row| row.0 == it.kind).map(|row| row.2);
                (name.unwrap_or("runtime"), vec![figure("time", json!(it.message), "")])
            }
        };
        Self {
            configuration: Members::of(&trial.config),
            times: Times { runtimes: trial.measurement().iter().map(|it| it.seconds).collect() },
            invalidity: invalidity.into(),
            correctness: Some(json!(u8::from(trial.measurement().is_some()))),
            measurements,
            objectives: vec![json!("time")],
        }
    }
}
