//! The targets that run WGSL.

use crate::named::named_enum;
use crate::{Family, Limits, Target};

named_enum! {
    /// What WGSL is translated for.
    pub enum Api {
        WebGpu = "webgpu",
        Vulkan = "vulkan",
        Metal = "metal",
        DirectX = "directx",
    }
}

/// What an adapter adds to the WGSL that every browser has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WebGpu {
    pub api: Api,
    /// The hardware's subgroups, each of which holds one or more of the target's. Without them,
    /// lanes talk through shared memory.
    pub subgroups: bool,
    /// Only with `int64`.
    pub f64: bool,
    pub int16: bool,
    pub int64: bool,
    pub atomic64: bool,
    /// Adding to an `f32` in a buffer.
    pub float_atomics: bool,
    pub fences: bool,
    /// The side of the cooperative matrices of `f16` that it multiplies into `f32`.
    pub matrices: Option<u32>,
    /// The room for arguments that need no buffer.
    pub immediate_bytes: u32,
}

impl WebGpu {
    /// With nothing added.
    pub const fn core(api: Api) -> Self {
        Self {
            api,
            subgroups: false,
            f64: false,
            int16: false,
            int64: false,
            atomic64: false,
            float_atomics: false,
            fences: false,
            matrices: None,
            immediate_bytes: 0,
        }
    }
}

impl Target {
    /// With WebGPU's default limits, except that the back end splits a grid that is too long.
    pub fn webgpu(features: WebGpu) -> Self {
        Self {
            family: Family::WebGpu(features),
            subgroup_size: 4,
            limits: Limits {
                group_threads: 256,
                group_size: [256; 3],
                shared_bytes: 16 << 10,
                local_bytes: 8 << 10,
                ..Self::portable().limits
            },
            ..Self::portable()
        }
    }

    /// The most shared memory that votes and emulated subgroups take, in a group of this size.
    pub fn reserved_shared_bytes(&self, threads: u32) -> u32 {
        match self.family {
            Family::WebGpu(features) => 16 + if features.subgroups { 0 } else { 4 * threads },
            _ => 0,
        }
    }

    /// What stands for an API where there is no adapter to ask: core WebGPU, or a recent desktop GPU.
    pub(crate) fn shading(name: &str) -> Option<Self> {
        let api = Api::ALL.iter().copied().find(|api| api.to_string() == name)?;
        let mut target = Self::webgpu(WebGpu::core(api));
        if api == Api::WebGpu {
            return Some(target);
        }
        target.family = Family::WebGpu(WebGpu {
            subgroups: true,
            f64: api == Api::Vulkan,
            int16: true,
            int64: true,
            atomic64: api != Api::Metal,
            float_atomics: api != Api::DirectX,
            fences: api != Api::Metal,
            matrices: (api == Api::Metal).then_some(8),
            immediate_bytes: 128,
            ..WebGpu::core(api)
        });
        // Intel's compilers choose subgroups as small as 8.
        target.subgroup_size = if api == Api::Metal { 32 } else { 8 };
        target.limits = Limits {
            group_threads: 1024,
            group_size: [1024; 3],
            shared_bytes: 32 << 10,
            local_bytes: 64 << 10,
            ..target.limits
        };
        Some(target)
    }
}
