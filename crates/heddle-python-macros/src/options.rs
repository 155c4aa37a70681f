//! What stands in the attribute's brackets.

use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, Result, Token, Type, bracketed, parenthesized};

#[derive(Default)]
pub struct Options {
    pub grid: Option<Expr>,
    /// Each type parameter, and what it may be.
    pub types: Vec<(Ident, Vec<Type>)>,
    pub same_shapes: Vec<Vec<Ident>>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            let (name, list): (Ident, _);
            name = input.parse()?;
            if name == "same_shape" {
                parenthesized!(list in input);
                let names = list.parse_terminated(Ident::parse, Token![,])?;
                options.same_shapes.push(names.into_iter().collect());
            } else if name == "grid" {
                input.parse::<Token![=]>()?;
                options.grid = Some(input.parse()?);
            } else if input.parse::<Token![=]>().is_ok() && input.peek(syn::token::Bracket) {
                bracketed!(list in input);
                let types = list.parse_terminated(Type::parse, Token![,])?;
                options.types.push((name, types.into_iter().collect()));
            } else {
                let text = "the options are `grid = ..`, `same_shape(x, y)` and `T = [f32, f64]`";
                return Err(Error::new_spanned(name, text));
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}
