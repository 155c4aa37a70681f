use heddle::prelude::*;

#[device]
struct Pair<'a> {
    from: &'a [f32],
    to: &'a mut [f32],
}

#[kernel]
fn hides_the_lifetime(pair: Pair) {
    pair.to[0] = pair.from[0];
}

#[kernel]
fn shares_what_it_writes(pair: &Pair<'_>, y: &mut [f32]) {
    y[0] = pair.to[0];
}

fn main() {}
