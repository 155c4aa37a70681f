//! Which back ends there are, and which of their devices have been opened.

use std::sync::Once;

use heddle_runtime::Device;
use heddle_runtime::backend::Backend;
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Result};

/// A block's result, or an error if the program was built without the feature.
macro_rules! with_feature {
    ($feature:literal, $block:block) => {{
        #[cfg(feature = $feature)]
        let result = $block;
        #[cfg(not(feature = $feature))]
        let result = Err(Error::new(
            ErrorKind::Unavailable,
            concat!("this program was built without heddle's `", $feature, "` feature"),
        ));
        result
    }};
}
pub(crate) use with_feature;

/// The best first.
static KINDS: [Kind; 5] =
    [Kind::new("cuda"), Kind::new("hip"), Kind::new("wgpu"), Kind::new("cpu"), Kind::new("check")];

/// One back end.
struct Kind {
    name: &'static str,
    /// A handle to each open device, under each spelling of its options.
    opened: Mutex<Vec<(String, Device)>>,
    /// Held while a device starts, so that it does so once.
    starting: Mutex<()>,
}

/// In the order in which devices are tried.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(dead_code)] // In a build without some back ends.
enum Class {
    Gpu,
    /// A back end that sees no GPU, and will say why.
    Absent,
    Cpu,
    /// A GPU's API on the CPU, which is slower than `cpu`.
    Software,
    Checker,
}

impl Kind {
    const fn new(name: &'static str) -> Self {
        Self { name, opened: Mutex::new(Vec::new()), starting: Mutex::new(()) }
    }

    #[allow(unused_variables)] // In a build with no back end.
    fn start(&self, options: &str) -> Result<Box<dyn Backend>> {
        match self.name {
            "cuda" => with_feature!("cuda", { heddle_cuda::open(options) }),
            "hip" => with_feature!("hip", { heddle_hip::open(options) }),
            "wgpu" => with_feature!("wgpu", { heddle_wgpu::open(options) }),
            "cpu" => with_feature!("cpu", { heddle_cpu::open(options) }),
            _ => with_feature!("check", { heddle_check::open(options) }),
        }
    }

    /// What each of its devices is, usable or not. One that has no GPUs to number has none.
    fn classes(&self) -> Vec<Class> {
        match self.name {
            #[cfg(feature = "cuda")]
            "cuda" => vec![Class::Gpu; heddle_driver::Device::count().unwrap_or(0)],
            #[cfg(feature = "hip")]
            "hip" => vec![Class::Gpu; heddle_hip::device_count().unwrap_or(0)],
            #[cfg(feature = "wgpu")]
            "wgpu" => {
                let class = |is_software| if is_software { Class::Software } else { Class::Gpu };
                heddle_wgpu::are_software().into_iter().map(class).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Its devices' names, or its own if it has none to number.
    fn devices(&self) -> Vec<(Class, String)> {
        let numbered = self.classes().into_iter().enumerate();
        let numbered: Vec<_> =
            numbered.map(|(index, class)| (class, format!("{}:{index}", self.name))).collect();
        let class = match self.name {
            _ if !numbered.is_empty() => return numbered,
            // Few programs are built for these, and their absence is no news.
            "hip" | "wgpu" => return numbered,
            "cpu" => Class::Cpu,
            "check" => Class::Checker,
            _ => Class::Absent,
        };
        vec![(class, self.name.into())]
    }

    fn known(&self, options: &str) -> Option<Device> {
        let opened = self.opened.lock();
        opened.iter().find(|(spelling, _)| spelling == options).map(|(_, device)| device.reopen())
    }

    fn open(&self, options: &str) -> Result<Device> {
        let _turn = self.starting.lock();
        self.known(options).map_or_else(|| self.enter(options, self.start(options)?), Ok)
    }

    /// Keeps a new back end, unless its device is open under another spelling.
    fn enter(&self, options: &str, backend: Box<dyn Backend>) -> Result<Device> {
        let mut opened = self.opened.lock();
        let device = match opened.iter().find(|(_, old)| old.info().name == backend.info().name) {
            Some((_, same)) => same.clone(),
            None => Device::new(backend)?,
        };
        opened.push((options.into(), device.clone()));
        Ok(device.reopen())
    }
}

/// The back end, and what follows the colon.
fn parse(name: &str) -> Result<(&'static Kind, String)> {
    let tidy = name.trim().to_ascii_lowercase();
    let (kind, options) = tidy.split_once(':').unwrap_or((&tidy, ""));
    match KINDS.iter().find(|known| known.name == kind) {
        Some(kind) => Ok((kind, options.into())),
        None => Err(Error::new(
            ErrorKind::InvalidInput,
            format!(
                "no device is named {name:?}: try `cpu`, `cuda`, `cuda:1`, `hip`, `wgpu` or `check`"
            ),
        )),
    }
}

pub fn open(name: &str) -> Result<Device> {
    let (kind, options) = parse(name)?;
    kind.open(&options)
}

pub async fn open_async(name: &str) -> Result<Device> {
    let (kind, options) = parse(name)?;
    #[cfg(feature = "wgpu")]
    if kind.name == "wgpu" && kind.known(&options).is_none() {
        return kind.enter(&options, heddle_wgpu::open_async(&options).await?);
    }
    kind.open(&options)
}

#[cfg(feature = "wgpu")]
pub fn adopt_wgpu(device: &crate::wgpu::Device, queue: &crate::wgpu::Queue) -> Result<Device> {
    static ADOPTED: Mutex<Vec<(crate::wgpu::Device, Device)>> = Mutex::new(Vec::new());
    let mut adopted = ADOPTED.lock();
    if let Some((_, known)) = adopted.iter().find(|(theirs, _)| theirs == device) {
        return Ok(known.reopen());
    }
    let name = format!("wgpu:adopted{}", adopted.len());
    let ours = Device::new(heddle_wgpu::adopt(name, device.clone(), queue.clone())?)?;
    adopted.push((device.clone(), ours.clone()));
    Ok(ours.reopen())
}

/// Every device, the best first.
fn devices() -> Vec<(Class, String)> {
    let mut devices: Vec<_> = KINDS.iter().flat_map(Kind::devices).collect();
    devices.sort_by_key(|device| device.0);
    devices
}

pub fn names() -> impl Iterator<Item = String> {
    devices().into_iter().map(|device| device.1)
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
    for (class, name) in devices() {
        match open(&name) {
            Ok(device) => {
                if surprising || class > Class::Cpu {
                    warn_once(&format!("using `{name}`, which is slower, because:{refusals}"));
                }
                return Ok(device);
            }
            Err(error) => refusals += &format!("\n  {name}: {error}"),
        }
        surprising |= class == Class::Gpu;
    }
    Err(Error::new(ErrorKind::Unavailable, format!("no device can be used:{refusals}")))
}

fn warn_once(text: &str) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| eprintln!("heddle: warning: {text}"));
}
