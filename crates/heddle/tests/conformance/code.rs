//! A kernel's code for targets that are not present.

use heddle::prelude::*;
use heddle::{Code, ErrorKind, Language, Result};

#[kernel]
fn scale<F: Float>(by: F, x: &mut [F]) {
    x[thread::index()] *= by;
}

/// Its buffer is larger than any memory.
fn capture<F: Float>(target: &str) -> Result<Code> {
    let mut kernels = Code::capture(target, |device| {
        let mut x = device.zeros::<F>(1 << 40)?;
        (0..2).try_for_each(|_| {
            scale::launch(device, Grid::threads(100), F::ONE, &mut x.view_mut(..100)?)
        })
    })?;
    assert_eq!(Vec::from_iter(kernels.iter().map(Code::name)), ["scale"]);
    Ok(kernels.remove(0))
}

/// The result, unless it takes a tool that this machine lacks.
fn if_available<T>(result: Result<T>) -> Option<T> {
    match result {
        Err(error) if error.kind() == ErrorKind::Unavailable => {
            crate::harness::skip(&format!(
                "some code for a GPU: {}",
                error.to_string().lines().next()?
            ));
            None
        }
        result => Some(result.unwrap()),
    }
}

#[test]
fn each_target_has_its_texts() -> Result<()> {
    for (target, language, word) in [
        ("neon", Language::Ir, "mul"),
        ("avx2", Language::C, "float"),
        ("SM_90a ", Language::Cuda, "__global__"),
        ("sm_80", Language::Ptx, ".target sm_80"),
        ("gfx942", Language::Hip, "__global__"),
        ("webgpu", Language::Wgsl, "var<uniform>"),
        ("vulkan", Language::Wgsl, "var<immediate>"),
        ("metal", Language::Msl, "kernel void"),
        ("directx", Language::Hlsl, "[numthreads("),
    ] {
        let text = if_available(capture::<f32>(target)?.text(language));
        assert!(text.as_ref().is_none_or(|text| text.contains(word)), "{target}: {text:?}");
    }
    Ok(())
}

#[test]
fn binaries_start_as_their_formats_do() -> Result<()> {
    for (target, magic) in
        [("sm_90", *b"\x7fELF"), ("gfx1100", *b"\x7fELF"), ("vulkan", [3, 2, 0x23, 7])]
    {
        let binary = if_available(capture::<f32>(target)?.binary());
        assert!(binary.is_none_or(|bytes| bytes.starts_with(&magic)), "{target}");
    }
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let errors = [
        (capture::<f32>("opencl").unwrap_err(), "no target is named \"opencl\""),
        (capture::<f32>("avx2")?.text(Language::Msl).unwrap_err(), "`avx2` has no Msl"),
        (capture::<f32>("metal")?.binary().unwrap_err(), "`metal` has no binary"),
        #[cfg(feature = "wgpu")]
        (
            capture::<f64>("metal")?.text(Language::Msl).unwrap_err(),
            "`f64` is not available on metal",
        ),
    ];
    for (error, reason) in errors {
        assert!(error.to_string().contains(reason), "{error}");
    }
    Ok(())
}
