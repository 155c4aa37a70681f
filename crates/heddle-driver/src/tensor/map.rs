//! Tensor maps, which describe a tensor to the copy engine (TMA) of `sm_90` and later.

use super::{DataType, Element, Layout, StridedView, StridedViewMut};
use crate::error::invalid;
use crate::memory::{Access, Use};
use crate::sys::{self, out};
use crate::{Arg, Context, KernelArg, Library, Result, Version};
use half::{bf16, f16};
use std::{fmt, ptr};

/// A tensor as `cp.async.bulk.tensor` wants it. A kernel takes `&map` as a
/// `const __grid_constant__ CUtensorMap`, and may store through it if it came from a mutable view.
pub struct TensorMap<'a> {
    raw: sys::CUtensorMap,
    memory: Use<'a>,
}

/// The span within which a tile's 16-byte chunks are shuffled in shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
#[allow(missing_docs)]
pub enum Swizzle {
    #[default]
    None = sys::CU_TENSOR_MAP_SWIZZLE_NONE,
    Bytes32 = sys::CU_TENSOR_MAP_SWIZZLE_32B,
    Bytes64 = sys::CU_TENSOR_MAP_SWIZZLE_64B,
    Bytes128 = sys::CU_TENSOR_MAP_SWIZZLE_128B,
}

/// How much L2 fetches from memory at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[repr(u32)]
#[allow(missing_docs)]
pub enum L2Promotion {
    #[default]
    None = sys::CU_TENSOR_MAP_L2_PROMOTION_NONE,
    Bytes64 = sys::CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
    Bytes128 = sys::CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    Bytes256 = sys::CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
}

/// What one copy takes of images whose axes are the batch, one to three of space, and the channels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Im2col {
    /// For each axis of space, where the box starts, from the image's start.
    pub lower_corner: Vec<i32>,
    /// For each axis of space, where the box ends, from the image's end.
    pub upper_corner: Vec<i32>,
    /// The channels of each pixel, up to 256.
    pub channels: u32,
    /// The pixels, up to 1024.
    pub pixels: u32,
}

#[derive(Clone, Debug)]
enum Mode {
    Tiled(Vec<u32>),
    Im2col(Im2col),
}

/// How to make a [`TensorMap`]. Lists go outermost axis first, as a shape does; the coordinates
/// in a kernel's PTX go the other way.
#[derive(Clone, Debug)]
#[must_use]
pub struct TensorMapOptions {
    mode: Mode,
    steps: Option<Vec<u32>>,
    swizzle: Swizzle,
    promotion: L2Promotion,
    nan_fill: bool,
    tf32: bool,
}

impl TensorMapOptions {
    /// Each copy moves a tile of this shape, up to 256 along each axis.
    pub fn tiled(tile: &[u32]) -> Self {
        Self::new(Mode::Tiled(tile.into()))
    }

    /// Each copy gathers pixels for a convolution.
    pub fn im2col(columns: Im2col) -> Self {
        Self::new(Mode::Im2col(columns))
    }

    fn new(mode: Mode) -> Self {
        let (steps, swizzle, promotion, nan_fill, tf32) = Default::default();
        Self { mode, steps, swizzle, promotion, nan_fill, tf32 }
    }

    /// Takes every nth element along each axis: 1 to 8, and 1 for the last.
    pub fn steps(self, steps: &[u32]) -> Self {
        Self { steps: Some(steps.into()), ..self }
    }

    /// The order in shared memory. A tile's rows must be no longer than the span.
    pub fn swizzle(self, swizzle: Swizzle) -> Self {
        Self { swizzle, ..self }
    }

    /// How much L2 fetches at a time.
    pub fn l2_promotion(self, promotion: L2Promotion) -> Self {
        Self { promotion, ..self }
    }

    /// Whether floats outside the tensor load as a NaN that tensor cores take for zero, or as zero.
    pub fn nan_fill(self, nan_fill: bool) -> Self {
        Self { nan_fill, ..self }
    }

    /// Whether `f32` elements are rounded to TF32 as they load.
    pub fn tf32(self, tf32: bool) -> Self {
        Self { tf32, ..self }
    }

