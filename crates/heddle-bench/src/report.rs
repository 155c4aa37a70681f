//! Results, as a table or as one JSON object a line.

use serde_json::json;

use crate::timing::Figures;

/// One comparison of Heddle with a peer.
pub struct Row {
    /// Added to the case's name, where a case makes several comparisons.
    pub suffix: &'static str,
    pub peer: &'static str,
    pub figures: Figures,
    pub unit: Unit,
    /// The least ratio that Heddle aims for.
    pub target: Option<f64>,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
}

impl Row {
    pub fn new(peer: &'static str, figures: Figures, target: impl Into<Option<f64>>) -> Self {
        Self { suffix: "", peer, figures, unit: Unit::Seconds, target: target.into() }
    }
}

impl Unit {
    fn name(self) -> &'static str {
        match self {
            Unit::Seconds => "seconds",
            Unit::Bytes => "bytes",
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Unit::Seconds if value < 1e-6 => format!("{:.0} ns", value * 1e9),
            Unit::Seconds if value < 1e-3 => format!("{:.2} µs", value * 1e6),
            Unit::Seconds if value < 1.0 => format!("{:.2} ms", value * 1e3),
            Unit::Seconds => format!("{value:.2} s"),
            Unit::Bytes => format!("{:.1} MiB", value / f64::from(1 << 20)),
        }
    }
}

pub struct Report {
    json: bool,
    started: bool,
}

impl Report {
    pub fn new(json: bool) -> Self {
        Self { json, started: false }
    }

    pub fn print(&mut self, case: &str, device: &str, row: &Row) {
        let &Row { suffix, peer, unit, target, figures: Figures { ours, theirs, spread } } = row;
        let case = format!("{case}{suffix}");
        let ratio = theirs / ours;
        let met = target.map(|target| ratio >= target);
        if self.json {
            let object = json!({
                "case": case, "device": device, "peer": peer, "ratio": ratio, "spread": spread,
                "target": target, "met": met, "ours": ours, "theirs": theirs, "unit": unit.name(),
            });
            return println!("{object}");
        }
        if !std::mem::replace(&mut self.started, true) {
            print_line([
                "case", "device", "peer", "ours", "theirs", "ratio", "spread", "target", "",
            ]);
        }
        print_line([
            &case,
            device,
            peer,
            &unit.show(ours),
            &unit.show(theirs),
            &format!("{ratio:.3}"),
            &spread.map_or(String::new(), |spread| format!("{:.0}%", spread * 100.0)),
            &target.map_or(String::new(), |target| format!("{target:.2}")),
            met.map_or("", |met| if met { "met" } else { "MISSED" }),
        ]);
    }
}

fn print_line([case, device, peer, ours, theirs, ratio, spread, target, met]: [&str; 9]) {
    let figures = format!("{ours:>10} {theirs:>10} {ratio:>7} {spread:>6} {target:>6}");
    println!("{}", format!("{case:24}  {device:6} {peer:21} {figures}  {met}").trim_end());
}
