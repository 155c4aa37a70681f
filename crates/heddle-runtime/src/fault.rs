//! Faults, as users are shown them.

use std::fmt;

use heddle_ir::{Geometry, Location};

use crate::Error;

/// A fault as a back end describes it. `Error::from` takes it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub kernel: String,
    pub geometry: Geometry,
    pub kind: FaultKind,
    pub message: String,
    /// The line, group and local index of the thread at fault, then of any other involved.
    pub sites: Vec<(Location, [u32; 3], u32)>,
    /// What to do about it: a line each, shown after the sites.
    pub help: Vec<String>,
}

#[doc(hidden)]
impl From<Finding> for Error {
    fn from(Finding { kernel, geometry, kind, message, sites, help }: Finding) -> Self {
        let site = |(location, group, local_index)| Site {
            line: SourceLine(location),
            group,
            local_index,
            geometry,
        };
        let mut sites = sites.into_iter().map(site);
        let first = sites.next().unwrap_or_else(|| site(Default::default()));
        Fault { kernel, kind, message, site: first, others: sites.collect(), help }.into()
    }
}

/// What went wrong in a running kernel, where, and in which thread.
#[derive(Clone, Debug)]
pub struct Fault {
    kernel: String,
    kind: FaultKind,
    message: String,
    site: Site,
    others: Vec<Site>,
    help: Vec<String>,
}

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// An index or a range was outside its slice or array.
    OutOfRange,
    /// An integer was divided by zero.
    DivisionByZero,
    /// Integer arithmetic overflowed.
    Overflow,
    /// `panic!`, `assert!`, `unwrap` and the like.
    Panic,
    /// The threads of a group disagreed on whether to wait at a barrier.
    Barrier,
    /// Two threads reached the same memory in no set order, and one wrote. Found by `check`.
    Race,
    /// Memory was read before anything was stored there. Found by `check`.
    Uninitialised,
    /// A subgroup operation read from a thread that took no part in it. Found by `check`.
    InactiveLane,
    /// Threads wait for something that can never happen. Found by `check`.
    Deadlock,
}

#[doc(hidden)]
impl From<heddle_ir::FaultKind> for FaultKind {
    fn from(kind: heddle_ir::FaultKind) -> Self {
        match kind {
            heddle_ir::FaultKind::OutOfRange => Self::OutOfRange,
            heddle_ir::FaultKind::DivisionByZero => Self::DivisionByZero,
            heddle_ir::FaultKind::Overflow => Self::Overflow,
            heddle_ir::FaultKind::Panic => Self::Panic,
            heddle_ir::FaultKind::Barrier => Self::Barrier,
        }
    }
}

impl Fault {
    /// The kernel's name.
    pub fn kernel(&self) -> &str {
        &self.kernel
    }

    /// What kind of fault it is.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// What happened, with the values involved.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The file of the line at fault.
    pub fn file(&self) -> &str {
        self.site.line.file()
    }

    /// The number of the line at fault, from 1.
    pub fn line(&self) -> u32 {
        self.site.line.line()
    }

    /// The line and the thread at fault. If many threads were, this is one of them.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// Other lines and threads involved, such as the other side of a race.
    pub fn other_sites(&self) -> &[Site] {
        &self.others
    }

    pub(crate) fn with_help(&self, help: String) -> Self {
        let mut fault = self.clone();
        fault.help.push(help);
        fault
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}` faulted: {}\n{}", self.kernel, self.message, self.site)?;
        self.others.iter().try_for_each(|site| write!(f, "\n{site}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\n   = help: {help}"))
    }
}

/// One thread at one line of a kernel.
#[derive(Clone, Debug)]
pub struct Site {
    line: SourceLine,
    group: [u32; 3],
    local_index: u32,
    geometry: Geometry,
}

impl Site {
    /// The line.
    pub fn source_line(&self) -> &SourceLine {
        &self.line
    }

    /// The thread's x, y and z in the grid.
    pub fn thread(&self) -> [u64; 3] {
        let size = self.geometry.group_size.map(|size| u64::from(size.max(1)));
        let index = u64::from(self.local_index);
        let local = [index % size[0], index / size[0] % size[1], index / size[0] / size[1]];
        std::array::from_fn(|axis| u64::from(self.group[axis]) * size[axis] + local[axis])
    }

    /// The x, y and z of the thread's group.
    pub fn group(&self) -> [u32; 3] {
        self.group
    }

    /// The thread's index in its group.
    pub fn local_index(&self) -> u32 {
        self.local_index
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |axes: [u64; 3]| match self.geometry.rank {
            ..=1 => axes[0].to_string(),
            2 => format!("{:?}", &axes[..2]),
            _ => format!("{axes:?}"),
        };
        let mut who = format!(", in thread {}", place(self.thread()));
        // Groups mean nothing to somebody who asked only for threads.
        if !self.geometry.padded {
            let group = place(self.group.map(u64::from));
            who += &format!(" (group {group}, local index {})", self.local_index);
        }
        self.line.quote(f, &who)
    }
}

/// A line of a kernel's Rust source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine(pub(crate) Location);

impl SourceLine {
    /// The file, as `file!()` names it.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line's number, from 1.
    pub fn line(&self) -> u32 {
        self.0.line
    }

    /// The line's text, trimmed. Empty if it is not known.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    fn quote(&self, f: &mut fmt::Formatter<'_>, suffix: &str) -> fmt::Result {
        write!(f, "  --> {}:{}{suffix}", self.file(), self.line())?;
        if !self.text().is_empty() {
            write!(f, "\n   | {}", self.text())?;
        }
        Ok(())
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.quote(f, "")
    }
}
