//! The flags of `heddle tune`.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use heddle_tune::{Metric, SearchOptions, Strategy};

use crate::units;

#[derive(clap::Args)]
pub struct Options {
    /// The kernel's description, in TOML or the T1 format
    #[arg(required_unless_present = "replay")]
    pub file: Option<PathBuf>,
    /// Search a recorded space instead, which needs no device
    #[arg(long, value_name = "SPACE", conflicts_with_all = ["file", "size", "count", "list", "db"])]
    pub replay: Option<PathBuf>,
    /// Give one of the description's sizes another value
    #[arg(long, value_name = "NAME=N", value_parser = size)]
    pub size: Vec<(String, u64)>,
    /// Print how many configurations there are, and run nothing
    #[arg(long, conflicts_with_all = ["list", "shard"])]
    pub count: bool,
    /// Print each configuration, and run nothing
    #[arg(long, conflicts_with = "shard")]
    pub list: bool,
    /// One of model, exhaustive, random, annealing and genetic
    #[arg(long, default_value_t)]
    pub strategy: Strategy,
    /// The most trials, with those of earlier runs [default: 200 for FILE, if nothing else ends the search]
    #[arg(long, value_name = "N", value_parser = positive(u32::MAX))]
    pub budget: Option<usize>,
    /// Start no more trials after this long, such as 90s or 10m
    #[arg(long, value_parser = units::duration)]
    pub time: Option<Duration>,
    /// Stop after so many trials in a row with no gain
    #[arg(long, value_name = "N", value_parser = positive(u32::MAX))]
    pub patience: Option<usize>,
    /// The seed of the search
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// What to have least of: time, energy or memory. Any after a comma are measured too
    #[arg(long, value_name = "METRIC", default_value = "time", value_delimiter = ',', value_parser = units::metric)]
    objective: Vec<Metric>,
    /// What a winner may not exceed, such as time=2ms, energy=50mJ or memory=64MiB
    #[arg(long, value_name = "METRIC=MOST", value_parser = limit)]
    limit: Vec<(Metric, f64)>,
    /// Search only part I of N. Jobs may count from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<(usize, usize)>,
    /// The longest that one run of the kernel may take
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::duration)]
    pub timeout: Duration,
    /// How many candidates to compile at once [default: the cores, up to 4]
    #[arg(long, value_name = "N", value_parser = positive(256))]
    pub jobs: Option<usize>,
    /// The number of the GPU, for CUDA
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub gpu: usize,
    /// The database of results [default: HEDDLE_TUNE_DB, or one in the user's data folder]
    #[arg(long, value_name = "FILE")]
    pub db: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Options {
    /// What is wanted, with no budget.
    pub fn goal(&self) -> SearchOptions {
        let options = SearchOptions::new().objective(self.objective[0]);
        self.limit.iter().fold(options, |options, &(metric, most)| options.limit(metric, most))
    }

    pub fn search(&self) -> SearchOptions {
        let mut options = self.goal().strategy(self.strategy).seed(self.seed);
        options = self.budget.into_iter().fold(options, SearchOptions::max_trials);
        options = self.time.into_iter().fold(options, SearchOptions::max_time);
        options = self.patience.into_iter().fold(options, SearchOptions::patience);
        self.shard.into_iter().fold(options, |options, (index, count)| options.shard(index, count))
    }

    /// All that is measured. Time always is.
    pub fn metrics(&self) -> Vec<Metric> {
        let is_named =
            |metric| self.objective.contains(&metric) || self.limit.iter().any(|it| it.0 == metric);
        let all = units::METRICS.into_iter().map(|(metric, ..)| metric);
        all.filter(|&metric| metric == Metric::Time || is_named(metric)).collect()
    }
}

fn positive(most: u32) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most.into())
}

fn size(text: &str) -> Result<(String, u64), &'static str> {
    let parse = |(name, size): (&str, &str)| {
        Some((name.into(), size.parse::<i64>().ok()?.try_into().ok()?))
    };
    text.split_once('=').and_then(parse).ok_or("write a name and a whole number, such as n=4096")
}

fn limit(text: &str) -> Result<(Metric, f64), String> {
    let (metric, most) = text.split_once('=').ok_or("write it like memory=64MiB")?;
    let metric = units::metric(metric)?;
    Ok((metric, units::parse(metric, most)?))
}

/// Parts 0 and N are one, so that 0 to N - 1 cover the space, and so do 1 to N.
fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    match text.split_once('/').map(|(index, count)| (index.parse::<usize>(), count.parse())) {
        Some((Ok(index), Ok(count @ 1..))) if index <= count => Ok((index % count, count)),
        _ => Err("write it like 2/8, with I at most N"),
    }
}
