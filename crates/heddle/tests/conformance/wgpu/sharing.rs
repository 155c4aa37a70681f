//! An application's own device and buffers.

use heddle::prelude::*;
use heddle::wgpu::util::{BufferInitDescriptor, DeviceExt, DownloadBuffer};
use heddle::wgpu::{self, BufferUsages};
use heddle::{ErrorKind, Result, SourceArg};
use pollster::block_on;

use super::on_each_adapter;

#[kernel]
fn square(x: &mut [u32]) {
    let i = thread::index();
    x[i] *= x[i];
}

/// As an application would open it, with no features.
fn application(like: &Device) -> Option<(wgpu::Device, wgpu::Queue)> {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = block_on(instance.request_adapter(&Default::default())).unwrap();
    like.name()
        .ends_with("core")
        .then(|| block_on(adapter.request_device(&Default::default())).unwrap())
}

fn read(device: &wgpu::Device, queue: &wgpu::Queue, slice: wgpu::BufferSlice) -> Vec<u32> {
    let (sender, receiver) = std::sync::mpsc::channel();
    DownloadBuffer::read_buffer(device, queue, &slice, move |bytes| {
        sender.send(bytemuck::pod_collect_to_vec(&bytes.unwrap())).unwrap();
    });
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    receiver.recv().unwrap()
}

#[test]
fn kernels_run_on_an_applications_buffer_between_its_own_commands() {
    on_each_adapter(|like| {
        let Some((theirs, queue)) = application(like) else { return Ok(()) };
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let create = |contents, usage| {
            theirs.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
        };
        let buffer = create(bytemuck::cast_slice(&[1u32, 2, 3, 4, 5]), usage);
        let device = &Device::from_wgpu(&theirs, &queue)?;
        assert_eq!(Device::from_wgpu(&theirs, &queue)?.name(), device.name());

        // Adopted anew for each frame, and dropped while its launch is still in a batch.
        for _ in 0..2 {
            square::launch(device, Grid::threads(5), &mut device.adopt_wgpu(&buffer)?)?;
        }
        device.stream().flush()?;
        assert_eq!(read(&theirs, &queue, buffer.slice(..)), [1, 16, 81, 256, 625]);
        queue.write_buffer(&buffer, 16, &7u32.to_le_bytes());
        assert_eq!(device.adopt_wgpu::<u32>(&buffer)?.to_vec()?[3..], [256, 7]);

        let only = device.adopt_wgpu::<u32>(&buffer)?;
        let error = device.adopt_wgpu::<u32>(&buffer).unwrap_err();
        assert!(error.to_string().contains("already on"), "{error}");
        drop(only);

        let refused = |adopted: Result<Buffer<u64>>, reason: &str| {
            let error = adopted.unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        };
        refused(device.adopt_wgpu(&buffer), "20 bytes are no whole number");
        refused(device.adopt_wgpu(&create(&[0; 8], BufferUsages::STORAGE)), "COPY_SRC");
        let descriptor =
            wgpu::BufferDescriptor { label: None, size: 8, usage, mapped_at_creation: true };
        refused(device.adopt_wgpu(&theirs.create_buffer(&descriptor)), "mapped");
        refused(like.adopt_wgpu(&create(&[0; 8], usage)), "evice");
        refused(
            Device::open("check")?.adopt_wgpu(&create(&[0; 8], usage)),
            "not a device of wgpu's",
        );
        Ok(())
    });
}

#[test]
fn the_loss_of_an_applications_device_is_an_error() {
    on_each_adapter(|like| {
        let Some((theirs, queue)) = application(like) else { return Ok(()) };
        let device = &Device::from_wgpu(&theirs, &queue)?;
        let mut x = device.upload(&[2u32])?;
        square::launch(device, Grid::threads(1), &mut x)?;
        theirs.destroy();
        assert_eq!(device.sync().unwrap_err().kind(), ErrorKind::Device);
        assert_eq!(x.to_vec().unwrap_err().kind(), ErrorKind::Device);
        Ok(())
    });
}

#[test]
fn other_code_is_lent_heddles_buffers_in_turn() {
    on_each_adapter(|device| {
        let mut x = device.upload(&[2u32, 3, 4, 5])?;
        square::launch(device, Grid::threads(4), &mut x)?;
        let mut middle = x.view_mut(1..3)?;
        let seen = device.stream().with_wgpu(
            [SourceArg::from(&mut middle)],
            |theirs, queue, [slice]| {
                let seen = read(theirs, queue, slice);
                queue.write_buffer(slice.buffer(), slice.offset(), &6u32.to_le_bytes());
                seen
            },
        )?;
        square::launch(device, Grid::threads(4), &mut x)?;
        assert_eq!((seen, x.to_vec()?), (vec![9, 16], vec![16, 36, 256, 625]));

        let empty = device.zeros::<u8>(0)?;
        let error = device.stream().with_wgpu([SourceArg::from(&empty)], |_, _, _| ()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        Ok(())
    });
}
