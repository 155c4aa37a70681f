//! Heddle's attribute macros. Internal: use the `heddle` crate.
//!
//! A macro leaves the user's function as it is, and adds a *marker* beside it: a function with
//! the same signature that is never called. The marker's return type leads to two things:
//!
//! - the function's syntax tree, as static data, which `heddle-lang` walks to build IR;
//! - *facts*: what only rustc knows about that tree, such as a literal's type or which method a
//!   call means. They come from the *shadow*, an unreachable copy of the body in which each such
//!   expression passes through a zero-sized *slot*, whose type rustc then infers.
//!
//! The shadow is the user's code in the user's types, so inference, traits and generics are
//! rustc's own, and cannot come out otherwise than on the host.

mod arguments;
mod body;
mod data;
mod groups;
mod items;
mod kernel;
mod marker;
mod names;
mod tune;

use proc_macro::TokenStream;
use syn::{Item, parse_macro_input};

use crate::marker::Origin;

// `heddle` runs these pages' examples.
#[doc = include_str!("kernel.md")]
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    match groups::make_explicit(parse_macro_input!(item)) {
        Item::Fn(function) => kernel::expand(options.into(), function),
        other => {
            syn::Error::new_spanned(other, "`#[kernel]` goes on a function").into_compile_error()
        }
    }
    .into()
}

#[doc = include_str!("tune.md")]
#[proc_macro_attribute]
pub fn tune(parameters: TokenStream, item: TokenStream) -> TokenStream {
    match groups::make_explicit(parse_macro_input!(item)) {
        Item::Fn(function) => tune::defer(parameters.into(), function),
        other => syn::Error::new_spanned(other, "`#[tune]` goes on a kernel").into_compile_error(),
    }
    .into()
}

#[doc = include_str!("device.md")]
#[proc_macro_attribute]
pub fn device(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    items::expand(Origin::User, groups::make_explicit(parse_macro_input!(item))).into()
}

/// `#[device]` for Heddle's own library: faults take the caller's line, and a function may be
/// `#[intrinsic(|tracer, arguments..| ..)]`.
///
/// `#[library(mirror)]` keeps only the markers, for what std implements on the host.
/// `#[library(Name)]` on an `impl` of a std type puts them in a new trait of that name.
#[proc_macro_attribute]
pub fn library(options: TokenStream, item: TokenStream) -> TokenStream {
    match (
        parse_macro_input!(options as Option<syn::Ident>),
        groups::make_explicit(parse_macro_input!(item)),
    ) {
        (None, item) => items::expand(Origin::Library, item),
        (Some(name), Item::Impl(block)) if name != "mirror" => items::extension(&name, block),
        (Some(_), item) => items::expand(Origin::Mirror, item),
    }
    .into()
}
