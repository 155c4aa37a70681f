//! Tells a function's arrays from its scalars, by how their types are written.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, FnArg, GenericArgument, Ident, Pat, PathArguments, Result, Type};

pub struct Parameter {
    pub name: Ident,
    pub ty: Type,
    pub is_optional: bool,
    pub array: Option<Array>,
}

pub struct Array {
    /// The type that it is lent as.
    pub view: TokenStream,
    pub item: Type,
    pub writes: bool,
    /// Whether the function takes a reference to the view.
    pub is_borrowed: bool,
}

impl Parameter {
    pub fn new(input: &FnArg) -> Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a method cannot be exported"));
        };
        let Pat::Ident(binding) = &*input.pat else {
            return Err(Error::new_spanned(&input.pat, "Python needs a name for this parameter"));
        };
        if binding.ident == "stream" {
            let text = "the Python function has a `stream` of its own: give this another name";
            return Err(Error::new_spanned(&binding.ident, text));
        }
        let inner = item_of(&input.ty, "Option");
        let array = Array::of(inner.unwrap_or(&input.ty));
        let is_comptime = input.attrs.iter().any(|attr| attr.path().is_ident("comptime"));
        if is_comptime && array.is_some() {
            let text = "Python can give a `#[comptime]` parameter only by value";
            return Err(Error::new_spanned(&input.ty, text));
        }
        let (name, ty) = (binding.ident.clone(), (*input.ty).clone());
        Ok(Self { name, ty, is_optional: inner.is_some(), array })
    }
}

impl Array {
    fn of(ty: &Type) -> Option<Self> {
        let (target, is_borrowed, is_mutable) = match bare(ty) {
            Type::Reference(it) => (bare(&it.elem), true, it.mutability.is_some()),
            ty => (ty, false, false),
        };
        let (item, rank, is_mutable) = match target {
            Type::Slice(slice) => (&*slice.elem, None, is_mutable),
            _ => {
                let (name, mut arguments) = generic(target)?;
                let GenericArgument::Type(item) = arguments.next()? else { return None };
                let rank = arguments.next().map(|rank| quote!(#rank));
                match &*name.to_string() {
                    "Matrix" => (item, Some(quote!(2)), is_mutable),
                    "Tensor" => (item, rank, is_mutable),
                    "View" | "TensorView" => (item, rank, false),
                    "ViewMut" | "TensorViewMut" => (item, rank, true),
                    _ => return None,
                }
            }
        };
        let atomic = item_of(item, "Atomic");
        let (item, writes) = (atomic.unwrap_or(item).clone(), is_mutable || atomic.is_some());
        let view = match (rank, writes) {
            (None, false) => quote!(View<'_, #item>),
            (None, true) => quote!(ViewMut<'_, #item>),
            (Some(rank), false) => quote!(TensorView<'_, #item, #rank>),
            (Some(rank), true) => quote!(TensorViewMut<'_, #item, #rank>),
        };
        Some(Self {
            view: quote!(::heddle_python::__private::heddle::#view),
            item,
            writes,
            is_borrowed,
        })
    }

    pub fn holds(&self, name: &Ident) -> bool {
        matches!(bare(&self.item), Type::Path(item) if item.path.is_ident(name))
    }
}

/// Without the brackets that a user or a macro has put round it.
fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(inner) => bare(&inner.elem),
        Type::Paren(inner) => bare(&inner.elem),
        _ => ty,
    }
}

/// The name of a generic type, and its arguments other than lifetimes.
fn generic(ty: &Type) -> Option<(&Ident, impl Iterator<Item = &GenericArgument>)> {
    let Type::Path(ty) = bare(ty) else { return None };
    let segment = ty.path.segments.last()?;
    let PathArguments::AngleBracketed(list) = &segment.arguments else { return None };
    let arguments = list.args.iter().filter(|it| !matches!(it, GenericArgument::Lifetime(_)));
    Some((&segment.ident, arguments))
}

/// `T`, for a type written `name<T>`.
fn item_of<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    match generic(ty).filter(|(own, _)| *own == name)?.1.next()? {
        GenericArgument::Type(item) => Some(item),
        _ => None,
    }
}
