//! Compiled code, kept between runs.
//!
//! An entry is one file: [`MAGIC`], a checksum of the rest, the whole key, and the code. As the
//! key is compared in full, the hash in the file's name need not be strong. The cache only saves
//! time, so an entry that cannot be read or written is simply built again.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use tempfile::{NamedTempFile, TempDir};

use crate::{Error, ErrorKind, Result};

/// Names the format and its version.
const MAGIC: &[u8] = b"heddle-cache-1\n";
const EXTENSION: &str = "kernel";
/// Starts the name of what is still being written.
const PARTIAL: &str = ".heddle-partial-";
/// After this long, its process must have been killed.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
/// Past this size the oldest entries go.
const MAX_BYTES: u64 = 1 << 30;

/// The code stored under `key`, or else what `build` gives, which is stored.
///
/// The key is all that the code depends on: source, options, chip and compiler version.
pub fn get_or_build(key: &[&str], build: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    match folder() {
        Some(folder) => get_or_build_in(&folder, key, build),
        None => build(),
    }
}

/// Where entries are kept: `HEDDLE_CACHE`, or the user's cache folder. `None` if that is `off`.
pub fn folder() -> Option<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(chosen) = set("HEDDLE_CACHE") {
        return (chosen != Path::new("off")).then_some(chosen);
    }
    let base = if cfg!(windows) {
        set("LOCALAPPDATA")?
    } else if cfg!(target_os = "macos") {
        set("HOME")?.join("Library/Caches")
    } else {
        set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")))?
    };
    Some(base.join("heddle"))
}

/// Whether C or C++ source may include more than its compiler's own headers. The cache would not
/// see an edit to such a file, so the source must be compiled each time.
pub fn includes_own_files(source: &str) -> bool {
    let directives =
        source.lines().filter_map(|line| line.split_once('#')?.1.split_once("include"));
    directives.map(|(_, file)| file.trim_start().strip_prefix('<')).any(|name| {
        name.is_none_or(|name| name.starts_with(['/', '\\', '.']) || name.contains(':'))
    })
}

/// Gives `work` a private folder, removed on drop, in which to compile or from which to load a
/// library. The cache is tried first, as the system's temporary folder may forbid running code.
pub fn in_scratch<T>(work: impl Fn(TempDir) -> Result<T>) -> Result<T> {
    let in_cache = |folder: PathBuf| {
        fs::create_dir_all(&folder).ok()?;
        work(TempDir::with_prefix_in(PARTIAL, folder).ok()?).ok()
    };
    if let Some(made) = folder().and_then(in_cache) {
        return Ok(made);
    }
    work(TempDir::with_prefix(PARTIAL).map_err(|error| {
        Error::new(ErrorKind::Device, format!("cannot make a folder to compile in: {error}"))
    })?)
}

fn get_or_build_in(
    folder: &Path,
    parts: &[&str],
    build: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let mut key = (parts.len() as u64).to_le_bytes().to_vec();
    for part in parts {
        key.extend((part.len() as u64).to_le_bytes());
        key.extend(part.as_bytes());
    }
    let path = folder.join(format!("{:016x}.{EXTENSION}", checksum(&key)));
    if let Some(code) = load(&path, &key) {
        tracing::debug!(path = %path.display(), "found compiled code");
        return Ok(code);
    }
    let code = build()?;
    if let Err(error) = store(folder, &path, &[key.as_slice(), &code].concat()) {
        tracing::warn!(path = %path.display(), %error, "cannot keep compiled code");
    }
    static PRUNED: Once = Once::new();
    PRUNED.call_once(|| prune(folder, MAX_BYTES));
    Ok(code)
}

