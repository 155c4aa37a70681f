//! Generates a kernel's `launch` functions.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Error, FnArg, ItemFn, LitStr, Pat, Result, ReturnType, Type, parse_quote};

use crate::arguments::{Borrowing, borrowing, launch_type, pass};
use crate::marker::{Origin, has_impl_trait, turbofish};
use crate::names::private;
use crate::tune::{self, Parameter, Tuned};

pub fn expand(options: TokenStream, mut item: ItemFn) -> TokenStream {
    let tuned = match tune::take(&mut item) {
        Ok(tuned) => tuned,
        Err(error) => return error.into_compile_error(),
    };
    let given = item.sig.inputs.len();
    item.sig.inputs.extend(tuned.parameters.iter().filter_map(Parameter::input));
    let (launchers, builder) = launchers(options, &item, given, &tuned)
        .unwrap_or_else(|error| (error.into_compile_error(), TokenStream::new()));
    let summary = format!("Launches the kernel [`{}()`].", item.sig.ident.unraw());
    // The function is there for rustc to check, and is seldom called.
    item.attrs.push(parse_quote!(#[allow(dead_code, clippy::too_many_arguments)]));
    let kernel = crate::items::function(Origin::User, item, quote!(#[doc = #summary]), launchers);
    quote!(#kernel #builder)
}

/// The companion's functions, and the builder for the `tuned` parameters, which follow the `given`.
fn launchers(
    options: TokenStream,
    item: &ItemFn,
    given: usize,
    tuned: &Tuned,
) -> Result<(TokenStream, TokenStream)> {
    let private = private();
    let maths = maths(options)?;
    if let ReturnType::Type(_, ty) = &item.sig.output {
        return Err(Error::new_spanned(
            ty,
            "a kernel returns nothing: write its results to a `&mut [T]` parameter",
        ));
    }
    let [on, grid, list] =
        ["on", "grid", "arguments"].map(|name| format_ident!("{name}", span = Span::mixed_site()));
    let (mut params, mut names, mut passes, mut shapes) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let (mut buffers, mut sizes) = (Vec::new(), Vec::new());
    for (index, input) in item.sig.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else { continue };
        let ty = &*input.ty;
        if crate::body::refuse_unsupported(ty).is_err() {
            // The marker says why.
            return Ok(Default::default());
        }
        if has_impl_trait(quote!(#ty)) {
            return Err(Error::new_spanned(
                ty,
                "a kernel's parameter cannot be `impl Trait`: name a type parameter",
            ));
        }
        let name = match &*input.pat {
            Pat::Ident(binding) => binding.ident.clone(),
            _ => format_ident!("argument{index}", span = Span::mixed_site()),
        };
        let comptime = input.attrs.iter().any(|attr| attr.path().is_ident("comptime"));
        if comptime && matches!(ty, Type::Reference(reference) if reference.mutability.is_some()) {
            return Err(Error::new_spanned(
                ty,
                "a kernel cannot write to a `#[comptime]` parameter: take it by `&`, or by value",
            ));
        }
        shapes.push(quote_spanned!(ty.span()=> <#ty as ::heddle::__private::DeviceType>::shape));
        if index >= given {
            continue;
        }
        match borrowing(ty) {
            _ if comptime => {}
            Borrowing::Reference(_) => buffers.push(name.clone()),
            _ => sizes.extend((quote!(#ty).to_string() == "usize").then(|| name.clone())),
        }
        let given = if comptime { ty.clone() } else { launch_type(ty) };
        let pass = if comptime {
            quote!(#list.comptime(&#name);)
        } else {
            pass(ty, &quote!(#name), &list)
        };
        params.push(quote!(#name: #given));
        passes.push(pass);
        names.push(name);
    }

    let (visibility, unsafety, generics) = (&item.vis, &item.sig.unsafety, turbofish(&item.sig));
    let (parameters, _, bounds) = item.sig.generics.split_for_impl();
    let unreached = shapes.iter().map(|_| quote!(#private::any()));
    let [checked, entry, choices] = ["checked", "entry", "choices"]
        .map(|name| format_ident!("{name}", span = Span::mixed_site()));
    let (kernel, name) = (&item.sig.ident, item.sig.ident.unraw().to_string());
    let allow =
        quote!(#[allow(dead_code, non_snake_case, unused_mut, clippy::all, clippy::pedantic)]);
    // Only by its lifetime can a struct be seen to borrow buffers, so rustc is to ask for that.
    let show_lifetimes = quote!(#[deny(elided_lifetimes_in_paths)]);
    let on_type = quote!(&(impl ::heddle::AsStream + ?Sized));
    // `call` makes the body, from whether indices are checked.
    let public = |receiver: TokenStream, call: &dyn Fn(bool) -> TokenStream| {
        let signature = quote! {
            #parameters (#receiver #on: #on_type, #grid: ::heddle::Grid, #(#params),*) -> ::heddle::Result<()> #bounds
        };
        let (with_checks, without) = (call(true), call(false));
        quote! {
            /// Starts the kernel on a device or a stream, and returns without waiting for it.
            #allow
            #visibility #unsafety fn launch #signature { #with_checks }

            /// Like `launch`, with no checks on indices.
            ///
            /// # Safety
            ///
            /// Every index and range that the kernel uses must be within its slice or array.
            #allow
            #visibility unsafe fn launch_unchecked #signature { #without }
        }
    };
    let cache = quote!(static CACHE: #private::KernelCache = #private::KernelCache::new(););
    let passes = quote! {
        #(#passes)*
        let #entry = #private::Entry::new(#name, || #kernel::__heddle #generics(#(#unreached),*), &[#(#shapes),*], #private::Maths::#maths, #checked);
    };
    // The type of each `|| ()` differs for each choice of the generic arguments.
    if tuned.parameters.is_empty() {
        let call = |checks| quote!(Self::__launch #generics(#on, #grid, #checks, #(#names),*));
        let public = public(TokenStream::new(), &call);
        let functions = quote! {
            #public

            #allow
            #show_lifetimes
            fn __launch #parameters (#on: #on_type, #grid: ::heddle::Grid, #checked: bool, #(#params),*)
                -> ::heddle::Result<()> #bounds
            {
                #cache
                let mut #list = #private::Arguments::new(&#grid);
                #passes
                #list.launch(#on, #grid, &CACHE, || (), #entry)
            }
        };
        return Ok((functions, TokenStream::new()));
    }

    let from = |pinned: TokenStream, checks: bool| quote!(#pinned.__launch #generics(#on, &|_| #grid, #checks, #(#names),*));
    let methods = public(quote!(self,), &|checks| from(quote!(self), checks));
    let declaration = tuned.declare(&choices, &grid, &buffers);
    let methods = quote! {
        #methods

        /// Like `launch`, with a grid that follows from the values, which are fields of these names.
        #allow
        #visibility #unsafety fn launch_with #parameters (self, #on: #on_type, #grid: impl Fn(Self) -> ::heddle::Grid, #(#params),*)
            -> ::heddle::Result<()> #bounds
        {
            self.__launch #generics(#on, &#grid, true, #(#names),*)
        }

        #allow
        #show_lifetimes
        fn __launch #parameters (self, #on: #on_type, #grid: &dyn Fn(Self) -> ::heddle::Grid, #checked: bool, #(#params),*)
            -> ::heddle::Result<()> #bounds
        {
            #cache
            #declaration
            let mut #list = #private::Arguments::with_sizes(&#grid(self));
            #(#list.size(#sizes);)*
            #passes
            #list.launch_tuned(#on, #choices, || (), #entry)
        }
    };
    let functions = public(TokenStream::new(), &|checks| from(quote!(Self::pin()), checks));
    Ok((functions, tuned.builder(item, methods)))
}

fn maths(options: TokenStream) -> Result<TokenStream> {
    let mut maths = quote!(Standard);
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("maths") {
            return Err(option
                .error(r#"a kernel's only option is `maths = "strict" | "standard" | "fast"`"#));
        }
        let mode: LitStr = option.value()?.parse()?;
        maths = match mode.value().as_str() {
            "strict" => quote!(Strict),
            "standard" => quote!(Standard),
            "fast" => quote!(Fast),
            _ => {
                return Err(Error::new_spanned(
                    mode,
                    r#"`maths` is "strict", "standard" or "fast""#,
                ));
            }
        };
        Ok(())
    });
    parser.parse2(options)?;
    Ok(maths)
}
