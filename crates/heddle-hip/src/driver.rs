//! What the shared back end asks for, in the HIP runtime's terms.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::time::Duration;

use heddle_compile::print::cuda::Dialect;
use heddle_runtime::backend::{Address, RawArg, Shape};
use heddle_runtime::{Error, ErrorKind, Result, shipped};
use heddle_vendor::{Author, Driver, Printed};
use smallvec::SmallVec;

use crate::compiler::{Compiler, MAX_PARAM_BYTES, c_string};
use crate::objects::{Device, Owned};
use crate::sys::out;
use crate::sys::runtime::*;

pub struct Hip {
    pub device: Device,
    /// With a bundle, the device opens without one.
    pub compiler: Result<Compiler>,
    pub release: String,
    pub multiprocessors: u32,
}

type Stream = Owned<hipStream_t>;
type Event = Owned<hipEvent_t>;

pub struct Function {
    handle: hipFunction_t,
    module: Owned<hipModule_t>,
    /// HIP does not promise to copy it.
    _code: Box<[u8]>,
}

pub struct Graph {
    executable: Owned<hipGraphExec_t>,
    /// HIP does not promise that the first can outlive it.
    _captured: Owned<hipGraph_t>,
}

fn pointer(address: Address) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address as usize)
}

/// After a failure it waits once more, as the caller is about to let go of what a copy uses.
fn synchronize(stream: &Stream) -> Result<()> {
    // SAFETY: the stream is live.
    let wait = || stream.call(|hip, stream| unsafe { hip.hipStreamSynchronize(stream) });
    wait().inspect_err(|_| drop(wait()))
}

#[cold]
fn too_many_threads(threads: u64) -> Error {
    let text = format!(
        "the grid has {threads} threads along x, and HIP takes fewer than 2^32 along an axis"
    );
    Error::new(ErrorKind::Unsupported, text)
}

impl Driver for Hip {
    type Stream = Stream;
    type Event = Event;
    type Function = Function;
    type Graph = Graph;

    const DIALECT: &'static Dialect = &Dialect::AMD;
    const EXTENSION: &'static str = "hip";
    /// Some releases run `hipMemsetD32Async` and its kin at once, and leave them out of the graph.
    const CAPTURES_FILLS: bool = false;

    fn max_param_bytes(&self) -> u32 {
        MAX_PARAM_BYTES
    }

    fn compile(&self, _: &str, text: &str, _: Author) -> Result<Vec<u8>> {
        self.compiler.as_ref().map_err(shipped::lacks)?.compile_cached(text, &self.release)
    }

    unsafe fn load(&self, code: &[u8], entry: &str, _: Option<&Printed>) -> Result<Function> {
        let (code, name) = (Box::<[u8]>::from(code), c_string("the kernel's name", entry)?);
        // SAFETY: by the caller's promise it is a whole code object, and it outlives the module.
        let module = unsafe {
            let load = |hip: &Runtime, module| hip.hipModuleLoadData(module, code.as_ptr().cast());
            self.device.create(load, Runtime::hipModuleUnload)
        }?;
        let found = module.call(|hip, module| {
            // SAFETY: the module is live, the name is a C string, and the call writes one handle.
            out(|function| unsafe { hip.hipModuleGetFunction(function, module, name.as_ptr()) })
        });
        let named = |error: Error| Error::new(error.kind(), format!("kernel `{entry}`: {error}"));
        Ok(Function { handle: found.map_err(named)?, module, _code: code })
    }

