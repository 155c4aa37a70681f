//! Commands recorded once and replayed many times.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Address, Command, Module, Queue, RawArg, Recording, Shape};
use crate::buffer::invalid;
use crate::context::Context;
use crate::ledger::{Access, Touch, Work};
use crate::pool::BlockId;
use crate::span::span;
use crate::{Result, Stream};

/// Keeps alive the memory and kernels that it uses.
pub struct Graph {
    plan: Arc<Plan>,
    /// What the steps touch, merged for each block.
    touches: Vec<Touch>,
    _held: Held,
    stream: Stream,
    /// Keeps two threads from mixing the steps of their replays.
    replaying: Mutex<()>,
}

pub(crate) struct Plan {
    /// Before the steps, so that it is dropped before their modules.
    recording: Option<Box<dyn Recording>>,
    pub steps: Vec<Step>,
}

pub(crate) struct Step {
    command: OwnedCommand,
    pub touches: Vec<Touch>,
}

enum OwnedCommand {
    Launch { module: Arc<dyn Module>, shape: Shape, args: Vec<RawArg> },
    Fill { to: Address, pattern: Vec<u8>, count: usize },
    Copy { to: Address, from: Address, bytes: usize },
}

/// The steps so far; `None` once the recording has ended.
pub(crate) struct Tape(Mutex<Option<(Vec<Step>, Held)>>);

/// Blocks that the pool may not lend out again.
struct Held {
    context: &'static Context,
    blocks: Vec<BlockId>,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.blocks.iter().for_each(|&block| self.context.release(block));
    }
}

impl Step {
    fn command(&self) -> Command<'_> {
        match self.command {
            OwnedCommand::Launch { ref module, shape, ref args } => {
                Command::Launch { module, shape, args }
            }
            OwnedCommand::Fill { to, ref pattern, count } => Command::Fill { to, pattern, count },
            OwnedCommand::Copy { to, from, bytes } => Command::Copy { to, from, bytes },
        }
    }

    pub fn module(&self) -> Option<&Arc<dyn Module>> {
        match &self.command {
            OwnedCommand::Launch { module, .. } => Some(module),
            _ => None,
        }
    }
}

impl Tape {
    pub fn push(&self, command: &Command, touches: &[Touch]) -> Result<()> {
        let mut tape = self.0.lock();
        let Some((steps, held)) = &mut *tape else {
            return Err(invalid("this stream was for recording a graph, which has ended".into()));
        };
        let command = match *command {
            Command::Launch { module, shape, args } => {
                OwnedCommand::Launch { module: Arc::clone(module), shape, args: args.into() }
            }
            Command::Fill { to, pattern, count } => {
                OwnedCommand::Fill { to, pattern: pattern.into(), count }
            }
            Command::Copy { to, from, bytes } => OwnedCommand::Copy { to, from, bytes },
        };
        let pool = &mut held.context.ledger.lock().pool;
        if touches.iter().any(|touch| pool.is_window(touch.block)) {
            return Err(invalid("a graph cannot hold memory that was lent for one call".into()));
        }
        for touch in touches {
            pool.hold(touch.block);
            held.blocks.push(touch.block);
        }
        steps.push(Step { command, touches: touches.into() });
        Ok(())
    }
}

/// One read and one write for each block, covering all of the steps'.
fn merge(steps: &[Step]) -> Vec<Touch> {
    let mut merged = BTreeMap::new();
    for Touch { block, bytes, access } in steps.iter().flat_map(|step| &step.touches) {
        let hull = merged.entry((*block, *access == Access::Read)).or_insert(bytes.clone());
        *hull = hull.start.min(bytes.start)..hull.end.max(bytes.end);
    }
    let access = |reads| if reads { Access::Read } else { Access::Update };
    merged
        .into_iter()
        .map(|((block, reads), bytes)| Touch { block, bytes, access: access(reads) })
        .collect()
}

impl Stream {
    /// Records what `work` queues on the stream that it is given, for replay on this one.
    pub fn record(&self, work: impl FnOnce(Stream) -> Result<()>) -> Result<Graph> {
        self.refuse_if_recording("another recording")?;
        let context = self.context();
        let tape =
            Arc::new(Tape(Mutex::new(Some((Vec::new(), Held { context, blocks: Vec::new() })))));
        let mut recorder = self.clone();
        recorder.tape = Some(Arc::clone(&tape));
        let outcome = work(recorder);
        let (steps, held) = tape.0.lock().take().expect("only this call ends the recording");
        outcome?;
        let commands: Vec<_> = steps.iter().map(Step::command).collect();
        let recording = match commands[..] {
            [] => None,
            // SAFETY: each command was fit to submit; the graph holds its memory and the plan its
            // module; and each replay is ordered by the ledger.
            _ => unsafe { context.backend.record(&commands)? },
        };
        let (touches, plan) = (merge(&steps), Arc::new(Plan { recording, steps }));
        Ok(Graph { plan, touches, _held: held, stream: self.clone(), replaying: Mutex::new(()) })
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.plan.steps.len()
    }

    pub fn is_empty(&self) -> bool {
        self.plan.steps.is_empty()
    }

    pub fn replay(&self) -> Result<()> {
        let stream = &self.stream;
        let _span = span!(TRACE, "replay", stream.context().name());
        match &self.plan.recording {
            // A profile is more use with each kernel in it.
            Some(recording) if !stream.device.0.profiler.is_on() => {
                let work = || Work::Replay(Arc::clone(&self.plan));
                // SAFETY: see `record`. Replays do not overlap, being all on one stream.
                let send =
                    |queue: &dyn Queue, ticket| unsafe { queue.replay(ticket, &**recording) };
                stream.enqueue(&self.touches, work, false, send)
            }
            _ => {
                let _replaying = self.replaying.lock();
                self.plan.steps.iter().try_for_each(|step| {
                    // SAFETY: it was fit to submit when it was recorded, and its memory is held.
                    unsafe { stream.submit(&step.command(), &step.touches) }
                })
            }
        }
    }
}
