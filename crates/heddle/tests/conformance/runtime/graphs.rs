//! Recording and replaying.

use std::thread;

use heddle::{Device, ErrorKind};

use super::assert_fails;
use super::kernels::{add, divide};
use super::poison::assert_poisoned;
use crate::harness::on_each_device;

#[test]
fn nothing_runs_until_a_replay_which_sees_new_contents() {
    on_each_device(|device| {
        let (mut x, mut y) = (device.filled(3, 1u32)?, device.zeros(3)?);
        let graph = device.record(|stream| {
            add(stream, &x, &mut y)?;
            stream.write(y.view_mut(..1)?, &[7])
        })?;
        assert_eq!(y.to_vec()?, [0; 3]);
        graph.replay()?;
        x.write(&[0, 10, 20])?;
        graph.replay()?;
        assert_eq!(y.to_vec()?, [7, 11, 21]);
        Ok(())
    });
}

#[test]
fn a_graph_keeps_its_buffers_and_may_be_dropped_in_flight() {
    on_each_device(|device| {
        let mut y = device.zeros(64)?;
        let graph = device.record(|stream| {
            let (kept, mut scratch) = (stream.upload(&[2; 64])?, stream.filled(64, 1)?);
            add(stream, &kept, &mut scratch)?;
            add(stream, &scratch, &mut y)
        })?;
        let bystanders = [device.filled(64, 9u32)?, device.filled(64, 9)?];
        graph.replay()?;
        graph.replay()?;
        drop(graph);
        device.trim_memory()?;
        assert_eq!(y.to_vec()?, [6; 64]);
        bystanders.iter().for_each(|buffer| assert_eq!(buffer.to_vec().unwrap(), [9; 64]));
        Ok(())
    });
}

#[test]
fn replays_from_several_threads_do_not_mix() {
    on_each_device(|device| {
        let (one, mut count) = (device.filled(1, 1u32)?, device.zeros(1)?);
        let graph = device.record(|stream| {
            let mut next = count.to_device(stream)?;
            add(stream, &one, &mut next)?;
            stream.copy(&mut count, &next)
        })?;
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..200).for_each(|_| graph.replay().unwrap()));
            }
        });
        assert_eq!(count.to_vec()?, [800]);
        Ok(())
    });
}

#[test]
fn a_fault_in_a_replay_names_its_kernel_and_a_later_replay_can_succeed() {
    on_each_device(|device| {
        let (mut x, mut earlier, mut y) = (device.zeros(2)?, device.zeros(2)?, device.zeros(2)?);
        let graph = device.record(|stream| {
            add(stream, &x, &mut earlier)?;
            divide(stream, &x, &mut y)
        })?;
        for _ in 0..2 {
            x.write(&[1, 0])?;
            graph.replay()?;
            graph.replay()?;
            assert_poisoned(y.to_vec());
            x.write(&[1, 2])?;
            graph.replay()?;
            assert_eq!(y.to_vec()?, [1000, 500]);
        }
        assert_eq!(earlier.to_vec()?, [6, 4]);
        // The first of each pair was overwritten unread.
        assert_poisoned(device.sync());
        Ok(())
    });
}

#[test]
fn a_later_replay_may_fault_at_an_earlier_step() {
    on_each_device(|device| {
        let (mut x, zero) = (device.filled(1, 1u32)?, device.zeros(1)?);
        let (mut early, mut late) = (device.zeros(1)?, device.zeros(1)?);
        let graph = device.record(|stream| {
            divide(stream, &x, &mut early)?;
            divide(stream, &zero, &mut late)?;
            stream.fill(&mut x, 0)
        })?;
        graph.replay()?;
        graph.replay()?;
        assert_poisoned(early.to_vec());
        assert_poisoned(late.to_vec());
        // The first replay had a fault of its own.
        assert_poisoned(device.sync());
        Ok(())
    });
}

#[test]
fn what_cannot_be_recorded_is_refused() {
    on_each_device(|device| {
        let (far, mut y) = (Device::open("check:sm_80")?.zeros::<u32>(1)?, device.zeros(1)?);
        let (event, mut escaped) = (device.stream().event()?, None);
        let graph = device.record(|stream| {
            for outcome in [
                stream.sync(),
                stream.event().map(drop),
                stream.wait(&event),
                stream.copy(&mut y, &far),
                stream.record(|_| Ok(())).map(drop),
            ] {
                assert_fails(outcome, ErrorKind::InvalidInput, "cannot be recorded");
            }
            escaped = Some(stream.clone());
            Ok(())
        })?;
        assert_fails(escaped.unwrap().fill(&mut y, 1), ErrorKind::InvalidInput, "has ended");
        graph.replay()?;
        assert_eq!(y.to_vec()?, [0]);
        Ok(())
    });
}
