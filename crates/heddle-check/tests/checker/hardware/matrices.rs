//! The matrix instructions, against the PTX ISA's formulas for their fragments.

use heddle_ir::Hardware::*;
use heddle_ir::Item::{E4M3, E5M2, Plain};
use heddle_ir::Type::*;
use heddle_runtime::FaultKind::{Barrier, OutOfRange, Race, Uninitialised};

use super::*;

const PAIRS: [(Item, Item); 7] = [
    (Plain(F16), Plain(F16)),
    (Plain(BF16), Plain(BF16)),
    (Plain(F32), Plain(F32)),
    (Plain(I8), Plain(U8)),
    (Plain(U8), Plain(I8)),
    (E4M3, E5M2),
    (E5M2, E4M3),
];

pub fn encode(item: Item, value: i32) -> u32 {
    let sign = u32::from(value < 0) << 7;
    match item {
        E4M3 => sign | [0, 0x38, 0x40, 0x44, 0x48][value.unsigned_abs() as usize],
        E5M2 => sign | [0, 0x3c, 0x40, 0x42, 0x44][value.unsigned_abs() as usize],
        Plain(ty) if ty.is_int() => value as u32 & 0xff,
        // TF32 has to ignore these bits.
        Plain(F32) if value != 0 => (value as f32).to_bits() | 0x1fff,
        Plain(ty) => Const::float(ty, value.into()).bits() as u32,
    }
}

/// The register that holds the `nth` few of a lane's items.
fn register(item: Item, nth: u32, element: impl Fn(u32) -> i32) -> u32 {
    let count = 4 / item.size();
    (0..count).map(|at| encode(item, element(nth * count + at)) << (8 * item.size() * at)).sum()
}

/// The row and column of `a`'s element `i`.
fn a_position(item: Item, lane: u32, i: u32) -> (u32, u32) {
    let (group, within) = (lane >> 2, lane % 4);
    match item.size() {
        1 => (
            group + if matches!(i, 0..4 | 8..12) { 0 } else { 8 },
            within * 4 + (i & 3) + if i < 8 { 0 } else { 16 },
        ),
        2 => (
            group + if matches!(i, 0..2 | 4..6) { 0 } else { 8 },
            within * 2 + (i & 1) + if i < 4 { 0 } else { 8 },
        ),
        _ => (group + if matches!(i, 0 | 2) { 0 } else { 8 }, within + if i < 2 { 0 } else { 4 }),
    }
}

/// The row of `b`'s element `i`.
fn b_row(item: Item, lane: u32, i: u32) -> u32 {
    match item.size() {
        1 => lane % 4 * 4 + (i & 3) + if i < 4 { 0 } else { 16 },
        2 => lane % 4 * 2 + (i & 1) + if i < 2 { 0 } else { 8 },
        _ => lane % 4 + if i == 0 { 0 } else { 4 },
    }
}

fn sum_position(thread: u32, i: u32) -> (u32, u32) {
    (
        thread / 32 * 16 + thread % 32 / 4 + if i % 4 < 2 { 0 } else { 8 },
        i / 4 * 8 + thread % 4 * 2 + (i & 1),
    )
}

pub fn sum_type(item: Item) -> Type {
    if matches!(item, Plain(I8 | U8)) { I32 } else { F32 }
}

pub fn sum_bits(item: Item, value: i32) -> u32 {
    if sum_type(item) == I32 { value as u32 } else { (value as f32).to_bits() }
}

/// The sums that threads should hold, if they start from `noise(3, ..)` times `scale`.
fn expected([a, b]: [Item; 2], threads: u32, registers: u32, depth: u32, scale: i32) -> Vec<u32> {
    let seen = |item, value: i32| if item == Plain(U8) { value & 0xff } else { value };
    let sum = |at: u32| {
        let (row, column) = sum_position(at / registers, at % registers);
        let terms = (0..depth).map(|k| seen(a, noise(1, row, k)) * seen(b, noise(2, column, k)));
        sum_bits(a, scale * noise(3, row, column) + terms.sum::<i32>())
    };
    (0..threads * registers).map(sum).collect()
}

impl Sketch {
    fn held_a(&mut self, item: Item, registers: u32) -> Vec<Value> {
        let element = |thread: u32, i| {
            let (row, k) = a_position(item, thread % 32, i);
            noise(1, thread / 32 * 16 + row, k)
        };
        (0..registers).map(|nth| self.each(|t| register(item, nth, |i| element(t, i)))).collect()
    }

    fn held_c(&mut self, item: Item, registers: u32) -> Vec<Value> {
        let register = |i| {
            let bits =
                self.each(|t| sum_bits(item, noise(3, sum_position(t, i).0, sum_position(t, i).1)));
            self.bitcast(bits, sum_type(item))
        };
        (0..registers).map(register).collect()
    }

