//! The types of arrays' items.

use std::fmt;

use heddle::{F8E4M3, F8E5M2, Pod, bf16, f16};

/// DLPack's `DLDataType`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

const INT: u8 = 0;
const UINT: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const BOOL: u8 = 6;
const FLOAT8_E4M3FN: u8 = 10;
const FLOAT8_E5M2: u8 = 12;

/// With the names that NumPy, PyTorch and JAX share.
const NAMED: [(&str, DataType); 17] = [
    ("bool", DataType::BOOL),
    ("int8", i8::TYPE),
    ("int16", i16::TYPE),
    ("int32", i32::TYPE),
    ("int64", i64::TYPE),
    ("uint8", u8::TYPE),
    ("uint16", u16::TYPE),
    ("uint32", u32::TYPE),
    ("uint64", u64::TYPE),
    ("float8_e4m3fn", F8E4M3::TYPE),
    ("float8_e5m2", F8E5M2::TYPE),
    ("float16", f16::TYPE),
    ("bfloat16", bf16::TYPE),
    ("float32", f32::TYPE),
    ("float64", f64::TYPE),
    ("complex64", DataType::new(COMPLEX, 8)),
    ("complex128", DataType::new(COMPLEX, 16)),
];

impl DataType {
    pub const BOOL: Self = Self::new(BOOL, 1);

    const fn new(code: u8, bytes: usize) -> Self {
        Self { code, bits: 8 * bytes as u8, lanes: 1 }
    }

    pub fn named(name: &str) -> Option<Self> {
        NAMED.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    /// From a `typestr` of NumPy's, such as `<f4`, if that is in this machine's byte order.
    pub fn from_typestr(text: &str) -> Option<Self> {
        let own_order = if cfg!(target_endian = "little") { '<' } else { '>' };
        let (kind, bytes) = text.strip_prefix([own_order, '|', '='])?.split_at_checked(1)?;
        let codes = [("i", INT), ("u", UINT), ("f", FLOAT), ("c", COMPLEX), ("b", BOOL)];
        let code = codes.iter().find(|known| known.0 == kind)?.1;
        let bytes = bytes.parse().ok().filter(|bytes| (1..=16).contains(bytes))?;
        Some(Self::new(code, bytes))
    }

    /// `None` for items that are no whole number of bytes.
    pub fn bytes(self) -> Option<usize> {
        let bits = usize::from(self.bits) * usize::from(self.lanes);
        (bits > 0 && self.bits.is_multiple_of(8)).then_some(bits / 8)
    }

    pub fn is_complex(self) -> bool {
        self.code == COMPLEX
    }

    /// The unsigned integer of its size.
    pub fn as_bits(self) -> Self {
        if self.lanes == 1 { Self { code: UINT, ..self } } else { self }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { code, bits, lanes } = self;
        match NAMED.iter().find(|known| known.1 == *self) {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "DLPack's type {code} of {lanes} x {bits} bits"),
        }
    }
}

/// A type that the items of an array can have.
#[diagnostic::on_unimplemented(
    message = "a Python array cannot hold `{Self}`",
    note = "take an array of numbers in a host function, and `reinterpret` it"
)]
pub trait Element: Pod {
    const TYPE: DataType;
}

macro_rules! elements {
    ($($code:ident: $($number:ty),*;)*) => {$($(
        impl Element for $number {
            const TYPE: DataType = DataType::new($code, size_of::<Self>());
        }
    )*)*};
}

elements! {
    INT: i8, i16, i32, i64, isize;
    UINT: u8, u16, u32, u64, usize;
    FLOAT: f16, f32, f64;
    BFLOAT: bf16;
    FLOAT8_E4M3FN: F8E4M3;
    FLOAT8_E5M2: F8E5M2;
}
