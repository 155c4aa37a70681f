//! Record once, replay many times.

use std::fmt;

use crate::{Result, Stream};

/// Commands that can be given again at less cost. On CUDA it is a CUDA graph.
///
/// It keeps alive the buffers that it uses. A replay works on what they hold at the time, with the
/// grids and scalar arguments that were recorded.
///
/// ```
/// let device = heddle::Device::best()?;
/// let (mut input, mut output) = (device.zeros::<u32>(2)?, device.zeros::<u32>(2)?);
/// let graph = device.record(|stream| stream.copy(&mut output, &input))?;
/// for round in 0..3 {
///     input.fill(round)?;
///     graph.replay()?;
///     assert_eq!(output.to_vec()?, [round; 2]);
/// }
/// # Ok::<(), heddle::Error>(())
/// ```
pub struct Graph(heddle_runtime::Graph);

impl Stream {
    /// Records the launches, fills, writes and copies that `work` gives to the stream that it is
    /// lent. None runs until the graph is replayed, on this stream.
    ///
    /// Commands given to the device or to any other stream run as usual, and so do a buffer's own
    /// methods. Waiting, events and copies between devices cannot be recorded, and fail. A buffer
    /// that the lent stream makes with `zeros`, `filled` or `to_device` is set again by each
    /// replay; one from `upload` is not.
    pub fn record(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        self.raw.record(|raw| work(&Stream { raw })).map(Graph)
    }
}

impl Graph {
    /// Gives the commands to the stream that recorded them, and returns without waiting.
    pub fn replay(&self) -> Result<()> {
        self.0.replay()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} commands)", self.0.len())
    }
}
