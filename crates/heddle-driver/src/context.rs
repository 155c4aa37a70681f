//! Contexts: a device in use.

use crate::error::settled;
use crate::memory::Lane;
use crate::sys::{self, Driver, Handle, out};
use crate::{Device, Error, MemoryPool, Properties, Result, callback, device, lock};
use std::sync::{Mutex, OnceLock};
use std::{fmt, ptr};

/// A device in use: the owner of memory, modules and streams. Clones refer to the same context.
///
/// It is the device's *primary* context, the one that the runtime API, cuBLAS and PyTorch use, and
/// it lasts as long as the process. Any thread may use it: each call makes it current, and puts back
/// any other context that was.
#[derive(Clone)]
pub struct Context(pub(crate) &'static Shared);

pub(crate) struct Shared {
    cu: &'static Driver,
    handle: Handle<sys::CUctx_st>,
    device: Device,
    properties: &'static Properties,
    sticky: OnceLock<Error>,
    captures: Mutex<Captures>,
    pub default_pool: OnceLock<MemoryPool>,
    /// Idle pinned blocks for staged copies.
    pub staging: Mutex<Vec<Lane>>,
}

/// Waiting for a whole context would break the captures in it, so such waits are put off.
#[derive(Default)]
struct Captures {
    active: usize,
    deferred: Vec<Box<dyn FnOnce() + Send>>,
}

static PRIMARY: Mutex<Vec<Context>> = Mutex::new(Vec::new());

/// A setting of a context, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
pub enum Limit {
    /// Each thread's stack.
    StackSize = sys::CU_LIMIT_STACK_SIZE,
    /// The buffer behind `printf` in kernels.
    PrintfBufferSize = sys::CU_LIMIT_PRINTF_FIFO_SIZE,
    /// The heap behind `malloc` in kernels.
    MallocHeapSize = sys::CU_LIMIT_MALLOC_HEAP_SIZE,
    /// The part of L2 that is set aside for persisting accesses.
    PersistingL2CacheSize = sys::CU_LIMIT_PERSISTING_L2_CACHE_SIZE,
}

/// How much of a device's memory is free, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// Not held by any process or pool.
    pub free: usize,
    /// In all.
    pub total: usize,
}

impl Context {
    /// The primary context of device `index`.
    pub fn new(index: usize) -> Result<Self> {
        Device::get(index)?.context()
    }

    pub(crate) fn primary(device: Device) -> Result<Self> {
        let (cu, properties) = (device::driver()?, device.properties()?);
        let mut known = lock(&PRIMARY);
        if let Some(context) = known.iter().find(|context| context.device() == device) {
            return Ok(context.clone());
        }
        if !properties.unified_addressing {
            return Err(Error::Unsupported(format!("{} lacks unified addressing", device.name()?)));
        }
        // SAFETY: the call writes one handle.
        let handle = out(|handle| unsafe { cu.cuDevicePrimaryCtxRetain(handle, device.as_raw()) })?;
        let context = Self::keep(cu, handle, device, properties);
        known.push(context.clone());
        Ok(context)
    }

    /// Adopts a context that other code made.
    ///
    /// # Safety
    /// `handle` stays valid while anything made through the result lives.
    pub unsafe fn from_raw(handle: sys::CUcontext) -> Result<Self> {
        if let Some(context) = lock(&PRIMARY).iter().find(|context| context.as_raw() == handle) {
            return Ok(context.clone());
        }
        let cu = device::driver()?;
        let _bound = Bound::new(cu, handle)?;
        // SAFETY: the call writes one integer.
        let device = Device::from_raw(out(|device| unsafe { cu.cuCtxGetDevice(device) })?)?;
        Ok(Self::keep(cu, handle, device, device.properties()?))
    }

    fn keep(
        cu: &'static Driver,
        handle: sys::CUcontext,
        device: Device,
        properties: &'static Properties,
    ) -> Self {
        let (sticky, captures, default_pool, staging) = Default::default();
        let handle = Handle(handle);
        let shared =
            Shared { cu, handle, device, properties, sticky, captures, default_pool, staging };
        Self(Box::leak(Box::new(shared)))
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> sys::CUcontext {
        self.0.handle.get()
    }

    /// The device.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// The device's limits and capabilities.
    pub fn properties(&self) -> &'static Properties {
        self.0.properties
    }

    /// The error that ruined this context, if one has been seen.
    pub fn sticky_error(&self) -> Option<&Error> {
        self.0.sticky.get()
    }

    /// Waits for all work on every stream. This fails while a graph is being captured.
    pub fn sync(&self) -> Result<()> {
        callback::refuse_inside()?;
        if lock(&self.0.captures).active > 0 {
            let message = "a context cannot be synchronised while a graph is being captured in it";
            return Err(Error::InvalidInput(message.into()));
        }
        self.wait()
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the call takes no pointer.
        self.call(|cu| unsafe { cu.cuCtxSynchronize() })
    }

