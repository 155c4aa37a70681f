//! Scalar types and their constants.

use half::{bf16, f16};

use crate::named::named_enum;

named_enum! {
    /// The type of a value. `usize` is the target's [index type](crate::Target::index_type).
    pub enum Type {
        /// In memory, one byte. It never lives in a buffer, where it could hold other bits.
        Bool = "bool",
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
        U8 = "u8",
        U16 = "u16",
        U32 = "u32",
        U64 = "u64",
        /// For storage: it is moved, bit-cast, and cast to and from `f32`, but never computed on.
        F16 = "f16",
        /// For storage, like [`Type::F16`].
        BF16 = "bf16",
        F32 = "f32",
        F64 = "f64",
    }
}

impl Type {
    /// Size in memory, in bytes.
    pub const fn size(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// How many bits tell its values apart.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            _ => self.size() * 8,
        }
    }

    /// All of its bits, set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub const fn is_int(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// `f32` or `f64`: a float that can be computed on.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// `f16` or `bf16`.
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The signed integer of the same size.
    pub const fn signed(self) -> Self {
        match self.size() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The least and greatest value of an integer type or `bool`.
    pub const fn range(self) -> (i128, i128) {
        let mask = self.mask() as i128;
        if self.is_signed() { (-(mask / 2) - 1, mask / 2) } else { (0, mask) }
    }
}

/// A scalar known now. Constants are equal when their bits are, so NaN equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const {
    ty: Type,
    bits: u64,
}

impl Const {
    /// Keeps the low bits that `ty` has room for.
    #[inline]
    pub const fn from_bits(ty: Type, bits: u64) -> Self {
        Self { ty, bits: bits & ty.mask() }
    }

    pub const fn zero(ty: Type) -> Self {
        Self { ty, bits: 0 }
    }

    /// An integer or `bool`, wrapped to `ty`.
    #[inline]
    pub const fn int(ty: Type, value: i128) -> Self {
        Self::from_bits(ty, value as u64)
    }

    /// The nearest value of a float type.
    #[inline]
    pub fn float(ty: Type, value: f64) -> Self {
        let bits = match ty {
            Type::F16 => f16::from_f64(value).to_bits().into(),
            Type::BF16 => bf16::from_f64(value).to_bits().into(),
            Type::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        Self { ty, bits }
    }

    #[inline]
    pub const fn ty(self) -> Type {
        self.ty
    }

    /// The bits, zero-extended.
    #[inline]
    pub const fn bits(self) -> u64 {
        self.bits
    }

    pub const fn is_true(self) -> bool {
        self.bits != 0
    }

    /// The value of an integer or `bool`.
    #[inline]
    pub const fn to_int(self) -> i128 {
        let spare = 64 - self.ty.bits();
        if self.ty.is_signed() {
            ((self.bits << spare) as i64 >> spare) as i128
        } else {
            self.bits as i128
        }
    }

    /// The value of a float.
    #[inline]
    pub fn to_float(self) -> f64 {
        match self.ty {
            Type::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Type::BF16 => bf16::from_bits(self.bits as u16).to_f64(),
            Type::F32 => f32::from_bits(self.bits as u32).into(),
            _ => f64::from_bits(self.bits),
        }
    }
}

macro_rules! const_from {
    ($($rust:ty => $ty:ident $(by $bits:ident)?),*) => {$(
        impl From<$rust> for Const {
            #[inline]
            fn from(value: $rust) -> Self {
                Self::from_bits(Type::$ty, value$(.$bits())? as u64)
            }
        }
    )*};
}

const_from!(
    bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32,
    u64 => U64, f16 => F16 by to_bits, bf16 => BF16 by to_bits, f32 => F32 by to_bits,
    f64 => F64 by to_bits
);
