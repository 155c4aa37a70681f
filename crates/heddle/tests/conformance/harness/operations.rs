//! Holds scalar operations to rustc, on every pair of edge values.

use std::collections::BTreeMap;
use std::fmt::Debug;

use heddle::prelude::*;
use heddle::{Pod, Result};

use super::{flushes_subnormals, on_each_device};

/// Declares a test of some expressions in two operands, each of which gives a one-word `Outcome`.
macro_rules! operations {
    ($test:ident($a:ident, $b:ident: $ty:ty) in $edges:expr => $($operation:expr),+ $(,)?) => {
        #[test]
        fn $test() {
            use $crate::harness::{Flush, Operations, Outcome};

            struct Table;

            #[device]
            impl Operations for Table {
                type Operand = $ty;

                const NAMES: &[&str] = &[$(stringify!($operation)),+];

                fn apply($a: $ty, $b: $ty, out: &mut [i64], mut at: usize) -> usize {
                    $(at = ($operation).store(out, at);)+
                    at
                }
            }

            $crate::harness::compare_operations::<Table>(&$edges, |$a, $b, out| {
                let mut at = 0..;
                $(($operation).flushed().store(out, at.next().unwrap());)+
            });
        }
    };
}
pub(crate) use operations;

#[device]
pub trait Operations: 'static {
    type Operand: DeviceType + Pod + Debug + Flush;

    const NAMES: &[&str];

    fn apply(a: Self::Operand, b: Self::Operand, out: &mut [i64], at: usize) -> usize;
}

/// What a device that lacks subnormals does to a number.
pub trait Flush: Sized {
    fn flushed(self) -> Self {
        self
    }

    /// Whether a subnormal may come up on the way from it to a result.
    fn is_tiny(&self) -> bool {
        false
    }
}

macro_rules! flush {
    ($($plain:ty),+; $($float:ty),+) => {
        $(impl Flush for $plain {})+
        $(impl Flush for $float {
            fn flushed(self) -> Self {
                if self.is_subnormal() { Self::ZERO.copysign(self) } else { self }
            }

            fn is_tiny(&self) -> bool {
                self.abs() > Self::ZERO && self.abs().to_f64() < 1e-30
            }
        })+
    };
}

flush!(bool, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f16; f32, f64, bf16);
impl<T> Flush for Option<T> {}

/// Stores what each operation gives where subnormal results become zero.
type Flushed<T> = fn(T, T, &mut [i64]);

/// How many of the edges, from the first, also serve as constants.
const CONSTANTS: usize = 6;

/// Every pair in a thread of its own, and then every pair as values that all threads would share.
#[kernel(maths = "strict")]
fn at_run_time<O: Operations>(edges: &[O::Operand], width: usize, out: &mut [i64]) {
    let (i, n) = (thread::index(), edges.len());
    O::apply(edges[i / n], edges[i % n], out, i * width);
    if i == 0 {
        for pair in 0..n * n {
            O::apply(edges[pair / n], edges[pair % n], out, (n * n + pair) * width);
        }
    }
}

/// A constant on the right, on the left, and on both sides.
#[kernel(maths = "strict")]
fn folded<O: Operations>(
    edges: &[O::Operand],
    #[comptime] constant: O::Operand,
    #[comptime] others: [O::Operand; CONSTANTS],
    width: usize,
    out: &mut [i64],
) {
    let i = thread::index();
    let mut at = O::apply(edges[i], constant, out, 2 * i * width);
    at = O::apply(constant, edges[i], out, at);
    if i == edges.len() - 1 {
        #[unroll]
        for other in others {
            at = O::apply(constant, other, out, at);
        }
    }
}

pub fn compare_operations<O: Operations>(edges: &[O::Operand], flushed: Flushed<O::Operand>) {
    let width = O::NAMES.len();
    let pairs = || edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)));
    on_each_device(|device| {
        let given = device.upload(edges)?;
        let cases = ["varying", "uniform"].map(|kind| pairs().map(move |(a, b)| (a, b, kind)));
        compare::<O>(device, flushed, cases.into_iter().flatten().collect(), |out| {
            at_run_time::launch::<O>(device, Grid::threads(edges.len().pow(2)), &given, width, out)
        })?;

        // All devices share the folder, and this many kernels are slow to compile.
        if device.name().starts_with("check") {
            let others = *edges.first_chunk().unwrap();
            for constant in others {
                let sides = |&a| [(a, constant, "constant b"), (constant, a, "constant a")];
                let both = others.map(|b| (constant, b, "constants"));
                compare::<O>(
                    device,
                    flushed,
                    edges.iter().flat_map(sides).chain(both).collect(),
                    |out| {
                        let grid = Grid::threads(edges.len());
                        folded::launch::<O>(device, grid, &given, constant, others, width, out)
                    },
                )?;
            }
        }
        Ok(())
    });
}

/// Reports the first wrong case of each operation.
fn compare<O: Operations>(
    device: &Device,
    flushed: Flushed<O::Operand>,
    cases: Vec<(O::Operand, O::Operand, &str)>,
    launch: impl Fn(&mut Buffer<i64>) -> Result<()>,
) -> Result<()> {
    let mut host = vec![0; O::NAMES.len()];
    let mut out = device.filled(cases.len() * host.len(), 0x5555_5555_5555_5555)?;
    launch(&mut out)?;
    let mut wrong = BTreeMap::new();
    for ((a, b, kind), got) in cases.into_iter().zip(out.to_vec()?.chunks(host.len())) {
        assert_eq!(O::apply(a, b, &mut host, 0), got.len());
        let mut lenient = host.clone();
        if flushes_subnormals(device) {
            if a.is_tiny() || b.is_tiny() {
                continue;
            }
            flushed(a, b, &mut lenient);
        }
        for (((name, host), lenient), got) in O::NAMES.iter().zip(&host).zip(&lenient).zip(got) {
            if ![host, lenient].contains(&got) {
                let report =
                    || format!("{name} of {a:?}, {b:?} ({kind}): {got:#x}, not {host:#x}\n");
                wrong.entry(name).or_insert_with(report);
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.into_values().collect::<String>());
    Ok(())
}
