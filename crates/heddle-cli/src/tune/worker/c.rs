//! Plain C: a function that the system's compiler builds, and that is called with its arguments.

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use heddle_cpu::Compiler;

use super::Device;
use super::bench::MARGIN;
use crate::tune::data::{Element, Passing};
use crate::tune::protocol::{Candidate, Facts, Kernel};

const ENTRY: &str = "heddle_tune_entry";
const NO_ENERGY: &str = "energy is read through NVML, which only NVIDIA's GPUs have";
/// Writing 5 to it starts the record of peak memory anew.
const CLEAR_REFS: &str = "/proc/self/clear_refs";
const PAGE: usize = 4096;

type Entry = unsafe extern "C" fn(*const *mut u8);

fn compiler() -> Result<&'static Compiler> {
    static FOUND: LazyLock<heddle::Result<Compiler>> = LazyLock::new(Compiler::find);
    Ok(FOUND.as_ref().map_err(Clone::clone)?)
}

pub fn probe() -> Result<Facts> {
    let compiler = compiler()?;
    let command = compiler.command();
    let flags: String = command.get_args().map(|word| format!(" {}", word.display())).collect();
    Ok(Facts {
        device: heddle_cpu::model(),
        driver: format!("{}{flags}", compiler.name()),
        limits: None,
        bandwidth: None,
        why_no_energy: Some(NO_ENERGY.into()),
        why_no_memory: forget_peak().err().map(|error| format!("{error:#}")),
    })
}

pub fn compile(
    kernel: &Kernel,
    source: String,
    candidate: &Candidate,
    folder: &Path,
) -> Result<()> {
    // The compiler converts each value to its parameter's type, and checks their number.
    let arguments = candidate.arguments.iter().enumerate().map(|(nth, data)| match data.passing {
        Passing::Value => format!("*({} *)heddle_arguments[{nth}]", c_type(data.element)),
        _ => format!("heddle_arguments[{nth}]"),
    });
    let call = format!("{}({})", kernel.name, arguments.collect::<Vec<_>>().join(", "));
    let export = if cfg!(windows) { "dllexport" } else { "visibility(\"default\")" };
    let entry =
        format!("__attribute__(({export})) void {ENTRY}(void **heddle_arguments) {{ {call}; }}");
    let file = folder.join("source.c");
    fs::write(&file, format!("{source}#line 1 \"the call of {}\"\n{entry}\n", kernel.name))?;

    let mut command = compiler()?.command();
    command.args(["-O2", "-shared"]).args(cfg!(unix).then_some("-fPIC"));
    command.args(["-Werror=implicit-function-declaration", "-Werror=int-conversion"]);
    // Otherwise a kernel with the name of a function of the C library would call that one.
    command.args(cfg!(target_os = "linux").then_some("-Wl,-Bsymbolic"));
    command.arg("-I").arg(kernel.path.with_file_name("")).arg("-o").args([library(folder), file]);
    command.args(&kernel.options).args(cfg!(unix).then_some("-lm"));
    let output = command.current_dir(&kernel.folder).stdin(Stdio::null()).output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        if log.is_empty() { output.status.to_string().into() } else { log }
    );
    Ok(())
}

fn library(folder: &Path) -> PathBuf {
    folder.join("code").with_extension(DLL_EXTENSION)
}

/// Names that need no header.
fn c_type(element: Element) -> &'static str {
    match element {
        Element::I8 => "signed char",
        Element::U8 => "unsigned char",
        Element::I16 => "short",
        Element::U16 => "unsigned short",
        Element::I32 => "int",
        Element::U32 => "unsigned",
        Element::I64 => "long long",
        Element::U64 => "unsigned long long",
        Element::F16 => "_Float16",
        Element::BF16 => "__bf16",
        Element::F32 => "float",
        Element::F64 => "double",
    }
}

#[derive(Default)]
pub struct Cpu {
    /// Each is a page longer than its block, which starts at a page's start.
    stores: Vec<Vec<u8>>,
    entry: Option<Entry>,
    /// What the first run added to the resident memory. Later ones find its stack and statics there.
    growth: Option<u64>,
}

fn block(store: &mut [u8]) -> &mut [u8] {
    let (start, len) = (store.as_ptr().addr().wrapping_neg() % PAGE, store.len() - PAGE);
    &mut store[start..][..len]
}

impl Device for Cpu {
    fn write(&mut self, argument: usize, bytes: &[u8]) -> Result<()> {
        self.stores.resize_with(self.stores.len().max(argument + 1), Vec::new);
        self.stores[argument].resize(bytes.len() + PAGE, 0);
        block(&mut self.stores[argument]).copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, argument: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(block(&mut self.stores[argument]));
        Ok(())
    }

    fn load(&mut self, folder: &Path, _: &Candidate) -> Result<Option<String>> {
        // SAFETY: the user asked for this code to run, in a process that is there to die of it.
        // `compile` wrote the entry with this type.
        unsafe {
            let library = libloading::Library::new(library(folder))?;
            self.entry = Some(*library.get::<Entry>(ENTRY)?);
            // Threads that it starts, such as OpenMP's, would crash if it were unloaded.
            std::mem::forget(library);
        }
        self.growth = None;
        Ok(None)
    }

    fn run(&mut self) -> Result<f64> {
        let entry = self.entry.context("nothing is loaded")?;
        let pointer = |store: &mut Vec<u8>| block(store).as_mut_ptr().wrapping_add(MARGIN);
        let pointers: Vec<_> = self.stores.iter_mut().map(pointer).collect();
        let before = self.growth.is_none().then(forget_peak).and_then(Result::ok);
        self.stores.iter().for_each(|store| evict(store));
        let start = Instant::now();
        // SAFETY: as in `load`. There is a pointer for each argument that the entry reads.
        unsafe { entry(pointers.as_ptr()) };
        let seconds = start.elapsed().as_secs_f64();
        if let Some(before) = before {
            self.growth = Some(peak()?.saturating_sub(before));
        }
        Ok(seconds.max(1e-9))
    }

    fn energy(&mut self) -> Result<f64> {
        bail!(NO_ENERGY)
    }

    fn memory(&mut self) -> Result<u64> {
        self.growth.context("the peak of memory was not seen")
    }
}

/// Lowers the peak of resident memory to what is resident now, and gives that.
fn forget_peak() -> Result<u64> {
    // Memory that the allocator has kept would serve the kernel unseen.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only gives back free memory.
    unsafe {
        libc::malloc_trim(0);
    }
    fs::write(CLEAR_REFS, "5").with_context(|| format!("it needs Linux's {CLEAR_REFS}"))?;
    peak()
}

fn peak() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix(" kB"));
    let kibibytes = field.and_then(|it| it.trim().parse().ok());
    kibibytes.map(|it: u64| it << 10).context("Linux does not tell the peak")
}

/// Drops memory from every cache, which is far quicker than to overrun a large last level.
fn evict(bytes: &[u8]) {
    for line in bytes.chunks(64) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the address is mapped, and what it holds does not change.
        unsafe {
            std::arch::x86_64::_mm_clflush(line.as_ptr());
        }
        #[cfg(all(target_arch = "aarch64", target_os = "linux"))]
        // SAFETY: as above. Linux lets a program run this instruction.
        unsafe {
            std::arch::asm!("dc civac, {}", in(reg) line.as_ptr(), options(nostack));
        }
        std::hint::black_box(line);
    }
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}
