//! A device's memory, kept for reuse.
//!
//! A block keeps its record of uses from one buffer to the next. A new buffer starts with a write,
//! which is ordered after those uses like any other, so reuse is always safe. The pool only has to
//! choose a block that will not make its new owner wait.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::thread::ThreadId;

use crate::backend::{ALIGNMENT, Address, Memory};
use crate::context::{Context, Track};
use crate::ledger::{Access, Ledger, Stains, Touch, Uses};
use crate::{Error, ErrorKind, Result};

/// Large blocks are multiples of this, the size of a GPU's page.
const PAGE: usize = 2 << 20;
/// The pool may hold twice the peak in use, and this much more.
const SLACK: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockId(usize);

/// One allocation of the back end.
#[derive(Default)]
pub(crate) struct Block {
    memory: Option<Box<dyn Memory>>,
    size: usize,
    /// It is another library's, so it is neither counted nor reused.
    adopted: bool,
    /// The buffer, and the graphs that use it.
    holders: usize,
    /// When it last became free, by the pool's clock.
    freed: u64,
    pub uses: Uses,
    /// What the host is using now, and on which thread.
    pub pins: Vec<(Touch, ThreadId)>,
    pub stains: Stains,
}

#[derive(Default)]
pub(crate) struct Pool {
    blocks: Vec<Block>,
    vacant: Vec<BlockId>,
    /// By size.
    free: BTreeSet<(usize, BlockId)>,
    /// Adopted blocks that have no holder, and go when their commands have ended.
    parting: Vec<BlockId>,
    clock: u64,
    stats: MemoryStats,
}

/// How much of a device's memory Heddle holds. Sizes are rounded up, as the pool rounds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Bytes of live buffers, and of those that graphs keep alive.
    pub used_bytes: u64,
    /// The most that `used_bytes` has been.
    pub peak_used_bytes: u64,
    /// Bytes taken from the device: those used, and those kept for reuse.
    pub reserved_bytes: u64,
    /// The most that `reserved_bytes` has been.
    pub peak_reserved_bytes: u64,
    /// How many buffers hold `used_bytes`.
    pub buffers: u64,
    /// How often the pool has had to ask the device for memory.
    pub device_allocations: u64,
}

impl Index<BlockId> for Pool {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0]
    }
}

impl IndexMut<BlockId> for Pool {
    fn index_mut(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.0]
    }
}

impl Pool {
    pub fn stats(&self) -> MemoryStats {
        self.stats
    }

    /// Adds a holder to a block that has one.
    pub fn hold(&mut self, id: BlockId) {
        self[id].holders += 1;
    }

    /// A block with one holder.
    pub fn adopt(&mut self, memory: Box<dyn Memory>, size: usize) -> BlockId {
        let memory = Some(memory);
        self.insert(Block { memory, size, adopted: true, holders: 1, ..Block::default() })
    }

    /// A block that stands for all of another library's memory. See [`Guest`](crate::Guest).
    pub fn window(&mut self) -> BlockId {
        self.insert(Block { size: usize::MAX, adopted: true, holders: 1, ..Block::default() })
    }

    /// How many blocks start at an address, and may yet be given new commands.
    pub fn blocks_at(&self, address: Address) -> usize {
        let is_there = |block: &&Block| {
            block.memory.as_ref().is_some_and(|memory| memory.address() == address)
                && (block.holders > 0 || !block.adopted)
        };
        self.blocks.iter().filter(is_there).count()
    }

    pub fn is_window(&self, id: BlockId) -> bool {
        self[id].adopted && self[id].memory.is_none()
    }

    fn lend(&mut self, id: BlockId) -> (BlockId, Address) {
        let size = self[id].size;
        self[id].holders = 1;
        self.free.remove(&(size, id));
        self.stats.buffers += 1;
        self.stats.used_bytes += size as u64;
        self.stats.peak_used_bytes = self.stats.peak_used_bytes.max(self.stats.used_bytes);
        (id, self[id].memory.as_ref().map_or(0, |memory| memory.address()))
    }

