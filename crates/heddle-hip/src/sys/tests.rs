//! Holds every declaration against AMD's headers, by having `c++` compile assertions about them.

use std::io::Write;
use std::mem::offset_of;
use std::process::{Command, Stdio};

use super::properties::hipDeviceProp_tR0600 as Properties;
use super::{comgr, hiprtc, runtime};

const PRELUDE: &str = "
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <cstddef>
#include <type_traits>
#include <amd_comgr/amd_comgr.h>
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
using c_char = char; using c_uchar = unsigned char; using c_ushort = unsigned short;
using c_int = int; using c_uint = unsigned; using c_ulonglong = unsigned long long;
using c_void = void; using f32 = float; using usize = size_t;
template <class F> constexpr bool is_a(F*) { return true; }
";

/// A claim that a function, or one of its C++ overloads, has this signature.
pub fn signature(name: &str, result: &str, parameters: &[&str]) -> String {
    let parameters: Vec<_> = parameters.iter().map(|rust| in_cpp(rust)).collect();
    format!("is_a<{}({})>({name})", in_cpp(result), parameters.join(", "))
}

fn in_cpp(rust: &str) -> String {
    match (rust.strip_prefix("*mut "), rust.strip_prefix("*const ")) {
        (Some(target), _) => in_cpp(target) + "*",
        (_, Some(target)) => in_cpp(target) + " const*",
        _ => rust.into(),
    }
}

/// The compiler's complaints about `claims`.
fn refutations(claims: &[String]) -> String {
    let folder = |name| std::env::var(name).expect("`cargo xtask test` installs the headers");
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-fsyntax-only", "-w", "-xc++", "-"]);
    compiler.arg(format!("-I{}", folder("HEDDLE_TEST_HIP_HEADERS")));
    compiler.arg(format!("-I{}/include", folder("HEDDLE_HIP_PATH")));
    let mut compiler = compiler.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines: String = claims.iter().map(|c| format!("static_assert({c}, {c:?});\n")).collect();
    compiler.stdin.take().unwrap().write_all((PRELUDE.to_owned() + &lines).as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn declarations_match_the_headers() {
    let it = Properties::default();
    macro_rules! fields {
        ($($field:ident),*) => {vec![$(format!(
            "offsetof(hipDeviceProp_tR0600, {0}) == {1} && sizeof(hipDeviceProp_tR0600::{0}) == {2}",
            stringify!($field),
            offset_of!(Properties, $field),
            size_of_val(&it.$field),
        )),*]};
    }
    let claims = [
        runtime::claims(),
        hiprtc::claims(),
        comgr::claims(),
        fields!(name, totalGlobalMem, warpSize, multiProcessorCount, l2CacheSize, gcnArchName),
        vec![format!("sizeof(hipDeviceProp_tR0600) == {}", size_of::<Properties>())],
        vec!["HIPRTC_SUCCESS == 0 && AMD_COMGR_STATUS_SUCCESS == 0".into()],
    ];
    let found = refutations(&claims.concat());
    assert!(found.is_empty(), "{found}");
}

#[test]
fn a_wrong_declaration_would_be_noticed() {
    let found = refutations(&[signature("hipSetDevice", "hipError_t", &["c_uint"])]);
    assert!(found.contains("(unsigned int)"), "{found}");
}

#[test]
fn the_libraries_export_every_function() -> heddle_runtime::Result<()> {
    runtime::runtime().and(hiprtc::hiprtc()).and(comgr::comgr()).map(drop)
}
