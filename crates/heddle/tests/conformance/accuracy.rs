//! Measures each maths function's error, and holds it to the bounds that docs/accuracy.md promises.
//!
//! The reference is `pxfm`, whose functions are correctly rounded. With `--no-capture` each device's
//! table is printed, and `HEDDLE_ACCURACY_SAMPLES` sets how many arguments each function gets.

use std::f64::consts::PI;
use std::fmt::Write;
use std::ops::Range;

use heddle::prelude::*;
use heddle::{Argument, ArgumentMut, Result};

use crate::harness::{flushes_subnormals, on_each_device, output};

const MANUAL: &str = include_str!("../../../../docs/accuracy.md");

struct Function {
    name: &'static str,
    reference: fn(f64, f64) -> f64,
    /// Half of the arguments come from here, and in fast maths all do.
    usual: Range<f64>,
}

macro_rules! functions {
    ($x:ident, $y:ident: $($name:ident $usual:expr => $call:expr, $reference:expr;)+) => {
        #[allow(unused_variables)]
        const FUNCTIONS: &[Function] =
            &[$(Function { name: stringify!($name), reference: |$x, $y| $reference, usual: $usual }),+];

        /// Each function has a run of `arguments`, with one pair for each thread.
        #[device]
        #[allow(unused_variables, unused_assignments)]
        fn evaluate<F: Float>(arguments: &[[F; 2]], results: &mut [F]) {
            let mut at = thread::index();
            $(
                let [$x, $y] = arguments[at];
                results[at] = $call;
                at += thread::count();
            )+
        }
    };
}

functions! {
    x, y:
    div -100.0..100.0 => x / y, x / y;
    sqrt 0.0..100.0 => x.sqrt(), x.sqrt();
    rsqrt 0.0..100.0 => rsqrt(x), pxfm::f_rsqrt(x);
    cbrt -100.0..100.0 => x.cbrt(), pxfm::f_cbrt(x);
    hypot -100.0..100.0 => x.hypot(y), pxfm::f_hypot(x, y);
    exp -20.0..20.0 => x.exp(), pxfm::f_exp(x);
    exp2 -20.0..20.0 => x.exp2(), pxfm::f_exp2(x);
    exp_m1 -5.0..5.0 => x.exp_m1(), pxfm::f_expm1(x);
    ln 0.0..10.0 => x.ln(), pxfm::f_log(x);
    log2 0.0..10.0 => x.log2(), pxfm::f_log2(x);
    log10 0.0..10.0 => x.log10(), pxfm::f_log10(x);
    ln_1p -1.0..5.0 => x.ln_1p(), pxfm::f_log1p(x);
    powf 0.0..10.0 => x.powf(y), pxfm::f_pow(x, y);
    sin -PI..PI => x.sin(), pxfm::f_sin(x);
    cos -PI..PI => x.cos(), pxfm::f_cos(x);
    tan -1.5..1.5 => x.tan(), pxfm::f_tan(x);
    asin -1.0..1.0 => x.asin(), pxfm::f_asin(x);
    acos -1.0..1.0 => x.acos(), pxfm::f_acos(x);
    atan -5.0..5.0 => x.atan(), pxfm::f_atan(x);
    atan2 -5.0..5.0 => x.atan2(y), pxfm::f_atan2(x, y);
    sinh -10.0..10.0 => x.sinh(), pxfm::f_sinh(x);
    cosh -10.0..10.0 => x.cosh(), pxfm::f_cosh(x);
    tanh -5.0..5.0 => x.tanh(), pxfm::f_tanh(x);
    asinh -5.0..5.0 => x.asinh(), pxfm::f_asinh(x);
    acosh 1.0..5.0 => x.acosh(), pxfm::f_acosh(x);
    atanh -1.0..1.0 => x.atanh(), pxfm::f_atanh(x);
    erf -4.0..4.0 => erf(x), pxfm::f_erf(x);
    erfc -4.0..9.0 => erfc(x), pxfm::f_erfc(x);
}

/// In fast maths these have an absolute error, so a result below 1 is measured in the ULP of 1.
const ABSOLUTE_WHEN_FAST: [&str; 6] = ["ln", "log2", "log10", "sin", "cos", "tan"];

#[kernel(maths = "strict")]
fn strict<F: Float>(arguments: &[[F; 2]], results: &mut [F]) {
    evaluate(arguments, results);
}

#[kernel]
fn standard<F: Float>(arguments: &[[F; 2]], results: &mut [F]) {
    evaluate(arguments, results);
}

#[kernel(maths = "fast")]
fn fast<F: Float>(arguments: &[[F; 2]], results: &mut [F]) {
    evaluate(arguments, results);
}

