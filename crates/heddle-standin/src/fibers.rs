//! Runs a grid: one block at a time, and each of its threads as a fiber.
//!
//! A warp runs as far as it can before the next one starts, so a missing barrier shows.

use crate::memory::GARBAGE;
use crate::sys::*;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::time::{Duration, Instant};

/// Of a warp, or of one of AMD's waves.
const MOST_LANES: usize = 64;
const STACK_BYTES: usize = 1 << 20;
/// How long a block's threads may spin, each waiting for another, before it counts as hung.
const PATIENCE: Duration = Duration::from_secs(30);

/// Runs one thread of a kernel, given a pointer to each argument.
pub type Entry = unsafe extern "C" fn(*const *const u8);

/// The driver's status for a failed kernel, and the reason.
pub type Failure = (CUresult, String);

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

/// `standin::Host` in the prelude: what the running thread sees.
#[repr(C)]
pub struct Host {
    thread: [u32; 3],
    block: [u32; 3],
    block_dim: [u32; 3],
    grid_dim: [u32; 3],
    lane: u32,
    lanes: u32,
    /// What the last wait gave: who took part, and the values that they brought.
    members: u64,
    values: [u64; MOST_LANES],
    wait: Option<unsafe extern "C" fn(Reason, u64, u64)>,
    yielder: *const Yielder<(), Wait>,
}

// SAFETY: zero is valid for every field.
static mut HOST: Host = unsafe { std::mem::zeroed() };

pub fn host() -> *mut Host {
    &raw mut HOST
}

/// `standin::Reason` in the prelude, which is what makes these values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
enum Reason {
    /// For every live thread of the block. The value is a predicate to count.
    Barrier,
    /// For the live lanes in the mask that is the key, to exchange values.
    Gather,
    /// Until the warp can do nothing else, to learn which lanes are at the place that is the key.
    Converge,
    /// To let other threads run.
    Pause,
    /// For ever. The key is a status, and the value points to a message.
    Trap,
}

#[derive(Clone, Copy)]
struct Wait {
    reason: Reason,
    key: u64,
    value: u64,
}

unsafe extern "C" fn wait(reason: Reason, key: u64, value: u64) {
    // SAFETY: only a running fiber calls this, and the yielder is that fiber's.
    unsafe {
        let yielder = HOST.yielder;
        (*yielder).suspend(Wait { reason, key, value });
        HOST.yielder = yielder;
    }
}

enum Thread {
    New,
    Waiting(Coroutine<(), Wait, ()>, Wait),
    Done,
}

impl Thread {
    fn waits(&self, reason: Reason) -> Option<Wait> {
        match self {
            Self::Waiting(_, wait) if wait.reason == reason => Some(*wait),
            _ => None,
        }
    }

    fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }
}

struct Block<'a> {
    entry: Entry,
    params: *const *const u8,
    size: [u32; 3],
    warp: usize,
    threads: Vec<Thread>,
    stacks: &'a mut Vec<DefaultStack>,
}

/// # Safety
/// `params` are the arguments of `entry`, `shared_memory` is its module's, and no other grid is running.
pub unsafe fn run_grid(
    entry: Entry,
    warp: usize,
    params: *const *const u8,
    shape: Shape,
    shared_memory: *mut u8,
) -> Result<(), Failure> {
    thread_local!(static STACKS: RefCell<Vec<DefaultStack>> = RefCell::default());
    let (Shape { grid, block: size, shared }, count) = (shape, shape.block.iter().product::<u32>());
    let mut stacks = STACKS.try_with(RefCell::take).unwrap_or_default();
    let mut block = Block { entry, params, size, warp, threads: Vec::new(), stacks: &mut stacks };
    for index in 0..grid.iter().map(|&n| u64::from(n)).product() {
        // SAFETY: no fiber is running, and `shared` is within the limit.
        unsafe {
            (HOST.block, HOST.block_dim, HOST.grid_dim) = (coordinates(index, grid), size, grid);
            HOST.lanes = warp as u32;
            HOST.wait = Some(wait);
            shared_memory.write_bytes(GARBAGE, shared as usize);
        }
        block.threads.clear();
        block.threads.resize_with(count as usize, || Thread::New);
        block.run().map_err(|(status, reason)| {
            (status, format!("in block {:?}, {reason}", coordinates(index, grid)))
        })?;
    }
    drop(block);
    let _ = STACKS.try_with(|kept| kept.replace(stacks));
    Ok(())
}

fn coordinates(index: u64, size: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(size[0]), u64::from(size[1]));
    [(index % x) as u32, (index / x % y) as u32, (index / x / y) as u32]
}

