//! Arrays whose length is known only when the kernel is compiled, and slices seen as other types.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use heddle_ir::{Binary, Compare, FaultKind, Space, Type};
use heddle_macros::library;

use super::{Number, Vector, device_only};
use crate::device_type::{DeviceType, Words};
use crate::shape::Shape;
use crate::trace::{Flow, Tracer, Val};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub struct $name<T>(Infallible, PhantomData<T>);

        impl<T> Deref for $name<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                match self.0 {}
            }
        }

        impl<T> DerefMut for $name<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                match self.0 {}
            }
        }

        impl<'a, T> IntoIterator for &'a $name<T> {
            type Item = &'a T;
            type IntoIter = std::slice::Iter<'a, T>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter()
            }
        }

        impl<'a, T> IntoIterator for &'a mut $name<T> {
            type Item = &'a mut T;
            type IntoIter = std::slice::IterMut<'a, T>;

            fn into_iter(self) -> Self::IntoIter {
                self.iter_mut()
            }
        }

        impl<T: DeviceType> DeviceType for $name<T> {
            const WORDS: usize = 0;

            fn shape(index: Type) -> Shape {
                <&[T]>::shape(index)
            }

            fn write(&self, _: &mut dyn Words) {
                match self.0 {}
            }
        }
    )*};
}

handles! {
    /// An array that the threads of a group share, from [`shared()`]. It acts as a slice.
    Shared,
    /// An array of one thread's own, from [`local()`]. It acts as a slice.
    Local,
}

/// An array that the threads of a group share. Its length must be known at compile time.
///
/// An item is unspecified until it is written, and another thread sees it after
/// [`group::sync`](super::group::sync()). Each call in the kernel's text, once calls are inlined and
/// loops unrolled, is one array: the rounds of a loop get the same one.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn reverse(x: &mut [u32]) {
///     let (mut copy, i) = (shared::<u32>(group::size()), thread::local_index());
///     copy[i] = x[thread::index()];
///     group::sync();
///     x[thread::index()] = copy[group::size() - 1 - i];
/// }
///
/// # let device = Device::best()?;
/// let mut x = device.upload(&[1, 2, 3, 4])?;
/// reverse::launch(&device, Grid::groups(2, 2), &mut x)?;
/// assert_eq!(x.to_vec()?, [2, 1, 4, 3]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[library]
#[intrinsic(|tracer, len, handle| {
    tracer.require_whole_groups("shared memory")?;
    allocate(tracer, "shared", &len, &handle)
})]
pub fn shared<T: DeviceType>(len: usize) -> Shared<T> {
    let _ = len;
    device_only("shared")
}

/// An array of the thread's own. Its length must be known at compile time.
///
/// An item is unspecified until it is written. Where the length is a constant, `[x; N]` will do.
#[library]
#[intrinsic(|tracer, len, handle| allocate(tracer, "local", &len, &handle))]
pub fn local<T: DeviceType>(len: usize) -> Local<T> {
    let _ = len;
    device_only("local")
}

fn allocate(tracer: &mut Tracer, space: &str, len: &Val, handle: &Val) -> Flow<Val> {
    let slice = tracer.pointee(handle)?.shape;
    let item = tracer.expect(slice.item(), "an array")?;
    let Some(len) = tracer.known(len.one()) else {
        return tracer.error(format!("`{space}` needs its length at compile time: make it a constant, a `#[comptime]` parameter or `group::size()`"));
    };
    if item.has_references() {
        return tracer.error(format!("`{space}` cannot hold references, as its items start out unspecified: keep indices instead"));
    }
    let array = item.clone().array(len as usize);
    let mut items = match space {
        "local" => tracer.allocate_local("", &array)?,
        _ => tracer
            .allocate(&array, |tracer, ty, len| tracer.add_memory("", ty, Space::Shared { len }))?,
    };
    items.cursors.iter().for_each(|cursor| tracer.hand_out(cursor));
    items.shape = slice;
    tracer.describe_memories(&items);
    Ok(tracer.reference(items))
}

