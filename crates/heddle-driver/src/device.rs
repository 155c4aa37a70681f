//! Devices, and what they can do.

use crate::error::invalid;
use crate::sys::{self, Driver, out};
use crate::{Arch, Context, Result, callback};
use std::{fmt, sync::LazyLock};

/// The driver, initialised.
pub(crate) fn driver() -> Result<&'static Driver> {
    static DRIVER: LazyLock<Result<&Driver>> = LazyLock::new(|| {
        let cu = sys::driver()?;
        // SAFETY: the call takes no pointer.
        unsafe { cu.cuInit(0) }.map(|()| cu)
    });
    callback::refuse_inside()?;
    DRIVER.clone()
}

/// A GPU. Asking about one is cheap; to use it, get its [`context`](Self::context).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Device(sys::CUdevice);

impl Device {
    /// How many devices the process can see. With none, or no driver, the error says which.
    pub fn count() -> Result<usize> {
        let cu = driver()?;
        // SAFETY: the call writes one integer.
        Ok(out(|count| unsafe { cu.cuDeviceGetCount(count) })? as usize)
    }

    /// The device at `index`, counting from 0.
    pub fn get(index: usize) -> Result<Self> {
        let (cu, count) = (driver()?, Self::count()?);
        if index >= count {
            return Err(invalid!("there is no CUDA device {index}: this process can see {count}"));
        }
        // SAFETY: the call writes one integer.
        out(|device| unsafe { cu.cuDeviceGet(device, index as i32) }).map(Self)
    }

    /// The device of the calling thread's context, if it has one.
    #[doc(hidden)] // For heddle-python.
    pub fn current() -> Result<Option<Self>> {
        let cu = driver()?;
        // SAFETY: each call writes one value.
        unsafe {
            if out(|context| cu.cuCtxGetCurrent(context))?.is_null() {
                return Ok(None);
            }
            Ok(Some(Self(out(|device| cu.cuCtxGetDevice(device))?)))
        }
    }

    /// The device that the memory at `address` was allocated for.
    #[doc(hidden)] // For heddle-python.
    pub fn holding(address: sys::CUdeviceptr) -> Result<Self> {
        let (cu, attribute) = (driver()?, sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
        let ask = || {
            // SAFETY: for this attribute the call writes one integer, and it takes any address.
            out(|at: *mut i32| unsafe { cu.cuPointerGetAttribute(at.cast(), attribute, address) })
        };
        let ordinal = match Self::current()? {
            Some(_) => ask(),
            None => Context::new(0)?.with_current(ask)?,
        };
        match ordinal {
            Err(error) if error.is(sys::CUDA_ERROR_INVALID_VALUE) => {
                Err(invalid!("{address:#x} is not in memory that CUDA allocated"))
            }
            ordinal => Self::from_raw(ordinal?),
        }
    }

    /// Every device, in order.
    pub fn all() -> Result<Vec<Self>> {
        (0..Self::count()?).map(Self::get).collect()
    }

    /// The index that [`get`](Self::get) takes.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The device's primary context, which is started on first use.
    pub fn context(self) -> Result<Context> {
        Context::primary(self)
    }

    /// The product's name.
    pub fn name(self) -> Result<String> {
        let (cu, mut name) = (driver()?, [0u8; 256]);
        // SAFETY: the call writes at most the length given.
        unsafe { cu.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, self.0) }?;
        Ok(sys::text_in(&name))
    }

    /// The identifier that stays the same across processes and reboots.
    pub fn uuid(self) -> Result<Uuid> {
        let cu = driver()?;
        // SAFETY: the call writes one `CUuuid`.
        Ok(Uuid(out(|uuid| unsafe { cu.cuDeviceGetUuid_v2(uuid, self.0) })?.bytes))
    }

    /// The PCI address, such as `0000:3B:00.0`.
    pub fn pci_bus_id(self) -> Result<String> {
        let (cu, mut id) = (driver()?, [0u8; 32]);
        // SAFETY: the call writes at most the length given.
        unsafe { cu.cuDeviceGetPCIBusId(id.as_mut_ptr().cast(), id.len() as i32, self.0) }?;
        Ok(sys::text_in(&id))
    }

    /// The size of the device's memory in bytes.
    pub fn total_memory(self) -> Result<usize> {
        let cu = driver()?;
        // SAFETY: the call writes one integer.
        out(|bytes| unsafe { cu.cuDeviceTotalMem_v2(bytes, self.0) })
    }

    /// The compute capability, such as `sm_90`. See also [`Arch::specific`].
    pub fn arch(self) -> Result<Arch> {
        Ok(self.properties()?.arch())
    }

    /// Whether kernels on this device can reach `peer`'s memory, once that is enabled.
    pub fn can_access_peer(self, peer: Self) -> Result<bool> {
        let cu = driver()?;
        // SAFETY: the call writes one integer.
        Ok(out(|can| unsafe { cu.cuDeviceCanAccessPeer(can, self.0, peer.0) })? != 0)
    }

    /// Any `CUdevice_attribute`, by its number in `cuda.h`.
    pub fn attribute(self, attribute: u32) -> Result<i32> {
        let cu = driver()?;
        // SAFETY: the call writes one integer, and refuses an attribute that it does not know.
        out(|value| unsafe { cu.cuDeviceGetAttribute(value, attribute, self.0) })
    }

    /// The driver's handle.
    pub fn as_raw(self) -> sys::CUdevice {
        self.0
    }

    /// The device that has this handle.
    pub fn from_raw(device: sys::CUdevice) -> Result<Self> {
        Self::get(usize::try_from(device).map_err(|_| invalid!("{device} is not a CUDA device"))?)
    }
}

/// A device's UUID. It prints as `nvidia-smi` does, with `GPU-` in front.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Uuid(pub [u8; 16]);

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GPU")?;
        self.0.iter().enumerate().try_for_each(|(at, byte)| {
            write!(f, "{}{byte:02x}", if matches!(at, 0 | 4 | 6 | 8 | 10) { "-" } else { "" })
        })
    }
}
