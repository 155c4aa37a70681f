//! `heddle tune`: tunes a CUDA C++ or C kernel that a file describes.

mod data;
mod description;
mod expression;
mod options;
mod process;
mod progress;
mod protocol;
mod runner;
mod session;
mod summary;
mod worker;

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use serde_json::json;

use self::description::Description;
pub use self::options::Options;
pub use self::worker::serve;
use crate::formats::config_json;

/// Starts the name of the temporary folder of a search.
const SCRATCH_PREFIX: &str = "heddle-tune-";

pub fn run(options: &Options) -> Result<()> {
    if let Some(space) = &options.replay {
        return crate::replay::run(space, options);
    }
    let path = options.file.as_ref().context("no file is given")?;
    let (description, out) =
        (Description::read(path, &options.size)?, &mut BufWriter::new(io::stdout()));
    if options.count {
        writeln!(out, "{}", description.parameters.count()?)?;
    } else if options.list {
        description.parameters.for_each(|config| match options.json {
            true => Ok(writeln!(out, "{}", json!(config_json(config)))?),
            false => Ok(writeln!(out, "{config}")?),
        })?;
    } else {
        let summary = session::tune(&description, options)?;
        if options.json {
            writeln!(out, "{}", summary.json())?
        } else {
            summary.write(out)?
        }
        out.flush()?;
        summary.ranking.first().context("no configuration works and meets the limits")?;
    }
    Ok(out.flush()?)
}
