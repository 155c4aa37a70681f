//! The interpreter as a back end.

use std::{fmt, ptr, slice};

use heddle_compile::Level;
use heddle_compile::print::cuda::{self, Dialect};
use heddle_ir::{Family, Kernel, Op, Param, Space, Target};
use heddle_runtime::backend::{Backend, Info, RawArg, Report, Shape};
use heddle_runtime::{Error, ErrorKind, Messages, Result, dump, host};
use parking_lot::Mutex;

use crate::launch::{Arg, Grid, Settings};
use crate::options::Options;
use crate::program::Program;

/// How many clusters share a grid of tiles: enough to race, and so few that each takes several.
const TILE_CLUSTERS: u32 = 3;

/// Opens the device, given what follows `check:` in its name.
pub fn open(options: &str) -> Result<Box<dyn Backend>> {
    let options: Options = options.parse()?;
    let (target, size) = (options.target.name(), options.target.subgroup_size);
    let info = Info {
        name: options.to_string(),
        description: format!("checking interpreter ({target} target, subgroups of {size})"),
        device_count: 1,
        target: options.target.clone(),
        memory_bytes: host::memory_bytes(),
        chip: None,
    };
    Ok(host::backend(Interpreter { info, options }))
}

struct Interpreter {
    info: Info,
    options: Options,
}

impl host::Engine for Interpreter {
    fn info(&self) -> &Info {
        &self.info
    }

    fn compile(&self, mut kernel: Kernel) -> Result<Box<dyn host::Program>> {
        let Options { target, level, settings } = &self.options;
        let for_chip = is_for_matrix_units(&kernel, target).then(|| kernel.clone());
        if let Some(level) = *level {
            let name = kernel.name.clone();
            kernel = heddle_compile::lower(kernel, target, level).map_err(|error| {
                let kind =
                    if error.is_internal() { ErrorKind::Internal } else { ErrorKind::Unsupported };
                Error::new(kind, format!("kernel `{name}`: {error}"))
            })?;
            dump("lowered.ir", &kernel);
        }
        if let Some(traced) = for_chip {
            dump_source(&traced, target);
        }
        Ok(Box::new(Loaded {
            messages: Messages::of(&kernel),
            program: Program::new(kernel, target.subgroup_size)?,
            settings: *settings,
            last_note: Mutex::default(),
        }))
    }
}

fn is_for_matrix_units(kernel: &Kernel, target: &Target) -> bool {
    let uses_hardware = || kernel.body.any(&|inst| matches!(inst.op, Op::Hardware(_)));
    target.is_gpu() && (kernel.geometry.tiles.is_some() || uses_hardware())
}

/// Dumps what the chip itself would compile, so that its code can be read without one.
fn dump_source(kernel: &Kernel, target: &Target) {
    let (chip, dialect, extension) = match target.family {
        Family::Cuda { sm, specific } => (Target::cuda(sm, specific), &Dialect::NVIDIA, "cu"),
        Family::Amd { gfx } => (Target::amd(gfx), &Dialect::AMD, "hip"),
        _ => return,
    };
    let source =
        fmt::from_fn(|f| match heddle_compile::lower(kernel.clone(), &chip, Level::Full) {
            Ok(lowered) => f.write_str(&cuda::print(&lowered, &chip, dialect).text),
            Err(error) => writeln!(f, "#error {error}"),
        });
    dump(&format!("{}.{extension}", chip.name()), &source);
}

struct Loaded {
    program: Program,
    messages: Messages,
    settings: Settings,
    /// A kernel that is launched in a loop says the same thing once.
    last_note: Mutex<String>,
}

impl host::Program for Loaded {
    fn messages(&self) -> &Messages {
        &self.messages
    }

    fn tile_grid(&self) -> Option<Shape> {
        let Kernel { geometry, cluster, .. } = self.program.kernel();
        geometry.tiles.map(|_| Shape::linear(TILE_CLUSTERS * cluster, geometry.group_threads()))
    }

    unsafe fn run(&self, shape: &Shape, args: &[RawArg], reports: &mut Vec<Report>) {
        let kernel = self.program.kernel();
        let arg = |(param, arg): (&Param, &RawArg)| match (*param, *arg) {
            (Param::Buffer(id), RawArg::Buffer { address, len }) => {
                let Space::Buffer { writable, item_size } = kernel[id].space else {
                    unreachable!("a parameter is a buffer")
                };
                let start = ptr::with_exposed_provenance_mut::<u8>(address as usize);
                match (len as usize * item_size as usize, writable) {
                    (0, _) => Arg::BufferMut(&mut []),
                    // SAFETY: the caller vouches for the bytes, and a writable buffer overlaps no
                    // other and is this launch's alone.
                    (len, true) => Arg::BufferMut(unsafe { slice::from_raw_parts_mut(start, len) }),
                    // SAFETY: the caller vouches for the bytes, and nothing is writing them.
                    (len, false) => Arg::Buffer(unsafe { slice::from_raw_parts(start, len) }),
                }
            }
            (_, RawArg::Scalar(bits) | RawArg::Buffer { len: bits, .. }) => Arg::Scalar(bits),
        };
        let mut args: Vec<_> = kernel.params.iter().zip(args).map(arg).collect();
        let grid = Grid { groups: shape.group_count, extent: shape.extent };
        let outcome = self.program.run_with(grid, &mut args, self.settings);

        reports.extend(outcome.prints.into_iter().map(Report::Print));
        reports.extend(outcome.result.err().map(Report::Error));
        if let Some(note) = outcome.accesses
            && std::mem::replace(&mut *self.last_note.lock(), note.clone()) != note
        {
            reports.push(Report::Note(note));
        }
    }
}