impl Block<'_> {
    fn run(&mut self) -> Result<(), Failure> {
        let (all, warp, mut started) = (0..self.threads.len(), self.warp, None);
        let warps = || all.clone().step_by(warp);
        for first in warps() {
            self.resume_warp(first, |thread| matches!(thread, Thread::New))?;
        }
        loop {
            let count = |reason| self.threads.iter().filter_map(|t| t.waits(reason)).count();
            let live = self.threads.iter().filter(|thread| !thread.is_done()).count();
            if live == 0 {
                return Ok(());
            } else if count(Reason::Barrier) == live {
                let agree =
                    |thread: &&Thread| thread.waits(Reason::Barrier).is_some_and(|w| w.value != 0);
                let votes = self.threads.iter().filter(agree).count();
                for first in warps() {
                    // SAFETY: no fiber is running.
                    unsafe { (HOST.members, HOST.values[0]) = (live as u64, votes as u64) };
                    self.resume_warp(first, |thread| thread.waits(Reason::Barrier).is_some())?;
                }
            } else if count(Reason::Pause) == 0 {
                let (barrier, warp) = (count(Reason::Barrier), count(Reason::Gather));
                let reason = format!(
                    "no thread can go on: {barrier} wait at a barrier, and {warp} for lanes of their warp"
                );
                return Err((CUDA_ERROR_LAUNCH_TIMEOUT, reason));
            } else if started.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Err((CUDA_ERROR_LAUNCH_TIMEOUT, format!("threads spun for {PATIENCE:?}")));
            } else {
                for first in warps() {
                    self.resume_warp(first, |thread| thread.waits(Reason::Pause).is_some())?;
                }
            }
        }
    }

    /// Resumes the chosen lanes, and then every group of lanes that can meet.
    fn resume_warp(
        &mut self,
        first: usize,
        chosen: impl Fn(&Thread) -> bool,
    ) -> Result<(), Failure> {
        let mut ready = Some(self.lanes(first, chosen));
        while let Some(lanes) = ready {
            (0..self.warp)
                .filter(|lane| lanes >> lane & 1 == 1)
                .try_for_each(|lane| self.resume(first + lane))?;
            ready = self.meet(first)?;
        }
        Ok(())
    }

    /// Finds lanes whose wait for each other is over, and publishes their values.
    fn meet(&self, first: usize) -> Result<Option<u64>, Failure> {
        let warp = &self.threads[first..self.threads.len().min(first + self.warp)];
        let live = self.lanes(first, |thread| !thread.is_done());
        for reason in [Reason::Gather, Reason::Converge] {
            for (lane, thread) in warp.iter().enumerate() {
                let Some(Wait { key, .. }) = thread.waits(reason) else { continue };
                let here =
                    self.lanes(first, |thread| thread.waits(reason).is_some_and(|w| w.key == key));
                if reason == Reason::Gather && key >> lane & 1 == 0 {
                    let reason = format!("lane {lane} is not in its own mask {key:#010x}");
                    return Err((CUDA_ERROR_ILLEGAL_INSTRUCTION, reason));
                } else if reason == Reason::Converge || here == key & live {
                    let value =
                        |lane: usize| warp.get(lane)?.waits(reason).filter(|w| w.key == key);
                    let garbage = u64::from_ne_bytes([GARBAGE; 8]);
                    let values =
                        std::array::from_fn(|lane| value(lane).map_or(garbage, |w| w.value));
                    // SAFETY: no fiber is running.
                    unsafe { (HOST.members, HOST.values) = (here, values) };
                    return Ok(Some(here));
                }
            }
        }
        Ok(None)
    }

    fn lanes(&self, first: usize, test: impl Fn(&Thread) -> bool) -> u64 {
        let warp = self.threads[first..].iter().take(self.warp).enumerate();
        warp.fold(0, |mask, (lane, thread)| mask | u64::from(test(thread)) << lane)
    }

    fn resume(&mut self, index: usize) -> Result<(), Failure> {
        let (entry, params, thread) =
            (self.entry, self.params, coordinates(index as u64, self.size));
        let mut fiber = match std::mem::replace(&mut self.threads[index], Thread::Done) {
            Thread::Waiting(fiber, _) => fiber,
            _ => {
                let new = || DefaultStack::new(STACK_BYTES).expect("there is room for a stack");
                // SAFETY: `run_grid`'s caller vouches for the entry and its arguments.
                Coroutine::with_stack(
                    self.stacks.pop().unwrap_or_else(new),
                    move |yielder, ()| unsafe {
                        HOST.yielder = yielder;
                        entry(params);
                    },
                )
            }
        };
        // SAFETY: no fiber is running.
        unsafe { (HOST.thread, HOST.lane) = (thread, (index % self.warp) as u32) };
        match fiber.resume(()) {
            CoroutineResult::Return(()) => self.stacks.push(fiber.into_stack()),
            CoroutineResult::Yield(wait) => self.threads[index] = Thread::Waiting(fiber, wait),
        }
        let Some(trap) = self.threads[index].waits(Reason::Trap) else { return Ok(()) };
        // SAFETY: the prelude passes a string literal.
        let message =
            unsafe { CStr::from_ptr(crate::memory::pointer(trap.value).cast::<c_char>()) };
        Err((trap.key as CUresult, format!("thread {thread:?} {}", message.to_string_lossy())))
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        for thread in &mut self.threads {
            if let Thread::Waiting(fiber, _) = thread {
                // SAFETY: a kernel's frames own nothing that needs to be released.
                unsafe { fiber.force_reset() };
            }
        }
    }
}
