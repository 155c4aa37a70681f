//! A kernel to tune, as a file describes it.

mod argument;
mod native;
mod node;
mod space;
mod t1;
mod version;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use heddle_tune::{Config, Value, Work};

use self::argument::Argument;
use self::node::{Node, Text};
pub use self::space::Parameters;
use super::expression::Expression;
use super::protocol::{Candidate, Kernel, Language, Launch};

const MAX_DESCRIPTION_BYTES: u64 = 1 << 20;
const MAX_SOURCE_BYTES: u64 = 64 << 20;

pub struct Description {
    pub parameters: Parameters,
    /// What results are stored under, and may be near in.
    pub sizes: Vec<u64>,
    pub max_trials: Option<usize>,
    pub max_time: Option<Duration>,
    name: String,
    /// Why the kernel cannot be run does not matter to one who only lists its space.
    language: Result<Language, String>,
    folder: PathBuf,
    source: Location,
    options: Vec<String>,
    arguments: Vec<Argument>,
    geometry: Option<Geometry>,
    operations: Option<Expression>,
    bytes: Option<Expression>,
    /// Whether the source expects the macros that Kernel Tuner defines.
    is_t1: bool,
}

/// A file, and the place that names it.
struct Location {
    path: PathBuf,
    place: String,
}

/// For each axis, a total that is divided by all of its divisors, rounding up, to give the blocks.
type Grid = Vec<(Expression, Vec<Expression>)>;

struct Geometry {
    grid: Grid,
    block: Vec<Expression>,
    /// The parts of dynamic shared memory, and the bytes in an element of each.
    shared: Vec<(Expression, u64)>,
}

impl Description {
    /// `sizes` replace those of the file.
    pub fn read(path: &Path, sizes: &[(String, u64)]) -> Result<Self> {
        match path.extension().and_then(|it| it.to_str()) {
            Some("c" | "cu" | "cuh") => bail!(
                "{} is source: give a description in TOML or T1 that names it",
                path.display()
            ),
            Some("csv" | "gz") => {
                bail!("{} is no description: for recorded results, use --replay", path.display())
            }
            _ => {}
        }
        let text = read_text(path, MAX_DESCRIPTION_BYTES)?;
        let (file, folder) =
            (Text::new(path, &text), std::path::absolute(path)?.with_file_name(""));
        if text.trim_start().starts_with('{') || path.extension().is_some_and(|it| it == "json") {
            ensure!(sizes.is_empty(), "--size needs the named sizes of a TOML description");
            t1::read(&file.json()?, folder)
        } else {
            native::read(&file.toml()?, folder, sizes)
        }
    }

    /// What is the same for every configuration.
    pub fn kernel(&self) -> Result<Kernel> {
        let Location { path, place } = &self.source;
        let language = self.language.clone().map_err(anyhow::Error::msg)?;
        let source = read_text(path, MAX_SOURCE_BYTES).with_context(|| place.clone())?;
        let (name, folder, path) = (self.name.clone(), self.folder.clone(), path.clone());
        // NVRTC would look from the working directory.
        let anchored = |option: &String| match option.strip_prefix("-I") {
            Some(rest) if !rest.is_empty() => format!("-I{}", folder.join(rest).display()),
            _ => option.clone(),
        };
        let options = self.options.iter().map(anchored).collect();
        Ok(Kernel { name, language, source, path, folder, options })
    }

    pub fn candidate(&self, config: &Config, id: usize) -> Result<Candidate> {
        let mut prelude = String::from(if self.is_t1 { "#define kernel_tuner 1\n" } else { "" });
        for (name, value) in config.iter() {
            let is_unrolling = self.is_t1 && name.contains("loop_unroll_factor");
            prelude += &match value {
                // In CUDA, `#pragma unroll` expands no macros. A factor of 0 is ignored.
                Value::Int(factor) if is_unrolling && self.geometry.is_some() => {
                    format!("constexpr int {name} = {factor};\n")
                }
                Value::Bool(is_on) => format!("#define {name} {}\n", u8::from(*is_on)),
                _ => format!("#define {name} {value}\n"),
            };
        }
        let arguments = self.arguments.iter().map(|it| it.data(config)).collect::<Result<_>>()?;
        let launch = self.geometry.as_ref().map(|it| it.launch(config)).transpose()?;
        Ok(Candidate { id, prelude, arguments, launch })
    }

    /// Whether files give every output, so that the default configuration need not work.
    pub fn has_own_reference(&self) -> bool {
        self.arguments.iter().all(|it| it.check.is_none() || it.expected.is_some())
    }

    pub fn work(&self, default: &Config) -> Result<Work> {
        let mut work = Work::new();
        work.operations = self.operations.as_ref().map(|it| it.number(default)).transpose()?;
        work.bytes = self.bytes.as_ref().map(|it| it.number(default)).transpose()?;
        Ok(work)
    }
}

impl Geometry {
    fn launch(&self, config: &Config) -> Result<Launch> {
        let mut launch = Launch { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
        for (blocks, (total, divisors)) in launch.grid.iter_mut().zip(&self.grid) {
            *blocks = total.count(config)?;
            for divisor in divisors {
                let count = divisor.count(config)?;
                ensure!(count > 0, "{}: the grid is divided by zero", divisor.place);
                *blocks = blocks.div_ceil(count);
            }
        }
        for (threads, size) in launch.block.iter_mut().zip(&self.block) {
            *threads = size.count(config)?;
        }
        for (length, element_bytes) in &self.shared {
            let bytes = length.count(config)?.saturating_mul(*element_bytes);
            launch.shared_bytes = launch.shared_bytes.saturating_add(bytes);
        }
        Ok(launch)
    }
}

impl Location {
    fn new(node: &Node, folder: &Path) -> Result<Self> {
        Ok(Self { path: folder.join(node.text()?), place: node.place.clone() })
    }
}

/// Checks a name that is written into source.
fn identifier(name: &str, node: &Node) -> Result<String> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match is_plain && name.starts_with(|c: char| !c.is_ascii_digit()) {
        true => Ok(name.into()),
        false => Err(node.error(format!("{name:?} is not an identifier of C"))),
    }
}

/// The name of a function, which in C++ may have a namespace and template arguments.
fn kernel_name(node: &Node, language: &Result<Language, String>) -> Result<String> {
    let name = node.text()?;
    let is_of_cpp = |c| *language != Ok(Language::C) && "<>:, ".contains(c);
    identifier(&name.replace(is_of_cpp, "_"), node).map(|_| name.into())
}

fn texts(nodes: &[Node]) -> Result<Vec<String>> {
    nodes.iter().map(|node| node.text().map(Into::into)).collect()
}

fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    let read = File::open(path).and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= max_bytes, "{name} is over the limit of {} MiB", max_bytes >> 20);
    match str::from_utf8(&bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n")),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            bail!("{name}:{line}: this is not UTF-8; save the file with that encoding")
        }
    }
}
