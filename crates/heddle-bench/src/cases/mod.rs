//! The cases.

mod attention;
mod black_scholes;
mod blur;
mod check_speed;
mod clean_build;
mod compile;
mod graph_replay;
mod histogram;
mod launch;
mod load;
mod mandelbrot;
mod matmul;
mod nbody;
mod ops;
mod python;
mod reduce_tree;
mod saxpy;
mod tune_dispatch;
mod tune_matmul;
mod upload;

use anyhow::Result;
use heddle::Device;

pub use self::matmul::Product;
use crate::peers::Missing;
use crate::report::Row;
use crate::timing::{self, Figures, Side};

const BOTH: &[&str] = &["cpu", "cuda"];
const WITH_HIP: &[&str] = &["cpu", "cuda", "hip"];
const WITH_WGPU: &[&str] = &["cpu", "cuda", "wgpu"];
const EVERY: &[&str] = &["cpu", "cuda", "hip", "wgpu"];

/// A name that is here twice has a second peer.
pub const ALL: &[Case] = &[
    Case::new("saxpy", EVERY, saxpy::run),
    Case::new("mandelbrot", WITH_HIP, mandelbrot::run),
    Case::new("black_scholes", WITH_HIP, black_scholes::run),
    Case::new("blur", WITH_HIP, blur::run).needing("pocl"),
    Case::new("histogram", WITH_HIP, histogram::run).needing("pocl"),
    Case::new("reduce_tree", EVERY, reduce_tree::run).needing("pocl"),
    Case::new("nbody", WITH_HIP, nbody::run).needing("pocl"),
    Case::new("matmul_bf16", &["cuda"], matmul::run_bf16).tiled(),
    Case::new("matmul_bf16", &["cuda"], python::run).in_python(),
    Case::new("matmul_bf16_mma", &["cuda"], matmul::run_bf16_mma).tiled(),
    Case::new("matmul_f32", WITH_WGPU, matmul::run_f32).needing("openblas").tiled(),
    Case::new("attention", &["cuda"], attention::run).tiled(),
    Case::new("attention", &["cuda"], python::run).in_python(),
    Case::new("sum", BOTH, ops::sums::run_sum),
    Case::new("scan", BOTH, ops::sums::run_scan),
    Case::new("softmax", BOTH, ops::rows::run),
    Case::new("softmax", &["cuda"], python::run).in_python(),
    Case::new("layer_norm", BOTH, ops::rows::run),
    Case::new("transpose", BOTH, ops::transpose::run),
    Case::new("sort", BOTH, ops::sort::run),
    Case::new("matmul_shapes", BOTH, ops::matmul_shapes::run).needing("openblas"),
    Case::new("conv2d", BOTH, ops::conv2d::run),
    Case::new("gpt2", BOTH, ops::gpt2::run).slow(),
    Case::new("launch", &["cuda", "wgpu"], launch::run),
    Case::new("python_launch", BOTH, python::run).in_python(),
    Case::new("graph_replay", &["cuda"], graph_replay::run),
    Case::new("load", EVERY, load::run),
    Case::new("upload", &["cuda"], upload::run),
    Case::new("compile", BOTH, compile::run),
    Case::new("compile_10x", WITH_HIP, compile::run_tenfold),
    Case::new("tune_dispatch", &["cpu"], tune_dispatch::run),
    Case::new("tune_matmul", BOTH, tune_matmul::run).slow(),
    Case::new("check_speed", &["check"], check_speed::run),
    Case::new("clean_build", &["cpu"], clean_build::run).needing("first-screen").slow(),
];

pub struct Case {
    pub name: &'static str,
    /// The kinds of device that it runs on.
    pub devices: &'static [&'static str],
    /// What xtask must supply for it to run on `cpu`.
    pub cpu_needs: Option<&'static str>,
    /// Whether it runs only when named.
    pub slow: bool,
    /// Whether it runs a tile kernel, which can be swept, and checked on a simulated GPU.
    pub tiled: bool,
    /// Whether it needs the Python package.
    pub python: bool,
    pub run: Run,
}

