//! The system's C compiler, behind the disk cache, and the loading of what it builds.

use std::env::consts::DLL_EXTENSION;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use heddle_runtime::{Error, ErrorKind, Result, disk_cache};

/// What is tried, in order, unless `CC` names a compiler.
const NAMES: [&str; 3] = ["cc", "clang", "gcc"];

/// The most of a compiler's complaints that an error quotes.
const MAX_QUOTED_LINES: usize = 40;

pub struct Compiler {
    /// The program, and any arguments that `CC` gives it.
    words: Vec<OsString>,
    /// All that it says of its version.
    version: String,
}

/// A loaded library, and one of its functions.
pub struct Loaded<F> {
    pub function: F,
    _library: libloading::Library,
    /// Windows cannot remove the file of a library while it is loaded.
    _folder: Option<Box<dyn Send + Sync>>,
}

impl<F: Copy> Loaded<F> {
    /// # Safety
    /// Loading this library is harmless, and its `entry` has the type `F`.
    pub unsafe fn new(code: &[u8], entry: &str) -> Result<Self> {
        let (library, folder) = disk_cache::in_scratch(|folder| {
            let path = folder.path().join("kernel").with_extension(DLL_EXTENSION);
            fs::write(&path, code).map_err(|error| failed("write", &path, &error))?;
            // SAFETY: the caller's promise.
            let library = unsafe { libloading::Library::new(&path) };
            Ok((library.map_err(|error| failed("load", &path, &error))?, folder))
        })?;
        // SAFETY: the caller's promise. The function is kept beside its library.
        let function = *unsafe { library.get::<F>(entry) }.map_err(|_| {
            Error::new(ErrorKind::Compile, format!("the source has no function `{entry}`"))
        })?;
        let folder = cfg!(windows).then(|| Box::new(folder) as _);
        Ok(Self { function, _library: library, _folder: folder })
    }
}

impl Compiler {
    pub fn find() -> Result<Self> {
        let install = match std::env::consts::OS {
            "macos" => "run `xcode-select --install`",
            "windows" => "install LLVM's clang (`winget install LLVM.LLVM`)",
            _ => "install GCC or Clang (`apt install gcc`, `dnf install gcc`)",
        };
        let unavailable = |problem: String| {
            let text =
                format!("`cpu` needs a C compiler, and {problem}: {install}, or name one in CC");
            Error::new(ErrorKind::Unavailable, text)
        };
        let Some(chosen) = std::env::var_os("CC").filter(|chosen| !chosen.is_empty()) else {
            let found = NAMES.into_iter().find_map(|name| Self::probe(vec![name.into()]));
            return found.ok_or_else(|| unavailable(format!("none of {} runs", NAMES.join(", "))));
        };
        let words = match chosen.to_str() {
            Some(text) if !Path::new(text).is_file() => {
                text.split_whitespace().map(Into::into).collect()
            }
            // It may be run from another folder.
            _ => vec![std::path::absolute(&chosen).map_or_else(|_| chosen.clone(), Into::into)],
        };
        Self::probe(words)
            .ok_or_else(|| unavailable(format!("CC={} does not run", chosen.display())))
    }

    fn probe(words: Vec<OsString>) -> Option<Self> {
        let output =
            Command::new(words.first()?).args(&words[1..]).arg("--version").output().ok()?;
        let version = String::from_utf8_lossy(&output.stdout).into_owned();
        output.status.success().then_some(Self { words, version })
    }

    pub fn name(&self) -> &str {
        self.version.lines().next().unwrap_or("an unnamed compiler")
    }

    /// With the arguments that `CC` gives it.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    pub fn is_gcc(&self) -> bool {
        self.version.contains("Free Software Foundation")
    }

    /// Builds a shared library, unless the cache has it.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Vec<u8>> {
        let build = || {
            disk_cache::in_scratch(|folder| {
                let path = folder.path().join("kernel").with_extension(DLL_EXTENSION);
                self.build(source, options, &path)?;
                fs::read(&path).map_err(|error| failed("read", &path, &error))
            })
        };
        let command = format!("{:?} {options:?} {}", self.words, std::env::consts::ARCH);
        match disk_cache::includes_own_files(source) {
            true => build(),
            false => disk_cache::get_or_build(&[&self.version, &command, source], build),
        }
    }

    fn build(&self, source: &str, options: &[&str], library: &Path) -> Result<()> {
        let file = library.with_extension("c");
        fs::write(&file, source).map_err(|error| failed("write", &file, &error))?;
        let mut command = self.command();
        command.args(["-pipe", "-shared"]).args(cfg!(unix).then_some("-fPIC"));
        command.arg("-o").args([library, &file]).args(options).stdin(Stdio::null());
        let output =
            command.output().map_err(|error| failed("run", self.words[0].as_ref(), &error))?;
        if output.status.success() {
            return Ok(());
        }
        let log =
            String::from_utf8_lossy(&output.stderr).replace(&*file.to_string_lossy(), "kernel.c");
        let log: Vec<_> = log.lines().take(MAX_QUOTED_LINES).collect();
        let text = format!("{} failed ({}):\n{}", self.name(), output.status, log.join("\n"));
        Err(Error::new(ErrorKind::Compile, text))
    }
}

fn failed(verb: &str, path: &Path, error: &dyn std::error::Error) -> Error {
    let cause = error.source().unwrap_or(error);
    Error::new(ErrorKind::Device, format!("cannot {verb} {}: {cause}", path.display()))
}