/// Sees the bytes of a slice as items of another type, with no copy.
///
/// Bytes at the end that make no whole item are left out. The slice must start at a multiple of
/// the size of the numbers in the new type, or it is a fault. An array of the thread's own can be
/// regrouped, but its numbers keep their type.
#[library]
pub trait Reinterpret<T: Pod + DeviceType> {
    /// The same bytes as items of type `U`.
    #[intrinsic(|tracer, items, result| reinterpret(tracer, &items, &result))]
    fn reinterpret<U: Pod + DeviceType>(&self) -> &[U];

    /// Like [`reinterpret`](Self::reinterpret), for writing.
    #[intrinsic(|tracer, items, result| reinterpret(tracer, &items, &result))]
    fn reinterpret_mut<U: Pod + DeviceType>(&mut self) -> &mut [U];

    /// The same numbers in vectors of `N`, each of which is loaded at once where the device can.
    fn as_vectors<const N: usize>(&self) -> &[Vector<T, N>]
    where
        T: Number,
    {
        self.reinterpret()
    }

    /// Like [`as_vectors`](Self::as_vectors), for writing.
    fn as_vectors_mut<const N: usize>(&mut self) -> &mut [Vector<T, N>]
    where
        T: Number,
    {
        self.reinterpret_mut()
    }
}

impl<T: Pod + DeviceType> Reinterpret<T> for [T] {
    fn reinterpret<U: Pod + DeviceType>(&self) -> &[U] {
        let bytes = bytemuck::cast_slice::<T, u8>(self);
        bytemuck::cast_slice(&bytes[..bytes.len() - bytes.len() % size_of::<U>()])
    }

    fn reinterpret_mut<U: Pod + DeviceType>(&mut self) -> &mut [U] {
        let len = size_of_val(self) - size_of_val(self) % size_of::<U>();
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<T, u8>(self)[..len])
    }
}

fn reinterpret(tracer: &mut Tracer, items: &Val, result: &Val) -> Flow<Val> {
    let (items, wanted) = (tracer.pointee(items)?, tracer.pointee(result)?.shape);
    let (old, new) = tracer.expect(items.shape.item().zip(wanted.item()), "a slice")?;
    let ((old_size, old_members), (new_size, new_members)) =
        (tracer.plain_layout(old)?, tracer.plain_layout(new)?);
    let (first, unit) = (&items.cursors[0], old_members[0].ty.size());
    let is_dense = items.cursors.iter().all(|cursor| cursor.memory == first.memory)
        && tracer.known(first.strides[0]) == Some(old_size as u64 / u64::from(unit));
    let keeps_type =
        old_members.len() == 1 && new_members.iter().all(|member| member.ty == old_members[0].ty);
    if !is_dense || !(keeps_type || tracer.is_outside_thread(first.memory)) {
        return tracer.error("kernels reinterpret a slice that is known to be in one buffer, or in shared memory that holds one type of number; a thread's own array keeps its type of number");
    }
    let start = tracer.binary_with(
        Binary::Sub,
        first.index,
        old_members[0].offset as i128 / i128::from(unit),
    );
    let alignment = new_members.iter().map(|member| member.ty.size()).max().unwrap_or(1);
    if let Some(memory) = tracer.memory(first.memory)
        && matches!(tracer.memories[memory.index()].space, Space::Buffer { .. })
        && alignment > tracer.memories[memory.index()].ty.size()
        && !tracer.geometry.aligned
    {
        return tracer.error("to reinterpret a buffer as wider numbers, every view in the launch must start at a multiple of 16 bytes; or reinterpret the view on the host");
    }
    let excess = tracer.binary_with(Binary::Rem, start, (alignment / unit).max(1).into());
    let (is_aligned, byte) = (
        tracer.compare_with(Compare::Eq, excess, 0),
        tracer.binary_with(Binary::Mul, start, unit.into()),
    );
    tracer.require(
        is_aligned,
        FaultKind::OutOfRange,
        &format!("a slice that starts at byte {{}} is misaligned for numbers of {alignment} bytes"),
        &[byte],
    )?;
    let len = tracer.len(&items)?;
    let len = match new_size % old_size {
        0 => tracer.binary_with(Binary::Div, len, (new_size / old_size) as i128),
        _ => {
            let bytes = tracer.binary_with(Binary::Mul, len, old_size as i128);
            tracer.binary_with(Binary::Div, bytes, new_size as i128)
        }
    };
    let seen = tracer.overlay(new, first.memory, start, unit, len)?;
    Ok(tracer.reference(seen))
}
