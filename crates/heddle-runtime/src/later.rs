//! Waiting for the device without blocking a thread of the caller's.

use std::sync::Arc;

use futures_channel::oneshot;

use crate::backend::Marker;
use crate::context::Context;
use crate::ledger::{Access, Point};
use crate::pin::Pin;
use crate::transfer::fill_vec;
use crate::{Device, Error, ErrorKind, Result, Slice, Stream};

/// Waits for a marker on a thread of its own.
pub fn wait_elsewhere<M: Marker + ?Sized>(
    marker: Arc<M>,
    notice: Box<dyn FnOnce(Result<()>) + Send>,
) {
    // If there is no thread to be had, the dropped notice says so.
    let _ =
        std::thread::Builder::new().name("heddle-wait".into()).spawn(move || notice(marker.wait()));
}

async fn reach(marker: Arc<dyn Marker>) -> Result<()> {
    if marker.is_reached()? {
        return Ok(());
    }
    let (sender, receiver) = oneshot::channel();
    marker.notify(Box::new(move |outcome| drop(sender.send(outcome))));
    let no_thread =
        |_| Error::new(ErrorKind::Device, "cannot start a thread to wait for the device");
    receiver.await.map_err(no_thread)?
}

impl Context {
    /// Like [`Context::finish`].
    async fn finish_async(&self, point: Point) -> Result<()> {
        if let Some(mark) = self.mark_after(point)? {
            reach(mark.marker).await?;
            self.retire(mark.point);
        }
        Ok(())
    }
}

impl Device {
    pub async fn sync_async(&self) -> Result<()> {
        let ends = self.context().ledger.lock().in_flight(None);
        for end in ends {
            self.context().finish_async(end).await?;
        }
        self.report(|_| true)
    }
}

impl Stream {
    pub async fn sync_async(&self) -> Result<()> {
        self.refuse_if_recording("`sync_async`")?;
        let end = self.context().ledger.lock().end(self.track);
        self.context().finish_async(end).await?;
        self.report_until(end)
    }

    pub fn flush(&self) -> Result<()> {
        self.track.queue.flush()
    }
}

impl Slice<'_> {
    pub async fn to_vec_async<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        let (context, Some(touch)) = (self.context(), self.witness(Access::Read)) else {
            return self.to_vec();
        };
        let download = match self.bytes() {
            0 => None,
            // SAFETY: the slice lies in its block.
            bytes => unsafe { context.backend.download(self.address(), bytes)? },
        };
        loop {
            let Some(writer) = context.ledger.lock().conflicts(touch.clone()).next() else { break };
            context.finish_async(writer).await?;
        }
        let Some(download) = download else { return self.to_vec() };
        drop(Pin::to_read(self, touch)?);
        reach(download.marker()).await?;
        // SAFETY: a download that succeeds has filled all of it.
        unsafe { fill_vec(self.len(), |room| download.finish(room)) }
    }
}
