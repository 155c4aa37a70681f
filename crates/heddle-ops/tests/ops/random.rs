//! Random numbers.

use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

/// The known answers that come with Random123, the authors' library.
#[test]
fn philox_gives_the_published_words() {
    assert_eq!(Philox::new(0).block(0), [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    let ones = Philox::new(u64::MAX).sequence(u64::MAX).block(u64::MAX);
    assert_eq!(ones, [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]);
    let pi =
        Philox::new(0x299f31d0_a4093822).sequence(0x03707344_13198a2e).block(0x85a308d3_243f6a88);
    assert_eq!(pi, [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
}

fn generator() -> Philox {
    Philox::new(0x1234_5678_9abc).sequence(7)
}

fn word(number: usize) -> u32 {
    generator().block(number as u64 / 4)[number % 4]
}

fn fraction(number: usize) -> f64 {
    f64::from(word(number) >> 8) / f64::from(1 << 24)
}

#[test]
fn every_device_and_layout_has_the_same_bits() {
    on_each_device(|device| {
        for (shape, how) in [([7, 149], Dense), ([7, 149], Gappy), ([1, 1], Dense), ([0, 3], Dense)]
        {
            let mut y = Stored::output(device, shape, how)?;
            random(device, generator(), RawBits, &mut y.view_mut())?;
            y.assert_is(|at| word(number(at, shape)))?;
        }
        Ok(())
    });
}

#[test]
fn distributions_follow_from_the_bits() {
    on_each_device(|device| {
        let mut y = Stored::<f32, 1>::output(device, [4099], Dense)?;
        random(device, generator(), Uniform::new(-1.0, 3.0)?, &mut y.view_mut())?;
        y.assert_is(|[i]| (4.0 * fraction(i) - 1.0) as f32)?;

        random(device, generator(), Normal::new(1.0, 2.0)?, &mut y.view_mut())?;
        y.assert_near(|[i]| {
            let radius = 2.0 * (-2.0 * (1.0 - fraction(i & !1)).ln()).sqrt();
            let (sin, cos) = (std::f64::consts::TAU * fraction(i | 1)).sin_cos();
            (1.0 + radius * [cos, sin][i % 2], (1.0 + radius) * slack::<f32>())
        })?;
        let moment = |power| {
            Ok::<_, heddle::Error>(
                y.read()?.iter().map(|x| (x - 1.0).powi(power)).sum::<f32>() / 4099.0,
            )
        };
        assert!(moment(1)?.abs() < 0.1 && (moment(2)? - 4.0).abs() < 0.3);

        let mut flags = Stored::<u8, 1>::output(device, [1031], Dense)?;
        for probability in [0.0, 0.25, 1.0] {
            random(device, generator(), Bernoulli::new(probability)?, &mut flags.view_mut())?;
            flags.assert_is(|[i]| u8::from(fraction(i) < probability))?;
        }

        let mut halves = Stored::output(device, [4099], Dense)?;
        random(device, generator(), Uniform::new(bf16::ZERO, bf16::ONE)?, &mut halves.view_mut())?;
        assert!(halves.read()?.iter().all(|x| (bf16::ZERO..bf16::ONE).contains(x)));
        Ok(())
    });
}
