//! The host's side of fault records.
//!
//! Records are in host memory that the device can write, so finding that a launch went well takes
//! one load and no call to the driver.

use std::ptr;
use std::sync::Arc;

use heddle_compile::print::cuda::FAULT_RECORDS;
use heddle_runtime::backend::{Address, MAX_IN_FLIGHT, Memory, Ticket};
use heddle_runtime::{RawFault, Result};

use crate::Driver;
use crate::memory::Allocation;

const _: () = assert!(FAULT_RECORDS == MAX_IN_FLIGHT);

/// The printer's `Fault`.
#[derive(Default)]
#[repr(C)]
struct Record {
    tag: u64,
    fault: RawFault,
}

/// One queue's records: one for each ticket in flight.
pub struct Records<D: Driver> {
    driver: Arc<D>,
    first: *mut Record,
}

// SAFETY: it owns its memory, and `take` says who may touch which record.
unsafe impl<D: Driver> Send for Records<D> {}
// SAFETY: as for `Send`.
unsafe impl<D: Driver> Sync for Records<D> {}

impl<D: Driver> Records<D> {
    pub fn new(driver: &Arc<D>) -> Result<Self> {
        let count = FAULT_RECORDS as usize;
        let first = driver.allocate_pinned(count * size_of::<Record>())?.cast::<Record>();
        // SAFETY: the allocation is new, starts a page, and has room for so many.
        unsafe { first.write_bytes(0, count) };
        Ok(Self { driver: driver.clone(), first })
    }

    /// The device's address for a ticket's record.
    pub fn address(&self, ticket: Ticket) -> Address {
        self.place(ticket).expose_provenance() as Address
    }

    /// Empties a ticket's record, and gives the tag and fault that were in it.
    ///
    /// # Safety
    /// Its work has ended, and no other thread is taking it.
    #[inline]
    pub unsafe fn take(&self, ticket: Ticket) -> Option<(u64, RawFault)> {
        let place = self.place(ticket);
        // SAFETY: the place is within the allocation, and by the caller's promise ours alone.
        unsafe {
            if ptr::read_volatile(&raw const (*place).tag) == 0 {
                return None;
            }
            let Record { tag, fault } = place.replace(Record::default());
            Some((tag, fault))
        }
    }

    fn place(&self, ticket: Ticket) -> *mut Record {
        self.first.wrapping_add((ticket % FAULT_RECORDS) as usize)
    }
}

impl<D: Driver> Drop for Records<D> {
    fn drop(&mut self) {
        // SAFETY: a queue is dropped only if it could not be made, so no launch has these.
        unsafe { self.driver.free_pinned(self.first.cast()) }
    }
}

/// The printer's `Faults`: the place in device memory through which launches find their records.
pub struct Gate<D: Driver>(Allocation<D>);

impl<D: Driver> Gate<D> {
    pub fn new(driver: &Arc<D>) -> Result<Self> {
        Allocation::new(driver, size_of::<[u64; 2]>()).map(Self)
    }

    pub fn address(&self) -> Address {
        self.0.address()
    }

    /// Makes later launches on `stream` forget past faults, and count their records from `records`.
    ///
    /// # Safety
    /// Launches on other streams are not using the gate, and `records` outlives those that will.
    pub unsafe fn point_at(&self, records: Address, stream: &D::Stream) -> Result<()> {
        let words = [0, records].map(u64::to_le_bytes);
        // SAFETY: the gate has this size.
        unsafe { D::write(stream, self.address(), words.as_flattened()) }
    }
}
