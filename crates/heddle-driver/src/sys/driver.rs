//! The driver's functions, each in a version that both CUDA 12 and CUDA 13 drivers export.

use super::types::*;
use crate::{Error, ErrorCode, Library, Result};
use std::ffi::{c_char, c_int, c_uchar, c_uint, c_ulonglong, c_ushort, c_void};

#[inline]
fn check(call: &'static str, status: CUresult) -> Result<()> {
    match status {
        CUDA_SUCCESS => Ok(()),
        _ => Err(Error::Driver { call, code: ErrorCode(status) }),
    }
}

c_functions! {
    fn driver() -> Driver in Library::Driver;
    checked by check(CUresult) {
        fn cuInit(flags: c_uint);
        fn cuDriverGetVersion(version: *mut c_int);
        fn cuGetErrorName(error: CUresult, name: *mut *const c_char);
        fn cuGetErrorString(error: CUresult, text: *mut *const c_char);
        fn cuGetProcAddress_v2(symbol: *const c_char, function: *mut *mut c_void, version: c_int,
            flags: cuuint64_t, status: *mut CUdriverProcAddressQueryResult);

        fn cuDeviceGetCount(count: *mut c_int);
        fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
        fn cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
        fn cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
        fn cuDeviceGetPCIBusId(id: *mut c_char, len: c_int, device: CUdevice);
        fn cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
        fn cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
        fn cuDeviceCanAccessPeer(can: *mut c_int, device: CUdevice, peer: CUdevice);
        fn cuDeviceGetDefaultMemPool(pool: *mut CUmemoryPool, device: CUdevice);

        fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
        fn cuCtxGetCurrent(context: *mut CUcontext);
        fn cuCtxSetCurrent(context: CUcontext);
        fn cuCtxGetDevice(device: *mut CUdevice);
        fn cuCtxSynchronize();
        fn cuCtxGetLimit(value: *mut usize, limit: CUlimit);
        fn cuCtxSetLimit(limit: CUlimit, value: usize);
        fn cuCtxGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int);
        fn cuCtxEnablePeerAccess(peer: CUcontext, flags: c_uint);

        fn cuStreamCreateWithPriority(stream: *mut CUstream, flags: c_uint, priority: c_int);
        fn cuStreamDestroy_v2(stream: CUstream);
        fn cuStreamGetPriority(stream: CUstream, priority: *mut c_int);
        fn cuStreamGetId(stream: CUstream, id: *mut c_ulonglong);
        fn cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus);
        fn cuStreamQuery(stream: CUstream);
        fn cuStreamSynchronize(stream: CUstream);
        fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint);
        fn cuStreamAddCallback(stream: CUstream, callback: CUstreamCallback, data: *mut c_void,
            flags: c_uint);
        fn cuStreamBeginCapture_v2(stream: CUstream, mode: CUstreamCaptureMode);
        fn cuStreamEndCapture(stream: CUstream, graph: *mut CUgraph);

        fn cuEventCreate(event: *mut CUevent, flags: c_uint);
        fn cuEventDestroy_v2(event: CUevent);
        fn cuEventRecord(event: CUevent, stream: CUstream);
        fn cuEventQuery(event: CUevent);
        fn cuEventSynchronize(event: CUevent);
        fn cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

        fn cuModuleLoadDataEx(module: *mut CUmodule, image: *const c_void, count: c_uint,
            options: *mut CUjit_option, values: *mut *mut c_void);
        fn cuModuleUnload(module: CUmodule);
        fn cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
        fn cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule,
            name: *const c_char);

        fn cuFuncGetAttribute(value: *mut c_int, attribute: CUfunction_attribute,
            function: CUfunction);
        fn cuFuncSetAttribute(function: CUfunction, attribute: CUfunction_attribute, value: c_int);
        fn cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize,
            size: *mut usize);
        fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: CUfunction,
            block: c_int, shared: usize);
        fn cuOccupancyMaxPotentialBlockSize(grid: *mut c_int, block: *mut c_int,
            function: CUfunction, shared_of: CUoccupancyB2DSize, shared: usize, limit: c_int);
        fn cuOccupancyAvailableDynamicSMemPerBlock(shared: *mut usize, function: CUfunction,
            blocks: c_int, block: c_int);
        fn cuOccupancyMaxPotentialClusterSize(size: *mut c_int, function: CUfunction,
            config: *const CUlaunchConfig);
        fn cuOccupancyMaxActiveClusters(clusters: *mut c_int, function: CUfunction,
            config: *const CUlaunchConfig);
        fn cuLaunchKernel(function: CUfunction, gx: c_uint, gy: c_uint, gz: c_uint, bx: c_uint,
            by: c_uint, bz: c_uint, shared: c_uint, stream: CUstream, params: *mut *mut c_void,
            extra: *mut *mut c_void);
        fn cuLaunchKernelEx(config: *const CUlaunchConfig, function: CUfunction,
            params: *mut *mut c_void, extra: *mut *mut c_void);

        fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
        fn cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
        fn cuMemAllocManaged(address: *mut CUdeviceptr, bytes: usize, flags: c_uint);
        fn cuMemFree_v2(address: CUdeviceptr);
        fn cuMemHostAlloc(pointer: *mut *mut c_void, bytes: usize, flags: c_uint);
        fn cuMemFreeHost(pointer: *mut c_void);
        fn cuMemGetAddressRange_v2(start: *mut CUdeviceptr, bytes: *mut usize, address: CUdeviceptr);
        fn cuPointerGetAttribute(value: *mut c_void, attribute: CUpointer_attribute,
            address: CUdeviceptr);
        fn cuMemPrefetchAsync(address: CUdeviceptr, bytes: usize, to: CUdevice, stream: CUstream);
        fn cuMemAdvise(address: CUdeviceptr, bytes: usize, advice: CUmem_advise, device: CUdevice);

        fn cuMemPoolCreate(pool: *mut CUmemoryPool, properties: *const CUmemPoolProps);
        fn cuMemPoolDestroy(pool: CUmemoryPool);
        fn cuMemPoolGetAttribute(pool: CUmemoryPool, attribute: CUmemPool_attribute,
            value: *mut c_void);
        fn cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: CUmemPool_attribute,
            value: *mut c_void);
        fn cuMemPoolSetAccess(pool: CUmemoryPool, access: *const CUmemAccessDesc, count: usize);
        fn cuMemPoolTrimTo(pool: CUmemoryPool, keep: usize);
        fn cuMemAllocFromPoolAsync(address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool,
            stream: CUstream);
        fn cuMemFreeAsync(address: CUdeviceptr, stream: CUstream);

        fn cuMemGetAllocationGranularity(bytes: *mut usize, properties: *const CUmemAllocationProp,
            option: CUmemAllocationGranularity_flags);
        fn cuMemAddressReserve(address: *mut CUdeviceptr, bytes: usize, alignment: usize,
            hint: CUdeviceptr, flags: c_ulonglong);
        fn cuMemAddressFree(address: CUdeviceptr, bytes: usize);
        fn cuMemCreate(handle: *mut CUmemGenericAllocationHandle, bytes: usize,
            properties: *const CUmemAllocationProp, flags: c_ulonglong);
        fn cuMemRelease(handle: CUmemGenericAllocationHandle);
        fn cuMemMap(address: CUdeviceptr, bytes: usize, offset: usize,
            handle: CUmemGenericAllocationHandle, flags: c_ulonglong);
        fn cuMemUnmap(address: CUdeviceptr, bytes: usize);
        fn cuMemSetAccess(address: CUdeviceptr, bytes: usize, access: *const CUmemAccessDesc,
            count: usize);

        fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
        fn cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize,
            stream: CUstream);
        fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: CUdeviceptr, bytes: usize, stream: CUstream);
        fn cuMemcpyPeerAsync(to: CUdeviceptr, to_context: CUcontext, from: CUdeviceptr,
            from_context: CUcontext, bytes: usize, stream: CUstream);
        fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
        fn cuMemsetD8Async(to: CUdeviceptr, value: c_uchar, count: usize, stream: CUstream);
        fn cuMemsetD16Async(to: CUdeviceptr, value: c_ushort, count: usize, stream: CUstream);
        fn cuMemsetD32Async(to: CUdeviceptr, value: c_uint, count: usize, stream: CUstream);

        fn cuIpcGetMemHandle(handle: *mut CUipcMemHandle, address: CUdeviceptr);
        fn cuIpcOpenMemHandle_v2(address: *mut CUdeviceptr, handle: CUipcMemHandle, flags: c_uint);
        fn cuIpcCloseMemHandle(address: CUdeviceptr);
        fn cuIpcGetEventHandle(handle: *mut CUipcEventHandle, event: CUevent);
        fn cuIpcOpenEventHandle(event: *mut CUevent, handle: CUipcEventHandle);

        fn cuTensorMapEncodeTiled(map: *mut CUtensorMap, element: CUtensorMapDataType,
            rank: cuuint32_t, address: *mut c_void, shape: *const cuuint64_t,
            strides: *const cuuint64_t, tile: *const cuuint32_t, steps: *const cuuint32_t,
            interleave: CUtensorMapInterleave, swizzle: CUtensorMapSwizzle,
            promotion: CUtensorMapL2promotion, fill: CUtensorMapFloatOOBfill);
        fn cuTensorMapEncodeIm2col(map: *mut CUtensorMap, element: CUtensorMapDataType,
            rank: cuuint32_t, address: *mut c_void, shape: *const cuuint64_t,
            strides: *const cuuint64_t, lower: *const c_int, upper: *const c_int,
            channels: cuuint32_t, pixels: cuuint32_t, steps: *const cuuint32_t,
            interleave: CUtensorMapInterleave, swizzle: CUtensorMapSwizzle,
            promotion: CUtensorMapL2promotion, fill: CUtensorMapFloatOOBfill);

        fn cuGraphCreate(graph: *mut CUgraph, flags: c_uint);
        fn cuGraphDestroy(graph: CUgraph);
        fn cuGraphGetNodes(graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize);
        fn cuGraphAddEmptyNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode,
            count: usize);
        fn cuGraphAddKernelNode_v2(node: *mut CUgraphNode, graph: CUgraph,
            after: *const CUgraphNode, count: usize, params: *const CUDA_KERNEL_NODE_PARAMS);
        fn cuGraphAddHostNode(node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode,
            count: usize, params: *const CUDA_HOST_NODE_PARAMS);
        fn cuGraphAddChildGraphNode(node: *mut CUgraphNode, graph: CUgraph,
            after: *const CUgraphNode, count: usize, child: CUgraph);
        fn cuGraphDebugDotPrint(graph: CUgraph, path: *const c_char, flags: c_uint);
        fn cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph,
            flags: c_ulonglong);
        fn cuGraphExecDestroy(executable: CUgraphExec);
        fn cuGraphExecUpdate_v2(executable: CUgraphExec, graph: CUgraph,
            result: *mut CUgraphExecUpdateResultInfo);
        fn cuGraphExecKernelNodeSetParams_v2(executable: CUgraphExec, node: CUgraphNode,
            params: *const CUDA_KERNEL_NODE_PARAMS);
        fn cuGraphUpload(executable: CUgraphExec, stream: CUstream);
        fn cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    }
    unchecked {}
}
