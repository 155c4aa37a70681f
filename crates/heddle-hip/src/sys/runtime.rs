//! `hip_runtime_api.h`.

use std::ffi::{c_char, c_int, c_uchar, c_uint, c_ulonglong, c_ushort, c_void};

use heddle_runtime::{Error, ErrorKind, Result};

use super::properties::hipDeviceProp_tR0600;
use crate::library::RUNTIME;

c_library! {
    fn runtime() -> Runtime in RUNTIME;
    handles { hipStream_t, hipEvent_t, hipModule_t, hipFunction_t, hipGraph_t, hipGraphExec_t }
    enums { hipError_t, hipMemcpyKind, hipStreamCaptureMode }
    constants {
        hipSuccess = 0,
        hipErrorOutOfMemory = 2,
        hipErrorNotReady = 600,
        hipMemcpyHostToDevice = 1,
        hipMemcpyDeviceToHost = 2,
        hipMemcpyDeviceToDevice = 3,
        hipStreamNonBlocking = 1,
        hipStreamCaptureModeRelaxed = 2,
        hipEventDisableTiming = 2,
        hipHostMallocPortable = 1,
        hipHostMallocMapped = 2,
        hipHostMallocCoherent = 0x4000_0000,
    }
    checked by failure(hipError_t) {
        fn hipRuntimeGetVersion(version: *mut c_int);
        fn hipGetDeviceCount(count: *mut c_int);
        fn hipGetDevicePropertiesR0600(properties: *mut hipDeviceProp_tR0600, device: c_int);
        fn hipGetDevice(device: *mut c_int);
        fn hipSetDevice(device: c_int);

        fn hipMalloc(pointer: *mut *mut c_void, bytes: usize);
        fn hipFree(pointer: *mut c_void);
        fn hipHostMalloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
        fn hipHostFree(pointer: *mut c_void);
        fn hipMemcpyAsync(to: *mut c_void, from: *const c_void, bytes: usize, kind: hipMemcpyKind,
            stream: hipStream_t);
        fn hipMemcpyPeerAsync(to: *mut c_void, to_device: c_int, from: *const c_void,
            from_device: c_int, bytes: usize, stream: hipStream_t);
        fn hipMemsetD8Async(to: *mut c_void, value: c_uchar, count: usize, stream: hipStream_t);
        fn hipMemsetD16Async(to: *mut c_void, value: c_ushort, count: usize, stream: hipStream_t);
        fn hipMemsetD32Async(to: *mut c_void, value: c_int, count: usize, stream: hipStream_t);

        fn hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: c_uint);
        fn hipStreamDestroy(stream: hipStream_t);
        fn hipStreamSynchronize(stream: hipStream_t);
        fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint);
        fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint);
        fn hipEventDestroy(event: hipEvent_t);
        fn hipEventRecord(event: hipEvent_t, stream: hipStream_t);
        fn hipEventSynchronize(event: hipEvent_t);
        fn hipEventElapsedTime(milliseconds: *mut f32, start: hipEvent_t, end: hipEvent_t);

        fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void);
        fn hipModuleUnload(module: hipModule_t);
        fn hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t,
            name: *const c_char);
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int,
            function: hipFunction_t, threads: c_int, shared_bytes: usize);
        fn hipModuleLaunchKernel(function: hipFunction_t, grid_x: c_uint, grid_y: c_uint,
            grid_z: c_uint, block_x: c_uint, block_y: c_uint, block_z: c_uint, shared_bytes: c_uint,
            stream: hipStream_t, params: *mut *mut c_void, extra: *mut *mut c_void);

        fn hipStreamBeginCapture(stream: hipStream_t, mode: hipStreamCaptureMode);
        fn hipStreamEndCapture(stream: hipStream_t, graph: *mut hipGraph_t);
        fn hipGraphInstantiateWithFlags(executable: *mut hipGraphExec_t, graph: hipGraph_t,
            flags: c_ulonglong);
        fn hipGraphLaunch(executable: hipGraphExec_t, stream: hipStream_t);
        fn hipGraphExecDestroy(executable: hipGraphExec_t);
        fn hipGraphDestroy(graph: hipGraph_t);
    }
    unchecked {
        fn hipEventQuery(hipEvent_t) -> hipError_t;
        fn hipGetErrorName(hipError_t) -> *const c_char;
    }
}

impl Runtime {
    #[cold]
    pub fn failure(&self, call: &str, status: hipError_t) -> Error {
        // SAFETY: the function takes any status, and gives a static string.
        let name = unsafe { super::text((self.hipGetErrorName)(status)) };
        let is_full = status == hipErrorOutOfMemory;
        let kind = if is_full { ErrorKind::OutOfMemory } else { ErrorKind::Device };
        Error::new(kind, format!("{call} failed: {name} ({status})"))
    }
}
