//! The CPU as a back end.

use std::sync::Arc;

use heddle_compile::print::cpu;
use heddle_compile::{Level, lower};
use heddle_ir::{Isa, Kernel, Target};
use heddle_runtime::backend::{Backend, Chip, Info, Language, Source};
use heddle_runtime::{Error, ErrorKind, Messages, Result, dump, host, shipped};

use crate::chip;
use crate::compiler::{Compiler, Loaded};
use crate::cores::Cores;
use crate::hand_written::HandWritten;
use crate::options::Options;
use crate::program::Program;

/// Opens the device, given what follows `cpu:` in its name.
pub fn open(options: &str) -> Result<Box<dyn Backend>> {
    let options @ Options { isa, threads } = options.parse()?;
    if !cfg!(all(target_endian = "little", target_pointer_width = "64")) {
        return Err(Error::new(ErrorKind::Unavailable, "`cpu` needs a 64-bit, little-endian CPU"));
    }
    let target = Target::cpu(isa);
    let compiler = match Compiler::find() {
        Err(error) if !shipped::has_target(&target.name()) => return Err(error),
        found => found,
    };
    let plural = if threads == 1 { "" } else { "s" };
    let cores = format!("{threads} core{plural}, {} vectors", target.name());
    let driver = compiler.as_ref().map_or("no compiler", Compiler::name).to_owned();
    let model = format!("{}, {cores}", chip::model());
    let info = Info {
        name: options.to_string(),
        description: format!("{cores}, {driver}"),
        device_count: 1,
        target,
        memory_bytes: host::memory_bytes(),
        chip: Some(Chip { model, driver, last_cache_bytes: chip::last_cache_bytes() }),
    };
    Ok(host::backend(Cpu { info, isa, compiler, cores: Cores::new(threads) }))
}

struct Cpu {
    info: Info,
    isa: Isa,
    /// With a bundle, the device opens without one.
    compiler: Result<Compiler>,
    cores: Arc<Cores>,
}

impl Cpu {
    /// # Safety
    /// Loading the source's library is harmless, and its `entry` has the type `F`.
    unsafe fn load<F: Copy>(
        &self,
        source: &str,
        options: &[&str],
        entry: &str,
    ) -> Result<Loaded<F>> {
        let build = || self.compiler.as_ref().map_err(shipped::lacks)?.compile(source, options);
        // One bundle may hold the libraries of several systems for the same source.
        let identity = [std::env::consts::OS, source].concat();
        let code = shipped::get_or_build(&self.info.target.name(), &identity, &build)?;
        // SAFETY: the caller's promise.
        unsafe { Loaded::new(&code, entry) }
    }
}

/// The passes and the printer have done most of what `-O2` would add, and it takes longer.
const GCC_EFFORT: &[&str] = &[
    "-O1",
    "-freorder-blocks-algorithm=stc",
    "-fipa-ra",
    "-fpeephole2",
    "-falign-loops=64",
    "-falign-jumps=32",
    "-fno-thread-jumps",
    "-ftrack-macro-expansion=0",
];

/// How to link. Reading the C library is most of the linker's work. Binding at once makes a
/// missing function an error to load, where a call to it would end the process.
fn libraries(needed: bool) -> &'static [&'static str] {
    match std::env::consts::OS {
        "windows" | "macos" => &[],
        "linux" if !needed => &["-Wl,-z,now", "-nostdlib"],
        _ => &["-Wl,-z,now", "-lm"],
    }
}

impl host::Engine for Cpu {
    fn info(&self) -> &Info {
        &self.info
    }

    fn compile(&self, kernel: Kernel) -> Result<Box<dyn host::Program>> {
        let (name, target) = (kernel.name.clone(), &self.info.target);
        let refused = |error: heddle_compile::Error| {
            let kind =
                if error.is_internal() { ErrorKind::Internal } else { ErrorKind::Unsupported };
            Error::new(kind, format!("kernel `{name}` cannot run on `{}`: {error}", self.info.name))
        };
        let kernel = lower(kernel, target, Level::Full).map_err(refused)?;
        dump("lowered.ir", &kernel);
        let (messages, group_threads) = (Messages::of(&kernel), kernel.geometry.group_threads());
        let has_tiles = kernel.geometry.tiles.is_some();
        let source = cpu::print(kernel, target).map_err(refused)?;
        dump("c", &source.text);

        // With less, GCC does not keep all of a micro-kernel's sums in registers.
        let is_gcc = self.compiler.as_ref().is_ok_and(Compiler::is_gcc);
        let effort = if is_gcc && !has_tiles { GCC_EFFORT } else { &["-O2"] };
        let options =
            [effort, cpu::OPTIONS, cpu::isa_options(self.isa), libraries(source.needs_library)];
        // SAFETY: the printer's text has no constructors, and its entry has this type.
        let code = unsafe { self.load(&source.text, &options.concat(), cpu::ENTRY) };
        let code =
            code.map_err(|error| Error::new(error.kind(), format!("kernel `{name}`: {error}")))?;
        self.cores.start()?;
        Ok(Box::new(Program {
            code,
            messages,
            cores: Arc::clone(&self.cores),
            may_wait: source.may_wait,
            group_threads,
        }))
    }

    fn compile_source(&self, source: &Source) -> Result<Box<dyn host::Program>> {
        if source.language != Language::C {
            return Err(source.unsupported(&self.info));
        }
        dump("c", &source.text);
        let options = [&["-O3"], cpu::isa_options(self.isa), libraries(true)].concat();
        // SAFETY: whoever passed C to be compiled vouched for it.
        let code = unsafe { self.load(source.text, &options, source.entry)? };
        self.cores.start()?;
        let messages = Messages::none(source.entry);
        Ok(Box::new(HandWritten { code, messages, cores: Arc::clone(&self.cores) }))
    }
}
