//! Bad requests get an error that names the cause, and leave everything usable.

use crate::{add_kernel, on_stand_in, refused};
use heddle_driver::*;

#[test]
fn launches() {
    on_stand_in(|_| {
        let context = Context::new(0)?;
        let (stream, add) = (context.new_stream()?, add_kernel(&context)?);
        let (mut x, one) = (stream.zeros::<i32>(1)?, LaunchConfig::new(1, 1));
        // SAFETY: only launches with the right arguments and one thread get through.
        unsafe {
            refused(stream.launch(&add, &one, (&mut x,)), "takes 2 arguments, but was given 1");
            refused(stream.launch(&add, &one, (&mut x, 1u64)), "argument 2 of `add` has 8 bytes");
            refused(
                Context::new(1)?.new_stream()?.launch(&add, &one, (&mut x, 1)),
                "another context",
            );
            let mut launch = |config| stream.launch(&add, &config, (&mut x, 1));
            refused(launch(LaunchConfig::new(1, [32, 33])), "blocks of 32x33x1 threads");
            refused(launch(LaunchConfig::new(1, 0)), "blocks of 0x1x1 threads");
            refused(launch(LaunchConfig::covering(usize::MAX, 1)), "the limit is");
            refused(launch(one.shared_bytes(1 << 20)), "can have at most");
            refused(launch(LaunchConfig::new(3, 1).cluster(2)), "no multiple of clusters");
            refused(launch(LaunchConfig::new(9999, 1).cooperative(true)), "that fit");
            launch(LaunchConfig::covering(0, 256))?;
            launch(one.shared_bytes(100 << 10).cluster(1).overlap_previous(true))?;
        }
        assert_eq!(x.to_vec()?, [1]);
        refused(Context::new(2), "no CUDA device 2: this process can see 2");
        refused(context.new_stream_with(StreamOptions::new().priority(1)), "outside the device's");
        refused(stream.event()?.since(&stream.event()?), "made with timing");
        Ok(())
    });
}

#[test]
fn memory() {
    on_stand_in(|_| {
        let context = Context::new(0)?;
        let stream = context.new_stream()?;
        let (mut x, y) = (stream.zeros::<u32>(4)?, stream.zeros::<u32>(6)?);
        refused(stream.alloc::<u64>(usize::MAX / 4), "too many to address");
        refused(stream.copy(&mut x, &y), "cannot copy 6 elements to a destination of 4");
        refused(x.slice(..=usize::MAX), "not within a length of 4");
        refused(x.slice(1..3)?.reinterpret::<u64>(), "not a whole, aligned array");
        let rows = Rows { count: 2, width: 2, to_pitch: 2, from_pitch: usize::MAX };
        refused(stream.copy_2d(&mut x, &y, rows), "do not fit the source's 6");
        let small = context.pool_with(PoolOptions::new().max_bytes(1 << 20))?;
        assert!(stream.alloc_in::<u8, _>(&small, 2 << 20).unwrap_err().is_out_of_memory());
        assert_eq!(stream.upload::<u8>(&[])?.to_vec()?, []);

        let mut growing = stream.growable::<u8>(1 << 40)?;
        growing.grow(5)?;
        refused(growing.grow(4), "cannot grow to 4");
        refused(growing.grow(usize::MAX), "at most, cannot grow");
        assert!(growing.grow(1 << 40).unwrap_err().is_out_of_memory());
        growing.allow_peer(Device::get(1)?)?;
        stream.fill(&mut growing, 1)?;
        assert_eq!(growing.to_vec()?, [1; 5]);
        Ok(())
    });
}

#[test]
fn sharing() {
    on_stand_in(|_| {
        let context = Context::new(0)?;
        let stream = context.new_stream()?;
        refused(stream.zeros::<u8>(1)?.export_ipc(), "only a buffer from `DeviceMemory`");
        refused(stream.zeros::<u8>(0)?.export_ipc(), "empty buffer");
        refused(context.new_event()?.export_ipc(), "only an event made `interprocess`");

        let mut whole = stream.alloc_in::<u16, _>(&DeviceMemory, 4)?;
        stream.write(&mut whole, &[1, 2, 3, 4])?;
        // SAFETY: `whole` outlives its aliases.
        unsafe {
            let bytes = Buffer::<u16>::from_raw(&stream, whole.as_raw() + 2, 2, ())?
                .export_ipc()?
                .to_bytes();
            refused(IpcBuffer::from_bytes(&bytes[..95]), "95 bytes are not from");
            refused(IpcEvent::from_bytes(&bytes[..72]), "not from `IpcEvent::to_bytes`");
            let name = IpcBuffer::from_bytes(&bytes)?;
            refused(stream.import_ipc::<u32>(&name), "have 2 bytes, not 4");
            assert_eq!(stream.import_ipc::<u16>(&name)?.to_vec()?, [2, 3]);
        }
        Ok(())
    });
}

#[test]
fn graphs() {
    on_stand_in(|_| {
        let context = Context::new(0)?;
        let (mut x, mut escaped) = (context.new_stream()?.zeros::<u8>(1)?, None);
        let graph = Graph::capture(&context, |stream| {
            refused(stream.alloc::<u8>(1), "allocating cannot be captured");
            refused(stream.sync(), "cannot be captured");
            refused(stream.write(&mut x, &[1]), "use a `HostBuffer`");
            refused(context.sync(), "while a graph is being captured");
            escaped = Some(stream.clone());
            stream.fill(&mut x, 2)
        })?;
        refused(escaped.unwrap().fill(&mut x, 3), "capture has ended");
        assert_eq!((graph.node_count()?, x.to_vec()?), (1, vec![0]));
        refused(graph.instantiate()?.launch(&Context::new(1)?.new_stream()?), "different contexts");
        refused(graph.write_dot("/nowhere/graph.dot"), "creating /nowhere/graph.dot");
        let stranger = Graph::new(&context)?.add_empty(&[])?;
        refused(Graph::new(&context)?.add_empty(&[&stranger]), "belongs to another graph");
        context.sync()
    });
}
