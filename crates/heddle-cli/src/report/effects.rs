//! Each parameter's effect: the spread of times at each of its values.

use std::collections::HashMap;

use heddle_tune::{Trial, Value};

use super::html::{escape, note};
use super::plot::{Axis, svg, text};
use crate::db::summary::{seconds, shortened};
use crate::units::quantity;

/// Neighbouring values of a parameter that has more share a row.
const MAX_ROWS: usize = 16;
const MAX_CHARTS: usize = 40;
const WIDTH: f64 = 470.0;
const LEFT: f64 = 105.0;
const RIGHT: f64 = 360.0;
const ROW: f64 = 19.0;

struct Row {
    label: String,
    /// In order, of the trials that worked.
    times: Vec<f64>,
    failed: usize,
}

pub fn charts(trials: &[&Trial]) -> String {
    let mut names = Vec::new();
    let mut groups: HashMap<&str, HashMap<&Value, Vec<Option<f64>>>> = HashMap::new();
    for trial in trials {
        for (name, value) in trial.config.iter() {
            let values = groups.entry(name).or_insert_with(|| {
                names.push(name);
                HashMap::new()
            });
            values.entry(value).or_default().push(seconds(trial));
        }
    }
    let (fixed, varied): (Vec<_>, Vec<_>) = names.into_iter().partition(|it| groups[it].len() == 1);
    if varied.is_empty() || trials.iter().all(|trial| seconds(trial).is_none()) {
        return note("There are too few trials to compare any parameter's values.");
    }
    let mut effects: Vec<_> = (varied.into_iter().map(|name| (name, rows(&groups[name]))))
        .map(|(name, rows)| (share(&rows), name, rows))
        .collect();
    effects.sort_by(|a, b| b.0.unwrap_or(-1.0).total_cmp(&a.0.unwrap_or(-1.0)));

    let axis = Axis::fitting("time", "s", trials.iter().copied().filter_map(seconds));
    let mut html = note(
        "For each value: the fastest trial (dot), the middle half (bar), the median (tick) and the \
         slowest. A share is how much of the variance of log time the parameter explains alone. \
         A search favours good values, so it holds for these trials, not for the whole space.",
    );
    html += "<div class=effects>\n";
    for (share, name, rows) in effects.iter().take(MAX_CHARTS) {
        let share = share.map_or("too few trials for a share".into(), |share| {
            format!("share {:.0}%", 100.0 * share)
        });
        let (chart, name) = (chart(name, rows, &axis), escape(name));
        html +=
            &format!("<figure><figcaption><b>{name}</b> {share}</figcaption>{chart}</figure>\n");
    }
    html += "</div>\n";
    if effects.len() > MAX_CHARTS {
        html += &note(&format!("{} with less effect are left out.", effects.len() - MAX_CHARTS));
    }
    if !fixed.is_empty() {
        html += &note(&format!("Tried with one value only: {}.", fixed.join(", ")));
    }
    html
}

fn rows(groups: &HashMap<&Value, Vec<Option<f64>>>) -> Vec<Row> {
    let mut values: Vec<_> = groups.keys().copied().collect();
    let number = |value: &Value| value.as_float().unwrap_or(f64::INFINITY);
    values.sort_by_cached_key(|value| format!("{value:?}"));
    values.sort_by(|a, b| number(a).total_cmp(&number(b)));
    let row = |values: &[&Value]| {
        let outcomes: Vec<_> = values.iter().flat_map(|value| &groups[value]).collect();
        let mut times: Vec<f64> = outcomes.iter().filter_map(|time| **time).collect();
        times.sort_by(f64::total_cmp);
        let label = match values {
            [first, .., last] => format!("{first} to {last}"),
            _ => values[0].to_string(),
        };
        Row { label, failed: outcomes.len() - times.len(), times }
    };
    values.chunks(values.len().div_ceil(MAX_ROWS)).map(row).collect()
}

/// Epsilon squared, which discounts what so many rows would explain by chance.
fn share(rows: &[Row]) -> Option<f64> {
    let squares = |times: &[f64]| {
        let logs = || times.iter().map(|time| time.max(f64::MIN_POSITIVE).ln());
        let mean = logs().sum::<f64>() / times.len() as f64;
        logs().map(|log| (log - mean).powi(2)).sum::<f64>()
    };
    let all: Vec<f64> = rows.iter().flat_map(|row| &row.times).copied().collect();
    let freedom = all.len() - rows.iter().filter(|row| !row.times.is_empty()).count();
    if freedom < 3 {
        return None;
    }
    let within = rows.iter().map(|row| squares(&row.times)).sum::<f64>() / freedom as f64;
    let total = squares(&all) / (all.len() - 1) as f64;
    Some(if total > 1e-12 { (1.0 - within / total).max(0.0) } else { 0.0 })
}

fn chart(name: &str, rows: &[Row], axis: &Axis) -> String {
    let (mut body, bottom) = (String::new(), ROW * (rows.len() + 1) as f64);
    for (value, label) in axis.ticks(4.0) {
        let x = axis.place(value, LEFT, RIGHT);
        body += &format!("<path class=grid d='M{x:.0} {ROW}V{bottom}' />");
        body += &text("middle", (x, bottom + 14.0), &label);
    }
    let columns = |y, trials: &str, failed: &str| {
        text("end", (RIGHT + 50.0, y), trials) + &text("end", (WIDTH - 8.0, y), failed)
    };
    body += &columns(13.0, "tried", "failed");
    for (nth, Row { label, times, failed }) in rows.iter().enumerate() {
        let (y, mut tip) = (ROW * (nth as f64 + 1.5), format!("{name}={label}"));
        body += "<g>";
        body += &text("end", (LEFT - 6.0, y + 4.0), &shortened(label, 12));
        let failures = if *failed > 0 { failed.to_string() } else { String::new() };
        body += &columns(y + 4.0, &(times.len() + failed).to_string(), &failures);
        if !times.is_empty() {
            let quartiles = [0, 1, 2, 3, 4].map(|nth| times[((times.len() - 1) * nth + 1) / 4]);
            let [fastest, low, median, high, slowest] =
                quartiles.map(|time| axis.place(time, LEFT, RIGHT).round());
            body += &format!(
                "<path class=frame d='M{fastest} {y}H{slowest}' />\
                 <path class=bar d='M{low} {y}H{high}' />\
                 <path class=median d='M{median} {y}m0-6v12' /><circle cx={fastest} cy={y} r=4 />"
            );
            let [fastest, _, median, ..] = quartiles.map(|time| quantity(time, "s"));
            tip += &format!(": fastest {fastest}, median {median}");
        }
        body += &format!("<title>{}</title></g>\n", escape(&tip));
    }
    svg((WIDTH, bottom + ROW), &format!("times by {name}"), &body)
}
