//! The host's view of pinned and managed memory.

use super::{Access, Buffer, HostVisible};
use crate::Result;
use bytemuck::Pod;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::{PoisonError, RwLockReadGuard, RwLockWriteGuard};

/// A buffer of [pinned](crate::PinnedMemory) or [managed](crate::ManagedMemory) memory: kernels and
/// asynchronous copies use it like any other, and the host can borrow it as a slice.
///
/// ```no_run
/// use heddle_driver::{Context, PinnedMemory};
///
/// let stream = Context::new(0)?.new_stream()?;
/// let mut pinned = stream.alloc_in::<u32, _>(&PinnedMemory, 3)?;
/// stream.copy(&mut pinned, &stream.upload(&[1, 2, 3])?)?;
/// assert_eq!(*pinned.host()?, [1, 2, 3]); // This waits for the copy.
/// # Ok::<(), heddle_driver::Error>(())
/// ```
pub type HostBuffer<T> = Buffer<T, HostVisible>;

/// A [`HostBuffer`]'s elements, to read. While it lives, a graph that writes them fails to launch.
#[derive(Debug)]
pub struct HostRef<'a, T> {
    elements: NonNull<[T]>,
    _borrow: Option<RwLockReadGuard<'a, ()>>,
}

/// A [`HostBuffer`]'s elements, to write. While it lives, a graph that uses them fails to launch.
#[derive(Debug)]
pub struct HostMut<'a, T> {
    elements: NonNull<[T]>,
    _invariant: PhantomData<&'a mut T>,
    _borrow: Option<RwLockWriteGuard<'a, ()>>,
}

impl<T: Pod> HostBuffer<T> {
    /// Waits for the work that writes the buffer, and borrows its elements.
    pub fn host(&self) -> Result<HostRef<'_, T>> {
        let lock = self.allocation.host_borrows.as_ref();
        let _borrow = lock.map(|lock| lock.read().unwrap_or_else(PoisonError::into_inner));
        self.allocation.wait(Access::Read)?;
        Ok(HostRef { elements: self.elements(), _borrow })
    }

    /// Waits for all work on the buffer, and borrows its elements.
    pub fn host_mut(&mut self) -> Result<HostMut<'_, T>> {
        let lock = self.allocation.host_borrows.as_ref();
        let _borrow = lock.map(|lock| lock.write().unwrap_or_else(PoisonError::into_inner));
        self.allocation.wait(Access::Write)?;
        Ok(HostMut { elements: self.elements(), _invariant: PhantomData, _borrow })
    }

    fn elements(&self) -> NonNull<[T]> {
        let first = NonNull::new(ptr::with_exposed_provenance_mut(self.as_raw() as usize));
        NonNull::slice_from_raw_parts(first.unwrap_or(NonNull::dangling()), self.len())
    }
}

impl<T> Deref for HostRef<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: earlier writes have ended. A new one needs the buffer mutably, or is a graph's,
        // which the guard keeps out.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> Deref for HostMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: as for `deref_mut`.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> DerefMut for HostMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: all earlier work has ended. New work needs the buffer, which is borrowed mutably,
        // or is a graph's, which the guard keeps out.
        unsafe { self.elements.as_mut() }
    }
}
