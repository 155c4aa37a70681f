//! Translates each `.wgsl` file of a `HEDDLE_DUMP` folder to SPIR-V, MSL and HLSL, and passes the
//! first through `spirv-val`.
//!
//! Usage: `translate FOLDER SPIRV_VAL`

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use heddle_wgpu::translate;
use rayon::prelude::*;

/// What a kernel is not printed with for Metal, and for DirectX.
const NOT_IN_MSL: [&str; 4] = ["wgpu_f64", "atomic<u64>", "atomic<i64>", "fence()"];
const NOT_IN_HLSL: [&str; 3] = ["wgpu_f64", "atomic<f32>", "wgpu_cooperative_matrix"];

fn main() -> Result<()> {
    let [_, folder, validator] = &Vec::from_iter(env::args())[..] else {
        bail!("usage: translate FOLDER SPIRV_VAL")
    };
    let mut paths = Vec::from_iter(fs::read_dir(folder)?.flatten().map(|entry| entry.path()));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    ensure!(!paths.is_empty(), "{folder} has no WGSL");
    let check = |path: &Path| check(path, validator).with_context(|| path.display().to_string());
    let translated = paths.par_iter().map(|path| check(path)).collect::<Result<Vec<_>>>()?;
    let [msl, hlsl] = [0, 1].map(|at| translated.iter().filter(|each| each[at]).count());
    println!(
        "{} kernels are valid SPIR-V; {msl} suit Metal and are MSL, {hlsl} suit DirectX and are HLSL",
        paths.len()
    );
    Ok(())
}

/// Tells whether it made MSL, and HLSL.
fn check(path: &Path, validator: &str) -> Result<[bool; 2]> {
    let (text, binary) = (fs::read_to_string(path)?, path.with_extension("spv"));
    fs::write(&binary, translate::spirv(&text)?)?;
    let verdict =
        Command::new(validator).args(["--target-env", "vulkan1.3"]).arg(&binary).output()?;
    ensure!(verdict.status.success(), "{}", String::from_utf8_lossy(&verdict.stderr));

    let lacks = |words: &[&str]| !words.iter().any(|word| text.contains(word));
    let msl = lacks(&NOT_IN_MSL).then(|| translate::msl(&text)).transpose().context("to MSL")?;
    let hlsl =
        lacks(&NOT_IN_HLSL).then(|| translate::hlsl(&text)).transpose().context("to HLSL")?;
    Ok([msl.is_some(), hlsl.is_some()])
}
