//! What a search came to, as text or JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use heddle_tune::{Config, Failure, FailureKind, Key, Outcome, Trial};
use serde_json::{Value as Json, json};

use crate::formats::{config_json, failure_name};
use crate::row;
use crate::units::{METRICS, quantity};

pub struct Summary {
    pub key: Key,
    pub default: Config,
    /// The latest of each configuration, from this run or another.
    pub trials: Vec<Trial>,
    /// How many trials this run recorded.
    pub new: usize,
    /// Whether it ended for want of finding a configuration, though there may be more.
    pub gave_up: bool,
    /// The finalists, best first.
    pub ranking: Vec<Trial>,
    /// If more than time was measured.
    pub front: Option<Vec<Trial>>,
}

impl Summary {
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Key { kernel, device, driver, .. } = &self.key;
        row(out, "kernel", kernel)?;
        row(out, "device", format!("{device}; {driver}"))?;
        row(out, "trials", format!("{}, with {} in this run", self.trials.len(), self.new))?;
        if self.gave_up {
            row(
                out,
                "incomplete",
                "valid configurations are too rare to find, so some may be untried",
            )?;
        }
        let mut kinds = BTreeMap::new();
        for (config, failure) in self.failures() {
            kinds.entry(failure_name(failure.kind)).or_insert((0, config, &failure.message)).0 += 1;
        }
        for (kind, (count, config, message)) in kinds {
            let cause = message.lines().find(|line| line.contains("error"));
            let cause = cause.or(message.lines().next()).unwrap_or_default();
            let cause = cause.replace(char::is_control, " ");
            row(out, &format!("  {kind}"), format!("{count}, such as {config}: {cause}"))?;
        }
        let (best, others) = self.ranking.split_at(self.ranking.len().min(1));
        let default = self.default_trial().map_or(&[][..], std::slice::from_ref);
        let front = self.front.as_deref().unwrap_or_default();
        for (label, trials) in
            [("Pareto front", front), ("default", default), ("best", best), ("runners-up", others)]
        {
            let lines: String =
                trials.iter().map(|it| format!("{}  {}\n", figures(it), it.config)).collect();
            if !lines.is_empty() {
                row(out, label, lines)?;
            }
        }
        Ok(())
    }

    pub fn json(&self) -> Json {
        let list = |trials: &[Trial]| trials.iter().map(trial_json).collect::<Json>();
        let failures = self.failures().map(|(config, it)| {
            json!({ "config": config_json(config), "kind": failure_name(it.kind), "message": it.message })
        });
        let best = self.ranking.first().map_or(Json::Null, trial_json);
        json!({
            "kernel": self.key.kernel,
            "device": self.key.device,
            "driver": self.key.driver,
            "best_config": best["config"],
            "best_time_ms": best["time_ms"],
            "evaluations": evaluations(&self.trials),
            "new_trials": self.new,
            "gave_up": self.gave_up,
            "default": self.default_trial().map(trial_json),
            "finalists": list(&self.ranking),
            "pareto_front": self.front.as_deref().map(list),
            "failures": failures.collect::<Json>(),
        })
    }

    fn default_trial(&self) -> Option<&Trial> {
        self.trials.iter().find(|it| it.config == self.default && it.measurement().is_some())
    }

    fn failures(&self) -> impl Iterator<Item = (&Config, &Failure)> {
        self.trials.iter().filter_map(|trial| Some((&trial.config, failure(trial)?)))
    }
}

fn failure(trial: &Trial) -> Option<&Failure> {
    if let Outcome::Failed(failure) = &trial.outcome { Some(failure) } else { None }
}

/// How many trials count against a budget.
pub fn evaluations(trials: &[Trial]) -> usize {
    trials.iter().filter(|it| failure(it).is_none_or(|it| it.kind != FailureKind::Invalid)).count()
}

/// All that was measured, in columns.
pub fn figures(trial: &Trial) -> String {
    let figure = |(metric, _, unit)| Some(quantity(trial.measurement()?.get(metric)?, unit));
    METRICS.into_iter().filter_map(figure).map(|it| format!("{it:>11}")).collect()
}

fn trial_json(trial: &Trial) -> Json {
    let figures = trial.measurement();
    json!({
        "config": config_json(&trial.config),
        "time_ms": figures.map(|it| it.seconds * 1e3),
        "energy_j": figures.and_then(|it| it.joules),
        "memory_bytes": figures.and_then(|it| it.bytes),
    })
}
