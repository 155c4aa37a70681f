//! Allocating, copying and filling.

use super::list;
use crate::memory::{Pool, Source, TOTAL_MEMORY, pointer};
use crate::state::{Driver, Status, device, find, handle, require};
use crate::stream::{Action, Work};
use crate::sys::*;
use std::ffi::{c_uint, c_void};

const GRANULARITY: usize = 2 << 20;

fn copy(d: &mut Driver, to: u64, from: u64, width: usize, stream: CUstream) -> Status {
    let touches = vec![d.touch(to, width)?, d.touch(from, width)?];
    if to.abs_diff(from) < width as u64 {
        return Err(d.complain(CUDA_ERROR_INVALID_VALUE, "the two sides of a copy overlap".into()));
    }
    let action = Action::Copy { to, from, width, rows: 1, to_pitch: 0, from_pitch: 0 };
    d.enqueue(stream, Work { action, touches })
}

fn write(d: &mut Driver, to: u64, pattern: &[u8], count: usize, stream: CUstream) -> Status {
    let touches = vec![d.touch(to, pattern.len() * count)?];
    d.enqueue(
        stream,
        Work { action: Action::Write { to, pattern: pattern.into(), count }, touches },
    )
}

/// The start of the reserved addresses that hold `address`, and how many there are.
fn reservation(d: &Driver, address: u64) -> Status<(u64, usize)> {
    match d.blocks.range(..=address).next_back().map(|(&start, block)| (start, block.source)) {
        Some((start, Source::Reserved(size))) if address < start + size as u64 => Ok((start, size)),
        _ => Err(CUDA_ERROR_INVALID_VALUE),
    }
}

