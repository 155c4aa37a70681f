//! What a `#[kernel]`'s `launch` takes, and the list that it makes of that.

use std::rc::Rc;
use std::sync::Arc;

use heddle_lang::__private::Words;
use heddle_lang::trace::Entry;
use heddle_runtime::{Arg, KernelCache, RegularArg};
use smallvec::SmallVec;

use crate::call::Call;
use crate::{AsStream, Buffer, DeviceType, Grid, Result, View, ViewMut};

/// What a launch takes for a parameter `&T`: a buffer or a view for a slice, and a
/// [`TensorView`](crate::TensorView) for a tensor. For any other `T`, a buffer or a view of one item.
#[diagnostic::on_unimplemented(
    message = "a kernel's `&{T}` cannot be given a `{Self}`",
    note = "put the data on the device with `device.upload(..)`, and pass `&buffer`, or `&buffer.tensor(shape)?` for a tensor"
)]
pub trait Argument<T: ?Sized>: Sealed {
    #[doc(hidden)]
    fn pass<'a>(&'a self, list: &mut Arguments<'a>);
}

/// What a launch takes for a parameter `&mut T`, or for one that holds atomics.
#[diagnostic::on_unimplemented(
    message = "a kernel's `&mut {T}` cannot be given a `{Self}`",
    note = "pass `&mut buffer`, or `&mut buffer.tensor_mut(shape)?` for a tensor"
)]
pub trait ArgumentMut<T: ?Sized>: Sealed {
    #[doc(hidden)]
    fn pass_mut<'a>(&'a mut self, list: &mut Arguments<'a>);
}

pub trait Sealed {
    /// Of one of its axes, if it has so many.
    #[doc(hidden)]
    fn length(&self, axis: usize) -> Option<usize>;
}

/// A struct that borrows buffers, and the form of it that a launch takes.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a `{Self}` as a parameter",
    note = "a parameter may borrow only slices and tensors: directly, or in tuples, arrays, `Option`s and one `#[device]` struct"
)]
#[doc(hidden)]
pub trait BorrowsBuffers {
    type Args;

    fn pass<'launch>(given: Self::Args, list: &mut Arguments<'launch>)
    where
        Self: 'launch;
}

/// The launch form of a struct that a kernel can take by `&`.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take this struct by reference",
    note = "take it by value; or, if it writes to no buffer, put `#[derive(Clone, Copy)]` under its `#[device]`"
)]
pub trait ReadsBuffers: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> ReadsBuffers for T {}

#[doc(hidden)]
pub fn copied<T: ReadsBuffers>(given: &T) -> T {
    *given
}

/// A launch's arguments, flattened. Usual ones fit without allocating.
#[doc(hidden)]
pub struct Arguments<'a> {
    pub(crate) args: SmallVec<[Arg<'a>; 32]>,
    pub(crate) key: Key,
    /// The tensors that are regular, if the grid asks.
    regular: Option<SmallVec<[RegularArg; 8]>>,
    /// For a tuned kernel: each slice's length, each tensor's shape, and each `usize`.
    pub(crate) sizes: Option<SmallVec<[usize; 16]>>,
}

/// The compile-time values, each after its position among all the inputs.
pub(crate) type Key = SmallVec<[u64; 64]>;

struct Scalars<'list, 'a>(&'list mut Arguments<'a>);

/// Adds compile-time values to a key.
#[doc(hidden)]
pub struct Constants<'k> {
    key: &'k mut Key,
    /// How many arguments come before them.
    args: usize,
}

impl<'k> Constants<'k> {
    #[inline]
    pub(crate) fn new(key: &'k mut Key, args: usize) -> Self {
        Self { key, args }
    }

    #[inline]
    pub fn add<T: DeviceType>(&mut self, value: &T) {
        value.write(self);
    }
}

impl Words for Scalars<'_, '_> {
    #[inline]
    fn push(&mut self, word: u64) {
        self.0.args.push(Arg::Scalar(word));
    }
}

impl Words for Constants<'_> {
    #[inline]
    fn push(&mut self, word: u64) {
        let position = self.args + self.key.len() / 2;
        // Two pushes are quicker than an `extend`.
        self.key.push(position as u64);
        self.key.push(word);
    }
}

#[doc(hidden)]
impl<'a> Arguments<'a> {
    #[inline]
    pub fn new(grid: &Grid) -> Self {
        let regular = grid.wants_regular().then(SmallVec::new);
        Self { args: SmallVec::new(), key: SmallVec::new(), regular, sizes: None }
    }

    #[inline]
    pub fn with_sizes(grid: &Grid) -> Self {
        Self { sizes: cfg!(feature = "tune").then(SmallVec::new), ..Self::new(grid) }
    }

    #[inline]
    pub fn size(&mut self, size: usize) {
        self.sizes.iter_mut().for_each(|sizes| sizes.push(size));
    }

