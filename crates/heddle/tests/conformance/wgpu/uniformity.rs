//! Barriers that WGSL cannot see every thread reach, and loops that a driver might cut short.

use heddle::prelude::*;

use super::on_each_adapter;
use crate::harness::{assert_same, output};

/// The bound is loaded, threads leave at each round, and a subgroup sums under a branch.
#[kernel]
pub fn dwindle(rounds: &[u32], y: &mut [u32]) {
    let me = thread::local_index() as u32;
    let mut total = 0;
    for round in 0..rounds[group::index()] {
        if me == round {
            return;
        }
        total += group::sum(1u32);
        if me.is_multiple_of(2) {
            total += 1000 * u32::from(subgroup::any(me == 2));
        }
        y[thread::index()] = total;
    }
}

/// What thread `me` of 24 leaves, where those under `lanes` share a subgroup with the third.
pub fn dwindled(rounds: u32, me: u32, lanes: u32) -> u32 {
    let round =
        |round| 23 - round + if me.is_multiple_of(2) && me < lanes && round < 2 { 1000 } else { 0 };
    (0..rounds.min(me)).map(round).sum()
}

#[test]
fn threads_that_have_left_still_come_to_barriers() {
    on_each_adapter(|device| {
        // The last would never end if its threads, which have all left, went on counting.
        let (rounds, lanes) = ([0, 5, u32::MAX], device.subgroup_size() as u32);
        let given = device.upload(&rounds)?;
        let y = output(device, 72, |y| dwindle::launch(device, Grid::groups(3, 24), &given, y))?;
        let host =
            rounds.iter().flat_map(|&rounds| (0..24).map(move |me| dwindled(rounds, me, lanes)));
        assert_same(&y, &Vec::from_iter(host));
        Ok(())
    });
}

#[kernel]
fn churn(rounds: u32, y: &mut [u32]) {
    for round in 0..rounds {
        y[0] = y[0].rotate_left(5) ^ round;
    }
}

#[test]
fn a_long_loop_runs_to_its_end() {
    on_each_adapter(|device| {
        let y = output(device, 1, |y| churn::launch(device, Grid::threads(1), 200_000, y))?;
        assert_eq!(y[0], (0..200_000).fold(0, |state: u32, round| state.rotate_left(5) ^ round));
        Ok(())
    });
}
