//! Gives functions, `impl` blocks and traits their markers.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    Error, Ident, ImplItem, Item, ItemFn, ItemImpl, ItemTrait, Path, TraitItem, Visibility,
    parse_quote,
};

use crate::marker::{Function, Origin};
use crate::names::{last, marker_of, mirror_of, private};

pub fn expand(origin: Origin, item: Item) -> TokenStream {
    let expanded = match item {
        Item::Fn(item) => return function(origin, item, TokenStream::new(), TokenStream::new()),
        Item::Impl(item) => return implementation(origin, item),
        Item::Trait(item) => return declaration(origin, item),
        Item::Struct(ref data) => crate::data::expand(data.clone().into()),
        Item::Enum(ref data) => crate::data::expand(data.clone().into()),
        _ => Err(Error::new_spanned(
            &item,
            "`#[device]` goes on a function, `impl`, trait, struct or enum",
        )),
    };
    let added = expanded.unwrap_or_else(Error::into_compile_error);
    quote!(#item #added)
}

/// A free function and its companion: an empty enum of the same name, which holds the marker.
/// Unlike a module it sees the items around it, and any `use` of the function imports it too.
pub fn function(
    origin: Origin,
    mut item: ItemFn,
    companion_attrs: TokenStream,
    members: TokenStream,
) -> TokenStream {
    if let Some(receiver) = item.sig.receiver() {
        let error = Error::new_spanned(
            receiver,
            "put `#[device]` on the whole `impl` or trait, not on one method",
        );
        let error = error.into_compile_error();
        return quote!(#item #error);
    }
    let private = private();
    let function = Function {
        origin,
        attrs: &mut item.attrs,
        signature: &mut item.sig,
        block: Some(&mut item.block),
    };
    let marker = function.into_marker(&item.vis, &format_ident!("__heddle"), TokenStream::new());
    let (name, visibility) = (&item.sig.ident, &item.vis);
    let original = (origin != Origin::Mirror).then_some(&item);
    let companion_attrs =
        if companion_attrs.is_empty() { quote!(#[doc(hidden)]) } else { companion_attrs };
    quote! {
        #original

        #companion_attrs
        #[allow(non_camel_case_types, dead_code, missing_debug_implementations, clippy::empty_enums)]
        #visibility enum #name {}

        #[diagnostic::do_not_recommend]
        impl #private::DeviceFunction for #name {
            type Companion = Self;
        }

        impl #name {
            #marker
            #members
        }
    }
}

fn implementation(origin: Origin, mut block: ItemImpl) -> TokenStream {
    let path = block.trait_.as_ref().map(|(_, path, _)| path.clone());
    if let Some(path) = &path {
        let refusal = match last(path).to_string().as_str() {
            "Drop" | "Deref" | "DerefMut" | "Iterator" | "IntoIterator" => {
                "kernels cannot use your own `impl` of this trait: give the type a method instead"
            }
            "Default" | "Clone" => {
                "this `impl` needs no `#[device]`: kernels get `default()` from the host, and clone by copying"
            }
            _ => "",
        };
        if origin == Origin::User && !refusal.is_empty() {
            let error = Error::new_spanned(path, refusal).into_compile_error();
            return quote!(#block #error);
        }
    }
    let markers = markers(origin, &mut block);
    if origin == Origin::Mirror {
        block.items.retain(|item| !matches!(item, ImplItem::Fn(_)));
    } else if let Some(mirror) = mirror(&block) {
        let (generics, _, bounds) = block.generics.split_for_impl();
        let ty = &block.self_ty;
        return quote!(#block #[doc(hidden)] impl #generics #mirror for #ty #bounds { #(#markers)* });
    }
    block.items.extend(markers.into_iter().map(ImplItem::Verbatim));
    if origin == Origin::User && path.is_some() {
        block.items.push(parse_quote!(
            const THIS_IMPL_NEEDS_THE_DEVICE_ATTRIBUTE: () = ();
        ));
    }
    block.into_token_stream()
}

/// The mirror that holds the markers of an `impl` of one of std's traits.
fn mirror(block: &ItemImpl) -> Option<TokenStream> {
    let name = block.trait_.as_ref()?.1.segments.last()?;
    // A user's own trait may well be called `Sum`, so its method must be std's too.
    let total = match &block.items[..] {
        [ImplItem::Fn(only)] if only.sig.receiver().is_none() && only.sig.inputs.len() == 1 => {
            Some(format!("{}::{}", name.ident, only.sig.ident))
        }
        _ => None,
    };
    let (private, arguments) = (private(), &name.arguments);
    match total.as_deref() {
        Some("Sum::sum") => Some(quote!(#private::mirror::Summed #arguments)),
        Some("Product::product") => Some(quote!(#private::mirror::Multiplied #arguments)),
        _ => mirror_of(name).map(Path::into_token_stream),
    }
}

/// The markers for std's methods on a type, in a trait of their own.
pub fn extension(name: &Ident, mut block: ItemImpl) -> TokenStream {
    let declarations: Vec<_> = (block.items.iter().cloned())
        .filter_map(|item| {
            let ImplItem::Fn(mut method) = item else { return None };
            let marker = marker_of(&method.sig.ident);
            let function = Function {
                origin: Origin::Mirror,
                attrs: &mut Vec::new(),
                signature: &mut method.sig,
                block: None,
            };
            Some(function.into_marker(Visibility::Inherited, &marker, TokenStream::new()))
        })
        .collect();
    let markers = markers(Origin::Mirror, &mut block);
    let (generics, arguments, bounds) = block.generics.split_for_impl();
    let ty = &block.self_ty;
    quote! {
        pub trait #name #generics #bounds { #(#declarations)* }
        impl #generics #name #arguments for #ty #bounds { #(#markers)* }
    }
}

fn markers(origin: Origin, block: &mut ItemImpl) -> Vec<TokenStream> {
    let owner =
        block.trait_.as_ref().map_or(quote!(Self::), |(_, path, _)| quote!(<Self as #path>::));
    let markers = block.items.iter_mut().filter_map(|item| {
        let ImplItem::Fn(method) = item else { return None };
        let name = marker_of(&method.sig.ident);
        let function = Function {
            origin,
            attrs: &mut method.attrs,
            signature: &mut method.sig,
            block: Some(&mut method.block),
        };
        Some(function.into_marker(&method.vis, &name, owner.clone()))
    });
    markers.collect()
}

fn declaration(origin: Origin, mut item: ItemTrait) -> TokenStream {
    let markers = item.items.iter_mut().filter_map(|member| {
        let TraitItem::Fn(method) = member else { return None };
        let name = marker_of(&method.sig.ident);
        let function = Function {
            origin,
            attrs: &mut method.attrs,
            signature: &mut method.sig,
            block: method.default.as_mut(),
        };
        Some(TraitItem::Verbatim(function.into_marker(
            Visibility::Inherited,
            &name,
            quote!(Self::),
        )))
    });
    let markers: Vec<_> = markers.collect();
    match origin {
        // Otherwise a plain `impl` could override a default method on the host alone.
        Origin::User => item.items.push(parse_quote!(
            #[doc(hidden)]
            const THIS_IMPL_NEEDS_THE_DEVICE_ATTRIBUTE: ();
        )),
        Origin::Mirror => item.items.retain(|member| !matches!(member, TraitItem::Fn(_))),
        Origin::Library => {}
    }
    item.items.extend(markers);
    item.into_token_stream()
}
