//! Device memory, and borrowed ranges of it.

use std::ops::{Bound, Deref};

use crate::backend::Address;
use crate::context::{Context, Track};
use crate::ledger::{Access, Touch};
use crate::pool::BlockId;
use crate::{Device, Error, ErrorKind, Result};

/// `len` items of `item_size` bytes, all initialised.
pub struct Buffer {
    device: Device,
    /// An empty buffer has one too, to hold its poison.
    block: BlockId,
    address: Address,
    len: usize,
    item_size: usize,
}

/// A range of a buffer that may be read.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    buffer: &'a Buffer,
    /// In bytes.
    offset: usize,
    len: usize,
    item_size: usize,
}

/// A range of a buffer that may be written. No other slice overlaps it.
pub struct SliceMut<'a>(Slice<'a>);

impl Buffer {
    /// The caller must overwrite all of it: through `track`, or else from the host.
    pub(crate) fn uninitialised(
        device: &Device,
        len: usize,
        item_size: usize,
        track: Option<&Track>,
    ) -> Result<Self> {
        let context = device.context();
        let Some(bytes) = len.checked_mul(item_size) else {
            return Err(context.out_of_memory(len as u128 * item_size as u128));
        };
        let (block, address) = context.allocate(bytes.max(1), track)?;
        Ok(Self::new(device, block, address, len, item_size))
    }

    /// Takes over one hold on the block.
    pub(crate) fn new(
        device: &Device,
        block: BlockId,
        address: Address,
        len: usize,
        item_size: usize,
    ) -> Self {
        Self { device: device.clone(), block, address, len, item_size }
    }

    #[inline]
    pub fn slice(&self) -> Slice<'_> {
        Slice { buffer: self, offset: 0, len: self.len, item_size: self.item_size }
    }

    #[inline]
    pub fn slice_mut(&mut self) -> SliceMut<'_> {
        SliceMut(self.slice())
    }

    /// The caller answers for the range, and for who else has it.
    #[inline]
    pub(crate) fn part(&self, offset: usize, len: usize, item_size: usize) -> SliceMut<'_> {
        SliceMut(Slice { buffer: self, offset, len, item_size })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.context().release(self.block);
    }
}

impl<'a> Slice<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn item_size(&self) -> usize {
        self.item_size
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.len * self.item_size
    }

    pub fn device(&self) -> &'a Device {
        &self.buffer.device
    }

    #[inline]
    pub fn address(&self) -> Address {
        self.buffer.address + self.offset as Address
    }

    /// The items in this range.
    pub fn narrow(self, (start, end): (Bound<usize>, Bound<usize>)) -> Result<Self> {
        let start = match start {
            Bound::Included(start) => start as u128,
            Bound::Excluded(start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match end {
            Bound::Included(end) => end as u128 + 1,
            Bound::Excluded(end) => end as u128,
            Bound::Unbounded => start.max(self.len as u128),
        };
        if start > end {
            return Err(invalid(format!("the range {start}..{end} starts after its end")));
        }
        if end > self.len as u128 {
            return Err(invalid(format!("the range {start}..{end} is outside {} items", self.len)));
        }
        Ok(self.items(start as usize, (end - start) as usize))
    }

    pub(crate) fn items(self, start: usize, len: usize) -> Self {
        debug_assert!(start + len <= self.len);
        Self { offset: self.offset + start * self.item_size, len, ..self }
    }

    /// The same bytes as items of another size and alignment.
    pub fn cast(self, item_size: usize, align: usize) -> Result<Self> {
        let bytes = self.bytes();
        if item_size == 0 || !bytes.is_multiple_of(item_size) {
            return Err(invalid(format!(
                "{bytes} bytes are no whole number of {item_size}-byte items"
            )));
        }
        if !self.address().is_multiple_of(align as Address) {
            let offset = self.offset;
            return Err(invalid(format!(
                "the view starts at byte {offset}, but its new items must start at a multiple of {align}"
            )));
        }
        Ok(Self { len: bytes / item_size, item_size, ..self })
    }

    pub(crate) fn context(&self) -> &'static Context {
        self.buffer.device.context()
    }

    /// `None` if there are no bytes to touch.
    pub(crate) fn touch(&self, access: Access) -> Option<Touch> {
        let bytes = self.offset..self.offset + self.bytes();
        (!bytes.is_empty()).then_some(Touch { block: self.buffer.block, bytes, access })
    }

    /// Like [`Slice::touch`], but an empty buffer counts as one byte, which nothing really uses. So
    /// reading it tells of a launch that faulted on it.
    pub(crate) fn witness(&self, access: Access) -> Option<Touch> {
        let Buffer { block, len, item_size, .. } = *self.buffer;
        let stand_in = || (len * item_size == 0).then_some(Touch { block, bytes: 0..1, access });
        self.touch(access).or_else(stand_in)
    }
}

impl<'a> SliceMut<'a> {
    #[inline]
    pub fn reborrow(&mut self) -> SliceMut<'_> {
        SliceMut(self.0)
    }

    pub fn narrow(self, range: (Bound<usize>, Bound<usize>)) -> Result<Self> {
        self.0.narrow(range).map(Self)
    }

    pub fn cast(self, item_size: usize, align: usize) -> Result<Self> {
        self.0.cast(item_size, align).map(Self)
    }

    pub fn split_at(self, middle: usize) -> Result<(Self, Self)> {
        let front = self.0.narrow((Bound::Unbounded, Bound::Excluded(middle)))?;
        Ok((Self(front), Self(self.0.items(middle, self.len - middle))))
    }

    /// It is read-only for as long as the result lives.
    #[inline]
    pub fn as_slice(&self) -> Slice<'_> {
        self.0
    }
}

/// For the accessors. A copy of the target does not borrow `self`: prefer [`SliceMut::as_slice`].
impl<'a> Deref for SliceMut<'a> {
    type Target = Slice<'a>;

    #[inline]
    fn deref(&self) -> &Slice<'a> {
        &self.0
    }
}

pub(crate) fn invalid(text: String) -> Error {
    Error::new(ErrorKind::InvalidInput, text)
}
