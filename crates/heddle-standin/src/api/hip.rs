//! The HIP runtime, hiprtc and the code object manager, on top of their CUDA counterparts. HIP's
//! statuses and flags have CUDA's numbers, as far as they are used here.

use super::graph::*;
use super::kernel::*;
use super::memory::*;
use super::nvrtc::*;
use super::stream::*;
use super::{device, put_string};
use crate::memory::TOTAL_MEMORY;
use crate::state::{CURRENT, driver, setting};
use crate::sys::*;
use properties::hipDeviceProp_tR0600;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

/// A link to the back end's declaration, which its tests check against `hip_runtime_api.h`.
#[allow(non_camel_case_types)]
mod properties;

const CHIPS: [&CStr; 2] = [c"amdgcn-amd-amdhsa--gfx942", c"amdgcn-amd-amdhsa--gfx1100"];
const SHARED_LIMIT: c_uint = 64 << 10;
const HOST_TO_DEVICE: c_uint = 1;
const DEVICE_TO_HOST: c_uint = 2;

thread_local! {
    /// Unlike a context, every thread has one from the start.
    static DEVICE: Cell<usize> = const { Cell::new(0) };
}

fn chip() -> String {
    std::env::var("HEDDLE_STANDIN_CHIP").unwrap_or("gfx942:sramecc+:xnack-".into())
}

fn lanes() -> usize {
    if chip().starts_with("gfx9") { 64 } else { 32 }
}

