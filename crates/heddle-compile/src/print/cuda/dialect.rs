//! The definitions that a kernel's text relies on.
//!
//! They stand in `.cuh` files, one to a paragraph, each after those that it uses. A kernel gets
//! only those that it names, as every line costs compile time.

use rustc_hash::FxHashSet;

/// What differs between the vendors of CUDA-like languages.
pub struct Dialect {
    /// The macro that the vendor's compiler defines. Any other compiler brings its own intrinsics.
    compiler: &'static str,
    intrinsics: &'static str,
    /// Definitions that any compiler can take.
    library: &'static str,
    /// Whether a subgroup runs one path at a time, in an order that its compiler picks.
    pub(super) lockstep: bool,
    /// The function for a barrier with a vote.
    pub(super) group_any: &'static str,
    /// The line that keeps a function's arithmetic from fusing, where intrinsics do not.
    pub(super) unfused: Option<&'static str>,
    /// Any more must be asked for at the launch.
    pub(super) max_static_shared_bytes: u32,
}

const COMMON: &str = include_str!("common.cuh");

const TYPES: &str = "\
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32;
typedef unsigned long long u64;
";

impl Dialect {
    pub const NVIDIA: Self = Self {
        compiler: "__CUDACC__",
        intrinsics: include_str!("ptx.cuh"),
        library: "",
        lockstep: false,
        group_any: "__syncthreads_or",
        unfused: None,
        max_static_shared_bytes: 48 << 10,
    };

    pub const AMD: Self = Self {
        compiler: "__HIP__",
        intrinsics: include_str!("amdgcn.cuh"),
        library: include_str!("hip.cuh"),
        lockstep: true,
        group_any: "h_group_any",
        // HIP's `__fadd_rn` and the like are the bare operators.
        unfused: Some("#pragma clang fp contract(off)"),
        max_static_shared_bytes: u32::MAX,
    };

    /// All that must come before `function`.
    pub(super) fn support_for(&self, function: &str) -> String {
        let mut wanted: FxHashSet<_> = names(function).collect();
        let plain = select(self.library, &mut wanted) + &select(COMMON, &mut wanted);
        match select(self.intrinsics, &mut wanted).as_str() {
            "" => format!("{TYPES}{plain}"),
            intrinsics => format!("{TYPES}#ifdef {}\n{intrinsics}#endif\n{plain}", self.compiler),
        }
    }
}

/// The paragraphs that define a wanted name, less comments. What they use becomes wanted too.
fn select<'a>(file: &'a str, wanted: &mut FxHashSet<&'a str>) -> String {
    let lines: Vec<_> = file.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let mut chosen = Vec::new();
    for paragraph in lines.rsplit(|line| line.is_empty()) {
        let mentioned = || paragraph.iter().flat_map(|line| names(line));
        if mentioned().next().is_some_and(|defined| wanted.contains(defined)) {
            wanted.extend(mentioned());
            chosen.push(paragraph.join("\n") + "\n");
        }
    }
    chosen.into_iter().rev().collect()
}

/// The words that may name a definition: functions start with `h_`, and types are capitalised.
fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_')
        .filter(|word| matches!(word.as_bytes(), [b'h', b'_', ..] | [b'A'..=b'Z', b'a'..=b'z', ..]))
}
