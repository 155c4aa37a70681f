//! What follows `check:` in a device's name.

use std::fmt;
use std::str::FromStr;

use heddle_compile::Level;
use heddle_ir::{Family, Target};
use heddle_runtime::{Error, ErrorKind, Result};

use crate::launch::Settings;
use crate::program::is_subgroup_size;

const KNOWN: &str = "a target (sm_75, sm_80, sm_90, sm_90a and other NVIDIA chips, gfx942, \
    gfx1100 and other AMD chips, avx2, avx512, neon, baseline or portable), \
    subgroup=4|8|16|32|64, overflow=check|wrap, passes=none|required|full, accesses, schedules=N, patience=ROUNDS";

const LEVELS: [(&str, Option<Level>); 3] =
    [("none", None), ("required", Some(Level::Required)), ("full", Some(Level::Full))];

pub(crate) struct Options {
    pub target: Target,
    pub level: Option<Level>,
    pub settings: Settings,
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (mut target, mut subgroup, mut wrap) = (Target::portable(), None, false);
        let (mut level, mut settings) = (Some(Level::Required), Settings::default());
        let mut seen = Vec::new();
        for option in text.split([',', '+']).map(str::trim).filter(|option| !option.is_empty()) {
            let refuse = |complaint: &str| {
                let text = format!(
                    "the `check` device's option `{option}` {complaint}. It takes, separated by \
                     `,` or `+`: {KNOWN}"
                );
                Error::new(ErrorKind::InvalidInput, text)
            };
            let (mut key, value) = option.split_once('=').unwrap_or((option, ""));
            let bad_value = || refuse("has no such value");
            match key {
                "subgroup" => {
                    let size = value.parse().ok().filter(|&size| is_subgroup_size(size));
                    subgroup = Some(size.ok_or_else(bad_value)?);
                }
                "overflow" if matches!(value, "check" | "wrap") => wrap = value == "wrap",
                "passes" => {
                    level = LEVELS.iter().find(|each| each.0 == value).ok_or_else(bad_value)?.1;
                }
                "accesses" if option == key => settings.accesses = true,
                "schedules" => {
                    let count = value.parse().ok().filter(|&count| count > 0);
                    settings.schedules = count.ok_or_else(bad_value)?;
                }
                "patience" => settings.patience = value.parse().map_err(|_| bad_value())?,
                "overflow" | "accesses" => return Err(bad_value()),
                // The one device has index 0, like the first of any other kind.
                "0" if option == key => {}
                _ => {
                    target = Target::from_name(option).ok_or_else(|| refuse("is unknown"))?;
                    key = "";
                }
            }
            if seen.contains(&key) {
                return Err(refuse("sets what an earlier one has set"));
            }
            seen.push(key);
        }
        // Every chip of that capability has the instructions of `sm_90a`.
        if let Family::Cuda { sm: 90, specific } = &mut target.family {
            *specific = true;
        }
        target.subgroup_size = subgroup.unwrap_or(target.subgroup_size);
        (target.check_overflow, target.check_unchecked) = (!wrap, true);
        Ok(Self { target, level, settings })
    }
}

/// The device's one name: the options that differ from the defaults, in a fixed order.
impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { target, level, settings: Settings { accesses, patience, schedules } } = self;
        let (name, size) = (target.name().replace("sm_90a", "sm_90"), target.subgroup_size);
        let usual_size = Target::from_name(&name).map(|usual| usual.subgroup_size);
        let passes = LEVELS.iter().find(|each| each.1 == *level).map_or("", |each| each.0);
        let options = [
            (name != "portable", name),
            (Some(size) != usual_size, format!("subgroup={size}")),
            (!target.check_overflow, "overflow=wrap".into()),
            (passes != "required", format!("passes={passes}")),
            (*accesses, "accesses".into()),
            (*schedules != Settings::default().schedules, format!("schedules={schedules}")),
            (*patience != Settings::default().patience, format!("patience={patience}")),
        ];
        f.write_str("check")?;
        for (index, (_, option)) in options.iter().filter(|(differs, _)| *differs).enumerate() {
            write!(f, "{}{option}", if index == 0 { ':' } else { ',' })?;
        }
        Ok(())
    }
}
