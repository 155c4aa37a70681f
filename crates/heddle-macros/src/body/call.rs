//! Paths, calls and closures.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Error, Expr, ExprClosure, ExprPath, Ident, Pat, PathArguments, Result, ReturnType, parse_quote,
    parse_quote_spanned,
};

use super::expr::ungrouped;
use super::{Body, NO_HEAP, Slot, is_heap_type, refuse_unsupported, shadow_self, unhinted};
use crate::names::{
    is_capitalised, is_prelude_function, is_scalar, is_std_function, last, marker_of, mirror_of,
    private,
};

const MAX_LINKED_ARGUMENTS: usize = 12;

/// How a function is used.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Call,
    LinkedCall,
    /// A name that may as well be a misspelt variable's.
    Value,
    /// An argument that has to be a function.
    Callback,
}

/// The methods of std's whose one argument is a function.
const TAKE_FUNCTIONS: [&str; 7] =
    ["map", "filter", "filter_map", "flat_map", "for_each", "reduce", "and_then"];

impl Body {
    pub(super) fn path(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        self.callee(expr, Usage::Value, None)
    }

    /// Any expression. If it names a function, its `arity` saves rustc a search.
    fn callee(
        &mut self,
        expr: &mut Expr,
        usage: Usage,
        arity: Option<usize>,
    ) -> Result<TokenStream> {
        let Expr::Path(path) = expr else { return self.expr(expr) };
        if let Some(number) = self.variable(path) {
            return Ok(quote!(Expr::Variable(#number)));
        }
        let is_std = path
            .path
            .segments
            .iter()
            .nth_back(1)
            .is_none_or(|owner| owner.ident == "Option" || owner.ident == "Result");
        if is_std && ["Some", "Ok", "Err"].iter().any(|constructor| last(&path.path) == constructor)
        {
            let value = format_ident!("value", span = Span::mixed_site());
            *expr = parse_quote_spanned!(path.span()=> |#value| #path(#value));
            return self.expr(expr);
        }
        if is_capitalised(last(&path.path)) {
            return Ok(self.constant_expr(expr));
        }
        let (marker, span) = (self.marker(path, usage)?, path.span());
        let Slot { name, fact } =
            self.slot("Link", if is_associated(path) { "associated" } else { "free" }, span);
        let holes = arity.map(|arity| vec![quote_spanned!(span=> _); arity]);
        let args = holes.map(|holes| quote_spanned!(span=> ::<(#(#holes,)*)>));
        *expr = Expr::Verbatim(quote_spanned!(span=> #name.of #args (#path, #marker)));
        Ok(quote!(Expr::Function(#fact)))
    }

    /// The variable that a path names, if any.
    pub(super) fn variable(&mut self, path: &mut ExprPath) -> Option<usize> {
        path.path.get_ident().filter(|_| path.qself.is_none())?;
        let name = &mut path.path.segments[0].ident;
        if name == "self" {
            *name = shadow_self(name.span());
        }
        self.scopes.resolve(name)
    }

    pub(super) fn call(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let span = expr.span();
        let Expr::Call(call) = expr else { return self.expr(expr) };
        let at = self.location(call.func.span());
        if let Expr::Path(mut path) = ungrouped(&call.func).clone()
            && self.variable(&mut path).is_none()
        {
            let name = last(&path.path);
            if is_capitalised(name) {
                // With braces, only a real constructor compiles.
                let (members, args) =
                    ((0..call.args.len()).map(syn::Index::from), call.args.iter());
                *expr = parse_quote_spanned!(span=> #path { #(#members: #args),* });
                return self.expr(expr);
            }
            if call.args.is_empty() && (name == "size_of" || name == "align_of") {
                return Ok(self.constant_expr(expr));
            }
            // A link finds out if a plain function hides the device function of its name. It needs
            // a safe function that is there on the host, as the library's own may not be.
            let is_linked = self.sources.is_some()
                && self.unsafe_blocks == 0
                && call.args.len() <= MAX_LINKED_ARGUMENTS;
            if is_associated(&path) || !(is_linked || is_std_function(name)) {
                let (marker, args) =
                    (self.marker(&path, Usage::Call)?, self.exprs(&mut call.args)?);
                let (Slot { name, fact }, given) = (self.slot("Call", "fact", span), &call.args);
                *expr = unhinted(quote_spanned!(span=> #name.of((#marker)(#given))), span);
                return Ok(quote!(Expr::Call(&Expr::Function(#fact), #args, #at)));
            }
        }
        let callee = self.callee(&mut call.func, Usage::LinkedCall, Some(call.args.len()))?;
        let args = self.exprs(&mut call.args)?;
        Ok(quote!(Expr::Call(&#callee, #args, #at)))
    }

    pub(super) fn method_call(&mut self, expr: &mut Expr) -> Result<TokenStream> {
        let Expr::MethodCall(call) = expr else { return self.expr(expr) };
        let span = call.method.span();
        if ["to_vec", "to_string", "to_owned", "collect"].iter().any(|name| call.method == name) {
            return Err(Error::new(span, NO_HEAP));
        }
        let (at, receiver) = (self.location(span), self.expr(&mut call.receiver)?);
        let takes_function =
            call.args.len() == 1 && TAKE_FUNCTIONS.iter().any(|name| call.method == name);
        let args = match call.args.first_mut() {
            Some(function @ Expr::Path(_)) if takes_function => {
                let function = self.callee(function, Usage::Callback, None)?;
                quote!(&[#function])
            }
            _ => self.exprs(&mut call.args)?,
        };
        call.method = self.method_marker(&call.method);
        let Slot { name, fact } = self.slot("Call", "fact", span);
        *expr = unhinted(quote_spanned!(span=> #name.of(#call)), span);
        Ok(quote!(Expr::Method(&#receiver, #args, #fact, #at)))
    }

    fn method_marker(&mut self, method: &Ident) -> Ident {
        let marker = marker_of(method);
        self.methods.insert(marker.to_string());
        marker
    }

    /// The expression for the marker of the function at `path`.
    fn marker(&mut self, path: &ExprPath, usage: Usage) -> Result<TokenStream> {
        let private = private();
        let (mut path, span) = (path.clone(), path.span());
        let count = path.path.segments.len();
        if is_associated(&path) {
            let function = &mut path.path.segments[count - 1];
            function.ident = self.method_marker(&function.ident);
            let function = function.clone();
            let qualifier = count.checked_sub(2).map(|index| &path.path.segments[index]);
            if qualifier.is_some_and(|qualifier| is_heap_type(&qualifier.ident)) {
                return Err(Error::new(span, NO_HEAP));
            }
            return Ok(match (qualifier.and_then(mirror_of), &path.qself) {
                (Some(mirror), Some(syn::QSelf { ty, .. })) => quote!(<#ty as #mirror>::#function),
                (Some(mirror), None) => quote!(#mirror::#function),
                (None, _) => quote!(#path),
            });
        }
        // The import brings the companion if there is one, and else leaves the alias in sight.
        let generics =
            std::mem::replace(&mut path.path.segments[count - 1].arguments, PathArguments::None);
        let name = last(&path.path);
        // An import would be ambiguous if the user's function hides the prelude's, and would be
        // the first error if the name is a misspelt variable's.
        if is_prelude_function(&path.path)
            || (usage == Usage::Value && count == 1 && !is_std_function(name))
        {
            return Ok(quote_spanned!(span=> <#name>::__heddle #generics));
        }
        let fallback = if is_std_function(name) {
            quote!(#private::std_functions::#name)
        } else {
            quote!(#private::PlainFunction)
        };
        // A link has its own message for a plain function.
        let companion = if usage == Usage::Call {
            quote_spanned!(span=> <__Callee as #private::DeviceFunction>::Companion)
        } else {
            quote_spanned!(span=> __Callee)
        };
        Ok(quote_spanned!(span=> {
            type __Callee = #fallback;
            {
                use #path as __Callee;
                <#companion>::__heddle #generics
            }
        }))
    }

    pub(super) fn closure(&mut self, closure: &mut ExprClosure) -> Result<TokenStream> {
        let private = private();
        if let Some(keyword) = closure.asyncness {
            return Err(Error::new_spanned(keyword, "device code cannot be `async`"));
        }
        let (mark, targets) = (self.scopes.enter(), std::mem::take(&mut self.scopes.targets));
        self.scopes.begin_closure();
        let (mut params, mut bindings) = (Vec::new(), TokenStream::new());
        for (index, input) in closure.inputs.iter_mut().enumerate() {
            let name =
                format_ident!("given{index}", span = Span::mixed_site().located_at(input.span()));
            let (pattern, ty) = match input {
                Pat::Type(typed) => (&mut *typed.pat, Some(&*typed.ty)),
                pattern => (pattern, None),
            };
            ty.map(refuse_unsupported).transpose()?;
            let (tree, binding) = self.param(pattern, ty, parse_quote!(#name), false)?;
            *pattern = parse_quote!(#name);
            params.push(tree);
            bindings.extend(binding);
        }
        let mut tree = self.expr(&mut closure.body)?;
        if let ReturnType::Type(..) = closure.output {
            let fact = self.observe(&mut closure.body, "coercion");
            tree = quote!(Expr::Coerce(&#tree, #fact));
        }
        let (captures, moves) = (self.scopes.end_closure(), closure.capture.take().is_some());
        self.scopes.leave(mark);
        self.scopes.targets = targets;

        // rustc checks borrows in a closure even if it is never made, unless it starts this way.
        let body = &closure.body;
        let block = quote_spanned!(body.span()=> { #private::never(); #bindings #body });
        *closure.body = Expr::Block(syn::ExprBlock {
            attrs: Vec::new(),
            label: None,
            block: syn::Block {
                brace_token: syn::token::Brace::default(),
                stmts: vec![syn::Stmt::Expr(Expr::Verbatim(block), None)],
            },
        });
        Ok(
            quote!(Expr::Closure(&Closure { params: &[#(#params),*], captures: &[#(#captures),*], moves: #moves, body: #tree })),
        )
    }
}

/// Whether a type or a trait, rather than a module, holds the function.
fn is_associated(path: &ExprPath) -> bool {
    let qualifier = path.path.segments.iter().nth_back(1).map(|segment| &segment.ident);
    path.qself.is_some() || qualifier.is_some_and(|name| is_capitalised(name) || is_scalar(name))
}
