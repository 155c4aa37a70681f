//! Searches a recorded space, to see how good a search is without a device.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use heddle_tune::{FailureKind, Key, Outcome, Search, Space, Strategy, Trial};
use serde_json::json;

use crate::tune::Options;
use crate::{formats, row};

pub fn run(path: &Path, options: &Options) -> Result<()> {
    let replay = Replay::new(&formats::read(path)?, options);
    let replay = replay.with_context(|| format!("cannot replay {}", path.display()))?;
    let out = &mut io::stdout().lock();
    Ok(if options.json { writeln!(out, "{}", replay.json()) } else { replay.print(out) }?)
}

struct Replay {
    configurations: usize,
    evaluations: usize,
    /// What the search found, and what one of the whole space would.
    best: Option<Trial>,
    optimum: Option<Trial>,
    search_ms_per_trial: f64,
}

impl Replay {
    fn new(spaces: &[(Key, Vec<Trial>)], options: &Options) -> Result<Self> {
        let trials = match spaces {
            [] => &[][..],
            [(_, trials)] => trials,
            _ => bail!("it has {} keys: pick one with `heddle db export --key`", spaces.len()),
        };
        let mut recorded: HashMap<_, _> = trials.iter().map(|it| (&it.config, it)).collect();
        recorded.retain(|_, it| !breaks_a_constraint(it));
        ensure!(!recorded.is_empty(), "it has no trials");
        // In the file's order, as the map's would change the search from run to run.
        let configs = trials.iter().map(|it| &it.config).filter(|it| recorded.contains_key(it));
        let configs: Vec<_> = configs.collect();
        let space = || Space::from_configs(configs.iter().copied());

        let (own_space, started) = (space()?, Instant::now());
        let mut search = Search::new(own_space, options.search())?;
        while let Some(config) = search.ask() {
            search.tell(recorded[&config].clone());
        }
        let (elapsed, evaluations) = (started.elapsed(), search.trials().len());
        let best = search.best().cloned();

        let mut whole = Search::new(space()?, options.goal().strategy(Strategy::Random))?;
        configs.iter().for_each(|config| whole.tell(recorded[config].clone()));
        Ok(Self {
            configurations: recorded.len(),
            evaluations,
            best,
            optimum: whole.best().cloned(),
            search_ms_per_trial: elapsed.as_secs_f64() * 1e3 / evaluations.max(1) as f64,
        })
    }

    /// The optimum's time over the best's, or 0 if nothing that was tried works.
    fn score(&self) -> f64 {
        match (milliseconds(&self.optimum), milliseconds(&self.best)) {
            (Some(optimum), Some(best)) if optimum == best => 1.0,
            (Some(optimum), Some(best)) => optimum / best,
            _ => 0.0,
        }
    }

    fn json(&self) -> serde_json::Value {
        json!({
            "best_time_ms": milliseconds(&self.best),
            "best_config": self.best.as_ref().map(|trial| formats::config_json(&trial.config)),
            "evaluations": self.evaluations,
            "configurations": self.configurations,
            "optimum_time_ms": milliseconds(&self.optimum),
            "score": self.score(),
            "search_ms_per_trial": self.search_ms_per_trial,
        })
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        for (label, trial) in [("Best", &self.best), ("Optimum", &self.optimum)] {
            match milliseconds(trial).zip(trial.as_ref()) {
                Some((time, trial)) => row(out, label, format!("{time} ms: {}", trial.config))?,
                None => row(out, label, "none that works and meets the limits")?,
            }
        }
        row(out, "Score", format!("{:.3}", self.score()))?;
        row(out, "Evaluations", format!("{} of {}", self.evaluations, self.configurations))?;
        row(out, "Search", format!("{:.2} ms a trial", self.search_ms_per_trial))
    }
}

fn breaks_a_constraint(trial: &Trial) -> bool {
    matches!(&trial.outcome, Outcome::Failed(failure) if failure.kind == FailureKind::Invalid)
}

/// The time as the file has it, which a trip through seconds may have changed in the last place.
fn milliseconds(trial: &Option<Trial>) -> Option<f64> {
    let seconds = trial.as_ref()?.measurement()?.seconds;
    let time = seconds * 1e3;
    let near = [time, time.next_down(), time.next_up()].into_iter();
    near.filter(|it| it / 1e3 == seconds).min_by_key(|it| it.to_string().len()).or(Some(time))
}
