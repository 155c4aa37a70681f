//! Hand-written kernels on Heddle's buffers.

use std::fmt;

use heddle_runtime::backend::{Language, Source};

use crate::{AsStream, Buffer, Device, Grid, Result, View, ViewMut};

/// A hand-written kernel, compiled for one device. It takes its turn among Heddle's own kernels,
/// and can be recorded and profiled as they can. Cloning it is cheap.
///
/// ```no_run
/// use heddle::{SourceArg, Device, Grid, SourceKernel};
///
/// let source = r#"extern "C" __global__ void scale(float by, float *x) { x[threadIdx.x] *= by; }"#;
/// let device = Device::open("cuda")?;
/// let scale = SourceKernel::cuda(&device, source, "scale")?;
/// let mut x = device.upload(&[1.0f32, 2.0])?;
/// // SAFETY: it takes a float and a pointer to one for each thread.
/// unsafe { scale.launch(&device, Grid::groups(1, 2), &[SourceArg::from(3.0f32), SourceArg::from(&mut x)]) }?;
/// assert_eq!(x.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[derive(Clone)]
pub struct SourceKernel {
    raw: heddle_runtime::SourceKernel,
    shared_bytes: usize,
}

/// An argument for code that Heddle did not compile: a number, or a buffer or view, which is
/// borrowed mutably if it may be written.
#[repr(transparent)]
pub struct SourceArg<'a>(heddle_runtime::Arg<'a>);

impl SourceKernel {
    /// Compiles CUDA C++ for a `cuda` device, or HIP for a `hip` one. `entry` names an
    /// `extern "C" __global__` function, which takes each number by value and each buffer as a
    /// pointer.
    pub fn cuda(device: &Device, source: &str, entry: &str) -> Result<Self> {
        Self::compile(device, &Source { language: Language::Cuda, text: source, entry })
    }

    /// Compiles C for the `cpu` device. `entry` names a function of this form, which is called once
    /// for each group, on several threads at once:
    ///
    /// ```c
    /// void entry(void *const *args, const uint32_t group[3], const uint32_t groups[3]);
    /// ```
    ///
    /// `args[i]` points at a number, or at a buffer's first item.
    ///
    /// # Safety
    /// The code is loaded into this process, so any constructor functions in it must be sound.
    pub unsafe fn c(device: &Device, source: &str, entry: &str) -> Result<Self> {
        Self::compile(device, &Source { language: Language::C, text: source, entry })
    }

    fn compile(device: &Device, source: &Source) -> Result<Self> {
        Ok(Self { raw: device.raw().compile_source(source)?, shared_bytes: 0 })
    }

    /// The same kernel, launched with this much `extern __shared__` memory for each group.
    #[must_use]
    pub fn with_shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Starts it on a grid from [`Grid::groups`], and returns without waiting for it.
    ///
    /// # Safety
    /// The arguments match its parameters. It stays within the buffers, and writes only those that
    /// are borrowed mutably.
    pub unsafe fn launch(
        &self,
        on: &(impl AsStream + ?Sized),
        grid: Grid,
        args: &[SourceArg],
    ) -> Result<()> {
        let (stream, args) = (&on.as_stream().raw, SourceArg::unwrap(args));
        // SAFETY: the caller's promise.
        unsafe { stream.launch_source(&self.raw, grid, self.shared_bytes, args) }
    }
}

impl<'a> SourceArg<'a> {
    pub(crate) fn unwrap(args: &[Self]) -> &[heddle_runtime::Arg<'a>] {
        // SAFETY: `SourceArg` is a transparent wrapper.
        unsafe { std::slice::from_raw_parts(args.as_ptr().cast(), args.len()) }
    }
}

macro_rules! numbers {
    ($($bits:ty: $($number:ty),*;)*) => {$($(
        impl From<$number> for SourceArg<'_> {
            fn from(number: $number) -> Self {
                Self(heddle_runtime::Arg::Scalar(bytemuck::cast::<_, $bits>(number) as u64))
            }
        }
    )*)*};
}

numbers! {
    u8: u8, i8, bool;
    u16: u16, i16, half::f16, half::bf16;
    u32: u32, i32, f32;
    u64: u64, i64, f64;
    usize: usize, isize;
}

macro_rules! buffers {
    ($variant:ident($view:ident): $($buffer:ty),*) => {$(
        impl<'a, T> From<$buffer> for SourceArg<'a> {
            fn from(buffer: $buffer) -> Self {
                Self(heddle_runtime::Arg::$variant($view::<T>::from(buffer).raw))
            }
        }
    )*};
}

buffers!(Buffer(View): &'a Buffer<T>, View<'a, T>, &'a View<'_, T>, &'a ViewMut<'_, T>);
buffers!(BufferMut(ViewMut): &'a mut Buffer<T>, ViewMut<'a, T>, &'a mut ViewMut<'_, T>);

impl fmt::Debug for SourceKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SourceKernel({})", self.raw.name())
    }
}

impl fmt::Debug for SourceArg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            heddle_runtime::Arg::Scalar(bits) => write!(f, "SourceArg({bits:#x})"),
            heddle_runtime::Arg::Buffer(slice) => write!(f, "SourceArg(&[_; {}])", slice.len()),
            heddle_runtime::Arg::BufferMut(slice) => {
                write!(f, "SourceArg(&mut [_; {}])", slice.len())
            }
        }
    }
}
