//! A call's arrays as Heddle's views, while its work runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use heddle::__private::Guest;
use heddle::{ErrorKind, Stream, TensorView, TensorViewMut, View, ViewMut};

use crate::argument::Tuple;
use crate::call::Operand;
use crate::data_type::{DataType, Element};
use crate::error::Outcome;

/// What a call does on its device.
pub type Work<'a> = &'a mut (dyn FnMut(&Visit) -> Outcome + Send);

pub struct Visit<'a> {
    guest: &'a Guest,
    operands: &'a [Option<Operand>],
}

impl Visit<'_> {
    /// A panic of the work is kept for the caller to resume, once the arrays are safe.
    ///
    /// # Safety
    /// The guest has entered. The arrays are on its device, and the caller keeps them until the work
    /// has ended.
    pub(crate) unsafe fn run(
        guest: &Guest,
        operands: &[Option<Operand>],
        work: Work,
    ) -> thread::Result<Outcome> {
        catch_unwind(AssertUnwindSafe(|| work(&Visit { guest, operands })))
    }

    pub fn stream(&self) -> &Stream {
        self.guest.stream()
    }

    pub fn lend<'a, L: Lent<'a>>(&'a self, index: usize) -> Outcome<L> {
        L::lend(self, index)
    }

    fn operand(&self, index: usize) -> Outcome<&Operand> {
        self.operands[index].as_ref().ok_or_else(|| misuse("an absent array was asked for"))
    }
}

fn misuse(text: &str) -> crate::error::Failure {
    heddle::Error::new(ErrorKind::Internal, text).into()
}

impl Operand {
    /// Checks its type, and gives the address and length of its span.
    fn items(&self, dtype: DataType, size: usize, writes: bool) -> Outcome<(u64, usize)> {
        self.choose(&[dtype])?;
        if !self.span.start.is_multiple_of(size as u64) {
            let problem = format_args!("does not start at a multiple of {size} bytes");
            return Err(self.argument.value_error(problem).into());
        } else if writes != self.writes || self.is_taken.replace(writes) {
            return Err(misuse("an array was asked for in two ways"));
        }
        Ok((self.span.start, (self.span.end - self.span.start) as usize / size))
    }

    fn require_contiguous(&self) -> Outcome {
        match self.array.is_contiguous() {
            true => Ok(()),
            false => Err(self.argument.value_error("must be contiguous, in C's order").into()),
        }
    }

    fn layout<const N: usize>(&self) -> Outcome<([usize; N], [usize; N])> {
        let Ok(shape) = <[usize; N]>::try_from(&self.array.shape[..]) else {
            let shape = Tuple(&self.array.shape);
            let problem = format_args!("has the shape {shape}, but must have a rank of {N}");
            return Err(self.argument.value_error(problem).into());
        };
        // Libraries give any stride to an axis of one item. A dense one's keeps a tensor regular for
        // tile copies, and spares kernels a variant.
        let (mut strides, mut dense) = ([0; N], 1usize);
        for axis in (0..N).rev() {
            let is_free = shape[axis] == 1 || self.span.is_empty();
            strides[axis] = if is_free { dense } else { self.array.strides[axis] as usize };
            dense = dense.max(strides[axis].saturating_mul(shape[axis]));
        }
        Ok((shape, strides))
    }
}

/// A view that an array can be lent as.
pub trait Lent<'a>: Sized {
    fn lend(visit: &'a Visit, index: usize) -> Outcome<Self>;
}

impl<'a, L: Lent<'a>> Lent<'a> for Option<L> {
    fn lend(visit: &'a Visit, index: usize) -> Outcome<Self> {
        visit.operands[index].as_ref().map(|_| L::lend(visit, index)).transpose()
    }
}

macro_rules! lent {
    ($($view:ident, $tensor:ident, $make:ident, $writes:literal;)*) => {$(
        fn $make<'a, T: Element>(visit: &'a Visit, operand: &Operand) -> Outcome<$view<'a, T>> {
            let (address, len) = operand.items(T::TYPE, size_of::<T>(), $writes)?;
            // SAFETY: the array's library vouches for its span, and the view ends with the visit.
            // One that is written is the only one of its array, and overlaps no other array.
            Ok(unsafe { visit.guest.$make(address, len) })
        }

        impl<'a, T: Element> Lent<'a> for $view<'a, T> {
            fn lend(visit: &'a Visit, index: usize) -> Outcome<Self> {
                let operand = visit.operand(index)?;
                let items = $make(visit, operand)?;
                operand.require_contiguous().map(|()| items)
            }
        }

        impl<'a, T: Element, const N: usize> Lent<'a> for $tensor<'a, T, N> {
            fn lend(visit: &'a Visit, index: usize) -> Outcome<Self> {
                let operand = visit.operand(index)?;
                let (items, (shape, strides)) = ($make(visit, operand)?, operand.layout()?);
                Ok(Self::strided(items, shape, strides)?)
            }
        }
    )*};
}

lent! {
    View, TensorView, view, false;
    ViewMut, TensorViewMut, view_mut, true;
}
