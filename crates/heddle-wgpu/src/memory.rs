//! Addresses for buffers, which have none: a buffer's number, and an offset in the low bits.

use std::sync::Arc;

use heddle_runtime::backend::{Address, Memory};
use heddle_runtime::{Error, ErrorKind, Result};
use slab::Slab;
use wgpu::BufferUsages;

use crate::backend::Shared;

const OFFSET_BITS: u32 = 40;

pub const USAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// Each with how many allocations stand for it, since one may be adopted twice.
#[derive(Default)]
pub struct Buffers(Slab<(wgpu::Buffer, usize)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(usize);

pub fn locate(address: Address) -> (BufferId, u64) {
    (BufferId((address >> OFFSET_BITS) as usize - 1), address & ((1 << OFFSET_BITS) - 1))
}

impl std::ops::Index<BufferId> for Buffers {
    type Output = wgpu::Buffer;

    fn index(&self, id: BufferId) -> &wgpu::Buffer {
        &self.0[id.0].0
    }
}

impl Buffers {
    /// The ledger knows nothing of what is done to such a buffer under its other names.
    pub fn is_aliased(&self, id: BufferId) -> bool {
        self.0[id.0].1 > 1
    }
}

pub struct Allocation {
    shared: Arc<Shared>,
    id: BufferId,
}

impl Shared {
    pub fn allocate(self: &Arc<Self>, bytes: u64) -> Result<Allocation> {
        let limit = self.limits.max_buffer_size.min(1 << OFFSET_BITS);
        if bytes > limit {
            let text = format!(
                "a buffer of {bytes} bytes is past the limit of `{}`, whose `max_buffer_size` is {limit}",
                self.info.name
            );
            return Err(Error::new(ErrorKind::OutOfMemory, text));
        }
        // So that an application can draw from what it is lent.
        let drawing = BufferUsages::VERTEX | BufferUsages::INDEX | BufferUsages::INDIRECT;
        let buffer = self.gpu.buffer(bytes, USAGE | drawing)?;
        let id = BufferId(self.buffers.write().0.insert((buffer, 1)));
        Ok(Allocation { shared: self.clone(), id })
    }

    pub fn adopt(self: &Arc<Self>, buffer: wgpu::Buffer) -> Result<Allocation> {
        let invalid = |text| Err(Error::new(ErrorKind::InvalidInput, text));
        let lacking = USAGE - buffer.usage();
        if !lacking.is_empty() {
            return invalid(format!("cannot adopt a `wgpu::Buffer` that lacks {lacking:?}"));
        }
        if !buffer.size().is_multiple_of(4) {
            let size = buffer.size();
            return invalid(format!(
                "cannot adopt a `wgpu::Buffer` of {size} bytes: that is no multiple of 4"
            ));
        }
        // This shows a mapped, destroyed or foreign buffer before it can spoil a batch.
        self.gpu.guard(ErrorKind::InvalidInput, || {
            let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
            encoder.clear_buffer(&buffer, 0, Some(0));
            self.gpu.queue.submit([encoder.finish()])
        })?;
        // The ledger does not know that earlier commands may use it under another name.
        self.flush()?;
        let buffers = &mut self.buffers.write().0;
        let known = buffers.iter().find(|(_, entry)| entry.0 == buffer).map(|(id, _)| id);
        let id = known.unwrap_or_else(|| buffers.insert((buffer, 0)));
        buffers[id].1 += 1;
        Ok(Allocation { shared: self.clone(), id: BufferId(id) })
    }

    pub fn find(&self, address: Address) -> (wgpu::Buffer, u64) {
        let (id, offset) = locate(address);
        (self.buffers.read()[id].clone(), offset)
    }
}

impl Memory for Allocation {
    fn address(&self) -> Address {
        (self.id.0 as Address + 1) << OFFSET_BITS
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // Held throughout, so that no bind group outlives the number in its key.
        let mut batch = self.shared.batch.lock();
        let buffers = &mut self.shared.buffers.write().0;
        buffers[self.id.0].1 -= 1;
        if buffers[self.id.0].1 == 0 {
            buffers.remove(self.id.0);
            batch.forget(self.id);
        }
    }
}
