//! Calls on arrays in a GPU's memory. Their kernels go on the caller's own stream.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use heddle::__private::Guest;
use heddle::driver::raw::Ownership;
use heddle::driver::{Context, Stream};
use heddle::{Device, Error, ErrorKind};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::array::LEGACY_STREAM;
use crate::call::{Operand, usable};
use crate::error::{Failure, Outcome};
use crate::held::Keep;
use crate::visit::{Visit, Work};

/// With this many lanes, a new stream takes over the one that has been idle for longest.
const MAX_IDLE_LANES: usize = 16;

/// Asking the driver what has ended takes as long as a launch, so a burst of calls seldom does.
const POLL_PERIOD: Duration = Duration::from_millis(1);

/// Whether each call waits for its work.
static WAITS: LazyLock<bool> =
    LazyLock::new(|| env::var_os("HEDDLE_SYNC").is_some_and(|it| it == "1"));

static OPEN: Mutex<Vec<&Gpu>> = Mutex::new(Vec::new());

struct Gpu {
    device: Device,
    context: Context,
    idle: Mutex<VecDeque<Box<Lane>>>,
    polled: Mutex<Instant>,
}

struct Lane {
    guest: Guest,
    /// The unique id of its stream. `None` is the legacy stream, which is never destroyed.
    stream: Option<u64>,
}

/// Waits for this extension's work on every GPU, and reports the oldest fault.
pub fn sync() -> Outcome {
    let open = OPEN.lock().clone();
    let outcomes: Vec<_> = open.iter().map(|gpu| gpu.device.sync()).collect();
    Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
}

/// Queues the work, and says for how long its arrays must be kept.
pub fn run(
    device: usize,
    stream: usize,
    operands: &[Option<Operand>],
    work: Work,
) -> (thread::Result<Outcome>, Keep) {
    let mut attempt = || Gpu::open(device)?.run(stream, operands, work);
    attempt().unwrap_or_else(|failure| (Ok(Err(failure)), Keep::No))
}

impl Gpu {
    fn open(index: usize) -> Outcome<&'static Self> {
        let mut open = OPEN.lock();
        if let Some(gpu) = open.iter().find(|gpu| gpu.context.device().index() == index) {
            return Ok(gpu);
        }
        let (device, context) = (Device::open(&format!("cuda:{index}"))?, Context::new(index)?);
        let (idle, polled) = (Mutex::default(), Mutex::new(Instant::now()));
        let gpu = Box::leak(Box::new(Self { device, context, idle, polled }));
        open.push(gpu);
        Ok(gpu)
    }

    /// An error means that nothing was queued.
    fn run(
        &self,
        handle: usize,
        operands: &[Option<Operand>],
        work: Work,
    ) -> Outcome<(thread::Result<Outcome>, Keep)> {
        let arrays =
            || operands.iter().flatten().filter(|it| !it.span.is_empty()).map(|it| &it.array);
        let stream = self.borrow(handle)?;
        let mut others = SmallVec::<[Stream; 2]>::new();
        for home in arrays().filter_map(|it| it.home).map(usable).filter(|&it| it != handle) {
            if !others.iter().any(|other| other.as_raw().addr() == home) {
                others.push(self.borrow(home)?);
            }
        }
        let has_polled = self.poll_if_due()?;
        others.iter().try_for_each(|other| stream.wait_for(other))?;

        let lane = self.lane(&stream)?;
        // SAFETY: no stack is needed here. The arrays are this GPU's, and are kept as is said below.
        let outcome =
            unsafe { lane.guest.raw.enter().map(|()| Visit::run(&lane.guest, operands, work)) };
        // With a marker, the next poll can tell of this call.
        let left = lane.guest.raw.leave(has_polled || lane.stream.is_some());
        match left {
            Ok(()) => self.idle.lock().push_back(lane),
            // It might be marked after its stream has gone. The runtime keeps its queue.
            Err(_) => self.abandon(lane),
        }
        let joined = others.iter().try_for_each(|other| other.wait_for(&stream));
        let mut ended = left.map_err(Failure::from).and(joined.map_err(Failure::from));

        let is_safe =
            |it: &crate::array::Array| it.is_safe_at_home && it.home.map(usable) == Some(handle);
        let keep = match () {
            _ if ended.is_err() => Keep::ForEver,
            _ if arrays().all(is_safe) => Keep::No,
            _ => stream.event().map_or(Keep::ForEver, Keep::Until),
        };
        if *WAITS {
            ended = ended.and_then(|()| Ok(self.device.sync()?));
        }
        let outcome = outcome.unwrap_or_else(|error| Ok(Err(error.into())));
        Ok((outcome.map(|outcome| outcome.and(ended)), keep))
    }

    fn borrow(&self, handle: usize) -> Outcome<Stream> {
        let raw = ptr::with_exposed_provenance_mut(handle);
        // SAFETY: Python's caller vouches that the stream is this GPU's, and lives during the call.
        // A lane keeps it for longer, but does not use it.
        let stream = unsafe { Stream::from_raw(&self.context, raw, Ownership::Borrowed) };
        if handle != LEGACY_STREAM && stream.is_capturing()? {
            let text = "the stream is being captured, and a CUDA graph cannot hold Heddle's calls";
            return Err(Error::new(ErrorKind::Unsupported, text).into());
        }
        Ok(stream)
    }

    fn poll_if_due(&self) -> Outcome<bool> {
        let (now, mut polled) = (Instant::now(), self.polled.lock());
        if now.saturating_duration_since(*polled) < POLL_PERIOD {
            return Ok(false);
        }
        *polled = now;
        drop(polled);
        self.device.__runtime().poll().map(|()| true).map_err(Failure::Earlier)
    }

    /// One whose commands go to this stream.
    fn lane(&self, stream: &Stream) -> Outcome<Box<Lane>> {
        let is_legacy = stream.as_raw().addr() == LEGACY_STREAM;
        let id = (!is_legacy).then(|| stream.unique_id()).transpose()?;
        let spare = {
            let mut idle = self.idle.lock();
            if let Some(lane) =
                idle.iter().rposition(|it| it.stream == id).and_then(|it| idle.remove(it))
            {
                return Ok(lane);
            }
            if idle.len() < MAX_IDLE_LANES { None } else { idle.pop_front() }
        };
        let guest = spare.map_or_else(|| Guest::new(&self.device), |lane| Ok(lane.guest))?;
        // SAFETY: it is not the per-thread stream, and each visit to one that may go is marked.
        unsafe { guest.move_to(stream.clone()) }?;
        Ok(Box::new(Lane { guest, stream: id }))
    }

    /// Leaves a lane that could not be marked on a stream that lasts.
    #[cold]
    fn abandon(&self, lane: Box<Lane>) {
        // SAFETY: the legacy stream is this context's, and is never destroyed.
        let _ = unsafe { lane.guest.move_to(self.context.legacy_stream()) };
        std::mem::forget(lane);
    }
}
