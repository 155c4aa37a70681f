//! The best configuration's place under the device's limits.

use heddle_tune::{Entry, Work};

use super::html::{figure, note};
use super::plot::{Axis, Plot};
use crate::db::summary;
use crate::units::quantity;

pub fn chart(entry: &Entry, best: f64) -> String {
    let Work { operations, bytes, peak_operations, peak_bytes, .. } = entry.work;
    let figures = [operations, bytes, peak_operations, peak_bytes];
    let figures = figures.map(|figure| figure.filter(|figure| *figure > 0.0));
    let flags = ["--operations", "--bytes", "--peak-operations", "--peak-bytes"];
    let missing = flags.into_iter().zip(figures).filter(|(_, figure)| figure.is_none());
    let missing = missing.map(|(flag, _)| flag).collect::<Vec<_>>().join(", ");
    let [operations, bytes, peak_operations, peak_bytes] = figures;
    if best <= 0.0 {
        return note("The best time is not positive, so it has no place on the roofline.");
    }

    let rate = |work: Option<f64>, peak: Option<f64>, unit| {
        let rate = work? / best;
        let share =
            peak.map(|it| format!(" ({:.1}% of {})", 100.0 * rate / it, quantity(it, unit)));
        Some(quantity(rate, unit) + &share.unwrap_or_default())
    };
    let rates = [rate(operations, peak_operations, "OP/s"), rate(bytes, peak_bytes, "B/s")];
    let rates = rates.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let reach = if rates.is_empty() { rates } else { format!("The best reaches {rates}. ") };
    let [Some(operations), Some(bytes), Some(peak_operations), Some(peak_bytes)] = figures else {
        return note(&format!("{reach}Its place on the roofline is unknown: give {missing}."));
    };

    let (intensity, ridge) = (operations / bytes, peak_operations / peak_bytes);
    let roof = |intensity: f64| (intensity * peak_bytes).min(peak_operations);
    let room = [intensity.min(ridge) / 8.0, intensity.max(ridge) * 8.0];
    let x = Axis::fitting("operations per byte", "", room);
    let [left, right] = x.ends();
    let times = summary::fastest(entry).into_iter().filter_map(summary::seconds);
    let rates: Vec<_> = times.filter(|time| *time > 0.0).map(|time| operations / time).collect();
    let heights = [roof(left), peak_operations * 1.5, operations / best];
    let y = Axis::fitting("operations per second", "OP/s", rates.iter().copied().chain(heights));
    let mut plot = Plot::new(x, y);
    plot.line([left, ridge, right].map(|intensity| (intensity, roof(intensity))));
    plot.dots("worked", rates.into_iter().map(|rate| (intensity, rate)));
    plot.mark((intensity, operations / best), reach.trim_end());

    let share = 100.0 * operations / best / roof(intensity);
    let bound = if intensity < ridge { "memory" } else { "arithmetic" };
    let mut caption = format!(
        "{reach}At {} operations per byte the limit is {bound}, and it is at {share:.1}% of that.",
        quantity(intensity, "")
    );
    if share > 100.0 {
        caption += " It is above the roof: the data fits a cache, or one of the figures is wrong.";
    }
    figure(&plot.finish(), &caption)
}
