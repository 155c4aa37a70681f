//! Device memory that frees itself.

use std::sync::Arc;

use heddle_runtime::Result;
use heddle_runtime::backend::{Address, Memory};

use crate::Driver;

pub struct Allocation<D: Driver> {
    driver: Arc<D>,
    address: Address,
}

impl<D: Driver> Allocation<D> {
    pub fn new(driver: &Arc<D>, bytes: usize) -> Result<Self> {
        Ok(Self { driver: driver.clone(), address: driver.allocate(bytes)? })
    }
}

impl<D: Driver> Memory for Allocation<D> {
    fn address(&self) -> Address {
        self.address
    }
}

impl<D: Driver> Drop for Allocation<D> {
    fn drop(&mut self) {
        // SAFETY: the runtime keeps memory, queues and recordings until their work has ended.
        unsafe { self.driver.free(self.address) }
    }
}
