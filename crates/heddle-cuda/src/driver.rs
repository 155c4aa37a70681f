//! What the shared back end asks for, in `heddle-driver`'s terms.

use std::ffi::c_void;
use std::ops::Deref;
use std::ptr;
use std::time::Duration;

use heddle_compile::print::cuda::Dialect;
use heddle_driver::{
    Context, Event, EventOptions, Format, Graph, GraphExec, Kernel, LaunchConfig, ObjectCode,
    Stream,
};
use heddle_runtime::backend::{Address, Marker, Queue, RawArg, Shape};
use heddle_runtime::{Result, shipped};
use heddle_vendor::{Author, Driver, Printed};
use smallvec::SmallVec;

use crate::Compiler;
use crate::error::from_driver;
use crate::maps::{Encoded, MapParam};

pub struct Cuda {
    pub context: Context,
    /// With a bundle, the device opens without one.
    pub compiler: Result<Compiler>,
    pub max_param_bytes: u32,
}

pub struct Function {
    kernel: Kernel,
    maps: Vec<MapParam>,
}

/// The stream behind a queue, if that is this back end's.
pub fn stream_of(queue: &dyn Queue) -> Option<impl Deref<Target = Stream>> {
    heddle_vendor::stream_of::<Cuda>(queue)
}

/// See [`heddle_vendor::move_queue`].
pub fn move_queue(queue: &dyn Queue, stream: Stream, last: Option<&dyn Marker>) -> Result<()> {
    heddle_vendor::move_queue::<Cuda>(queue, stream, last)
}

impl Driver for Cuda {
    type Stream = Stream;
    type Event = Event;
    type Function = Function;
    type Graph = GraphExec;

    const DIALECT: &'static Dialect = &Dialect::NVIDIA;
    const EXTENSION: &'static str = "cu";
    const CAPTURES_FILLS: bool = true;

    fn max_param_bytes(&self) -> u32 {
        self.max_param_bytes
    }

    fn compile(&self, entry: &str, text: &str, author: Author) -> Result<Vec<u8>> {
        let compiler = self.compiler.as_ref().map_err(shipped::lacks)?;
        match author {
            Author::Printer => compiler.printed(entry, text),
            Author::User => compiler.hand_written(entry, text),
        }
    }

    unsafe fn load(&self, code: &[u8], entry: &str, printed: Option<&Printed>) -> Result<Function> {
        // SAFETY: by the caller's promise, NVRTC wrote it.
        let code = unsafe { ObjectCode::from_bytes(Format::Cubin, code) };
        let kernel = code.and_then(|code| self.context.load(&code)?.kernel(entry));
        let maps = printed.into_iter().flat_map(|Printed { lowered, program }| {
            program.maps.iter().map(|&map| MapParam::new(lowered, map))
        });
        Ok(Function { kernel: kernel.map_err(from_driver)?, maps: maps.collect() })
    }

    fn resident_groups(&self, Function { kernel, .. }: &Function, it: &Printed) -> Result<u32> {
        let (threads, cluster) = (it.lowered.geometry.group_threads(), it.lowered.cluster);
        let shared = it.program.dynamic_shared_bytes;
        let multiprocessors = self.context.properties().multiprocessor_count;
        let groups = if cluster == 1 {
            kernel.max_active_blocks(threads, shared).map(|each| each * multiprocessors)
        } else {
            let config = LaunchConfig::new(cluster * multiprocessors, threads).cluster(cluster);
            kernel.max_active_clusters(&config.shared_bytes(shared)).map(|count| count * cluster)
        };
        groups.map_err(from_driver)
    }

    #[inline]
    unsafe fn launch(
        stream: &Stream,
        function: &Function,
        shape: &Shape,
        args: &[RawArg],
        words: &mut [u64],
    ) -> Result<()> {
        let mut maps = SmallVec::<[Encoded; 8]>::new();
        for map in &function.maps {
            maps.push(map.encoded(stream.context(), args).map_err(from_driver)?);
        }
        let mut pointers = SmallVec::<[*mut c_void; 32]>::new();
        pointers.extend(maps.iter_mut().map(|map| ptr::from_mut(map).cast()));
        // Hosts of CUDA are little-endian, so a narrow parameter lies at the start of its word.
        pointers.extend(words.iter_mut().map(|word| ptr::from_mut(word).cast()));
        let config =
            LaunchConfig::new(shape.group_count, shape.group_size).shared_bytes(shape.shared_bytes);
        // SAFETY: each pointer is to its parameter's value; the rest is the caller's promise.
        unsafe { stream.launch_raw(&function.kernel, &config, &mut pointers) }.map_err(from_driver)
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        self.context.alloc_raw(bytes).map_err(from_driver)
    }

    unsafe fn free(&self, address: Address) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.context.free_raw(address) };
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        self.context.alloc_pinned_raw(bytes).map_err(from_driver)
    }

    unsafe fn free_pinned(&self, pointer: *mut u8) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.context.free_pinned_raw(pointer) };
    }

    fn stream(&self) -> Result<Stream> {
        self.context.new_stream().map_err(from_driver)
    }

    unsafe fn write(stream: &Stream, to: Address, data: &[u8]) -> Result<()> {
        // SAFETY: the driver reads ordinary memory before it returns. The caller vouches for `to`.
        unsafe { stream.write_raw(to, data.as_ptr(), data.len()) }.map_err(from_driver)
    }

    unsafe fn fill(stream: &Stream, to: Address, pattern: &[u8], count: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.fill_raw(to, pattern, count) }.map_err(from_driver)
    }

    unsafe fn copy(stream: &Stream, to: Address, from: Address, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.copy_raw(to, from, bytes) }.map_err(from_driver)
    }

    unsafe fn upload(stream: &Stream, to: Address, data: &[u8]) -> Result<()> {
        // SAFETY: `data` is borrowed for the call, and the caller vouches for `to`.
        unsafe { stream.write_staged_raw(to, data.as_ptr(), data.len()) }.map_err(from_driver)
    }

    unsafe fn download(stream: &Stream, from: Address, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.read_staged_raw(from, to, bytes) }.map_err(from_driver)
    }

    unsafe fn copy_from_peer(
        stream: &Stream,
        to: Address,
        peer: &Self,
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { stream.copy_peer_raw(to, stream.context(), from, &peer.context, bytes) }
            .and_then(|()| stream.sync())
            .map_err(from_driver)
    }

    fn event(&self, timed: bool) -> Result<Event> {
        self.context.new_event_with(EventOptions::new().timing(timed)).map_err(from_driver)
    }

    fn record(stream: &Stream, event: &mut Event) -> Result<()> {
        event.record(stream).map_err(from_driver)
    }

    fn wait_for(stream: &Stream, event: &Event) -> Result<()> {
        stream.wait(event).map_err(from_driver)
    }

    fn is_reached(event: &Event) -> Result<bool> {
        event.is_done().map_err(from_driver)
    }

    fn wait(event: &Event) -> Result<()> {
        event.sync().map_err(from_driver)
    }

    fn since(event: &Event, earlier: &Event) -> Result<Duration> {
        event.since(earlier).map_err(from_driver)
    }

    fn capture(&self, send: impl FnOnce(&Stream) -> Result<()>) -> Result<GraphExec> {
        let mut sent = Ok(());
        let graph = Graph::capture(&self.context, |stream| {
            sent = send(stream);
            Ok(())
        });
        sent?;
        graph.and_then(|graph| graph.instantiate()).map_err(from_driver)
    }

    unsafe fn replay(stream: &Stream, graph: &GraphExec) -> Result<()> {
        graph.launch(stream).map_err(from_driver)
    }
}
