//! A device, and how its errors become Heddle's. Left alone, wgpu would panic on them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use heddle_runtime::{Error, ErrorKind, Result};
use wgpu::ErrorFilter;

type Verdict = Pin<Box<dyn Future<Output = Option<wgpu::Error>>>>;

#[derive(Clone)]
pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// The first error after which no result can be trusted.
    failure: Arc<OnceLock<Error>>,
}

impl Gpu {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self { device, queue, failure: Arc::default() }
    }

    pub fn fail(&self, why: impl std::fmt::Display) -> Error {
        self.failure.get_or_init(|| failure(why)).clone()
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    pub fn watch_for_loss(&self) {
        let first = self.failure.clone();
        self.device.set_device_lost_callback(move |_, why| drop(first.set(failure(why))));
    }

    pub fn poll(&self, how: wgpu::PollType) -> Result<()> {
        // wgpu has no other way to say that the device was lost meanwhile.
        match catch_unwind(AssertUnwindSafe(|| self.device.poll(how))) {
            Ok(polled) => polled.map(drop).map_err(|error| self.fail(error)),
            Err(_) => Err(self.fail("it was lost")),
        }
    }

    /// Gives what wgpu makes, or the error that it met, as one of `kind` unless memory ran out.
    pub fn guard<T>(&self, kind: ErrorKind, work: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let made = work();
        let verdicts: Vec<_> =
            scopes.into_iter().rev().map(|it| self.judge(Box::pin(it.pop()))).collect();
        match verdicts.into_iter().flatten().next() {
            None => Ok(made),
            Some(error @ wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::new(ErrorKind::OutOfMemory, error))
            }
            Some(error) => Err(Error::new(kind, error)),
        }
    }

    /// A browser answers later, and its error then fails the device.
    fn judge(&self, mut verdict: Verdict) -> Option<wgpu::Error> {
        if let Poll::Ready(error) = verdict.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return error;
        }
        let gpu = self.clone();
        let later = async move { drop(verdict.await.map(|error| gpu.fail(error))) };
        #[cfg(target_family = "wasm")]
        wasm_bindgen_futures::spawn_local(later);
        #[cfg(not(target_family = "wasm"))]
        pollster::block_on(later);
        None
    }

    pub fn buffer(&self, bytes: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let descriptor = wgpu::BufferDescriptor {
            label: Some("heddle"),
            size: bytes,
            usage,
            mapped_at_creation: false,
        };
        self.guard(ErrorKind::Device, || self.device.create_buffer(&descriptor))
    }
}

fn failure(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Device, format!("the wgpu device has failed: {why}"))
}
