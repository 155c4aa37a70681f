//! How tiles lie in shared memory, who copies them there, and how many fit.

use heddle_ir::{Inst, Kernel, MemoryId, Op, Space, TileOp};
use rustc_hash::FxHashSet;

use super::{Copier, Plan, QUAD, Ring};
use crate::Error;
use crate::tiles::format::Format;
use crate::tiles::producer::Producer;
use crate::tiles::product::{Block, SCRATCH_ITEMS, Unit};
use crate::tiles::survey::{Matrix, Product, Survey};
use crate::tiles::view::Fit;

/// A slot's two split barriers, and the most that those for turns take.
const SLOT_BYTES: u64 = 16;
const TURNS_BYTES: u64 = 32;
/// The most that a thread keeps in registers of one ring's next step.
const PREFETCH_BYTES: u64 = 4 * 48;

impl Plan {
    pub(super) fn choose_formats(&mut self, survey: &Survey) {
        for (index, site) in survey.sites.iter().enumerate() {
            let column_major = site.source.as_ref().is_some_and(|(_, fit)| fit.column_major);
            if !self.is_cpu() {
                self.formats.push(Format::swizzled(site.matrix, column_major));
                continue;
            }
            // Converted once, as it is copied, and not each time that it is multiplied.
            let mut sums = survey.uses_of(index).map(|(product, _)| product.sum.item);
            let wanted =
                sums.next().filter(|&first| !site.is_indexed && sums.all(|it| it == first));
            let matrix = Matrix { item: wanted.unwrap_or(site.matrix.item), ..site.matrix };
            self.formats.push(match survey.uses_of(index).find(|&(_, side)| side == 1) {
                Some((product, _)) => {
                    let width = Block::of(&self.target, product.sum).vectors * self.threads;
                    Format::packed(matrix, product.factors[1].1, Some(width))
                }
                None => Format::packed(matrix, column_major, None),
            });
        }
    }

    /// Threads that multiply read along a line together, unless it runs along `k`. Then no two
    /// meet in a bank, and without a swizzle all their addresses are one register plus a constant.
    pub(super) fn drop_swizzles(&mut self, survey: &Survey) {
        for (index, (site, format)) in survey.sites.iter().zip(&mut self.formats).enumerate() {
            let mut uses = survey.uses_of(index).peekable();
            let is_across_k = |(product, side): (&Product, usize)| {
                self.units[&product.result] == Unit::Scalar
                    && (format.column_major ^ product.factors[side].1) == (side == 0)
            };
            let is_only_multiplied = site.source.is_some() && !site.is_indexed;
            // Cooperative matrices know no swizzle.
            let cooperates = survey
                .uses_of(index)
                .any(|(product, _)| matches!(self.units[&product.result], Unit::Cooperative(_)));
            if cooperates || is_only_multiplied && uses.peek().is_some() && uses.all(is_across_k) {
                *format = format.straightened();
            }
        }
    }

    pub(super) fn choose_copiers(&mut self, kernel: &Kernel, survey: &Survey, is_hopper: bool) {
        let fits = |ring| {
            survey.sites_of(ring).filter_map(|site| Some(&survey.sites[site].source.as_ref()?.1))
        };
        // The producer runs ahead of whatever the others store.
        let is_mapped = |fit: &Fit| fit.mapped.is_some() && !kernel[fit.buffer].is_writable();
        let mapped =
            survey.depths.keys().copied().filter(|&ring| is_hopper && fits(ring).all(is_mapped));
        let mapped: FxHashSet<_> = mapped.collect();
        self.producer =
            (!mapped.is_empty()).then(|| Producer::of(kernel, survey, &mapped)).flatten();
        for (&ring, depth) in &survey.depths {
            let depth = depth.unwrap_or(1);
            let plan = if self.producer.is_some() && mapped.contains(&ring) {
                Ring { copier: Copier::Engine, depth }
            } else if self.sm >= 80 && fits(ring).any(|fit| fit.aligned) {
                Ring { copier: Copier::Async, depth }
            } else if self.gfx > 0 && depth > 1 && self.may_prefetch(survey, ring) {
                // The registers hold one of the steps.
                Ring { copier: Copier::Prefetch, depth: (depth - 1).min(2) }
            } else if self.is_cpu() && depth > 1 && may_weave(kernel, survey, ring) {
                Ring { copier: Copier::Woven, depth: 2 }
            } else {
                // A second slot saves a barrier, and a third would only wait.
                Ring { copier: Copier::Plain, depth: depth.min(if self.is_cpu() { 1 } else { 2 }) }
            };
            self.rings.insert(ring, plan);
        }
    }

    fn may_prefetch(&self, survey: &Survey, ring: u64) -> bool {
        let is_whole =
            |site: usize| survey.sites[site].source.as_ref().is_some_and(|it| it.1.whole);
        let bytes: u64 = survey.sites_of(ring).map(|site| self.formats[site].bytes()).sum();
        survey.sites_of(ring).all(is_whole) && bytes <= PREFETCH_BYTES * u64::from(self.threads)
    }

