//! Words for the findings about [`Hardware`] operations.

use heddle_ir::{Hardware, MemoryId, Op};
use heddle_runtime::{FaultKind, Finding};

use super::Reporter;
use crate::finding::{Clash, Misuse, Need, Phase, Site, Stall};
use crate::program::footprint;

/// What a report calls an operation.
pub(crate) fn noun(op: Hardware) -> &'static str {
    match op {
        Hardware::SubgroupSync => "subgroup barrier",
        Hardware::PartialBarrier { .. } => "partial barrier",
        Hardware::ClusterBarrier => "cluster barrier",
        Hardware::LoadAt(_) => "remote load",
        Hardware::StoreAt(_) => "remote store",
        Hardware::BarrierInit(_) => "barrier initialisation",
        Hardware::Arrive(_) | Hardware::ArriveAt(_) => "arrival",
        Hardware::Wait(_) => "wait",
        Hardware::ProxyFence => "proxy fence",
        Hardware::Registers { .. } => "`setmaxnreg`",
        Hardware::CopyAsync { .. } => "asynchronous copy",
        Hardware::TensorLoad { .. } => "tensor load",
        Hardware::TensorStore { .. } => "tensor store",
        Hardware::LoadMatrices { .. } => "`ldmatrix`",
        Hardware::StoreMatrices(_) => "`stmatrix`",
        Hardware::Mma { .. } => "`mma`",
        Hardware::QuadMma { .. } => "`wgmma`",
        Hardware::WaveMma { .. } => "matrix instruction",
        Hardware::MmaFence => "`wgmma` fence",
        Hardware::MmaCommit => "`wgmma` commit",
        Hardware::MmaWait { .. } => "`wgmma` wait",
        _ => "instruction",
    }
}

