//! The list of passes.

mod algebra;
mod coarsen;
pub(crate) mod converge;
pub(crate) mod dead_code;
mod extremes;
mod hoist;
mod join_loads;
pub(crate) mod limits;
mod merge_checks;
mod narrow;
mod offsets;
mod promote;
mod prove;
mod rehearse;
mod simplify;
mod unguard;
pub(crate) mod unroll;
mod variables;
pub(crate) mod watch_faults;

use heddle_ir::{Kernel, Target, verify};

pub(crate) use self::variables::Variable;
use crate::{Error, tiles};

/// How much [`lower`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// What a back end needs. Every access to a buffer or to shared memory stays, and so does
    /// every check that might fail.
    Required,
    /// Also, whatever makes the kernel faster.
    Full,
}

/// One step of lowering. It keeps the kernel's meaning, and takes time in proportion to its size.
pub struct Stage {
    pub name: &'static str,
    /// The least level that runs it.
    pub level: Level,
    pub run: fn(Kernel, &Target, Level) -> Kernel,
}

const fn stage(
    level: Level,
    name: &'static str,
    run: fn(Kernel, &Target, Level) -> Kernel,
) -> Stage {
    Stage { name, level, run }
}

const PROMOTE: Stage = stage(Level::Required, "promote", |k, _, _| promote::run(k));
const SIMPLIFY: Stage = stage(Level::Required, "simplify", |k, _, _| simplify::run(k));
const DEAD_CODE: Stage =
    stage(Level::Required, "dead_code", |k, _, level| dead_code::run(k, level));
const PROVE: Stage = stage(Level::Full, "prove", |k, _, _| prove::run(k));
const HOIST: Stage = stage(Level::Full, "hoist", |k, _, _| hoist::run(k));
const CLEAN: Stage =
    stage(Level::Full, "clean", |k, _, level| dead_code::run(simplify::run(k), level));

/// What [`lower`] runs first, which makes known all that follows from constants.
const FIRST_STAGES: &[Stage] = &[
    PROMOTE, SIMPLIFY, // Folding has made more indices constant.
    PROMOTE, DEAD_CODE, SIMPLIFY, DEAD_CODE,
];

/// What it runs once tiles are ordinary code, in order.
const LATER_STAGES: &[Stage] = &[
    // Checks are proved away, else taken out of their loops, else merged with their neighbours.
    PROVE,
    CLEAN,
    stage(Level::Full, "unroll", |k, _, _| unroll::run(k)),
    PROVE,
    HOIST,
    CLEAN,
    stage(Level::Full, "rehearse", |k, _, _| rehearse::run(k)),
    stage(Level::Full, "unguard", |k, target, _| unguard::run(k, target)),
    stage(Level::Full, "offsets", |k, _, _| offsets::run(k)),
    stage(Level::Full, "merge_checks", |k, _, _| merge_checks::run(k)),
    PROVE,
    CLEAN,
    stage(Level::Full, "narrow", |k, target, _| narrow::run(k, target)),
    stage(Level::Full, "join_loads", |k, target, _| join_loads::run(k, target)),
    HOIST,
    CLEAN,
    stage(Level::Required, "converge", |k, target, _| converge::run(k, target)),
    stage(Level::Required, "watch_faults", |k, _, _| watch_faults::run(k)),
    stage(Level::Full, "coarsen", |k, target, _| coarsen::run(k, target)),
];

/// Makes a kernel fit for the target's printer.
///
/// Afterwards the threads of a group that have not returned reach each barrier together.
pub fn lower(kernel: Kernel, target: &Target, level: Level) -> Result<Kernel, Error> {
    let check =
        |kernel: &Kernel, stage| verify(kernel).map_err(|source| Error::Internal { stage, source });
    let run = |mut kernel, stages: &[Stage]| {
        for stage in stages.iter().filter(|it| it.level == Level::Required || level == Level::Full)
        {
            kernel = (stage.run)(kernel, target, level);
            if cfg!(debug_assertions) {
                check(&kernel, stage.name)?;
            }
        }
        Ok(kernel)
    };
    check(&kernel, "trace")?;
    let kernel = tiles::run(run(kernel, FIRST_STAGES)?, target)?;
    let kernel = run(kernel, LATER_STAGES)?;
    check(&kernel, "lower")?;
    limits::check(&kernel, target)?;
    Ok(kernel)
}

/// All that [`lower`] runs on a kernel without tiles, in order.
pub fn stages() -> impl Iterator<Item = &'static Stage> + Clone {
    FIRST_STAGES.iter().chain(LATER_STAGES)
}

/// Cleans up after a pass that leaves its work in [variables](variables).
pub(crate) fn tidy(kernel: Kernel) -> Kernel {
    let simplify = |kernel| dead_code::run(simplify::run(kernel), Level::Required);
    simplify(simplify(promote::run(kernel)))
}
