//! The manual's tables as bars that grow from a ratio of 1, on a logarithmic axis.

use super::cells;

const WIDTH: u32 = 760;
const ROW: usize = 18;
/// The powers of two at the axis's ends. A bar stops there.
const POWERS: [i32; 2] = [-2, 4];
const INK: &str = "#444";
const MET: &str = "#3b7dd8";
const MISSED: &str = "#d9730d";

fn x(ratio: f64) -> f64 {
    let [least, most] = POWERS.map(f64::from);
    (330.0 + 62.0 * (ratio.log2().clamp(least, most) - least)).round()
}

fn text(x: f64, y: usize, style: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x}' y='{}' {style}>{words}</text>", y + 13)
}

fn rectangle(from: f64, to: f64, y: usize, height: usize, colour: &str) -> String {
    let (x, width) = (from.min(to), (to - from).abs().max(1.0));
    format!("<rect x='{x}' y='{y}' width='{width}' height='{height}' fill='{colour}'/>")
}

/// What a line of the page shows at this height, if it is a device's heading or a result.
fn row(line: &str, y: usize) -> Option<String> {
    if let Some(heading) = line.strip_prefix("## `") {
        return Some(text(8.0, y, "font-weight='bold'", &heading.replace('`', "")));
    }
    let [case, peer, _, _, shown, _, aim, _] = cells(line)[..] else { return None };
    let (ratio, aim) = (x(shown.parse().ok()?), aim.parse().ok().map(x));
    let colour = if line.contains("**") { MISSED } else { MET };
    let past = ratio.max(x(1.0)).max(aim.unwrap_or(0.0)) + 6.0;
    let parts = [
        text(20.0, y, "", case),
        text(170.0, y, "fill='#777'", peer),
        rectangle(x(1.0), ratio, y + 3, ROW - 6, colour),
        aim.map(|aim| rectangle(aim - 1.0, aim + 1.0, y + 1, ROW - 2, INK)).unwrap_or_default(),
        text(past, y, "", shown),
    ];
    Some(parts.concat())
}

pub fn draw(page: &str) -> String {
    let top = 3 * ROW;
    let mut rows = Vec::new();
    for line in page.lines() {
        rows.extend(row(line, top + ROW * rows.len()));
    }
    let height = top + ROW * rows.len() + 8;
    let tick = |power| {
        let ratio = 2f64.powi(power);
        let colour = if power == 0 { "#999" } else { "#e6e6e6" };
        text(x(ratio), top - ROW, "text-anchor='middle'", &ratio.to_string())
            + &rectangle(x(ratio), x(ratio), top, height - top - 8, colour)
    };
    let title = "The peer's figure over Heddle's, so more is better. A tick is the aim, and orange misses it.";
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         font-family='sans-serif' font-size='12' fill='{INK}'>\n{}{}\n{}\n{}\n</svg>\n",
        rectangle(0.0, WIDTH.into(), 0, height, "white"),
        text(8.0, 8, "", title),
        (POWERS[0]..=POWERS[1]).map(tick).collect::<String>(),
        rows.join("\n"),
    )
}
