//! A kernel's source and binary for any target, with no device present.

use std::fmt;

use heddle_compile::print::{cpu, cuda};
use heddle_compile::{Level, lower};
use heddle_ir::{Api, Family, Kernel, Target};

use crate::backends::with_feature;
use crate::{Device, Error, ErrorKind, Result};

/// One kernel as it would be compiled for a target.
///
/// ```
/// use heddle::prelude::*;
/// use heddle::{Code, Language};
///
/// #[kernel]
/// fn double(x: &mut [f32]) {
///     x[thread::index()] *= 2.0;
/// }
///
/// let kernels = Code::capture("sm_90", |device| {
///     double::launch(device, Grid::threads(1024), &mut device.zeros(1024)?)
/// })?;
/// assert!(kernels[0].text(Language::Cuda)?.contains("__global__"));
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone)]
pub struct Code {
    kernel: Kernel,
    target: Target,
}

/// What [`Code::text`] can give, each for the targets that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// Heddle's own, after its passes, for any target. Its form may change in any release.
    Ir,
    /// For `baseline`, `avx2`, `avx512` and `neon`.
    C,
    /// CUDA C++, for `sm_80`, `sm_90a` and so on.
    Cuda,
    /// For the same. It needs the feature `cuda`, and NVRTC.
    Ptx,
    /// For `gfx942`, `gfx1100` and so on.
    Hip,
    /// Standard for `webgpu`, and with naga's extensions for `vulkan`, `metal` and `directx`. It
    /// needs the feature `wgpu`, as the next two do.
    Wgsl,
    /// For `metal`.
    Msl,
    /// For `directx`.
    Hlsl,
}

impl Code {
    /// The kernels that `work` launches, in order, each once. See [`Language`] for the targets.
    ///
    /// `work` gets a device that runs nothing. Its buffers take no memory, and read as zeros. A tuned
    /// kernel has its default values, unless it is pinned.
    pub fn capture(target: &str, work: impl FnOnce(&Device) -> Result<()>) -> Result<Vec<Self>> {
        let Some(target) = Target::from_name(&target.trim().to_ascii_lowercase()) else {
            let text = format!(
                "no target is named {target:?}: try `avx2`, `sm_90a`, `gfx942`, `webgpu`, `vulkan`, \
                 `metal` or `directx`"
            );
            return Err(Error::new(ErrorKind::InvalidInput, text));
        };
        let kernels = heddle_runtime::dry_run(&target, |device| work(&Device::wrap(device)))?;
        Ok(kernels.into_iter().map(|kernel| Self { kernel, target: target.clone() }).collect())
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.kernel.name
    }

    /// Its source, or the reason why the target cannot run it.
    pub fn text(&self, language: Language) -> Result<String> {
        let target = &self.target;
        let api =
            if let Family::WebGpu(features) = target.family { Some(features.api) } else { None };
        let vendors = |dialect| Ok(cuda::print(&self.lowered()?, target, dialect).text);
        match (language, target.family, api) {
            (Language::Ir, ..) => Ok(self.lowered()?.to_string()),
            (Language::C, Family::Cpu(_), _) => {
                Ok(cpu::print(self.lowered()?, target).map_err(|error| self.refusal(error))?.text)
            }
            (Language::Cuda, Family::Cuda { .. }, _) => vendors(&cuda::Dialect::NVIDIA),
            (Language::Hip, Family::Amd { .. }, _) => vendors(&cuda::Dialect::AMD),
            (Language::Ptx, Family::Cuda { .. }, _) => with_feature!("cuda", {
                heddle_cuda::ptx(self.name(), &self.text(Language::Cuda)?, target)
            }),
            (Language::Wgsl, _, Some(_)) => with_feature!("wgpu", {
                use heddle_compile::print::wgsl::{Placement, prepare, print};
                let kernel =
                    prepare(self.lowered()?, target).map_err(|error| self.refusal(error))?;
                Ok(print(&kernel, target, &Placement::apart(&kernel)).text)
            }),
            (Language::Msl, _, Some(Api::Metal)) => {
                with_feature!("wgpu", { heddle_wgpu::translate::msl(&self.text(Language::Wgsl)?) })
            }
            (Language::Hlsl, _, Some(Api::DirectX)) => {
                with_feature!("wgpu", { heddle_wgpu::translate::hlsl(&self.text(Language::Wgsl)?) })
            }
            _ => Err(self.has_no(&format!("{language:?}"))),
        }
    }

    /// A cubin by NVRTC, an AMD code object by hiprtc, or SPIR-V for `vulkan`. Each needs its back
    /// end's feature.
    pub fn binary(&self) -> Result<Vec<u8>> {
        match self.target.family {
            Family::Cuda { .. } => with_feature!("cuda", {
                heddle_cuda::cubin(self.name(), &self.text(Language::Cuda)?, &self.target)
            }),
            Family::Amd { .. } => with_feature!("hip", {
                heddle_hip::code_object(&self.text(Language::Hip)?, &self.target)
            }),
            Family::WebGpu(features) if features.api == Api::Vulkan => {
                with_feature!("wgpu", {
                    heddle_wgpu::translate::spirv(&self.text(Language::Wgsl)?)
                })
            }
            _ => Err(self.has_no("binary")),
        }
    }

    fn lowered(&self) -> Result<Kernel> {
        lower(self.kernel.clone(), &self.target, Level::Full).map_err(|error| self.refusal(error))
    }

    fn refusal(&self, error: heddle_compile::Error) -> Error {
        let kind = if error.is_internal() { ErrorKind::Internal } else { ErrorKind::Unsupported };
        let (name, target) = (self.name(), self.target.name());
        Error::new(kind, format!("kernel `{name}` cannot run on `{target}`: {error}"))
    }

    fn has_no(&self, form: &str) -> Error {
        let text = format!("code for `{}` has no {form} form", self.target.name());
        Error::new(ErrorKind::InvalidInput, text)
    }
}

impl fmt::Debug for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Code({} for {})", self.name(), self.target.name())
    }
}
