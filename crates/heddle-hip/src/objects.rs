//! HIP's objects, each with its device, and destroyed when dropped.

use std::ffi::c_int;

use heddle_runtime::Result;

use crate::sys::out;
use crate::sys::runtime::Runtime;

#[derive(Clone, Copy)]
pub struct Device {
    pub hip: &'static Runtime,
    pub index: c_int,
}

impl Device {
    /// Makes this the thread's device for `call`, and puts back the one that other code chose.
    #[inline]
    pub fn call<T>(self, call: impl FnOnce(&Runtime) -> Result<T>) -> Result<T> {
        let Self { hip, index } = self;
        // SAFETY: the call writes one number.
        let previous = out(|previous| unsafe { hip.hipGetDevice(previous) })?;
        if previous == index {
            return call(hip);
        }
        // SAFETY: HIP checks the index.
        unsafe { hip.hipSetDevice(index) }?;
        let outcome = call(hip);
        // SAFETY: as above. A failure must not hide work that has been queued.
        let _ = unsafe { hip.hipSetDevice(previous) };
        outcome
    }

    /// # Safety
    /// `create` writes a new handle, and `destroy` is the function that releases it.
    pub unsafe fn create<H: Copy + Default>(
        self,
        create: impl FnOnce(&Runtime, *mut H) -> Result<()>,
        destroy: Destroy<H>,
    ) -> Result<Owned<H>> {
        let handle = self.call(|hip| out(|handle| create(hip, handle)))?;
        Ok(Owned { device: self, handle, destroy })
    }
}

type Destroy<H> = unsafe fn(&Runtime, H) -> Result<()>;

pub struct Owned<H: Copy> {
    device: Device,
    pub handle: H,
    destroy: Destroy<H>,
}

impl<H: Copy> Owned<H> {
    pub fn device(&self) -> Device {
        self.device
    }

    /// Gives `call` the handle, with its device current.
    #[inline]
    pub fn call<T>(&self, call: impl FnOnce(&Runtime, H) -> Result<T>) -> Result<T> {
        self.device.call(|hip| call(hip, self.handle))
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and the runtime keeps modules and graphs until their work has
        // ended. HIP lets a stream or an event go while it is busy.
        let _ = self.call(|hip, handle| unsafe { (self.destroy)(hip, handle) });
    }
}
