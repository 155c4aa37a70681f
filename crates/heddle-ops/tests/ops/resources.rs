//! Scratch memory, very long tensors, and the tuner.

use heddle::Result;
use heddle::prelude::*;
use heddle::tuning::{Mode, Tuner, last_choice};
use heddle_ops::*;

use crate::harness::*;

/// The most bytes that `work` holds on top of what there was. Its device is no other test's.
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
    let sorting = scratch("cpu:threads=3", |device, _, y| {
        sort(device, Order::Ascending, &mut y.tensor_mut([LEN])?)
    })?;
    assert!((1..4 * LEN as u64 + (1 << 19)).contains(&sorting), "{sorting}");
    Ok(())
}

#[test]
fn more_items_than_32_bits_count() {
    on_each_device(|device| {
        // Its 4 GiB are too much for the checker, and for one of WebGPU's bindings.
        if ["check", "wgpu"].iter().any(|kind| device.name().starts_with(kind)) {
            return Ok(());
        }
        let len = (1 << 32) + 61;
        let (one, mut x) = (device.upload(&[1u8])?, device.zeros::<u8>(len)?);
        copy(device, &one.tensor([1])?, &mut x.tensor_mut([len])?)?;
        x.view_mut(len - 2..)?.write(&[9, 5])?;
        let mut sum = device.zeros::<u64>(1)?;
        reduce(device, Sum, &x.tensor([len])?, 0, &mut sum.tensor_mut([1])?)?;
        assert_eq!(sum.to_vec()?, [len as u64 + 12]);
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
