//! From a launch's arguments to a command.

use std::any::TypeId;
use std::sync::Arc;

use heddle_ir::{Geometry, Kernel, Param, Space, Target, Type};
use smallvec::SmallVec;

use crate::backend::{Command, Module, RawArg, Shape, Source};
use crate::buffer::invalid;
use crate::demands::Demands;
use crate::dump::dumping;
use crate::grid::over_limit;
use crate::kernel_cache::Variant;
use crate::ledger::{Access, Touch};
use crate::overwrite::Overwrites;
use crate::span::span;
use crate::{Device, Error, ErrorKind, Grid, KernelCache, Result, Slice, SliceMut, Stream};
use crate::{dump, shipped};

/// One call of a kernel.
pub struct Launch<'a> {
    pub name: &'a str,
    pub cache: &'a KernelCache,
    /// Stands for the kernel's generic arguments.
    pub type_id: TypeId,
    /// The compile-time values.
    pub key: &'a [u64],
    pub grid: Grid,
    /// In the order of `Kernel::params`.
    pub args: &'a [Arg<'a>],
    /// Called only for a variant that is not in the cache. The runtime trusts the kernel to check
    /// its own accesses.
    pub trace: &'a dyn Fn(&Target, Geometry) -> Result<Kernel>,
}

pub enum Arg<'a> {
    /// The bits, zero-extended.
    Scalar(u64),
    Buffer(Slice<'a>),
    BufferMut(SliceMut<'a>),
}

impl<'a> Arg<'a> {
    #[inline]
    pub fn slice(&self) -> Option<&Slice<'a>> {
        match self {
            Self::Scalar(_) => None,
            Self::Buffer(slice) => Some(slice),
            Self::BufferMut(slice) => Some(slice),
        }
    }
}

/// A compiled variant.
pub(crate) struct Program {
    module: Arc<dyn Module>,
    params: Vec<Expected>,
    overwrites: Overwrites,
    demands: Demands,
    /// For a grid of tiles, the shape of every launch.
    tile_grid: Option<Shape>,
}

#[derive(Clone, Copy, Debug)]
enum Expected {
    Scalar,
    Buffer { item_size: usize, writable: bool },
}

/// A compiled hand-written kernel.
#[derive(Clone)]
pub struct SourceKernel {
    device: Device,
    module: Arc<dyn Module>,
}

/// Arguments as the back end and the ledger take them. Usual launches fit without allocating.
#[derive(Default)]
pub(crate) struct Bound {
    raw: SmallVec<[RawArg; 32]>,
    pub touches: SmallVec<[Touch; 16]>,
}

impl Bound {
    /// Takes each `&mut` buffer as one that may be read and written.
    pub fn bind(&mut self, stream: &Stream, name: &str, args: &[Arg]) -> Result<()> {
        self.bind_with(stream, name, args, |_, _| Access::Update)
    }

    fn bind_with(
        &mut self,
        stream: &Stream,
        name: &str,
        args: &[Arg],
        access_of_mut: impl Fn(usize, &Slice) -> Access,
    ) -> Result<()> {
        for (index, arg) in args.iter().enumerate() {
            let (slice, access) = match arg {
                Arg::Scalar(bits) => {
                    self.raw.push(RawArg::Scalar(*bits));
                    continue;
                }
                Arg::Buffer(slice) => (slice, Access::Read),
                Arg::BufferMut(slice) => (&**slice, access_of_mut(index, slice)),
            };
            stream.check_device(slice, || {
                let number = args[..=index].iter().filter_map(Arg::slice).count();
                format!("buffer {number} of the call to `{name}`")
            })?;
            self.raw.push(RawArg::Buffer { address: slice.address(), len: slice.len() as u64 });
            if let Some(touch) = slice.witness(access) {
                self.touches.push(touch);
            }
        }
        Ok(())
    }
}

/// All that is true of a launch.
fn geometry(grid: &Grid, shape: &Shape, args: &[Arg]) -> Geometry {
    let (mut small, mut aligned) = (shape.threads() < 1 << 31, true);
    for slice in args.iter().filter_map(Arg::slice) {
        small &= (slice.len() as u64) < 1 << 31;
        aligned &= slice.address().is_multiple_of(16);
    }
    let (rank, padded) = (grid.rank(), grid.is_padded());
    Geometry { group_size: shape.group_size, rank, padded, small, aligned, tiles: grid.lowering() }
}

