//! Lowers tile operations to ordinary code and hardware operations. docs/architecture.md has the outline.
//!
//! | Module | Its job |
//! | --- | --- |
//! | `survey` | Finds each tile's and fragment's shape and uses, and refuses what breaks the rules |
//! | `survive` | Keeps a thread that faults among the others, which need it |
//! | `producer` | Finds what must run to request the tiles, and which requests two groups share |
//! | `plan` | Chooses instructions, layouts and depths, and refuses what does not fit |
//! | `lower` | Walks the kernel, with the help of the rest |
//! | `layout`, `format`, `view` | Where an item is: in a fragment, in shared memory, in a tensor |
//! | `schedule` | Which output tiles a group takes |
//! | `fragment` | Work on fragments |
//! | `copy`, `prefetch`, `engine` | A GPU's copies: by its threads, through their registers, and by TMA |
//! | `pack`, `weave` | A CPU's copies: at once, and during a product |
//! | `product` | `mma`, for each kind of unit |

mod build;
mod copy;
mod engine;
mod format;
mod fragment;
mod layout;
mod lower;
mod pack;
mod plan;
mod prefetch;
mod producer;
mod product;
mod schedule;
mod survey;
mod survive;
mod view;
mod weave;

use heddle_ir::{Kernel, Op, Span, Target};

use crate::Error;
use crate::passes::{tidy, unroll, watch_faults};
use crate::rewrite::rewrite;

pub fn run(mut kernel: Kernel, target: &Target) -> Result<Kernel, Error> {
    if !kernel.body.any(&|inst| matches!(inst.op, Op::Tile(_))) {
        return Ok(kernel);
    }
    survey::check_together(&kernel, target)?;
    if target.is_gpu() {
        kernel = tidy(survive::run(watch_faults::run(kernel), target));
        survey::check_together(&kernel, target)?;
    }
    let survey = survey::Survey::of(&kernel)?;
    let plan = plan::Plan::of(&kernel, &survey, target)?;
    let mut unrolled = Default::default();
    let kernel = rewrite(kernel, |r| lower::run(r, &survey, &plan, &mut unrolled));
    Ok(tidy(unroll::these(kernel, unrolled)))
}

/// The author's mistake, at a line of theirs.
fn refuse<T>(kernel: &Kernel, span: Span, why: impl Into<String>) -> Result<T, Error> {
    let at = &kernel[span];
    Err(Error::Tiles { why: why.into(), file: at.file.to_string(), line: at.line })
}
