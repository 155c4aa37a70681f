//! Keeps arrays until the GPU has done with them, and then lets go, even if no other call comes.

use std::ffi::c_uint;
use std::time::Duration;
use std::{mem, thread};

use heddle::driver::{Event, Version, raw};
use parking_lot::Mutex;
use pyo3::Python;

use crate::array::Owner;

/// Waiting for an event would spin, and would pass over the other streams.
const PERIOD: Duration = Duration::from_millis(2);

static HELD: Mutex<Held> = Mutex::new(Held { calls: Vec::new(), has_thread: false });

/// Whether Python is ending. The thread holds this lock whenever it wants the GIL.
static IS_CLOSED: Mutex<bool> = Mutex::new(false);

struct Held {
    /// The oldest first.
    calls: Vec<HeldCall>,
    has_thread: bool,
}

pub struct HeldCall {
    stream: usize,
    end: Event,
    _owners: Vec<Owner>,
}

pub enum Keep {
    No,
    Until(Event),
    /// Nothing can tell when the work ends.
    ForEver,
}

pub fn keep(keep: Keep, stream: usize, owners: impl Iterator<Item = Owner>) {
    let end = match keep {
        Keep::No => return,
        Keep::Until(end) => end,
        Keep::ForEver => return owners.for_each(mem::forget),
    };
    let mut held = HELD.lock();
    held.calls.push(HeldCall { stream, end, _owners: owners.collect() });
    // If none can be started, `heddle.sync()` or a later call's thread lets go.
    held.has_thread =
        held.has_thread || thread::Builder::new().name("heddle-arrays".into()).spawn(watch).is_ok();
}

/// The calls whose work has ended, or has been stopped by a failure. Drop them with the GIL.
pub fn take_ended() -> Vec<HeldCall> {
    let mut busy = Vec::new();
    let has_ended = |call: &mut HeldCall| {
        let has_ended = !busy.contains(&call.stream)
            && call.end.is_done().unwrap_or_else(|error| error.is_sticky());
        if !has_ended && !busy.contains(&call.stream) {
            busy.push(call.stream);
        }
        has_ended
    };
    HELD.lock().calls.extract_if(.., has_ended).collect()
}

/// Stops the thread, which must not ask for the GIL of an interpreter that is ending.
pub fn close() {
    *IS_CLOSED.lock() = true;
}

fn watch() {
    leave_captures_alone();
    loop {
        thread::sleep(PERIOD);
        let is_closed = IS_CLOSED.lock();
        if *is_closed {
            return;
        }
        let ended = take_ended();
        if !ended.is_empty() {
            Python::try_attach(|_| drop(ended));
        }
        let mut held = HELD.lock();
        if held.calls.is_empty() {
            held.has_thread = false;
            return;
        }
    }
}

/// In the usual mode, a query on this thread would spoil a graph that another thread is capturing.
fn leave_captures_alone() {
    const RELAXED: c_uint = 2;
    if let Ok(function) =
        raw::function("cuThreadExchangeStreamCaptureMode", Version { major: 12, minor: 0 })
    {
        // SAFETY: this is its signature in CUDA 12, and it needs no context.
        unsafe {
            let exchange: unsafe extern "C" fn(*mut c_uint) -> c_uint = mem::transmute(function);
            exchange(&mut { RELAXED });
        }
    }
}
