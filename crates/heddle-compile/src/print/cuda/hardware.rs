//! Barriers, copies and clusters, as inline PTX.

use heddle_ir::{Builtin, Hardware, Inst, MapId, MemoryId, Op, Value};

use super::assembly::Operands;
use super::{Printer, put};

impl Printer<'_> {
    /// The copy engine would otherwise fetch each map when it is first needed.
    pub(super) fn prefetch_maps(&mut self) {
        for map in self.facts.maps.clone() {
            let first = format!("{} == 0", self.builtin(Builtin::LocalIndex));
            put!(self, "if ({first}) h_prefetch(&map{});", map.0);
        }
    }

    pub(super) fn hardware(&mut self, op: Hardware, inst: &Inst) {
        let args = &inst.args[..];
        let (operands, text) = match op {
            Hardware::SubgroupSync => return self.line("h_meet();"),
            Hardware::PartialBarrier { threads } if let [vote] = *args => {
                let (result, vote) = (self.declared(inst.results[0]), self.value(vote));
                return put!(self, "{result} = h_partial_any<{threads}>({vote});");
            }
            Hardware::Wait(memory) => return self.wait(memory, args),
            Hardware::Pack => return self.pack(inst),
            Hardware::WaveMma { core, a, b } => return self.wave_mma(core, [a, b], inst),
            Hardware::Mma { a, b } => self.mma(a, b, inst),
            Hardware::QuadMma { a, b } => self.quad_mma(a, b, inst),
            Hardware::Settle => (self.outputs(&inst.results, args).0, String::new()),
            _ => {
                let (mut operands, results) = self.outputs(&inst.results, &[]);
                let text = self.instruction(op, inst, &results, &mut operands);
                (operands, text)
            }
        };
        self.ptx(&text, operands);
    }

    /// A thread that fails a check never arrives. Tiles' lowering sees to it that none is missed.
    fn wait(&mut self, memory: MemoryId, args: &[Value]) {
        let (barrier, parity) = (self.item_address(memory, args[0]), self.value(args[1]));
        let checks = self.facts.ops.iter().any(|op| matches!(op, Op::Check(_)));
        if !checks || self.kernel.geometry.tiles.is_some() {
            return put!(self, "h_wait({barrier}, {parity});");
        }
        put!(self, "if (!h_wait_unless({barrier}, {parity}, &faults->latest, tag)) return;");
    }

    fn instruction(&self, op: Hardware, inst: &Inst, results: &str, to: &mut Operands) -> String {
        let args = &inst.args[..];
        let bytes = |to: &mut Operands, memory| {
            to.input('r', &format!("{} + {}", shared_address(memory), self.value(args[0])))
        };
        let item = |to: &mut Operands, memory, index: usize| {
            to.input('r', &self.item_address(memory, args[index]))
        };
        let remote = |to: &mut Operands, memory| {
            let (here, rank) = (self.item_address(memory, args[0]), self.value(args[1]));
            to.input('r', &format!("h_at_rank({here}, {rank})"))
        };
        match op {
            Hardware::PartialBarrier { threads } => format!("bar.sync 1, {threads};"),
            // Without `.aligned`, a subgroup's lanes may come apart.
            Hardware::ClusterBarrier => "fence.mbarrier_init.release.cluster; \
                barrier.cluster.arrive.release; barrier.cluster.wait.acquire;"
                .into(),
            Hardware::LoadAt(memory) => {
                let bits = self.kernel[memory].ty.bits();
                format!("ld.shared::cluster.b{bits} {results}, [{}];", remote(to, memory))
            }
            Hardware::StoreAt(memory) => {
                let (place, bits) = (remote(to, memory), self.kernel[memory].ty.bits());
                format!("st.shared::cluster.b{bits} [{place}], {};", self.inputs(to, &args[2..]))
            }

            Hardware::BarrierInit(memory) => {
                let (barrier, arrivals) = (item(to, memory, 0), self.inputs(to, &args[1..]));
                format!("mbarrier.init.shared.b64 [{barrier}], {arrivals};")
            }
            Hardware::Arrive(memory) if args.len() == 1 => {
                format!("mbarrier.arrive.shared.b64 _, [{}];", item(to, memory, 0))
            }
            Hardware::Arrive(memory) => {
                let (barrier, bytes) = (item(to, memory, 0), self.inputs(to, &args[1..]));
                format!("mbarrier.arrive.expect_tx.shared.b64 _, [{barrier}], {bytes};")
            }
            // Releasing to the whole cluster would cost a fence, which reads do not need.
            Hardware::ArriveAt(memory) => {
                format!("mbarrier.arrive.shared::cluster.b64 _, [{}];", remote(to, memory))
            }

            Hardware::ProxyFence => "fence.proxy.async.shared::cta;".into(),
            Hardware::Registers { count, grow } => {
                format!("setmaxnreg.{}.sync.aligned.u32 {count};", if grow { "inc" } else { "dec" })
            }

            Hardware::CopyAsync { to: memory, from } => {
                // As an integer, an address outside the buffer is no fault in C++.
                let (index, size) = (self.value(args[1]), self.kernel[from].ty.size());
                let source = format!("h_global(m{}) + {index} * {size}ull", from.0);
                let (place, source) = (bytes(to, memory), to.input('l', &source));
                let wanted = self.inputs(to, &args[2..]);
                format!("cp.async.cg.shared.global.L2::128B [{place}], [{source}], 16, {wanted};")
            }
            Hardware::CopyCommit => "cp.async.commit_group;".into(),
            Hardware::CopyWait { pending } => format!("cp.async.wait_group {pending};"),

            Hardware::TensorLoad { map, to: memory, barrier, ranks } => {
                let rank = self.kernel[map].tensor.axes.len();
                let (at, shifts) = args[2..].split_at(rank);
                let (place, source) = (bytes(to, memory), self.in_tensor(to, map, at));
                let mut rest = format!("[{}]", item(to, barrier, 1));
                let mode = if shifts.is_empty() { "tile" } else { "im2col" };
                if !shifts.is_empty() {
                    let shift =
                        |&shift: &Value| to.input('h', &format!("(u16){}", self.value(shift)));
                    rest += &format!(
                        ", {{{}}}",
                        shifts.iter().map(shift).collect::<Vec<_>>().join(", ")
                    );
                }
                let multicast = if ranks == 0 { "" } else { ".multicast::cluster" };
                if ranks != 0 {
                    rest += &format!(", {}", to.input('h', &format!("(u16){ranks}")));
                }
                format!(
                    "cp.async.bulk.tensor.{rank}d.shared::cluster.global.{mode}\
                     .mbarrier::complete_tx::bytes{multicast} [{place}], {source}, {rest};"
                )
            }
            Hardware::TensorStore { map, from } => {
                let (place, source) = (self.in_tensor(to, map, &args[1..]), bytes(to, from));
                let rank = args.len() - 1;
                format!(
                    "cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {place}, [{source}];"
                )
            }
            Hardware::StoreCommit => "cp.async.bulk.commit_group;".into(),
            Hardware::StoreWait { pending } => format!("cp.async.bulk.wait_group.read {pending};"),

            Hardware::LoadMatrices { memory, transposed } => {
                let (count, trans) = (inst.results.len(), if transposed { ".trans" } else { "" });
                let row = bytes(to, memory);
                format!(
                    "ldmatrix.sync.aligned.m8n8.x{count}{trans}.shared.b16 {{{results}}}, [{row}];"
                )
            }
            Hardware::StoreMatrices(memory) => {
                let (row, matrices) = (bytes(to, memory), self.inputs(to, &args[1..]));
                let count = args.len() - 1;
                format!("stmatrix.sync.aligned.m8n8.x{count}.shared.b16 [{row}], {{{matrices}}};")
            }
            Hardware::MmaFence => "wgmma.fence.sync.aligned;".into(),
            Hardware::MmaCommit => "wgmma.commit_group.sync.aligned;".into(),
            Hardware::MmaWait { pending } => format!("wgmma.wait_group.sync.aligned {pending};"),

            Hardware::Cooperate { .. } => unreachable!("it is WebGPU's"),
            Hardware::SubgroupSync
            | Hardware::Wait(_)
            | Hardware::Pack
            | Hardware::Mma { .. }
            | Hardware::QuadMma { .. }
            | Hardware::WaveMma { .. }
            | Hardware::Settle => unreachable!("{op:?} is printed by `hardware`"),
        }
    }

    fn item_address(&self, memory: MemoryId, index: Value) -> String {
        let size = self.kernel[memory].ty.size();
        format!("{} + {} * {size}u", shared_address(memory), self.value(index))
    }

    fn in_tensor(&self, to: &mut Operands, map: MapId, coordinates: &[Value]) -> String {
        let map = to.input('l', &format!("&map{}", map.0));
        format!("[{map}, {{{}}}]", self.inputs(to, coordinates))
    }
}

/// Where a memory starts, in the 32-bit addresses of shared memory.
pub fn shared_address(memory: MemoryId) -> String {
    format!("h_shared(m{})", memory.0)
}