impl Stream {
    pub fn launch(&self, launch: Launch) -> Result<()> {
        if launch.grid.is_empty() {
            return Ok(());
        }
        let _span = span!(TRACE, "launch", launch.name);
        let (program, shape) = self.program(&launch)?;
        self.dispatch(launch.name, program, shape, launch.args)
    }

    /// Compiles what the launch would run, as one of the tuner's candidates.
    pub fn prepare(&self, launch: Launch) -> Result<()> {
        if launch.grid.is_empty() {
            return Ok(());
        }
        shipped::on_trial(|| self.program(&launch)).map(drop)
    }

    /// What a kernel would be traced for. The grid is not empty.
    pub fn geometry(&self, name: &str, grid: Grid, args: &[Arg]) -> Result<Geometry> {
        Ok(geometry(&grid, &self.shape(name, &grid, &self.device.info().target, None)?, args))
    }

    #[inline]
    fn program<'a>(&self, launch: &Launch<'a>) -> Result<(&'a Program, Shape)> {
        let Launch { name, cache, type_id, key, grid, args, trace } = *launch;
        let target = &self.device.info().target;
        let shape = self.shape(name, &grid, target, None)?;
        let geometry = geometry(&grid, &shape, args);
        let variant = Variant { device: self.device.number(), type_id, geometry };
        let compile = || {
            self.check_size(name, geometry)?;
            self.compile(name, || trace(target, geometry))
        };
        Ok((cache.0.get_or_make(variant, key, compile)?, shape))
    }

    /// Compiles and launches a kernel in IR, with no cache: for tests and tools. The runtime trusts
    /// it as it does a traced one.
    ///
    /// The kernel's geometry gives way to the grid's, except that a padded or tiled one keeps
    /// its group size, and that it is `small` or `aligned` only if it was before.
    pub fn run(&self, kernel: &Kernel, grid: Grid, args: &[Arg]) -> Result<()> {
        if grid.is_empty() {
            return Ok(());
        }
        let (name, own) = (&kernel.name, kernel.geometry);
        let forced = (own.padded || grid.lowering().is_some()).then_some(own.group_size);
        let shape = self.shape(name, &grid, &self.device.info().target, forced)?;
        let found = geometry(&grid, &shape, args);
        self.check_size(name, found)?;
        let mut kernel = kernel.clone();
        kernel.geometry = Geometry {
            small: found.small && own.small,
            aligned: found.aligned && own.aligned,
            ..found
        };
        let program = shipped::on_trial(|| self.compile(name, || Ok(kernel)))?;
        self.dispatch(name, &program, shape, args)
    }

    /// Launches a hand-written kernel.
    ///
    /// # Safety
    /// The arguments fit its parameters. It stays within them, and writes only the `&mut` ones.
    pub unsafe fn launch_source(
        &self,
        kernel: &SourceKernel,
        grid: Grid,
        shared_bytes: usize,
        args: &[Arg],
    ) -> Result<()> {
        let (name, device) = (kernel.name(), self.context().name());
        if kernel.device != self.device {
            let home = kernel.device.context().name();
            return Err(invalid(format!("`{name}` was compiled for `{home}`, not for `{device}`")));
        }
        if grid.lowering().is_some() {
            return Err(invalid(format!(
                "`{name}` is hand-written, so it has no tiles to take a grid from: use `Grid::groups`"
            )));
        }
        if grid.is_padded() {
            return Err(invalid(format!(
                "`{name}` is hand-written, so Heddle cannot stop spare threads: use `Grid::groups`"
            )));
        }
        if grid.is_empty() {
            return Ok(());
        }
        let _span = span!(TRACE, "launch", name);
        let target = &self.device.info().target;
        let mut shape = self.shape(name, &grid, target, None)?;
        let limit = target.limits.shared_bytes;
        shape.shared_bytes =
            u32::try_from(shared_bytes).ok().filter(|&b| b <= limit).ok_or_else(|| {
                let problem =
                    format!("{shared_bytes} bytes of shared memory are over the limit of {limit}");
                over_limit(name, device, problem)
            })?;
        let mut bound = Bound::default();
        bound.bind(self, name, args)?;
        let command = Command::Launch { module: &kernel.module, shape, args: &bound.raw };
        // SAFETY: the module and buffers are this device's; the rest is the caller's promise.
        unsafe { self.submit(&command, &bound.touches) }
    }

    fn shape(
        &self,
        name: &str,
        grid: &Grid,
        target: &Target,
        size: Option<[u32; 3]>,
    ) -> Result<Shape> {
        grid.shape(target, size).map_err(|problem| over_limit(name, self.context().name(), problem))
    }

    /// Half the range of a narrow `usize` is kept free, so that the sum of two indices cannot wrap.
    fn check_size(&self, name: &str, geometry: Geometry) -> Result<()> {
        if geometry.small || self.device.info().target.index_type == Type::U64 {
            return Ok(());
        }
        let problem = "its `usize` has 32 bits, so the limit is under 2^31 threads in a grid, and \
                       as many items in a buffer";
        Err(over_limit(name, self.context().name(), problem.into()))
    }

    #[cold]
    fn compile(&self, name: &str, trace: impl FnOnce() -> Result<Kernel>) -> Result<Program> {
        let _span = span!(INFO, "compile", name);
        let kernel = trace()?;
        let (overwrites, demands) = (Overwrites::of(&kernel), Demands::of(&kernel));
        let expect = |param: &Param| match *param {
            Param::Buffer(id) if let Space::Buffer { writable, item_size } = kernel[id].space => {
                Expected::Buffer { item_size: item_size as usize, writable }
            }
            _ => Expected::Scalar,
        };
        let params = kernel.params.iter().map(expect).collect();
        let _dumping = dumping(name, self.context().name(), &kernel);
        dump("ir", &kernel);
        let is_tiled = kernel.geometry.tiles.is_some();
        let module = self.context().backend.compile(kernel)?;
        let no_grid = || {
            let text =
                format!("`{}` gave no grid for the tiles of `{name}`", self.context().name());
            Error::new(ErrorKind::Internal, text)
        };
        let tile_grid = is_tiled.then(|| module.tile_grid().ok_or_else(no_grid)).transpose()?;
        Ok(Program { module, params, overwrites, demands, tile_grid })
    }

    fn dispatch(&self, name: &str, program: &Program, shape: Shape, args: &[Arg]) -> Result<()> {
        let Program { module, params, overwrites, demands, tile_grid } = program;
        let shape = tile_grid.unwrap_or(shape);
        let fits = |(param, arg): (&Expected, &Arg)| match (*param, arg) {
            (Expected::Scalar, Arg::Scalar(_)) => true,
            (Expected::Buffer { item_size, writable: false }, Arg::Buffer(slice)) => {
                slice.item_size() == item_size
            }
            (Expected::Buffer { item_size, .. }, Arg::BufferMut(slice)) => {
                slice.item_size() == item_size
            }
            _ => false,
        };
        if params.len() != args.len() || !params.iter().zip(args).all(fits) {
            let text = format!("the arguments of `{name}` do not fit its parameters, {params:?}");
            return Err(Error::new(ErrorKind::Internal, text));
        }
        let unmet = |why| invalid(format!("cannot launch `{name}`: {why}"));
        demands.check(&shape, args).map_err(unmet)?;
        let mut bound = Bound::default();
        bound.bind_with(self, name, args, |index, slice| match params[index] {
            Expected::Buffer { writable: false, .. } => Access::Read,
            _ if overwrites.replaces(index, slice.len(), &shape, args) => Access::Overwrite,
            _ => Access::Update,
        })?;
        // SAFETY: the module was compiled here for this shape and these arguments, which fit it,
        // and its checks keep it within them.
        unsafe { self.submit(&Command::Launch { module, shape, args: &bound.raw }, &bound.touches) }
    }
}

impl Device {
    pub fn compile_source(&self, source: &Source) -> Result<SourceKernel> {
        let entry = source.entry;
        let is_identifier = entry.starts_with(|c: char| !c.is_ascii_digit())
            && entry.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_identifier {
            return Err(invalid(format!("{entry:?} is not the name of a C function")));
        }
        let _span = span!(INFO, "compile", entry);
        let _dumping = dumping(entry, self.context().name(), &source.text);
        Ok(SourceKernel {
            device: self.clone(),
            module: self.context().backend.compile_source(source)?,
        })
    }
}

impl SourceKernel {
    pub fn name(&self) -> &str {
        self.module.messages().kernel()
    }
}
