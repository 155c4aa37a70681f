use heddle::prelude::*;

#[kernel]
fn method_of_std(y: &mut [u32]) {
    y.select_nth_unstable(1);
}

#[kernel]
fn function_of_std(y: &mut [u32]) {
    y[0] = std::process::id();
}

#[kernel]
fn wide_integer(y: &mut [u64]) {
    y[0] = ((y[1] as u128 * 3) >> 64) as u64;
}

#[kernel]
fn character(y: &mut [u32]) {
    let letter = 'a';
    y[0] = letter as u32;
}

macro_rules! twice {
    ($x:expr) => {
        2 * $x
    };
}

#[kernel]
fn own_macro(y: &mut [u32]) {
    y[0] = twice!(y[1]);
}

#[kernel]
fn narrow_atomic(y: &[Atomic<u8>]) {
    y[0].store(1, Ordering::Relaxed);
}

fn main() {}
