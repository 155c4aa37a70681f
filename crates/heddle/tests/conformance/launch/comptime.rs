//! Values that are known when a kernel is compiled.

use heddle::prelude::*;

use crate::harness::{assert_same, is_checker, on_each_device, output};

#[device]
#[derive(Clone, Copy)]
enum Border {
    Clamp,
    Constant(u32),
}

#[device]
#[derive(Clone, Copy)]
struct Filter {
    radius: usize,
    border: Border,
}

/// Plain Rust, with a heap.
fn binomial(n: usize, k: usize) -> u32 {
    let next = |row: Vec<u32>, _| {
        [&[0], &row[..], &[0]].concat().windows(2).map(|pair| pair[0] + pair[1]).collect()
    };
    (0..n).fold(vec![1], next)[k]
}

#[device]
fn smoothed(x: &[u32], i: usize, #[comptime] filter: Filter) -> u32 {
    let mut sum = 0;
    #[unroll]
    for tap in 0..=2 * filter.radius {
        let item = match filter.border {
            Border::Clamp => x[(i + tap).saturating_sub(filter.radius).min(x.len() - 1)],
            Border::Constant(outside) => {
                *x.get((i + tap).wrapping_sub(filter.radius)).unwrap_or(&outside)
            }
        };
        sum += item * comptime!(binomial(2 * filter.radius, tap));
    }
    sum
}

#[kernel]
fn smooth(#[comptime] filter: Filter, x: &[u32], y: &mut [u32]) {
    y[thread::index()] = smoothed(x, thread::index(), filter);
}

#[test]
fn each_value_gets_its_own_kernel() {
    let x: Vec<_> = (0..20).map(|i| i * i + 1).collect();
    let filters = [
        (1, Border::Clamp),
        (3, Border::Clamp),
        (1, Border::Constant(9)),
        (1, Border::Constant(0)),
        (1, Border::Clamp),
    ];
    on_each_device(|device| {
        let given = device.upload(&x)?;
        for filter in filters.map(|(radius, border)| Filter { radius, border }) {
            let y = output(device, 20, |y| {
                smooth::launch(device, Grid::threads(20), filter, &given, y)
            })?;
            assert_same(&y, &Vec::from_iter((0..20).map(|i| smoothed(&x, i, filter))));
        }
        Ok(())
    });
}

#[device]
fn tree_sum(items: &[u32], #[comptime] len: usize) -> u32 {
    if len == 1 {
        items[0]
    } else {
        tree_sum(items, len / 2) + tree_sum(&items[len / 2..], len - len / 2)
    }
}

#[kernel]
fn sums(#[comptime] len: usize, y: &mut [u32]) {
    let mut items = local::<u32>(len * 2 + 1);
    for (place, item) in items.iter_mut().enumerate() {
        *item = (place * thread::index()) as u32;
    }
    if len == 0 {
        // Would be refused, if it were traced.
        let _ = local::<u32>(y.len());
    }
    y[thread::index()] = tree_sum(&items, items.len()) + items[thread::index()];
}

#[test]
fn lengths_recursion_and_branches() {
    on_each_device(|device| {
        let y = output(device, 11, |y| sums::launch(device, Grid::threads(11), 5, y))?;
        assert_same(&y, &Vec::from_iter((0..11).map(|i| 55 * i + i * i)));
        Ok(())
    });
}

#[device]
fn repeat(times: usize, mut body: impl FnMut(usize)) {
    for round in 0..times {
        body(round);
    }
}

#[allow(clippy::needless_range_loop)] // The range is what is tested.
#[kernel]
fn add_rounds(times: usize, #[comptime] len: usize, y: &mut [usize]) {
    let last = len - 1;
    repeat(times, |round| {
        #[unroll]
        for i in 0..=last {
            y[i] += round + i;
        }
    });
}

#[test]
fn a_closure_that_is_called_in_a_loop_keeps_its_constants() {
    on_each_device(|device| {
        let y = output(device, 3, |y| add_rounds::launch(device, Grid::threads(1), 4, 3, y))?;
        assert_same(&y, &[6, 10, 14]);
        Ok(())
    });
}

#[kernel]
fn capabilities(y: &mut [[usize; 6]]) {
    let (lanes, sm) = (subgroup::size(), target::cuda_sm());
    let (is_cpu, is_cuda) = (target::is_cpu() as usize, target::is_cuda() as usize);
    y[0] = [
        comptime!(lanes),
        target::max_group_size(),
        target::is_checker() as usize,
        is_cpu,
        is_cuda,
        comptime!(sm),
    ];
}

#[test]
fn the_devices_capabilities() {
    let read =
        |device: &Device| output(device, 1, |y| capabilities::launch(device, Grid::threads(1), y));
    on_each_device(|device| {
        let [lanes, threads, checker, cpu, cuda, sm] = read(device)?[0];
        assert_eq!((lanes, threads), (device.subgroup_size(), device.limits().group_threads));
        assert_eq!((checker == 1, cuda == 1), (is_checker(device), sm >= 75));
        if !is_checker(device) {
            assert_eq!(
                [cpu == 1, cuda == 1],
                ["cpu", "cuda"].map(|kind| device.name().starts_with(kind))
            );
        }
        Ok(())
    });
    assert_eq!(read(&Device::open("check:sm_90").unwrap()).unwrap(), [[32, 1024, 1, 0, 1, 90]]);
}
