//! Quantities with units, as people write and read them.

use std::time::Duration;

use heddle_tune::Metric;

/// Each metric, with its name and its unit.
pub const METRICS: [(Metric, &str, &str); 3] =
    [(Metric::Time, "time", "s"), (Metric::Energy, "energy", "J"), (Metric::Memory, "memory", "B")];

/// Those that are read, each with its size.
fn units(metric: Metric) -> &'static [(&'static str, f64)] {
    const KIB: f64 = 1024.0;
    match metric {
        Metric::Energy => &[("uJ", 1e-6), ("µJ", 1e-6), ("mJ", 1e-3), ("J", 1.0)],
        Metric::Memory => &[
            ("B", 1.0),
            ("kB", 1e3),
            ("MB", 1e6),
            ("GB", 1e9),
            ("KiB", KIB),
            ("MiB", KIB * KIB),
            ("GiB", KIB * KIB * KIB),
        ],
        _ => &[
            ("ns", 1e-9),
            ("us", 1e-6),
            ("µs", 1e-6),
            ("ms", 1e-3),
            ("s", 1.0),
            ("m", 60.0),
            ("h", 3600.0),
        ],
    }
}

pub fn metric(name: &str) -> Result<Metric, String> {
    let found = METRICS.into_iter().find(|(_, known, _)| known.eq_ignore_ascii_case(name));
    Ok(found.ok_or("the metrics are time, energy and memory")?.0)
}

pub fn name(metric: Metric) -> &'static str {
    METRICS.into_iter().find(|&(known, ..)| known == metric).map_or("", |(_, name, _)| name)
}

/// A bare number is of seconds, joules or bytes.
pub fn parse(metric: Metric, text: &str) -> Result<f64, String> {
    let scaled = |&(unit, scale): &(&str, f64)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale)
    };
    let quantity = units(metric).iter().chain([&("", 1.0)]).find_map(scaled);
    quantity.filter(|&it| it > 0.0 && it < 1e18).ok_or_else(|| {
        let names: Vec<_> = units(metric).iter().map(|&(unit, _)| unit).collect();
        format!("write a positive number, and one of {}", names.join(", "))
    })
}

pub fn duration(text: &str) -> Result<Duration, String> {
    // A clock can add any time of up to some thirty years.
    parse(Metric::Time, text).map(|seconds| Duration::from_secs_f64(seconds.min(1e9)))
}

/// Such as `553.6 µs`: four digits, and a prefix unless there is no unit.
pub fn quantity(value: f64, unit: &str) -> String {
    const PREFIXES: [&str; 11] = ["p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];
    let rounded = format!("{value:.3e}");
    let exponent: i32 = rounded.split_once('e').and_then(|it| it.1.parse().ok()).unwrap_or(0);
    if !(-12..21).contains(&exponent) {
        return format!("{rounded} {unit}");
    }
    let thousands = exponent.div_euclid(3).min(if unit == "s" { 0 } else { 6 });
    let thousands = if unit.is_empty() { 0 } else { thousands };
    let scaled = format!("{:.3e}", value / 1e3_f64.powi(thousands)).parse().unwrap_or(value);
    format!("{scaled} {}{unit}", PREFIXES[(thousands + 4) as usize]).trim_end().into()
}

#[test]
fn what_is_shown_can_be_given_as_a_limit() {
    for (metric, _, unit) in METRICS {
        let values =
            if metric == Metric::Memory { [512.0, 2.5e3, 6.4e7] } else { [2.5e-5, 0.004, 3.0] };
        for value in values {
            let read = parse(metric, &quantity(value, unit)).unwrap();
            assert!((read / value - 1.0).abs() < 1e-12, "{value} {unit}");
        }
    }
}
