//! Modules: object code loaded into a context.

use crate::error::invalid;
use crate::raw::Ownership;
use crate::sys::{self, Handle, c_string, out};
use crate::{Buffer, Context, Format, Kernel, Library, ObjectCode, Result, Stream, lock};
use bytemuck::Pod;
use std::sync::{Arc, Mutex, Weak};
use std::{collections::BTreeMap, ffi::CString, ptr};

/// Code loaded into a context. Clones refer to the same module.
///
/// Its kernels and globals keep it loaded. Unloading waits for all work in the context.
#[derive(Clone, Debug)]
pub struct Module(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    context: Context,
    handle: Handle<sys::CUmod_st>,
    ownership: Ownership,
    symbols: BTreeMap<String, String>,
    /// The owner of each variable's buffer, by address.
    globals: Mutex<BTreeMap<sys::CUdeviceptr, Weak<Module>>>,
}

impl Context {
    /// Loads a cubin, a fatbin or PTX. If PTX does not compile, the error holds the log.
    pub fn load(&self, code: &ObjectCode) -> Result<Module> {
        if !matches!(code.format(), Format::Cubin | Format::Fatbin | Format::Ptx) {
            return Err(invalid!("{} must be linked before it is loaded", code.format()));
        }
        let mut log = vec![0u8; 16 << 10];
        let mut options = [sys::CU_JIT_ERROR_LOG_BUFFER, sys::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len())];
        // SAFETY: object code is well formed or NUL-terminated text, and the options give the log's
        // true size.
        let loaded = self.call(|cu| unsafe {
            let (options, values) = (options.as_mut_ptr(), values.as_mut_ptr());
            out(|module| cu.cuModuleLoadDataEx(module, code.as_ptr(), 2, options, values))
        });
        let handle = loaded.map_err(|error| match (error.code(), sys::text_in(&log)) {
            (Some(code), log) if !log.is_empty() && !code.is_sticky() => {
                let reason = format!("{code}{}", code.advice());
                Library::Driver.failed("cuModuleLoadDataEx", reason).with_log(&log)
            }
            _ => error,
        })?;
        Ok(Module::wrap(self, handle, Ownership::Owned, code.symbols.clone()))
    }
}

impl Module {
    fn wrap(
        context: &Context,
        handle: sys::CUmodule,
        ownership: Ownership,
        symbols: BTreeMap<String, String>,
    ) -> Self {
        Self(Arc::new(Shared {
            context: context.clone(),
            handle: Handle(handle),
            ownership,
            symbols,
            globals: Mutex::default(),
        }))
    }

    /// Adopts a module that other code loaded.
    ///
    /// # Safety
    /// `handle` belongs to `context`, and stays valid as long as the result and what is got from it.
    pub unsafe fn from_raw(context: &Context, handle: sys::CUmodule, ownership: Ownership) -> Self {
        Self::wrap(context, handle, ownership, BTreeMap::new())
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> sys::CUmodule {
        self.0.handle.get()
    }

    /// The context.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The kernel with this `extern "C"` name, mangled name or name expression.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let handle = self.find("kernel", name, |cu, symbol| {
            // SAFETY: the module is live, and the call writes one handle.
            out(|kernel| unsafe { cu.cuModuleGetFunction(kernel, self.as_raw(), symbol.as_ptr()) })
        })?;
        Kernel::new(self.context(), handle, name, Some(self.clone()))
    }

    /// A `__device__` or `__constant__` variable, as a buffer of `T` that starts life on `stream`.
    ///
    /// A kernel that names the variable itself is in order with the buffer only on the same stream.
    /// A variable has one buffer at a time.
    pub fn global<T: Pod>(&self, name: &str, stream: &Stream) -> Result<Buffer<T>> {
        if stream.context() != self.context() {
            return Err(invalid!(
                "the stream and the module of `{name}` are in different contexts"
            ));
        }
        let (mut address, mut bytes) = (0, 0);
        self.find("variable", name, |cu, symbol| {
            // SAFETY: the module is live, and the call writes two integers.
            unsafe {
                cu.cuModuleGetGlobal_v2(&mut address, &mut bytes, self.as_raw(), symbol.as_ptr())
            }
        })?;
        let size = size_of::<T>();
        if bytes.checked_rem(size) != Some(0) {
            return Err(invalid!("`{name}` has {bytes} bytes, which is no multiple of {size}"));
        }
        let (mut globals, owner) = (lock(&self.0.globals), Arc::new(self.clone()));
        if globals.get(&address).is_some_and(|earlier| earlier.strong_count() > 0) {
            return Err(invalid!("`{name}` already has a buffer, which must be dropped first"));
        }
        globals.insert(address, Arc::downgrade(&owner));
        // SAFETY: the variable has this size, and lives as long as the module.
        unsafe { Buffer::from_raw(stream, address, bytes / size, owner) }
    }

    fn find<R>(
        &self,
        what: &str,
        name: &str,
        get: impl FnOnce(&sys::Driver, CString) -> Result<R>,
    ) -> Result<R> {
        let symbol = c_string("the name", self.0.symbols.get(name).map_or(name, String::as_str))?;
        match self.context().call(|cu| get(cu, symbol)) {
            Err(error) if error.is(sys::CUDA_ERROR_NOT_FOUND) => Err(invalid!(
                "the module has no {what} `{name}`; one that is not `extern \"C\"` needs a name expression"
            )),
            other => other,
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let (context, handle) = (self.context.clone(), self.handle);
        if self.ownership == Ownership::Owned {
            self.context.when_idle(Box::new(move || {
                // SAFETY: no kernel of the module is running, and nothing can launch one.
                context.release(move |cu| unsafe { cu.cuModuleUnload(handle.get()) });
            }));
        }
    }
}
