//! cuBLAS, loaded at run time, on Heddle's own stream and buffers.

use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{iter, ptr};

use anyhow::{Result, ensure};
use heddle::{Buffer, Float, SourceArg, bf16};
use heddle_driver::raw::CUstream;
use libloading::Library;

use super::Missing;
use crate::cases::{Bench, Product};
use crate::contest::Rival;
use crate::timing;

const CUBLAS_OP_N: c_int = 0;
const CUBLAS_OP_T: c_int = 1;
/// Sums are `f32`, and `f32` operands are not rounded to TF32.
const CUBLAS_COMPUTE_32F: c_int = 68;
const CUBLAS_GEMM_DEFAULT: c_int = -1;

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle) -> c_int;
type SetStream = unsafe extern "C" fn(Handle, CUstream) -> c_int;
/// A device's pointers are passed as the integers that they are.
#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const f32, u64, c_int, c_int, u64, c_int, c_int,
    *const f32, u64, c_int, c_int, c_int, c_int,
) -> c_int;

pub trait Element: Float {
    /// Its `cudaDataType`.
    const TYPE: c_int;
}

impl Element for f32 {
    const TYPE: c_int = 0;
}

impl Element for bf16 {
    const TYPE: c_int = 14;
}

/// cuBLAS, and the library that it needs, which the loader may not find by itself.
static LIBRARIES: LazyLock<Option<[Library; 2]>> = LazyLock::new(|| {
    let nvrtc = heddle_driver::Library::Nvrtc;
    let major = nvrtc.version().ok()?.major;
    let beside = nvrtc.location().ok().and_then(|it| Some(it.path.parent()?.to_owned()));
    let usual = beside.into_iter().chain([PathBuf::new(), "/usr/local/cuda/lib64".into()]);
    usual.chain(iter::once_with(wheel_directories).flatten()).find_map(|directory| {
        let open = |name| {
            // SAFETY: NVIDIA's libraries run nothing unsound as they load.
            unsafe { Library::new(directory.join(format!("lib{name}.so.{major}"))) }.ok()
        };
        Some([open("cublasLt")?, open("cublas")?])
    })
});

/// Where the wheels that PyTorch brings keep cuBLAS.
fn wheel_directories() -> Vec<PathBuf> {
    let script = "import nvidia; print(*nvidia.__path__, sep='\\n')";
    let output = Command::new("python3").args(["-c", script]).output();
    let roots = output.map(|output| output.stdout).unwrap_or_default();
    let within = |root| ["cu13/lib", "cublas/lib"].map(|tail| Path::new(root).join(tail));
    String::from_utf8_lossy(&roots).lines().flat_map(within).collect()
}

fn check(function: &str, status: c_int) -> Result<()> {
    ensure!(status == 0, "{function} returned status {status}");
    Ok(())
}

pub fn rival<'a, T: Element>(bench: &'a Bench, product: &'a Product<T>) -> Result<Rival<'a, T>> {
    multiply(bench, product, (CUBLAS_OP_N, product.sizes[1]))
}

/// For a `b` that is stored as `[n, k]`.
pub fn linear<'a, T: Element>(bench: &'a Bench, product: &'a Product<T>) -> Result<Rival<'a, T>> {
    multiply(bench, product, (CUBLAS_OP_T, product.sizes[2]))
}

fn multiply<'a, T: Element>(
    bench: &'a Bench,
    product: &'a Product<T>,
    (b_operation, b_row): (c_int, usize),
) -> Result<Rival<'a, T>> {
    let libraries = bench.is_gpu().then(|| LIBRARIES.as_ref()).flatten();
    let [_, cublas] = libraries.ok_or(Missing("cuBLAS", "install CUDA's toolkit or PyTorch"))?;
    // SAFETY: these are the functions' signatures, and the library is never unloaded.
    let (create, set_stream, gemm): (Create, SetStream, GemmEx) = unsafe {
        let (create, set_stream) = ("cublasCreate_v2", "cublasSetStream_v2");
        (*cublas.get(create)?, *cublas.get(set_stream)?, *cublas.get("cublasGemmEx")?)
    };

    // The handle lasts as long as the process.
    let (stream, mut handle) = (bench.device.stream(), ptr::null_mut());
    // SAFETY: the device's context is current, and its default stream is never destroyed.
    stream.with_cuda([], |stream, []| unsafe {
        check("cublasCreate", create(&mut handle))?;
        check("cublasSetStream", set_stream(handle, stream.as_raw()))
    })??;

    let Product { a, b, sizes } = product;
    let mut c = bench.device.filled(sizes[0] * sizes[1], T::from_f32(f32::NAN))?;
    let [m, n, k] = sizes.map(|size| size as c_int);
    let run = move |c: &mut Buffer<T>, repeats| {
        let buffers = [SourceArg::from(a), SourceArg::from(b), SourceArg::from(c)];
        stream.with_cuda(buffers, |_, [a, b, c]| {
            // Its matrices have contiguous columns, so it is asked for `cᵀ = bᵀ * aᵀ`.
            // SAFETY: the buffers are lent, and have these sizes and this type.
            #[rustfmt::skip]
            let start = || unsafe {
                gemm(
                    handle, b_operation, CUBLAS_OP_N, n, m, k,
                    &1.0, b, T::TYPE, b_row as c_int, a, T::TYPE, k,
                    &0.0, c, T::TYPE, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT,
                )
            };
            (0..repeats).try_for_each(|_| check("cublasGemmEx", start()))
        })??;
        Ok(stream.sync()?)
    };
    run(&mut c, 1)?;
    let result = c.to_vec()?;
    let batch = Box::new(move |repeats| timing::seconds(|| run(&mut c, repeats)));
    Ok(Rival { name: "cuBLAS", result, batch })
}
