//! Whether a candidate's output agrees with the reference's. `heddle tune` shares this rule.

pub use heddle_ir::Type;

use crate::{bf16, f16};

/// Each byte of an output that is yet to be written. It makes a NaN that arithmetic does not.
pub const POISON: u8 = 0xff;
/// About so many numbers stand for an output in its median.
const SAMPLE: usize = 1024;

/// A number whose bits are not those expected.
pub struct Difference {
    /// Counted in numbers.
    pub at: usize,
    pub found: f64,
    pub expected: f64,
    /// How far apart they are. It is NaN, and so within no bound, unless both are finite or both NaN.
    pub error: f64,
}

/// A few roundings for halves; for other floats, what adding many terms in another order may cost.
pub fn usual_tolerance(ty: Type) -> f64 {
    match ty {
        Type::F16 => 4e-3,
        Type::BF16 => 3e-2,
        Type::F32 => 1e-4,
        Type::F64 => 1e-11,
        _ => 0.0,
    }
}

pub fn differences(ty: Type, found: &[u8], expected: &[u8]) -> impl Iterator<Item = Difference> {
    let pairs = items(ty, found).zip(items(ty, expected)).enumerate();
    pairs.filter(|(_, (a, b))| a != b).map(move |(at, (a, b))| {
        let (found, expected) = (read(ty, a), read(ty, b));
        let is_written_nan =
            |number: f64, bytes: &[u8]| number.is_nan() && bytes.iter().any(|&it| it != POISON);
        let error = match (found - expected).abs() {
            // Integers of 64 bits may differ, yet be the same float.
            error if ty.is_int() => error.max(1.0),
            error if error.is_finite() => error,
            _ if is_written_nan(found, a) && is_written_nan(expected, b) => 0.0,
            _ => f64::NAN,
        };
        Difference { at, found, expected, error }
    })
}

/// The first number that is off by more than `tolerance` of its own magnitude. Sums may cancel to
/// nearly 0, so a small one is judged by the output's typical magnitude.
pub fn first_stray(ty: Type, found: &[u8], expected: &[u8], tolerance: f64) -> Option<Difference> {
    if found == expected {
        return None;
    }
    let typical = typical_magnitude(ty, expected);
    let is_close = |it: &Difference| it.error <= tolerance * it.expected.abs().max(typical);
    differences(ty, found, expected).find(|it| !is_close(it))
}

/// Whether a run has changed some number to one that is neither 0 nor NaN. If the reference has not,
/// a candidate could skip any of its work and still agree with it.
pub fn is_telling(ty: Type, before: &[u8], after: &[u8]) -> bool {
    differences(ty, after, before).any(|it| it.found != 0.0 && !it.found.is_nan())
}

/// The lesser of the median of what is not 0, which outliers cannot raise, and the root mean square,
/// which is low where most is 0.
fn typical_magnitude(ty: Type, bytes: &[u8]) -> f64 {
    // An odd stride reaches each column of a matrix whose width is a power of two.
    let stride = (items(ty, bytes).len() / SAMPLE) | 1;
    let sample = items(ty, bytes).step_by(stride).map(|it| read(ty, it).abs());
    let mut sample: Vec<_> = sample.filter(|it| it.is_normal()).collect();
    sample.sort_unstable_by(f64::total_cmp);
    let Some(&median) = sample.get(sample.len().saturating_sub(1) / 2) else { return 0.0 };
    let add = |(sum, count), it: f64| (sum + (it / median).powi(2), count + 1.0);
    let (squares, count): (f64, f64) =
        numbers(ty, bytes).filter(|it| it.is_finite()).fold((0., 0.), add);
    median * (squares / count).sqrt().min(1.0)
}

pub fn numbers(ty: Type, bytes: &[u8]) -> impl Iterator<Item = f64> {
    items(ty, bytes).map(move |it| read(ty, it))
}

fn items(ty: Type, bytes: &[u8]) -> std::slice::ChunksExact<'_, u8> {
    bytes.chunks_exact(ty.size() as usize)
}

fn read(ty: Type, bytes: &[u8]) -> f64 {
    use bytemuck::pod_read_unaligned as read;
    match ty {
        Type::Bool | Type::U8 => bytes[0].into(),
        Type::I8 => read::<i8>(bytes).into(),
        Type::U16 => read::<u16>(bytes).into(),
        Type::I16 => read::<i16>(bytes).into(),
        Type::U32 => read::<u32>(bytes).into(),
        Type::I32 => read::<i32>(bytes).into(),
        Type::U64 => read::<u64>(bytes) as f64,
        Type::I64 => read::<i64>(bytes) as f64,
        Type::F16 => read::<f16>(bytes).into(),
        Type::BF16 => read::<bf16>(bytes).into(),
        Type::F32 => read::<f32>(bytes).into(),
        Type::F64 => read(bytes),
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::cast_slice;

    use super::*;

    fn stray(found: &[f32], expected: &[f32]) -> Option<usize> {
        first_stray(Type::F32, cast_slice(found), cast_slice(expected), 1e-4).map(|it| it.at)
    }

    #[test]
    fn floats_may_round_but_not_go_unwritten() {
        let (nan, infinity, poison) = (f32::NAN, f32::INFINITY, f32::from_bits(!0));
        let expected = [100.0, 0.0, nan, infinity];
        assert_eq!(stray(&[100.001, 0.001, -nan, infinity], &expected), None);
        assert_eq!(stray(&[nan; 4], &expected), Some(0));
        assert_eq!(stray(&[100.0, 0.1, nan, infinity], &expected), Some(1));
        assert_eq!(stray(&[100.0, 0.0, 1.0, infinity], &expected), Some(2));
        assert_eq!(stray(&[100.0, 0.0, poison, infinity], &expected), Some(2));
        assert_eq!(stray(&[100.0, 0.0, nan, f32::MAX], &expected), Some(3));
    }

    #[test]
    fn neither_an_outlier_nor_a_lone_number_excuses_the_rest() {
        assert_eq!(stray(&[1e9, 1.0, 2.0], &[1e9, 1.0, 1.0]), Some(2));
        let mut expected = [0.0; 400];
        expected[0] = 1.0;
        let mut found = expected;
        found[1] = 5e-5;
        assert_eq!(stray(&found, &expected), Some(1));
    }

    #[test]
    fn wide_integers_must_be_equal() {
        let [found, expected] = [u64::MAX, u64::MAX - 1].map(u64::to_ne_bytes);
        assert!(first_stray(Type::U64, &found, &expected, usual_tolerance(Type::U64)).is_some());
    }
}
