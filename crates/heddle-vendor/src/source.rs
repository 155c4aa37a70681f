//! From a traced kernel to a vendor's source.

use std::fmt::Display;

use heddle_compile::print::cuda::{self, Dialect, Program};
use heddle_compile::{Level, lower};
use heddle_ir::{Kernel, Target};
use heddle_runtime::{Error, ErrorKind, Result, dump};

pub struct Printed {
    pub lowered: Kernel,
    pub program: Program,
}

impl Printed {
    /// `device` is for errors to name.
    pub fn new(
        kernel: Kernel,
        target: &Target,
        dialect: &Dialect,
        max_param_bytes: u32,
        device: &str,
    ) -> Result<Self> {
        let name = kernel.name.clone();
        let refusal = |kind, why: &dyn Display| {
            Error::new(kind, format!("kernel `{name}` cannot run on `{device}`: {why}"))
        };
        let lowered = lower(kernel, target, Level::Full).map_err(|error| {
            let kind =
                if error.is_internal() { ErrorKind::Internal } else { ErrorKind::Unsupported };
            refusal(kind, &error)
        })?;
        dump("lowered.ir", &lowered);
        let program = cuda::print(&lowered, target, dialect);
        if program.param_bytes > max_param_bytes {
            let why = format!(
                "its arguments take {} bytes, and the device's limit is {max_param_bytes}. Pass \
                 large arrays in buffers",
                program.param_bytes
            );
            return Err(refusal(ErrorKind::Unsupported, &why));
        }
        Ok(Self { lowered, program })
    }
}
