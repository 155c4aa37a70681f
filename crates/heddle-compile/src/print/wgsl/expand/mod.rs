//! Rewrites a kernel in the operations that WGSL has.
//!
//! What is left has no arithmetic on integers under 32 bits, compares no `bool`, and casts a float
//! to an integer only where it fits. Without `int64`, integers of 64 bits are only cast to and from
//! other integers, selected, combined bit by bit, and shifted by 32.

mod floats;
mod integers;
mod pairs;

use std::cell::RefCell;

use heddle_ir::{Kernel, Op, Type, Values, WebGpu};

use crate::polyfill::Expr;
use crate::rewrite::replace;

pub fn expand(kernel: Kernel, features: WebGpu) -> Kernel {
    let mode = kernel.maths;
    // Each step may use what the later ones expand.
    let kernel = step(kernel, &|op, args, _| floats::library(op, args, mode));
    let kernel = step(kernel, &|op, args, to| floats::basic(op, args, to));
    let kernel = step(kernel, &|op, args, _| integers::expand(op, args, features.int64));
    if features.int64 { kernel } else { step(kernel, &pairs::expand) }
}

/// Given an operation, its arguments and its result's type, what to compute in its place.
type Rule<'r> = dyn for<'a> Fn(Op, &[Expr<'a>], Type) -> Option<Expr<'a>> + 'r;

fn step(kernel: Kernel, rule: &Rule) -> Kernel {
    replace(kernel, |r, inst, args| {
        if !inst.op.is_pure() || args.is_empty() {
            return None;
        }
        let to = r.old.ty(inst.results[0]);
        let builder = RefCell::new(&mut **r);
        let args: Vec<_> = args.iter().map(|&arg| Expr::new(&builder, arg)).collect();
        Some(Values::from_slice(&[rule(inst.op, &args, to)?.value]))
    })
}
