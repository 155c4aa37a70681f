//! The choices of a lowering.

mod memory;
mod units;

use heddle_ir::{Family, Kernel, Lowering, Op, Target, Value, WebGpu};
use rustc_hash::{FxHashMap, FxHashSet};

use super::format::Format;
use super::layout::{Layout, WARP};
use super::producer::Producer;
use super::product::Unit;
use super::survey::Survey;
use crate::Error;

/// The threads that `wgmma` and `setmaxnreg` take together.
pub const QUAD: u32 = 4 * WARP;

pub struct Plan {
    pub target: Target,
    /// The compute capability whose instructions it may use, or 0.
    pub sm: u32,
    /// The AMD chip whose instructions it may use, or 0.
    pub gfx: u32,
    /// Without the producer's.
    pub threads: u32,
    pub layout: Layout,
    /// By each `mma`'s result.
    pub units: FxHashMap<Value, Unit>,
    /// By site.
    pub formats: Vec<Format>,
    /// For an `mma` whose unit cannot take its left factor from registers, the tile that it uses.
    pub staged: FxHashMap<Value, Format>,
    pub rings: FxHashMap<u64, Ring>,
    pub producer: Option<Producer>,
    /// The sites that a pair of groups loads together.
    pub multicast: FxHashSet<usize>,
    /// One warp's part of an output that leaves by TMA.
    pub outgoing: Option<Format>,
    /// Whether quads take turns at the work between two products.
    pub takes_turns: bool,
}

#[derive(Clone, Copy)]
pub struct Ring {
    pub copier: Copier,
    pub depth: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Copier {
    /// All threads, by loads and stores.
    Plain,
    /// All threads, by `cp.async` where a tensor's alignment allows.
    Async,
    /// All threads, by loads into registers one step ahead.
    Prefetch,
    /// A CPU, one step ahead, between the blocks of a product.
    Woven,
    /// The producer, by TMA.
    Engine,
}

impl Plan {
    pub fn of(kernel: &Kernel, survey: &Survey, target: &Target) -> Result<Self, Error> {
        let most = kernel.geometry.tiles.unwrap_or_default();
        let plan = |matrices| Self::with(kernel, survey, target, most, matrices);
        // Matrices bring in Vulkan's memory model, which has no coherent bindings for a fence.
        let has_fence = || kernel.body.any(&|inst| matches!(inst.op, Op::Fence(_)));
        match target.family {
            // They need shared memory of their own.
            Family::WebGpu(WebGpu { matrices: Some(side), .. })
                if most >= Lowering::Subgroup && !has_fence() =>
            {
                plan(Some(side)).or_else(|_| plan(None))
            }
            _ => plan(None),
        }
    }

    fn with(
        kernel: &Kernel,
        survey: &Survey,
        target: &Target,
        most: Lowering,
        matrices: Option<u32>,
    ) -> Result<Self, Error> {
        let threads = kernel.geometry.group_threads();
        let (sm, gfx) = match target.family {
            _ if most < Lowering::Subgroup => (0, 0),
            Family::Cuda { sm, .. } if target.subgroup_size == WARP => (sm, 0),
            Family::Amd { gfx } => (0, gfx),
            _ => (0, 0),
        };
        let mut plan = Self {
            target: target.clone(),
            sm,
            gfx,
            threads,
            layout: Layout::cpu(threads),
            units: FxHashMap::default(),
            formats: Vec::new(),
            staged: FxHashMap::default(),
            rings: FxHashMap::default(),
            producer: None,
            multicast: FxHashSet::default(),
            outgoing: None,
            takes_turns: false,
        };
        let is_hopper = sm == 90 && most >= Lowering::Group && threads.is_multiple_of(QUAD);
        plan.check_rows(kernel, survey)?;
        plan.choose_formats(survey);
        plan.choose_units(survey, is_hopper, matrices);
        plan.choose_copiers(kernel, survey, is_hopper);
        plan.drop_swizzles(survey);
        let spare = plan.fit_depths(kernel, survey)?;
        plan.use_spare_room(kernel, survey, spare);
        if most == Lowering::Best {
            plan.share_loads(kernel);
        }
        if !plan.is_cpu() {
            plan.choose_layout(survey);
            plan.check_registers(kernel, survey)?;
        }
        Ok(plan)
    }

    pub fn is_cpu(&self) -> bool {
        matches!(self.target.family, Family::Cpu(_))
    }

    pub fn warps(&self) -> u32 {
        self.threads.div_ceil(self.target.tile_lanes())
    }

    pub fn uses(&self, unit: Unit) -> bool {
        self.units.values().any(|&it| it == unit)
    }

    pub fn cooperates(&self) -> bool {
        self.units.values().any(|unit| matches!(unit, Unit::Cooperative(_)))
    }

    /// The units that multiply a site.
    pub fn readers(&self, survey: &Survey, site: usize) -> impl Iterator<Item = Unit> {
        survey.uses_of(site).map(|(product, _)| self.units[&product.result])
    }
}
