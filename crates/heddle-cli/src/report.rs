//! `heddle report`: one HTML page that needs nothing else.

mod charts;
mod effects;
mod html;
mod plot;
mod roofline;

use std::cmp::Reverse;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use heddle_tune::{Entry, Trial, Work};

use crate::db::summary::{self, count, seconds};
use crate::db::{Location, Selection};
use crate::formats;
use crate::units::quantity;
use html::{escape, note, table};

/// More would make a page that a browser labours over.
const MAX_KEYS: usize = 50;
const TOP: usize = 10;

#[derive(clap::Args)]
pub struct Arguments {
    /// Results in any format that `heddle db import` takes [default: the database]
    #[arg(conflicts_with = "db")]
    file: Option<PathBuf>,
    #[command(flatten)]
    location: Location,
    #[command(flatten)]
    selection: Selection,
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "heddle-report.html")]
    output: PathBuf,
    /// For the roofline: the arithmetic operations of one run, such as 2e9
    #[arg(long, value_name = "N", value_parser = positive)]
    operations: Option<f64>,
    /// For the roofline: the bytes that one run must read and write
    #[arg(long, value_name = "N", value_parser = positive)]
    bytes: Option<f64>,
    /// For the roofline: the most operations that the device does in a second
    #[arg(long, value_name = "N", value_parser = positive)]
    peak_operations: Option<f64>,
    /// For the roofline: the most bytes that the device moves in a second
    #[arg(long, value_name = "N", value_parser = positive)]
    peak_bytes: Option<f64>,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or("it must be a positive number, such as 2e9")
}

pub fn run(out: &mut impl Write, arguments: Arguments) -> Result<()> {
    let Arguments { file, location, selection, output, .. } = arguments;
    let (mut entries, source) = match file {
        Some(file) => (formats::entries(&file)?, file),
        None => (location.entries(&selection)?, location.path()?),
    };
    entries.retain(|entry| selection.has(&entry.key));
    ensure!(!entries.is_empty(), selection.nothing_in(&source));
    let is_source =
        fs::canonicalize(&output).ok() == Some(fs::canonicalize(&source).unwrap_or(source));
    ensure!(!is_source, "{} holds the results, and will not be replaced", output.display());

    let mut given = Work::new();
    (given.operations, given.bytes) = (arguments.operations, arguments.bytes);
    (given.peak_operations, given.peak_bytes) = (arguments.peak_operations, arguments.peak_bytes);
    let problem =
        |it: &Entry| (it.key.kernel.clone(), it.key.variant.clone(), it.key.sizes.clone());
    ensure!(
        given.operations.or(given.bytes).is_none()
            || entries.iter().all(|entry| problem(entry) == problem(&entries[0])),
        "--operations and --bytes describe one problem, and several match: choose one with --key"
    );
    ensure!(
        given.peak_operations.or(given.peak_bytes).is_none()
            || entries.iter().all(|entry| entry.key.device == entries[0].key.device),
        "the peaks describe one device, and several match: choose one with --device"
    );
    entries.iter_mut().for_each(|entry| entry.work = given.or(entry.work));
    entries.sort_by_key(|entry| Reverse(entry.updated));

    formats::save(&output, page(&entries).as_bytes())?;
    Ok(writeln!(out, "Wrote {}, on {}.", output.display(), count(entries.len(), "key"))?)
}

fn page(entries: &[Entry]) -> String {
    let index = if entries.len() > 1 { index(entries) } else { String::new() };
    let sections: String = entries.iter().take(MAX_KEYS).map(section).collect();
    format!(
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content='width=device-width, initial-scale=1'>\n\
         <meta http-equiv=Content-Security-Policy \
         content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Heddle tuning report</title>\n<style>\n{}</style>\n\
         <h1>Heddle tuning report</h1>\n{index}{sections}</html>\n",
        include_str!("report/style.css")
    )
}

fn index(entries: &[Entry]) -> String {
    let mut html = "<table><tr><th>problem<th>version<th>trials<th>best<th>key\n".to_string();
    for (nth, entry) in entries.iter().enumerate() {
        let (id, title) = (summary::id(&entry.key), escape(&summary::title(&entry.key)));
        let link = if nth < MAX_KEYS { format!("<a href='#{id}'>{title}</a>") } else { title };
        let best = summary::best(entry).and_then(seconds);
        let best = best.map_or("none".into(), |seconds| quantity(seconds, "s"));
        let (version, trials) = (escape(&entry.key.version), entry.trials.len());
        html += &format!("<tr><td>{link}<td>{version}<td>{trials}<td>{best}<td>{id}\n");
    }
    html += "</table>\n";
    if entries.len() > MAX_KEYS {
        html += &note(&format!(
            "Only the latest {MAX_KEYS} are charted. Choose others with --kernel, --device or --key."
        ));
    }
    html
}

fn section(entry: &Entry) -> String {
    let (id, title) = (summary::id(&entry.key), escape(&summary::title(&entry.key)));
    let mut html = format!("<section id='{id}'>\n<h2>{title}</h2>\n<dl>");
    for (name, value) in summary::facts(entry) {
        html += &format!("<div><dt>{name}<dd>{}</div>", escape(&value));
    }
    html += "</dl>\n";
    let mut part = |heading: &str, body: String| html += &format!("<h3>{heading}</h3>\n{body}");

    let best = summary::best(entry).and_then(|trial| Some((trial, seconds(trial)?)));
    if let Some((trial, seconds)) = best {
        let (time, config) = (quantity(seconds, "s"), escape(&trial.config.to_string()));
        let heading = if entry.ranking.is_empty() { "Fastest" } else { "Winner" };
        part(heading, format!("<p class=best><b>{time}</b> <span>{config}</span></p>\n"));
        part("Convergence", charts::convergence(&entry.trials));
        part("Effect of each parameter", effects::charts(&summary::latest(entry)));
        part("Pareto front", charts::pareto(entry));
        part("Roofline", roofline::chart(entry, seconds));
    } else {
        part("No winner", note("No configuration worked, so there is nothing to chart."));
    }
    let fastest: Vec<&Trial> = summary::fastest(entry).into_iter().take(TOP).collect();
    for (heading, rows) in [
        ("Ranking of the finalists", summary::rows(&entry.ranking.iter().collect::<Vec<_>>())),
        ("Fastest trials", summary::rows(&fastest)),
        ("Failures", summary::failures(entry)),
    ] {
        if rows.len() > 1 {
            part(heading, table(&rows));
        }
    }
    html + "</section>\n"
}
