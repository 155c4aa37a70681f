//! Compiles each kernel that `HEDDLE_DUMP` wrote, for one chip. It needs no device.
//!
//! `code_objects CHIP FOLDER...`
//!
//! A file named like `*.gfx942.hip` was lowered for that chip, and is left out for any other.
//! A kernel that asks for matrix instructions must have them in its machine code.

#[path = "../tests/disassemble/mod.rs"]
mod disassemble;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use heddle_ir::Target;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// hiprtc takes longer to read its header than to compile a small kernel, so many share a program.
const BATCH: usize = 64;

/// Each kind of matrix builtin, and how its instructions' names start.
const MATRIX: [(&str, &str); 2] =
    [("__builtin_amdgcn_mfma", "v_mfma"), ("__builtin_amdgcn_wmma", "v_wmma")];

/// A source, and a file that holds it.
type Kernel = (String, PathBuf);

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let (chip, folders) = args.split_first().ok_or("usage: code_objects CHIP FOLDER...")?;
    let target = Target::from_name(chip).ok_or_else(|| format!("`{chip}` names no chip"))?;
    let mut distinct = BTreeMap::new();
    for folder in folders {
        distinct.extend(kernels_in(folder, chip).map_err(|error| format!("{folder}: {error}"))?);
    }
    let kernels = Vec::from_iter(distinct);

    let (mut multiplying, mut failed) = (0, 0);
    for batch in kernels.chunks(BATCH) {
        multiplying += compile(batch, &target).unwrap_or_else(|error| {
            eprintln!("a batch for {chip}: {}", error.to_string().lines().next().unwrap_or(""));
            for one @ [(_, path)] in batch.as_chunks().0 {
                if let Err(error) = compile(one, &target) {
                    eprintln!("{} for {chip}: {error}", path.display());
                }
            }
            failed += 1;
            0
        });
    }
    println!("{} kernels for {chip}, {multiplying} with matrix instructions", kernels.len());
    match (failed, multiplying) {
        (0, 0) => Err("no kernel has matrix instructions".into()),
        (0, _) => Ok(()),
        _ => Err(format!("{failed} batches failed").into()),
    }
}

fn kernels_in(folder: &str, chip: &str) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let lowered_for = path.file_stem().and_then(|stem| Path::new(stem).extension());
        if path.extension().is_some_and(|it| it == "hip") && lowered_for.is_none_or(|it| it == chip)
        {
            kernels.push((fs::read_to_string(&path)?, path));
        }
    }
    if kernels.is_empty() {
        Err(format!("it has no kernel for {chip}").into())
    } else {
        Ok(kernels)
    }
}

/// Gives each kernel a namespace and a name of its own, and counts those with matrix instructions.
fn compile(batch: &[Kernel], target: &Target) -> Result<usize> {
    let apart = |(index, (text, _)): (usize, &Kernel)| {
        let text = text.replacen(") heddle_", &format!(") heddle{index}_"), 1);
        format!("namespace kernel{index} {{\n{text}}}\n")
    };
    let source: String = batch.iter().enumerate().map(apart).collect();
    let listing = disassemble::listing(&heddle_hip::code_object(&source, target)?);
    let mut multiplying = 0;
    for (index, (text, _)) in batch.iter().enumerate() {
        let code = disassemble::function(&listing, &format!("heddle{index}_"));
        for (builtin, instruction) in MATRIX.iter().filter(|(builtin, _)| text.contains(builtin)) {
            if !code.iter().any(|line| line.starts_with(instruction)) {
                return Err(format!("`{builtin}` became no `{instruction}`").into());
            }
            multiplying += 1;
        }
    }
    Ok(multiplying)
}
