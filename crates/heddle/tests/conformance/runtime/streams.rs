//! Streams, events, threads and prints. `model` tests the order of commands at large.

use std::thread;
use std::time::{Duration, Instant};

use heddle::{Device, ErrorKind, Result};

use super::assert_fails;
use super::kernels::{add, show};
use crate::harness::on_each_device;

#[test]
fn a_write_on_one_stream_waits_for_a_read_on_another() {
    on_each_device(|device| {
        let (reader, writer) = (device.new_stream()?, device.new_stream()?);
        let (mut x, mut y) = (device.filled(20_000, 1u32)?, device.zeros(20_000)?);
        add(&reader, &x, &mut y)?;
        writer.fill(&mut x, 2)?;
        writer.sync()?;
        assert!(y.to_vec()? == [1; 20_000]);
        Ok(())
    });
}

#[test]
fn a_dropped_buffer_is_not_reused_under_another_stream() {
    on_each_device(|device| {
        let (owner, user) = (device.new_stream()?, device.new_stream()?);
        let mut y = user.zeros(20_000)?;
        for round in 1..=5 {
            add(&user, &owner.filled(20_000, round)?, &mut y)?;
            assert_eq!(owner.upload(&[99u32; 20_000])?.view(..1)?.to_vec()?, [99]);
        }
        assert!(y.to_vec()? == [15; 20_000]);
        Ok(())
    });
}

#[test]
fn threads_share_a_device_its_streams_and_its_buffers() {
    on_each_device(|device| {
        let ones = device.filled(100, 1u32)?;
        let work = |own_stream: bool| -> Result<()> {
            let stream = if own_stream { device.new_stream()? } else { device.stream().clone() };
            let mut sum = stream.zeros(100)?;
            for round in 1..=20 {
                add(&stream, &ones.to_device(&stream)?, &mut sum)?;
                if round % 5 == 0 {
                    assert_eq!(sum.to_vec()?, [round; 100]);
                }
            }
            Ok(())
        };
        thread::scope(|scope| {
            let threads = [0, 1, 2, 3, 4, 5].map(|n| scope.spawn(move || work(n % 2 == 0)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn events_time_what_lies_between_them() {
    on_each_device(|device| {
        let (stream, mut buffer) = (device.new_stream()?, device.zeros::<u32>(1 << 20)?);
        let (clock, start) = (Instant::now(), stream.event()?);
        stream.fill(&mut buffer, 1)?;
        device.stream().wait(&stream.event()?)?;
        let end = device.stream().event()?;
        let time = end.since(&start)?;
        assert!(Duration::ZERO < time && time <= clock.elapsed(), "{time:?}");
        assert!(start.is_done()? && end.is_done()?);
        assert_eq!(start.since(&end)?, Duration::ZERO);

        let far = Device::open("check:sm_80")?.stream().event()?;
        stream.wait(&far)?;
        assert_fails(end.since(&far), ErrorKind::InvalidInput, "no clock in common");
        Ok(())
    });
}

#[test]
fn prints_come_in_order_from_launches_and_replays() {
    on_each_device(|device| {
        let (mut x, mut y) = (device.filled(1, 1u32)?, device.zeros(1)?);
        let graph = device.record(|stream| show(stream, &x, &mut y))?;
        let printed = device.capture_prints(|| {
            graph.replay()?;
            x.fill(2)?;
            show(device, &x, &mut y)?;
            x.fill(3)?;
            graph.replay()
        })?;
        assert_eq!(printed, "1\n2\n3\n");
        Ok(())
    });
}
