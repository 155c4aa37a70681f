//! Starting up, devices and contexts.

use super::{put_string, string};
use crate::memory::TOTAL_MEMORY;
use crate::module::{MAX_BLOCK, MAX_GRID, SHARED_LIMIT, STATIC_SHARED_LIMIT};
use crate::state::{CURRENT, FIRST_CONTEXT, Status, device, driver, handle, require, setting};
use crate::sys::*;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

pub const MULTIPROCESSORS: u32 = 4;
pub const THREADS_PER_MULTIPROCESSOR: u32 = 2048;

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(_: c_uint) -> CUresult {
    if setting("DEVICES", 1) == 0 {
        return CUDA_ERROR_NO_DEVICE;
    }
    driver().initialized = true;
    CUDA_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: &mut c_int) -> CUresult {
    *version = setting("VERSION", 13000) as c_int;
    CUDA_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: CUresult, name: &mut *const c_char) -> CUresult {
    describe(status).map_or(CUDA_ERROR_INVALID_VALUE, |words| (*name = words.0.as_ptr(), 0).1)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: CUresult, text: &mut *const c_char) -> CUresult {
    describe(status).map_or(CUDA_ERROR_INVALID_VALUE, |words| (*text = words.1.as_ptr(), 0).1)
}

fn describe(status: CUresult) -> Option<(&'static CStr, &'static CStr)> {
    Some(match status {
        CUDA_ERROR_INVALID_VALUE => (c"CUDA_ERROR_INVALID_VALUE", c"invalid argument"),
        CUDA_ERROR_OUT_OF_MEMORY => (c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory"),
        CUDA_ERROR_NO_DEVICE => (c"CUDA_ERROR_NO_DEVICE", c"no device was found"),
        CUDA_ERROR_NO_BINARY_FOR_GPU => (c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"not stand-in code"),
        CUDA_ERROR_INVALID_HANDLE => (c"CUDA_ERROR_INVALID_HANDLE", c"invalid handle"),
        CUDA_ERROR_ILLEGAL_ADDRESS => (c"CUDA_ERROR_ILLEGAL_ADDRESS", c"illegal memory access"),
        CUDA_ERROR_LAUNCH_TIMEOUT => (c"CUDA_ERROR_LAUNCH_TIMEOUT", c"a kernel could not end"),
        CUDA_ERROR_MISALIGNED_ADDRESS => (c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned access"),
        CUDA_ERROR_LAUNCH_FAILED => (c"CUDA_ERROR_LAUNCH_FAILED", c"a kernel trapped"),
        _ => return None,
    })
}

pub fn exists(device: CUdevice) -> Status {
    let known = (device as usize) < setting("DEVICES", 1);
    if known { Ok(()) } else { Err(CUDA_ERROR_INVALID_DEVICE) }
}

/// The numbers are those of `CUdevice_attribute`, and the values much like an A100's.
fn attribute(number: CUdevice_attribute) -> Status<u32> {
    let arch = setting("ARCH", 80) as u32;
    Ok(match number {
        1 => 1024, // threads in a block
        2..=4 => MAX_BLOCK[number as usize - 2],
        5..=7 => MAX_GRID[number as usize - 5],
        8 => STATIC_SHARED_LIMIT,
        9 | 12 | 82 => 64 << 10, // constant memory, registers
        10 | 106 => 32,          // warp size, blocks on a multiprocessor
        11 => i32::MAX as u32,   // pitch
        13 | 36 => 1_000_000,    // clocks
        16 => MULTIPROCESSORS,
        37 => 64,      // bus width
        38 => 1 << 20, // L2 cache
        39 => THREADS_PER_MULTIPROCESSOR,
        75 => arch / 10,
        76 => arch % 10,
        81 => SHARED_LIMIT + 1024, // shared memory in a multiprocessor
        97 => SHARED_LIMIT,
        111 => 1024,                        // shared memory that is reserved
        120 | 127 => u32::from(arch >= 90), // clusters, tensor maps
        // Mapping, unified addresses, priorities, managed memory, cooperation, virtual memory, pools, IPC.
        19 | 41 | 78 | 83 | 89 | 95 | 102 | 115 | 125 => 1,
        ..=147 => 0,
        _ => return Err(CUDA_ERROR_INVALID_VALUE),
    })
}

export! {
    Global fn cuGetProcAddress_v2(_, name: *const c_char, found: &mut *mut c_void, _: c_int, _: u64,
        _: *mut c_uint) {
        let mut this: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(exists as *const c_void, &mut this);
        let library = libc::dlopen(this.dli_fname, libc::RTLD_NOW | libc::RTLD_NOLOAD);
        let symbols = ["_v2", ""].map(|suffix| CString::new(string(name) + suffix).unwrap_or_default());
        let mut addresses = symbols.iter().map(|symbol| libc::dlsym(library, symbol.as_ptr()));
        *found = addresses.find(|address| !address.is_null()).unwrap_or_default();
    }

    Global fn cuDeviceGetCount(_, count: &mut c_int) { *count = setting("DEVICES", 1) as c_int }

    Global fn cuDeviceGet(_, device: &mut CUdevice, ordinal: c_int) {
        *device = exists(ordinal).map(|()| ordinal)?;
    }

    Global fn cuDeviceGetName(_, name: *mut c_char, len: c_int, device: CUdevice) {
        exists(device).and(require(len as usize > crate::DEVICE_NAME.len()))?;
        put_string(name, crate::DEVICE_NAME);
    }

    Global fn cuDeviceGetUuid_v2(_, uuid: &mut CUuuid, device: CUdevice) {
        uuid.bytes = *b"heddle stand-in\0";
        uuid.bytes[15] = exists(device).map(|()| device as u8)?;
    }

    Global fn cuDeviceGetPCIBusId(_, id: *mut c_char, len: c_int, device: CUdevice) {
        exists(device).and(require(len >= 13))?;
        put_string(id, &format!("0000:{device:02X}:00.0"));
    }

    Global fn cuDeviceTotalMem_v2(_, bytes: &mut usize, _: CUdevice) { *bytes = TOTAL_MEMORY }

    Global fn cuDeviceGetAttribute(_, value: &mut c_int, number: c_uint, device: CUdevice) {
        *value = exists(device).and(attribute(number))? as c_int;
    }

    Global fn cuDeviceCanAccessPeer(_, can: &mut c_int, device: CUdevice, peer: CUdevice) {
        *can = c_int::from(device != peer);
    }

    Global fn cuDevicePrimaryCtxRetain(_, context: &mut CUcontext, device: CUdevice) {
        *context = exists(device).map(|()| handle(FIRST_CONTEXT + device as usize))?;
    }

    Global fn cuCtxGetCurrent(_, context: &mut CUcontext) {
        *context = handle(CURRENT.get().map_or(0, |device| FIRST_CONTEXT + device));
    }

    Global fn cuCtxSetCurrent(_, context: CUcontext) {
        let device = context.addr().checked_sub(FIRST_CONTEXT);
        device.map_or(Ok(()), |device| exists(device as CUdevice))?;
        CURRENT.set(device);
    }

    Use fn cuCtxGetDevice(_, current: &mut CUdevice) { *current = device() as CUdevice }

    Use fn cuCtxSynchronize(d) {
        if d.streams.values().any(|stream| stream.capture.is_some() && stream.device == device()) {
            let message = "a context was synchronised during a capture".into();
            return Err(d.complain(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, message));
        }
        d.run_all();
        d.health()?;
    }

    Use fn cuCtxGetLimit(d, value: &mut usize, limit: CUlimit) {
        *value = d.limits.get(&limit).copied().unwrap_or(1024);
    }

    Use fn cuCtxSetLimit(d, limit: CUlimit, value: usize) { d.limits.insert(limit, value); }

    Use fn cuCtxGetStreamPriorityRange(_, least: &mut c_int, greatest: &mut c_int) {
        (*least, *greatest) = (0, -5);
    }

    Use fn cuCtxEnablePeerAccess(_, peer: CUcontext, _: c_uint) {
        require(peer.addr() != FIRST_CONTEXT + device())?;
    }
}
