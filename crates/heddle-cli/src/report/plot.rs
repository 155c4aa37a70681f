//! Axes, dots and lines in SVG.

use std::collections::BTreeSet;

use super::html::escape;
use crate::units::quantity;

pub type Point = (f64, f64);

/// Keeps the arithmetic of an axis finite.
const EXTREME: f64 = 1e100;
const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 360.0;
const LEFT: f64 = 110.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 46.0;

pub struct Axis {
    name: &'static str,
    unit: &'static str,
    /// The ends, as logarithms if it is logarithmic.
    low: f64,
    high: f64,
    is_logarithmic: bool,
}

impl Axis {
    /// One that has room for the values. It is logarithmic if they are positive and far apart.
    pub fn fitting(
        name: &'static str,
        unit: &'static str,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let (low, high) = (values.into_iter().map(|value| value.clamp(-EXTREME, EXTREME)))
            .fold((EXTREME, -EXTREME), |(low, high), value| (low.min(value), high.max(value)));
        let is_logarithmic = low > 0.0 && high > 8.0 * low;
        let (low, high) = if is_logarithmic { (low.log10(), high.log10()) } else { (low, high) };
        let least = if is_logarithmic { 0.0 } else { high.abs() / 50.0 };
        let margin = ((high - low) / 20.0).max(least);
        let margin = if margin > 1.0 / EXTREME { margin } else { 1.0 };
        Self { name, unit, low: low - margin, high: high + margin, is_logarithmic }
    }

    /// One for the numbers from 1 to `count`.
    pub fn counting(name: &'static str, count: usize) -> Self {
        let high = (count as f64 * 1.01).max(count as f64 + 1.0).max(6.0);
        Self { name, unit: "", low: 0.0, high, is_logarithmic: false }
    }

    pub fn ends(&self) -> [f64; 2] {
        [self.low, self.high].map(|end| if self.is_logarithmic { 10_f64.powf(end) } else { end })
    }

    /// Where a value lies, if the axis is drawn from `start` to `end`.
    pub fn place(&self, value: f64, start: f64, end: f64) -> f64 {
        let value = if self.is_logarithmic { value.max(0.0).log10() } else { value };
        start + (end - start) * ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// Up to about `most` round values, with their labels.
    pub fn ticks(&self, most: f64) -> Vec<(f64, String)> {
        let span = self.high - self.low;
        let mut values: Vec<f64> = if self.is_logarithmic {
            let choices: [&[f64]; 2] = [&[1.0, 2.0, 5.0], &[1.0, 3.0]];
            let digits = choices.into_iter().find(|it| it.len() as f64 * span <= most);
            let powers = (self.low.floor() as i32..=self.high.ceil() as i32)
                .step_by((span / most).ceil() as usize)
                .map(|exponent| 10_f64.powi(exponent));
            let digits = digits.unwrap_or(&[1.0]);
            powers.flat_map(|power| digits.iter().map(move |digit| digit * power)).collect()
        } else {
            let power = 10_f64.powf((span / most).log10().floor());
            let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * power);
            let step = steps.into_iter().find(|step| span / step <= most).unwrap_or(span);
            (0..=most as i32)
                .map(|nth| ((self.low / step).ceil() + f64::from(nth)) * step)
                .collect()
        };
        let [low, high] = self.ends();
        values.retain(|value| (low..=high).contains(value));
        values.into_iter().map(|value| (value, quantity(value, self.unit))).collect()
    }

    fn title(&self) -> String {
        format!("{}{}", self.name, if self.is_logarithmic { " (log scale)" } else { "" })
    }
}

pub struct Plot {
    x: Axis,
    y: Axis,
    body: String,
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Self {
        let mut body = String::new();
        for (value, label) in x.ticks(10.0) {
            let x = x.place(value, LEFT, RIGHT);
            body += &format!("<path class=grid d='M{x:.0} {TOP}V{BOTTOM}' />");
            body += &text("middle", (x, BOTTOM + 17.0), &label);
        }
        for (value, label) in y.ticks(8.0) {
            let y = y.place(value, BOTTOM, TOP);
            body += &format!("<path class=grid d='M{LEFT} {y:.0}H{RIGHT}' />");
            body += &text("end", (LEFT - 8.0, y + 4.0), &label);
        }
        body += &format!("<path class=frame d='M{LEFT} {TOP}V{BOTTOM}H{RIGHT}' />");
        body += &text("middle", ((LEFT + RIGHT) / 2.0, HEIGHT - 6.0), &x.title());
        let title = text("middle", (-(TOP + BOTTOM) / 2.0, 14.0), &y.title());
        Self { x, y, body: format!("{body}<g transform='rotate(-90)'>{title}</g>\n") }
    }

    fn place(&self, (x, y): Point) -> Point {
        (self.x.place(x, LEFT, RIGHT), self.y.place(y, BOTTOM, TOP))
    }

    /// Dots that fall on one spot are drawn once, which bounds the size of the page.
    pub fn dots(&mut self, class: &str, points: impl IntoIterator<Item = Point>) {
        let spot = |(x, y): Point| (x.round() as i32, y.round() as i32);
        let spots: BTreeSet<_> = points.into_iter().map(|it| spot(self.place(it))).collect();
        let path: String = spots.iter().map(|(x, y)| format!("M{x} {y}h0")).collect();
        let size = if spots.len() > 1000 { 2 } else { 5 };
        self.body += &format!("<path class='dots {class}' stroke-width={size} d='{path}' />\n");
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Point>) {
        let mut spots: Vec<_> = (points.into_iter().map(|point| self.place(point)))
            .map(|(x, y)| format!("{x:.0},{y:.0}"))
            .collect();
        spots.dedup();
        self.body += &format!("<polyline class=line points='{}' />\n", spots.join(" "));
    }

    /// A line that keeps each point's height until the next.
    pub fn stairs(&mut self, points: &[Point]) {
        let steps = points.windows(2).flat_map(|pair| [pair[0], (pair[1].0, pair[0].1), pair[1]]);
        self.line(steps);
    }

    /// A large dot, which shows `tip` under the pointer.
    pub fn mark(&mut self, point: Point, tip: &str) {
        let ((x, y), tip) = (self.place(point), escape(tip));
        self.body += &format!("<circle cx={x:.0} cy={y:.0} r=5><title>{tip}</title></circle>\n");
    }

    pub fn finish(self) -> String {
        svg((WIDTH, HEIGHT), &format!("{} against {}", self.y.name, self.x.name), &self.body)
    }
}

pub fn text(anchor: &str, (x, y): Point, text: &str) -> String {
    format!("<text x={x:.0} y={y:.0} text-anchor={anchor}>{}</text>", escape(text))
}

pub fn svg((width, height): Point, label: &str, body: &str) -> String {
    let label = escape(label);
    format!("<svg viewBox='0 0 {width} {height}' role=img aria-label='{label}'>\n{body}</svg>")
}