/// Exports functions whose bodies run in the context of the thread's device, and give a status.
macro_rules! export_hip {
    ($(fn $name:ident($($arg:tt: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($arg: $type),*) -> CUresult {
            let outer = CURRENT.replace(Some(DEVICE.get()));
            // SAFETY: the caller keeps HIP's contract for the function, which covers CUDA's.
            let status = unsafe { $body };
            CURRENT.set(outer);
            status
        }
    )*};
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(status: CUresult) -> *const c_char {
    match status {
        CUDA_ERROR_OUT_OF_MEMORY => c"hipErrorOutOfMemory".as_ptr(),
        CUDA_ERROR_NO_DEVICE => c"hipErrorNoDevice".as_ptr(),
        CUDA_ERROR_ILLEGAL_ADDRESS => c"hipErrorIllegalAddress".as_ptr(),
        _ => c"hipErrorUnknown".as_ptr(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(status: c_uint) -> *const c_char {
    nvrtcGetErrorString(status)
}

export_plain! {
    // No real release has this version, so no cache can take this code for hiprtc's.
    fn hipRuntimeGetVersion(version: &mut c_int) { *version = 69_900_000 }

    fn hipGetDeviceCount(count: &mut c_int) {
        *count = setting("DEVICES", 1) as c_int;
        if device::cuInit(0) != CUDA_SUCCESS {
            return CUDA_ERROR_NO_DEVICE;
        }
    }

    fn hipGetDevice(device: &mut c_int) { *device = DEVICE.get() as c_int }

    fn hipSetDevice(device: c_int) {
        match device::exists(device) {
            Ok(()) => DEVICE.set(device as usize),
            Err(status) => return status,
        }
    }

    fn hipGetDevicePropertiesR0600(it: &mut hipDeviceProp_tR0600, _device: c_int) {
        let chip = chip();
        assert!(chip.len() < it.gcnArchName.len(), "a chip's name is short");
        put_string(it.name.as_mut_ptr().cast(), crate::DEVICE_NAME);
        put_string(it.gcnArchName.as_mut_ptr().cast(), &chip);
        (it.totalGlobalMem, it.warpSize, it.l2CacheSize) = (TOTAL_MEMORY, lanes() as c_int, 1 << 20);
        it.multiProcessorCount = device::MULTIPROCESSORS as c_int;
    }

    fn amd_comgr_get_isa_count(count: &mut usize) { *count = CHIPS.len() }

    fn amd_comgr_get_isa_name(index: usize, name: &mut *const c_char) { *name = CHIPS[index].as_ptr() }
}

export_hip! {
    fn hipMalloc(address: &mut u64, bytes: usize) { cuMemAlloc_v2(address, bytes) }

    fn hipFree(address: u64) { cuMemFree_v2(address) }

    fn hipHostMalloc(host: &mut *mut u8, bytes: usize, _: c_uint) { cuMemHostAlloc(host, bytes, 0) }

    fn hipHostFree(host: *mut c_void) { cuMemFreeHost(host) }

    fn hipMemcpyAsync(to: *mut u8, from: *const u8, bytes: usize, kind: c_uint, stream: CUstream) {
        match kind {
            HOST_TO_DEVICE => cuMemcpyHtoDAsync_v2(to.addr() as u64, from, bytes, stream),
            DEVICE_TO_HOST => cuMemcpyDtoHAsync_v2(to, from.addr() as u64, bytes, stream),
            _ => cuMemcpyAsync(to.addr() as u64, from.addr() as u64, bytes, stream),
        }
    }

    fn hipMemcpyPeerAsync(to: u64, _: c_int, from: u64, _: c_int, bytes: usize, stream: CUstream) {
        cuMemcpyAsync(to, from, bytes, stream)
    }

    fn hipMemsetD8Async(to: u64, value: u8, count: usize, stream: CUstream) {
        cuMemsetD8Async(to, value, count, stream)
    }

    fn hipMemsetD16Async(to: u64, value: u16, count: usize, stream: CUstream) {
        cuMemsetD16Async(to, value, count, stream)
    }

    fn hipMemsetD32Async(to: u64, value: u32, count: usize, stream: CUstream) {
        cuMemsetD32Async(to, value, count, stream)
    }

    fn hipStreamCreateWithFlags(stream: &mut CUstream, flags: c_uint) {
        cuStreamCreateWithPriority(stream, flags, 0)
    }

    fn hipStreamDestroy(stream: CUstream) { cuStreamDestroy_v2(stream) }

    fn hipStreamSynchronize(stream: CUstream) { cuStreamSynchronize(stream) }

    fn hipStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint) {
        cuStreamWaitEvent(stream, event, flags)
    }

    fn hipEventCreateWithFlags(event: &mut CUevent, flags: c_uint) { cuEventCreate(event, flags) }

    fn hipEventDestroy(event: CUevent) { cuEventDestroy_v2(event) }

    fn hipEventRecord(event: CUevent, stream: CUstream) { cuEventRecord(event, stream) }

    fn hipEventQuery(event: CUevent) { cuEventQuery(event) }

    fn hipEventSynchronize(event: CUevent) { cuEventSynchronize(event) }

    fn hipEventElapsedTime(milliseconds: &mut f32, start: CUevent, end: CUevent) {
        cuEventElapsedTime(milliseconds, start, end)
    }

    fn hipModuleLoadData(module: &mut CUmodule, image: *const u8) {
        cuModuleLoadDataEx(module, image, 0, null_mut(), null_mut())
    }

    fn hipModuleUnload(module: CUmodule) { cuModuleUnload(module) }

    fn hipModuleGetFunction(function: &mut CUfunction, module: CUmodule, name: *const c_char) {
        let status = cuModuleGetFunction(function, module, name);
        if let Some(found) = driver().functions.get_mut(&function.addr()) {
            (found.lanes, found.max_shared) = (lanes(), SHARED_LIMIT);
        }
        status
    }

    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks: &mut c_uint, function: CUfunction,
        threads: c_uint, shared: usize) {
        cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared)
    }

    fn hipModuleLaunchKernel(function: CUfunction, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint,
        by: c_uint, bz: c_uint, shared: c_uint, stream: CUstream, params: *mut *mut c_void,
        extra: *mut *mut c_void) {
        cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, params, extra)
    }

    fn hipStreamBeginCapture(stream: CUstream, mode: c_uint) { cuStreamBeginCapture_v2(stream, mode) }

    fn hipStreamEndCapture(stream: CUstream, graph: &mut CUgraph) { cuStreamEndCapture(stream, graph) }

    fn hipGraphInstantiateWithFlags(executable: &mut CUgraphExec, graph: CUgraph, flags: u64) {
        cuGraphInstantiateWithFlags(executable, graph, flags)
    }

    fn hipGraphLaunch(executable: CUgraphExec, stream: CUstream) { cuGraphLaunch(executable, stream) }

    fn hipGraphExecDestroy(executable: CUgraphExec) { cuGraphExecDestroy(executable) }

    fn hipGraphDestroy(graph: CUgraph) { cuGraphDestroy(graph) }

    fn hiprtcCreateProgram(handle: &mut *mut Handle, source: *const c_char, name: *const c_char,
        _: c_int, _: *const *const c_char, _: *const *const c_char) {
        nvrtcCreateProgram(handle, source, name, 0, null(), null())
    }

    fn hiprtcDestroyProgram(handle: &mut *mut Handle) { nvrtcDestroyProgram(handle) }

    fn hiprtcCompileProgram(handle: &mut Handle, _: c_int, _: *const *const c_char) {
        nvrtcCompileProgram(handle, 1, &c"-DSTANDIN_HIP".as_ptr())
    }

    fn hiprtcGetProgramLogSize(handle: &Handle, size: &mut usize) { nvrtcGetProgramLogSize(handle, size) }

    fn hiprtcGetProgramLog(handle: &Handle, log: *mut c_char) { nvrtcGetProgramLog(handle, log) }

    fn hiprtcGetCodeSize(handle: &Handle, size: &mut usize) { nvrtcGetCUBINSize(handle, size) }

    fn hiprtcGetCode(handle: &Handle, code: *mut u8) { nvrtcGetCUBIN(handle, code) }
}
