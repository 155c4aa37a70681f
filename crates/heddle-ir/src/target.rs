//! What a kernel is compiled for, as plain data.

use crate::{Type, WebGpu};

/// Everything about a device that tracing, passes and printers may depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub family: Family,
    /// What `usize` is: as wide as the host's, so `u32` only on wasm32.
    pub index_type: Type,
    /// A power of two, from 4 to 64.
    pub subgroup_size: u32,
    pub limits: Limits,
    /// The group size for a launch that leaves it open, by the grid's rank.
    pub default_group_size: [[u32; 3]; 3],
    /// Integer overflow is a fault, as in a debug build.
    pub check_overflow: bool,
    /// Accesses that the user declared unchecked are checked all the same.
    pub check_unchecked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// No hardware in particular.
    Portable,
    Cpu(Isa),
    /// `sm` is the compute capability times ten; `specific` is the `a` of `sm_90a`.
    Cuda {
        sm: u32,
        specific: bool,
    },
    /// `gfx` has the digits of the chip's name: `0x90a` for gfx90a.
    Amd {
        gfx: u32,
    },
    /// Whatever runs WGSL: a browser, or Vulkan, Metal or DirectX through wgpu.
    WebGpu(WebGpu),
}

/// A CPU's vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// 128-bit vectors, with whatever the C compiler makes of them.
    Baseline,
    Avx2,
    Avx512,
    Neon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    pub group_threads: u32,
    pub group_size: [u32; 3],
    pub group_count: [u32; 3],
    /// For each group.
    pub shared_bytes: u32,
    /// For each thread.
    pub local_bytes: u32,
}

impl Target {
    /// The target that plain `check` takes.
    pub fn portable() -> Self {
        Self {
            family: Family::Portable,
            index_type: if usize::BITS == 32 { Type::U32 } else { Type::U64 },
            subgroup_size: 32,
            limits: Limits {
                group_threads: 1024,
                group_size: [1024; 3],
                group_count: [i32::MAX as u32; 3],
                shared_bytes: 2 << 20,
                local_bytes: 1 << 18,
            },
            default_group_size: [[256, 1, 1], [32, 8, 1], [32, 4, 2]],
            check_overflow: false,
            check_unchecked: false,
        }
    }

    pub fn cpu(isa: Isa) -> Self {
        let subgroup_size = match isa {
            Isa::Baseline | Isa::Neon => 4,
            Isa::Avx2 => 8,
            Isa::Avx512 => 16,
        };
        Self {
            family: Family::Cpu(isa),
            subgroup_size,
            // Small, so that a few hundred busy threads still spread over the cores.
            // In one row, all that follows from y and z is worked out once for a group.
            default_group_size: [[128, 1, 1]; 3],
            ..Self::portable()
        }
    }

    /// An NVIDIA chip, with the limits of the CUDA programming guide's table of capabilities.
    pub fn cuda(sm: u32, specific: bool) -> Self {
        let shared_kib = match sm {
            ..80 => 64,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        Self {
            family: Family::Cuda { sm, specific },
            limits: Limits {
                group_size: [1024, 1024, 64],
                group_count: [i32::MAX as u32, 65_535, 65_535],
                shared_bytes: shared_kib * 1024,
                ..Self::portable().limits
            },
            ..Self::portable()
        }
    }

    /// An AMD chip. Those before gfx10 have waves of 64, and HIP gives the later ones waves of 32.
    pub fn amd(gfx: u32) -> Self {
        Self {
            family: Family::Amd { gfx },
            subgroup_size: if gfx < 0x1000 { 64 } else { 32 },
            limits: Limits {
                group_count: [i32::MAX as u32, 65_535, 65_535],
                shared_bytes: 64 * 1024,
                // A thread's scratch memory ends just short of 128 KiB.
                local_bytes: 120 * 1024,
                ..Self::portable().limits
            },
            ..Self::portable()
        }
    }

    /// Whether it stands for a real GPU, whose threads wait long for each load.
    pub fn is_gpu(&self) -> bool {
        !matches!(self.family, Family::Portable | Family::Cpu(_))
    }

    /// The inverse of [`Target::name`].
    pub fn from_name(name: &str) -> Option<Self> {
        if let Some(digits) = name.strip_prefix("gfx") {
            let gfx = u32::from_str_radix(digits, 16).ok();
            return gfx.filter(|gfx| (0x900..0x1300).contains(gfx)).map(Self::amd);
        }
        if let Some(chip) = name.strip_prefix("sm_") {
            let digits = chip.strip_suffix('a').unwrap_or(chip);
            let sm = digits.parse().ok().filter(|sm| (70..200).contains(sm))?;
            return Some(Self::cuda(sm, digits != chip));
        }
        let cpus = [Isa::Baseline, Isa::Avx2, Isa::Avx512, Isa::Neon].map(Self::cpu);
        let mut others = cpus.into_iter().chain([Self::portable()]);
        others.find(|target| target.name() == name).or_else(|| Self::shading(name))
    }

    /// `portable`, `baseline`, `avx2`, `avx512`, `neon`, `sm_80`, `sm_90a`, `gfx942`, `vulkan` and
    /// so on.
    pub fn name(&self) -> String {
        match self.family {
            Family::Portable => "portable".into(),
            Family::Cpu(isa) => format!("{isa:?}").to_lowercase(),
            Family::Cuda { sm, specific } => format!("sm_{sm}{}", if specific { "a" } else { "" }),
            Family::Amd { gfx } => format!("gfx{gfx:x}"),
            Family::WebGpu(WebGpu { api, .. }) => api.to_string(),
        }
    }
}
