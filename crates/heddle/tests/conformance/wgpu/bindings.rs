//! Bindings, grids and constants that WebGPU would refuse as they stand.

use heddle::prelude::*;
use heddle::{ErrorKind, View};

use super::on_each_adapter;
use crate::harness::{assert_same, output};

#[kernel]
fn weigh(parts: [&[u16]; 40], sums: &mut [u32], low_bytes: &mut [u8]) {
    let i = thread::index();
    let mut sum = 0;
    #[unroll]
    for (weight, part) in parts.iter().enumerate() {
        sum += u32::from(part[i]) * weight as u32;
    }
    sums[i] = sum;
    low_bytes[i] = sum as u8;
}

#[test]
fn more_buffers_than_there_are_bindings() {
    on_each_adapter(|device| {
        let item = |part: usize, i: usize| (part * 100 + i) as u16;
        let upload = |part| device.upload(&Vec::from_iter((0..300 + part).map(|i| item(part, i))));
        let buffers = (0..40).map(upload).collect::<heddle::Result<Vec<_>>>()?;
        let parts: [View<u16>; 40] =
            std::array::from_fn(|part| buffers[part].view(part..).unwrap());
        let (mut sums, mut low_bytes) = (device.zeros(7)?, device.filled(9, 0xAA)?);
        weigh::launch(
            device,
            Grid::threads(7),
            parts.each_ref().map(|part| part as _),
            &mut sums,
            &mut low_bytes.view_mut(1..8)?,
        )?;

        let sum =
            |i| (0..40).map(|part| u32::from(item(part, part + i)) * part as u32).sum::<u32>();
        assert_same(&sums.to_vec()?, &Vec::from_iter((0..7).map(sum)));
        let bytes = [0xAA].into_iter().chain((0..7).map(|i| sum(i) as u8)).chain([0xAA]);
        assert_same(&low_bytes.to_vec()?, &Vec::from_iter(bytes));
        Ok(())
    });
}

#[kernel]
fn mix(bytes: &[u8], floats: &mut [f32], count: &[Atomic<u32>], wide: &mut [i64]) {
    let i = thread::index();
    floats[i] = f32::from(bytes[i]) / 2.0;
    wide[i] = -i64::from(bytes[i]);
    count[0].fetch_add(bytes[i].into(), Ordering::Relaxed);
}

#[test]
fn views_of_one_buffer_as_four_types() {
    on_each_adapter(|device| {
        let mut all =
            device.upload(&Vec::from_iter((0..72).map(|at| if at < 8 { at + 1 } else { 0u8 })))?;
        let (bytes, mut rest) = all.split_at_mut(8)?;
        let (mut floats, mut rest) = rest.split_at_mut(20)?;
        let (mut count, mut wide) = rest.split_at_mut(4)?;
        let (mut floats, mut count, mut wide) =
            (floats.reinterpret_mut()?, count.reinterpret_mut()?, wide.reinterpret_mut()?);
        mix::launch(
            device,
            Grid::threads(5),
            &bytes.view(3..)?,
            &mut floats,
            &mut count,
            &mut wide,
        )?;
        assert_eq!(floats.to_vec()?, [2.0, 2.5, 3.0, 3.5, 4.0]);
        assert_eq!((count.to_vec()?, wide.to_vec()?), (vec![30], vec![-4, -5, -6, -7, -8]));
        Ok(())
    });
}

#[kernel]
fn double(x: &[u32], y: &mut [u32]) {
    let i = thread::index();
    y[i] = 2 * x[i];
}

#[test]
fn a_buffer_over_the_binding_limit_is_refused_but_for_its_parts() {
    on_each_adapter(|device| {
        if !device.name().ends_with("core") {
            return Ok(());
        }
        let len = (128 << 20) / 4 + 1000;
        let (mut large, mut small) = (device.zeros::<u32>(len)?, device.zeros(3)?);
        let error = double::launch(device, Grid::threads(3), &large, &mut small).unwrap_err();
        let text = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(
            text.contains("`x`")
                && text.contains("`max_storage_buffer_binding_size` allows 134217728"),
            "{text}"
        );

        large.view_mut(1..4)?.write(&[1, 2, 3])?;
        let (front, mut back) = large.split_at_mut(len - 3)?;
        double::launch(device, Grid::threads(3), &front.view(1..4)?, &mut back)?;
        assert_eq!(back.to_vec()?, [2, 4, 6]);

        let mut halves = |at| {
            let (front, mut back) = large.split_at_mut(at)?;
            double::launch(device, Grid::threads(3), &front, &mut back)?;
            back.view(..3)?.to_vec()
        };
        assert_eq!(halves(1 << 24)?, [0, 2, 4]);
        let text = halves((1 << 24) + 1).unwrap_err().to_string();
        assert!(text.contains("`x` and `y`") && text.contains("multiple of 256"), "{text}");

        let text = device.zeros::<u8>(300 << 20).unwrap_err().to_string();
        assert!(text.contains("`max_buffer_size` is 268435456"), "{text}");
        Ok(())
    });
}

