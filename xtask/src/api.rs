//! `cargo xtask api`: lists what is public, as rustdoc and `heddle help` show it to a user.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Artifacts, Kind, Target};
use crate::{shell, wheels};

const CRATES: [&str; 4] = ["heddle", "heddle-ops", "heddle-driver", "heddle-tune"];
/// Other crates' items that these hand on, and those that the listing has under their own crate.
const FOREIGN: [&str; 5] = ["driver", "wgpu", "struct.f16", "struct.bf16", "trait.Pod"];

pub fn run() -> Result<()> {
    let built = cargo::build_everything()?;
    listings(&built)?.into_iter().try_for_each(|(path, text)| Ok(fs::write(path, text)?))
}

/// Fails if the listings in the checkout are not those of the code.
pub fn compare(built: &Artifacts) -> Result<()> {
    for (path, text) in listings(built)? {
        let stored = fs::read_to_string(&path).unwrap_or_default();
        let differs = stored.lines().zip(text.lines()).find(|(old, new)| old != new);
        let (old, new) = differs.unwrap_or_default();
        ensure!(
            stored == text,
            "the public API has changed. If nothing that was released breaks, run `cargo xtask api`\n\
             {}:\n- {old}\n+ {new}",
            path.display()
        );
    }
    Ok(())
}

fn listings(built: &Artifacts) -> Result<Vec<(PathBuf, String)>> {
    let file = |name: &str| shell::root().join("api").join(name).with_extension("txt");
    let program = built.find(&Target::new("heddle-cli", Kind::Program, "heddle"))?;
    let mut listings = vec![(file("command"), command(program, &[])?)];
    for package in CRATES {
        listings.push((file(package), library(built, package)?));
    }
    // It has no tests of its own, so only the wheels' build makes it.
    let wheels = cargo::build(&[&["build"], wheels::AS_TESTED].concat())?;
    listings.push((file("heddle-python"), library(&wheels, "heddle-python")?));
    Ok(listings)
}

/// A command's usage and options, and those of the commands under it.
fn command(program: &Path, words: &[&str]) -> Result<String> {
    let help = String::from_utf8(shell::command(program).args(words).arg("-h").output()?.stdout)?;
    let section = |title: &str| {
        let lines = help.lines().skip_while(|line| *line != title).skip(1);
        let names = lines.take_while(|line| !line.is_empty()).map(str::trim);
        names.filter_map(|line| line.split("  ").next()).collect::<Vec<_>>()
    };
    let usage = help.lines().find_map(|line| line.strip_prefix("Usage: "));
    let mut listing = format!("{}\n", usage.context("the help has no usage")?);
    let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
    for option in options.filter_map(|line| line.split("  ").next()) {
        listing += &format!("    {option}\n");
    }
    for name in section("Commands:").into_iter().filter(|name| *name != "help") {
        listing += &command(program, &[words, &[name]].concat())?;
    }
    Ok(listing)
}

/// Documents a crate that only hands on the one that was built, so that nothing is compiled again.
fn library(built: &Artifacts, package: &str) -> Result<String> {
    let (name, folder) = (package.replace('-', "_"), tempfile::tempdir()?);
    let library = built.find(&Target::new(package, Kind::Library, &name))?;
    let source = folder.path().join("api.rs");
    fs::write(&source, "#[doc(inline)] pub use listed::*;")?;
    let mut rustdoc = shell::command("rustdoc");
    rustdoc.arg(source).args(["--edition=2024", "--cap-lints=allow", "-o"]).arg(folder.path());
    rustdoc.arg(format!("--extern=listed={}", library.display()));
    shell::run(rustdoc.arg("-L").arg(shell::target().join("debug/deps")))?;
    module(&folder.path().join("api"), &name)
}

fn module(folder: &Path, path: &str) -> Result<String> {
    let mut files = fs::read_dir(folder)?.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    let mut listing = String::new();
    for file in files {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem.rsplit('.').next().unwrap_or_default();
        if FOREIGN.contains(&&*stem) || path.ends_with("::prelude") && stem != name {
            listing += &format!("\n{path}::{name}\n");
        } else if file.is_dir() {
            listing += &module(&file, &format!("{path}::{name}"))?;
        } else if stem != name {
            let lines = declarations(&fs::read_to_string(&file)?);
            // A page with none only points to another.
            if !lines.is_empty() {
                listing += &format!("\n{path}::{name}\n{lines}");
            }
        }
    }
    Ok(listing)
}

/// An item, its own methods, and the traits that it implements.
fn declarations(page: &str) -> String {
    let mut lines = String::new();
    for (index, section) in page.split("<h2 id=\"").enumerate() {
        let id = if index == 0 { "" } else { section.split('"').next().unwrap_or_default() };
        let pieces = |opening: &'static str, closing: &'static str| {
            section.split(opening).skip(1).filter_map(move |it| it.split(closing).next()).map(plain)
        };
        let headers = pieces("class=\"code-header\">", "</h");
        let is_impl = |line: &String| line.starts_with("impl") || line.starts_with("type ");
        let is_thread_safety = |it: &String| it.contains(" Send for") || it.contains(" Sync for");
        let found: Vec<_> = match id {
            "" => pieces("item-decl\">", "</pre>").collect(),
            "implementations" => headers.collect(),
            "trait-implementations" | "foreign-impls" | "implementors" => {
                headers.filter(is_impl).collect()
            }
            "synthetic-implementations" => headers.filter(is_thread_safety).collect(),
            _ => Vec::new(),
        };
        found.iter().for_each(|line| lines += &format!("    {line}\n"));
    }
    lines
}

/// HTML as one line of text.
fn plain(html: &str) -> String {
    let spaced = html.replace("<div", " <div").replace("</div>", " ");
    let pieces = spaced.split('<').map(|piece| piece.split_once('>').map_or(piece, |it| it.1));
    // Rustdoc folds a long declaration behind such a label.
    let text: String = pieces.filter(|piece| !piece.starts_with("Show ")).collect();
    let words = text.split_whitespace().filter(|word| *word != "ⓘ").collect::<Vec<_>>().join(" ");
    [("&lt;", "<"), ("&gt;", ">"), ("&#39;", "'"), ("&quot;", "\""), ("&amp;", "&")]
        .into_iter()
        .chain([("( ", "("), (", )", ")")])
        .fold(words, |text, (from, to)| text.replace(from, to))
}

#[test]
fn a_page_gives_its_signatures_and_no_prose() {
    let page = r#"<pre class="rust item-decl"><code>pub struct <a href="a">A</a>&lt;T&gt;;</code></pre>
        <p>Prose.</p><h2 id="implementations"><h4 class="code-header">pub fn f(
            &amp;self,
        )</h4><h2 id="blanket-implementations"><h3 class="code-header">impl Any for T</h3>"#;
    assert_eq!(declarations(page), "    pub struct A<T>;\n    pub fn f(&self)\n");
}
