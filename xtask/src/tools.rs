//! Third-party tools, installed under target/tools when first needed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

const CUDA_WHEELS: &[&str] = &[
    "nvidia-cuda-nvrtc==13.0.*",
    "nvidia-cuda-runtime==13.0.*",
    "nvidia-nvjitlink==13.0.*",
    "nvidia-nvvm==13.0.*",
    "nvidia-nvfatbin==13.0.*",
    "nvidia-cufile==1.15.*",
    "nvidia-cuda-cuobjdump==13.*",
    "nvidia-cuda-nvdisasm==13.*",
];

const ROCM_PACKAGES: &[&str] = &["hip-runtime-amd=6.3.3", "llvm-tools=19.1.7"];

/// conda-forge has HIP without its headers. This wheel has AMD's own, of HIP 6.2.
const HIP_HEADER_WHEELS: &[&str] = &["triton==3.4.0"];

const VULKAN_PACKAGES: &[&str] = &["mesa-lavapipe=26.2.3", "vulkan-tools", "spirv-tools"];

/// The first release for which conda-forge has wasm32.
const CROSS_PACKAGES: &[&str] = &[
    "rust=1.96.0",
    "rust-std-wasm32-unknown-unknown",
    "rust-std-x86_64-pc-windows-msvc",
    "rust-std-aarch64-apple-darwin",
];

const POCL_PACKAGES: &[&str] = &["pocl-cpu=7.1", "pocl-core=7.1", "ocl-icd"];

const OPENBLAS_PACKAGES: &[&str] = &["libopenblas=0.3.34=pthreads*"];

/// PyTorch on OpenBLAS is the smallest.
const PYTHON_PACKAGES: &[&str] =
    &["--no-pyc", "python=3.12", "pytorch=2.13.0=cpu_generic*", "numpy", "pip"];

/// python/tests/test_ray.py keeps this release of Ray on loopback. Check that before taking another.
const PYTHON_WHEELS: &[&str] = &["ray==2.61.0", "pytest==9.*", "mypy==2.5.*", "ruff==0.17.*"];

/// NVIDIA's compilers and headers, which need no GPU. Returns the value for `HEDDLE_CUDA_PATH`.
pub fn cuda() -> Result<PathBuf> {
    let directory = install("cuda", CUDA_WHEELS, pip);
    Ok(directory.context("cannot install NVIDIA's wheels with pip")?.join("nvidia/cu13"))
}

/// The HIP runtime, hiprtc and a disassembler. Returns the value for `HEDDLE_HIP_PATH`.
pub fn rocm() -> Result<PathBuf> {
    install("rocm", ROCM_PACKAGES, micromamba).context("cannot install HIP with micromamba")
}

/// Returns the folder that holds `hip/hip_runtime_api.h`.
pub fn hip_headers() -> Result<PathBuf> {
    let wheel = install("hip-headers", HIP_HEADER_WHEELS, pip);
    let wheel = wheel.context("cannot install HIP's headers with pip")?.join("triton");
    // These take half a gigabyte.
    for unused in ["_C", "backends/nvidia"].map(|it| wheel.join(it)).iter().filter(|it| it.exists())
    {
        fs::remove_dir_all(unused)?;
    }
    Ok(wheel.join("backends/amd/include"))
}

/// Mesa's Vulkan driver for CPUs, Vulkan's loader, and `spirv-val`. Returns their prefix.
pub fn lavapipe() -> Result<PathBuf> {
    install("lavapipe", VULKAN_PACKAGES, micromamba)
        .context("cannot install lavapipe with micromamba")
}

/// Has a command's `wgpu` find lavapipe, and no other adapter.
pub fn use_lavapipe(command: &mut Command, prefix: &Path) {
    let driver = format!("share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH);
    command.env("VK_DRIVER_FILES", prefix.join(driver)).env("LD_LIBRARY_PATH", prefix.join("lib"));
}

/// A Rust with the standard library of other systems. Returns its prefix.
pub fn cross_rust() -> Result<PathBuf> {
    install("cross", CROSS_PACKAGES, micromamba).context("cannot install Rust with micromamba")
}

/// PoCL, the OpenCL for CPUs that some benchmarks are measured against. Returns its prefix.
pub fn pocl() -> Result<PathBuf> {
    install("pocl", POCL_PACKAGES, micromamba).context("cannot install PoCL with micromamba")
}

/// OpenBLAS, which the CPU's matrix product is measured against. Returns the library's path.
pub fn openblas() -> Result<PathBuf> {
    let prefix = install("openblas", OPENBLAS_PACKAGES, micromamba);
    Ok(prefix.context("cannot install OpenBLAS with micromamba")?.join("lib/libopenblas.so.0"))
}

/// A Python with NumPy, PyTorch for the CPU, Ray and the linters. Returns the interpreter.
pub fn python() -> Result<PathBuf> {
    let prefix = install("python", PYTHON_PACKAGES, micromamba);
    let prefix = prefix.context("cannot install PyTorch with micromamba")?;
    let own_pip = |stamps: &Path| {
        let mut pip = shell::command(stamps.with_file_name("bin/python"));
        pip.args(["-m", "pip", "install", "--quiet", "--no-compile", "--log"]);
        pip.arg(stamps.join("pip.log"));
        pip
    };
    install("python/wheels", PYTHON_WHEELS, own_pip).context("cannot install Ray with pip")?;
    Ok(prefix.join("bin/python"))
}

/// The program that makes wheels.
pub fn maturin() -> Result<PathBuf> {
    let directory = install("maturin", &["maturin==1.17.*"], pip);
    Ok(directory.context("cannot install maturin with pip")?.join("bin/maturin"))
}

fn pip(directory: &Path) -> Command {
    let mut pip = shell::command("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--target"]).arg(directory);
    pip
}

fn micromamba(prefix: &Path) -> Command {
    let mut micromamba = shell::command("micromamba");
    micromamba.args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]);
    micromamba.arg(prefix);
    micromamba
}

/// Installs `packages`, unless a stamp shows that the same list was installed to the end before.
fn install(name: &str, packages: &[&str], installer: fn(&Path) -> Command) -> Result<PathBuf> {
    let tools = shell::target().join("tools");
    let (directory, stamp) = (tools.join(name), tools.join(name).join("installed.txt"));
    let wanted = packages.join("\n") + "\n";
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(directory);
    }
    eprintln!("Installing {name} in {}", directory.display());
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir_all(&tools)?;
    // Standard output is kept for results, which may be JSON.
    shell::run(installer(&directory).args(packages).stdout(io::stderr()))?;
    fs::write(stamp, wanted)?;
    Ok(directory)
}
