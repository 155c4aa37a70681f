//! Devices: finding one, and what it offers.

use std::fmt;

use crate::{Buffer, Graph, MemoryStats, Pod, Profile, Result, Stream, backends};

/// A GPU, the CPU, or the checking interpreter. Cloning it is cheap.
///
/// Its methods use its default [`Stream`].
///
/// ```
/// let device = heddle::Device::best()?;
/// let mut numbers = device.upload(&[1, 2, 3, 4])?;
/// numbers.view_mut(2..)?.fill(0)?;
/// assert_eq!(numbers.to_vec()?, [1, 2, 0, 0]);
/// # Ok::<(), heddle::Error>(())
/// ```
///
/// Opening a device twice gives equal handles, which share memory, buffers and compiled kernels.
/// Each hears only of its own faults and prints, so tests that run side by side do not disturb
/// each other. When the last clone, stream and buffer of a handle is dropped, it waits for its
/// work, and writes any fault that nobody has seen to standard error.
#[derive(Clone)]
pub struct Device {
    pub(crate) stream: Stream,
}

/// The most that a device allows. Past one of these, a launch fails with an error that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Threads in a group.
    pub group_threads: usize,
    /// A group's size on x, y and z.
    pub group_size: [usize; 3],
    /// Groups on x, y and z.
    pub group_count: [usize; 3],
    /// Bytes of shared memory for each group.
    pub shared_bytes: usize,
    /// Bytes of local arrays for each thread.
    pub local_bytes: usize,
    /// Bytes of memory in all, if known.
    pub memory_bytes: Option<u64>,
}

impl Device {
    /// The device that `HEDDLE_DEVICE` names, or else the first that works of: a GPU, `cpu` and
    /// `check`. It warns on standard error if it passes over a GPU, or comes down to `check`.
    pub fn best() -> Result<Self> {
        backends::best().map(|raw| Self::wrap(&raw))
    }

    /// Opens `cpu`, `cuda` (which is `cuda:0`), `cuda:1`, `wgpu`, `check`, `check:sm_90` and so on.
    ///
    /// If this machine lacks something that the device needs, the error's kind is
    /// [`Unavailable`](crate::ErrorKind::Unavailable) and its text says what to install.
    pub fn open(name: &str) -> Result<Self> {
        backends::open(name).map(|raw| Self::wrap(&raw))
    }

    /// Like [`Device::open`], and the one way to open `wgpu` in a browser.
    pub async fn open_async(name: &str) -> Result<Self> {
        backends::open_async(name).await.map(|raw| Self::wrap(&raw))
    }

    /// Names to try with [`Device::open`], the best first: one for each GPU, and one for each
    /// back end that has none. This opens nothing.
    ///
    /// ```
    /// use heddle::Device;
    ///
    /// for name in Device::names() {
    ///     match Device::open(&name) {
    ///         Ok(device) => println!("{name}: {}", device.description()),
    ///         Err(reason) => println!("{name} cannot be used: {reason}"),
    ///     }
    /// }
    /// ```
    pub fn names() -> Vec<String> {
        backends::names().collect()
    }

    pub(crate) fn wrap(raw: &heddle_runtime::Device) -> Self {
        Self { stream: Stream { raw: raw.stream() } }
    }

    /// For Heddle's own tools, which work on IR and untyped buffers. Not part of the API.
    #[doc(hidden)]
    pub fn __runtime(&self) -> &heddle_runtime::Device {
        self.raw()
    }

    pub(crate) fn raw(&self) -> &heddle_runtime::Device {
        self.stream.raw.device()
    }

    /// Its full name, such as `cuda:0`, whichever spelling opened it.
    pub fn name(&self) -> &str {
        &self.raw().info().name
    }

    /// The chip, and the driver or compiler, for people to read.
    pub fn description(&self) -> &str {
        &self.raw().info().description
    }

    /// How many threads run in step: a GPU's warp, or a CPU's vector of 32-bit lanes.
    pub fn subgroup_size(&self) -> usize {
        self.raw().info().target.subgroup_size as usize
    }

    /// Whether it is a CPU, or the checker in the part of one, as
    /// [`target::is_cpu`](crate::target::is_cpu) tells a kernel.
    pub fn is_cpu(&self) -> bool {
        matches!(self.raw().info().target.family, heddle_ir::Family::Cpu(_))
    }

    /// Whether it is an NVIDIA GPU, or the checker in the part of one, as
    /// [`target::is_cuda`](crate::target::is_cuda) tells a kernel.
    pub fn is_cuda(&self) -> bool {
        matches!(self.raw().info().target.family, heddle_ir::Family::Cuda { .. })
    }

    /// The most that it allows.
    pub fn limits(&self) -> Limits {
        let info = self.raw().info();
        let limits = info.target.limits;
        Limits {
            group_threads: limits.group_threads as usize,
            group_size: limits.group_size.map(|size| size as usize),
            group_count: limits.group_count.map(|count| count as usize),
            shared_bytes: limits.shared_bytes as usize,
            local_bytes: limits.local_bytes as usize,
            memory_bytes: info.memory_bytes,
        }
    }

    /// The default stream.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// A stream that runs beside the others.
    pub fn new_stream(&self) -> Result<Stream> {
        Ok(Stream { raw: self.raw().new_stream()? })
    }

    /// A new buffer that holds a copy of `items`.
    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer<T>> {
        self.stream.upload(items)
    }

    /// A new buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.stream.zeros(len)
    }

    /// A new buffer of `len` copies of `item`.
    pub fn filled<T: Pod>(&self, len: usize, item: T) -> Result<Buffer<T>> {
        self.stream.filled(len, item)
    }

    /// Records commands for replay on the default stream. See [`Stream::record`].
    pub fn record(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        self.stream.record(work)
    }

    /// Waits for all streams, and fails with the oldest fault that has not yet been reported.
    pub fn sync(&self) -> Result<()> {
        self.raw().sync()
    }

    /// Like [`sync`](Self::sync), without blocking the thread. Any executor will do.
    pub async fn sync_async(&self) -> Result<()> {
        self.raw().sync_async().await
    }

    /// Runs `work`, and times on the device each launch, fill and copy that it makes through this
    /// handle, on any stream or thread.
    ///
    /// ```
    /// let device = heddle::Device::best()?;
    /// let mut buffer = device.zeros::<f32>(1 << 20)?;
    /// let profile = device.profile(|| (0..3).try_for_each(|_| buffer.fill(1.0)))?;
    /// println!("{profile}");
    /// assert_eq!(profile.rows()[0].calls, 3);
    /// # Ok::<(), heddle::Error>(())
    /// ```
    pub fn profile(&self, work: impl FnOnce() -> Result<()>) -> Result<Profile> {
        self.raw().profile(work)
    }

    /// Runs `work`, waits for the kernels that it launches through this handle, and returns what
    /// they print, which does not go to standard output.
    pub fn capture_prints(&self, work: impl FnOnce() -> Result<()>) -> Result<String> {
        self.raw().capture_prints(work)
    }

    /// How much memory this process holds on the device through Heddle.
    pub fn memory_stats(&self) -> MemoryStats {
        self.raw().memory_stats()
    }

    /// Gives back the memory of dropped buffers, which is otherwise kept for new ones.
    ///
    /// Heddle does so itself when it runs short. Call this to make room for another library.
    pub fn trim_memory(&self) -> Result<()> {
        self.raw().trim_memory()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.raw() == other.raw()
    }
}

impl Eq for Device {}

/// Its name.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
