//! Convergence, and the Pareto front.

use heddle_tune::{Entry, Metric, Trial, pareto_front};

use super::html::{figure, note, table};
use super::plot::{Axis, Plot, Point};
use crate::db::summary::{self, count, seconds};
use crate::units::{METRICS, quantity};

const MAX_MARKS: usize = 200;
const MAX_ROWS: usize = 20;

pub fn convergence(trials: &[Trial]) -> String {
    let numbered = || (1..).map(f64::from).zip(trials);
    let timed: Vec<_> = numbered().filter_map(|(x, it)| Some(((x, seconds(it)?), it))).collect();
    let mut gains: Vec<(Point, &Trial)> = Vec::new();
    for &(point, trial) in &timed {
        if gains.last().is_none_or(|(last, _)| point.1 < last.1) {
            gains.push((point, trial));
        }
    }
    let Some(&((best_at, best), _)) = gains.last() else {
        return note("It has a ranking, but no trials that worked.");
    };

    let y = Axis::fitting("time", "s", timed.iter().map(|(point, _)| point.1));
    let [_, top] = y.ends();
    let mut plot = Plot::new(Axis::counting("trial", trials.len()), y);
    plot.dots("worked", timed.iter().map(|(point, _)| *point));
    plot.dots("failed", numbered().filter(|(_, it)| seconds(it).is_none()).map(|(x, _)| (x, top)));
    let end = (trials.len() as f64, best);
    plot.stairs(&gains.iter().map(|(point, _)| *point).chain([end]).collect::<Vec<_>>());
    for (point, trial) in gains.iter().rev().take(MAX_MARKS) {
        plot.mark(*point, &format!("{}: {}", quantity(point.1, "s"), trial.config));
    }

    let mut caption = format!("The fastest came at trial {best_at} of {}", trials.len());
    if let Some(((near_at, _), _)) =
        gains.iter().find(|it| it.0.1 <= best * 1.05 && it.0.0 < best_at)
    {
        caption += &format!(", and one within 5% of it at trial {near_at}");
    }
    caption += ". The line is the best so far.";
    if timed.len() < trials.len() {
        caption += " Failures are red, along the top.";
    }
    figure(&plot.finish(), &caption)
}

pub fn pareto(entry: &Entry) -> String {
    let trials: Vec<Trial> = summary::fastest(entry).into_iter().cloned().collect();
    let (mut html, mut metrics) = (String::new(), vec![Metric::Time]);
    for &(metric, name, unit) in &METRICS[1..] {
        let point = |trial: &Trial| Some((seconds(trial)?, trial.measurement()?.get(metric)?));
        let points: Vec<_> = trials.iter().filter_map(point).collect();
        if points.is_empty() {
            continue;
        }
        let front = pareto_front(&trials, &[Metric::Time, metric]);
        let mut plot = Plot::new(
            Axis::fitting("time", "s", points.iter().map(|point| point.0)),
            Axis::fitting(name, unit, points.iter().map(|point| point.1)),
        );
        plot.dots("worked", points);
        plot.stairs(&front.iter().copied().filter_map(point).collect::<Vec<_>>());
        for trial in spread(&front, MAX_MARKS) {
            let Some((x, y)) = point(trial) else { continue };
            let (time, cost) = (quantity(x, "s"), quantity(y, unit));
            plot.mark((x, y), &format!("{time}, {cost}: {}", trial.config));
        }
        let size = count(front.len(), "configuration");
        let caption = format!("The front has {size}, which none beats in both time and {name}.");
        html += &figure(&plot.finish(), &caption);
        metrics.push(metric);
    }
    if html.is_empty() {
        return note("Neither energy nor memory was measured, so the front is the fastest alone.");
    }
    let front = pareto_front(&trials, &metrics);
    if front.len() > MAX_ROWS {
        html += &note(&format!("A sample of the {} that trade these off best:", front.len()));
    }
    html + &table(&summary::rows(&spread(&front, MAX_ROWS)))
}

/// Up to `most` of them, evenly spaced, with both ends.
fn spread<'t>(trials: &[&'t Trial], most: usize) -> Vec<&'t Trial> {
    if trials.len() <= most {
        return trials.into();
    }
    (0..most).map(|nth| trials[nth * (trials.len() - 1) / (most - 1)]).collect()
}
