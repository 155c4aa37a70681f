//! Which back ends there are, and which of their devices have been opened.

use std::sync::Once;

use heddle_runtime::Device;
use heddle_runtime::backend::Backend;
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

/// The best first.
static KINDS: [Kind; 4] =
    [Kind::new("cuda"), Kind::new("hip"), Kind::new("cpu"), Kind::new("check")];

/// One back end.
struct Kind {
    name: &'static str,
    /// A handle to each open device, under each spelling of its options.
    opened: Mutex<Vec<(String, Device)>>,
}

impl Kind {
    const fn new(name: &'static str) -> Self {
        Self { name, opened: Mutex::new(Vec::new()) }
    }

    #[cfg_attr(not(any(feature = "cuda", feature = "cpu", feature = "check")), allow(unused))]
    fn start(&self, options: &str) -> Result<Box<dyn Backend>> {
        match self.name {
            #[cfg(feature = "cuda")]
            "cuda" => heddle_cuda::open(options),
            #[cfg(feature = "hip")]
            "hip" => heddle_hip::open(options),
            #[cfg(feature = "cpu")]
            "cpu" => heddle_cpu::open(options),
            #[cfg(feature = "check")]
            "check" => heddle_check::open(options),
            name => Err(Error::new(
                ErrorKind::Unavailable,
                format!("this program was built without heddle's `{name}` feature"),
            )),
        }
    }

    /// How many GPUs its driver sees, usable or not.
    fn gpus(&self) -> usize {
        match self.name {
            #[cfg(feature = "cuda")]
            "cuda" => heddle_driver::Device::count().unwrap_or(0),
            #[cfg(feature = "hip")]
            "hip" => heddle_hip::device_count().unwrap_or(0),
            _ => 0,
        }
    }

    /// Its devices' names, or its own if it has no GPUs to number.
    fn devices(&self) -> Vec<String> {
        match self.gpus() {
            // Few programs are built for it, and its absence is no news.
            0 if self.name == "hip" => Vec::new(),
            0 => vec![self.name.into()],
            count => (0..count).map(|index| format!("{}:{index}", self.name)).collect(),
        }
    }

    fn open(&self, options: &str) -> Result<Device> {
        let mut opened = self.opened.lock();
        if let Some((_, device)) = opened.iter().find(|(spelling, _)| spelling == options) {
            return Ok(device.reopen());
        }
        let backend = self.start(options)?;
        let device = match opened.iter().find(|(_, old)| old.info().name == backend.info().name) {
            Some((_, same)) => same.clone(),
            None => Device::new(backend)?,
        };
        opened.push((options.into(), device.clone()));
        Ok(device.reopen())
    }
}

pub fn open(name: &str) -> Result<Device> {
    let tidy = name.trim().to_ascii_lowercase();
    let (kind, options) = tidy.split_once(':').unwrap_or((&tidy, ""));
    match KINDS.iter().find(|known| known.name == kind) {
        Some(kind) => kind.open(options),
        None => Err(Error::new(
            ErrorKind::InvalidInput,
            format!("no device is named {name:?}: try `cpu`, `cuda`, `cuda:1`, `hip` or `check`"),
        )),
    }
}

/// Every device's name, the best first.
pub fn names() -> impl Iterator<Item = String> {
    KINDS.iter().flat_map(Kind::devices)
}

pub fn best() -> Result<Device> {
    if let Some(name) = std::env::var_os("HEDDLE_DEVICE").filter(|name| !name.is_empty()) {
        let name = name.to_string_lossy();
        let blame =
            |error: Error| Error::new(error.kind(), format!("HEDDLE_DEVICE={name}: {error}"));
        return open(&name).map_err(blame);
    }
    let mut refusals = String::new();
    // Having no GPU is ordinary. Passing over one, or over the CPU, would be a surprise.
    let mut surprising = false;
    for kind in &KINDS {
        for name in kind.devices() {
            match open(&name) {
                Ok(device) => {
                    if surprising || kind.name == "check" {
                        warn_once(&format!("using `{name}`, which is slower, because:{refusals}"));
                    }
                    return Ok(device);
                }
                Err(error) => refusals += &format!("\n  {name}: {error}"),
            }
            surprising |= kind.gpus() > 0;
        }
    }
    Err(Error::new(ErrorKind::Unavailable, format!("no device can be used:{refusals}")))
}

fn warn_once(text: &str) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| eprintln!("heddle: warning: {text}"));
}
