//! The stand-in runs work as late as it may, so a missing wait or an early free always shows.

use crate::{add_kernel, on_stand_in, refused};
use heddle_driver::*;
use std::sync::mpsc;

/// A fixed sequence of numbers below `bound`.
fn next(state: &mut u64, bound: usize) -> usize {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    (*state >> 33) as usize % bound
}

#[test]
fn work_on_any_streams_gives_the_result_of_program_order() {
    on_stand_in(|_| {
        let context = Context::new(0)?;
        let (add, config) = (add_kernel(&context)?, LaunchConfig::new(1, 1));
        for mut seed in 0..200 {
            let mut streams = vec![context.legacy_stream(), context.per_thread_stream()];
            streams.extend([context.new_stream()?, context.new_stream()?, context.new_stream()?]);
            let mut pairs = Vec::new();
            for step in 0..60 {
                let stream = &streams[next(&mut seed, streams.len())];
                while pairs.len() < 3 {
                    pairs.push((stream.zeros::<i32>(1)?, 0));
                }
                pairs.swap(0, next(&mut seed, 3));
                pairs.swap(1, 1 + next(&mut seed, 2));
                let [(x, expected), (y, other), _] = &mut pairs[..] else { unreachable!() };
                match next(&mut seed, 7) {
                    0 => stream.fill(x, step).map(|()| *expected = step)?,
                    1 => stream.copy(x, &*y).map(|()| *expected = *other)?,
                    2 | 3 => {
                        // SAFETY: here and below, the arguments match the kernel.
                        unsafe { stream.launch(&add, &config, (x, 1)) }.map(|()| *expected += 1)?
                    }
                    4 => {
                        let graph = Graph::capture(&context, |main| {
                            main.fork()?.copy(&mut *x, &*y)?;
                            // SAFETY: as above.
                            unsafe { main.fork()?.launch(&add, &config, (y, 5)) }
                        });
                        graph?.instantiate()?.launch(stream)?;
                        (*expected, *other) = (*other, *other + 5);
                    }
                    5 => assert_eq!(x.to_vec()?, [*expected]),
                    _ => drop(pairs.remove(0)),
                }
            }
            for (x, expected) in pairs {
                assert_eq!(x.to_vec()?, [expected]);
            }
        }
        Ok(())
    });
}

#[test]
fn threads_share_buffers_and_switch_between_devices() {
    on_stand_in(|_| {
        let source = Context::new(0)?.new_stream()?.upload(&[7u32; 64])?;
        let work = |device| {
            let stream = Context::new(device)?.new_stream()?;
            for _ in 0..50 {
                let mut copy = stream.alloc::<u32>(64)?;
                stream.copy(&mut copy, &source)?;
                assert_eq!((copy.to_vec()?, source.to_vec()?), (vec![7; 64], vec![7; 64]));
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads = [0, 1, 0, 1].map(|device| scope.spawn(move || work(device)));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn the_host_and_a_graph_never_touch_pinned_memory_together() {
    on_stand_in(|_| {
        let context = Context::new(0)?;
        let stream = context.new_stream()?;
        let mut pinned = stream.alloc_in::<u8, _>(&PinnedMemory, 2)?;
        let graph = Graph::capture(&context, |s| s.fill(&mut pinned, 5))?.instantiate()?;
        let borrowed = pinned.host()?;
        refused(graph.launch(&stream), "the host has borrowed");
        drop(borrowed);
        graph.launch(&context.new_stream()?)?;
        drop(graph);
        assert_eq!(*pinned.host()?, [5, 5]);
        Ok(())
    });
}

#[test]
fn a_graph_and_a_global_keep_their_modules() {
    on_stand_in(|control| {
        let context = Context::new(0)?;
        let stream = context.new_stream()?;
        let mut x = stream.upload(&[1])?;
        let before = control.live_objects();
        let graph = Graph::capture(&context, |main| {
            // A module that is dropped during a capture is unloaded after it.
            drop(add_kernel(&context)?);
            // SAFETY: the arguments match the kernel.
            unsafe { main.launch(&add_kernel(&context)?, &LaunchConfig::new(1, 1), (&mut x, 2)) }
        });
        graph?.instantiate()?.launch(&stream)?;
        assert_eq!(x.to_vec()?, [3]);

        let program = Program::new("__device__ int table[2] = {4, 5};");
        let code = program.compile(&CompileOptions::new(context.device().arch()?))?;
        let module = context.load(&code)?;
        drop(module.global::<i32>("table", &stream)?);
        let table = module.global::<i32>("table", &stream)?;
        crate::refused(module.global::<i32>("table", &stream), "already has a buffer");
        drop(module);
        assert_eq!(table.to_vec()?, [4, 5]);
        drop(table);
        assert_eq!(control.live_objects(), before);
        Ok(())
    });
}

#[test]
fn a_callback_may_panic_and_drop_adopted_memory() {
    on_stand_in(|_| {
        let stream = Context::new(0)?.new_stream()?;
        let (pointer, (owner, dropped)) =
            (stream.context().alloc_pinned_raw(1)?, mpsc::channel::<()>());
        // SAFETY: the byte is pinned, and never freed.
        let mut byte = unsafe { HostBuffer::from_raw_host(&stream, pointer, 1, owner) }?;
        stream.fill(&mut byte, 3)?;
        assert_eq!(*byte.host()?, [3]);
        stream.on_completion(move |_| panic!("{byte:?} is dropped while unwinding"))?;
        assert!(dropped.recv().is_err());
        stream.sync()
    });
}
