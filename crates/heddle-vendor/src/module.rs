//! A loaded kernel, and how a launch's arguments become its parameters.

use std::any::Any;
use std::sync::Arc;

use heddle_compile::print::cuda::Slot;
use heddle_runtime::backend::{Address, Module, RawArg, Shape};
use heddle_runtime::{Error, ErrorKind, Messages, Result};
use smallvec::SmallVec;

use crate::{Driver, Printed};

pub struct GpuModule<D: Driver> {
    function: D::Function,
    messages: Messages,
    /// `None` for a hand-written kernel, which takes each argument as it is.
    params: Option<Vec<Slot>>,
    shared_bytes: u32,
    coarsening: u32,
    tile_grid: Option<Shape>,
    /// The words that each print takes, if it has any.
    pub print_stride: Option<usize>,
}

/// Where a launch reports to: the values of the [`Slot`]s of these names.
#[derive(Clone, Copy)]
pub struct Outlets {
    pub faults: Address,
    pub tag: u64,
    pub prints: Address,
}

impl<D: Driver> Module for GpuModule<D> {
    fn messages(&self) -> &Messages {
        &self.messages
    }

    fn tile_grid(&self) -> Option<Shape> {
        self.tile_grid
    }
}

/// A scalar's bits, or a buffer's address.
#[inline]
pub fn main_part(arg: &RawArg) -> u64 {
    let (RawArg::Scalar(word) | RawArg::Buffer { address: word, .. }) = *arg;
    word
}

fn tile_grid<D: Driver>(driver: &D, function: &D::Function, printed: &Printed) -> Result<Shape> {
    let Printed { lowered, program } = printed;
    let (threads, groups) =
        (lowered.geometry.group_threads(), driver.resident_groups(function, printed)?);
    if groups == 0 {
        let text = format!(
            "kernel `{}` needs room for {} x {threads} threads at once, and {} bytes of shared \
             memory for each group, which the device does not have",
            lowered.name, lowered.cluster, program.dynamic_shared_bytes
        );
        return Err(Error::new(ErrorKind::Unsupported, text));
    }
    Ok(Shape::linear(groups, threads))
}

impl<D: Driver> GpuModule<D> {
    pub fn printed(driver: &D, function: D::Function, printed: Printed) -> Result<Self> {
        let fill = |_| tile_grid(driver, &function, &printed);
        let tile_grid = printed.lowered.geometry.tiles.map(fill).transpose()?;
        let Printed { lowered, program } = printed;
        Ok(Self {
            function,
            messages: Messages::of(&lowered),
            params: Some(program.params),
            shared_bytes: program.dynamic_shared_bytes,
            coarsening: lowered.coarsening,
            tile_grid,
            print_stride: program.print_stride,
        })
    }

    pub fn hand_written(function: D::Function, entry: &str) -> Self {
        Self {
            function,
            messages: Messages::none(entry),
            params: None,
            shared_bytes: 0,
            coarsening: 1,
            tile_grid: None,
            print_stride: None,
        }
    }

    #[inline]
    pub fn of(module: &Arc<dyn Module>) -> &Self {
        (&**module as &dyn Any).downcast_ref().expect("the runtime passes this back end's modules")
    }

    pub fn can_fault(&self) -> bool {
        self.params.iter().flatten().any(|&slot| slot == Slot::Faults)
    }

    /// # Safety
    /// As for [`Queue::submit`](heddle_runtime::backend::Queue::submit). The outlets that the kernel
    /// uses are valid, and no other running launch has them.
    #[inline]
    pub unsafe fn launch(
        &self,
        stream: &D::Stream,
        shape: &Shape,
        args: &[RawArg],
        outlets: Outlets,
    ) -> Result<()> {
        let word = |slot: &Slot| match *slot {
            Slot::Length(index) if let RawArg::Buffer { len, .. } = args[index] => len,
            Slot::Scalar(index) | Slot::Address(index) | Slot::Length(index) => {
                main_part(&args[index])
            }
            Slot::Extent(axis) => shape.extent[axis as usize],
            Slot::Faults => outlets.faults,
            Slot::Tag => outlets.tag,
            Slot::Prints => outlets.prints,
        };
        let mut words = SmallVec::<[u64; 32]>::new();
        match &self.params {
            Some(params) => words.extend(params.iter().map(word)),
            None => words.extend(args.iter().map(main_part)),
        }
        let [x, y, z] = shape.group_count;
        let shape = Shape {
            group_count: [x.div_ceil(self.coarsening), y, z],
            shared_bytes: self.shared_bytes + shape.shared_bytes,
            ..*shape
        };
        // SAFETY: the words follow the kernel's own list; the rest is the caller's promise.
        unsafe { D::launch(stream, &self.function, &shape, args, &mut words) }
    }
}
