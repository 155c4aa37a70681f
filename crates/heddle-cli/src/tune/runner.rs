//! Takes configurations through workers: compiles several at once, then times each alone.

use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, bail};
use heddle_tune::{Config, FailureKind, Measurement, Metric, timing};
use serde::de::DeserializeOwned;

use super::Options;
use super::description::Description;
use super::process::{Fault, Worker};
use super::protocol::{Candidate, Facts, Language, Request, Setup};
use crate::units;

const USUAL_JOBS: usize = 4;

pub struct Runner<'a> {
    pub facts: Facts,
    description: &'a Description,
    setup: &'a Setup,
    metrics: Vec<Metric>,
    timeout: Duration,
    compilers: Vec<Worker<'a>>,
    timer: Worker<'a>,
    made: usize,
}

/// For compiling and all else that is not one run of the kernel.
fn long(timeout: Duration) -> Duration {
    (10 * timeout).max(Duration::from_secs(60))
}

impl<'a> Runner<'a> {
    pub fn new(description: &'a Description, setup: &'a Setup, options: &Options) -> Result<Self> {
        let (mut timer, metrics, timeout) =
            (Worker::new(setup), options.metrics(), options.timeout);
        let facts = timer.ask(&Request::Probe, FailureKind::Run, long(timeout));
        let facts: Facts = facts.map_err(Fault::into_error)?;
        for (metric, why) in
            [(Metric::Energy, &facts.why_no_energy), (Metric::Memory, &facts.why_no_memory)]
        {
            if let Some(why) = why.as_ref().filter(|_| metrics.contains(&metric)) {
                bail!("cannot measure {} on {}: {why}", units::name(metric), facts.device);
            }
        }
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let jobs = options.jobs.unwrap_or(cores.min(USUAL_JOBS));
        let compilers = (0..jobs).map(|_| Worker::new(setup)).collect();
        Ok(Self { facts, description, setup, metrics, timeout, compilers, timer, made: 0 })
    }

    pub fn jobs(&self) -> usize {
        self.compilers.len()
    }

    /// Refuses as invalid what makes no sense, or is past the device's limits.
    pub fn prepare(&mut self, config: &Config) -> Result<Candidate, Fault> {
        self.made += 1;
        let candidate = self.description.candidate(config, self.made).and_then(|candidate| {
            self.facts.limits.iter().try_for_each(|limits| limits.check(&candidate))?;
            Ok(candidate)
        });
        candidate.map_err(|error| Fault::new(FailureKind::Invalid, format!("{error:#}")))
    }

    /// Returns only when every compiler is idle, so that none disturbs the timing.
    pub fn compile(&mut self, candidates: &[Candidate]) -> Vec<Result<(), Fault>> {
        let (timeout, mut results) = (long(self.timeout), Vec::new());
        results.resize_with(candidates.len(), || Ok(()));
        let jobs = self.jobs();
        for (batch, results) in candidates.chunks(jobs).zip(results.chunks_mut(jobs)) {
            thread::scope(|scope| {
                for ((candidate, result), worker) in
                    batch.iter().zip(results).zip(&mut self.compilers)
                {
                    let request = Request::Compile(candidate.clone());
                    scope.spawn(move || {
                        *result = worker.ask(&request, FailureKind::Compile, timeout)
                    });
                }
            });
        }
        results
    }

    /// Runs a compiled candidate, and keeps its outputs as the reference where no file gives one.
    pub fn keep_reference(&mut self, candidate: &Candidate) -> Result<(), Fault> {
        let kept = self.load(candidate).and_then(|()| self.run());
        let kept = kept.and_then(|_| self.ask(Request::Keep, FailureKind::Wrong));
        self.finish(kept)
    }

    /// Checks and measures a compiled candidate, with few runs if it is far behind `best`.
    pub fn measure(
        &mut self,
        candidate: &Candidate,
        best: Option<f64>,
    ) -> Result<Measurement, Fault> {
        let measurement = self.figures(candidate, best);
        self.finish(measurement)
    }

    fn figures(&mut self, candidate: &Candidate, best: Option<f64>) -> Result<Measurement, Fault> {
        self.load(candidate)?;
        self.run()?;
        self.verify()?;
        // On a Pareto front, a slow candidate's time matters too.
        let best = best.filter(|_| self.metrics == [Metric::Time]);
        let mut measurement = Measurement::new(timing::measure(best, || self.run())?);
        // A candidate that keeps state may be right only the first time.
        self.verify()?;
        if self.metrics.contains(&Metric::Memory) {
            measurement.bytes = Some(self.ask(Request::Memory, FailureKind::Run)?);
        }
        if self.metrics.contains(&Metric::Energy) {
            measurement.joules = Some(self.ask(Request::Energy, FailureKind::Run)?);
        }
        Ok(measurement)
    }

    /// Compiles configurations again, and times and checks them in turn. It stops at one that fails.
    pub fn finals(&mut self, configs: &[Config]) -> Result<Vec<f64>, (usize, Fault)> {
        let prepare = |(nth, config)| self.prepare(config).map_err(|fault| (nth, fault));
        let candidates = configs.iter().enumerate().map(prepare).collect::<Result<Vec<_>, _>>()?;
        for (nth, compiled) in self.compile(&candidates).into_iter().enumerate() {
            compiled.map_err(|fault| (nth, fault))?;
        }
        let mut sample = |candidate| {
            self.load(candidate)?;
            self.run()?;
            self.verify()?;
            self.run()
        };
        let times =
            timing::finals(configs.len(), |nth| sample(&candidates[nth]).map_err(|it| (nth, it)));
        self.timer.stop();
        times
    }

    /// Removes a candidate's code.
    pub fn discard(&self, candidate: &Candidate) {
        let _ = fs::remove_dir_all(self.setup.folder_of(candidate));
    }

    /// The next candidate must not inherit any damage: C can do it unseen, and a fault loses a context.
    fn finish<T>(&mut self, result: Result<T, Fault>) -> Result<T, Fault> {
        if result.is_err() || self.setup.kernel.language == Language::C {
            self.timer.stop();
        }
        result
    }

    fn load(&mut self, candidate: &Candidate) -> Result<(), Fault> {
        // If the device is lost or taken, every candidate from here on would be blamed for it.
        let opened: Result<(), _> = self.ask(Request::Open, FailureKind::Run);
        opened.map_err(|it| Fault::Fatal(it.into_error().context("cannot open the device")))?;
        let excess: Option<String> =
            self.ask(Request::Load(candidate.clone()), FailureKind::Run)?;
        excess.map_or(Ok(()), |excess| Err(Fault::new(FailureKind::Invalid, excess)))
    }

    fn run(&mut self) -> Result<f64, Fault> {
        self.timer.ask(&Request::Run, FailureKind::Run, self.timeout)
    }

    fn verify(&mut self) -> Result<(), Fault> {
        self.ask(Request::Verify, FailureKind::Wrong)
    }

    fn ask<T: DeserializeOwned>(
        &mut self,
        request: Request,
        kind: FailureKind,
    ) -> Result<T, Fault> {
        self.timer.ask(&request, kind, long(self.timeout))
    }
}
