//! A device's properties, as HIP has laid them out since ROCm 6.0.

use std::ffi::c_int;

/// The fields that Heddle does not read are left as gaps.
#[repr(C)]
pub struct hipDeviceProp_tR0600 {
    pub name: [u8; 256],
    _uuid: [u8; 32],
    pub totalGlobalMem: usize,
    _sharedMemPerBlock: [u8; 12],
    pub warpSize: c_int,
    _memPitch: [u8; 76],
    pub multiProcessorCount: c_int,
    _kernelExecTimeoutEnabled: [u8; 224],
    pub l2CacheSize: c_int,
    _persistingL2CacheMaxSize: [u8; 540],
    pub gcnArchName: [u8; 256],
    _maxSharedMemoryPerMultiProcessor: [u8; 56],
}

impl Default for hipDeviceProp_tR0600 {
    fn default() -> Self {
        // SAFETY: it holds only integers.
        unsafe { std::mem::zeroed() }
    }
}