#[kernel]
fn corner(last: [usize; 2], seen: &mut [usize]) {
    let [x, y] = [group::x(), group::y()];
    if x == last[0] && y == last[1] {
        seen[0] = group::count();
        assert!(seen.len() > 1);
    }
}

#[test]
fn a_long_grid_has_one_count_and_its_faults_their_place() {
    on_each_adapter(|device| {
        for [x, y] in [[70_000, 2], [2, 70_000]] {
            let launch = |seen: &mut Buffer<_>| {
                corner::launch(device, Grid::groups([x, y], [1, 1]), [x - 1, y - 1], seen)
            };
            assert_eq!(output(device, 2, launch)?[0], x * y);
            let error = output(device, 1, launch).unwrap_err();
            assert_eq!(error.fault().unwrap().site().group(), [x as u32 - 1, y as u32 - 1, 0]);
        }
        Ok(())
    });
}

#[kernel]
fn by_value(table: [u32; 300], i: usize, y: &mut [u32]) {
    y[0] = table[i];
}

#[test]
fn arguments_too_large_for_immediates_over_many_batches() {
    on_each_adapter(|device| {
        let mut y = device.zeros(300)?;
        for i in 0..300 {
            let table = std::array::from_fn(|at| (at + i) as u32);
            by_value::launch(device, Grid::threads(1), table, i, &mut y.view_mut(i..)?)?;
        }
        assert_same(&y.to_vec()?, &Vec::from_iter((0..300).map(|i| 2 * i)));
        Ok(())
    });
}

#[kernel]
fn needs(#[comptime] what: u8, cells: &[Atomic<u64>], flag: &[Atomic<u32>], y: &mut [f32]) {
    match what {
        0 => y[0] = f64::from(y[0]).sqrt() as f32,
        1 => cells[0].store(1, Ordering::Relaxed),
        _ => flag[0].store(1, Ordering::Release),
    }
}

#[test]
fn what_a_browser_lacks_is_refused_by_name() {
    on_each_adapter(|device| {
        let (mut cells, mut flag, mut y) = (device.zeros(1)?, device.zeros(1)?, device.zeros(1)?);
        for (what, name) in (0..).zip(["`f64`", "an atomic of 64 bits", "a fence"]) {
            match needs::launch(device, Grid::threads(1), what, &mut cells, &mut flag, &mut y) {
                Ok(()) => assert!(!device.name().ends_with("core")),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Unsupported);
                    assert!(
                        error.to_string().contains(name)
                            && error.to_string().contains("bindings.rs"),
                        "{error}"
                    );
                }
            }
        }
        Ok(())
    });
}

#[kernel(maths = "strict")]
fn long_integers(x: &[[i64; 2]], floats: &[f32], y: &mut [[i64; 8]]) {
    let i = thread::index();
    y[i] = on_long_integers(x[i], floats[i]);
}

#[device]
fn on_long_integers([a, b]: [i64; 2], float: f32) -> [i64; 8] {
    [
        a.wrapping_mul(b).wrapping_sub(a.rotate_left(b as u32)),
        a.checked_div(b).unwrap_or(7),
        (a as u64).checked_rem(b as u64).unwrap_or(7) as i64,
        a.wrapping_shr(b as u32).max(b) ^ i64::from(a.leading_zeros()),
        i64::from((a as f32).to_bits()),
        i64::from((a as u64 as f32).to_bits()),
        float as i64,
        float as u64 as i64,
    ]
}

#[test]
fn integers_of_64_bits_need_no_feature() {
    let edges = [
        0,
        1,
        -1,
        33,
        -77,
        1 << 32,
        (1 << 40) + (1 << 16),
        (1 << 40) + (1 << 16) + 1,
        i64::MIN,
        i64::MAX,
    ];
    let pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.map(|b| [a, b])));
    let floats = Vec::from_iter(pairs.iter().map(|&[a, b]| a as f32 * 1.5 / b as f32));
    let host = Vec::from_iter(
        pairs.iter().zip(&floats).map(|(&pair, &float)| on_long_integers(pair, float)),
    );
    on_each_adapter(|device| {
        let (grid, x, floats) =
            (Grid::threads(host.len()), device.upload(&pairs)?, device.upload(&floats)?);
        assert_same(
            &output(device, host.len(), |y| long_integers::launch(device, grid, &x, &floats, y))?,
            &host,
        );
        Ok(())
    });
}

#[kernel]
fn count_down(left: &mut [u32]) {
    assert!(left[0] > 0);
    left[0] -= 1;
}

#[test]
fn a_launch_that_repeats_the_last_has_its_own_fault() {
    on_each_adapter(|device| {
        let mut left = device.upload(&[3])?;
        let mut twice =
            || (0..2).try_for_each(|_| count_down::launch(device, Grid::threads(1), &mut left));
        twice()?;
        let between = device.stream().event()?;
        twice()?;
        between.sync()?;
        assert!(left.to_vec().unwrap_err().fault().is_some());
        Ok(())
    });
}