    fn take_back(&mut self, id: BlockId) {
        let size = self[id].size;
        self.clock += 1;
        self[id].freed = self.clock;
        self.free.insert((size, id));
        self.stats.buffers -= 1;
        self.stats.used_bytes -= size as u64;
    }

    fn grow(&mut self, memory: Box<dyn Memory>, size: usize) -> BlockId {
        self.stats.device_allocations += 1;
        self.stats.reserved_bytes += size as u64;
        self.stats.peak_reserved_bytes =
            self.stats.peak_reserved_bytes.max(self.stats.reserved_bytes);
        self.insert(Block { memory: Some(memory), size, ..Block::default() })
    }

    fn insert(&mut self, block: Block) -> BlockId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.blocks.push(Block::default());
            BlockId(self.blocks.len() - 1)
        });
        self[id] = block;
        id
    }

    fn remove(&mut self, id: BlockId) -> Block {
        self.vacant.push(id);
        std::mem::take(&mut self[id])
    }

    pub fn whole(&self, block: BlockId) -> Touch {
        Touch { block, bytes: 0..self[block].size, access: Access::Overwrite }
    }

    /// The free blocks that would serve, smallest first.
    fn fitting(&self, size: usize) -> impl Iterator<Item = BlockId> {
        let largest = (size.saturating_add(size / 4), BlockId(usize::MAX));
        self.free.range((size, BlockId(0))..=largest).map(|&(_, id)| id)
    }

    /// How far past its allowance a new block would take the pool.
    fn excess(&self, size: usize, device_bytes: u64) -> u64 {
        let peak = self.stats.peak_used_bytes.max(self.stats.used_bytes + size as u64);
        let allowance = peak.saturating_mul(2).saturating_add(SLACK).min(device_bytes / 4 * 3);
        (self.stats.reserved_bytes + size as u64).saturating_sub(allowance)
    }
}

impl Ledger {
    /// The parting blocks that no command uses any more.
    pub(crate) fn take_parted(&mut self) -> Vec<Block> {
        let mut parting = std::mem::take(&mut self.pool.parting);
        let is_idle = |id: &mut BlockId| self.conflicts(self.pool.whole(*id)).next().is_none();
        let idle: Vec<_> = parting.extract_if(.., is_idle).collect();
        self.pool.parting = parting;
        idle.into_iter().map(|id| self.pool.remove(id)).collect()
    }
}

/// Few enough sizes that blocks get reused, with a quarter wasted at most.
fn block_size(bytes: usize) -> Option<usize> {
    let step = (bytes.checked_next_power_of_two()? / 8).clamp(ALIGNMENT, PAGE);
    bytes.checked_next_multiple_of(step).filter(|&size| isize::try_from(size).is_ok())
}

/// A free block that no queue but `track` may still be using.
fn ready_block(ledger: &Ledger, size: usize, track: Option<&Track>) -> Option<BlockId> {
    ledger.pool.fitting(size).find(|&id| {
        let mut uses = ledger.conflicts(ledger.pool.whole(id));
        uses.all(|point| track.is_some_and(|track| track.index == point.track.index))
    })
}