    /// The driver's name for elements of `T`. Those that it does not know move as integers.
    fn data_type<T: Element>(&self) -> Result<sys::CUtensorMapDataType> {
        let element = DataType::of::<T>();
        ensure(!self.tf32 || element == f32::DATA_TYPE, "only f32 can load as TF32")?;
        let float = match element {
            _ if self.tf32 => Some(sys::CU_TENSOR_MAP_DATA_TYPE_TFLOAT32),
            f16::DATA_TYPE => Some(sys::CU_TENSOR_MAP_DATA_TYPE_FLOAT16),
            bf16::DATA_TYPE => Some(sys::CU_TENSOR_MAP_DATA_TYPE_BFLOAT16),
            f32::DATA_TYPE => Some(sys::CU_TENSOR_MAP_DATA_TYPE_FLOAT32),
            f64::DATA_TYPE => Some(sys::CU_TENSOR_MAP_DATA_TYPE_FLOAT64),
            _ => None,
        };
        ensure(!self.nan_fill || float.is_some(), "only floats can be filled with NaN")?;
        Ok(match (float, element, size_of::<T>()) {
            (Some(float), ..) => float,
            (_, i32::DATA_TYPE, _) => sys::CU_TENSOR_MAP_DATA_TYPE_INT32,
            (_, i64::DATA_TYPE, _) => sys::CU_TENSOR_MAP_DATA_TYPE_INT64,
            (.., 1) => sys::CU_TENSOR_MAP_DATA_TYPE_UINT8,
            (.., 2) => sys::CU_TENSOR_MAP_DATA_TYPE_UINT16,
            (.., 4) => sys::CU_TENSOR_MAP_DATA_TYPE_UINT32,
            (.., 8) => sys::CU_TENSOR_MAP_DATA_TYPE_UINT64,
            _ => return Err(invalid!("a tensor map cannot hold elements of {element}")),
        })
    }

    /// The driver says only "invalid argument" of a rule that is broken.
    fn check(&self, rank: usize, element_size: usize) -> Result<()> {
        let each = |list: &[u32], most| {
            list.len() == rank && list.iter().all(|size| (1..=most).contains(size))
        };
        let row = match &self.mode {
            Mode::Tiled(tile) => {
                ensure((1..=5).contains(&rank), "there must be 1 to 5 axes")?;
                ensure(each(tile, 256), "the tile needs a size of 1 to 256 for each axis")?;
                tile[rank - 1]
            }
            Mode::Im2col(Im2col { lower_corner, upper_corner, channels, pixels }) => {
                ensure((3..=5).contains(&rank), "im2col needs 3 to 5 axes")?;
                let limit = [32768, 128, 16][rank - 3];
                let fits = |corner: &[i32]| {
                    corner.len() == rank - 2 && corner.iter().all(|at| (-limit..limit).contains(at))
                };
                let rule = format!("a corner needs -{limit}..{limit} for each axis of space");
                ensure(fits(lower_corner) && fits(upper_corner), &rule)?;
                ensure((1..=256).contains(channels), "there must be 1 to 256 channels")?;
                ensure((1..=1024).contains(pixels), "there must be 1 to 1024 pixels")?;
                *channels
            }
        };
        let row = row as usize * element_size;
        ensure(row.is_multiple_of(16), "a tile's row must be a multiple of 16 bytes")?;
        let span = 16 << self.swizzle as u32;
        ensure(self.swizzle == Swizzle::None || row <= span, "a tile's row must fit the swizzle")?;
        let steps_fit = self.steps.as_ref().is_none_or(|s| each(s, 8) && s[rank - 1] == 1);
        ensure(steps_fit, "each axis needs a step of 1 to 8, and the last a step of 1")
    }
}

fn ensure(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid!("cannot make a tensor map: {rule}")) }
}

/// A list as the driver wants it.
fn innermost_first<T: Copy>(list: &[T]) -> Vec<T> {
    list.iter().rev().copied().collect()
}

