//! The other tests' checks, on random shapes and arrangements.

use fastrand::Rng;
use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;
use crate::{attention, conv, matmul, reductions, rows};

/// Often at or beside a power of two.
fn len(random: &mut Rng, most: usize) -> usize {
    let power = 1 << random.u32(..=most.ilog2());
    [power, power + 1, (power - 1).max(1), random.usize(1..=most)][random.usize(..4)]
}

fn arrangement<const N: usize>(random: &mut Rng) -> Arrangement<N> {
    let mut order = std::array::from_fn(|axis| axis);
    random.shuffle(&mut order);
    [Dense, Gappy, Shifted, Permuted(order), Permuted(order)][random.usize(..5)]
}

fn check<T: Real>(device: &Device, random: &mut Rng) -> Result<()> {
    let [m, n, k, few] = [150, 300, 600, 3].map(|most| len(random, most));
    let arrangements = [(); 3].map(|()| arrangement(random));
    matmul::check::<T>(device, [few, m, n, k], arrangements, random.bool())?;

    let [groups, channels, filters, height, width] = [2, 33, 20, 3, 3].map(|it| len(random, it));
    let input = [few, groups * channels, 10 + len(random, 6), 10 + len(random, 6)];
    let window = [1, 0, 1].map(|least| [(); 2].map(|()| random.usize(least..3)));
    let shapes = [input, [groups * filters, channels, height, width]];
    conv::check::<T>(device, shapes, window, arrangement(random))?;

    let [lengths, widths] = [[20, 150], [70, 40]].map(|most| most.map(|it| len(random, it)));
    let (heads, how) = ([few * groups, groups], arrangement(random));
    attention::check::<T>(device, heads, lengths, widths, how, random.bool())?;

    let (shape, axis) = ([len(random, 40), len(random, 5000)], random.usize(..2));
    let x = Stored::<T, 2>::random(device, shape, arrangement(random), 1)?;
    rows::check_softmax(device, &x, arrangement(random), axis)?;
    rows::check_norm(device, &x, axis, random.bool())?;
    reductions::check_recurrence(device, shape, arrangement(random), axis)?;
    let sums = reductions::reduced::<_, T, 2>(device, Sum, &x, axis)?;
    sums.assert_near(|at| sum_of::<T>(x.line(at, axis).into_iter().map(T::to_f64)))
}

#[test]
#[ignore = "it compiles hundreds of kernels"]
fn random_shapes() {
    on_each_device(|device| {
        (0..12).try_for_each(|seed| {
            println!("seed {seed}");
            let check = if seed % 2 == 0 { check::<f32> } else { check::<bf16> };
            check(device, &mut Rng::with_seed(seed))
        })
    });
}
