//! The devices and lowerings that a test of tiles runs on.

use heddle::{Device, ErrorKind, Grid, Lowering, Result};

use crate::harness::{devices, passes};

/// Most get the passes that the chips themselves would.
const SIMULATED: [&str; 5] = [
    "check:sm_75",
    "check:sm_80,passes=full",
    "check:sm_90,passes=full",
    "check:gfx942,passes=full",
    "check:gfx1100,passes=full",
];

/// What only the tests of the two examples have time for. A CPU need not have each set.
const OTHERS: [(&str, Lowering); 4] = [
    ("cpu:avx2", Lowering::Best),
    ("cpu:baseline", Lowering::Best),
    ("check:sm_90", Lowering::Group),
    ("check:sm_120", Lowering::Best),
];

pub struct Setup {
    pub device: Device,
    lowering: Lowering,
}

impl Setup {
    pub fn new(name: &str, lowering: Lowering) -> Result<Self> {
        Ok(Self { device: Device::open(name)?, lowering })
    }

    pub fn grid(&self) -> Grid {
        Grid::tiles_with(self.lowering)
    }

    pub fn is_gpu(&self) -> bool {
        is_cuda(&self.device) && !is_stand_in(&self.device)
    }
}

fn is_cuda(device: &Device) -> bool {
    device.name().starts_with("cuda")
}

fn is_stand_in(device: &Device) -> bool {
    device.description().contains("stand-in")
}

/// `HEDDLE_TEST_DEVICES` leaves out all that it does not list.
fn setups(others: &[(&str, Lowering)]) -> Vec<Setup> {
    let mut setups = Vec::new();
    for device in devices() {
        let lowerings: &[_] = match () {
            // It has no matrix instructions.
            _ if is_stand_in(&device) => &[Lowering::Plain],
            _ if is_cuda(&device) => {
                &[Lowering::Plain, Lowering::Subgroup, Lowering::Group, Lowering::Best]
            }
            _ if device.name().starts_with("hip") => &[Lowering::Plain, Lowering::Best],
            _ => &[Lowering::Best],
        };
        setups.extend(lowerings.iter().map(|&lowering| Setup { device: device.clone(), lowering }));
    }
    if std::env::var_os("HEDDLE_TEST_DEVICES").is_none() {
        for &(name, lowering) in SIMULATED.map(|name| (name, Lowering::Best)).iter().chain(others) {
            match Setup::new(name, lowering) {
                Err(error) if error.kind() == ErrorKind::Unavailable => {}
                setup => setups.push(setup.unwrap()),
            }
        }
    }
    setups
}

/// Goes on after a failure, since the set-ups that fail tell which lowering is at fault.
#[track_caller]
fn run(setups: &[Setup], test: &dyn Fn(&Setup) -> Result<()>) {
    assert!(!setups.is_empty(), "there is no device");
    let failure = |setup: &Setup| {
        let name = format!("{} ({:?})", setup.device.name(), setup.lowering);
        (!passes(&setup.device, &name, || test(setup))).then_some(name)
    };
    let failed: Vec<_> = setups.iter().filter_map(failure).collect();
    assert!(failed.is_empty(), "failed on {}", failed.join(", "));
}

#[track_caller]
pub fn on_each_lowering(test: impl Fn(&Setup) -> Result<()>) {
    run(&setups(&[]), &test);
}

/// Also on the CPU's narrower vectors, and on more chips.
#[track_caller]
pub fn everywhere(test: impl Fn(&Setup) -> Result<()>) {
    run(&setups(&OTHERS), &test);
}
