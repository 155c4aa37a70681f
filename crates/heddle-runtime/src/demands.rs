//! What a kernel's own tensor copies and clusters ask of each launch.

use heddle_ir::{Kernel, Param, RegularAxis};

use crate::Arg;
use crate::backend::Shape;

pub(crate) struct Demands {
    cluster: u32,
    tensors: Vec<Copied>,
}

/// A tensor that must be [regular](heddle_ir::Regular).
struct Copied {
    name: String,
    /// Of its buffer, among the arguments.
    position: usize,
    axes: Vec<RegularAxis>,
}

impl Demands {
    /// `kernel` is as it was traced. Lowering adds only what the launch was found to allow.
    pub fn of(kernel: &Kernel) -> Self {
        let tensors = kernel.maps.iter().filter_map(|map| {
            let buffer = map.tensor.buffer;
            let position = kernel.params.iter().position(|&it| it == Param::Buffer(buffer))?;
            Some(Copied {
                name: kernel[buffer].name.clone(),
                position,
                axes: map.tensor.axes.clone(),
            })
        });
        Self { cluster: kernel.cluster, tensors: tensors.collect() }
    }

    /// The arguments fit the kernel's parameters. The error says which demand is not met.
    #[inline]
    pub fn check(&self, shape: &Shape, args: &[Arg]) -> Result<(), String> {
        let (groups, cluster) = (shape.group_count[0], self.cluster);
        if cluster > 1 && !groups.is_multiple_of(cluster) {
            return Err(format!(
                "{groups} groups along x are no multiple of its clusters of {cluster}"
            ));
        }
        self.tensors.iter().try_for_each(|tensor| {
            let explain = |why| format!("a tensor copy cannot move `{}`, as {why}", tensor.name);
            tensor.check(args).map_err(explain)
        })
    }
}

impl Copied {
    fn check(&self, args: &[Arg]) -> Result<(), String> {
        let Some(buffer) = args[self.position].slice() else { return Ok(()) };
        let scalar = |index: usize| if let Arg::Scalar(bits) = args[index] { bits } else { 0 };
        for (axis, &RegularAxis { len, stride }) in self.axes.iter().rev().enumerate() {
            let (what, items) = stride.map_or(("length", len), |stride| ("stride", stride));
            let (len, bytes) =
                (scalar(len), scalar(items).saturating_mul(buffer.item_size() as u64));
            if !(1..1 << 30).contains(&len) {
                return Err(format!("axis {axis} has {len} items, and needs from 1 to under 2^30"));
            }
            if !(1..1 << 40).contains(&bytes) || !bytes.is_multiple_of(16) {
                return Err(format!(
                    "the {what} of axis {axis} is {bytes} bytes, and must be a multiple of 16, from \
                     16 to under 2^40"
                ));
            }
        }
        match buffer.address().is_multiple_of(16) {
            true => Ok(()),
            false => Err("it does not start at a multiple of 16 bytes".into()),
        }
    }
}
