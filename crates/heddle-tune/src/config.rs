//! Values of parameters, and configurations of them.

use crate::sort::sort;

use std::fmt;
use std::hash::{Hash, Hasher};

/// The value of one parameter. Values of different kinds are never equal.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// A whole number.
    Int(i64),
    /// Any other number. Two are equal if their bits are.
    Float(f64),
    /// A switch.
    Bool(bool),
    /// One of some choices that have no order.
    Text(String),
}

impl Value {
    /// It, if it is a whole number.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = *self { Some(number) } else { None }
    }

    /// It, if it is any number.
    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = *self {
            Some(number)
        } else {
            self.as_int().map(|it| it as f64)
        }
    }

    /// It, if it is a switch.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(is_on) = *self { Some(is_on) } else { None }
    }

    /// It, if it is text.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn identity(&self) -> (u8, u64, &str) {
        match self {
            Self::Int(number) => (0, *number as u64, ""),
            Self::Float(number) => (1, number.to_bits(), ""),
            Self::Bool(is_on) => (2, u64::from(*is_on), ""),
            Self::Text(text) => (3, 0, text),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Float(number) => fmt::Debug::fmt(number, f),
            Self::Bool(is_on) => is_on.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

macro_rules! values {
    ($($kind:ident: $($ty:ty),*;)*) => {$($(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Self::$kind(value.into())
            }
        }
    )*)*};
}

values! {
    Int: i32, u32, i64;
    Float: f64;
    Bool: bool;
    Text: &str, String;
}

/// A value for each parameter. Two are equal if they have the same ones, in any order.
#[derive(Clone, Debug, Default)]
pub struct Config(Vec<(String, Value)>);

impl Config {
    /// The value of a parameter.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Value> {
        // A constraint may look up billions of names, and comparing two whole is a call. Those that
        // are alike, such as `block_x` and `block_y`, tend to differ at the end.
        let ends_alike = |own: &str| own.as_bytes().last() == name.as_bytes().last();
        self.iter().find(|(own, _)| ends_alike(own) && *own == name).map(|(_, value)| value)
    }

    /// The value of a parameter that is a whole number.
    #[inline]
    pub fn int(&self, name: &str) -> Option<i64> {
        self.get(name)?.as_int()
    }

    /// The names and values, in the order that they were given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Gives a parameter another value, or adds it.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        match self.0.iter_mut().find(|(own, _)| own == name) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((name.into(), value.into())),
        }
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    fn sorted(&self) -> Vec<(&str, &Value)> {
        let mut pairs: Vec<_> = self.iter().collect();
        sort(&mut pairs, |a, b| a.0.cmp(b.0));
        pairs
    }
}

impl<N: AsRef<str>, V: Into<Value>> FromIterator<(N, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut config = Self::default();
        pairs.into_iter().for_each(|(name, value)| config.set(name.as_ref(), value));
        config
    }
}

impl PartialEq for Config {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.iter().all(|(name, it)| other.get(name) == Some(it))
    }
}

impl Eq for Config {}

impl Hash for Config {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.sorted().hash(state);
    }
}

/// Such as `bm=128, wide=true`.
impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.pad(&pairs.join(", "))
    }
}
