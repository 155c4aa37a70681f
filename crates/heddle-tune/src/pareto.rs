//! The trade-off between metrics.

use std::cmp::Ordering;

use crate::sort::sort;
use crate::{Metric, Trial};

/// The trials that no other beats in one of `metrics` without losing in another, in order of the
/// first metric. One that failed, or lacks a finite figure for a metric, is left out.
pub fn pareto_front<'t>(trials: &'t [Trial], metrics: &[Metric]) -> Vec<&'t Trial> {
    let figures = |trial: &'t Trial| {
        let measurement = trial.measurement()?;
        let figure = |&metric| measurement.get(metric).filter(|figure| figure.is_finite());
        Some((metrics.iter().map(figure).collect::<Option<Vec<f64>>>()?, trial))
    };
    let mut sorted: Vec<_> = trials.iter().filter_map(figures).collect();
    sort(&mut sorted, |(a, _), (b, _)| a.partial_cmp(b).unwrap_or(Ordering::Equal));

    // In this order, a trial can only be beaten by one before it.
    let beats = |a: &[f64], b: &[f64]| a != b && a.iter().zip(b).all(|(a, b)| a <= b);
    let mut front: Vec<(Vec<f64>, &Trial)> = Vec::new();
    for (figures, trial) in sorted {
        if !front.iter().rev().any(|(other, _)| beats(other, &figures)) {
            front.push((figures, trial));
        }
    }
    front.into_iter().map(|(_, trial)| trial).collect()
}