    /// How much memory is free.
    pub fn memory_info(&self) -> Result<MemoryInfo> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call writes two integers.
        self.call(|cu| unsafe { cu.cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(MemoryInfo { free, total })
    }

    /// Reads a setting.
    pub fn limit(&self, limit: Limit) -> Result<usize> {
        // SAFETY: the call writes one integer.
        self.call(|cu| out(|bytes| unsafe { cu.cuCtxGetLimit(bytes, limit as u32) }))
    }

    /// Changes a setting. The driver may round it.
    pub fn set_limit(&self, limit: Limit, bytes: usize) -> Result<()> {
        // SAFETY: the call takes no pointer.
        self.call(|cu| unsafe { cu.cuCtxSetLimit(limit as u32, bytes) })
    }

    /// Lets this context's kernels reach the memory of `peer`, outside pools: for those see
    /// [`MemoryPool::allow_peer`]. Copies between devices work without this, but more slowly.
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        // SAFETY: both handles are live.
        match self.call(|cu| unsafe { cu.cuCtxEnablePeerAccess(peer.as_raw(), 0) }) {
            Err(error) if error.is(sys::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) => Ok(()),
            other => other,
        }
    }

    /// Makes it the calling thread's context, as `cudaSetDevice` does. Only other libraries need that.
    #[doc(hidden)] // For heddle-python.
    pub fn set_current(&self) -> Result<()> {
        callback::refuse_inside()?;
        // SAFETY: a `Context`'s handle is live.
        unsafe { self.0.cu.cuCtxSetCurrent(self.as_raw()) }
    }

    /// Runs `work` with this context current on the calling thread, as other libraries expect.
    pub fn with_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        self.call(|_| Ok(work()))
    }

    /// Calls the driver with this context current, and keeps the first sticky error.
    #[inline]
    pub(crate) fn call<R>(&self, call: impl FnOnce(&Driver) -> Result<R>) -> Result<R> {
        callback::refuse_inside()?;
        let _bound = Bound::new(self.0.cu, self.as_raw())?;
        call(self.0.cu).map_err(|error| self.note(error))
    }

    #[cold]
    pub(crate) fn note(&self, error: Error) -> Error {
        if error.is_sticky() { self.0.sticky.get_or_init(|| error).clone() } else { error }
    }

    /// Fails unless the device has a capability.
    pub(crate) fn require(&self, has: bool, capability: &str) -> Result<()> {
        if has {
            return Ok(());
        }
        let (name, arch) = (self.device().name()?, self.properties().arch());
        Err(Error::Unsupported(format!("{name} ({arch}) does not support {capability}")))
    }

    /// Destroys a driver object, for `Drop`, which has nobody to tell of a failure.
    pub(crate) fn release(&self, destroy: impl FnOnce(&Driver) -> Result<()> + Send + 'static) {
        let context = self.clone();
        callback::outside(move || drop(context.call(destroy)));
    }

    /// Runs `release` once all work now in the context has ended, or leaks it if that is unknown.
    pub(crate) fn when_idle(&self, release: Box<dyn FnOnce() + Send>) {
        let context = self.clone();
        let release = std::mem::ManuallyDrop::new(release);
        callback::outside(move || {
            let mut captures = lock(&context.0.captures);
            if captures.active > 0 {
                captures.deferred.push(std::mem::ManuallyDrop::into_inner(release));
            } else if settled(context.wait()) {
                drop(captures);
                std::mem::ManuallyDrop::into_inner(release)();
            }
        });
    }

    pub(crate) fn capture_began(&self) {
        lock(&self.0.captures).active += 1;
    }

    pub(crate) fn capture_ended(&self) {
        let deferred = {
            let mut captures = lock(&self.0.captures);
            captures.active -= 1;
            std::mem::take(&mut captures.deferred)
        };
        deferred.into_iter().for_each(|release| self.when_idle(release));
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.handle.get() == other.0.handle.get()
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("device", &self.device().index()).finish()
    }
}

/// Makes a context current. It stays current afterwards, unless it displaced another.
struct Bound {
    cu: &'static Driver,
    displaced: sys::CUcontext,
}

impl Bound {
    #[inline]
    fn new(cu: &'static Driver, context: sys::CUcontext) -> Result<Self> {
        // SAFETY: the call writes one handle.
        let current = out(|current| unsafe { cu.cuCtxGetCurrent(current) })?;
        if current == context {
            return Ok(Self { cu, displaced: ptr::null_mut() });
        }
        // SAFETY: a `Context`'s handle is live.
        unsafe { cu.cuCtxSetCurrent(context) }?;
        Ok(Self { cu, displaced: current })
    }
}

impl Drop for Bound {
    #[inline]
    fn drop(&mut self) {
        if !self.displaced.is_null() {
            // SAFETY: the context was current on this thread a moment ago.
            let _ = unsafe { self.cu.cuCtxSetCurrent(self.displaced) };
        }
    }
}
