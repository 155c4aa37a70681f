//! What can be told from a name alone. Where a guess is wrong, the shadow fails to compile.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, Path, Type};

const SCALARS: &[&str] = &[
    "bool", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f16", "bf16",
    "f32", "f64",
];

/// The std traits that have a mirror, which holds their markers.
const MIRRORED: &[&str] = &[
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Rem",
    "BitAnd",
    "BitOr",
    "BitXor",
    "Shl",
    "Shr",
    "AddAssign",
    "SubAssign",
    "MulAssign",
    "DivAssign",
    "RemAssign",
    "BitAndAssign",
    "BitOrAssign",
    "BitXorAssign",
    "ShlAssign",
    "ShrAssign",
    "Neg",
    "Not",
    "Index",
    "IndexMut",
    "PartialEq",
    "PartialOrd",
    "From",
    "Into",
    "TryFrom",
    "TryInto",
    "Default",
    "Clone",
    "Ord",
];

/// The std functions that kernels may call.
const STD_FUNCTIONS: &[&str] =
    &["swap", "replace", "take", "min", "max", "from_fn", "zip", "drop", "fence", "spin_loop"];

/// The safe functions in Heddle's prelude, whose names users may well give to their own.
const PRELUDE_FUNCTIONS: &[&str] = &["shared", "local", "erf", "erfc", "rsqrt"];

/// Where generated code finds its support.
pub fn private() -> TokenStream {
    quote!(::heddle::__private)
}

pub fn marker_of(method: &Ident) -> Ident {
    format_ident!("__heddle_{}", method.unraw(), span = method.span())
}

pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

pub fn is_all_capitals(name: &Ident) -> bool {
    !name.unraw().to_string().contains(char::is_lowercase)
}

pub fn is_scalar(name: &Ident) -> bool {
    SCALARS.iter().any(|scalar| name == scalar)
}

pub fn is_scalar_type(ty: &Type) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.get_ident().is_some_and(is_scalar))
}

pub fn is_std_function(name: &Ident) -> bool {
    STD_FUNCTIONS.iter().any(|function| name == function)
}

pub fn is_prelude_function(path: &Path) -> bool {
    path.segments.len() == 1 && PRELUDE_FUNCTIONS.iter().any(|function| last(path) == function)
}

/// The path to the mirror of a std trait.
pub fn mirror_of(name: &syn::PathSegment) -> Option<Path> {
    let private = private();
    MIRRORED
        .iter()
        .any(|mirrored| name.ident == mirrored)
        .then(|| syn::parse_quote!(#private::mirror::#name))
}

pub fn last(path: &Path) -> &Ident {
    &path.segments[path.segments.len() - 1].ident
}
