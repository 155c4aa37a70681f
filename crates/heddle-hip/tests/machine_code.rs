//! What AMD's own compiler makes of the places where HIP differs from CUDA.

#![cfg(target_os = "linux")]

mod disassemble;

use heddle_ir::Target;
use heddle_runtime::{ErrorKind, Result};

/// One with each size of wave.
const CHIPS: [&str; 2] = ["gfx942", "gfx1201"];

fn compile(kernel: &str, chip: &str) -> Result<Vec<u8>> {
    let target = Target::from_name(chip).unwrap();
    heddle_hip::code_object(&heddle_hip::source(kernel.parse().unwrap(), &target)?, &target)
}

/// The names of a kernel's instructions, in the order in which they lie.
fn opcodes(kernel: &str, chip: &str) -> Vec<String> {
    let listing = disassemble::listing(&compile(kernel, chip).unwrap());
    let lines = disassemble::function(&listing, "heddle_");
    lines.iter().filter_map(|line| line.split_whitespace().next()).map(Into::into).collect()
}

/// Where the first instruction lies that has one of these in its name.
#[track_caller]
fn first(code: &[String], parts: &[&str]) -> usize {
    let found = code.iter().position(|name| parts.iter().any(|part| name.contains(part)));
    found.unwrap_or_else(|| panic!("no {parts:?} in {code:?}"))
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("it succeeded");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

#[test]
fn strict_arithmetic_does_not_fuse() {
    for (maths, fuses) in [("standard", true), ("strict", false)] {
        let kernel = format!(
            r#"kernel "sum" group 64 1 1 maths {maths} {{
              buffer $x: f32 mut
              %t: u32 = local_index
              %x: f32 = load $x %t
              %square: f32 = mul %x, %x
              %sum: f32 = add %square, %x
              %half: f32 = div %sum, 2.0f32
              %more: f32 = add %half, %x
              store $x %t, %more
            }}"#
        );
        for chip in CHIPS {
            let code = opcodes(&kernel, chip);
            assert_eq!(code.iter().any(|name| name.starts_with("v_fma")), fuses, "{code:?}");
        }
    }
}

#[test]
fn a_lane_that_returns_makes_its_store_before_the_barrier() {
    // Left alone, the compiler puts it after the barrier for one condition and not for the other.
    for (condition, chip) in ["eq", "ne"].into_iter().flat_map(|it| CHIPS.map(|chip| (it, chip))) {
        let kernel = format!(
            r#"kernel "farewell" group 128 1 1 {{
              buffer $y: u32 mut
              shared $note: u32 128
              %t: u32 = local_index
              %own: u32 = load $y %t
              %leaves: bool = {condition} %own, 100u32
              if %leaves {{
                store $note %t, %own
                return
              }}
              barrier
              %other: u32 = xor %t, 127u32
              %read: u32 = load $note %other
              store $y %t, %read
            }}"#
        );
        let code = opcodes(&kernel, chip);
        assert!(first(&code, &["ds_write", "ds_store"]) < first(&code, &["s_barrier"]), "{code:?}");
    }
}

#[test]
fn a_fault_is_recorded_before_the_waves_other_lanes_wait() {
    let kernel = r#"kernel "wait" group 64 1 1 {
      buffer $flag: u32 mut
      %t: u32 = local_index
      %fine: bool = ne %t, 3u32
      check panic "three" %fine
      loop 'l () {
        %old: u32 = atomic.or $flag %t, 1u32
        %go: bool = eq %old, 3u32
        if %go {
          break 'l
        }
        continue 'l
      }
    }"#;
    for chip in CHIPS {
        let code = opcodes(kernel, chip);
        assert!(first(&code, &["atomic_swap"]) < first(&code, &["atomic_or"]), "{code:?}");
    }
}

#[test]
fn a_vote_needs_room_in_shared_memory() {
    let kernel = |words: u32| {
        format!(
            r#"kernel "vote" group 64 1 1 {{
              buffer $y: u32 mut
              shared $all: u32 {words}
              %t: u32 = local_index
              %own: u32 = load $y %t
              store $all %own, %t
              %zero: bool = eq %own, 0u32
              %any: bool = group_any %zero
              %at: u32 = cast %any
              %read: u32 = load $all %at
              store $y %t, %read
            }}"#
        )
    };
    compile(&kernel(16_380), "gfx942").unwrap();
    assert_fails(compile(&kernel(16_384), "gfx942"), ErrorKind::Compile, "exceeds limit (65536)");
}

#[test]
fn mistakes_are_named() {
    let (idle, gfx942) = (r#"kernel "idle" { return }"#, Target::amd(0x942));
    assert_fails(compile(idle, "sm_90"), ErrorKind::InvalidInput, "not sm_90");
    // There is no such chip, and hiprtc would end the process.
    assert_fails(compile(idle, "gfx999"), ErrorKind::Unavailable, "cannot compile for gfx999");
    let ptx = r#"kernel "ptx" { asm "membar.gl;" }"#;
    assert_fails(compile(ptx, "gfx942"), ErrorKind::Unsupported, "inline PTX");
    assert_fails(heddle_hip::code_object("int x = oops;", &gfx942), ErrorKind::Compile, "oops");
    assert_fails(
        heddle_hip::code_object("int\0", &gfx942),
        ErrorKind::InvalidInput,
        "NUL at byte 3",
    );
    assert_fails(heddle_hip::code_object("", &gfx942), ErrorKind::Compile, "hiprtc");
}
