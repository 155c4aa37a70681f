//! Tensor maps, encoded from a launch's arguments and kept for later launches.

use std::collections::HashMap;

use heddle_driver::{Context, Im2col, L2Promotion, Layout, Result, Swizzle, TensorMapOptions};
use heddle_ir::{Kernel, MapId, Param, RegularAxis, TensorMap};
use heddle_runtime::backend::{Address, RawArg};
use heddle_vendor::main_part;
use parking_lot::Mutex;

/// So many tensors are remembered for one parameter. One more starts the list afresh.
const MOST_KEPT: usize = 512;
const MOST_AXES: usize = 5;

/// The bytes of a `CUtensorMap`.
pub type Encoded = [u64; 16];

/// One of a kernel's parameters that take a map.
pub struct MapParam {
    /// An index into a launch's arguments.
    buffer: usize,
    item_size: u32,
    /// Outermost first, as `heddle-driver` has its lists.
    axes: Vec<RegularAxis>,
    options: TensorMapOptions,
    kept: Mutex<HashMap<Tensor, Encoded>>,
}

/// All of a map that can differ between launches. A map holds nothing of the memory but this, so
/// it stays right when that is freed and allocated again.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Tensor {
    first: Address,
    shape: [usize; MOST_AXES],
    strides: [isize; MOST_AXES],
}

impl MapParam {
    pub fn new(kernel: &Kernel, map: MapId) -> Self {
        let tensor = &kernel[map].tensor;
        let buffer = kernel.params.iter().position(|&param| param == Param::Buffer(tensor.buffer));
        Self {
            buffer: buffer.expect("a buffer is a parameter"),
            item_size: kernel[tensor.buffer].ty.size(),
            axes: reversed(&tensor.axes),
            options: options(&kernel[map]),
            kept: Mutex::default(),
        }
    }

    pub fn encoded(&self, context: &Context, args: &[RawArg]) -> Result<Encoded> {
        let word = |index: usize| main_part(&args[index]);
        let mut tensor = Tensor { first: word(self.buffer), ..Tensor::default() };
        for (index, axis) in self.axes.iter().enumerate() {
            tensor.shape[index] = word(axis.len) as usize;
            tensor.strides[index] = axis.stride.map_or(1, word) as isize;
        }
        let mut kept = self.kept.lock();
        if let Some(&encoded) = kept.get(&tensor) {
            return Ok(encoded);
        }
        let encoded = self.encode(context, &tensor)?;
        if kept.len() == MOST_KEPT {
            kept.clear();
        }
        kept.insert(tensor, encoded);
        Ok(encoded)
    }

    /// Items only move, so their size is all that matters of their type.
    #[cold]
    fn encode(&self, context: &Context, tensor: &Tensor) -> Result<Encoded> {
        let rank = self.axes.len();
        let layout = Layout::strided(&tensor.shape[..rank], &tensor.strides[..rank])?;
        let encode = match self.item_size {
            1 => Context::tensor_map_raw::<u8>,
            2 => Context::tensor_map_raw::<u16>,
            4 => Context::tensor_map_raw::<u32>,
            _ => Context::tensor_map_raw::<u64>,
        };
        encode(context, tensor.first, &layout, &self.options)
    }
}

fn options(map: &TensorMap) -> TensorMapOptions {
    let options = match &map.pixels {
        None => TensorMapOptions::tiled(&reversed(&map.extents)),
        Some(pixels) => TensorMapOptions::im2col(Im2col {
            lower_corner: reversed(&pixels.lower),
            upper_corner: reversed(&pixels.upper),
            channels: map.extents[0],
            pixels: map.extents[1],
        })
        .steps(&[&[1], &reversed(&pixels.steps)[..], &[1]].concat()),
    };
    let swizzle = match map.swizzle {
        32 => Swizzle::Bytes32,
        64 => Swizzle::Bytes64,
        128 => Swizzle::Bytes128,
        _ => Swizzle::None,
    };
    options.swizzle(swizzle).l2_promotion(L2Promotion::Bytes128)
}

fn reversed<T: Copy>(list: &[T]) -> Vec<T> {
    list.iter().rev().copied().collect()
}
