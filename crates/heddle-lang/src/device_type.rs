//! The types that kernels can hold, and how their values pass between host and tracer.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic;

use half::{bf16, f16};
use heddle_ir::Type;

use crate::shape::{About, Field, Role, Shape};

/// A type that kernels can hold. `#[device]` on a struct or enum implements it, and nothing else may.
#[diagnostic::on_unimplemented(
    message = "kernels cannot hold a `{Self}`",
    label = "not a device type",
    note = "put `#[device]` on your own struct or enum, and bound a type parameter by `DeviceType`",
    note = "kernels have no heap, `dyn`, text or 128-bit integers"
)]
pub trait DeviceType {
    /// How many words stand for it in a variant of an enum that is not the one at hand.
    #[doc(hidden)]
    const WORDS: usize;

    /// `index` is what `usize` is on the device.
    #[doc(hidden)]
    fn shape(index: Type) -> Shape;

    /// Gives each scalar's bits, zero-extended. A slice starts with its length.
    #[doc(hidden)]
    fn write(&self, words: &mut dyn Words);

    /// The inverse of `write`, for a type with no references.
    #[doc(hidden)]
    fn read(_words: &mut dyn Iterator<Item = u64>) -> Option<Self>
    where
        Self: Sized,
    {
        None
    }
}

pub trait Words {
    fn push(&mut self, word: u64);

    fn pad(&mut self, count: usize) {
        (0..count).for_each(|_| self.push(0));
    }
}

impl Words for Vec<u64> {
    fn push(&mut self, word: u64) {
        self.push(word);
    }
}

pub fn skip(words: &mut dyn Iterator<Item = u64>, count: usize) {
    words.take(count).for_each(drop);
}

macro_rules! scalars {
    ($($rust:ty: |$index:pat_param| $ty:expr, $to_bits:expr, $from_bits:expr;)*) => {$(
        impl DeviceType for $rust {
            const WORDS: usize = 1;

            fn shape($index: Type) -> Shape {
                Shape::scalar($ty)
            }

            #[inline]
            fn write(&self, words: &mut dyn Words) {
                words.push($to_bits(*self) as u64);
            }

            fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
                words.next().map($from_bits)
            }
        }
    )*};
}

scalars! {
    bool: |_| Type::Bool, u8::from, |bits| bits != 0;
    u8: |_| Type::U8, u8::from, |bits| bits as u8;
    u16: |_| Type::U16, u16::from, |bits| bits as u16;
    u32: |_| Type::U32, u32::from, |bits| bits as u32;
    u64: |_| Type::U64, u64::from, |bits| bits;
    usize: |index| index, usize::from, |bits| bits as usize;
    i8: |_| Type::I8, i8::cast_unsigned, |bits| bits as i8;
    i16: |_| Type::I16, i16::cast_unsigned, |bits| bits as i16;
    i32: |_| Type::I32, i32::cast_unsigned, |bits| bits as i32;
    i64: |_| Type::I64, i64::cast_unsigned, |bits| bits as i64;
    isize: |index| index.signed(), isize::cast_unsigned, |bits| bits as isize;
    f16: |_| Type::F16, f16::to_bits, |bits| f16::from_bits(bits as u16);
    bf16: |_| Type::BF16, bf16::to_bits, |bits| bf16::from_bits(bits as u16);
    f32: |_| Type::F32, f32::to_bits, |bits| f32::from_bits(bits as u32);
    f64: |_| Type::F64, f64::to_bits, f64::from_bits;
}

macro_rules! tuples {
    ($(($($name:ident $number:tt)*))*) => {$(
        #[allow(unused_variables)]
        impl<$($name: DeviceType),*> DeviceType for ($($name,)*) {
            const WORDS: usize = 0 $(+ $name::WORDS)*;

            fn shape(index: Type) -> Shape {
                Shape::tuple([$($name::shape(index)),*])
            }

            fn write(&self, words: &mut dyn Words) {
                $(self.$number.write(words);)*
            }

            fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
                Some(($($name::read(words)?,)*))
            }
        }
    )*};
}

tuples! {
    () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5) (A 0 B 1 C 2 D 3 E 4 F 5 G 6) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10) (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}

impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    const WORDS: usize = N * T::WORDS;

    fn shape(index: Type) -> Shape {
        T::shape(index).array(N)
    }

    fn write(&self, words: &mut dyn Words) {
        self.iter().for_each(|item| item.write(words));
    }

    fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        (0..N).map(|_| T::read(words)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}

