//! The types and constants of `cuda.h` that this crate uses.

use std::ffi::{c_char, c_int, c_uint, c_void};

c_types! {
    handles {
        CUcontext => CUctx_st,
        CUstream => CUstream_st,
        CUevent => CUevent_st,
        CUmodule => CUmod_st,
        CUfunction => CUfunc_st,
        CUkernel => CUkern_st,
        CUmemoryPool => CUmemPoolHandle_st,
        CUgraph => CUgraph_st,
        CUgraphNode => CUgraphNode_st,
        CUgraphExec => CUgraphExec_st,
        CUarray => CUarray_st,
    }
    aliases {
        CUresult = c_uint,
        CUdevice = c_int,
        CUdeviceptr = u64,
        cuuint32_t = u32,
        cuuint64_t = u64,
        CUdevice_attribute = c_uint,
        CUfunction_attribute = c_uint,
        CUjit_option = c_uint,
        CUlimit = c_uint,
        CUlaunchAttributeID = c_uint,
        CUmemorytype = c_uint,
        CUmem_advise = c_uint,
        CUpointer_attribute = c_uint,
        CUmemPool_attribute = c_uint,
        CUmemGenericAllocationHandle = u64,
        CUmemAllocationGranularity_flags = c_uint,
        CUstreamCaptureMode = c_uint,
        CUstreamCaptureStatus = c_uint,
        CUdriverProcAddressQueryResult = c_uint,
        CUtensorMapDataType = c_uint,
        CUtensorMapInterleave = c_uint,
        CUtensorMapSwizzle = c_uint,
        CUtensorMapL2promotion = c_uint,
        CUtensorMapFloatOOBfill = c_uint,
        CUhostFn = Option<unsafe extern "C" fn(*mut c_void)>,
        CUstreamCallback = Option<unsafe extern "C" fn(CUstream, CUresult, *mut c_void)>,
        CUoccupancyB2DSize = Option<unsafe extern "C" fn(c_int) -> usize>,
    }
    constants {
        CUresult: {
            CUDA_SUCCESS = 0,
            CUDA_ERROR_INVALID_VALUE = 1,
            CUDA_ERROR_OUT_OF_MEMORY = 2,
            CUDA_ERROR_NOT_INITIALIZED = 3,
            CUDA_ERROR_STUB_LIBRARY = 34,
            CUDA_ERROR_NO_DEVICE = 100,
            CUDA_ERROR_INVALID_DEVICE = 101,
            CUDA_ERROR_INVALID_IMAGE = 200,
            CUDA_ERROR_INVALID_CONTEXT = 201,
            CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
            CUDA_ERROR_ECC_UNCORRECTABLE = 214,
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
            CUDA_ERROR_CONTAINED = 226,
            CUDA_ERROR_OPERATING_SYSTEM = 304,
            CUDA_ERROR_INVALID_HANDLE = 400,
            CUDA_ERROR_ILLEGAL_STATE = 401,
            CUDA_ERROR_NOT_FOUND = 500,
            CUDA_ERROR_NOT_READY = 600,
            CUDA_ERROR_ILLEGAL_ADDRESS = 700,
            CUDA_ERROR_LAUNCH_TIMEOUT = 702,
            CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED = 704,
            CUDA_ERROR_ASSERT = 710,
            CUDA_ERROR_HARDWARE_STACK_ERROR = 714,
            CUDA_ERROR_ILLEGAL_INSTRUCTION = 715,
            CUDA_ERROR_MISALIGNED_ADDRESS = 716,
            CUDA_ERROR_INVALID_ADDRESS_SPACE = 717,
            CUDA_ERROR_INVALID_PC = 718,
            CUDA_ERROR_LAUNCH_FAILED = 719,
            CUDA_ERROR_TENSOR_MEMORY_LEAK = 721,
            CUDA_ERROR_NOT_PERMITTED = 800,
            CUDA_ERROR_NOT_SUPPORTED = 801,
            CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
            CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE = 804,
            CUDA_ERROR_MPS_CLIENT_TERMINATED = 810,
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
            CUDA_ERROR_STREAM_CAPTURE_UNJOINED = 904,
            CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE = 910,
            CUDA_ERROR_EXTERNAL_DEVICE = 911,
        }
        c_int: { CU_DEVICE_CPU = -1 }
        c_uint: {
            CU_STREAM_NON_BLOCKING = 1,
            CU_STREAM_CAPTURE_MODE_RELAXED = 2,
            CU_EVENT_BLOCKING_SYNC = 1,
            CU_EVENT_DISABLE_TIMING = 2,
            CU_EVENT_INTERPROCESS = 4,
            CU_LIMIT_STACK_SIZE = 0,
            CU_LIMIT_PRINTF_FIFO_SIZE = 1,
            CU_LIMIT_MALLOC_HEAP_SIZE = 2,
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE = 6,
            CU_JIT_ERROR_LOG_BUFFER = 5,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES = 2,
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
            CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
            CU_FUNC_ATTRIBUTE_PTX_VERSION = 5,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION = 6,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
            CU_MEMHOSTALLOC_PORTABLE = 1,
            CU_MEMHOSTALLOC_DEVICEMAP = 2,
            CU_MEM_ATTACH_GLOBAL = 1,
            CU_MEMORYTYPE_UNIFIED = 4,
            CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
            CU_MEM_ALLOCATION_TYPE_PINNED = 1,
            CU_MEM_LOCATION_TYPE_DEVICE = 1,
            CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3,
            CU_MEM_ALLOC_GRANULARITY_RECOMMENDED = 1,
            CU_MEM_ADVISE_SET_READ_MOSTLY = 1,
            CU_MEM_ADVISE_UNSET_READ_MOSTLY = 2,
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION = 3,
            CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION = 4,
            CU_MEM_ADVISE_SET_ACCESSED_BY = 5,
            CU_MEM_ADVISE_UNSET_ACCESSED_BY = 6,
            CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5,
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH = 6,
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH = 8,
            CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1,
            CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE = 1,
            CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED = 2,
            CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED = 3,
            CU_TENSOR_MAP_DATA_TYPE_UINT8 = 0,
            CU_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
            CU_TENSOR_MAP_DATA_TYPE_UINT32 = 2,
            CU_TENSOR_MAP_DATA_TYPE_INT32 = 3,
            CU_TENSOR_MAP_DATA_TYPE_UINT64 = 4,
            CU_TENSOR_MAP_DATA_TYPE_INT64 = 5,
            CU_TENSOR_MAP_DATA_TYPE_FLOAT16 = 6,
            CU_TENSOR_MAP_DATA_TYPE_FLOAT32 = 7,
            CU_TENSOR_MAP_DATA_TYPE_FLOAT64 = 8,
            CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 = 9,
            CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 = 11,
            CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
            CU_TENSOR_MAP_SWIZZLE_NONE = 0,
            CU_TENSOR_MAP_SWIZZLE_32B = 1,
            CU_TENSOR_MAP_SWIZZLE_64B = 2,
            CU_TENSOR_MAP_SWIZZLE_128B = 3,
            CU_TENSOR_MAP_L2_PROMOTION_NONE = 0,
            CU_TENSOR_MAP_L2_PROMOTION_L2_64B = 1,
            CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
            CU_TENSOR_MAP_L2_PROMOTION_L2_256B = 3,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE = 0,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA = 1,
        }
    }

    struct CUuuid { bytes: [u8; 16] }
    struct CUipcMemHandle { reserved: [u8; 64] }
    struct CUipcEventHandle { reserved: [u8; 64] }
    // `value` is a union; the members in use are one or three 32-bit integers.
    #[repr(align(8))]
    struct CUlaunchAttribute { id: CUlaunchAttributeID, pad: [c_char; 4], value: [c_uint; 16] }
    struct CUlaunchConfig {
        gridDimX: c_uint, gridDimY: c_uint, gridDimZ: c_uint,
        blockDimX: c_uint, blockDimY: c_uint, blockDimZ: c_uint,
        sharedMemBytes: c_uint, hStream: CUstream, attrs: *mut CUlaunchAttribute, numAttrs: c_uint,
    }
    struct CUDA_MEMCPY2D {
        srcXInBytes: usize, srcY: usize, srcMemoryType: CUmemorytype, srcHost: *const c_void,
        srcDevice: CUdeviceptr, srcArray: CUarray, srcPitch: usize,
        dstXInBytes: usize, dstY: usize, dstMemoryType: CUmemorytype, dstHost: *mut c_void,
        dstDevice: CUdeviceptr, dstArray: CUarray, dstPitch: usize,
        WidthInBytes: usize, Height: usize,
    }
    struct CUDA_KERNEL_NODE_PARAMS {
        func: CUfunction, gridDimX: c_uint, gridDimY: c_uint, gridDimZ: c_uint,
        blockDimX: c_uint, blockDimY: c_uint, blockDimZ: c_uint, sharedMemBytes: c_uint,
        kernelParams: *mut *mut c_void, extra: *mut *mut c_void, kern: CUkernel, ctx: CUcontext,
    }
    struct CUDA_HOST_NODE_PARAMS { r#fn: CUhostFn, userData: *mut c_void }
    struct CUgraphExecUpdateResultInfo {
        result: c_uint, errorNode: CUgraphNode, errorFromNode: CUgraphNode,
    }
    struct CUmemLocation { r#type: c_uint, id: c_int }
    struct CUmemAccessDesc { location: CUmemLocation, flags: c_uint }
    struct CUmemPoolProps {
        allocType: c_uint, handleTypes: c_uint, location: CUmemLocation,
        win32SecurityAttributes: *mut c_void, maxSize: usize, usage: u16, reserved: [u8; 54],
    }
    struct CUmemAllocationProp {
        r#type: c_uint, requestedHandleTypes: c_uint, location: CUmemLocation,
        win32HandleMetaData: *mut c_void, allocFlags: [u8; 8],
    }
    #[repr(align(128))]
    struct CUtensorMap { opaque: [u64; 16] }
}

/// The stream that waits for, and holds up, every stream that was not made non-blocking.
pub const CU_STREAM_LEGACY: CUstream = std::ptr::without_provenance_mut(1);
/// The calling thread's own default stream.
pub const CU_STREAM_PER_THREAD: CUstream = std::ptr::without_provenance_mut(2);
