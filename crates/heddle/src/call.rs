//! Joins a `#[kernel]` to the runtime: the key of a launch, and the trace when that key is new.

use std::any::TypeId;

use heddle_ir::{Geometry, Kernel, Target};
use heddle_lang::trace::{Entry, Input, trace};
use heddle_runtime::{Arg, KernelCache, Launch, RegularArg, error_at};

use crate::arguments::Key;
use crate::{ErrorKind, Grid, Result};

/// A kernel, with its generic arguments chosen.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub entry: Entry<'a>,
    pub type_id: TypeId,
    pub cache: &'a KernelCache,
}

impl Call<'_> {
    #[cfg(feature = "tune")]
    pub fn checked(self) -> Self {
        Self { entry: Entry { checked: true, ..self.entry }, ..self }
    }

    /// Completes the key, and has `send` take the launch.
    #[inline]
    pub fn submit(
        self,
        args: &[Arg],
        key: &mut Key,
        regular: &[RegularArg],
        grid: Grid,
        send: impl FnOnce(Launch) -> Result<()>,
    ) -> Result<()> {
        let (Self { entry, type_id, cache }, constants) = (self, key.len());
        for tensor in regular {
            // No compile-time value has this position.
            key.extend([u64::MAX, tensor.position() as u64]);
        }
        if !entry.checked {
            // An odd length, which no checked launch has.
            key.push(0);
        }
        let trace = &|target: &_, geometry| {
            let mut kernel = self.trace(args, &key[..constants], target, geometry)?;
            kernel.regular = regular.iter().filter_map(|tensor| tensor.within(&kernel)).collect();
            Ok(kernel)
        };
        send(Launch { name: entry.name, cache, type_id, key, grid, args, trace })
    }

    pub fn trace(
        self,
        args: &[Arg],
        constants: &[u64],
        target: &Target,
        geometry: Geometry,
    ) -> Result<Kernel> {
        let input = |arg: &Arg| match arg {
            Arg::Scalar(_) => Input::Scalar,
            Arg::Buffer(_) => Input::Buffer { writable: false },
            Arg::BufferMut(_) => Input::Buffer { writable: true },
        };
        let mut inputs: Vec<_> = args.iter().map(input).collect();
        for &[position, word] in constants.as_chunks().0 {
            inputs.insert(position as usize, Input::Constant(word));
        }
        trace(self.entry, &inputs, target, geometry).map_err(|error| {
            let kind = if error.is_bug { ErrorKind::Internal } else { ErrorKind::Trace };
            let text =
                format!("cannot compile the kernel `{}`: {}", self.entry.name, error.message);
            error_at(kind, text, &error.location)
        })
    }
}