impl Context {
    /// A block whose first write will be queued on `track`, or else made by the host.
    pub fn allocate(&self, bytes: usize, track: Option<&Track>) -> Result<(BlockId, Address)> {
        let device_bytes = self.backend.info().memory_bytes.unwrap_or(u64::MAX);
        let size = block_size(bytes).ok_or_else(|| self.out_of_memory(bytes as u128))?;
        let mut ledger = self.ledger.lock();
        if ready_block(&ledger, size, track).is_none() && ledger.pool.fitting(size).next().is_some()
        {
            parking_lot::MutexGuard::unlocked(&mut ledger, || self.poll())?;
        }
        if let Some(id) = ready_block(&ledger, size, track) {
            return Ok(ledger.pool.lend(id));
        }
        if ledger.pool.stats.used_bytes + bytes as u64 > device_bytes {
            drop(ledger);
            return Err(self.out_of_memory(bytes as u128));
        }
        let excess = ledger.pool.excess(size, device_bytes);
        let oldest = ledger.pool.fitting(size).min_by_key(|&id| ledger.pool[id].freed);
        if let Some(busy) = oldest.filter(|_| excess > 0) {
            return Ok(ledger.pool.lend(busy));
        }
        drop(ledger);

        if excess > 0 {
            // A little extra, so that the next few allocations need not do this again.
            self.trim(excess + SLACK / 2)?;
        }
        let full = |error: &Error| error.kind() == ErrorKind::OutOfMemory;
        let mut memory = self.backend.allocate(size);
        if memory.as_ref().is_err_and(full) {
            self.trim(u64::MAX)?;
            memory = self.backend.allocate(size);
        }
        let explain = |cause| {
            let text = format!("{} ({cause})", self.out_of_memory(bytes as u128));
            Error::new(ErrorKind::OutOfMemory, text)
        };
        let memory = memory.map_err(|error| if full(&error) { explain(error) } else { error })?;
        let mut ledger = self.ledger.lock();
        let id = ledger.pool.grow(memory, size);
        Ok(ledger.pool.lend(id))
    }

    /// Takes a holder from a block. The last one of an adopted block waits for its commands, unless
    /// the device is serial.
    pub fn release(&self, id: BlockId) {
        let mut ledger = self.ledger.lock();
        ledger.pool[id].holders -= 1;
        if ledger.pool[id].holders > 0 {
            return;
        }
        if !ledger.pool[id].adopted {
            return ledger.pool.take_back(id);
        }
        if self.backend.is_serial() {
            ledger.pool.parting.push(id);
            let parted = ledger.take_parted();
            drop(ledger);
            return drop(parted);
        }
        let uses: Vec<_> = ledger.conflicts(ledger.pool.whole(id)).collect();
        drop(ledger);
        // If the device cannot say that they have ended, the memory is leaked.
        if uses.into_iter().all(|point| self.finish(point).is_ok()) {
            let block = self.ledger.lock().pool.remove(id);
            drop(block);
        }
    }

    /// Gives the device back this many bytes of free blocks, oldest first, or all that there are.
    pub fn trim(&self, mut bytes: u64) -> Result<()> {
        let mut oldest: Vec<_> = {
            let pool = &self.ledger.lock().pool;
            pool.free.iter().map(|&(size, id)| (pool[id].freed, size, id)).collect()
        };
        oldest.sort_unstable();
        for (_, size, id) in oldest {
            while bytes > 0 {
                let mut ledger = self.ledger.lock();
                // Another thread may have taken it meanwhile.
                if !ledger.pool.free.contains(&(size, id)) {
                    break;
                }
                let last_use = ledger.conflicts(ledger.pool.whole(id)).next();
                if let Some(point) = last_use {
                    drop(ledger);
                    if cfg!(target_family = "wasm") {
                        // A browser cannot wait.
                        break;
                    }
                    self.finish(point)?;
                } else {
                    ledger.pool.free.remove(&(size, id));
                    ledger.pool.stats.reserved_bytes -= size as u64;
                    let block = ledger.pool.remove(id);
                    // Freeing can be slow.
                    drop(ledger);
                    drop(block);
                    bytes = bytes.saturating_sub(size as u64);
                    break;
                }
            }
        }
        Ok(())
    }

    pub fn out_of_memory(&self, bytes: u128) -> Error {
        let used = self.ledger.lock().pool.stats.used_bytes;
        let total = self.backend.info().memory_bytes;
        let total = total.map(|total| format!(" of its {total}")).unwrap_or_default();
        let text = format!(
            "`{}` is out of memory: {bytes} bytes were asked for, and buffers hold {used}{total}",
            self.name()
        );
        Error::new(ErrorKind::OutOfMemory, text)
    }
}