    #[inline]
    fn lengths(&mut self, argument: &(impl Sealed + ?Sized)) {
        if let Some(sizes) = &mut self.sizes {
            (0..).map_while(|axis| argument.length(axis)).for_each(|len| sizes.push(len));
        }
    }

    #[inline]
    pub(crate) fn constants(&mut self) -> Constants<'_> {
        Constants::new(&mut self.key, self.args.len())
    }

    #[inline]
    #[cfg(feature = "tune")]
    pub(crate) fn regular(&self) -> &[RegularArg] {
        self.regular.as_deref().unwrap_or_default()
    }

    /// Adds the axes of the tensor whose buffer came last.
    pub(crate) fn axes<const N: usize>(&mut self, shape: &[usize; N], strides: &[usize; N]) {
        if let Some(regular) = &mut self.regular {
            regular.extend(RegularArg::last_of(&self.args, shape, strides));
        }
        self.value(shape);
        // A kernel that knows a stride to be 1 can load neighbours at once.
        for stride in strides {
            if *stride == 1 { self.comptime(stride) } else { self.value(stride) }
        }
    }

    #[inline]
    pub fn by_ref(&mut self) -> &mut Self {
        self
    }

    #[inline]
    pub fn value<T: DeviceType>(&mut self, value: &T) {
        value.write(&mut Scalars(self));
    }

    #[inline]
    pub fn comptime<T: DeviceType>(&mut self, value: &T) {
        self.constants().add(value);
    }

    #[inline]
    pub fn read<T: ?Sized>(&mut self, argument: &'a dyn Argument<T>) {
        self.lengths(argument);
        argument.pass(self);
    }

    #[inline]
    pub fn write<T: ?Sized>(&mut self, argument: &'a mut dyn ArgumentMut<T>) {
        self.lengths(argument);
        argument.pass_mut(self);
    }

    /// `marker` stands for the kernel's generic arguments, by its type.
    #[inline]
    pub fn launch<M>(
        &mut self,
        on: &(impl AsStream + ?Sized),
        grid: Grid,
        cache: &KernelCache,
        _marker: M,
        entry: Entry,
    ) -> Result<()> {
        self.submit(on.as_stream(), grid, Call { entry, type_id: typeid::of::<M>(), cache })
    }

    pub(crate) fn submit(&mut self, on: &crate::Stream, grid: Grid, call: Call) -> Result<()> {
        let regular = self.regular.as_deref().unwrap_or_default();
        call.submit(&self.args, &mut self.key, regular, grid, |launch| on.raw.launch(launch))
    }
}

macro_rules! slices {
    ($($readable:ty),*; $($writable:ty),*) => {
        $(impl<T> Sealed for $readable {
            #[inline]
            fn length(&self, axis: usize) -> Option<usize> {
                (axis == 0).then(|| View::from(self).raw.len())
            }
        }

        impl<T> Argument<[T]> for $readable {
            #[inline]
            fn pass<'a>(&'a self, list: &mut Arguments<'a>) {
                list.args.push(Arg::Buffer(View::from(self).raw));
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> Argument<T> for $readable {
            #[inline]
            fn pass<'a>(&'a self, list: &mut Arguments<'a>) {
                Argument::<[T]>::pass(self, list);
            }
        })*

        $(impl<T> ArgumentMut<[T]> for $writable {
            #[inline]
            fn pass_mut<'a>(&'a mut self, list: &mut Arguments<'a>) {
                list.args.push(Arg::BufferMut(ViewMut::from(self).raw));
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T> ArgumentMut<T> for $writable {
            #[inline]
            fn pass_mut<'a>(&'a mut self, list: &mut Arguments<'a>) {
                ArgumentMut::<[T]>::pass_mut(self, list);
            }
        })*
    };
}

slices!(Buffer<T>, View<'_, T>, ViewMut<'_, T>; Buffer<T>, ViewMut<'_, T>);

macro_rules! pointers {
    ($($readable:ty),*; $($writable:ty),*) => {
        $(impl<A: Sealed + ?Sized> Sealed for $readable {
            fn length(&self, axis: usize) -> Option<usize> {
                A::length(self, axis)
            }
        }

        impl<T: ?Sized, A: Argument<T> + ?Sized> Argument<T> for $readable {
            fn pass<'a>(&'a self, list: &mut Arguments<'a>) {
                A::pass(self, list);
            }
        })*

        $(impl<T: ?Sized, A: ArgumentMut<T> + ?Sized> ArgumentMut<T> for $writable {
            fn pass_mut<'a>(&'a mut self, list: &mut Arguments<'a>) {
                A::pass_mut(self, list);
            }
        })*
    };
}

pointers!(&A, &mut A, Box<A>, Rc<A>, Arc<A>; &mut A, Box<A>);
