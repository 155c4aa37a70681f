use heddle::prelude::*;

fn plain(x: f32) -> f32 {
    x
}

#[kernel]
fn calls_a_function(y: &mut [f32]) {
    y[0] = plain(1.0);
}

#[kernel]
fn maps_a_function(y: &mut [[f32; 2]]) {
    y[0] = y[1].map(plain);
}

#[device]
struct Meter(f32);

impl Meter {
    fn new() -> Self {
        Self(0.0)
    }

    fn read(&self) -> f32 {
        self.0
    }
}

impl std::iter::Sum for Meter {
    fn sum<I: Iterator<Item = Self>>(_: I) -> Self {
        Self::new()
    }
}

#[kernel]
fn sums_a_struct(y: &mut [f32]) {
    y[0] = y.iter().map(|&y| Meter(y)).sum::<Meter>().0;
}

#[kernel]
fn calls_a_method(meter: Meter, y: &mut [f32]) {
    y[0] = meter.read();
}

#[kernel]
fn calls_an_associated_function(y: &mut [f32]) {
    y[0] = Meter::new().0;
}

struct Point {
    x: f32,
}

#[kernel]
fn builds_a_struct(y: &mut [f32]) {
    y[0] = Point { x: 1.0 }.x;
}

#[kernel]
fn takes_a_struct(point: Point, y: &mut [f32]) {
    y[0] = point.x;
}

fn main() {}
