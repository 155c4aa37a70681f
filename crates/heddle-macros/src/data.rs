//! Implements `DeviceType` for a struct or enum.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Ident, Member, Result, parse_quote};

use crate::arguments::argument_struct;
use crate::names::{last, private};

pub fn expand(input: DeriveInput) -> Result<TokenStream> {
    let private = private();
    let fields: Vec<_> = match &input.data {
        Data::Struct(data) => data.fields.iter().collect(),
        Data::Enum(data) => data.variants.iter().flat_map(|variant| &variant.fields).collect(),
        Data::Union(_) => Vec::new(),
    };
    let mut generics = input.generics.clone();
    for field in &fields {
        if let Some(condition) = field.attrs.iter().find(|attr| attr.path().is_ident("cfg")) {
            return Err(Error::new_spanned(
                condition,
                "put `#[cfg]` on the whole `#[device]` type, not on a field",
            ));
        }
        // As a bound, an unfit field is one error, on that field.
        let ty = &field.ty;
        let bound = quote_spanned!(ty.span()=> #ty: ::heddle::__private::DeviceType);
        generics.make_where_clause().predicates.push(parse_quote!(#bound));
    }
    let types = fields.iter().map(|field| &field.ty);
    let Implementation { tag_words, shape, write, read } = match &input.data {
        Data::Enum(data) => for_enum(data),
        Data::Struct(data) => for_struct(&data.fields),
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "kernels have no unions")),
    };

    let (name, text) = (&input.ident, input.ident.unraw().to_string());
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let [derives_eq, derives_ord] = ["PartialEq", "PartialOrd"].map(|name| derives(&input, name));
    let launch_form = argument_struct(&input);
    Ok(quote! {
        #[allow(unused, clippy::all, clippy::pedantic)]
        impl #parameters #private::DeviceType for #name #arguments #bounds {
            const WORDS: usize = #tag_words #(+ <#types as #private::DeviceType>::WORDS)*;

            fn shape(index: #private::Type) -> #private::Shape {
                use #private::NoOverloads as _;
                let about = #private::About {
                    name: #text,
                    size: ::core::mem::size_of::<Self>(),
                    derives_eq: #derives_eq,
                    derives_ord: #derives_ord,
                    has_hidden_calls: ::core::mem::needs_drop::<Self>() || #private::Slot::<Self>::new().derefs(),
                };
                #shape
            }

            fn write(&self, words: &mut dyn #private::Words) {
                #write
            }

            fn read(words: &mut dyn ::core::iter::Iterator<Item = u64>) -> ::core::option::Option<Self> {
                ::core::option::Option::Some(#read)
            }
        }

        #launch_form
    })
}

struct Implementation {
    tag_words: usize,
    shape: TokenStream,
    write: TokenStream,
    read: TokenStream,
}

fn for_struct(fields: &Fields) -> Implementation {
    let private = private();
    let members: Vec<_> = fields.members().collect();
    let described = describe(fields, |member| quote!(::core::mem::offset_of!(Self, #member)));
    Implementation {
        tag_words: 0,
        shape: quote!(#private::Shape::structure(about, #described)),
        write: quote!(#(#private::DeviceType::write(&self.#members, words);)*),
        read: quote!(Self { #(#members: #private::DeviceType::read(words)?),* }),
    }
}

/// An enum is its variant's number, and then the fields of every variant, zero if not its own.
fn for_enum(data: &DataEnum) -> Implementation {
    let private = private();
    let fieldless = data.variants.iter().all(|variant| variant.fields.is_empty());
    let words_of = |variants: &[&syn::Variant]| {
        let types = variants.iter().flat_map(|variant| &variant.fields).map(|field| &field.ty);
        quote!(0 #(+ <#types as #private::DeviceType>::WORDS)*)
    };
    let variants: Vec<_> = data.variants.iter().collect();
    let (mut shapes, mut writes, mut reads) = (Vec::new(), Vec::new(), Vec::new());
    for (number, variant) in variants.iter().enumerate() {
        let (name, text, tag) = (&variant.ident, variant.ident.unraw().to_string(), number as u64);
        let members: Vec<_> = variant.fields.members().collect();
        let bindings: Vec<Ident> = (0..members.len())
            .map(|index| format_ident!("field{index}", span = Span::mixed_site()))
            .collect();
        let (before, after) = (words_of(&variants[..number]), words_of(&variants[number + 1..]));
        let discriminant = if fieldless { quote!(Self::#name {} as i128) } else { quote!(0) };
        let fields = describe(&variant.fields, |_| quote!(0));
        shapes.push(
            quote!(#private::Variant { name: #text, discriminant: #discriminant, fields: #fields }),
        );
        writes.push(quote!(Self::#name { #(#members: ref #bindings),* } => {
            words.push(#tag);
            words.pad(#before);
            #(#private::DeviceType::write(#bindings, words);)*
            words.pad(#after);
        }));
        reads.push(quote!(#tag => {
            #private::skip(words, #before);
            let value = Self::#name { #(#members: #private::DeviceType::read(words)?),* };
            #private::skip(words, #after);
            value
        }));
    }
    Implementation {
        tag_words: 1,
        shape: quote!(#private::Shape::enumeration(about, ::std::vec![#(#shapes),*])),
        write: quote!(match *self { #(#writes)* }),
        read: quote!(match words.next()? { #(#reads)* _ => return ::core::option::Option::None }),
    }
}

fn describe(fields: &Fields, offset: impl Fn(&Member) -> TokenStream) -> TokenStream {
    let private = private();
    let fields = fields.iter().zip(fields.members()).map(|(field, member)| {
        let (name, ty, offset) = (member_name(&member), &field.ty, offset(&member));
        quote!(#private::Field { name: #name, shape: <#ty as #private::DeviceType>::shape(index), offset: #offset })
    });
    quote!(::std::vec![#(#fields),*])
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

pub fn derives(input: &DeriveInput, name: &str) -> bool {
    let mut found = false;
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("derive")) {
        // rustc reports a malformed `derive`.
        let _ = attr.parse_nested_meta(|derived| {
            found |= last(&derived.path) == name;
            Ok(())
        });
    }
    found
}
