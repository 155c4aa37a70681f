//! Atomics, in buffers and in shared memory.

use heddle::AtomicNumber;
use heddle::prelude::*;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use crate::harness::{assert_fault, assert_same, flushes_subnormals, on_each_device, output};

const GROUPS: usize = 3;
const SIZE: usize = 70;
const CELLS: usize = 6;

/// Small whole numbers, so that sums of floats are exact. Negative ones wrap or saturate.
#[device]
fn operand<T: Number>(i: usize) -> T {
    ((i * 37 % 101) as i32 - 20).cast()
}

/// Each result is the same in any order.
#[device]
fn contend<T: AtomicNumber>(cells: &[Atomic<T>], i: usize) {
    cells[0].fetch_add(i.cast(), Relaxed);
    cells[1].fetch_sub((i % 3).cast(), Relaxed);
    cells[2].fetch_min(operand(i), Relaxed);
    cells[3].fetch_max(operand(i), AcqRel);
    let mut seen = cells[4].load(Relaxed);
    while let Err(found) = cells[4].compare_exchange(seen, seen + T::ONE, SeqCst, Relaxed) {
        seen = found;
    }
    let below_limit = |old: T| (old < 1050.cast()).then(|| old + T::ONE);
    let _ = cells[5].fetch_update(Relaxed, Relaxed, below_limit);
}

#[kernel]
fn contended<T: AtomicNumber>(global: &[Atomic<T>], of_groups: &mut [T]) {
    let (cells, i) = (shared::<Atomic<T>>(CELLS), thread::local_index());
    if i < CELLS {
        cells[i].store(1000.cast(), Relaxed);
    }
    group::sync();
    contend(global, thread::index());
    contend(&cells, i);
    group::sync();
    if i < CELLS {
        of_groups[group::index() * CELLS + i] = cells[i].load(Relaxed);
    }
}

fn contends<T: AtomicNumber>(device: &Device) -> heddle::Result<()> {
    let host = |threads: usize| -> [T; CELLS] {
        let (start, operands) = (1000.cast::<T>(), || (0..threads).map(operand::<T>));
        [
            (1000 + (0..threads).sum::<usize>()).cast(),
            (1000 - (0..threads).map(|i| i % 3).sum::<usize>()).cast(),
            operands().fold(start, T::lesser),
            operands().fold(start, T::greater),
            (1000 + threads).cast(),
            1050.cast(),
        ]
    };
    let (grid, mut global) = (Grid::groups(GROUPS, SIZE), device.filled(CELLS, 1000.cast())?);
    let of_groups =
        output(device, GROUPS * CELLS, |y| contended::launch::<T>(device, grid, &mut global, y))?;
    assert_eq!(global.to_vec()?, host(GROUPS * SIZE));
    assert_eq!(of_groups, host(SIZE).repeat(GROUPS));
    Ok(())
}

#[test]
fn integers_under_contention() {
    on_each_device(|device| {
        [contends::<u32>, contends::<i32>, contends::<u64>, contends::<i64>]
            .iter()
            .try_for_each(|test| test(device))
    });
}

#[test]
fn floats_under_contention() {
    on_each_device(|device| contends::<f32>(device).and(contends::<f64>(device)));
}

#[kernel]
fn previous_values(bits: &[Atomic<u64>], y: &mut [[u64; 8]]) {
    let (own, i) = (&bits[thread::index()], thread::index() as u64);
    y[thread::index()] = [
        own.fetch_or(i << 40 | 6, Relaxed),
        own.fetch_and(!2, Acquire),
        own.fetch_xor(u64::MAX, Release),
        own.fetch_add(u64::MAX, SeqCst),
        own.swap(i, AcqRel),
        own.compare_exchange(3, 77, Relaxed, Relaxed).unwrap_or(u64::MAX),
        own.fetch_sub(5, Relaxed),
        own.load(SeqCst),
    ];
}

#[test]
fn each_update_gives_the_previous_value() {
    let host = (0..20).map(|i| {
        let own = std::sync::atomic::AtomicU64::new(9);
        [
            own.fetch_or(i << 40 | 6, Relaxed),
            own.fetch_and(!2, Relaxed),
            own.fetch_xor(u64::MAX, Relaxed),
            own.fetch_add(u64::MAX, Relaxed),
            own.swap(i, Relaxed),
            own.compare_exchange(3, 77, Relaxed, Relaxed).unwrap_or(u64::MAX),
            own.fetch_sub(5, Relaxed),
            own.load(Relaxed),
        ]
    });
    on_each_device(|device| {
        let mut bits = device.filled(20, 9)?;
        let y = output(device, 20, |y| {
            previous_values::launch(device, Grid::threads(20), &mut bits, y)
        })?;
        assert_same(&y, &Vec::from_iter(host.clone()));
        Ok(())
    });
}

