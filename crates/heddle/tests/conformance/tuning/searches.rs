//! What a search tries, what it rejects, and that the caller sees none of it.

use std::cell::Cell;

use heddle::ErrorKind;
use heddle::prelude::*;
use heddle::tuning::{Algorithms, FailureKind, Origin, Outcome, Strategy, last_choice};

use super::{SLOW, chosen, dawdle, increment, incremented, on_each_chip, searching};

fn failures(name: &str) -> Vec<(i64, FailureKind)> {
    let trials = last_choice().unwrap().trials().iter();
    let mut failures: Vec<_> = trials
        .filter_map(|trial| match &trial.outcome {
            Outcome::Failed(failure) => Some((trial.config.int(name).unwrap(), failure.kind)),
            Outcome::Measured(_) => None,
        })
        .collect();
    failures.sort_by_key(|(value, _)| *value);
    failures
}

#[test]
fn a_kernel_that_works_in_place_is_applied_once() {
    on_each_chip(|device| {
        searching().scope(|| {
            assert_eq!(incremented(device, 256)?, (Origin::Exact, 0));
            assert_eq!(last_choice().unwrap().to_string(), "increment: rounds=0 (exact)");
            Ok(())
        })
    });
}

#[test]
fn no_wrong_candidate_wins_and_each_is_recorded_with_its_reason() {
    #[kernel]
    #[tune(way = 0..=6)]
    fn halve(x: &[f32], y: &mut [f32]) {
        let (mut staging, i) =
            (shared::<f32>(if way == 4 { 1 << 24 } else { 256 }), thread::index());
        staging[i] = x[i]
            + dawdle(if way == 0 {
                SLOW
            } else if way == 6 {
                SLOW / 50
            } else {
                0
            }) as f32;
        if i == 0 {
            println!("way {way}");
        }
        match way {
            1 if i == 255 => {}
            2 => y[i] = staging[i] * 0.501,
            3 => y[i + 1] = staging[i] * 0.5,
            5 => y[i] = local::<f32>(i)[0],
            // As another order of summing might.
            6 => y[i] = staging[i] * 0.500_001,
            _ => y[i] = staging[i] * 0.5,
        }
    }
    on_each_chip(|device| {
        // It holds the right result already.
        let (x, mut y) = (device.filled(256, 2.0)?, device.filled(256, 1.0)?);
        let launch = || halve::launch(device, Grid::groups(1, 256), &x, &mut y);
        let printed = searching().scope(|| device.__runtime().capture_prints(launch))?;
        assert_eq!((chosen("way"), &*printed), ((Origin::Exact, 6), "way 6\n"));
        use FailureKind::{Invalid, Run, Wrong};
        assert_eq!(failures("way"), [(1, Wrong), (2, Wrong), (3, Run), (4, Invalid), (5, Invalid)]);

        searching()
            .tolerance(0.0)
            .scope(|| halve::launch(device, Grid::groups(1, 256), &x, &mut y))?;
        assert_eq!((chosen("way").1, y.to_vec()?), (0, vec![1.0; 256]));
        Ok(())
    });
}

#[test]
fn halves_may_round_otherwise() {
    #[kernel]
    #[tune(rounds = [SLOW, 0])]
    fn thirds(y: &mut [bf16]) {
        let third = if rounds == 0 { 0.336 } else { 0.333 };
        y[thread::index()] = bf16::from_f32(third + dawdle(rounds) as f32);
    }
    on_each_chip(|device| {
        let mut y = device.zeros(256)?;
        searching().scope(|| thirds::launch(device, Grid::threads(256), &mut y))?;
        assert_eq!(chosen("rounds"), (Origin::Exact, 0));
        Ok(())
    });
}

#[test]
fn an_item_must_be_written_even_if_its_value_is_the_poisons() {
    #[kernel]
    #[tune(way = 0..3)]
    fn find(places: &mut [i32], values: &mut [f32]) {
        let i = thread::index();
        if i > 0 || way != 1 {
            places[i] = i as i32 - 1 + dawdle(if way == 0 { SLOW } else { 0 }) as i32;
        }
        if i > 0 || way != 2 {
            values[i] = if i > 0 { 1.0 } else { f32::NAN };
        }
    }
    on_each_chip(|device| {
        let (mut places, mut values) = (device.zeros(256)?, device.zeros(256)?);
        searching().scope(|| find::launch(device, Grid::threads(256), &mut places, &mut values))?;
        assert_eq!(failures("way"), [(1, FailureKind::Wrong), (2, FailureKind::Wrong)]);
        Ok(())
    });
}

#[test]
fn a_launch_that_shows_no_work_is_not_searched_on() {
    #[kernel]
    #[tune(skips = [false, true])]
    fn scale(factor: f32, x: &mut [f32]) {
        if !skips {
            x[thread::index()] *= factor + dawdle(SLOW) as f32;
        } else if factor == 0.0 {
            x[thread::index()] = 0.0;
        }
    }
    on_each_chip(|device| {
        for (factor, threads, origin) in [
            (1.0, 256, Origin::Default),
            (0.0, 256, Origin::Default),
            (f32::NAN, 256, Origin::Default),
            (2.0, 0, Origin::Default),
            (2.0, 256, Origin::Exact),
        ] {
            let mut x = device.filled(256, 3.0)?;
            searching().scope(|| scale::launch(device, Grid::threads(threads), factor, &mut x))?;
            let choice = last_choice().unwrap();
            assert_eq!((choice.origin(), &*choice.config().to_string()), (origin, "skips=false"));
        }
        Ok(())
    });
}

