//! Making buffers, and moving data into, out of and between them.

use std::mem::MaybeUninit;

use crate::backend::{Command, MAX_QUEUED_WRITE};
use crate::buffer::invalid;
use crate::ledger::{Access, Touch, Work};
use crate::pin::Pin;
use crate::span::span;
use crate::{Buffer, Result, Slice, SliceMut, Stream};

/// Devices that cannot reach each other copy through this much host memory at a time.
const BOUNCE_BYTES: usize = 16 << 20;

fn check_lengths(action: &str, from: usize, to: usize, item_size: usize) -> Result<()> {
    if from == to {
        return Ok(());
    }
    let (from, to) = (from / item_size.max(1), to / item_size.max(1));
    Err(invalid(format!("cannot {action} {from} items into {to}: the lengths must be the same")))
}

impl Slice<'_> {
    /// Waits for what writes the slice, and fills all of `into` from it.
    pub fn read_uninit(&self, into: &mut [MaybeUninit<u8>]) -> Result<()> {
        check_lengths("read", self.bytes(), into.len(), self.item_size())?;
        let Some(touch) = self.witness(Access::Read) else { return Ok(()) };
        let context = self.context();
        let _span = span!(DEBUG, "read", context.name());
        let _pin = Pin::to_read(self, touch)?;
        if into.is_empty() {
            return Ok(());
        }
        // SAFETY: the slice lies in its block, and the pin keeps writers away.
        self.device().profiled("[read]", || unsafe { context.backend.read(self.address(), into) })
    }

    pub fn read(&self, into: &mut [u8]) -> Result<()> {
        // SAFETY: the layouts are the same, and only initialised bytes are written.
        self.read_uninit(unsafe { &mut *(std::ptr::from_mut(into) as *mut [MaybeUninit<u8>]) })
    }

    /// Reads it as items of the same size.
    pub fn to_vec<T: bytemuck::Pod>(&self) -> Result<Vec<T>> {
        // SAFETY: a read that succeeds has filled all of it.
        unsafe { fill_vec(self.len(), |room| self.read_uninit(room)) }
    }
}

/// `len` items, from their bytes.
///
/// # Safety
/// If `fill` succeeds, it has initialised all that it was given.
pub(crate) unsafe fn fill_vec<T: bytemuck::Pod>(
    len: usize,
    fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> Result<()>,
) -> Result<Vec<T>> {
    let (mut items, bytes) = (Vec::<T>::new(), len * size_of::<T>());
    items.try_reserve_exact(len).map_err(|error| {
        let text = format!("the host has no room to read {bytes} bytes: {error}");
        crate::Error::new(crate::ErrorKind::OutOfMemory, text)
    })?;
    // SAFETY: there is room for `len` items, they are all filled, and any bytes are a `Pod`.
    unsafe {
        fill(std::slice::from_raw_parts_mut(items.as_mut_ptr().cast(), bytes))?;
        items.set_len(len);
    }
    Ok(items)
}

impl Stream {
    /// The stream that runs commands now, even while this one records.
    fn live(&self) -> Self {
        let mut stream = self.clone();
        stream.tape = None;
        stream
    }

    /// A new buffer with these items. While recording, it is written once, now.
    pub fn upload<T: bytemuck::Pod>(&self, items: &[T]) -> Result<Buffer> {
        self.upload_bytes(bytemuck::cast_slice(items), items.len(), size_of::<T>())
    }

    fn upload_bytes(&self, data: &[u8], len: usize, item_size: usize) -> Result<Buffer> {
        let track = (data.len() <= MAX_QUEUED_WRITE).then_some(self.track);
        let mut buffer = Buffer::uninitialised(&self.device, len, item_size, track)?;
        self.live().write(buffer.slice_mut(), data)?;
        Ok(buffer)
    }

    /// A new buffer of `len` copies of `item`. While recording, each replay fills it again.
    pub fn filled(&self, len: usize, item: &[u8]) -> Result<Buffer> {
        let mut buffer = Buffer::uninitialised(&self.device, len, item.len(), Some(self.track))?;
        if self.tape.is_some() {
            self.live().fill(buffer.slice_mut(), item)?;
        }
        self.fill(buffer.slice_mut(), item)?;
        Ok(buffer)
    }

    /// A new buffer on this device with the slice's contents.
    pub fn duplicate(&self, from: Slice) -> Result<Buffer> {
        let track = (from.device() == &self.device).then_some(self.track);
        let mut buffer = Buffer::uninitialised(&self.device, from.len(), from.item_size(), track)?;
        if self.tape.is_some() {
            self.live().copy(buffer.slice_mut(), from)?;
        }
        self.copy(buffer.slice_mut(), from)?;
        Ok(buffer)
    }

    pub fn write(&self, to: SliceMut, data: &[u8]) -> Result<()> {
        self.check_device(&to, || "the buffer to write".into())?;
        check_lengths("write", data.len(), to.bytes(), to.item_size())?;
        self.write_to(*to, data)
    }