    /// Makes rings shallower until they fit, and gives the bytes of shared memory that are left.
    pub(super) fn fit_depths(&mut self, kernel: &Kernel, survey: &Survey) -> Result<u64, Error> {
        let own = kernel.used_memories().into_iter().map(|id| match kernel[id].space {
            Space::Shared { len } => {
                (u64::from(len) * u64::from(kernel[id].ty.size())).next_multiple_of(16)
            }
            _ => 0,
        });
        let scratch = if self.cooperates() { 4 * SCRATCH_ITEMS * self.warps() } else { 0 };
        let fixed =
            own.chain(self.staged.values().map(Format::bytes)).sum::<u64>() + u64::from(scratch);
        // Few kernels need these, so they only keep a ring from being deep.
        let reserved = u64::from(self.target.reserved_shared_bytes(self.threads));
        loop {
            let sites = survey.sites.iter().zip(&self.formats).map(|(site, format)| {
                let ring = site.source.as_ref().map(|(ring, _)| self.rings[ring]);
                let barriers =
                    if ring.is_some_and(|it| it.copier == Copier::Engine) { SLOT_BYTES } else { 0 };
                (format.bytes() + barriers) * ring.map_or(1, |it| it.depth.into())
            });
            let (need, limit) = (fixed + sites.sum::<u64>(), self.target.limits.shared_bytes);
            let is_deep = self.rings.values().any(|ring| ring.depth > 1);
            let kept = if is_deep || self.cooperates() { reserved } else { 0 };
            if let Some(spare) = u64::from(limit).checked_sub(need + kept) {
                return Ok(spare);
            }
            match self.rings.iter_mut().max_by_key(|(ring, plan)| (plan.depth, **ring)) {
                Some((_, deepest)) if deepest.depth > 1 => {
                    deepest.depth = deepest.depth.min(256) - 1;
                    if deepest.copier == Copier::Woven {
                        deepest.copier = Copier::Plain;
                    }
                }
                _ => return Err(Error::SharedMemory { need, limit }),
            }
        }
    }

    /// With a producer, what the rings leave goes to these, the most useful first.
    pub(super) fn use_spare_room(&mut self, kernel: &Kernel, survey: &Survey, mut spare: u64) {
        if self.producer.is_none() {
            return;
        }
        let mut claim = |bytes| spare.checked_sub(bytes).map(|rest| spare = rest).is_some();
        let quads = self.units.values().filter(|&&unit| unit == Unit::Quad).count();
        self.takes_turns = quads > 1 && self.threads > QUAD && claim(TURNS_BYTES);
        self.outgoing = self.outgoing(kernel, survey).filter(|it| claim(self.outgoing_bytes(it)));

        // With a second slot, a lone load does not hold up the producer.
        let mut lone: Vec<_> = survey.depths.iter().filter(|it| it.1.is_none()).collect();
        lone.sort_unstable();
        for (&id, _) in lone {
            let need = survey.sites_of(id).map(|site| self.formats[site].bytes() + SLOT_BYTES);
            let ring = self.rings.get_mut(&id).expect("each has a plan");
            if ring.copier == Copier::Engine && claim(need.sum()) {
                ring.depth = 2;
            }
        }
    }

    pub(super) fn share_loads(&mut self, kernel: &Kernel) {
        if let Some(producer) = self.producer.as_ref().filter(|_| may_repeat_a_tile(kernel)) {
            self.multicast = producer.common.clone();
        }
    }

    /// Nothing waits for a tensor store's writes, so nothing else may touch its buffer.
    fn outgoing(&self, kernel: &Kernel, survey: &Survey) -> Option<Format> {
        let (matrix, fit) = survey.writes.values().next().filter(|_| survey.writes.len() == 1)?;
        let is_touched = kernel
            .body
            .any(&|inst| read_memory(inst) == Some(fit.buffer) || inst.op == Op::Store(fit.buffer));
        let suits = fit.mapped.is_some() && !fit.column_major && matrix.shape[1] > 1;
        (suits && !is_touched && !survey.has_many_passes && self.uses(Unit::Quad))
            .then(|| Format::swizzled(Matrix { shape: [16, matrix.shape[1]], ..*matrix }, false))
    }

    /// Each warp fills one panel while another leaves.
    fn outgoing_bytes(&self, format: &Format) -> u64 {
        u64::from(2 * self.warps() * format.stride * format.item.size())
    }
}

/// Whether a ring's tiles are all factors, of tensors that are as quick to read at any time.
fn may_weave(kernel: &Kernel, survey: &Survey, ring: u64) -> bool {
    let suits = |fit: &Fit| fit.dense && !kernel[fit.buffer].is_writable();
    survey.sites_of(ring).all(|site| {
        survey.sites[site].source.as_ref().is_some_and(|(_, fit)| suits(fit))
            && survey.uses_of(site).next().is_some()
    })
}

fn read_memory(inst: &Inst) -> Option<MemoryId> {
    match inst.op {
        Op::Load(memory) | Op::Atomic(_, memory) | Op::Tile(TileOp::Request(memory, _)) => {
            Some(memory)
        }
        _ => None,
    }
}

/// Whether nothing but its output tile would show that a group did another's tile too.
fn may_repeat_a_tile(kernel: &Kernel) -> bool {
    let is_output = |id: MemoryId| matches!(kernel[id].space, Space::Buffer { writable: true, .. });
    let mut positions = 0;
    kernel.body.walk(&mut |inst| positions += u32::from(inst.op == Op::Tile(TileOp::Position)));
    positions == 1
        && !kernel.body.any(&|inst| {
            matches!(inst.op, Op::Print(_) | Op::Asm(_))
                || inst.op.accessed_memory().or(read_memory(inst)).is_some_and(is_output)
        })
}
