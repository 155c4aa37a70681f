//! What ends a launch early, as data. [`crate::report`] puts it into words.

use std::ops::RangeInclusive;

use heddle_ir::{MemoryId, MessageId};

use crate::lanes::Lanes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Thread {
    pub group: u64,
    pub local: u32,
}

/// A thread at a step.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub thread: Thread,
    pub step: usize,
}

/// A read of an array that no write is sure to precede.
#[derive(Clone, Copy)]
pub(crate) struct UnsetRead {
    pub site: Site,
    pub memory: MemoryId,
    /// In bytes.
    pub offset: usize,
    /// Which of the access's scalars it was.
    pub scalar: usize,
    /// An atomic store that happened to come first.
    pub store: Option<Site>,
}

/// Two accesses to the byte at an offset.
#[derive(Clone, Copy)]
pub(crate) struct Clash {
    pub earlier: Site,
    pub later: Site,
    pub memory: MemoryId,
    pub offset: usize,
}

pub(crate) enum Finding {
    /// A check failed.
    Fault { site: Site, message: MessageId, values: Vec<u64> },
    /// Two threads of a group wait at different barriers, or in different rounds.
    Barriers([Site; 2]),
    /// Nothing orders the two.
    Race(Clash),
    /// The earlier is asynchronous, and nothing orders its end before the later.
    InFlight(Clash),
    /// No proxy fence lies between the two.
    Unfenced(Clash),
    /// A hardware operation breaks one of its own rules.
    Misuse(Site, Box<Misuse>),
    /// Every thread of a cluster waits at some barrier, or has returned.
    Stalled(Vec<Stall>),
    /// If it read a part of an item, it is wrong only where something comes of the value.
    Uninitialised { read: UnsetRead, used: Option<Site> },
    /// An access that no check kept within its memory, which holds `bytes`.
    Outside { site: Site, index: u64, bytes: usize },
    /// A division that no check kept from a zero divisor, or from `MIN / -1`.
    Division { site: Site, operands: Vec<u64> },
    /// A shuffle from a lane that is elsewhere (`parked`), has returned or does not exist.
    InactiveLane { site: Site, source: usize, active: Lanes, parked: bool },
    /// Every thread under way waits for another. The site is the end of one such loop.
    Deadlock {
        site: Site,
        /// Otherwise the checker ran out of patience.
        certain: bool,
        /// A thread of the same subgroup that cannot go on until this one leaves its loop.
        held: Option<Thread>,
        at_barrier: Option<Site>,
        /// How many groups have no room to start, beside the resident ones.
        unstarted: u64,
        resident: usize,
    },
}

pub(crate) enum Misuse {
    /// A collective operation lacks a lane, which is elsewhere (`parked`) or gone.
    Divided {
        absent: Thread,
        parked: bool,
    },
    /// The thread's factors for a WMMA are not those of the lane 16 below it.
    UnlikeHalves,
    /// The thread is not among those of its partial barrier.
    Outsider {
        threads: u32,
    },
    /// Another thread gives the same `wgmma` other offsets.
    Disagreement {
        other: Thread,
    },
    Operand {
        what: &'static str,
        value: i64,
        range: RangeInclusive<i64>,
    },
    Outside {
        memory: MemoryId,
        end: u128,
        bytes: usize,
    },
    Misaligned {
        memory: MemoryId,
        offset: i64,
        multiple: usize,
    },
    /// A shared memory's size does not promise the alignment.
    MisalignedMemory {
        memory: MemoryId,
        bytes: usize,
        multiple: usize,
    },
    /// A `wgmma`'s matrix is out of step with its swizzle.
    Panel {
        memory: MemoryId,
        offset: usize,
        width: usize,
    },
    /// `init` is one that happened to come first.
    UnsetBarrier {
        memory: MemoryId,
        index: u32,
        init: Option<Site>,
    },
    /// An arrival or a load finds a phase full, or is not ordered after the one before.
    Surplus {
        phase: Phase,
        expected: u32,
    },
    /// A wait could have ended with an earlier phase of the same parity.
    SkippedPhase {
        phase: Phase,
    },
    /// Nothing orders a wait before the end of the next phase, which has the other parity.
    MissedPhase {
        phase: Phase,
        closer: Site,
    },
    /// A use of what a `wgmma` has yet to give.
    EarlySum {
        product: Site,
    },
    EarlyFactor,
    UnfencedRegisters {
        maker: Option<Site>,
    },
    /// No thread of the group waits for an access to its shared memory.
    EndInFlight {
        group: u64,
        memory: MemoryId,
        offset: usize,
    },
    /// Nothing orders an access to another group's shared memory after that group's start.
    EarlyVisit {
        group: u64,
    },
    /// Nothing orders an access to another group's shared memory before that group's end.
    LateVisit {
        group: u64,
    },
}

impl Misuse {
    pub fn at(self, site: Site) -> Finding {
        Finding::Misuse(site, Box::new(self))
    }

    pub fn unless_within(
        what: &'static str,
        value: i64,
        range: RangeInclusive<i64>,
        site: Site,
    ) -> Result<(), Finding> {
        if range.contains(&value) {
            Ok(())
        } else {
            Err(Self::Operand { what, value, range }.at(site))
        }
    }
}

/// A split barrier's current phase, with the arrivals and bytes that it still needs.
#[derive(Clone, Copy)]
pub(crate) struct Phase {
    pub memory: MemoryId,
    pub index: u32,
    pub number: u32,
    pub arrivals: u32,
    pub bytes: i64,
}

/// A wait that cannot end.
pub(crate) struct Stall {
    pub site: Site,
    pub need: Need,
}

#[derive(Clone, Copy)]
pub(crate) enum Need {
    Phase(Phase),
    Thread { thread: Thread, returned: bool },
}

/// The coordinates of the `index`th point in a box, in which x runs fastest.
pub(crate) fn position(index: u64, size: [u32; 3]) -> [u64; 3] {
    let [x, y, _] = size.map(u64::from);
    [index % x, index / x % y, index / x / y]
}
