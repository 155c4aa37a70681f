//! Loaded modules, and launches of their kernels. A "cubin" is a shared object for the host.

use crate::fibers::{self, Shape};
use crate::memory::Touch;
use crate::state::{Driver, Id, Status, device, find, require};
use crate::stream::{Action, Work};
use crate::sys::*;
use std::ffi::c_void;
use std::sync::Arc;

pub const STATIC_SHARED_LIMIT: u32 = 48 << 10;
pub const SHARED_LIMIT: u32 = 163 << 10;
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];

pub struct Module {
    pub id: Id,
    pub device: usize,
    library: libloading::Library,
}

/// `standin::Kernel` in the prelude.
#[repr(C)]
struct Descriptor {
    run: fibers::Entry,
    max_threads: u32,
    count: u32,
    sizes: *const usize,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub module: Arc<Module>,
    pub sizes: Vec<usize>,
    pub max_threads: u32,
    pub max_shared: u32,
    /// Of a warp or wave.
    pub lanes: usize,
    run: fibers::Entry,
}

#[derive(Clone)]
pub struct Launch {
    pub function: Function,
    shape: Shape,
    arguments: Vec<Vec<u8>>,
}

impl Module {
    /// # Safety
    /// `image` points to a whole ELF file, or to NUL-terminated text.
    pub unsafe fn load(id: Id, image: *const u8) -> Status<Self> {
        const MACHINE_CUDA: u16 = 190;
        // SAFETY: the comparison stops at a NUL. An ELF file ends with its section headers. The
        // library is one that the stand-in built.
        unsafe {
            if !(0..4).all(|at| *image.add(at) == b"\x7fELF"[at]) {
                return Err(CUDA_ERROR_NO_BINARY_FOR_GPU);
            }
            let header = image.cast::<libc::Elf64_Ehdr>().read_unaligned();
            if header.e_machine == MACHINE_CUDA {
                return Err(CUDA_ERROR_NO_BINARY_FOR_GPU);
            }
            let len =
                header.e_shoff as usize + header.e_shnum as usize * header.e_shentsize as usize;
            // A file of its own gives each load its own globals.
            let file = tempfile::NamedTempFile::new().map_err(|_| CUDA_ERROR_OPERATING_SYSTEM)?;
            std::fs::write(&file, std::slice::from_raw_parts(image, len))
                .map_err(|_| CUDA_ERROR_OPERATING_SYSTEM)?;
            let library = libloading::os::unix::Library::open(Some(file.path()), libc::RTLD_NOW);
            let library = library.map_err(|error| {
                eprintln!("stand-in: {error:?}");
                CUDA_ERROR_INVALID_IMAGE
            })?;
            let module = Self { id, device: device(), library: library.into() };
            module.symbol("standin_host")?.cast::<*mut fibers::Host>().write(fibers::host());
            Ok(module)
        }
    }

    fn symbol(&self, name: &str) -> Status<*mut c_void> {
        // SAFETY: only the symbol's address is taken.
        let symbol = unsafe { self.library.get::<*mut c_void>(name) };
        symbol.map(|symbol| *symbol).map_err(|_| CUDA_ERROR_NOT_FOUND)
    }

    pub fn function(self: &Arc<Self>, name: &str) -> Status<Function> {
        // SAFETY: the compiler defines this symbol as a descriptor, which lists `count` sizes.
        let (kernel, sizes) = unsafe {
            let kernel = &*self.symbol(&format!("standin_kernel_{name}"))?.cast::<Descriptor>();
            (kernel, std::slice::from_raw_parts(kernel.sizes, kernel.count as usize).to_vec())
        };
        let (name, module, &Descriptor { run, max_threads, .. }) =
            (name.into(), self.clone(), kernel);
        let (max_shared, lanes) = (STATIC_SHARED_LIMIT, 32);
        Ok(Function { name, module, sizes, max_threads, max_shared, lanes, run })
    }

    /// A variable's address and size.
    pub fn global(&self, name: &str) -> Status<(u64, usize)> {
        const RTLD_DL_SYMENT: i32 = 1;
        let (address, mut entry) = (self.symbol(name)?, std::ptr::null_mut());
        // SAFETY: with this flag, a call that succeeds gives the symbol's entry in its table.
        unsafe {
            require(
                libc::dladdr1(address, &mut std::mem::zeroed(), &mut entry, RTLD_DL_SYMENT) != 0,
            )?;
            let size = (*entry.cast::<libc::Elf64_Sym>()).st_size;
            Ok((address.expose_provenance() as u64, size as usize))
        }
    }
}

impl Driver {
    /// Checks a launch, and copies its arguments.
    ///
    /// # Safety
    /// `params` has a pointer to each of the function's arguments.
    pub unsafe fn launch(
        &mut self,
        function: CUfunction,
        shape: Shape,
        params: *mut *mut c_void,
    ) -> Status<Work> {
        let function = find!(self.functions.get(function.addr())).clone();
        if function.module.device != device() {
            let message = format!("`{}` is launched outside its context", function.name);
            return Err(self.complain(CUDA_ERROR_INVALID_HANDLE, message));
        }
        let within =
            |size: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&size[i]));
        require(within(shape.grid, MAX_GRID) && within(shape.block, MAX_BLOCK))?;
        require(shape.block.iter().product::<u32>() <= function.max_threads)?;
        require(shape.shared <= function.max_shared)?;
        // SAFETY: the caller's promise.
        let argument =
            |(at, &size)| unsafe { std::slice::from_raw_parts((*params.add(at)).cast(), size) };
        let arguments: Vec<Vec<u8>> =
            function.sizes.iter().enumerate().map(argument).map(Into::into).collect();
        // Whatever looks like an address in a block is taken to be one.
        let words = arguments.iter().flat_map(|bytes| bytes.as_chunks().0);
        let touches =
            words.filter_map(|&word| self.block_at(u64::from_ne_bytes(word), 1)).collect();
        Ok(Work { action: Action::Launch(Launch { function, shape, arguments }), touches })
    }

    pub fn run_kernel(&mut self, launch: &Launch, touches: &[Touch]) -> Status {
        let Function { name, module, lanes, run, .. } = &launch.function;
        if !self.modules.contains_key(&module.id) {
            let message = format!("`{name}` ran after its module was unloaded");
            return Err(self.complain(CUDA_ERROR_INVALID_PC, message));
        }
        let params: Vec<_> = launch.arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        let shared = module.symbol("standin_shared")?.cast();
        // SAFETY: the arguments are the kernel's, and the driver's lock keeps other launches out.
        let mut outcome =
            unsafe { fibers::run_grid(*run, *lanes, params.as_ptr(), launch.shape, shared) };
        if outcome.is_ok() && !touches.iter().all(|&touch| self.guards_hold(touch)) {
            outcome =
                Err((CUDA_ERROR_ILLEGAL_ADDRESS, "it wrote outside a block of memory".into()));
        }
        outcome.map_err(|(status, reason)| {
            eprintln!("stand-in: `{name}` failed: {reason}");
            status
        })
    }
}