export! {
    Use fn cuMemGetInfo_v2(d, free: &mut usize, total: &mut usize) {
        (*free, *total) = (d.free_memory(), TOTAL_MEMORY);
    }

    Create fn cuMemAlloc_v2(d, address: &mut u64, bytes: usize) {
        *address = d.allocate(bytes, Source::Device)?;
    }

    Create fn cuMemAllocManaged(d, address: &mut u64, bytes: usize, _: c_uint) {
        *address = d.allocate(bytes, Source::Managed)?;
    }

    Release fn cuMemFree_v2(d, address: u64) {
        let managed = d.source_at(address) == Ok(Source::Managed);
        d.free(address, if managed { Source::Managed } else { Source::Device })?;
    }

    Use fn cuMemGetAddressRange_v2(d, start: &mut u64, bytes: &mut usize, address: u64) {
        *start = d.block_at(address, 1).ok_or(CUDA_ERROR_NOT_FOUND)?.0;
        *bytes = d.blocks[start].len;
    }

    Use fn cuPointerGetAttribute(d, value: &mut u32, attribute: c_uint, address: u64) {
        let block = &d.blocks[&d.block_at(address, 1).ok_or(CUDA_ERROR_INVALID_VALUE)?.0];
        *value = match attribute {
            CU_POINTER_ATTRIBUTE_IS_MANAGED => u32::from(block.source == Source::Managed),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => block.device as u32,
            _ => return Err(CUDA_ERROR_INVALID_VALUE),
        };
    }

    Create fn cuMemHostAlloc(d, host: &mut *mut u8, bytes: usize, _: c_uint) {
        *host = pointer(d.allocate(bytes, Source::Pinned)?);
    }

    Release fn cuMemFreeHost(d, host: *mut c_void) { d.free(host.addr() as u64, Source::Pinned)? }

    Use fn cuMemPrefetchAsync(d, address: u64, bytes: usize, _: CUdevice, stream: CUstream) {
        let touches = vec![d.touch(address, bytes)?];
        d.enqueue(stream, Work { action: Action::Nothing, touches })?;
    }

    Use fn cuMemAdvise(d, address: u64, bytes: usize, _: c_uint, _: CUdevice) {
        d.touch(address, bytes)?;
    }

    Global fn cuDeviceGetDefaultMemPool(d, pool: &mut CUmemoryPool, device: CUdevice) {
        let (id, device) = (0x200 + device as usize, device as usize);
        d.pools.entry(id).or_insert(Pool { default: true, device, ..Pool::default() });
        *pool = handle(id);
    }

    Create fn cuMemPoolCreate(d, pool: &mut CUmemoryPool, properties: &CUmemPoolProps) {
        let (id, device) = (d.fresh_id(), properties.location.id as usize);
        d.pools.insert(id, Pool { device, max: properties.maxSize, ..Pool::default() });
        *pool = handle(id);
    }

    Release fn cuMemPoolDestroy(d, pool: CUmemoryPool) { find!(d.pools.remove(pool.addr())); }

    Use fn cuMemPoolGetAttribute(d, pool: CUmemoryPool, attribute: c_uint, value: &mut u64) {
        let (used, pool) = (d.used_in(pool.addr()), find!(d.pools.get(pool.addr())));
        *value = match attribute {
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.threshold,
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT | CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => used,
            _ => pool.peak,
        };
    }

    Use fn cuMemPoolSetAttribute(d, pool: CUmemoryPool, attribute: c_uint, value: &u64) {
        require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)?;
        find!(d.pools.get_mut(pool.addr())).threshold = *value;
    }

    Use fn cuMemPoolSetAccess(d, pool: CUmemoryPool, _: *const CUmemAccessDesc, _: usize) {
        find!(d.pools.get(pool.addr()));
    }

    Use fn cuMemPoolTrimTo(d, pool: CUmemoryPool, _: usize) { find!(d.pools.get(pool.addr())); }

    Create fn cuMemAllocFromPoolAsync(d, address: &mut u64, bytes: usize, pool: CUmemoryPool,
        stream: CUstream) {
        let (_, id) = (d.running_stream(stream)?, pool.addr());
        let used = d.used_in(id).saturating_add(bytes as u64);
        let &Pool { max, device: home, peak, .. } = find!(d.pools.get(id));
        require(home == device())?;
        if max != 0 && used > max as u64 {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        } else if bytes > d.free_memory() {
            d.run_all(); // Frees may be waiting.
        }
        *address = d.allocate(bytes, Source::Pool(id))?;
        find!(d.pools.get_mut(id)).peak = peak.max(used);
    }

    Release fn cuMemFreeAsync(d, address: u64, stream: CUstream) {
        d.running_stream(stream)?;
        let Some(source @ &mut Source::Pool(pool)) = d.blocks.get_mut(&address).map(|b| &mut b.source)
        else {
            let message = format!("{address:#x} is freed, but is no live block of a pool");
            return Err(d.complain(CUDA_ERROR_INVALID_VALUE, message));
        };
        *source = Source::Freeing(pool);
        d.enqueue(stream, Action::Free(address).into())?;
    }

    // Virtual memory. Only mapping from the start of a reservation, with no gaps, is supported.
    Use fn cuMemGetAllocationGranularity(_, bytes: &mut usize, _: &CUmemAllocationProp, _: c_uint) {
        *bytes = GRANULARITY;
    }

    Create fn cuMemAddressReserve(d, address: &mut u64, bytes: usize, _: usize, _: u64, _: u64) {
        require(bytes > 0 && bytes.is_multiple_of(GRANULARITY))?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let start = libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0);
        if start == libc::MAP_FAILED {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        *address = start.expose_provenance() as u64;
        d.add_block(*address, 0, Source::Reserved(bytes), Vec::new());
    }

    Release fn cuMemAddressFree(d, address: u64, bytes: usize) {
        if d.blocks.get(&address).is_some_and(|block| block.len > 0) {
            return Err(d.complain(CUDA_ERROR_INVALID_VALUE, "mapped addresses are freed".into()));
        }
        d.free(address, Source::Reserved(bytes))?;
        libc::munmap(pointer(address).cast(), bytes);
    }

    Create fn cuMemCreate(d, physical: &mut usize, bytes: usize, _: &CUmemAllocationProp, _: u64) {
        require(bytes > 0 && bytes.is_multiple_of(GRANULARITY))?;
        if bytes > d.free_memory() {
            return Err(CUDA_ERROR_OUT_OF_MEMORY);
        }
        *physical = d.fresh_id();
        d.physical.insert(*physical);
    }

    Release fn cuMemRelease(d, physical: usize) {
        if !d.physical.remove(&physical) {
            return Err(d.stale("physical memory", physical));
        }
    }

    Create fn cuMemMap(d, address: u64, bytes: usize, _: usize, physical: usize, _: u64) {
        let (start, size) = reservation(d, address)?;
        let mapped = &mut d.blocks.get_mut(&start).expect("it was just seen").len;
        require(d.physical.contains(&physical))?;
        require(address == start + *mapped as u64 && *mapped + bytes <= size)?;
        *mapped += bytes;
    }

    Create fn cuMemSetAccess(d, address: u64, bytes: usize, _: &CUmemAccessDesc, _: usize) {
        d.touch(address, bytes)?;
        libc::mprotect(pointer(address).cast(), bytes, libc::PROT_READ | libc::PROT_WRITE);
    }

    Release fn cuMemUnmap(d, address: u64, bytes: usize) {
        let (start, size) = reservation(d, address)?;
        require(address + bytes as u64 == start + d.blocks[&start].len as u64)?;
        if address == start {
            d.expect_idle(start, Source::Reserved(size))?;
        }
        d.blocks.entry(start).and_modify(|block| block.len -= bytes);
    }

    Create fn cuMemcpyAsync(d, to: u64, from: u64, bytes: usize, stream: CUstream) {
        copy(d, to, from, bytes, stream)?;
    }

    Create fn cuMemcpyPeerAsync(d, to: u64, _: CUcontext, from: u64, _: CUcontext, bytes: usize,
        stream: CUstream) {
        copy(d, to, from, bytes, stream)?;
    }

    Create fn cuMemcpyHtoDAsync_v2(d, to: u64, from: *const u8, bytes: usize, stream: CUstream) {
        match d.block_at(from.addr() as u64, 1) {
            Some(_) => copy(d, to, from.addr() as u64, bytes, stream)?,
            // Pageable memory is read before the call returns.
            None => write(d, to, list(from, bytes), 1, stream)?,
        }
    }

    Create fn cuMemcpyHtoD_v2(d, to: u64, from: *const u8, bytes: usize) {
        write(d, to, list(from, bytes), 1, std::ptr::null_mut())?;
    }

    Create fn cuMemcpyDtoHAsync_v2(d, to: *mut u8, from: u64, bytes: usize, stream: CUstream) {
        if d.block_at(to.addr() as u64, 1).is_some() {
            return copy(d, to.addr() as u64, from, bytes, stream);
        }
        // Pageable memory is written before the call returns.
        let id = d.running_stream(stream)?;
        d.run_to(d.end_of(id));
        d.health().and(d.touch(from, bytes))?;
        to.copy_from(pointer(from), bytes);
    }

    Create fn cuMemcpy2DAsync_v2(d, copy: &CUDA_MEMCPY2D, stream: CUstream) {
        let &CUDA_MEMCPY2D {
            dstDevice: to, dstPitch: to_pitch, srcDevice: from, srcPitch: from_pitch,
            WidthInBytes: width, Height: rows, ..
        } = copy;
        require(rows > 0 && width <= to_pitch.min(from_pitch))?;
        let span = |pitch| (rows - 1) * pitch + width;
        let touches = vec![d.touch(to, span(to_pitch))?, d.touch(from, span(from_pitch))?];
        let action = Action::Copy { to, from, width, rows, to_pitch, from_pitch };
        d.enqueue(stream, Work { action, touches })?;
    }

    Create fn cuMemsetD8Async(d, to: u64, value: u8, count: usize, stream: CUstream) {
        write(d, to, &[value], count, stream)?;
    }

    Create fn cuMemsetD16Async(d, to: u64, value: u16, count: usize, stream: CUstream) {
        require(to.is_multiple_of(2))?;
        write(d, to, &value.to_ne_bytes(), count, stream)?;
    }

    Create fn cuMemsetD32Async(d, to: u64, value: u32, count: usize, stream: CUstream) {
        require(to.is_multiple_of(4))?;
        write(d, to, &value.to_ne_bytes(), count, stream)?;
    }

    // Handles open only in the process that made them, which the real driver refuses.
    Use fn cuIpcGetMemHandle(d, exported: &mut CUipcMemHandle, address: u64) {
        require(d.blocks.get(&address).is_some_and(|block| block.source == Source::Device))?;
        exported.reserved[..8].copy_from_slice(&address.to_ne_bytes());
    }

    Create fn cuIpcOpenMemHandle_v2(d, address: &mut u64, exported: CUipcMemHandle, _: c_uint) {
        *address = u64::from_ne_bytes(exported.reserved.as_chunks().0[0]);
        require(d.blocks.contains_key(address))?;
        d.imports.push(*address);
    }

    Release fn cuIpcCloseMemHandle(d, address: u64) {
        match d.imports.iter().position(|&import| import == address) {
            Some(at) => d.imports.remove(at),
            None => return Err(d.stale("imported memory at", address as usize)),
        };
    }
}
