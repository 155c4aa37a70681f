//! Compiles each kernel that `HEDDLE_DUMP` wrote, for each of several chips. It needs no device.
//!
//! `cubins FOLDER [--verbose] [sm_90a]...`
//!
//! A file named like `*.sm_90a.cu` was lowered for that chip, so it is compiled for that one, and
//! its machine code is [inspected](sass). With `--verbose`, such a kernel's registers and spills
//! are printed, and its machine code is left beside it as `*.sass`.

mod sass;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fs, thread};

use heddle_cuda::Compiler;
use heddle_driver::{Arch, Program};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CHIPS: [&str; 4] = ["sm_75", "sm_80", "sm_90a", "sm_120"];
/// NVRTC and the disassembler take longer to start than to do a small kernel, so several share a program.
const BATCH: usize = 32;

struct Kernel {
    text: String,
    path: PathBuf,
}

impl Kernel {
    fn lowered_for(&self) -> Option<&str> {
        let inner_extension = Path::new(self.path.file_stem()?).extension()?;
        inner_extension.to_str().filter(|chip| chip.starts_with("sm_"))
    }

    /// sm_120 has no `wgmma`, and takes sm_80's lowering.
    fn suits(&self, chip: &str) -> bool {
        self.lowered_for().is_none_or(|own| own == chip || (own, chip) == ("sm_80", "sm_120"))
    }
}

fn main() -> Result<ExitCode> {
    let mut args: Vec<_> = env::args().skip(1).collect();
    let verbose = args.extract_if(.., |arg| arg == "--verbose").count() > 0;
    let (folder, chips) = args.split_first().ok_or("usage: cubins FOLDER [--verbose] [CHIP]...")?;
    let kernels = distinct_kernels(folder)?;
    let mut chips: Vec<_> = chips.iter().map(String::as_str).collect();
    if chips.is_empty() {
        chips.extend(CHIPS.into_iter().chain(kernels.iter().filter_map(Kernel::lowered_for)));
        chips.sort_unstable();
        chips.dedup();
    }
    let mut compilers = Vec::new();
    for &chip in &chips {
        compilers.push((chip, Compiler::new(chip.parse::<Arch>()?)?));
    }

    let is_asked_for = |chip: &str| args.len() > 1 || CHIPS.contains(&chip);
    let mut jobs = Vec::new();
    for compiler @ (chip, _) in &compilers {
        let is_wanted = |it: &&Kernel| it.lowered_for().is_some() || is_asked_for(chip);
        let wanted = Vec::from_iter(kernels.iter().filter(|it| it.suits(chip)).filter(is_wanted));
        jobs.extend(wanted.chunks(BATCH).map(|batch| (batch.to_vec(), compiler)));
    }
    let (next, failures) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let Some((batch, (chip, compiler))) = jobs.get(next.fetch_add(1, Relaxed)) {
            if !verbose && compile_together(batch, chip, compiler).is_ok() {
                continue;
            }
            for kernel in batch {
                if let Err(error) = compile(kernel, chip, compiler, verbose) {
                    eprintln!("{} for {chip}: {error}", kernel.path.display());
                    failures.fetch_add(1, Relaxed);
                }
            }
        }
    };
    let threads = thread::available_parallelism()?.get();
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));

    let special = kernels.iter().filter_map(Kernel::lowered_for).count();
    let (all, failures) = (kernels.len(), failures.into_inner());
    println!("{all} kernels, {special} of one chip's, for {}: {failures} failed", chips.join(", "));
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn distinct_kernels(folder: &str) -> Result<Vec<Kernel>> {
    let mut distinct = BTreeMap::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{folder}: {error}"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "cu") {
            let kernel = Kernel { text: fs::read_to_string(&path)?, path };
            distinct.insert((kernel.text.clone(), kernel.lowered_for().map(str::to_owned)), kernel);
        }
    }
    if distinct.is_empty() {
        return Err(format!("{folder} holds no .cu file").into());
    }
    Ok(distinct.into_values().collect())
}

fn compile(kernel: &Kernel, chip: &str, compiler: &Compiler, verbose: bool) -> Result<()> {
    let code = Program::new(&kernel.text).compile(&compiler.options().clone().verbose(true))?;
    if kernel.lowered_for().is_none() {
        return Ok(());
    }
    let path = kernel.path.with_extension("").with_extension(chip);
    let mut listing = String::new();
    if verbose || sass::multiplies(&kernel.text) {
        listing = sass::disassemble(&code, &path.with_added_extension("cubin"))?;
    }
    if verbose {
        println!("{}: {}", path.display(), sass::resources(code.log()));
        fs::write(path.with_added_extension("sass"), &listing)?;
    }
    sass::inspect(&kernel.text, code.log(), &listing)
}

/// As [`compile`] does each, but with no word of which one is at fault.
fn compile_together(batch: &[&Kernel], chip: &str, compiler: &Compiler) -> Result<()> {
    let code = Program::new(join(batch)).compile(&compiler.options().clone().verbose(true))?;
    let mut listing = String::new();
    if batch.iter().any(|kernel| kernel.lowered_for().is_some() && sass::multiplies(&kernel.text)) {
        listing = sass::disassemble(&code, &batch[0].path.with_extension(format!("{chip}.cubin")))?;
    }
    for (index, kernel) in batch.iter().enumerate().filter(|it| it.1.lowered_for().is_some()) {
        let name = format!("heddle{index}_");
        let own = listing.split("Function : ").find(|function| function.starts_with(&name));
        sass::inspect(&kernel.text, code.log(), own.unwrap_or_default())?;
    }
    Ok(())
}

/// One source, in which each kernel has a namespace and a name of its own.
fn join(batch: &[&Kernel]) -> String {
    let apart = |(index, kernel): (usize, &&Kernel)| {
        let text = kernel.text.replacen(") heddle_", &format!(") heddle{index}_"), 1);
        format!("namespace kernel{index} {{\n{text}}}\n")
    };
    batch.iter().enumerate().map(apart).collect()
}
