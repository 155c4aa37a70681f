//! Atomic numbers.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering;

use heddle_ir::{Atomic as Access, Op, Reach, Space, Type};
use heddle_macros::library;

use super::{Int, Number, device_only};
use crate::device_type::{DeviceType, Words};
use crate::shape::Shape;
use crate::trace::{Flow, Tracer, Val};

/// A number that many threads may read and write at once, with the methods of std's atomics.
///
/// A parameter `&[Atomic<u32>]` takes a `&mut Buffer<u32>`, and `shared::<Atomic<u32>>(n)` makes
/// them in shared memory. Any ordering but `Relaxed` adds a sequentially consistent fence.
///
/// ```
/// # use heddle::prelude::*;
/// #[kernel]
/// fn count_odd(x: &[u32], total: &Atomic<u32>) {
///     total.fetch_add(x[thread::index()] % 2, Ordering::Relaxed);
/// }
///
/// # let device = Device::best()?;
/// let (x, mut total) = (device.upload(&[1, 2, 3])?, device.zeros(1)?);
/// count_odd::launch(&device, Grid::threads(3), &x, &mut total)?;
/// assert_eq!(total.to_vec()?, [2]);
/// # Ok::<(), heddle::Error>(())
/// ```
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);

/// The numbers that can be [`Atomic`]: those of 32 and 64 bits.
#[diagnostic::on_unimplemented(label = "atomics are numbers of 32 or 64 bits")]
pub trait AtomicNumber: Number {}

macro_rules! atomic_numbers {
    ($($ty:ty)*) => {$(impl AtomicNumber for $ty {})*};
}

atomic_numbers!(u32 i32 u64 i64 usize isize f32 f64);

impl<T: AtomicNumber> DeviceType for Atomic<T> {
    const WORDS: usize = 1;

    fn shape(index: Type) -> Shape {
        T::shape(index)
    }

    fn write(&self, _: &mut dyn Words) {
        device_only("Atomic")
    }
}

/// A relaxed access. Floats are compared and exchanged by their bits.
fn access(tracer: &mut Tracer, access: Access, target: &Val, operands: &[Val]) -> Flow<Val> {
    let target = tracer.pointee(target)?;
    let ty = tracer.expect(target.shape.as_scalar(), "an atomic")?;
    let memory = target.cursors[0].memory;
    if tracer.memory(memory).is_some() && !tracer.is_outside_thread(memory) {
        return tracer
            .error("atomics live in buffers and shared memory: a thread's own array needs none");
    }
    let used = if access == Access::CompareExchange { ty.unsigned() } else { ty };
    let operands: Vec<_> =
        operands.iter().map(|operand| tracer.bitcast(operand.one(), used)).collect();
    let results = if access == Access::Store { &[][..] } else { &[used] };
    match tracer.access(|memory| Op::Atomic(access, memory), &target.cursors[0], &operands, results)
        [..]
    {
        [result] => tracer.give(|tracer| tracer.bitcast(result, ty)),
        _ => Ok(Val::unit()),
    }
}

