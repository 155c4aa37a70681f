//! What a vendor's libraries must do.

use std::time::Duration;

use heddle_compile::print::cuda::Dialect;
use heddle_runtime::Result;
use heddle_runtime::backend::{Address, RawArg, Shape};

use crate::Printed;

/// Who wrote a source, which decides how it is compiled.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Printer,
    User,
}

/// One device, and its compiler.
///
/// # Safety of the methods
/// Where a method is given addresses, their ranges are valid and out of others' way until its work
/// ends. Two ranges do not overlap.
#[expect(clippy::missing_safety_doc, reason = "the trait's docs say it once")]
pub trait Driver: Send + Sync + 'static {
    /// It runs beside all others, the vendor's default stream among them.
    type Stream: Send + Sync;
    type Event: Send + Sync;
    /// A loaded kernel, which keeps its code.
    type Function: Send + Sync;
    /// One that is ready to launch.
    type Graph: Send + Sync;

    const DIALECT: &'static Dialect;
    /// Of the files that hold its sources.
    const EXTENSION: &'static str;
    /// Whether [`Driver::capture`] can be trusted with a fill.
    const CAPTURES_FILLS: bool;

    fn max_param_bytes(&self) -> u32;
    fn compile(&self, entry: &str, text: &str, author: Author) -> Result<Vec<u8>>;
    /// `code` is what [`Driver::compile`] gave. `printed` is `None` for a user's source.
    unsafe fn load(
        &self,
        code: &[u8],
        entry: &str,
        printed: Option<&Printed>,
    ) -> Result<Self::Function>;
    /// How many of a kernel's groups the device runs at once, in whole clusters.
    fn resident_groups(&self, function: &Self::Function, printed: &Printed) -> Result<u32>;
    /// `words` hold the parameters other than tensor maps, each in its low bytes. They and `args`
    /// fit the kernel.
    unsafe fn launch(
        stream: &Self::Stream,
        function: &Self::Function,
        shape: &Shape,
        args: &[RawArg],
        words: &mut [u64],
    ) -> Result<()>;

    fn allocate(&self, bytes: usize) -> Result<Address>;
    unsafe fn free(&self, address: Address);
    /// Pages of the host's that a kernel can write, at the same address.
    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8>;
    unsafe fn free_pinned(&self, pointer: *mut u8);

    fn stream(&self) -> Result<Self::Stream>;
    /// Queues a copy. `data` is not pinned, and is free again on return.
    unsafe fn write(stream: &Self::Stream, to: Address, data: &[u8]) -> Result<()>;
    /// `pattern` has 1, 2 or 4 bytes, and `to` is a multiple of that.
    unsafe fn fill(stream: &Self::Stream, to: Address, pattern: &[u8], count: usize) -> Result<()>;
    unsafe fn copy(stream: &Self::Stream, to: Address, from: Address, bytes: usize) -> Result<()>;
    /// Unlike those above, this and the next two wait for their copies.
    unsafe fn upload(stream: &Self::Stream, to: Address, data: &[u8]) -> Result<()>;
    unsafe fn download(
        stream: &Self::Stream,
        from: Address,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()>;
    unsafe fn copy_from_peer(
        stream: &Self::Stream,
        to: Address,
        peer: &Self,
        from: Address,
        bytes: usize,
    ) -> Result<()>;

    fn event(&self, timed: bool) -> Result<Self::Event>;
    fn record(stream: &Self::Stream, event: &mut Self::Event) -> Result<()>;
    fn wait_for(stream: &Self::Stream, event: &Self::Event) -> Result<()>;
    fn is_reached(event: &Self::Event) -> Result<bool>;
    fn wait(event: &Self::Event) -> Result<()>;
    /// Zero if `earlier` came later.
    fn since(event: &Self::Event, earlier: &Self::Event) -> Result<Duration>;

    /// A graph of what `send` puts on a stream, none of which runs yet.
    fn capture(&self, send: impl FnOnce(&Self::Stream) -> Result<()>) -> Result<Self::Graph>;
    /// All that the graph's steps use is still there.
    unsafe fn replay(stream: &Self::Stream, graph: &Self::Graph) -> Result<()>;
}