    /// Gives an operand of so many rows or columns its own memory, and a place some way into that.
    fn panels(
        &mut self,
        item: Item,
        seed: u32,
        count: u32,
        width: u32,
        transposed: bool,
    ) -> (Operand, Value) {
        let (size, stride) = (item.size(), 32 * width);
        let start = 1024 + if transposed { 0 } else { width - 32 };
        let mut bytes = vec![0; 10 * 1024];
        for (line, k) in (0..count).flat_map(|line| (0..32 / size).map(move |k| (line, k))) {
            let (line_in_panel, byte) =
                if transposed { (k, line * size) } else { (line, k * size) };
            let plain = start + byte / width * stride + line_in_panel * width + byte % width;
            // Chunks are numbered within 128 bytes, and those of each next 128 move by one more.
            let place = plain ^ (plain / 128 % (width / 16) * 16);
            let bits = encode(item, noise(seed, line, k)).to_le_bytes();
            bytes[place as usize..][..size as usize].copy_from_slice(&bits[..size as usize]);
        }
        let memory = self.shared("panels", U8, bytes.len() as u32);
        self.fill(memory, &words(&bytes));
        (
            Operand { item, panels: Some(Panels { memory, width, stride, transposed }) },
            self.constant(start / 16),
        )
    }
}

#[test]
fn mma_multiplies_every_type_at_both_depths() {
    for ((a, b), halves) in PAIRS.into_iter().flat_map(|pair| [(pair, 1), (pair, 2)]) {
        let mut s = Sketch::new(1, 32, 128);
        let mut args = s.held_a(a, 2 * halves);
        args.extend(
            (0..halves)
                .map(|nth| s.each(|t| register(b, nth, |i| noise(2, t >> 2, b_row(b, t, i))))),
        );
        args.extend(s.held_c(a, 4));
        let sums = s.step("mma", Op::Hardware(Mma { a, b }), args, &[sum_type(a); 4]);
        s.output(&sums);
        assert_eq!(
            s.finish().passes(),
            expected([a, b], 32, 4, 16 * halves / a.size(), 1),
            "{a:?}"
        );
    }
}

#[test]
fn eight_bit_floats_have_their_extremes() {
    for (a, bits, value) in [
        (E4M3, 0x7e, 448.0),
        (E4M3, 0x81, -1.0 / 512.0),
        (E4M3, 0x7f, f32::NAN),
        (E5M2, 0x7b, 57344.0),
        (E5M2, 0x01, 1.0 / 65536.0),
        (E5M2, 0xfc, f32::NEG_INFINITY),
    ] {
        let mut s = Sketch::new(1, 32, 128);
        let (first, zero, sum) =
            (s.each(|t| if t == 0 { bits } else { 0 }), s.constant(0u32), s.constant(0f32));
        let args = [first, zero, zero, zero, s.constant(0x38u32), zero, sum, sum, sum, sum];
        let sums = s.step("mma", Op::Hardware(Mma { a, b: E4M3 }), args, &[F32; 4]);
        s.output(&sums);
        assert_eq!(f32::from_bits(s.finish().passes()[0]).to_string(), value.to_string());
    }
}

/// `a` is in registers unless it has a width. With one, the product starts from zero.
fn wgmma([a, b]: [Item; 2], a_width: Option<u32>, b_width: u32, transposed: bool) -> Trial {
    let mut s = Sketch::new(1, 128, 128 * 48);
    let (b, offset) = s.panels(b, 2, 48, b_width, transposed);
    let (a, args) = match a_width {
        Some(width) => {
            let (a, own) = s.panels(a, 1, 64, width, transposed);
            (a, vec![own, offset])
        }
        None => (
            Operand { item: a, panels: None },
            [s.held_a(a, 4), vec![offset], s.held_c(a, 24)].concat(),
        ),
    };
    op!(s, "fence", MmaFence);
    let types = [sum_type(a.item); 24];
    let sums = s.step("wgmma", Op::Hardware(QuadMma { a, b }), args, &types);
    op!(s, "commit", MmaCommit);
    op!(s, "wait", MmaWait { pending: 0 });
    let sums = s.step("settle", Op::Hardware(Settle), sums, &types);
    s.output(&sums);
    s.finish()
}

#[test]
fn wgmma_multiplies_every_type_and_layout() {
    for (a, b) in PAIRS {
        for (a_width, b_width) in [(None, 128), (Some(32), 64), (Some(64), 32), (Some(128), 128)] {
            for transposed in [false, true].into_iter().filter(|&it| !it || a.size() == 2) {
                let sums = wgmma([a, b], a_width, b_width, transposed).passes();
                let wanted = expected([a, b], 128, 24, 32 / a.size(), a_width.is_none().into());
                assert_eq!(sums[..128 * 24], wanted, "{a:?} {a_width:?} {b_width} {transposed}");
            }
        }
    }
}

