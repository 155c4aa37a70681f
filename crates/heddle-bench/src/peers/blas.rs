//! The faster of OpenBLAS, which is loaded at run time, and the `gemm` crate.

use std::env;
use std::ffi::c_int;
use std::sync::LazyLock;

use anyhow::Result;
use heddle::SourceArg;
use libloading::Library;

use super::Missing;
use crate::cases::{Bench, Product};
use crate::contest::Rival;
use crate::timing;

const ROW_MAJOR: c_int = 101;
const NOT_TRANSPOSED: c_int = 111;
const TRANSPOSED: c_int = 112;

type SetThreads = unsafe extern "C" fn(c_int);
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    c_int, c_int, c_int, c_int, c_int, c_int,
    f32, *const f32, c_int, *const f32, c_int, f32, *mut f32, c_int,
);

#[rustfmt::skip]
type Sgemv = unsafe extern "C" fn(
    c_int, c_int, c_int, c_int, f32, *const f32, c_int, *const f32, c_int, f32, *mut f32, c_int,
);

static OPENBLAS: LazyLock<Option<Library>> = LazyLock::new(|| {
    let path = env::var_os("HEDDLE_BENCH_OPENBLAS").unwrap_or("libopenblas.so.0".into());
    // SAFETY: OpenBLAS runs nothing unsound as it loads.
    unsafe { Library::new(path) }.ok()
});

pub fn rival<'a>(bench: &'a Bench, product: &'a Product<f32>) -> Result<Rival<'a, f32>> {
    let mut found = [openblas(bench, product), gemm(bench, product)];
    if let [Ok(openblas), Ok(gemm)] = &mut found {
        let [first, second] = [openblas, gemm].map(|rival| timing::rested(&mut rival.batch));
        let figures = bench.race(first, second)?;
        found.rotate_left(usize::from(figures.theirs < figures.ours));
    }
    match found {
        [Ok(rival), Err(error)] | [Err(error), Ok(rival)] if error.is::<Missing>() => {
            if !bench.smoke {
                eprintln!("skipped: one of the two peers of {}: {error}", bench.case);
            }
            Ok(rival)
        }
        [faster, slower] => faster.and_then(|faster| slower.map(|_| faster)),
    }
}

fn openblas<'a>(bench: &'a Bench, product: &'a Product<f32>) -> Result<Rival<'a, f32>> {
    let library = OPENBLAS.as_ref().ok_or(Missing::tool("OpenBLAS"))?;
    // SAFETY: these are the functions' signatures, and the library is never unloaded.
    let (set_threads, sgemm): (SetThreads, Sgemm) =
        unsafe { (*library.get("openblas_set_num_threads")?, *library.get("cblas_sgemm")?) };
    // SAFETY: no call of the library's is under way.
    unsafe { set_threads(bench.threads()? as c_int) };
    let [m, n, k] = product.sizes.map(|size| size as c_int);
    // SAFETY: the matrices have these sizes.
    on_buffers(bench, product, "OpenBLAS", move |a, b, c| unsafe {
        sgemm(ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, m, n, k, 1.0, a, k, b, n, 0.0, c, n);
    })
}

/// OpenBLAS, for a `b` that is stored as `[n, k]`. One row goes to its matrix-vector product.
pub fn linear<'a>(bench: &'a Bench, product: &'a Product<f32>) -> Result<Rival<'a, f32>> {
    let library = OPENBLAS.as_ref().ok_or(Missing::tool("OpenBLAS"))?;
    // SAFETY: these are the functions' signatures, and the library is never unloaded.
    let (set_threads, sgemm, sgemv): (SetThreads, Sgemm, Sgemv) = unsafe {
        let set_threads = *library.get("openblas_set_num_threads")?;
        (set_threads, *library.get("cblas_sgemm")?, *library.get("cblas_sgemv")?)
    };
    // SAFETY: no call of the library's is under way.
    unsafe { set_threads(bench.threads()? as c_int) };
    let [m, n, k] = product.sizes.map(|size| size as c_int);
    // SAFETY: the matrices have these sizes.
    on_buffers(bench, product, "OpenBLAS", move |a, b, c| unsafe {
        match m {
            1 => sgemv(ROW_MAJOR, NOT_TRANSPOSED, n, k, 1.0, b, k, a, 1, 0.0, c, 1),
            _ => sgemm(ROW_MAJOR, NOT_TRANSPOSED, TRANSPOSED, m, n, k, 1.0, a, k, b, k, 0.0, c, n),
        }
    })
}

#[cfg(feature = "gemm")]
fn gemm<'a>(bench: &'a Bench, product: &'a Product<f32>) -> Result<Rival<'a, f32>> {
    let threads = match bench.threads()? {
        1 => gemm::Parallelism::None,
        threads => gemm::Parallelism::Rayon(threads),
    };
    let [m, n, k] = product.sizes;
    let (a_row, row) = (k as isize, n as isize);
    // SAFETY: the matrices have these sizes and strides.
    #[rustfmt::skip]
    let multiply = move |a, b, c| unsafe {
        gemm::gemm(
            m, n, k, c, 1, row, false, a, 1, a_row, b, 1, row,
            0.0, 1.0, false, false, false, threads,
        );
    };
    on_buffers(bench, product, "the gemm crate", multiply)
}

#[cfg(not(feature = "gemm"))]
fn gemm<'a>(_: &'a Bench, _: &'a Product<f32>) -> Result<Rival<'a, f32>> {
    Err(Missing::tool("the gemm crate").into())
}

/// `multiply` gets Heddle's own operands, and a result's buffer like Heddle's.
fn on_buffers<'a>(
    bench: &'a Bench,
    Product { a, b, sizes: [m, n, _] }: &'a Product<f32>,
    name: &'static str,
    multiply: impl Fn(*const f32, *const f32, *mut f32) + 'a,
) -> Result<Rival<'a, f32>> {
    let mut c = bench.device.filled(m * n, f32::NAN)?;
    let run = move |c: &mut heddle::Buffer<f32>, repeats| {
        let buffers = [SourceArg::from(a), SourceArg::from(b), SourceArg::from(c)];
        let all = |[a, b, c]: [*mut u8; 3]| {
            (0..repeats).for_each(|_| multiply(a.cast(), b.cast(), c.cast()));
        };
        Ok(bench.device.with_host(buffers, all)?)
    };
    run(&mut c, 1)?;
    let result = c.to_vec()?;
    let batch = Box::new(move |repeats| timing::seconds(|| run(&mut c, repeats)));
    Ok(Rival { name, result, batch })
}