#[test]
fn nothing_wins_against_a_reference_that_varies() {
    on_each_chip(|device| {
        let (calls, mut y) = (Cell::new(0), device.zeros::<f32>(256)?);
        searching().scope(|| {
            Algorithms::new("count", &[])
                .or("varying", &|stream, y| {
                    stream.fill(y, calls.replace(calls.get() + 1) as f32 + 1.0)
                })
                .or("lucky", &|stream, y| stream.fill(y, 1.0))
                .run(device, &mut y)
        })?;
        assert_eq!(last_choice().unwrap().to_string(), "count: algorithm=varying (exact)");
        Ok(())
    });
}

#[test]
fn zeros_a_recording_and_a_fault_each_leave_the_search_to_a_later_launch() {
    on_each_chip(|device| {
        searching().scope(|| {
            let mut x = device.zeros(256)?;
            device.record(|stream| increment::launch(stream, Grid::threads(256), &mut x))?;
            assert_eq!(chosen("rounds"), (Origin::Default, SLOW));
            increment::launch(device, Grid::threads(256), &mut x)?;
            assert_eq!(chosen("rounds"), (Origin::Default, SLOW));
            increment::launch(device, Grid::threads(257), &mut x)?;
            assert_eq!(device.sync().unwrap_err().kind(), ErrorKind::Fault);
            assert_eq!(incremented(device, 256)?, (Origin::Default, SLOW));
            assert_eq!(incremented(device, 256)?, (Origin::Exact, 0));
            Ok(())
        })
    });
}

#[test]
fn a_budget_of_one_trial_gives_the_default() {
    on_each_chip(|device| {
        let choice = searching().max_trials(1).scope(|| incremented(device, 256))?;
        assert_eq!((choice, last_choice().unwrap().trials().len()), ((Origin::Exact, SLOW), 1));
        Ok(())
    });
}

#[test]
fn grids_follow_the_values_and_pinned_ones_are_not_searched() {
    #[kernel]
    #[tune(group_size = [64, 32, 4096], each = [1, 2], rounds = [SLOW, 0])]
    fn count(x: &mut [u32], sizes: &[Atomic<u32>]) {
        for at in (thread::index() * each..x.len()).take(each) {
            x[at] += 1 + dawdle(rounds);
        }
        sizes[0].fetch_max((group::size() == group_size) as u32, Ordering::Relaxed);
    }
    on_each_chip(|device| {
        let (mut x, mut sizes) = (device.filled(301, 1)?, device.zeros(1)?);
        searching().strategy(Strategy::Exhaustive).scope(|| {
            let kernel = count::pin().rounds(7);
            kernel.launch_with(
                device,
                |it| Grid::threads(301usize.div_ceil(it.each)),
                &mut x,
                &mut sizes,
            )
        })?;
        assert_eq!((x.to_vec()?, sizes.to_vec()?), (vec![2; 301], vec![1]));
        let choice = last_choice().unwrap();
        assert_eq!((choice.trials().len(), choice.config().get("rounds")), (6, None));
        assert_eq!(failures("group_size"), [(4096, FailureKind::Invalid); 2]);
        Ok(())
    });
}

#[test]
fn tiles_and_their_lowering_are_tuned_on_a_misaligned_view() {
    #[kernel]
    #[tune(side = [32, 64], lowering = [Lowering::Best, Lowering::Plain], where a.rows() >= side)]
    fn square(a: &Matrix<f16>, c: &mut Matrix<f32>) {
        for out in c.tiles([side, side]) {
            let mut sum = Fragment::<f32>::zeros([side, side]);
            sum.mma(
                &a.tile([out.row(), 0], [side, 48]).load(),
                &a.tile([0, out.col()], [48, side]).load(),
            );
            out.store(&sum);
        }
    }
    on_each_chip(|device| {
        let (a, mut c) = (device.filled(40 * 40, f16::ONE)?, device.zeros(1 + 40 * 40)?);
        let mut inner = c.view_mut(1..)?;
        let (a, mut inner) = (a.tensor([40, 40])?, inner.tensor_mut([40, 40])?);
        searching().scope(|| square::launch(device, Grid::tiles(), &a, &mut inner))?;
        assert_eq!(inner.to_vec()?, [40.0; 40 * 40]);
        let mut tried: Vec<_> =
            last_choice().unwrap().trials().iter().map(|it| it.config.to_string()).collect();
        tried.sort();
        assert_eq!(
            tried,
            ["side=32, lowering=Lowering::Best", "side=32, lowering=Lowering::Plain"]
        );
        assert_eq!(failures("side"), []);
        Ok(())
    });
}

#[test]
fn the_fastest_right_algorithm_wins_and_the_next_serves_what_it_cannot() {
    on_each_chip(|device| {
        let twos = |len: usize| -> heddle::Result<String> {
            let mut y = device.zeros::<u32>(len)?;
            Algorithms::new("twos", &[len])
                .or("slow", &|stream, mut y| {
                    stream.fill(&mut y, 1)?;
                    increment::pin().rounds(SLOW).launch(stream, Grid::threads(len), &mut y)
                })
                .or("idle", &|_, _| Ok(()))
                .or("even", &|stream, y| match len % 2 {
                    0 => stream.fill(y, 2),
                    _ => Err(heddle::Error::new(ErrorKind::Unsupported, "it is odd")),
                })
                .run(device, &mut y)?;
            assert_eq!(y.to_vec()?, vec![2; len]);
            Ok(last_choice().unwrap().to_string())
        };
        searching().scope(|| {
            assert_eq!(twos(256)?, "twos: algorithm=even (exact)");
            assert_eq!(twos(255)?, "twos: algorithm=slow (exact)");
            Ok(())
        })
    });
}