#[test]
fn a_factor_in_registers_is_kept_until_its_wait() {
    let mut s = Sketch::new(1, 128, 128);
    let (b, offset) = s.panels(Plain(F16), 2, 48, 128, false);
    let (label, zero) = (s.new_label(), s.constant(0u32));
    let round = s.begin_block(&[U32])[0];
    let is_done = s.compare_with(Compare::Eq, round, 2);
    s.when(is_done, |_| Exit::Break(label, Values::new()));
    let (a, word) = (Operand { item: Plain(F16), panels: None }, s.scaled(round, 2, 1));
    op!(s, "fence", MmaFence);
    s.step("wgmma", Op::Hardware(QuadMma { a, b }), [word, word, word, word, offset], &[F32; 24]);
    op!(s, "commit", MmaCommit);
    op!(s, "wait", MmaWait { pending: 0 });
    let next = s.scaled(round, 1, 1);
    let body = s.end_block(Exit::Continue(label, [next][..].into()));
    s.construct(Op::Loop(label), &[zero], vec![body], &[]);
    op!(s, "wait all", MmaWait { pending: 0 });
    let trial = s.finish();
    trial.passes();
    trial.with_op("wait", MmaWait { pending: 1 }).fails(
        Race,
        &["wgmma"],
        "registers of a `wgmma`'s factor",
    );
}

#[test]
fn wgmma_needs_its_fences_and_its_wait() {
    let (held, shared) =
        (wgmma([Plain(F16); 2], None, 128, false), wgmma([Plain(F16); 2], Some(64), 128, false));
    let early = "thread 0 uses the result of a `wgmma` before its wait";
    for trial in
        [held.without("wait"), held.without("commit"), held.with_op("wait", MmaWait { pending: 1 })]
    {
        trial.fails(Race, &["output", "wgmma"], early);
    }
    held.without("fence").fails(Race, &["wgmma", ""], "no `wgmma` fence");
    shared.without("fence").fails(Race, &["wgmma"], "no `wgmma` fence");
    held.with_op("fence fill", MmaFence).without("fence").fails(
        Race,
        &["wgmma", ""],
        "no `wgmma` fence",
    );
    held.without("fence fill").fails(
        Race,
        &["wgmma", "fill"],
        "no proxy fence for shared `panels[1120]`",
    );
    held.without("fill").fails(
        Uninitialised,
        &["wgmma"],
        "thread 0 reads it by `wgmma` before anything",
    );
    held.without("output").without("wait").fails(
        Race,
        &["wgmma"],
        "group 0 ends while thread 0's `wgmma` may still be reading",
    );
}

#[test]
fn wgmma_needs_good_offsets() {
    let trial = wgmma([Plain(F16); 2], Some(64), 128, false);
    trial.with_arg("wgmma", 1, 8u32).fails(OutOfRange, &["wgmma"], "a matrix starts at byte 128");
    trial.with_arg("wgmma", 1, 7u32).fails(OutOfRange, &["wgmma"], "a matrix starts at byte 112");
    trial.with_arg("wgmma", 1, 576u32).fails(
        OutOfRange,
        &["wgmma"],
        "reaches byte 10255 of `panels`, which has 10240",
    );

    let mut s = Sketch::new(1, 128, 0);
    let (b, _) = s.panels(Plain(F16), 2, 8, 128, false);
    let own = s.each(|t| t / 64 * 64);
    op!(s, "fence", MmaFence);
    s.step("wgmma", Op::Hardware(QuadMma { a: b, b }), [own, own], &[F32; 4]);
    s.finish().fails(
        Barrier,
        &["wgmma"],
        "thread 64 and thread 0 give one `wgmma` different matrices",
    );
}

#[test]
fn what_no_chip_has_is_refused() {
    let trial = wgmma([Plain(I8); 2], Some(64), 128, true);
    assert!(
        trial.refusal().ends_with("the `wgmma` at test.rs:1: only 16-bit items may be transposed")
    );
    assert!(
        wgmma([Plain(F16), Plain(BF16)], None, 32, false).refusal().ends_with("has these types")
    );
    let narrow = Program::new(trial.kernel, 16).err().unwrap();
    assert!(narrow.to_string().ends_with("it needs subgroups of 32"), "{narrow}");

    let mut s = Sketch::new(1, 32, 0);
    s.step("open", Op::Tile(TileOp::Advance), [0u32], &[]);
    assert!(s.finish().refusal().ends_with("it has to be lowered, so leave out `passes=none`"));
}