impl Reporter<'_> {
    pub(super) fn in_flight(&self, clash: Clash) -> Finding {
        let Clash { earlier, later, memory, offset } = clash;
        let (place, thread) = (self.place(later, memory, offset), self.name(later.thread));
        let (flight, deed) = (self.work(earlier), self.deed(later, memory));
        let (trouble, doing) = match (self.writes(earlier, memory), self.writes(later, memory)) {
            (true, false) => ("read before its wait", "writing"),
            (true, true) => ("reused too soon", "writing"),
            (false, _) => ("reused too soon", "reading"),
        };
        let message =
            format!("{place} is {trouble}: {thread} {deed} while {flight} may still be {doing} it");
        let help = match self.program.op_at(earlier.step) {
            Op::Hardware(Hardware::TensorLoad { .. }) if self.writes(later, memory) => {
                "wait until the slot's readers have released it"
            }
            Op::Hardware(Hardware::TensorLoad { .. }) => {
                "wait for the phase of the barrier at which the load counts its bytes"
            }
            _ => {
                "the thread that started it must commit its batch and wait for that. Any other \
                 must then meet that thread at a barrier"
            }
        };
        let hint = "if the read was meant to see this write, its wait ends too soon";
        let help = if self.writes(earlier, memory) { &[help][..] } else { &[help, hint] };
        self.helped(self.fault(FaultKind::Race, message, &[later, earlier]), help)
    }

    pub(super) fn unfenced(&self, Clash { earlier, later, memory, offset }: Clash) -> Finding {
        let message = format!(
            "no proxy fence for {}: {} {}, and then {} {}",
            self.place(earlier, memory, offset),
            self.name(earlier.thread),
            self.deed(earlier, memory),
            self.name(later.thread),
            self.deed(later, memory),
        );
        let help = "tensor copies and `wgmma` may miss what threads have stored: put a proxy \
            fence between the stores and the barrier that follows them";
        self.helped(self.fault(FaultKind::Race, message, &[later, earlier]), &[help])
    }

    pub(super) fn stalled(&self, stalls: &[Stall]) -> Finding {
        let mut lines = stalls.iter().map(|&Stall { site, need }| {
            let thread = self.name(site.thread);
            match need {
                Need::Phase(phase) => {
                    format!("{thread} waits for {}, {}", self.phase(phase), lack(phase))
                }
                Need::Thread { thread: other, returned } => {
                    let why = if returned { "has returned" } else { "waits elsewhere" };
                    format!(
                        "{thread} waits at this {} for {}, which {why}",
                        self.noun(site),
                        self.name(other)
                    )
                }
            }
        });
        let message = format!("deadlock: {}", lines.next().unwrap_or_default());
        let sites: Vec<_> = stalls.iter().map(|stall| stall.site).collect();
        Finding { help: lines.collect(), ..self.fault(FaultKind::Deadlock, message, &sites) }
    }

    pub(super) fn misuse(&self, site: Site, misuse: Misuse) -> Finding {
        use FaultKind::{Barrier, Deadlock, InactiveLane, OutOfRange, Race, Uninitialised};
        let (thread, noun, work) = (self.name(site.thread), self.noun(site), self.work(site));
        let name = |memory: MemoryId| &self.program.kernel[memory].name;
        let tell = |kind, message, other: Option<Site>, help: &[&str]| {
            let sites: Vec<_> = [site].into_iter().chain(other).collect();
            self.helped(self.fault(kind, message, &sites), help)
        };
        match misuse {
            Misuse::Divided { absent, parked } => {
                let op = self.program.op_at(site.step);
                let is_barrier = matches!(
                    op,
                    Op::Hardware(Hardware::PartialBarrier { .. } | Hardware::ClusterBarrier)
                );
                let (absent, why) = (
                    self.name(absent),
                    match parked {
                        true => "has taken another branch or left the loop",
                        false if absent.local as usize >= self.program.group_threads() => {
                            "does not exist"
                        }
                        false => "has returned",
                    },
                );
                let kind = if is_barrier && !parked { Deadlock } else { InactiveLane };
                let message = format!("{thread} reaches this {noun} without {absent}, which {why}");
                let help =
                    format!("all {} lanes of a subgroup must take it together", self.program.width);
                tell(kind, message, None, &[&help])
            }
            Misuse::UnlikeHalves => {
                let message =
                    format!("{thread} gives this {noun} other factors than the lane 16 below it");
                tell(
                    Barrier,
                    message,
                    None,
                    &["on RDNA 3, both halves of a subgroup hold each factor"],
                )
            }
            Misuse::Outsider { threads } => {
                let message =
                    format!("{thread} reaches a barrier among its group's first {threads} threads");
                tell(Barrier, message, None, &[])
            }
            Misuse::Disagreement { other } => {
                let message = format!(
                    "{thread} and {} give one `wgmma` different matrices",
                    self.name(other)
                );
                tell(Barrier, message, None, &["all its 128 threads must pass the same offsets"])
            }
            Misuse::Operand { what, value, range } => {
                let (least, most) = range.into_inner();
                let message =
                    format!("the {what} of {work} is {value}, and must be from {least} to {most}");
                tell(OutOfRange, message, None, &[])
            }
            Misuse::Outside { memory, end, bytes } => {
                let message = format!(
                    "{work} reaches byte {} of `{}`, which has {bytes}",
                    end - 1,
                    name(memory)
                );
                tell(OutOfRange, message, None, &[])
            }
            Misuse::Misaligned { memory, offset, multiple } => {
                let message = format!(
                    "{work} is misaligned: byte {offset} of `{}` is no multiple of {multiple}",
                    name(memory)
                );
                tell(OutOfRange, message, None, &[])
            }
            Misuse::MisalignedMemory { memory, bytes, multiple } => {
                let message = format!(
                    "{work} is misaligned: `{}` may not start at a multiple of {multiple} bytes",
                    name(memory)
                );
                let help = format!("its size, {bytes} bytes, must be such a multiple too");
                tell(OutOfRange, message, None, &[&help])
            }
            Misuse::Panel { memory, offset, width } => {
                let message = format!(
                    "{work} is misaligned: a matrix starts at byte {offset} of `{}`",
                    name(memory)
                );
                let help = format!(
                    "its first line must lie in the {width} bytes after a multiple of {}",
                    8 * width
                );
                tell(OutOfRange, message, None, &[&help])
            }
            Misuse::UnsetBarrier { memory, index, init } => {
                let when = init.map_or("before any thread has initialised it".into(), |init| {
                    format!("and nothing makes {} initialise it first", self.name(init.thread))
                });
                let message = format!(
                    "uninitialised barrier `{}[{index}]`: {thread} uses it {when}",
                    name(memory)
                );
                let help = "one thread initialises it, and then all that use it meet at a \
                    barrier of their group or cluster";
                tell(Uninitialised, message, init, &[help])
            }
            Misuse::Surplus { phase, expected } => {
                let is_load = matches!(
                    self.program.op_at(site.step),
                    Op::Hardware(Hardware::TensorLoad { .. })
                );
                let what = if is_load { "bytes" } else { "arrivals" };
                let meant = self.phase(Phase {
                    number: phase.number - u32::from(phase.arrivals > 0 || is_load),
                    ..phase
                });
                let message = format!(
                    "too many {what}: {work} may count in {meant}, which is complete without it"
                );
                let help = format!(
                    "a phase takes {} and the bytes that were announced. What belongs to the \
                     next must come after a wait for this one",
                    count(expected.into(), "arrival")
                );
                tell(Barrier, message, None, &[&help])
            }
            Misuse::SkippedPhase { phase } => {
                let [unseen, ended] = [2, 1].map(|back| phase.number - back);
                let message = format!(
                    "{thread} waits for {} with no sign that phase {unseen} has ended",
                    self.phase(Phase { number: ended, ..phase })
                );
                let help = "a wait knows a phase by its parity alone, so it may end two phases \
                    early or never: wait for each in turn";
                tell(Barrier, message, None, &[help])
            }
            Misuse::MissedPhase { phase, closer } => {
                let message = format!(
                    "{thread} could miss its turn: nothing keeps {} from ending before this wait, \
                     which would then go on",
                    self.phase(phase)
                );
                let help = "wait only in the subgroups whose later arrivals that phase depends on";
                tell(Barrier, message, Some(closer), &[help])
            }
            Misuse::EarlySum { product } => {
                let message = format!("{thread} uses the result of a `wgmma` before its wait");
                tell(Race, message, Some(product), &["commit its batch and wait for that first"])
            }
            Misuse::EarlyFactor => {
                let message = format!(
                    "{thread} has changed the registers of a `wgmma`'s factor before its wait"
                );
                tell(Race, message, None, &["wait for each round's batch within that round"])
            }
            Misuse::UnfencedRegisters { maker } => {
                let message = format!(
                    "no `wgmma` fence lies between {work} and the thread's own use of its registers"
                );
                tell(
                    Race,
                    message,
                    maker,
                    &["put one before the first `wgmma`, and after any change to its operands \
                         or sums"],
                )
            }
            Misuse::EndInFlight { group, memory, offset } => {
                let doing = if self.writes(site, memory) { "writing" } else { "reading" };
                let message = format!(
                    "group {group} ends while {work} may still be {doing} its {}",
                    self.place(site, memory, offset)
                );
                tell(
                    Race,
                    message,
                    None,
                    &["one of the group's threads must wait for it before it returns"],
                )
            }
            Misuse::EarlyVisit { group } => {
                let message = format!(
                    "group {group} may not have started when {work} reaches its shared memory"
                );
                tell(Race, message, None, &["put a cluster barrier before it"])
            }
            Misuse::LateVisit { group } => {
                let message =
                    format!("group {group} may have ended when {work} reaches its shared memory");
                tell(Race, message, None, &["end the kernel with a cluster barrier"])
            }
        }
    }

    /// Whether a site's access to a memory is a write.
    pub(super) fn writes(&self, site: Site, memory: MemoryId) -> bool {
        match self.program.op_at(site.step) {
            Op::Hardware(op) => footprint(op, &self.program.kernel).1 == Some(memory),
            op => !matches!(op, Op::Load(_) | Op::Atomic(heddle_ir::Atomic::Load, _)),
        }
    }

    fn noun(&self, site: Site) -> &'static str {
        if let Op::Hardware(op) = self.program.op_at(site.step) { noun(op) } else { "barrier" }
    }

    /// Such as "thread 3's tensor load".
    fn work(&self, site: Site) -> String {
        format!("{}'s {}", self.name(site.thread), self.noun(site))
    }

    fn phase(&self, Phase { memory, index, number, .. }: Phase) -> String {
        format!("phase {number} of `{}[{index}]`", self.program.kernel[memory].name)
    }
}

fn lack(Phase { arrivals, bytes, .. }: Phase) -> String {
    let (arrivals, size) = (
        (arrivals > 0).then(|| count(arrivals.into(), "arrival")),
        count(bytes.unsigned_abs(), "byte"),
    );
    match (arrivals, bytes) {
        (Some(arrivals), 0) => format!("which lacks {arrivals}"),
        (Some(arrivals), 1..) => format!("which lacks {arrivals} and {size}"),
        (Some(arrivals), _) => format!("which lacks {arrivals} and has {size} that none announced"),
        (None, 0..) => format!("which lacks {size}"),
        (None, _) => format!("which has {size} that no arrival announced"),
    }
}

fn count(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