fn checksum(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

fn load(path: &Path, key: &[u8]) -> Option<Vec<u8>> {
    let entry = fs::read(path).ok()?;
    let (sum, body) = entry.strip_prefix(MAGIC)?.split_first_chunk()?;
    let code = body.strip_prefix(key)?;
    (u64::from_le_bytes(*sum) == checksum(body)).then(|| code.to_vec())
}

fn store(folder: &Path, path: &Path, body: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::with_prefix_in(PARTIAL, folder)?;
    file.write_all(&[MAGIC, &checksum(body).to_le_bytes(), body].concat())?;
    file.persist(path)?;
    Ok(())
}

/// Keeps the newest entries that fit in `max_bytes`, and nothing that a killed process has left.
/// Other files are left alone.
fn prune(folder: &Path, max_bytes: u64) {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let (name, metadata) = entry.and_then(|it| Ok((it.file_name(), it.metadata()?))).ok()?;
        Some((metadata.modified().ok()?, metadata.len(), name.into_string().ok()?))
    };
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().filter_map(describe).collect();
    files.sort();
    let mut total = 0;
    for (modified, bytes, name) in files.iter().rev() {
        let goes = if is_entry(name) {
            total += bytes;
            total > max_bytes
        } else {
            name.starts_with(PARTIAL) && modified.elapsed().is_ok_and(|age| age > ABANDONED)
        };
        if goes {
            let path = folder.join(name);
            // Another process may have been first.
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
        }
    }
}

fn is_entry(name: &str) -> bool {
    name.split_once('.').is_some_and(|(stem, extension)| {
        extension == EXTENSION && stem.len() == 16 && stem.bytes().all(|it| it.is_ascii_hexdigit())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the code had to be built.
    fn builds(folder: &Path, key: &[&str]) -> bool {
        let mut built = false;
        let code = get_or_build_in(folder, key, || {
            built = true;
            Ok(key.join("+").into_bytes())
        });
        assert_eq!(code.unwrap(), key.join("+").as_bytes());
        built
    }

    fn files(folder: &Path) -> Vec<PathBuf> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[test]
    fn misses_only_when_the_key_changes() {
        let folder = TempDir::new().unwrap();
        let keys: [&[&str]; 5] = [
            &["source", "sm_90", "13.0"],
            &["source edited", "sm_90", "13.0"],
            &["source", "sm_80", "13.0"],
            &["source", "sm_90", "13.1"],
            &["sources", "m_90", "13.0"],
        ];
        assert!(keys.iter().all(|key| builds(folder.path(), key)));
        assert!(!keys.iter().any(|key| builds(folder.path(), key)));
    }

    #[test]
    fn only_the_compilers_headers_may_be_cached() {
        assert!(!includes_own_files(
            "// includes nothing\n#include <cuda_fp16.h>\n# include<math.h>"
        ));
        for file in ["\"mine.h\"", "</home/me/mine.h>", "<../mine.h>", "<C:/mine.h>", "MACRO"] {
            assert!(
                includes_own_files(&format!("#include <math.h>\n  #  include {file}")),
                "{file}"
            );
        }
    }

    #[test]
    fn any_damage_is_rebuilt() {
        let folder = TempDir::new().unwrap();
        builds(folder.path(), &["k"]);
        let [path] = &files(folder.path())[..] else { panic!("expected one entry") };
        let whole = fs::read(path).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 1;
            for damaged in [&flipped[..], &whole[..place]] {
                fs::write(path, damaged).unwrap();
                assert!(builds(folder.path(), &["k"]));
                assert!(!builds(folder.path(), &["k"]));
            }
        }
    }

    #[test]
    fn a_folder_that_cannot_be_made_only_costs_time() {
        let file = NamedTempFile::new().unwrap();
        assert!(builds(&file.path().join("cache"), &["k"]));
        assert!(builds(&file.path().join("cache"), &["k"]));
    }

    #[test]
    fn pruning_removes_only_entries() {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("notes.kernel"), [0; 1000]).unwrap();
        for key in ["a", "b", "c"] {
            builds(folder.path(), &[key]);
        }
        prune(folder.path(), 100);
        assert_eq!(files(folder.path()).len(), 3);
        assert!(folder.path().join("notes.kernel").exists());
    }

    #[test]
    fn pruning_removes_what_was_abandoned() {
        let folder = TempDir::new().unwrap();
        let [old, new] = ["old", "new"].map(|it| folder.path().join(format!("{PARTIAL}{it}")));
        let long_ago = std::time::SystemTime::now() - 2 * ABANDONED;
        fs::File::create(old).unwrap().set_modified(long_ago).unwrap();
        fs::create_dir(&new).unwrap();
        prune(folder.path(), MAX_BYTES);
        assert_eq!(files(folder.path()), [new]);
    }
}