fn arguments<F: Float>(function: &Function, is_fast: bool, count: usize) -> Vec<[F; 2]> {
    let mut random = fastrand::Rng::with_seed(1);
    let whole = [0.0, 0.5, 1.0, 2.0, 3.0, PI, PI / 2.0, f64::INFINITY, f64::NAN].map(F::from_f64);
    let limits = [F::MAX, F::MIN_POSITIVE, F::from_bits(Number::ONE)];
    let specials = Vec::from_iter(whole.into_iter().chain(limits).flat_map(|x| [x, -x]));
    let specials = specials.iter().flat_map(|&x| specials.iter().map(move |&y| [x, y]));
    let Range { start, end } = function.usual;
    let mut draw = |round: usize| match round % 4 {
        0 if !is_fast => F::from_bits(random.u64(..).cast()),
        // Where results overflow or vanish, and where an angle's reduction changes its way.
        1 if !is_fast => F::from_f64((random.f64() - 0.5) * 2f64.powi(random.i32(-30..30))),
        _ => F::from_f64(start + random.f64() * (end - start)),
    };
    let drawn = (0..).map(|round| [draw(round), draw(round + round / 4)]);
    specials.filter(|_| !is_fast).chain(drawn).take(count).collect()
}

/// How many steps lie between two floats. A wrong sign or a wrong NaN is infinitely far.
fn distance<F: Float>(got: F, exact: F) -> f64 {
    if got.is_nan() || exact.is_nan() {
        if got.is_nan() == exact.is_nan() { 0.0 } else { f64::INFINITY }
    } else if got.is_sign_negative() != exact.is_sign_negative() {
        f64::INFINITY
    } else {
        got.to_bits().abs_diff(exact.to_bits()).to_f64()
    }
}

/// Whether its last digit would be subnormal, in the type in which it is computed.
fn is_tiny<F: Float>(number: F) -> bool {
    let least = if size_of::<F>() == 8 { 2f64.powi(-970) } else { 2f64.powi(-103) };
    number != F::ZERO && number.abs().to_f64() < least
}

type Launch<F> =
    fn(&Device, Grid, &dyn Argument<[[F; 2]]>, &mut dyn ArgumentMut<[F]>) -> Result<()>;

/// Each function's worst error, and the call that has it.
fn measure<F: Float>(device: &Device, launch: Launch<F>, is_fast: bool) -> Vec<(f64, String)> {
    let count = std::env::var("HEDDLE_ACCURACY_SAMPLES").map_or(2000, |text| text.parse().unwrap());
    let all = Vec::from_iter(FUNCTIONS.iter().flat_map(|each| arguments(each, is_fast, count)));
    let (grid, given) = (Grid::threads(count), device.upload(&all).unwrap());
    let results = output(device, all.len(), |out| launch(device, grid, &given, out)).unwrap();
    let worst = |(function, (arguments, results)): (&Function, (&[[F; 2]], &[F]))| {
        let is_absolute = is_fast && ABSOLUTE_WHEN_FAST.contains(&function.name);
        let errors = arguments.iter().zip(results).map(|(&[x, y], &got)| {
            let exact = F::from_f64((function.reference)(x.to_f64(), y.to_f64()));
            let error = if flushes_subnormals(device) && [x, y, exact].into_iter().any(is_tiny) {
                0.0
            } else if is_absolute && exact.abs() < F::ONE && got.is_finite() {
                ((got - exact).abs() / F::EPSILON).to_f64().ceil()
            } else {
                distance(got, exact)
            };
            (error, [x, y, got, exact])
        });
        let (error, [x, y, got, exact]) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        (error, format!("{}({x:?}, {y:?}) is {got:?}, not {exact:?}", function.name))
    };
    FUNCTIONS.iter().zip(all.chunks(count).zip(results.chunks(count))).map(worst).collect()
}

/// The manual's first row for a function has its bounds: for `f32`, `f64`, halves and fast maths.
fn bounds(name: &str) -> Vec<f64> {
    let row = MANUAL.lines().find_map(|line| line.strip_prefix(&format!("| `{name}` |"))).unwrap();
    row.split('|').take(4).map(|cell| cell.trim().parse().unwrap()).collect()
}

#[test]
fn each_function_is_within_its_documented_bound() {
    on_each_device(|device| {
        let columns = [
            ("f32 strict", 0, measure::<f32>(device, strict::launch, false)),
            ("f32", 0, measure::<f32>(device, standard::launch, false)),
            ("f64 strict", 1, measure::<f64>(device, strict::launch, false)),
            ("f64", 1, measure::<f64>(device, standard::launch, false)),
            ("f16", 2, measure::<f16>(device, standard::launch, false)),
            ("bf16", 2, measure::<bf16>(device, standard::launch, false)),
            ("f32 fast", 3, measure::<f32>(device, fast::launch, true)),
        ];
        let headings = columns.each_ref().map(|column| column.0).join(" | ");
        let (mut table, mut excesses) = (format!("{device}\n| ULP | {headings} |"), String::new());
        for (row, Function { name, .. }) in FUNCTIONS.iter().enumerate() {
            write!(table, "\n| `{name}` |").unwrap();
            for (heading, bound, errors) in &columns {
                let (error, call) = &errors[row];
                write!(table, " {error} |").unwrap();
                if *error > bounds(name)[*bound] {
                    writeln!(excesses, "{heading}: {call}: {error} ULP").unwrap();
                }
            }
        }
        println!("{table}");
        assert!(excesses.is_empty(), "{excesses}");
        Ok(())
    });
}
