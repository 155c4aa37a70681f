//! Writes the Python function.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, Ident, ItemFn, Result, Type};

use crate::options::Options;
use crate::parameter::{Array, Parameter};

/// A name that the user's own cannot hide.
fn local(name: &str) -> Ident {
    format_ident!("{name}", span = Span::mixed_site())
}

struct Wrapper<'a> {
    item: &'a ItemFn,
    options: &'a Options,
    /// The name in Python.
    name: String,
    parameters: Vec<Parameter>,
}

pub fn expand(options: &Options, item: &ItemFn) -> Result<TokenStream> {
    let (ident, visibility) = (&item.sig.ident, &item.vis);
    let is_kernel =
        |attr: &syn::Attribute| attr.path().segments.last().is_some_and(|it| it.ident == "kernel");
    let is_kernel = item.attrs.iter().any(is_kernel);
    if is_kernel != options.grid.is_some() {
        let text = match is_kernel {
            true => "give this kernel's grid, as in `#[export(grid = Grid::threads(y.len()))]`",
            false => "only a kernel has a `grid`: put `#[export]` above `#[kernel]`",
        };
        return Err(Error::new_spanned(ident, text));
    }
    // A host function's first parameter is the stream.
    let parameters = item.sig.inputs.iter().skip(usize::from(!is_kernel)).map(Parameter::new);
    let (name, parameters) = (ident.unraw().to_string(), parameters.collect::<Result<_>>()?);
    let function = Wrapper { item, options, name, parameters }.function()?;
    // A kernel has a type of its own name already.
    let companion = (!is_kernel).then(|| {
        quote!(#[doc(hidden)] #[allow(non_camel_case_types, missing_debug_implementations)] #visibility enum #ident {})
    });
    Ok(quote! {
        #companion

        const _: () = {
            use ::heddle_python::__private as __python;

            #function

            impl __python::Export for #ident {
                fn function<'py>(
                    module: &__python::pyo3::Bound<'py, __python::pyo3::types::PyModule>,
                ) -> __python::pyo3::PyResult<__python::pyo3::Bound<'py, __python::pyo3::types::PyCFunction>> {
                    __python::pyo3::wrap_pyfunction!(__heddle_export, module)
                }
            }
        };
    })
}

