//! The bytes of arguments: how they are made, and how outputs are compared.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use heddle::tuning::compare::{self, Difference, Type};
use serde::{Deserialize, Serialize};

use super::expression::Item;

/// An argument, for one configuration.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Data {
    pub name: String,
    pub element: Element,
    pub passing: Passing,
    pub bytes: usize,
    pub fill: Fill,
    /// How it is compared, if it is an output.
    pub check: Option<Tolerance>,
    pub expected: Option<Fill>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Passing {
    Value,
    Pointer,
    /// Copied to the `__constant__` or `__device__` variable of its name.
    Symbol,
    /// As a pointer, and to the variable if there is one.
    Both,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Fill {
    /// What no kernel is likely to write.
    Poison,
    /// The bytes of an element.
    Repeat(Vec<u8>),
    Random {
        low: f64,
        high: f64,
        seed: u64,
    },
    File(PathBuf),
}

/// How far an output may be from the reference.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tolerance {
    /// By the rule of `#[tune]`.
    Scaled(f64),
    Relative(f64),
    Absolute(f64),
    /// For the sum of all the differences.
    Total(f64),
}

macro_rules! elements {
    (whole: $($whole:ident $int:ident),*; floats: $($float:ident $real:ident $from:expr),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Element { $($whole,)* $($float),* }

        impl Element {
            pub const ALL: [(&str, Self); 12] =
                [$((stringify!($int), Self::$whole),)* $((stringify!($real), Self::$float)),*];

            pub fn size(self) -> usize {
                match self {
                    $(Self::$whole => size_of::<$int>(),)*
                    $(Self::$float => size_of::<$real>(),)*
                }
            }

            pub fn ty(self) -> Type {
                match self {
                    $(Self::$whole => Type::$whole,)*
                    $(Self::$float => Type::$float,)*
                }
            }

            /// Whether a number is within its range.
            pub fn holds(self, number: f64) -> bool {
                match self {
                    $(Self::$whole => ($int::MIN as f64..=$int::MAX as f64).contains(&number),)*
                    $(Self::$float => number.abs() <= f64::from($real::MAX),)*
                }
            }

            pub fn encode(self, item: &Item) -> Result<Vec<u8>> {
                Ok(match self {
                    $(Self::$whole => {
                        let number = $int::try_from(i128::from(item.whole()?)).ok();
                        number.context(concat!("it does not fit ", stringify!($int)))?.to_ne_bytes().into()
                    })*
                    $(Self::$float => $from(item.float()?).to_ne_bytes().into(),)*
                })
            }

            fn write(self, number: f64, to: &mut [u8]) {
                match self {
                    $(Self::$whole => to.copy_from_slice(&(number.floor() as $int).to_ne_bytes()),)*
                    $(Self::$float => to.copy_from_slice(&$from(number).to_ne_bytes()),)*
                }
            }
        }
    };
}

elements! {
    whole: I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64;
    floats: F16 f16 f16::from_f64, BF16 bf16 bf16::from_f64, F32 f32 narrow, F64 f64 f64::from
}

fn narrow(number: f64) -> f32 {
    number as f32
}

impl Element {
    pub fn usual_tolerance(self) -> f64 {
        compare::usual_tolerance(self.ty())
    }

    /// All ones are too likely a value for an integer.
    fn poison(self) -> u8 {
        if self.ty().is_int() { 0xA5 } else { compare::POISON }
    }
}

impl Data {
    pub fn make(&self, fill: &Fill) -> Result<Vec<u8>> {
        let (element, mut bytes) = (self.element, Vec::new());
        let room = bytes.try_reserve_exact(self.bytes);
        room.with_context(|| format!("no room for the {} bytes of `{}`", self.bytes, self.name))?;
        match *fill {
            Fill::Poison => bytes.resize(self.bytes, element.poison()),
            Fill::Repeat(ref one) => bytes = one.repeat(self.bytes / one.len()),
            Fill::Random { low, high, seed } => {
                let mut random = fastrand::Rng::with_seed(seed);
                bytes.resize(self.bytes, 0);
                for to in bytes.chunks_exact_mut(element.size()) {
                    element.write(low + (high - low) * random.f64(), to);
                }
            }
            Fill::File(ref path) => {
                bytes =
                    fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                ensure!(bytes.len() == self.bytes, "{} has changed its size", path.display());
            }
        }
        Ok(bytes)
    }

    /// Refuses as a reference an output that was left poisoned, or that is nothing but NaNs.
    pub fn check_reference(&self, output: &[u8]) -> Result<()> {
        let (Self { name, element, .. }, size) = (self, self.element.size());
        // A short integer may well have the poison's value.
        if self.fill == Fill::Poison && (size >= 4 || !element.ty().is_int()) {
            let poison = vec![element.poison(); size];
            if let Some(at) = output.chunks_exact(size).position(|bytes| bytes == poison) {
                bail!(
                    "{name}[{at}] is not written, or is read first; if that is meant, give `{name}` a `value`"
                );
            }
        }
        let has_number = compare::numbers(element.ty(), output).any(|it| !it.is_nan());
        ensure!(has_number || output.is_empty(), "all of `{name}` is NaN");
        Ok(())
    }

    pub fn compare(&self, found: &[u8], expected: &[u8]) -> Result<()> {
        let Some(tolerance) = self.check.filter(|_| found != expected) else { return Ok(()) };
        let (ty, mut total) = (self.element.ty(), 0.0);
        let first_that_fails = |passes: &mut dyn FnMut(&Difference) -> bool| {
            compare::differences(ty, found, expected).find(|it| it.error != 0.0 && !passes(it))
        };
        let stray = match tolerance {
            Tolerance::Scaled(most) => compare::first_stray(ty, found, expected, most),
            Tolerance::Relative(most) => {
                first_that_fails(&mut |it| it.error <= most * it.expected.abs())
            }
            Tolerance::Absolute(most) => first_that_fails(&mut |it| it.error <= most),
            Tolerance::Total(most) => first_that_fails(&mut |it| {
                total += it.error;
                total <= most
            }),
        };
        let Some(Difference { at, found, expected, .. }) = stray else { return Ok(()) };
        bail!("{}[{at}] is {found}, not {expected}", self.name)
    }
}
