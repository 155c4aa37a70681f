//! Executes [`Hardware`] operations, with their vendors' lane layouts.

mod boxes;
mod copies;
mod fragments;
mod meetings;
mod phases;
mod products;
mod remote;
mod sums;
mod waves;

use heddle_ir::{Hardware, MemoryId, Op};

pub(super) use self::phases::SplitBarriers;
pub(super) use self::sums::Sums;
use super::Machine;
use super::cluster::Peers;
use super::group::Common;
use super::subgroup::{Pause, Subgroup};
use crate::finding::{Finding, Misuse, Site};
use crate::lanes::Lanes;
use crate::program::{Program, Row, Step, WARP};
use crate::race::{Access, CHUNK, Timeline};

impl Subgroup {
    /// Says so if the subgroup has to pause.
    pub(super) fn hardware(
        &mut self,
        op: Hardware,
        step: &Step,
        machine: &mut Machine,
        group: &mut Common,
        peers: &mut Peers,
    ) -> Result<Option<Pause>, Finding> {
        let (program, first) = (machine.program, self.first);
        if let (true, Some(lane)) =
            (is_collective(op), Lanes::first(program.width).without(self.active).next())
        {
            let parked = self.parked.iter().any(|(_, lanes)| lanes.has(lane));
            let absent = self.site(group, lane).thread;
            let site = self.site(group, self.active.lowest());
            return Err(Misuse::Divided { absent, parked }.at(site));
        }
        let threads = self.active.map(|lane| first + lane as u32);
        let order = &mut group.order;
        match op {
            Hardware::SubgroupSync => order.meet(first..first + WARP as u32),
            Hardware::PartialBarrier { threads } if first >= threads => {
                return Err(Misuse::Outsider { threads }.at(self.site(group, 0)));
            }
            Hardware::PartialBarrier { .. }
            | Hardware::ClusterBarrier
            | Hardware::Registers { .. } => {
                return Ok(Some(Pause::Meeting));
            }
            Hardware::LoadAt(id) => self.access_at(Op::Load(id), step, machine, group, peers)?,
            Hardware::StoreAt(id) => self.access_at(Op::Store(id), step, machine, group, peers)?,

            Hardware::BarrierInit(memory) => self.init_barriers(memory, step, program, group)?,
            Hardware::Arrive(_) | Hardware::ArriveAt(_) => {
                self.arrive(op, step, program, group, peers)?
            }
            Hardware::Wait(_) => {
                return Ok((!self.try_wait(program, group)?).then_some(Pause::Phase));
            }
            Hardware::ProxyFence => threads.for_each(|local| order.proxy_fence(local)),

            Hardware::CopyAsync { to, from } => self.copy_async(to, from, step, machine, group)?,
            Hardware::TensorLoad { .. } => self.load_boxes(op, step, machine, group, peers)?,
            Hardware::TensorStore { map, from } => {
                self.store_boxes(map, from, step, machine, group)?
            }
            Hardware::CopyCommit => threads.for_each(|local| order.commit(Timeline::Copies(local))),
            Hardware::StoreCommit => {
                threads.for_each(|local| order.commit(Timeline::Stores(local)))
            }
            Hardware::CopyWait { pending } => {
                threads.for_each(|local| _ = order.wait(local, Timeline::Copies(local), pending));
            }
            Hardware::StoreWait { pending } => {
                threads.for_each(|local| _ = order.wait(local, Timeline::Stores(local), pending));
            }

            Hardware::LoadMatrices { memory, transposed } => {
                self.load_matrices(memory, transposed, step, machine, group)?;
            }
            Hardware::StoreMatrices(memory) => self.store_matrices(memory, step, machine, group)?,
            Hardware::Pack => {
                for lane in self.active {
                    let [low, high] = [0, 1].map(|half| self.word(step.args[half], lane) & 0xffff);
                    self.registers[step.results[0] + lane] = (low | high << 16).into();
                }
            }

            Hardware::Mma { a, b } => self.mma(a, b, step),
            Hardware::QuadMma { a, b } => {
                self.quad_mma(a, b, step, machine, group)?;
                return Ok(Some(Pause::Meeting));
            }
            Hardware::MmaFence => self.sums.fences += 1,
            Hardware::MmaCommit => order.commit(Timeline::Products(first)),
            Hardware::MmaWait { pending } => {
                for local in threads {
                    let ended = order.wait(local, Timeline::Products(first), pending);
                    self.sums.ended = self.sums.ended.max(ended);
                }
            }
            Hardware::WaveMma { core, a, b } => self.wave_mma(core, [a, b], step, group)?,
            Hardware::Cooperate { .. } => unreachable!("a program with one is refused"),
            Hardware::Settle => {
                for (&from, &to) in step.args.iter().zip(&step.results) {
                    self.registers.copy_within(from..from + WARP, to);
                }
            }
        }
        Ok(None)
    }