    fn write_to(&self, to: Slice, data: &[u8]) -> Result<()> {
        let Some(touch) = to.touch(Access::Overwrite) else { return self.replace_nothing(to) };
        if self.tape.is_some() {
            let kept = self.upload_bytes(data, to.len(), to.item_size())?;
            return self.copy_within(to, kept.slice());
        }
        let context = self.context();
        let _span = span!(DEBUG, "write", context.name());
        let busy = || context.ledger.lock().conflicts(touch.clone()).next().is_some();
        if (data.len() <= MAX_QUEUED_WRITE || context.backend.is_serial()) && busy() {
            return self.enqueue(
                &[touch],
                || Work::Silent,
                context.has_several_tracks(),
                |queue, _| {
                    // SAFETY: the slice lies in its block, and the ledger has ordered the write.
                    self.profiled(|| "[write]", || unsafe { queue.write(to.address(), data) })
                },
            );
        }
        let pin = Pin::new(context, touch)?;
        // SAFETY: the slice lies in its block, and the pin keeps all else away.
        self.device.profiled("[write]", || unsafe { context.backend.write(to.address(), data) })?;
        pin.cure();
        Ok(())
    }

    /// An empty buffer has no contents to replace, but may have poison.
    fn replace_nothing(&self, to: Slice) -> Result<()> {
        match to.witness(Access::Overwrite).filter(|_| self.tape.is_none()) {
            Some(touch) => self.enqueue(&[touch], || Work::Silent, false, |_, _| Ok(())),
            None => Ok(()),
        }
    }

    /// Sets each item to these bytes.
    pub fn fill(&self, to: SliceMut, item: &[u8]) -> Result<()> {
        self.check_device(&to, || "the buffer to fill".into())?;
        check_lengths("fill", item.len(), to.item_size(), 1)?;
        let Some(touch) = to.touch(Access::Overwrite) else { return self.replace_nothing(*to) };
        let repeats = |&size: &usize| {
            item.len().is_multiple_of(size)
                && to.address().is_multiple_of(size as u64)
                && item.chunks(size).all(|piece| *piece == item[..size])
        };
        if let Some(size) = [1, 2, 4].into_iter().find(repeats) {
            let (pattern, count) = (&item[..size], to.bytes() / size);
            // SAFETY: the fill is aligned, and is just the touched bytes.
            return unsafe {
                self.submit(&Command::Fill { to: to.address(), pattern, count }, &[touch])
            };
        }
        // Devices fill with short patterns only: write a few items, and double them.
        let mut done = (MAX_QUEUED_WRITE / item.len()).clamp(1, to.len());
        self.write_to(to.items(0, done), &item.repeat(done))?;
        while done < to.len() {
            let more = done.min(to.len() - done);
            self.copy_within(to.items(done, more), to.items(0, more))?;
            done += more;
        }
        Ok(())
    }

    /// Copies from this device or another. From another, the host waits for the copy.
    pub fn copy(&self, to: SliceMut, from: Slice) -> Result<()> {
        self.check_device(&to, || "the buffer to copy into".into())?;
        check_lengths("copy", from.bytes(), to.bytes(), to.item_size())?;
        if from.device() == &self.device {
            self.copy_within(*to, from)
        } else {
            self.copy_across(*to, from)
        }
    }

    /// The slices are of this device and of one size, and do not overlap.
    fn copy_within(&self, to: Slice, from: Slice) -> Result<()> {
        let Some(touches) = to.touch(Access::Overwrite).zip(from.touch(Access::Read)) else {
            return self.replace_nothing(to);
        };
        let command = Command::Copy { to: to.address(), from: from.address(), bytes: to.bytes() };
        // SAFETY: it uses just the touched bytes.
        unsafe { self.submit(&command, &<[Touch; 2]>::from(touches)) }
    }

    fn copy_across(&self, to: Slice, from: Slice) -> Result<()> {
        self.refuse_if_recording("a copy between devices")?;
        let Some((write, read)) = to.touch(Access::Overwrite).zip(from.touch(Access::Read)) else {
            return self.replace_nothing(to);
        };
        let _span = span!(DEBUG, "copy", self.context().name());
        let _source = Pin::to_read(&from, read)?;
        let target = Pin::new(self.context(), write)?;
        let (here, peer, bytes) = (&self.context().backend, &from.context().backend, to.bytes());
        // SAFETY: each slice lies in its block, and the pins keep all else away. A piece is
        // written only after a read has filled it.
        self.device.profiled("[copy between devices]", || unsafe {
            if here.copy_from_peer(to.address(), &**peer, from.address(), bytes)? {
                return Ok(());
            }
            let mut bounce = Box::new_uninit_slice(bytes.min(BOUNCE_BYTES));
            for start in (0..bytes).step_by(BOUNCE_BYTES) {
                let piece = &mut bounce[..(bytes - start).min(BOUNCE_BYTES)];
                peer.read(from.address() + start as u64, piece)?;
                here.write(to.address() + start as u64, piece.assume_init_ref())?;
            }
            Ok(())
        })?;
        target.cure();
        Ok(())
    }
}
