//! `heddle db`: looks at stored results, moves them, and clears out the stale.

mod clean;
mod print;
pub mod summary;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use heddle_tune::{Database, Entry, Key};

use crate::formats::{self, Format};
use summary::count;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    location: Location,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List what has been tuned, a line for each key
    List {
        #[command(flatten)]
        selection: Selection,
        /// Print one JSON object for each key, a line each
        #[arg(long)]
        json: bool,
    },
    /// Show each key in full, with its best trials and its failures
    Show {
        #[command(flatten)]
        selection: Selection,
        /// How many of the fastest trials to show
        #[arg(long, value_name = "N", default_value_t = 10)]
        top: usize,
    },
    /// Write results as JSON, CSV or T4
    Export {
        #[command(flatten)]
        selection: Selection,
        /// [default: csv if the output's name ends in .csv or .csv.gz, else json]
        #[arg(long)]
        format: Option<Format>,
        /// Gzipped if its name ends in .gz [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Add results from Heddle's JSON or CSV, T4, Kernel Tuner caches or recorded spaces
    Import {
        /// They may be gzipped
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Store them under this kernel [default: as the file says, or else its name]
        #[arg(long, value_name = "NAME")]
        as_kernel: Option<String>,
        /// Store them under this device [default: as the file says]
        #[arg(long, value_name = "NAME")]
        as_device: Option<String>,
    },
    /// Add the results of other databases, such as those of a job array's shards
    Merge {
        /// They are only read
        #[arg(required = true)]
        databases: Vec<PathBuf>,
    },
    /// Remove the results of kernel versions and drivers that have been replaced
    Clean(clean::Arguments),
}

#[derive(Args)]
pub struct Location {
    /// The database [default: HEDDLE_TUNE_DB, or heddle/tuning.db in your data folder]
    #[arg(long, global = true, value_name = "FILE")]
    db: Option<PathBuf>,
}

impl Location {
    pub fn path(&self) -> Result<PathBuf> {
        let path = self.db.clone().or_else(Database::default_path);
        path.context("there is no data folder to keep results in: give --db FILE")
    }

    /// A user who has not tuned yet has none. But a file that was named must exist.
    pub fn entries(&self, selection: &Selection) -> Result<Vec<Entry>> {
        let path = self.path()?;
        if self.db.is_none() && !path.exists() {
            return Ok(Vec::new());
        }
        formats::stored(&Database::open_read_only(path)?, |key| selection.has(key))
    }
}

#[derive(Args, Default, PartialEq)]
pub struct Selection {
    /// Only this kernel
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Only this device
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Only the key that has this id in `heddle db list`
    #[arg(long, value_name = "ID")]
    key: Option<String>,
}

impl Selection {
    pub fn has(&self, key: &Key) -> bool {
        self.kernel.as_ref().is_none_or(|kernel| *kernel == key.kernel)
            && self.device.as_ref().is_none_or(|device| *device == key.device)
            && self.key.as_ref().is_none_or(|id| *id == summary::id(key))
    }

    /// What to say when it selects nothing in a file.
    pub fn nothing_in(&self, path: &Path) -> String {
        let matching = if *self == Self::default() { "" } else { " that match" };
        format!("{} has no results{matching}", path.display())
    }
}

pub fn run(out: &mut impl Write, Arguments { location, action }: Arguments) -> Result<()> {
    let path = location.path()?;
    let some = |selection: &Selection| {
        let entries = location.entries(selection)?;
        ensure!(!entries.is_empty(), selection.nothing_in(&path));
        Ok(entries)
    };
    match action {
        Action::List { selection, json } => match &location.entries(&selection)?[..] {
            entries if json => print::json_lines(out, entries)?,
            [] => writeln!(out, "{}", selection.nothing_in(&path))?,
            entries => print::list(out, entries)?,
        },
        Action::Show { selection, top } => print::show(out, &some(&selection)?, top)?,
        Action::Export { selection, format, output } => {
            let name = output.as_ref().map(|it| it.to_string_lossy().to_lowercase());
            let is_csv = name.is_some_and(|name| name.trim_end_matches(".gz").ends_with(".csv"));
            let format = format.unwrap_or(if is_csv { Format::Csv } else { Format::Json });
            let bytes = formats::encode(&some(&selection)?, format)?;
            match output {
                Some(output) => formats::save(&output, &bytes)?,
                None => out.write_all(&bytes)?,
            }
        }
        Action::Import { files, as_kernel, as_device } => add(out, &path, &files, |file| {
            let mut entries = formats::entries(file)?;
            for Entry { key, .. } in &mut entries {
                key.kernel = as_kernel.as_ref().unwrap_or(&key.kernel).clone();
                key.device = as_device.as_ref().unwrap_or(&key.device).clone();
            }
            Ok(entries)
        })?,
        Action::Merge { databases } => add(out, &path, &databases, |file| {
            formats::stored(&Database::open_read_only(file)?, |_| true)
        })?,
        Action::Clean(arguments) => clean::run(out, &location, arguments)?,
    }
    Ok(())
}

/// It reads every file first, so that a bad one changes nothing.
fn add(
    out: &mut impl Write,
    path: &Path,
    files: &[PathBuf],
    read: impl Fn(&Path) -> Result<Vec<Entry>>,
) -> Result<()> {
    let mut entries = Vec::new();
    for file in files {
        entries.extend(read(file)?);
    }
    let added = Database::open(path)?.merge(&entries)?;
    let known = entries.iter().map(|entry| entry.trials.len()).sum::<usize>() - added;
    let (added, path) = (count(added, "trial"), path.display());
    Ok(writeln!(out, "Added {added} to {path}; it already had {known} of those read.")?)
}
