//! A kernel's start and end, and its split into a producer and the rest.

use heddle_ir::{
    Block, Builder, Compare, Exit, Hardware, Inst, Label, MemoryId, Op, Space, TileOp,
};
use heddle_ir::{Builtin, Type, Values};
use rustc_hash::FxHashMap;

use super::Lower;
use super::timing::{self, Flight, Lease};
use super::turns::Turns;
use crate::analysis::Holders;
use crate::passes::Variable;
use crate::rewrite::{Pass, Rewriter};
use crate::tiles::build::Shorthands;
use crate::tiles::copy::Chunks;
use crate::tiles::engine::Channel;
use crate::tiles::format::Format;
use crate::tiles::layout::Thread;
use crate::tiles::plan::{Copier, Plan, QUAD};
use crate::tiles::prefetch::Prefetch;
use crate::tiles::producer::Producer;
use crate::tiles::product::Unit;
use crate::tiles::schedule::Schedule;
use crate::tiles::survey::Survey;
use crate::tiles::view::View;

pub fn allocate(b: &mut Builder, name: &str, format: Format, slots: u32) -> MemoryId {
    b.add_memory(name, format.item.ty(), Space::Shared { len: format.size() * slots })
}

/// `unrolled` gets the loops that must be, with how often each is entered.
pub fn run<'a>(
    mut r: Rewriter<'a>,
    survey: &Survey,
    plan: &Plan,
    unrolled: &mut FxHashMap<Label, usize>,
) -> Rewriter<'a> {
    r.cluster = if plan.multicast.is_empty() { 1 } else { 2 };
    r.geometry.group_size[0] += if plan.producer.is_some() { QUAD } else { 0 };
    let (mut memories, mut channels) = (Vec::new(), Vec::new());
    let mut prefetches = FxHashMap::default();
    for (index, (site, &format)) in survey.sites.iter().zip(&plan.formats).enumerate() {
        let Some((ring, fit)) = &site.source else {
            memories.push(allocate(&mut r, "a tile", format, 1));
            channels.push(None);
            continue;
        };
        let (ring, name) = (plan.rings[ring], format!("a tile of {}", r[fit.buffer].name));
        let slots = allocate(&mut r, &name, format, ring.depth);
        let sharers = if plan.multicast.contains(&index) { r.cluster } else { 1 };
        let tensor = fit.mapped.as_ref().filter(|_| ring.copier == Copier::Engine);
        if ring.copier == Copier::Prefetch {
            let chunks =
                Chunks { format, thread: r.builtin(Builtin::LocalIndex), threads: plan.threads };
            prefetches.insert(index, Prefetch::new(&mut r, chunks));
        }
        memories.push(slots);
        channels.push(tensor.map(|it| {
            (Channel::new(&mut r, format, slots, ring.depth, it, sharers), Lease::new(&mut r))
        }));
    }
    let mut pass = Lower {
        thread: Thread::new(&mut r, plan.layout, plan.producer.is_some() || plan.uses(Unit::Quad)),
        schedule: Schedule::new(&mut r),
        is_own: Variable::new(&mut r, Type::Bool),
        labelled: vec![None; r.old.label_count()],
        products: Holders::of(&r.old.body, |op| matches!(op, Op::Tile(TileOp::Mma { .. }))),
        late: timing::late(survey, plan),
        flight: Flight::Idle,
        turns: plan.takes_turns.then(|| Turns::new(&mut r, plan.threads / QUAD)),
        turn: None,
        weaves: Default::default(),
        tiles: Default::default(),
        fragments: Default::default(),
        zeros: Default::default(),
        counts: Default::default(),
        dying: Vec::new(),
        yields_to: &[],
        r,
        survey,
        plan,
        memories,
        channels,
        prefetches,
        unrolled,
    };
    let yes = pass.r.constant(true);
    pass.is_own.set(&mut pass.r, yes);
    match &plan.producer {
        Some(producer) => pass.split(producer),
        None => pass.consume(),
    }
    pass.r
}

impl Lower<'_, '_> {
    fn split(&mut self, producer: &Producer) {
        let (plan, is_first) = (self.plan, self.r.below(self.thread.index, 1));
        self.r.only_if(is_first, |b| {
            self.channels.iter().flatten().for_each(|it| it.0.initialise(b, plan.warps()));
            self.turns.inspect(|turns| turns.initialise(b));
        });
        let is_cluster = self.r.cluster > 1;
        self.r.hardware(Hardware::ProxyFence, &[]);
        self.r.emit(
            if is_cluster { Op::Hardware(Hardware::ClusterBarrier) } else { Op::Barrier },
            &[],
            &[],
        );

        // The 65,536 registers, shared out. With fewer threads, each has all that it can name.
        let registers = match plan.threads / QUAD {
            2 => Some([232, 40]),
            3 => Some([152, 56]),
            _ => None,
        };
        let consumes = self.r.below(self.thread.warp, plan.warps());
        let blocks = [0, 1].map(|role| {
            self.r.begin_block(&[]);
            if let Some(counts) = registers {
                self.r.hardware(Hardware::Registers { count: counts[role], grow: role == 0 }, &[]);
            }
            if role == 0 {
                self.consume()
            } else {
                self.produce(producer)
            }
            self.r.end_block(Exit::Yield(Values::new()))
        });
        self.r.construct(Op::If, &[consumes], blocks.into(), &[]);
        if is_cluster {
            // A group must outlive its partner's arrivals at its barriers.
            self.r.hardware(Hardware::ClusterBarrier, &[]);
        }
    }

    /// The kernel itself. Its shared memory must outlive what was started on it.
    fn consume(&mut self) {
        self.body();
        self.finish_products();
        if self.plan.rings.values().any(|ring| ring.copier == Copier::Async) {
            self.r.hardware(Hardware::CopyWait { pending: 0 }, &[]);
        }
        if self.plan.outgoing.is_some() {
            self.r.hardware(Hardware::StoreWait { pending: 0 }, &[]);
        }
    }

    fn produce(&mut self, producer: &Producer) {
        let is_chosen =
            self.r.compare_with(Compare::Eq, self.thread.index, self.plan.threads.into());
        self.r.begin_block(&[]);
        Produce { lower: self, producer }.body();
        let block: Block = self.r.end_block(Exit::Yield(Values::new()));
        self.r.push_when(is_chosen, block);
    }
}

struct Produce<'l, 'a, 'p> {
    lower: &'l mut Lower<'a, 'p>,
    producer: &'l Producer,
}

impl<'a> Pass<'a> for Produce<'_, 'a, '_> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.lower.r
    }

    fn inst(&mut self, inst: &'a Inst) {
        let lower = &mut *self.lower;
        match inst.op {
            _ if !self.producer.keeps(inst) => lower.bind(inst, Values::new()),
            _ if !inst.blocks.is_empty() => self.copy(inst),
            Op::Tile(TileOp::Request(buffer, _)) => {
                let args = lower.r.values(&inst.args);
                let site = lower.site(&args);
                let origin = View::of(buffer, &args[5..])
                    .coordinates(&mut lower.r, lower.plan.formats[site].column_major);
                let (channel, _) =
                    lower.channels[site].as_ref().expect("it keeps only the engine's");
                channel.fill(&mut lower.r, &origin, lower.schedule.rank);
            }
            Op::Tile(TileOp::Open) => {
                let lead = lower.r.word(0);
                lower.r.bind(&inst.results, &[lead]);
            }
            _ => lower.inst(inst),
        }
    }
}
