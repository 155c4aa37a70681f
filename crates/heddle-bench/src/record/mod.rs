//! Keeps results in the manual, whose tables are the only store of them.

mod chart;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::report::Row;

fn file(extension: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/performance").with_extension(extension)
}

pub fn keep(case: &str, device: &str, rows: &[Row]) -> Result<()> {
    let mut page = fs::read_to_string(file("md")).context("cannot read docs/performance.md")?;
    for row in rows {
        page = with_line(&page, device, &line(case, row))
            .with_context(|| format!("docs/performance.md has no table under \"## `{device}`\""))?;
    }
    fs::write(file("svg"), chart::draw(&page))?;
    Ok(fs::write(file("md"), page)?)
}

fn line(case: &str, Row { suffix, peer, figures, unit, target }: &Row) -> String {
    let ratio = figures.theirs / figures.ours;
    let digits = if ratio < 10.0 { 2 } else { 0 };
    let shown = match target {
        Some(target) if ratio < *target => format!("**{ratio:.digits$}**"),
        _ => format!("{ratio:.digits$}"),
    };
    let [ours, theirs] = [figures.ours, figures.theirs].map(|figure| unit.show(figure));
    let spread = figures.spread.map(|it| format!("{:.0}%", 100.0 * it)).unwrap_or_default();
    let aim = target.map(|it| it.to_string()).unwrap_or_default();
    format!("| `{case}{suffix}` | {peer} | {ours} | {theirs} | {shown} | {spread} | {aim} |")
}

/// The line takes the place of its case's in the device's table, or else goes last.
fn with_line(page: &str, device: &str, new: &str) -> Option<String> {
    let mut lines: Vec<&str> = page.lines().collect();
    let heading = lines.iter().position(|line| line.starts_with(&format!("## `{device}`")))?;
    let start = (heading..lines.len()).find(|&at| lines[at].starts_with('|'))?;
    let end = start + lines[start..].iter().take_while(|line| line.starts_with('|')).count();
    match (start..end).find(|&at| cells(lines[at])[0] == cells(new)[0]) {
        Some(at) => lines[at] = new,
        None => lines.insert(end, new),
    }
    Some(lines.join("\n") + "\n")
}

fn cells(line: &str) -> Vec<&str> {
    line.split('|').skip(1).map(|cell| cell.trim_matches([' ', '`', '*'])).collect()
}

#[test]
fn a_result_replaces_its_own_line_alone() {
    let page = "## `cuda`\n| `a` | 1 |\n\n## `cpu`\nTwo cores.\n| `a` | 2 |\n\nNotes.\n";
    assert_eq!(with_line(page, "cpu", "| `a` | 3 |").unwrap(), page.replace('2', "3"));
    let added = with_line(page, "cuda", "| `b` | 3 |").unwrap();
    assert_eq!(added, page.replace("1 |", "1 |\n| `b` | 3 |"));
    assert_eq!(with_line(page, "hip", "| `a` | 3 |"), None);
}

#[test]
fn the_chart_shows_the_tables() {
    let [page, chart] = ["md", "svg"].map(|extension| fs::read_to_string(file(extension)).unwrap());
    assert!(chart == chart::draw(&page), "run `cargo xtask bench --record` for any case");
}