#[kernel]
fn special_floats(x: &[f32], cells: &[[Atomic<f32>; 4]]) {
    let (i, n) = (thread::index(), x.len());
    let ([sum, least, greatest, exchanged], value) = (&cells[i], x[i % n]);
    sum.fetch_add(value, Relaxed);
    least.fetch_min(value, Relaxed);
    greatest.fetch_max(value, Relaxed);
    let _ = exchanged.compare_exchange(value, 7.0, Relaxed, Relaxed);
}

#[test]
fn floats_keep_subnormals_and_are_exchanged_by_their_bits() {
    // Either zero may be the lesser, and NaNs are all alike.
    let spell = |[sum, least, greatest, exchanged]: [f32; 4]| {
        format!("{:?}", [sum, least + 0.0, greatest + 0.0, exchanged])
    };
    on_each_device(|device| {
        let least = if flushes_subnormals(device) { f32::MIN_POSITIVE } else { 1e-40 };
        let x = [0.0, -0.0, least, -1.0, -2.0, f32::NAN, f32::INFINITY];
        let pairs = || x.iter().flat_map(|&old| x.map(|value| (old, value)));
        let host = pairs().map(|(old, value)| {
            let exchanged = if old.to_bits() == value.to_bits() { 7.0 } else { old };
            [old + value, old.min(value), old.max(value), exchanged]
        });
        let mut cells = device.upload(&Vec::from_iter(pairs().map(|(old, _)| [old; 4])))?;
        special_floats::launch(
            device,
            Grid::threads(cells.len()),
            &device.upload(&x)?,
            &mut cells,
        )?;
        assert_same(
            &Vec::from_iter(cells.to_vec()?.into_iter().map(spell)),
            &Vec::from_iter(host.map(spell)),
        );
        Ok(())
    });
}

#[kernel]
fn compact(x: &[usize], counts: &[Atomic<u32>], kept: &mut [[usize; 256]]) {
    let value = x[thread::index()];
    if !value.is_multiple_of(3) {
        let ticket = counts[value % 2].fetch_add(1, Relaxed);
        kept[value % 2][ticket as usize] = value;
    }
}

#[test]
fn no_two_threads_draw_the_same_ticket() {
    on_each_device(|device| {
        let (x, mut counts) = (device.upload(&Vec::from_iter(0..768))?, device.zeros(2)?);
        let kept = output(device, 2, |kept| {
            compact::launch(device, Grid::threads(768), &x, &mut counts, kept)
        })?;
        assert_eq!(counts.to_vec()?, [256, 256]);
        let mut kept = kept.into_flattened();
        kept.sort();
        assert_same(&kept, &Vec::from_iter((0..768).filter(|value| value % 3 != 0)));

        let kept = output(device, 2, |kept| {
            compact::launch(device, Grid::threads(2), &x, &mut device.zeros(1)?, kept)
        });
        assert_fault(
            kept.map(drop),
            heddle::FaultKind::OutOfRange,
            include_str!("atomics.rs"),
            "counts[value % 2]",
        );
        Ok(())
    });
}

/// The last group to finish adds up what all have published.
#[kernel]
fn last_group_sums(finished: &[Atomic<u32>], parts: &mut [usize], total: &mut [usize]) {
    let part = group::sum(thread::index());
    if thread::local_index() == 0 {
        parts[group::index()] = part;
        fence(Release);
        if finished[0].fetch_add(1, Relaxed) as usize == group::count() - 1 {
            fence(Acquire);
            total[0] = parts.iter().sum();
        }
    }
}

#[test]
fn fences_publish_plain_writes_between_groups() {
    on_each_device(|device| {
        let (mut finished, mut parts) = (device.zeros(1)?, device.zeros(200)?);
        let total = output(device, 1, |total| {
            last_group_sums::launch(device, Grid::groups(200, 40), &mut finished, &mut parts, total)
        })?;
        assert_eq!(total, [(0..8000).sum::<usize>()]);
        Ok(())
    });
}

#[kernel]
fn locked_count(lock: &[Atomic<u32>], count: &mut [usize]) {
    // A lane that left the loop with the lock would wait there for the lanes that want it.
    let mut done = false;
    while !done {
        if lock[0].compare_exchange_weak(0, 1, Acquire, Relaxed).is_ok() {
            count[0] += thread::index();
            lock[0].store(0, Release);
            done = true;
        }
    }
}

#[test]
fn a_spin_lock_that_threads_of_one_subgroup_want() {
    on_each_device(|device| {
        let mut lock = device.zeros(1)?;
        let count = output(device, 1, |count| {
            locked_count::launch(device, Grid::groups(3, 40), &mut lock, count)
        })?;
        assert_eq!(count, [(0..120).sum::<usize>()]);
        Ok(())
    });
}
