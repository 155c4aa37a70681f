//! What can be said of [`Hardware`] operations before they run.

use heddle_ir::{Hardware, Item, Kernel, MatrixCore, MemoryId, Operand, Pixels, TensorMap, Type};

use super::Step;

/// The subgroup size of NVIDIA's chips.
pub(crate) const WARP: usize = 32;
/// How many threads take a [`Hardware::QuadMma`] together.
pub(crate) const QUAD: u32 = 4 * WARP as u32;

/// The subgroup size of the chips that have an operation.
pub(super) fn lanes(op: Hardware) -> usize {
    if let Hardware::WaveMma { core, .. } = op { core.lanes() as usize } else { WARP }
}

/// The memories whose data an operation reads, and the one that it writes.
pub(crate) fn footprint(op: Hardware, kernel: &Kernel) -> (Vec<MemoryId>, Option<MemoryId>) {
    match op {
        Hardware::CopyAsync { to, from } => (vec![from], Some(to)),
        Hardware::TensorLoad { map, to, .. } => (vec![kernel[map].tensor.buffer], Some(to)),
        Hardware::TensorStore { map, from } => (vec![from], Some(kernel[map].tensor.buffer)),
        Hardware::LoadAt(_) | Hardware::LoadMatrices { .. } | Hardware::QuadMma { .. } => {
            (op.memories().to_vec(), None)
        }
        Hardware::StoreAt(memory) | Hardware::StoreMatrices(memory) => (Vec::new(), Some(memory)),
        _ => (Vec::new(), None),
    }
}

/// Fails with the rule that the instruction breaks.
pub(super) fn validate(op: Hardware, step: &Step, kernel: &Kernel) -> Result<(), &'static str> {
    let group = kernel.geometry.group_threads();
    let in_quads =
        || require(group.is_multiple_of(QUAD), "the group must be a multiple of 128 threads");
    let written = footprint(op, kernel).1;
    require(written.is_none_or(|id| kernel[id].is_writable()), "its target must be writable")?;
    match op {
        Hardware::PartialBarrier { threads } => require(
            threads.is_multiple_of(WARP as u32) && (1..=group).contains(&threads),
            "it must be among whole subgroups of the group",
        ),
        Hardware::LoadAt(memory) | Hardware::StoreAt(memory) => require(
            step.access_size() == kernel[memory].ty.size() as usize,
            "its value must be as large as the memory's items",
        ),
        Hardware::Registers { count, .. } => in_quads().and(require(
            count.is_multiple_of(8) && (24..=256).contains(&count),
            "the count must be a multiple of 8 from 24 to 256",
        )),
        Hardware::TensorLoad { map, ranks, .. } => {
            let is_within = u64::from(ranks) >> kernel.cluster.min(16) == 0;
            require(is_within, "its ranks must be in the cluster")?;
            tensor_map(&kernel[map], step.args.len() - 2, kernel)
        }
        Hardware::TensorStore { map, .. } => {
            require(kernel[map].pixels.is_none(), "an `im2col` map is only for loads")?;
            tensor_map(&kernel[map], step.args.len() - 1, kernel)
        }
        Hardware::Cooperate { .. } => Err("only an adapter has cooperative matrices"),
        Hardware::Mma { a, b } => product(a, b, step.result_ty),
        Hardware::WaveMma { core, a, b } => {
            let registers = (step.args.len() - step.results.len()) / 2;
            product(a, b, step.result_ty)?;
            require(has_wave_mma(core, a, b, registers), "this chip has no such instruction")
        }
        Hardware::QuadMma { a, b } => {
            let columns = 2 * step.results.len();
            let fits = match step.result_ty {
                Type::I32 if columns > 32 => columns.is_multiple_of(16),
                _ => columns.is_multiple_of(8),
            };
            require(fits && columns <= 256, "no instruction has so many columns")?;
            require(b.panels.is_some(), "`b` must be in shared memory")?;
            in_quads().and(product(a.item, b.item, step.result_ty)).and(panels(a)).and(panels(b))
        }
        _ => Ok(()),
    }
}

fn require(holds: bool, rule: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(rule) }
}

fn product(a: Item, b: Item, sum: Type) -> Result<(), &'static str> {
    let wanted = match (a, b) {
        (Item::Plain(Type::I8 | Type::U8), Item::Plain(Type::I8 | Type::U8)) => Some(Type::I32),
        (Item::E4M3 | Item::E5M2, Item::E4M3 | Item::E5M2) => Some(Type::F32),
        (Item::Plain(Type::F16 | Type::BF16 | Type::F32), _) if a == b => Some(Type::F32),
        _ => None,
    };
    require(wanted == Some(sum), "no instruction has these types")
}

/// For factors of one kind, each in so many registers.
fn has_wave_mma(core: MatrixCore, a: Item, b: Item, registers: usize) -> bool {
    use MatrixCore::{Cdna2, Cdna3, Rdna3, Rdna4};
    let (bytes, are_signed) = (a.size(), [a, b] == [Item::Plain(Type::I8); 2]);
    match (core, registers) {
        (Cdna2, 1) => bytes == 4 || are_signed,
        (Cdna3, 1) => bytes == 4,
        (Cdna3, 2) => bytes > 1 || are_signed,
        (Cdna2, 2) | (Rdna3, 8) | (Rdna4, 4) => bytes == 2,
        (Rdna3, 4) => bytes == 1 && matches!(a, Item::Plain(_)),
        (Rdna4, 2) => bytes == 1,
        _ => false,
    }
}

fn panels(operand: Operand) -> Result<(), &'static str> {
    let Some(panels) = operand.panels else { return Ok(()) };
    require(matches!(panels.width, 32 | 64 | 128), "a panel must be 32, 64 or 128 bytes wide")?;
    require(panels.stride.is_multiple_of(16), "panels must lie multiples of 16 bytes apart")?;
    require(!panels.transposed || operand.item.size() == 2, "only 16-bit items may be transposed")
}

fn tensor_map(map: &TensorMap, coordinates: usize, kernel: &Kernel) -> Result<(), &'static str> {
    let rank = map.tensor.axes.len();
    let (fits, most) = match &map.pixels {
        None => (map.extents.len() == rank && coordinates == rank, 256),
        Some(Pixels { lower, upper, steps }) => {
            let lens = [lower.len(), upper.len(), steps.len(), coordinates.saturating_sub(rank)];
            (rank >= 3 && lens == [rank - 2; 4] && map.extents.len() == 2, 1024)
        }
    };
    require((1..=5).contains(&rank), "a tensor must have 1 to 5 axes")?;
    require(fits, "its box and coordinates must suit the tensor's axes")?;
    require(
        map.extents[0] <= 256 && map.extents.iter().all(|extent| (1..=most).contains(extent)),
        "a box must have 1 to 256 items along each axis, or up to 1024 pixels",
    )?;
    let line = map.extents[0] * kernel[map.tensor.buffer].ty.size();
    require(line.is_multiple_of(16), "a box's lines must be multiples of 16 bytes")?;
    require(
        map.swizzle == 16 || matches!(map.swizzle, 32 | 64 | 128) && line <= map.swizzle,
        "a swizzle must be 32, 64 or 128 bytes wide, and no narrower than the box",
    )
}
