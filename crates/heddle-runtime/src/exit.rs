//! Faults and prints of handles that are never dropped, such as one in a `static`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::context::Context;
use crate::device::write_news;

/// How long an exiting process waits for kernels that are still running.
const PATIENCE: Duration = Duration::from_secs(1);

static CONTEXTS: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());

pub(crate) fn watch(context: &'static Context) {
    CONTEXTS.lock().push(context);
    // Handlers run newest first, so one for each device runs before its driver's own.
    atexit(last_words);
}

#[cfg(any(unix, windows))]
unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

/// A page does not exit.
#[cfg(not(any(unix, windows)))]
fn atexit(_: extern "C" fn()) {}

extern "C" fn last_words() {
    let Some(context) = CONTEXTS.lock().pop() else { return };
    // In a forked child, the lock may belong to a thread that does not exist.
    if context.ledger.try_lock_for(PATIENCE).is_none() {
        return;
    }
    // A panic here, such as that of `print!` on a closed pipe, would abort.
    let _ = catch_unwind(AssertUnwindSafe(|| {
        let deadline = Instant::now() + PATIENCE;
        let busy = || !context.ledger.lock().in_flight(None).is_empty();
        while context.poll().is_ok() && busy() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        let sessions = context.ledger.lock().news.sessions();
        sessions.into_iter().for_each(|session| write_news(context, session));
    }));
}
