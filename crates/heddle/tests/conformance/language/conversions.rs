//! Conversions that can fail, and totals of a user's types.

use std::iter::{Product, Sum};

use heddle::prelude::*;

use crate::harness::agree;

agree!(fallible_conversions: between_integers, slices_to_arrays, to_an_enum, midpoints, totals);

#[device]
fn between_integers(a: i32, b: i32) -> (Option<u8>, Option<i8>, Option<usize>, Option<i32>, i64) {
    let bytes = u32::from_ne_bytes((a * b).to_ne_bytes());
    let (byte, small) = (u8::try_from(a * b).ok(), (bytes as u8).try_into().ok());
    (byte, small, usize::try_from(a).ok(), bytes.try_into().ok(), i64::try_from(bytes).unwrap())
}

#[device]
fn slices_to_arrays(a: i32, b: i32) -> ([i32; 2], [i32; 5], usize) {
    let (mut items, len) = ([a, 1, b, 3, a - b], a.rem_euclid(4) as usize);
    let pair: Option<[i32; 2]> = items[1..][..len].try_into().ok();
    if let Ok(three) = <&mut [i32; 3]>::try_from(&mut items[..len]) {
        three[2] += 7;
    }
    let (pairs, rest) = items[len..].as_chunks_mut::<2>();
    pairs[0] = [pairs[pairs.len() - 1][1], rest.len() as i32];
    (pair.unwrap_or([-1; 2]), items, items[..len].as_chunks::<2>().0.len())
}

#[device]
enum Side {
    Left,
    Right,
}

#[device]
impl TryFrom<i32> for Side {
    type Error = i32;

    fn try_from(number: i32) -> Result<Self, Self::Error> {
        match number {
            -1 => Ok(Self::Left),
            1 => Ok(Self::Right),
            _ => Err(number),
        }
    }
}

#[device]
fn to_an_enum(a: i32, b: i32) -> [i32; 2] {
    [Side::try_from(a), b.try_into()].map(|side| side.map(|side| side as i32).unwrap_or_else(|n| n))
}

#[device]
fn midpoints(a: i32, b: i32) -> (i32, u8, f32, f32) {
    let huge = f32::MAX / 128.0;
    let floats = ((a as f32).midpoint(b as f32), (a as f32 * huge).midpoint(b as f32 * huge));
    (a.midpoint(b), (a as u8).midpoint(b as u8), floats.0, floats.1)
}

#[device]
#[derive(Clone, Copy)]
struct Gaussian(i32, i32);

#[device]
impl<'a> Sum<&'a Gaussian> for Gaussian {
    fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self {
        items.fold(Self(0, 0), |sum, item| Self(sum.0 + item.0, sum.1 + item.1))
    }
}

#[device]
impl Product for Gaussian {
    fn product<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Self(1, 0), |x, y| Self(x.0 * y.0 - x.1 * y.1, x.0 * y.1 + x.1 * y.0))
    }
}

#[device]
fn totals(a: i32, b: i32) -> [i32; 4] {
    let items = [Gaussian(a, 1), Gaussian(2, b), Gaussian(b, a)];
    let (sum, product): (Gaussian, Gaussian) = (items.iter().sum(), items.into_iter().product());
    [sum.0, sum.1, product.0, product.1]
}