/// Methods that read, change and write at once, each with its relaxed intrinsic.
macro_rules! updates {
    ($bound:path; $($(#[$doc:meta])* $name:ident $relaxed:ident $access:ident,)*) => {
        #[library]
        impl<T: AtomicNumber + $bound> Atomic<T> {$(
            $(#[$doc])*
            pub fn $name(&self, value: T, order: Ordering) -> T {
                self.release(order);
                let before = self.$relaxed(value);
                self.acquire(order);
                before
            }

            #[intrinsic(|tracer, target, value| access(tracer, Access::$access, &target, &[value]))]
            fn $relaxed(&self, _: T) -> T {
                device_only("Atomic")
            }
        )*}
    };
}

updates! {
    Number;
    /// Stores a value, and gives the previous one.
    swap swap_relaxed Swap,
    /// Adds, and gives the previous value. Integers wrap.
    fetch_add add_relaxed Add,
    /// Keeps the lesser value, and gives the previous one. A NaN loses to a number.
    fetch_min min_relaxed Min,
    /// Keeps the greater value, and gives the previous one. A NaN loses to a number.
    fetch_max max_relaxed Max,
}

updates! {
    Int;
    /// Bitwise and. Gives the previous value.
    fetch_and and_relaxed And,
    /// Bitwise or. Gives the previous value.
    fetch_or or_relaxed Or,
    /// Bitwise exclusive or. Gives the previous value.
    fetch_xor xor_relaxed Xor,
}

#[library]
impl<T: AtomicNumber> Atomic<T> {
    /// Reads the value.
    pub fn load(&self, order: Ordering) -> T {
        self.fence_if(order == Ordering::SeqCst);
        let value = self.load_relaxed();
        self.acquire(order);
        value
    }

    /// Writes the value.
    pub fn store(&self, value: T, order: Ordering) {
        self.release(order);
        self.store_relaxed(value);
        self.fence_if(order == Ordering::SeqCst);
    }

    /// Subtracts, and gives the previous value. Integers wrap.
    pub fn fetch_sub(&self, value: T, order: Ordering) -> T {
        self.fetch_add(wrapping_neg(value), order)
    }

    /// Stores `new` if the value has the bits of `current`. Gives the previous value, in `Ok` if so.
    pub fn compare_exchange(
        &self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        self.release(success);
        let before = self.exchange_relaxed(current, new);
        self.acquire(if failure == Ordering::Relaxed { success } else { failure });
        if same_bits(before, current) { Ok(before) } else { Err(before) }
    }

    /// The same as [`compare_exchange`](Self::compare_exchange): it never fails without cause.
    pub fn compare_exchange_weak(
        &self,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<T, T> {
        self.compare_exchange(current, new, success, failure)
    }

    /// Replaces the value by a function of it, unless that gives `None`, trying again if another
    /// thread comes between. Gives the previous value, in `Ok` if it was replaced.
    pub fn fetch_update(
        &self,
        set_order: Ordering,
        fetch_order: Ordering,
        mut update: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut before = self.load(fetch_order);
        while let Some(new) = update(before) {
            match self.compare_exchange(before, new, set_order, fetch_order) {
                Ok(_) => return Ok(before),
                Err(found) => before = found,
            }
        }
        Err(before)
    }

    fn release(&self, order: Ordering) {
        self.fence_if(!matches!(order, Ordering::Relaxed | Ordering::Acquire));
    }

    fn acquire(&self, order: Ordering) {
        self.fence_if(!matches!(order, Ordering::Relaxed | Ordering::Release));
    }

    /// A fence among the threads that can see this atomic.
    #[intrinsic(|tracer, target, is_needed| {
        let memory = tracer.pointee(&target)?.cursors[0].memory;
        let is_shared = tracer.memory(memory).is_some_and(|memory| matches!(tracer.memories[memory.index()].space, Space::Shared { .. }));
        tracer.when(is_needed.one(), |tracer| Ok(_ = tracer.emit(Op::Fence(if is_shared { Reach::Group } else { Reach::Grid }), &[], &[])))?;
        Ok(Val::unit())
    })]
    fn fence_if(&self, _: bool) {}

    #[intrinsic(|tracer, target| access(tracer, Access::Load, &target, &[]))]
    fn load_relaxed(&self) -> T {
        device_only("Atomic")
    }

    #[intrinsic(|tracer, target, value| access(tracer, Access::Store, &target, &[value]))]
    fn store_relaxed(&self, _: T) {}

    #[intrinsic(|tracer, target, current, new| access(tracer, Access::CompareExchange, &target, &[current, new]))]
    fn exchange_relaxed(&self, _: T, _: T) -> T {
        device_only("Atomic")
    }
}

#[library]
#[intrinsic(|tracer, value| tracer.give(|tracer| tracer.unary(heddle_ir::Unary::Neg, value.one())))]
fn wrapping_neg<T>(_: T) -> T {
    device_only("Atomic")
}

#[library]
#[intrinsic(|tracer, a, b| tracer.give(|tracer| {
    let unsigned = tracer.ty(a.one()).unsigned();
    let [a, b] = [a, b].map(|val| tracer.bitcast(val.one(), unsigned));
    tracer.compare(heddle_ir::Compare::Eq, a, b)
}))]
fn same_bits<T>(_: T, _: T) -> bool {
    device_only("Atomic")
}