impl Wrapper<'_> {
    fn arrays(&self) -> impl Iterator<Item = (&Parameter, &Array)> {
        self.parameters.iter().filter_map(|it| Some((it, it.array.as_ref()?)))
    }

    fn function(&self) -> Result<TokenStream> {
        let (name, call) = (&self.name, local("call"));
        let Some((Parameter { name: first, .. }, _)) =
            self.arrays().find(|(it, _)| !it.is_optional)
        else {
            let text = "an exported function needs an array, which tells its device";
            return Err(Error::new_spanned(&self.item.sig, text));
        };
        let object = quote!(&__python::pyo3::Bound<'_, __python::pyo3::PyAny>);
        let inputs =
            self.parameters.iter().map(|Parameter { name, is_optional, .. }| match is_optional {
                true => quote!(#name: ::core::option::Option<#object>),
                false => quote!(#name: #object),
            });
        let required =
            self.parameters.iter().rposition(|it| !it.is_optional).map_or(0, |it| it + 1);
        let signature =
            self.parameters.iter().enumerate().map(|(index, Parameter { name, .. })| {
                if index < required { quote!(#name) } else { quote!(#name = None) }
            });
        let given = self.arrays().map(|(Parameter { name, .. }, array)| {
            let (text, access) =
                (name.unraw().to_string(), if array.writes { quote!(write) } else { quote!(read) });
            quote!(__python::Given::#access(#text, #name))
        });
        let same_shapes = self.options.same_shapes.iter().map(|names| self.same_shape(names));
        let same_shapes = same_shapes.collect::<Result<TokenStream>>()?;
        let docs = self.item.attrs.iter().filter(|attr| attr.path().is_ident("doc"));
        let body = self.dispatch()?;
        Ok(quote! {
            #(#docs)*
            #[__python::pyo3::pyfunction]
            #[pyo3(crate = "::heddle_python::__private::pyo3", name = #name)]
            #[pyo3(signature = (#(#signature,)* *, stream = None))]
            #[allow(unused_mut, non_snake_case, clippy::all, clippy::pedantic)]
            fn __heddle_export(#(#inputs,)* stream: ::core::option::Option<#object>) -> __python::pyo3::PyResult<()> {
                let #call = __python::Call::new(#first.py(), #name, &[#(#given),*], stream)?;
                #same_shapes
                #body
            }
        })
    }

    fn same_shape(&self, names: &[Ident]) -> Result<TokenStream> {
        let index = |name: &Ident| {
            let index = self.arrays().position(|(it, _)| it.name == *name);
            index.ok_or_else(|| Error::new_spanned(name, "the function has no array of this name"))
        };
        let (call, indices) = (local("call"), names.iter().map(index).collect::<Result<Vec<_>>>()?);
        Ok(quote!(#call.same_shape(&[#(#indices),*])?;))
    }

    /// The body, once for each choice of the types.
    fn dispatch(&self) -> Result<TokenStream> {
        let (generics, call) = (&self.item.sig.generics, local("call"));
        if let Some(constant) = generics.const_params().next() {
            return Err(Error::new_spanned(constant, "Python cannot choose a constant parameter"));
        }
        let is_unknown = |name: &&Ident| !generics.type_params().any(|it| it.ident == **name);
        if let Some(name) = self.options.types.iter().map(|it| &it.0).find(is_unknown) {
            return Err(Error::new_spanned(
                name,
                "the function has no type parameter of this name",
            ));
        }
        generics.type_params().try_fold(self.body(), |body, parameter| {
            let name = &parameter.ident;
            let listed =
                self.options.types.iter().find(|(own, types)| own == name && !types.is_empty());
            let Some((_, types)): Option<&(_, Vec<Type>)> = listed else {
                let text = format!("list its types, as in `#[export({name} = [f32, f64])]`");
                return Err(Error::new_spanned(name, text));
            };
            let holders = self.arrays().enumerate().filter(|(_, (_, array))| array.holds(name));
            let Some((index, _)) = holders.min_by_key(|(_, (it, _))| it.is_optional) else {
                return Err(Error::new_spanned(
                    name,
                    "no array has items of this type, to choose it",
                ));
            };
            let (last, others) = (&types[types.len() - 1], &types[..types.len() - 1]);
            let places = 0..others.len();
            Ok(quote! {
                match #call.choose(#index, &[#(<#types as __python::Element>::TYPE),*])? {
                    #(#places => { type #name = #others; #body })*
                    _ => { type #name = #last; #body }
                }
            })
        })
    }

    fn body(&self) -> TokenStream {
        let (function, [call, visit, grid]) = (&self.name, ["call", "visit", "grid"].map(local));
        let scalars = self.parameters.iter().filter(|it| it.array.is_none());
        let scalars = scalars.map(|Parameter { name, ty, is_optional, .. }| {
            let text = name.unraw().to_string();
            let argument = quote!(__python::Argument { function: #function, name: #text });
            let convert = quote_spanned!(ty.span()=> <#ty as __python::Scalar>::convert);
            match is_optional {
                true => quote!(let #name = match #name { Some(it) => #convert(#argument, it)?, None => None };),
                false => quote!(let #name = #convert(#argument, #name)?;),
            }
        });
        let views = self.arrays().enumerate().map(|(index, (it, Array { view, .. }))| {
            let (name, lend) = (&it.name, quote_spanned!(it.ty.span()=> lend(#index)));
            let view =
                if it.is_optional { quote!(::core::option::Option<#view>) } else { quote!(#view) };
            quote!(let mut #name: #view = #visit.#lend?;)
        });
        let arguments =
            self.parameters.iter().map(|Parameter { name, array, is_optional, .. }| {
                match array.as_ref().filter(|it| it.is_borrowed).map(|it| (is_optional, it.writes))
                {
                    None => quote!(#name),
                    Some((false, false)) => quote!(&#name),
                    Some((false, true)) => quote!(&mut #name),
                    Some((true, false)) => quote!(#name.as_ref().map(|it| it as _)),
                    Some((true, true)) => quote!(#name.as_mut().map(|it| it as _)),
                }
            });
        let (ident, types) =
            (&self.item.sig.ident, self.item.sig.generics.type_params().map(|it| &it.ident));
        let launch = match &self.options.grid {
            Some(given) => quote! {
                let #grid = #given;
                #ident::launch::<#(#types),*>(#visit.stream(), #grid, #(#arguments),*)?;
            },
            // By its path, as a parameter may have the same name.
            None => {
                quote!(let () = self::#ident::<#(#types),*>(#visit.stream(), #(#arguments),*)?;)
            }
        };
        quote! {
            #(#scalars)*
            #call.run(move |#visit| {
                #(#views)*
                #launch
                Ok(())
            })
        }
    }
}