impl Context {
    /// The `CUtensorMap` of a tensor whose first element is at `first`, for
    /// [`launch_raw`](crate::Stream::launch_raw). It keeps no track of the memory. The rules are
    /// those of [`StridedView::tensor_map`].
    pub fn tensor_map_raw<T: Element>(
        &self,
        first: sys::CUdeviceptr,
        layout: &Layout,
        options: &TensorMapOptions,
    ) -> Result<[u64; 16]> {
        self.require(self.properties().tensor_map_access_supported, "tensor maps")?;
        let (rank, element) = (layout.shape().len(), options.data_type::<T>()?);
        options.check(rank, size_of::<T>())?;

        let shape: Vec<_> = layout.shape().iter().rev().map(|&size| size as u64).collect();
        ensure(
            shape.iter().all(|n| (1..=1 << 32).contains(n)),
            "an axis needs 1 to 2^32 elements",
        )?;
        ensure(
            layout.strides()[rank - 1] == 1 || shape[0] == 1,
            "the last axis must have no gaps",
        )?;
        ensure(first.is_multiple_of(16), "the first element must be aligned to 16 bytes")?;
        // The driver leaves out the last axis, but refuses a null list when there is no other.
        let mut strides = [0; 4];
        for (bytes, &stride) in strides.iter_mut().zip(layout.strides()[..rank - 1].iter().rev()) {
            *bytes = (stride as u64).saturating_mul(size_of::<T>() as u64);
            let fits = *bytes < 1 << 40 && bytes.is_multiple_of(16);
            ensure(fits, "a stride must be a multiple of 16 bytes, from 0 to under 2^40")?;
        }

        let steps = options.steps.as_deref().map_or(vec![1; rank], innermost_first);
        let address = ptr::with_exposed_provenance_mut(first as usize);
        let (rank, shape, strides, steps) =
            (rank as u32, shape.as_ptr(), strides.as_ptr(), steps.as_ptr());
        let (plain, swizzle) = (sys::CU_TENSOR_MAP_INTERLEAVE_NONE, options.swizzle as u32);
        let promotion = options.promotion as u32;
        let fill = match options.nan_fill {
            true => sys::CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA,
            false => sys::CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        };
        // SAFETY: each list has the length that the rank implies, and the call writes one map.
        #[rustfmt::skip]
        let mut raw = self.call(|cu| out(|map| unsafe {
            match &options.mode {
                Mode::Tiled(tile) => cu.cuTensorMapEncodeTiled(
                    map, element, rank, address, shape, strides, innermost_first(tile).as_ptr(),
                    steps, plain, swizzle, promotion, fill,
                ),
                Mode::Im2col(columns) => cu.cuTensorMapEncodeIm2col(
                    map, element, rank, address, shape, strides,
                    innermost_first(&columns.lower_corner).as_ptr(),
                    innermost_first(&columns.upper_corner).as_ptr(),
                    columns.channels, columns.pixels, steps, plain, swizzle, promotion, fill,
                ),
            }
        }))?;
        // From `sm_100` on, drivers up to CUDA 13.1 set a bit that small tensors must not have.
        if layout.span().saturating_mul(size_of::<T>()) < 128 << 10
            && self.device().arch()?.major() >= 10
            && Library::Driver.version()? <= (Version { major: 13, minor: 1 })
        {
            raw.opaque[1] &= !(1 << 21);
        }
        Ok(raw.opaque)
    }
}

impl<'a, T: Element> StridedView<'a, T> {
    /// A map to load through. The last axis must have no gaps; the first element's address and the
    /// other strides must be multiples of 16 bytes.
    ///
    /// ```no_run
    /// use heddle_driver::{Context, Layout, StridedView, TensorMapOptions};
    ///
    /// let numbers = Context::new(0)?.new_stream()?.zeros::<f32>(64 * 64)?;
    /// let matrix = StridedView::new(&numbers, Layout::row_major(&[64, 64])?)?;
    /// // A launch takes `&map` for a `const __grid_constant__ CUtensorMap`.
    /// let map = matrix.tensor_map(&TensorMapOptions::tiled(&[16, 32]))?;
    /// # Ok::<(), heddle_driver::Error>(())
    /// ```
    pub fn tensor_map(&self, options: &TensorMapOptions) -> Result<TensorMap<'a>> {
        let context = self.memory.context();
        let opaque = context.tensor_map_raw::<T>(self.as_raw(), self.layout(), options)?;
        Ok(TensorMap { raw: sys::CUtensorMap { opaque }, memory: self.using(Access::Read) })
    }
}

impl<T: Element> StridedViewMut<'_, T> {
    /// A map to load and store through. See [`StridedView::tensor_map`].
    pub fn tensor_map(&mut self, options: &TensorMapOptions) -> Result<TensorMap<'_>> {
        Ok(TensorMap { memory: self.0.using(Access::Write), ..self.0.tensor_map(options)? })
    }
}

impl TensorMap<'_> {
    /// The `CUtensorMap`.
    pub fn as_raw(&self) -> &[u64; 16] {
        &self.raw.opaque
    }
}

impl KernelArg for &TensorMap<'_> {
    fn as_arg(&self) -> Arg<'_> {
        Arg::pointing(&self.raw.opaque, self.memory)
    }
}

impl fmt::Debug for TensorMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorMap").field("access", &self.memory.access).finish_non_exhaustive()
    }
}
