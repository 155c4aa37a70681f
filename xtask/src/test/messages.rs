//! Each mistake gets one message from rustc, on the user's line. `HEDDLE_BLESS=1` renews the text.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Tester;
use crate::cargo::{Kind, Target};
use crate::shell;

impl Tester {
    pub(super) fn messages(&mut self) -> Result<()> {
        let library = self.built.find(&Target::new("heddle", Kind::Library, "heddle"))?;
        let mut differing = Vec::new();
        for entry in fs::read_dir(shell::root().join("crates/heddle/tests/compile_fail"))? {
            let program = entry?.path();
            if program.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let (said, stored) = (errors(&program, library)?, program.with_extension("txt"));
            if env::var_os("HEDDLE_BLESS").is_some() {
                fs::write(&stored, &said)?;
            }
            if !said.is_empty() && fs::read_to_string(&stored)? == said {
                self.counts.passed += 1;
            } else {
                println!("{} should hold what rustc says:\n{said}", stored.display());
                differing.push(stored);
            }
        }
        self.counts.failed += differing.len();
        ensure!(differing.is_empty(), "{differing:?}");
        Ok(())
    }
}

/// Each error's place, text and advice. Lists of candidates are left out, as they follow the
/// library's every change.
fn errors(program: &Path, library: &Path) -> Result<String> {
    let scratch = tempfile::tempdir()?;
    let mut rustc = shell::command(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--emit=metadata", "--error-format=json"]);
    rustc.arg(format!("--extern=heddle={}", library.display()));
    rustc.arg(format!("-Ldependency={}", shell::target().join("debug/deps").display()));
    let output = rustc.arg("--out-dir").arg(scratch.path()).arg(program).output()?;

    let mut text = String::new();
    for error in serde_json::Deserializer::from_slice(&output.stderr).into_iter::<Value>() {
        let error = error.context("rustc printed no JSON")?;
        let place = list(&error["spans"]).iter().find(|span| span["is_primary"] == true);
        let Some(place) = place.filter(|_| error["level"] == "error") else { continue };
        let file = Path::new(words(&place["file_name"])).file_name().unwrap_or_default();
        let (line, column) = (&place["line_start"], &place["column_start"]);
        writeln!(text, "{}:{line}:{column}: {}", file.display(), words(&error["message"]))?;
        writeln!(text, "  | {}", words(&place["text"][0]["text"]).trim())?;
        let notes = list(&error["children"]).iter().filter(|note| note["level"] == "note");
        let notes = notes.filter(|note| list(&note["spans"]).is_empty());
        for advice in [&place["label"]].into_iter().chain(notes.map(|note| &note["message"])) {
            if let [advice] = words(advice).lines().collect::<Vec<_>>()[..] {
                writeln!(text, "  = {advice}")?;
            }
        }
    }
    // rustc spells out a type's path if another crate in the build has a type of its name.
    Ok(text.replace("heddle::", ""))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
