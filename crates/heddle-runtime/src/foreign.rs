//! Lending buffers to other code, and adopting its memory.

use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use crate::backend::{Address, Backend, Memory, Queue};
use crate::buffer::invalid;
use crate::launch::Bound;
use crate::ledger::{Access, Touch, Work};
use crate::pin::Pin;
use crate::{Arg, Buffer, Device, Error, ErrorKind, Result, Stream};

/// Somebody else's memory.
struct Adopted {
    address: Address,
    /// The lock is never taken: it only spares the owner from having to be `Sync`.
    _owner: Mutex<Box<dyn Send>>,
}

impl Memory for Adopted {
    fn address(&self) -> Address {
        self.address
    }
}

impl Arg<'_> {
    /// Where a buffer starts. A scalar gives its bits.
    pub fn address(&self) -> Address {
        match self {
            Self::Scalar(bits) => *bits,
            Self::Buffer(slice) => slice.address(),
            Self::BufferMut(slice) => slice.address(),
        }
    }

    /// A buffer's size. A scalar gives 0.
    pub fn bytes(&self) -> usize {
        self.slice().map_or(0, |slice| slice.bytes())
    }
}

impl Stream {
    /// Lets `work` put the vendor's own commands, which use these buffers, on the queue.
    pub fn with_queue<R>(
        &self,
        caller: &str,
        args: &[Arg],
        work: impl FnOnce(&dyn Queue) -> R,
    ) -> Result<R> {
        /// One entry before the other code's commands orders them. Another after them, made even
        /// if it panics, is what later commands wait for.
        struct Bracket<'a>(&'a Stream, &'a [Touch]);
        impl Bracket<'_> {
            fn enter(&self) -> Result<()> {
                self.0.enqueue(self.1, || Work::Silent, false, |_, _| Ok(()))
            }
        }
        impl Drop for Bracket<'_> {
            fn drop(&mut self) {
                let _ = self.enter();
            }
        }

        self.refuse_if_recording("another library's work")?;
        let mut bound = Bound::default();
        bound.bind(self, caller, args)?;
        let bracket = Bracket(self, &bound.touches);
        bracket.enter()?;
        let result = work(&*self.track.queue);
        ManuallyDrop::new(bracket).enter()?;
        Ok(result)
    }
}

impl Device {
    pub fn backend(&self) -> &dyn Backend {
        &*self.context().backend
    }

    /// Runs `work` while these buffers, which must be in the host's memory, are the host's to use.
    pub fn with_host<R>(&self, args: &[Arg], work: impl FnOnce() -> R) -> Result<R> {
        if !self.context().backend.is_host() {
            let name = self.context().name();
            let text = format!("the memory of `{name}` is not the host's: copy it with `to_vec`");
            return Err(Error::new(ErrorKind::Unsupported, text));
        }
        Bound::default().bind(&self.stream(), "with_host", args)?;
        let pin = |arg: &Arg| {
            let access =
                if matches!(arg, Arg::BufferMut(_)) { Access::Update } else { Access::Read };
            let slice = arg.slice()?;
            Some(Pin::to_read(slice, slice.witness(access)?))
        };
        let _pins = args.iter().filter_map(pin).collect::<Result<Vec<_>>>()?;
        Ok(work())
    }

    /// Whether adopting has left more than one buffer on the memory that starts here.
    pub fn is_aliased(&self, address: Address) -> bool {
        self.context().ledger.lock().pool.blocks_at(address) > 1
    }

    /// A buffer on memory that other code allocated. `owner` is dropped when no buffer, graph or
    /// command uses it.
    ///
    /// # Safety
    /// The bytes are initialised and this device's, and until then are used through the buffer alone.
    pub unsafe fn adopt(
        &self,
        address: Address,
        len: usize,
        (item_size, align): (usize, usize),
        owner: Box<dyn Send>,
    ) -> Result<Buffer> {
        let fits = |&bytes: &usize| {
            isize::try_from(bytes).is_ok() && address.checked_add(bytes as Address).is_some()
        };
        let Some(bytes) = len.checked_mul(item_size).filter(fits) else {
            return Err(invalid(format!("{len} items at {address:#x} run past the last address")));
        };
        if bytes > 0 && (address == 0 || !address.is_multiple_of(align as Address)) {
            return Err(invalid(format!(
                "cannot adopt memory at {address:#x}: its items must start at a multiple of \
                 {align} other than 0"
            )));
        }
        let memory = Box::new(Adopted { address, _owner: Mutex::new(owner) });
        let block = self.context().ledger.lock().pool.adopt(memory, bytes.max(1));
        Ok(Buffer::new(self, block, address, len, item_size))
    }
}