    /// One lane's value of 32 bits.
    fn word(&self, row: Row, lane: usize) -> u32 {
        self.registers[row + lane] as u32
    }

    /// The last step's load or store of one chunk by each of some lanes.
    fn chunk_access<'a>(&self, op: Op, active: Lanes, indices: &'a [u64; WARP]) -> Access<'a> {
        let memory = op.accessed_memory().expect("it is a load or a store");
        let wrote = if matches!(op, Op::Store(_)) { active } else { Lanes::NONE };
        let (step, first) = (self.next - 1, self.first);
        Access { op, memory, step, first, active, wrote, indices, stride: CHUNK, size: CHUNK }
    }
}

fn is_collective(op: Hardware) -> bool {
    use Hardware::*;
    matches!(
        op,
        SubgroupSync
            | PartialBarrier { .. }
            | ClusterBarrier
            | ProxyFence
            | Registers { .. }
            | LoadMatrices { .. }
            | StoreMatrices(_)
            | Mma { .. }
            | QuadMma { .. }
            | MmaFence
            | MmaCommit
            | MmaWait { .. }
            | WaveMma { .. }
    )
}

/// One shared memory, as an instruction addresses it.
#[derive(Clone, Copy)]
struct Region {
    memory: MemoryId,
    /// Its offset in the group's bytes.
    home: usize,
    bytes: usize,
}

impl Region {
    fn new(memory: MemoryId, program: &Program) -> Self {
        let declared = &program.kernel[memory];
        let bytes = declared.fixed_len().unwrap_or(0) as usize * declared.ty.size() as usize;
        Self { memory, home: program.homes[memory.index()], bytes }
    }

    /// Fails unless the byte at an offset is sure to lie at a multiple of a power of two.
    fn check_aligned(self, offset: usize, multiple: usize, site: Site) -> Result<(), Finding> {
        let memory = self.memory;
        if !offset.is_multiple_of(multiple) {
            Err(Misuse::Misaligned { memory, offset: offset as i64, multiple }.at(site))
        } else if multiple > CHUNK && !self.bytes.is_multiple_of(multiple) {
            Err(Misuse::MisalignedMemory { memory, bytes: self.bytes, multiple }.at(site))
        } else {
            Ok(())
        }
    }

    /// The index of the chunk that starts at an offset.
    fn chunk(self, offset: usize, site: Site) -> Result<usize, Finding> {
        self.check_aligned(offset, CHUNK, site)?;
        let Self { memory, bytes, .. } = self;
        if offset + CHUNK > bytes {
            return Err(Misuse::Outside { memory, end: (offset + CHUNK) as u128, bytes }.at(site));
        }
        Ok(offset / CHUNK)
    }

    /// Its part of a group's bytes.
    fn of(self, shared: &mut [u8]) -> &mut [[u8; CHUNK]] {
        shared[self.home..][..self.bytes].as_chunks_mut().0
    }
}