    fn resident_groups(&self, function: &Function, printed: &Printed) -> Result<u32> {
        let threads = printed.lowered.geometry.group_threads() as c_int;
        let (handle, shared) = (function.handle, printed.program.dynamic_shared_bytes as usize);
        let each = function.module.call(|hip, _| {
            // SAFETY: the function is live, and the call writes one number.
            out(|each| unsafe {
                hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                    each, handle, threads, shared,
                )
            })
        })?;
        Ok(each as u32 * self.multiprocessors)
    }

    #[inline]
    unsafe fn launch(
        stream: &Stream,
        function: &Function,
        shape: &Shape,
        _: &[RawArg],
        words: &mut [u64],
    ) -> Result<()> {
        let Shape { group_count: [x, y, z], group_size: [a, b, c], shared_bytes, .. } = *shape;
        // The target's limits keep the other axes far below this.
        let threads = u64::from(x) * u64::from(a);
        if threads > u32::MAX.into() {
            return Err(too_many_threads(threads));
        }
        // Hosts of HIP are little-endian, so a narrow parameter lies at the start of its word.
        let mut pointers: SmallVec<[*mut c_void; 32]> =
            words.iter_mut().map(|word| ptr::from_mut(word).cast()).collect();
        let (kernel, params, none) = (function.handle, pointers.as_mut_ptr(), ptr::null_mut());
        // SAFETY: each pointer is to its parameter's value; the rest is the caller's promise.
        stream.call(|hip, stream| unsafe {
            hip.hipModuleLaunchKernel(kernel, x, y, z, a, b, c, shared_bytes, stream, params, none)
        })
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        // SAFETY: the call writes one pointer.
        let start = self.device.call(|hip| out(|start| unsafe { hip.hipMalloc(start, bytes) }))?;
        Ok(start.expose_provenance() as Address)
    }

    unsafe fn free(&self, address: Address) {
        // SAFETY: the caller's promise.
        let _ = self.device.call(|hip| unsafe { hip.hipFree(pointer(address)) });
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        // Unless it is coherent, a kernel's writes may stay in the device's cache.
        let flags = hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent;
        // SAFETY: the call writes one pointer.
        let allocate =
            |hip: &Runtime| out(|start| unsafe { hip.hipHostMalloc(start, bytes, flags) });
        Ok(self.device.call(allocate)?.cast())
    }

    unsafe fn free_pinned(&self, pointer: *mut u8) {
        // SAFETY: the caller's promise.
        let _ = self.device.call(|hip| unsafe { hip.hipHostFree(pointer.cast()) });
    }

    fn stream(&self) -> Result<Stream> {
        // SAFETY: the one makes a stream, and the other destroys it.
        unsafe {
            let create =
                |hip: &Runtime, new| hip.hipStreamCreateWithFlags(new, hipStreamNonBlocking);
            self.device.create(create, Runtime::hipStreamDestroy)
        }
    }

    unsafe fn write(stream: &Stream, to: Address, data: &[u8]) -> Result<()> {
        let (from, kind) = (data.as_ptr().cast(), hipMemcpyHostToDevice);
        // SAFETY: a copy from memory that is not pinned is synchronous. The caller vouches for `to`.
        stream
            .call(|hip, on| unsafe { hip.hipMemcpyAsync(pointer(to), from, data.len(), kind, on) })
    }

    unsafe fn fill(stream: &Stream, to: Address, pattern: &[u8], count: usize) -> Result<()> {
        let to = pointer(to);
        // SAFETY: the caller's promise.
        stream.call(|hip, on| unsafe {
            match *pattern {
                [a] => hip.hipMemsetD8Async(to, a, count, on),
                [a, b] => hip.hipMemsetD16Async(to, u16::from_ne_bytes([a, b]), count, on),
                [a, b, c, d] => {
                    hip.hipMemsetD32Async(to, i32::from_ne_bytes([a, b, c, d]), count, on)
                }
                _ => unreachable!("a pattern has 1, 2 or 4 bytes"),
            }
        })
    }

    unsafe fn copy(stream: &Stream, to: Address, from: Address, bytes: usize) -> Result<()> {
        let (to, from, kind) = (pointer(to), pointer(from), hipMemcpyDeviceToDevice);
        // SAFETY: the caller's promise.
        stream.call(|hip, on| unsafe { hip.hipMemcpyAsync(to, from, bytes, kind, on) })
    }

    unsafe fn upload(stream: &Stream, to: Address, data: &[u8]) -> Result<()> {
        // SAFETY: pinned or not, `data` is borrowed until the copy has ended.
        unsafe { Self::write(stream, to, data) }.and_then(|()| synchronize(stream))
    }

    unsafe fn download(stream: &Stream, from: Address, to: *mut u8, bytes: usize) -> Result<()> {
        let (to, from, kind) = (to.cast(), pointer(from), hipMemcpyDeviceToHost);
        // SAFETY: the caller's promise.
        stream.call(|hip, on| unsafe { hip.hipMemcpyAsync(to, from, bytes, kind, on) })?;
        synchronize(stream)
    }

    unsafe fn copy_from_peer(
        stream: &Stream,
        to: Address,
        peer: &Self,
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        let (here, there) = (stream.device().index, peer.device.index);
        // SAFETY: the caller's promise.
        stream.call(|hip, on| unsafe {
            hip.hipMemcpyPeerAsync(pointer(to), here, pointer(from), there, bytes, on)
        })?;
        synchronize(stream)
    }

    fn event(&self, timed: bool) -> Result<Event> {
        let flags = if timed { 0 } else { hipEventDisableTiming };
        // SAFETY: the one makes an event, and the other destroys it.
        unsafe {
            let create = |hip: &Runtime, new| hip.hipEventCreateWithFlags(new, flags);
            self.device.create(create, Runtime::hipEventDestroy)
        }
    }

    fn record(stream: &Stream, event: &mut Event) -> Result<()> {
        // SAFETY: both are live.
        stream.call(|hip, stream| unsafe { hip.hipEventRecord(event.handle, stream) })
    }

    fn wait_for(stream: &Stream, event: &Event) -> Result<()> {
        // SAFETY: both are live.
        stream.call(|hip, stream| unsafe { hip.hipStreamWaitEvent(stream, event.handle, 0) })
    }

    fn is_reached(event: &Event) -> Result<bool> {
        // SAFETY: the event is live.
        event.call(|hip, event| match unsafe { (hip.hipEventQuery)(event) } {
            status if status == hipSuccess || status == hipErrorNotReady => {
                Ok(status == hipSuccess)
            }
            status => Err(hip.failure("hipEventQuery", status)),
        })
    }

    fn wait(event: &Event) -> Result<()> {
        // SAFETY: the event is live.
        event.call(|hip, event| unsafe { hip.hipEventSynchronize(event) })
    }

    fn since(event: &Event, earlier: &Event) -> Result<Duration> {
        let milliseconds = event.call(|hip, event| {
            // SAFETY: both are live, and the call writes one number.
            out(|time| unsafe { hip.hipEventElapsedTime(time, earlier.handle, event) })
        })?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }

    fn capture(&self, send: impl FnOnce(&Stream) -> Result<()>) -> Result<Graph> {
        // Relaxed, so that other streams stay usable meanwhile, on this thread too.
        let (stream, mode) = (self.stream()?, hipStreamCaptureModeRelaxed);
        // SAFETY: the stream is live.
        stream.call(|hip, stream| unsafe { hip.hipStreamBeginCapture(stream, mode) })?;
        let sent = send(&stream);
        // SAFETY: each call makes a graph from what is live, and its partner destroys that.
        unsafe {
            let end = |hip: &Runtime, new| hip.hipStreamEndCapture(stream.handle, new);
            let captured = sent.and(self.device.create(end, Runtime::hipGraphDestroy))?;
            let ready =
                |hip: &Runtime, new| hip.hipGraphInstantiateWithFlags(new, captured.handle, 0);
            let executable = self.device.create(ready, Runtime::hipGraphExecDestroy)?;
            Ok(Graph { executable, _captured: captured })
        }
    }

    unsafe fn replay(stream: &Stream, graph: &Graph) -> Result<()> {
        // SAFETY: both are live; the rest is the caller's promise.
        stream.call(|hip, stream| unsafe { hip.hipGraphLaunch(graph.executable.handle, stream) })
    }
}