type Run = fn(&Bench) -> Result<Vec<Row>>;

impl Case {
    const fn new(name: &'static str, devices: &'static [&'static str], run: Run) -> Self {
        Self { name, devices, cpu_needs: None, slow: false, tiled: false, python: false, run }
    }

    const fn needing(self, need: &'static str) -> Self {
        Self { cpu_needs: Some(need), ..self }
    }

    const fn slow(self) -> Self {
        Self { slow: true, ..self }
    }

    const fn tiled(self) -> Self {
        Self { tiled: true, ..self }
    }

    const fn in_python(self) -> Self {
        Self { python: true, ..self.needing("python-cpu") }
    }

    pub fn needs(&self, device: &str) -> Option<&'static str> {
        let on_cpu = self.cpu_needs.filter(|_| crate::kind_of(device) == "cpu");
        on_cpu.or(self.python.then_some("python-gpu"))
    }
}

/// What a case is run on, and how.
pub struct Bench<'a> {
    pub case: &'a str,
    pub device: Device,
    /// The device's name, such as `cuda:1`.
    pub name: &'a str,
    /// Whether only the results matter.
    pub smoke: bool,
    /// Changes to a tile case's pinned parameters, each to be timed briefly.
    pub sweep: &'a [String],
}

impl Bench<'_> {
    pub fn is_cuda(&self) -> bool {
        crate::kind_of(self.name) == "cuda"
    }

    /// Whether it compiles CUDA C++, as HIP does too.
    pub fn takes_cuda(&self) -> bool {
        matches!(crate::kind_of(self.name), "cuda" | "hip")
    }

    pub fn is_cpu(&self) -> bool {
        crate::kind_of(self.name) == "cpu"
    }

    pub fn is_wgpu(&self) -> bool {
        crate::kind_of(self.name) == "wgpu"
    }

    /// Whether `wgpu` is Mesa's adapter for CPUs, which gets smaller problems.
    pub fn is_lavapipe(&self) -> bool {
        self.device.description().contains("llvmpipe")
    }

    /// How many `f32` a case streams through. On `wgpu` they must fit any adapter's binding.
    pub fn stream_len(&self) -> usize {
        match () {
            _ if self.is_lavapipe() => 1 << 22,
            _ if self.is_wgpu() => 1 << 25,
            _ => self.pick(1 << 26, 1 << 28),
        }
    }

    /// Whether `cuda` is the tests' stand-in for NVIDIA's driver.
    pub fn is_stand_in(&self) -> bool {
        self.device.description().contains("stand-in")
    }

    pub fn is_gpu(&self) -> bool {
        self.is_cuda() && !self.is_stand_in()
    }

    pub fn is_hopper(&self) -> bool {
        self.device.description().contains("(sm_90")
    }

    pub fn need_matrix_instructions(&self) -> Result<(), Missing> {
        let missing = Missing("a GPU", "the stand-in has no matrix instructions");
        if self.is_stand_in() { Err(missing) } else { Ok(()) }
    }

    /// How many threads the `cpu` device has.
    pub fn threads(&self) -> Result<usize> {
        Ok(match self.device.name().split_once("threads=") {
            Some((_, count)) => count.parse()?,
            None => std::thread::available_parallelism()?.get(),
        })
    }

    /// Chooses by the kind of device.
    pub fn pick<T>(&self, cpu: T, cuda: T) -> T {
        if self.takes_cuda() { cuda } else { cpu }
    }

    /// The size of a problem: `full`, unless only the results matter.
    pub fn size(&self, full: usize, small: usize) -> usize {
        if self.smoke { small } else { full }
    }

    /// Heddle's side of a race, whose work `start` queues on the device.
    pub fn side(&self, start: impl FnMut() -> heddle::Result<()>) -> impl Side {
        timing::queued(start, || self.device.sync())
    }

    pub fn race(&self, mut ours: impl Side, mut theirs: impl Side) -> Result<Figures> {
        if self.smoke {
            return Ok(Figures::single(ours()?, theirs()?));
        }
        timing::race(ours, theirs)
    }
}
