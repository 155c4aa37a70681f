//! AMD's matrix instructions. The checker finds each register's item; these tests go the other way,
//! by the formulas of AMD's Matrix Instruction Calculator for each item's register and lane.

use heddle_ir::Item::{E4M3, E5M2, Plain};
use heddle_ir::MatrixCore::{Cdna2, Cdna3, Rdna3, Rdna4};
use heddle_ir::Type::*;

use super::matrices::{encode, sum_bits, sum_type};
use super::*;

/// The lanes that hold item `k` of a factor's row or column, and its place among their items.
fn factor_home(core: MatrixCore, size: u32, depth: u32, line: u32, k: u32) -> (Vec<u32>, u32) {
    match core {
        Cdna2 | Cdna3 => (vec![16 * (k / (depth / 4)) + line], k % (depth / 4)),
        Rdna3 => (vec![line, line + 16], k),
        Rdna4 if size == 2 => (vec![16 * (k / 4 % 2) + line], 4 * (k / 8) + k % 4),
        Rdna4 => (vec![16 * (k / 8) + line], k % 8),
    }
}

/// The lane and the register.
fn sum_home(core: MatrixCore, i: u32, j: u32) -> (u32, u32) {
    match core {
        Cdna2 | Cdna3 => (16 * (i / 4) + j, i % 4),
        Rdna3 => (16 * (i % 2) + j, i / 2),
        Rdna4 => (16 * (i / 8) + j, i % 8),
    }
}

/// Each lane's sums, side by side.
fn sums(core: MatrixCore, sum: impl Fn(u32, u32) -> u32) -> Vec<u32> {
    let mut words = vec![0; 256];
    for (i, j) in (0..256).map(|at| (at / 16, at % 16)) {
        let (lane, register) = sum_home(core, i, j);
        words[(lane * 256 / core.lanes() + register) as usize] = sum(i, j);
    }
    words
}

/// `bits` gives those of an item, from its factor's side, its line and its `k`.
fn product(
    core: MatrixCore,
    items: [Item; 2],
    depth: u32,
    bits: impl Fn(u32, u32, u32) -> u32,
) -> Trial {
    let (mut sketch, size) = (Sketch::new(1, core.lanes(), 256), items[0].size());
    let mut args = Vec::new();
    for side in 0..2 {
        let mut registers = Vec::<[u32; 64]>::new();
        for (line, k) in (0..16 * depth).map(|at| (at % 16, at / 16)) {
            let (lanes, place) = factor_home(core, size, depth, line, k);
            let (register, shift) = ((place * size / 4) as usize, place * size % 4 * 8);
            registers.resize(registers.len().max(register + 1), [0; 64]);
            lanes
                .iter()
                .for_each(|&it| registers[register][it as usize] |= bits(side, line, k) << shift);
        }
        args.extend(registers.iter().map(|lanes| sketch.each(|lane| lanes[lane as usize])));
    }
    let (count, start) =
        (256 / core.lanes(), sums(core, |i, j| sum_bits(items[0], noise(3, i, j))));
    for register in 0..count {
        let bits = sketch.each(|lane| start[(lane * count + register) as usize]);
        args.push(sketch.bitcast(bits, sum_type(items[0])));
    }
    let op = Op::Hardware(Hardware::WaveMma { core, a: items[0], b: items[1] });
    let results = sketch.step("mma", op, args, &vec![sum_type(items[0]); count as usize]);
    sketch.output(&results);
    Trial { lanes: core.lanes(), ..sketch.finish() }
}

fn of_noise(core: MatrixCore, items: [Item; 2], depth: u32) -> Trial {
    product(core, items, depth, |side, line, k| {
        match (items[side as usize], noise(side, line, k)) {
            (Plain(F32), value) if depth == 4 => (value as f32).to_bits(),
            (item, value) => encode(item, value),
        }
    })
}

#[test]
fn each_instruction_has_its_documented_layout() {
    let halves =
        [Cdna2, Cdna3, Rdna3, Rdna4].map(|core| [F16, BF16].map(|ty| (core, [Plain(ty); 2], 16)));
    let others = [
        (Cdna2, [Plain(F32); 2], 4),
        (Cdna3, [Plain(F32); 2], 4),
        (Cdna3, [Plain(F32); 2], 8),
        (Cdna2, [Plain(I8); 2], 16),
        (Cdna3, [Plain(I8); 2], 32),
        (Rdna3, [Plain(U8), Plain(I8)], 16),
        (Rdna4, [Plain(I8), Plain(U8)], 16),
        (Rdna4, [E4M3, E5M2], 16),
    ];
    for &(core, items, depth) in halves.as_flattened().iter().chain(&others) {
        let seen = |side: u32, line, k| match items[side as usize] {
            Plain(U8) => noise(side, line, k) & 0xff,
            _ => noise(side, line, k),
        };
        let sum =
            |i, j| noise(3, i, j) + (0..depth).map(|k| seen(0, i, k) * seen(1, j, k)).sum::<i32>();
        let expected = sums(core, |i, j| sum_bits(items[0], sum(i, j)));
        assert_eq!(of_noise(core, items, depth).passes(), expected, "{core:?} {items:?} {depth}");
    }
}

#[test]
fn only_cdna_2_takes_subnormal_halves_for_zero() {
    for (core, term) in [(Cdna2, 0), (Cdna3, 16), (Rdna3, 16)] {
        // 2^-15 times 2^15.
        let trial =
            product(core, [Plain(F16); 2], 16, |side, _, _| [0x0200, 0x7800][side as usize]);
        assert_eq!(trial.passes(), sums(core, |i, j| sum_bits(Plain(F16), noise(3, i, j) + term)));
    }
}

#[test]
fn what_a_chip_lacks_is_refused() {
    let lacking = of_noise(Cdna3, [Plain(U8); 2], 32).refusal();
    assert!(lacking.contains("this chip has no such instruction"), "{lacking}");
    let narrow = Trial { lanes: 32, ..of_noise(Cdna3, [Plain(F16); 2], 16) }.refusal();
    assert!(narrow.contains("it needs subgroups of 64"), "{narrow}");
}

#[test]
fn both_halves_of_an_rdna_3_wave_must_hold_the_factors() {
    let trial = of_noise(Rdna3, [Plain(F16); 2], 16).edit("mma", |inst, kernel| {
        // The first value of a sketch is the thread's index.
        inst.args[0] = Value((0..).find(|&it| kernel.as_const(Value(it)).is_none()).unwrap());
        true
    });
    trial.fails(FaultKind::Barrier, &["mma"], "other factors than the lane 16 below it");
}
