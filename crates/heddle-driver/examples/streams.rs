//! Orders work on several streams, times it, and waits for it with callbacks and `await`.

use heddle_driver::{Context, Result, StreamOptions};
use std::sync::{Arc, mpsc};
use std::task::{self, Poll, Wake};
use std::thread::{self, Thread};

const LEN: usize = 1 << 20;

pub fn main() -> Result<()> {
    let context = Context::new(0)?;
    let most_urgent = *context.stream_priorities()?.start();
    let urgent = context.new_stream_with(StreamOptions::new().priority(most_urgent))?;
    assert_eq!(urgent.priority()?, most_urgent);

    // A buffer remembers its work, so each stream waits for the one before.
    let (mut a, mut b) = (urgent.zeros::<u32>(LEN)?, urgent.zeros::<u32>(LEN)?);
    let others = [context.new_stream()?, context.legacy_stream(), context.per_thread_stream()];
    for (value, stream) in (1..).zip(&others) {
        stream.fill(&mut a, value)?;
        urgent.copy(&mut b, &a)?;
        assert!(b.to_vec()? == vec![value; LEN]);
    }

    let time = urgent.time(|| urgent.copy(&mut a, &b))?;
    println!("copied {} MiB in {time:?}", (4 * LEN) >> 20);
    assert!(!time.is_zero());

    // A callback may drop a buffer, though it may not call CUDA.
    let (sender, receiver) = mpsc::channel();
    urgent.on_completion(move |outcome| {
        let _ = sender.send((outcome, b.to_vec().is_err()));
    })?;
    let (outcome, refused) = receiver.recv().expect("the callback is called");
    assert!(outcome.is_ok() && refused);

    block_on(async {
        urgent.fill(&mut a, 9)?;
        let filled = urgent.event()?;
        others[0].wait(&filled)?;
        others[0].completion().await?;
        assert!(filled.is_done()?);
        urgent.fill(&mut a, 10)?;
        urgent.event()?.completion().await?;
        assert!(urgent.is_done()?);
        Ok(())
    })
}

/// The smallest executor. Any other serves as well.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) = (Arc::new(Unpark(thread::current())).into(), Box::pin(future));
    loop {
        match future.as_mut().poll(&mut task::Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
