//! Scratch memory, recorded graphs, and the tuner.

use heddle::Result;
use heddle::prelude::*;
use heddle::tuning::{Mode, Tuner, last_choice};
use heddle_ops::*;

use crate::harness::*;

/// The most bytes that `work` holds on top of what there was. Its device is no other test's, and
/// keeps its peak, so the least work must come first.
fn scratch(
    name: &str,
    work: impl FnOnce(&Device, &Buffer<f32>, &mut Buffer<f32>) -> Result<()>,
) -> Result<u64> {
    let device = Device::open(name)?;
    let (x, mut y) = (device.filled(LEN, 1.0)?, device.zeros(LEN)?);
    work(&device, &x, &mut y)?;
    device.sync()?;
    let stats = device.memory_stats();
    Ok(stats.peak_used_bytes - stats.used_bytes)
}

const LEN: usize = 1 << 18;

#[test]
fn scratch_is_at_most_the_input_and_no_score_is_stored() -> Result<()> {
    let shape = [1, 1, LEN / 16, 16];
    let attention = scratch("cpu:threads=3", |device, x, y| {
        let x = x.tensor(shape)?.slice(2, ..2048)?;
        Attention::new().launch(device, &x, &x, &x, &mut y.tensor_mut(shape)?.slice(2, ..2048)?)
    })?;
    assert_eq!(attention, 0);
    let scanning = scratch("cpu:threads=3", |device, x, y| {
        scan(device, Sum, &x.tensor([LEN])?, 0, &mut y.tensor_mut([LEN])?)
    })?;
    assert!((1..LEN as u64 / 16).contains(&scanning), "{scanning}");
    let sorting = scratch("cpu:threads=3", |device, _, y| {
        sort(device, Order::Ascending, &mut y.tensor_mut([LEN])?)
    })?;
    assert!((1..4 * LEN as u64 + (1 << 19)).contains(&sorting), "{sorting}");
    Ok(())
}

/// These pass counts and partial sums through scratch, which each replay must start afresh.
#[test]
fn a_graph_replays_on_new_data() {
    on_each_device(|device| {
        let (len, shape) = (64 * 67, [64, 67]);
        let (mut x, ones) = (device.zeros::<f32>(len)?, device.filled(64, 1.0f32)?);
        let (mut sums, mut columns) = (device.zeros::<f32>(len)?, device.zeros::<f32>(67)?);
        let graph = device.record(|on| {
            sort(on, Order::Ascending, &mut x.tensor_mut([len])?)?;
            scan(on, Sum, &x.tensor([len])?, 0, &mut sums.tensor_mut([len])?)?;
            let (ones, columns) = (&ones.tensor([1, 64])?, &mut columns.tensor_mut([1, 67])?);
            matmul(on, ones, &x.tensor(shape)?, columns)
        })?;
        for period in [7, 11] {
            let mut items = Vec::from_iter((0..len).map(|i| (i % period) as f32));
            x.write(&items)?;
            graph.replay()?;
            items.sort_by(f32::total_cmp);
            assert_eq!(x.to_vec()?, items);
            assert_eq!(sums.to_vec()?[len - 1], items.iter().sum::<f32>());
            let column = |j| items[j..].iter().step_by(67).sum::<f32>();
            assert_eq!(columns.to_vec()?, Vec::from_iter((0..67).map(column)));
        }
        Ok(())
    });
}

#[test]
fn the_tuner_searches_an_operation() -> Result<()> {
    let device = Device::open("cpu")?;
    let x = Stored::<f32, 2>::random(&device, [7, 1031], Gappy, 1)?;
    let mut y = Stored::<f32, 2>::output(&device, [7, 1], Gappy)?;
    let tuner = Tuner::new(Mode::FirstUse).without_database();
    tuner.scope(|| reduce(&device, Sum, &x.view(), 1, &mut y.view_mut()))?;
    let choice = last_choice().unwrap().to_string();
    assert!(choice.starts_with("reduce_parts: ways=") && choice.contains("exact"), "{choice}");
    y.assert_near(|at| sum_of::<f32>(x.line(at, 1).into_iter().map(f64::from)))
}
