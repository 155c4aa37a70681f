//! Calls on arrays in the host's memory. They run on the calling thread, as waking another would take
//! longer than a small kernel does.

use std::{env, thread};

use corosensei::stack::DefaultStack;
use heddle::__private::{Guest, STACK_BYTES};
use heddle::{Device, Error, ErrorKind};
use parking_lot::Mutex;

use crate::call::Operand;
use crate::error::Outcome;
use crate::visit::{Visit, Work};

/// As many as there have been calls at once.
#[expect(clippy::vec_box, reason = "each call moves one out and back")]
static IDLE: Mutex<Vec<Box<Lane>>> = Mutex::new(Vec::new());

struct Lane {
    /// A handle of its own, so that it hears only of its own faults.
    device: Device,
    guest: Guest,
    /// Kernels keep shared memory and local arrays on the stack, and a Python thread's may be small.
    stack: DefaultStack,
}

impl Lane {
    fn new() -> Outcome<Box<Self>> {
        let is_gpu = |name: &str| matches!(name.split(':').next(), Some("cuda" | "hip" | "wgpu"));
        let name = env::var("HEDDLE_DEVICE").ok().filter(|name| !name.is_empty() && !is_gpu(name));
        let device = Device::open(name.as_deref().unwrap_or("cpu"))?;
        let stack = DefaultStack::new(STACK_BYTES).map_err(|error| {
            Error::new(ErrorKind::OutOfMemory, format!("cannot make a stack for kernels: {error}"))
        })?;
        Ok(Box::new(Self { guest: Guest::new(&device)?, device, stack }))
    }
}

/// The work has ended on return.
pub fn run(operands: &[Option<Operand>], work: Work) -> thread::Result<Outcome> {
    let idle = IDLE.lock().pop();
    let mut lane = match idle.map_or_else(Lane::new, Ok) {
        Ok(lane) => lane,
        Err(failure) => return Ok(Err(failure)),
    };
    let Lane { device, guest, stack } = &mut *lane;
    let outcome = corosensei::on_stack(stack, || {
        // SAFETY: this stack is of that size. The caller holds the arrays, which are the host's.
        let outcome = unsafe {
            match guest.raw.enter() {
                Ok(()) => Visit::run(guest, operands, work),
                Err(error) => return Ok(Err(error.into())),
            }
        };
        let ended = guest.raw.leave(true).and(first_fault(device));
        outcome.map(|outcome| ended.map_err(Into::into).and(outcome))
    });
    IDLE.lock().push(lane);
    outcome
}

/// No other is left for the lane's next call.
fn first_fault(device: &Device) -> heddle::Result<()> {
    let poll = || device.__runtime().poll();
    poll().inspect_err(|_| while poll().is_err() {})
}
