//! Device memory that is the host's own.

use std::alloc::{self, Layout};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::pointer;
use crate::backend::{ALIGNMENT, Address, Memory};
use crate::{Error, ErrorKind, Result};

/// The size of a huge page on x86-64, and on AArch64 with 4 KiB pages.
const HUGE_PAGE: usize = 2 << 20;
/// The system starts all large blocks at the same place in a page, so a kernel's buffers would compete
/// for the same sets of each cache. Successive ones skip different multiples of this.
const STAGGER: usize = (64 << 10) + 5 * ALIGNMENT;

pub(super) struct HostMemory {
    start: Address,
    skipped: usize,
    layout: Layout,
}

impl HostMemory {
    pub(super) fn new(bytes: usize) -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let refused = || Error::new(ErrorKind::OutOfMemory, "the system refused the allocation");
        let is_large = bytes >= 2 * HUGE_PAGE;
        // The room is the same for all, or skipping would only undo the shift of a longer block.
        let turn = || COUNT.fetch_add(1, Ordering::Relaxed) % 8;
        let (skipped, room) = if is_large { (turn() * STAGGER, 8 * STAGGER) } else { (0, 0) };
        let bytes = bytes.max(1).saturating_add(room);
        let layout = Layout::from_size_align(bytes, ALIGNMENT).map_err(|_| refused())?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc::alloc(layout) };
        if start.is_null() {
            return Err(refused());
        }
        if is_large {
            prefer_huge_pages(start, bytes);
        }
        Ok(Self { start: start.expose_provenance() as Address, skipped, layout })
    }
}

/// Large buffers then fault in far fewer pages, and miss the TLB less.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn prefer_huge_pages(start: *mut u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let length = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies within the allocation, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

impl Memory for HostMemory {
    fn address(&self) -> Address {
        self.start + self.skipped as Address
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with this layout.
        unsafe { alloc::dealloc(pointer(self.start), self.layout) }
    }
}

/// The memory that this process may use, for
/// [`Info::memory_bytes`](crate::backend::Info::memory_bytes).
pub fn total_bytes() -> Option<u64> {
    // A container that passes its limit is killed, where an error would have served.
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limit = |path| std::fs::read_to_string(path).ok()?.trim().parse().ok();
    Some(limits.into_iter().filter_map(limit).fold(physical_bytes()?, u64::min))
}

fn physical_bytes() -> Option<u64> {
    #[cfg(unix)]
    {
        // SAFETY: `sysconf` takes any name and touches no memory.
        let ask = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
        ask(libc::_SC_PHYS_PAGES)?.checked_mul(ask(libc::_SC_PAGESIZE)?)
    }
    #[cfg(not(unix))]
    None
}