impl<T: DeviceType> DeviceType for [T] {
    const WORDS: usize = 0;

    fn shape(index: Type) -> Shape {
        T::shape(index).slice()
    }

    fn write(&self, words: &mut dyn Words) {
        words.push(self.len() as u64);
        self.iter().for_each(|item| item.write(words));
    }
}

macro_rules! references {
    ($($reference:ty),*) => {$(
        impl<T: DeviceType + ?Sized> DeviceType for $reference {
            const WORDS: usize = 0;

            fn shape(index: Type) -> Shape {
                T::shape(index).reference(index)
            }

            fn write(&self, words: &mut dyn Words) {
                T::write(self, words);
            }
        }
    )*};
}

references!(&T, &mut T);

impl<T: ?Sized> DeviceType for PhantomData<T> {
    const WORDS: usize = 0;

    fn shape(index: Type) -> Shape {
        <()>::shape(index)
    }

    fn write(&self, _: &mut dyn Words) {}

    fn read(_: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        Some(Self)
    }
}

impl<T: DeviceType> DeviceType for Range<T> {
    const WORDS: usize = 2 * T::WORDS;

    fn shape(index: Type) -> Shape {
        let fields = ["start", "end"].map(|name| Field::new(name, T::shape(index)));
        Shape::record("Range", Role::Range { inclusive: false }, fields.into())
    }

    fn write(&self, words: &mut dyn Words) {
        self.start.write(words);
        self.end.write(words);
    }

    fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        Some(T::read(words)?..T::read(words)?)
    }
}

impl<T: DeviceType> DeviceType for Option<T> {
    const WORDS: usize = 1 + T::WORDS;

    fn shape(index: Type) -> Shape {
        T::shape(index).option()
    }

    fn write(&self, words: &mut dyn Words) {
        words.push(self.is_some().into());
        match self {
            Some(value) => value.write(words),
            None => words.pad(T::WORDS),
        }
    }

    fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        if words.next()? == 1 {
            return T::read(words).map(Some);
        }
        skip(words, T::WORDS);
        Some(None)
    }
}

impl<T: DeviceType, E: DeviceType> DeviceType for Result<T, E> {
    const WORDS: usize = 1 + T::WORDS + E::WORDS;

    fn shape(index: Type) -> Shape {
        Shape::choice(
            "Result",
            [("Ok", 0, Some(T::shape(index))), ("Err", 1, Some(E::shape(index)))],
        )
    }

    fn write(&self, words: &mut dyn Words) {
        words.push(self.is_err().into());
        match self {
            Ok(value) => value.write(words),
            Err(_) => words.pad(T::WORDS),
        }
        match self {
            Ok(_) => words.pad(E::WORDS),
            Err(error) => error.write(words),
        }
    }

    fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
        if words.next()? == 1 {
            skip(words, T::WORDS);
            return E::read(words).map(Err);
        }
        let value = T::read(words)?;
        skip(words, E::WORDS);
        Some(Ok(value))
    }
}

macro_rules! fieldless {
    ($($rust:ty: $($variant:ident),*;)*) => {$(
        impl DeviceType for $rust {
            const WORDS: usize = 1;

            fn shape(_: Type) -> Shape {
                Shape::choice("Ordering", [$((stringify!($variant), Self::$variant as i128, None)),*])
            }

            fn write(&self, words: &mut dyn Words) {
                words.push([$(Self::$variant),*].iter().take_while(|each| *each != self).count() as u64);
            }

            fn read(words: &mut dyn Iterator<Item = u64>) -> Option<Self> {
                [$(Self::$variant),*].get(words.next()? as usize).copied()
            }
        }
    )*};
}

fieldless! {
    std::cmp::Ordering: Less, Equal, Greater;
    atomic::Ordering: Relaxed, Release, Acquire, AcqRel, SeqCst;
}

macro_rules! errors {
    ($($module:ident::$name:ident),*) => {$(
        impl DeviceType for std::$module::$name {
            const WORDS: usize = 0;

            fn shape(_: Type) -> Shape {
                Shape::structure(About::plain(stringify!($name)), Vec::new())
            }

            fn write(&self, _: &mut dyn Words) {}
        }
    )*};
}

errors!(num::TryFromIntError, array::TryFromSliceError, convert::Infallible);
