//! Entries, for the terminal.

use std::io::{Result, Write};

use heddle_tune::{Entry, Trial};
use serde_json::json;

use super::summary::{self, best, seconds, shortened};
use crate::formats;
use crate::units::quantity;

pub fn list(out: &mut impl Write, entries: &[Entry]) -> Result<()> {
    let header = ["key", "kernel", "version", "device", "variant", "sizes", "trials", "best"];
    let mut rows = vec![header.into_iter().chain(["updated"]).map(String::from).collect()];
    for entry @ Entry { key, .. } in entries {
        let best = best(entry).and_then(seconds).map_or("none".into(), |it| quantity(it, "s"));
        rows.push(vec![
            summary::id(key),
            key.kernel.clone(),
            shortened(&key.version, 10),
            key.device.clone(),
            shortened(&key.variant, 30),
            summary::sizes(key),
            entry.trials.len().to_string(),
            best,
            summary::updated(entry),
        ]);
    }
    table(out, "", &rows)
}

pub fn json_lines(out: &mut impl Write, entries: &[Entry]) -> Result<()> {
    for entry @ Entry { key, .. } in entries {
        let best = best(entry);
        let object = json!({
            "id": summary::id(key),
            "kernel": key.kernel,
            "version": key.version,
            "device": key.device,
            "driver": key.driver,
            "variant": key.variant,
            "sizes": key.sizes,
            "trials": entry.trials.len(),
            "finished": !entry.ranking.is_empty(),
            "best_seconds": best.and_then(seconds),
            "best_config": best.map(|trial| formats::config_json(&trial.config)),
        });
        writeln!(out, "{object}")?;
    }
    Ok(())
}

pub fn show(out: &mut impl Write, entries: &[Entry], top: usize) -> Result<()> {
    for (nth, entry) in entries.iter().enumerate() {
        let gap = if nth == 0 { "" } else { "\n" };
        writeln!(out, "{gap}{}", printable(&summary::title(&entry.key)))?;
        let facts = summary::facts(entry).into_iter().map(|(name, it)| vec![name.into(), it]);
        table(out, "  ", &facts.collect::<Vec<_>>())?;
        let fastest: Vec<&Trial> = summary::fastest(entry).into_iter().take(top).collect();
        for (heading, rows) in [
            ("Ranking", summary::rows(&entry.ranking.iter().collect::<Vec<_>>())),
            ("Fastest trials", summary::rows(&fastest)),
            ("Failures", summary::failures(entry)),
        ] {
            if rows.len() > 1 {
                writeln!(out, "\n  {heading}")?;
                table(out, "    ", &rows)?;
            }
        }
    }
    Ok(())
}

pub fn table(out: &mut impl Write, indent: &str, rows: &[Vec<String>]) -> Result<()> {
    let mut lines = vec![indent.to_string(); rows.len()];
    for column in 0..rows.first().map_or(0, Vec::len) {
        let cells: Vec<_> = rows.iter().map(|row| printable(&row[column])).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0).min(200);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &format!("{cell:width$}  ");
        }
    }
    lines.iter().try_for_each(|line| writeln!(out, "{}", line.trim_end()))
}

/// Names come from files, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
