//! Making, filling, viewing and copying buffers.

use heddle::{Device, ErrorKind, Pod, Result, SourceArg};

use super::assert_fails;
use super::kernels::add;
use crate::harness::{is_checker, on_each_device};

fn pattern(len: usize) -> Vec<u8> {
    (0..251).cycle().take(len).collect()
}

#[test]
fn any_length_goes_up_and_down_and_spares_its_neighbours() {
    on_each_device(|device| {
        for len in [0, 1, 25, 255, 257, 65_535, 65_536, 65_537, (9 << 20) + 3] {
            let bytes = pattern(len);
            let before = device.filled(25, 0xAAu8)?;
            let buffer = device.upload(&bytes)?;
            let mut around = device.filled(len + 6, 0xAAu8)?;
            around.view_mut(3..len + 3)?.write(&bytes)?;
            assert!(buffer.to_vec()? == bytes);
            assert!(around.to_vec()? == [&[0xAA; 3], &bytes[..], &[0xAA; 3]].concat());
            assert_eq!(before.to_vec()?, [0xAA; 25]);
        }
        Ok(())
    });
}

#[test]
fn items_of_any_size_fill_just_their_view() {
    fn fills<T: Pod + PartialEq>(device: &Device, item: T) -> Result<()> {
        for len in [1, 7, 200_000 / size_of::<T>()] {
            let mut buffer = device.zeros::<T>(len + 2)?;
            buffer.view_mut(1..=len)?.fill(item)?;
            assert!(
                buffer.to_vec()?
                    == [vec![T::zeroed()], vec![item; len], vec![T::zeroed()]].concat()
            );
        }
        Ok(())
    }
    on_each_device(|device| {
        fills(device, 7u8)?;
        fills(device, [1u8, 2])?;
        fills(device, [1u8, 2, 3])?;
        fills(device, -0.5f32)?;
        fills(device, 0x0102_0304_0102_0304u64)?;
        fills(device, std::f64::consts::PI)?;
        fills(device, [1u32, 2, 3])?;
        // Its pattern of four bytes does not start at a multiple of four.
        let mut bytes = device.zeros::<u8>(10)?;
        bytes.view_mut(1..9)?.reinterpret_mut::<[u8; 4]>()?.fill([1, 2, 3, 4])?;
        assert_eq!(bytes.to_vec()?, [0, 1, 2, 3, 4, 1, 2, 3, 4, 0]);
        Ok(())
    });
}

#[test]
fn a_new_buffer_shows_nothing_of_an_old_one() {
    on_each_device(|device| {
        for _ in 0..3 {
            let mut buffer = device.zeros::<u32>(1234)?;
            assert_eq!(buffer.to_vec()?, [0; 1234]);
            buffer.fill(9)?;
        }
        Ok(())
    });
}

#[test]
fn empty_buffers_and_grids_do_nothing() {
    on_each_device(|device| {
        let (x, mut y) = (device.upload::<u32>(&[])?, device.zeros::<u32>(0)?);
        add(device, &x, &mut y)?;
        y.fill(1)?;
        y.write(&[])?;
        y.copy_from(&x)?;
        device.record(|stream| stream.copy(&mut y, &x))?.replay()?;
        assert!(y.to_device(&Device::open("check")?)?.to_vec()?.is_empty());
        assert_eq!(device.filled(3, ())?.to_vec()?, [(); 3]);
        device.sync()
    });
}

#[test]
fn kernels_take_views_and_both_halves_of_a_buffer() {
    on_each_device(|device| {
        let mut buffer = device.upload(&[1u32, 2, 3, 10, 20, 30, 40])?;
        let (front, mut back) = buffer.split_at_mut(3)?;
        add(device, front.view(1..)?, back.view_mut(1..3)?)?;
        assert_eq!(buffer.to_vec()?, [1, 2, 3, 10, 22, 33, 40]);
        Ok(())
    });
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    on_each_device(|device| {
        let (mut x, y) = (device.upload(&[1u32, 2, 3])?, device.zeros::<u32>(2)?);
        let other = Device::open("check:subgroup=4,overflow=wrap")?.zeros::<u32>(3)?;
        let (start, end) = (2, 1);
        for (outcome, text) in [
            (x.view(2..4).map(drop), "2..4 is outside 3 items"),
            (x.view(..=usize::MAX).map(drop), "is outside 3 items"),
            (x.view(start..end).map(drop), "starts after its end"),
            (x.split_at_mut(4).map(drop), "is outside 3 items"),
            (x.reinterpret::<u64>().map(drop), "12 bytes are no whole number of 8-byte items"),
            (x.view(1..)?.reinterpret::<u64>().map(drop), "a multiple of 8"),
            (x.write(&[1, 2]), "cannot write 2 items into 3"),
            (x.read(&mut [0; 4]), "cannot read 3 items into 4"),
            (x.copy_from(&y), "cannot copy 2 items into 3"),
            (add(device, &other, &mut x), "buffer 1 of the call to `add` is on `check:"),
        ] {
            assert_fails(outcome, ErrorKind::InvalidInput, text);
        }
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn too_large_a_buffer_is_an_error_and_the_device_goes_on() {
    on_each_device(|device| {
        let all = device.limits().memory_bytes.unwrap_or(1 << 50) as usize;
        for len in [all / 8 + 1, usize::MAX / 16, usize::MAX] {
            assert_fails(device.zeros::<u64>(len), ErrorKind::OutOfMemory, "out of memory");
        }
        assert_eq!(device.filled(2, 1u8)?.to_vec()?, [1, 1]);
        Ok(())
    });
}

#[test]
fn copies_between_devices_wait_for_both_sides() {
    on_each_device(|device| {
        for name in Device::names().into_iter().chain(["check:sm_80".into()]) {
            let Ok(other) = Device::open(&name) else { continue };
            let (ones, mut sum) = (device.filled(100, 1u32)?, device.filled(100, 2u32)?);
            let (mut there, mut old) = (other.filled(100, 5u32)?, other.zeros::<u32>(100)?);
            add(device, &ones, &mut sum)?;
            add(&other, &there, &mut old)?;
            there.view_mut(1..)?.copy_from(sum.view(1..)?)?;
            add(&other, &old, &mut there)?;
            assert_eq!(there.to_device(device)?.to_vec()?[..3], [10, 8, 8]);
        }
        // More than passes through the host at once.
        let bytes = pattern((17 << 20) + 1);
        let far = Device::open("check:sm_80")?;
        assert!(far.upload(&bytes)?.to_device(device)?.to_device(&far)?.to_vec()? == bytes);
        Ok(())
    });
}

#[test]
fn the_host_borrows_only_its_own_memory() {
    on_each_device(|device| {
        let (x, mut y) = (device.filled(2, 3u32)?, device.filled(2, 4u32)?);
        add(device, &x, &mut y)?;
        // SAFETY: the buffer has an item, and is lent for writing.
        let lent = device
            .with_host([SourceArg::from(&mut y)], |[y]| unsafe { y.cast::<u32>().replace(1) });
        if !device.name().starts_with("cpu") && !is_checker(device) {
            assert_fails(lent, ErrorKind::Unsupported, "not the host's");
        } else {
            assert_eq!((lent?, y.to_vec()?), (7, vec![1, 7]));
            let graph = device.record(|stream| stream.fill(&mut y, 0))?;
            let replayed = device.with_host([SourceArg::from(&y)], |_| graph.replay())?;
            assert_fails(replayed, ErrorKind::InvalidInput, "while `with_host`");
        }
        Ok(())
    });
}
