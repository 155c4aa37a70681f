//! What `launch` takes for each type of parameter, and how it passes that on.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Data, DeriveInput, GenericArgument, PathArguments, Type, parse_quote};

use crate::data::derives;
use crate::names::{last, private};

/// For a struct that borrows buffers: `NameArgs`, which `launch` takes in its place.
pub fn argument_struct(input: &DeriveInput) -> Option<TokenStream> {
    let private = private();
    let Data::Struct(data) = &input.data else { return None };
    if input.generics.lifetimes().next().is_none()
        || !data.fields.iter().all(|field| is_launchable(&field.ty))
    {
        return None;
    }
    let (name, visibility) = (&input.ident, &input.vis);
    let form = format_ident!("{}Args", name.unraw());
    let summary =
        format!("What a launch takes for a [`{name}`]: the same fields, with buffers for slices.");
    let mut generics = input.generics.clone();
    let mut fields = data.fields.clone();
    let (list, mut passes) = (format_ident!("arguments", span = Span::mixed_site()), Vec::new());
    for (field, member) in fields.iter_mut().zip(data.fields.members()) {
        let ty = &field.ty;
        generics.make_where_clause().predicates.push(parse_quote!(#ty: #private::DeviceType));
        passes.push(pass(ty, &quote!(given.#member), &list));
        field.attrs.retain(|attr| attr.path().is_ident("doc"));
        field.ty = launch_type(ty);
    }
    let writes =
        fields.iter().any(|field| field.ty.to_token_stream().to_string().contains("mut dyn"));
    let copy = (derives(input, "Copy") && !writes).then(|| quote!(#[derive(Clone, Copy)]));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let own_bounds = &input.generics.where_clause;
    let declared = if matches!(fields, syn::Fields::Named(_)) {
        quote!(#own_bounds #fields)
    } else {
        quote!(#fields #own_bounds;)
    };
    Some(quote! {
        #[doc = #summary]
        #[allow(dead_code, missing_debug_implementations)]
        #copy
        #visibility struct #form #parameters #declared

        impl #parameters #private::BorrowsBuffers for #name #arguments #bounds {
            type Args = #form #arguments;

            fn pass<'launch>(given: Self::Args, #list: &mut #private::Arguments<'launch>) where Self: 'launch {
                #(#passes)*
            }
        }
    })
}

/// How a type that borrows is made of smaller ones.
pub enum Borrowing<'a> {
    Nothing,
    Reference(&'a syn::TypeReference),
    Tuple(Vec<&'a Type>),
    Array(&'a syn::TypeArray),
    Option(&'a Type),
    Struct,
    /// A `&` to one, which is no buffer.
    SharedStruct(&'a Type),
}

pub fn borrowing(ty: &Type) -> Borrowing<'_> {
    struct Search(bool);
    impl Visit<'_> for Search {
        fn visit_lifetime(&mut self, _: &syn::Lifetime) {
            self.0 = true;
        }
        fn visit_type_reference(&mut self, _: &syn::TypeReference) {
            self.0 = true;
        }
    }
    let mut search = Search(false);
    search.visit_type(ty);
    match ty {
        _ if !search.0 => Borrowing::Nothing,
        Type::Group(inner) => borrowing(&inner.elem),
        Type::Paren(inner) => borrowing(&inner.elem),
        Type::Reference(reference) => match (&*reference.elem, borrowing(&reference.elem)) {
            (named @ Type::Path(_), Borrowing::Struct) if reference.mutability.is_none() => {
                Borrowing::SharedStruct(named)
            }
            _ => Borrowing::Reference(reference),
        },
        Type::Tuple(tuple) => Borrowing::Tuple(tuple.elems.iter().collect()),
        Type::Array(array) => Borrowing::Array(array),
        _ => argument_of(ty, "Option").map_or(Borrowing::Struct, Borrowing::Option),
    }
}

/// Whether every reference in a field's type could be a buffer. Other structs are for use within
/// kernels, and get no launch form.
fn is_launchable(ty: &Type) -> bool {
    match borrowing(ty) {
        Borrowing::Nothing => true,
        Borrowing::Reference(reference) => match &*reference.elem {
            Type::Path(named) => ["Tensor", "Matrix"].iter().any(|name| last(&named.path) == name),
            target => matches!(target, Type::Slice(_)),
        },
        Borrowing::Tuple(parts) => parts.into_iter().all(is_launchable),
        Borrowing::Array(array) => is_launchable(&array.elem),
        Borrowing::Option(inner) => is_launchable(inner),
        Borrowing::Struct | Borrowing::SharedStruct(_) => false,
    }
}

/// What `launch` takes for a parameter of this type.
pub fn launch_type(ty: &Type) -> Type {
    let private = private();
    match borrowing(ty) {
        Borrowing::Nothing => ty.clone(),
        Borrowing::Reference(reference) => {
            let (lifetime, (target, writes)) = (&reference.lifetime, buffer_of(reference));
            if writes {
                parse_quote!(&#lifetime mut dyn ::heddle::ArgumentMut<#target>)
            } else {
                parse_quote!(&#lifetime dyn ::heddle::Argument<#target>)
            }
        }
        Borrowing::Tuple(parts) => {
            let parts = parts.into_iter().map(launch_type);
            parse_quote!((#(#parts,)*))
        }
        Borrowing::Array(array) => Type::Array(syn::TypeArray {
            elem: Box::new(launch_type(&array.elem)),
            ..array.clone()
        }),
        Borrowing::Option(inner) => {
            let inner = launch_type(inner);
            parse_quote!(::core::option::Option<#inner>)
        }
        Borrowing::Struct => parse_quote!(<#ty as #private::BorrowsBuffers>::Args),
        Borrowing::SharedStruct(named) => parse_quote!(&<#named as #private::BorrowsBuffers>::Args),
    }
}

/// Statements that add `value`, of the launch type of `ty`, to the argument list.
pub fn pass(ty: &Type, value: &TokenStream, list: &syn::Ident) -> TokenStream {
    let private = private();
    let item = format_ident!("item", span = Span::mixed_site());
    match borrowing(ty) {
        Borrowing::Nothing => {
            let value = quote_spanned!(ty.span()=> value::<#ty>(&#value));
            quote!(#list.#value;)
        }
        Borrowing::Reference(reference) if buffer_of(reference).1 => quote!(#list.write(#value);),
        Borrowing::Reference(_) => quote!(#list.read(#value);),
        Borrowing::Tuple(parts) => {
            let indices = (0..parts.len()).map(syn::Index::from);
            parts
                .into_iter()
                .zip(indices)
                .map(|(part, index)| pass(part, &quote!(#value.#index), list))
                .collect()
        }
        Borrowing::Array(array) => {
            let each = pass(&array.elem, &quote!(#item), list);
            quote!(for #item in #value { #each })
        }
        Borrowing::Option(inner) => {
            let present = pass(inner, &quote!(#item), list);
            quote!(match #value {
                ::core::option::Option::Some(#item) => { #list.comptime(&1u32); #present }
                ::core::option::Option::None => #list.comptime(&::core::option::Option::<#inner>::None),
            })
        }
        Borrowing::Struct => {
            quote!(<#ty as #private::BorrowsBuffers>::pass(#value, #list.by_ref());)
        }
        Borrowing::SharedStruct(named) => {
            pass(named, &quote_spanned!(ty.span()=> #private::copied(#value)), list)
        }
    }
}

/// The host's view of what a reference points to, and whether the kernel may write it.
/// Atomics are plain numbers on the host, and are written through `&`.
fn buffer_of(reference: &syn::TypeReference) -> (Type, bool) {
    struct Unwrap(bool);
    impl VisitMut for Unwrap {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if let Some(number) = argument_of(ty, "Atomic") {
                (self.0, *ty) = (true, number.clone());
            }
            visit_mut::visit_type_mut(self, ty);
        }
    }
    let (mut target, mut unwrap) =
        ((*reference.elem).clone(), Unwrap(reference.mutability.is_some()));
    unwrap.visit_type_mut(&mut target);
    (target, unwrap.0)
}

/// `T`, for a type written `name<T>`.
fn argument_of<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let Type::Path(ty) = ty else { return None };
    let segment = ty.path.segments.last().filter(|segment| segment.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &segment.arguments else { return None };
    let GenericArgument::Type(argument) = arguments.args.first()? else { return None };
    Some(argument)
}
