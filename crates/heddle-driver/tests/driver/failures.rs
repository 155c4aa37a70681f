//! Each driver call of a program that uses every area is made to fail, one call a run.

use crate::{ADD, on_stand_in, on_stand_in_with, refused};
use heddle_driver::*;
use heddle_standin::{Calls, Control};
use std::path::Path;

const OUT_OF_MEMORY: u32 = 2;
const ILLEGAL_ADDRESS: u32 = 700;
const UNKNOWN: u32 = 999;

/// It either fails or gives the right answer.
fn everything(context: &Context, code: &ObjectCode, path: &Path) -> Result<()> {
    let (stream, other) = (context.new_stream()?, context.new_stream()?);
    let (add, config) = (context.load(code)?.kernel("add")?, LaunchConfig::new(1, 4));
    let mut x = stream.upload(&[1i32; 4])?;
    // SAFETY: here and below, the arguments match and there is an element for each thread.
    unsafe { other.launch(&add, &config, (&mut x, 1))? };

    let mut pinned = stream.alloc_in(&PinnedMemory, 4)?;
    let mut managed = other.alloc_in(&ManagedMemory, 4)?;
    let mut pooled = stream.alloc_in(&context.pool_with(PoolOptions::new())?, 4)?;
    let captured = Graph::capture(context, |main| {
        main.copy(&mut pooled, &x)?;
        // SAFETY: as above.
        unsafe { main.fork()?.launch(&add, &config, (&mut pooled, 10))? };
        main.copy(&mut pinned, &pooled)
    })?;
    let mut graph = Graph::new(context)?;
    let first = graph.add_graph(&[], &captured)?;
    let second = graph.add_copy(&[&first], &mut managed, &pinned)?;
    graph.add_host(&[&second], || ())?;
    drop((x, pooled, captured));
    graph.instantiate()?.launch(&other)?;
    stream.prefetch(&managed, Processor::Host)?;
    assert_eq!(*managed.host()?, [12; 4]);

    let mut growing = stream.growable::<i32>(1 << 20)?;
    growing.grow(4)?;
    other.copy(&mut growing, &managed)?;
    growing.grow(1 << 20)?;
    let mut shared = stream.alloc_in::<i32, _>(&DeviceMemory, 4)?;
    for staged in [false, true] {
        let file = context.open_file_with(path, FileOptions::new().write(true).staged(staged))?;
        stream.write_file(growing.slice(..4)?, &file, 0)?;
        other.read_file(&mut shared, &file, 0)?;
    }

    let event = context.new_event_with(EventOptions::new().interprocess(true))?;
    event.record(&other)?;
    // SAFETY: the event and the buffer outlive their aliases, and the tensor is made for its stream.
    let tensor = unsafe {
        stream.wait(&context.import_ipc_event(&event.export_ipc()?)?)?;
        assert_eq!(stream.import_ipc::<i32>(&shared.export_ipc()?)?.to_vec()?, [12; 4]);
        let view = StridedView::new(&shared, Layout::row_major(&[2, 2])?)?;
        DlpackTensor::import(&other, view.to_dlpack(&other)?)?
    };
    assert_eq!(tensor.view::<i32>()?.as_slice().to_vec()?, [12; 4]);
    stream.on_completion(drop)?;
    stream.sync()
}

/// Calls `check` with each run's context and outcome, and the number of objects that it leaked.
fn sweep(calls: Calls<'_>, status: u32, check: impl Fn(&Context, Result<()>, usize)) {
    // A sticky error ruins a device, so each run has its own.
    on_stand_in_with(&[("HEDDLE_STANDIN_DEVICES", "1000".as_ref())], |control: &Control| {
        let code = Program::new(ADD).compile(&CompileOptions::new(Arch::new(9, 0)))?;
        let file = tempfile::NamedTempFile::new().unwrap();
        for skip in 0.. {
            let context = Context::new(skip)?;
            // A context keeps its staging blocks, so let it make them first.
            context.new_stream()?.upload(&[0u8])?;
            let before = control.live_objects();
            control.fail(calls, skip, status);
            let outcome = everything(&context, &code, file.path());
            if !control.failure_happened() {
                assert!(skip > 60 && control.live_objects() == before, "{skip} calls");
                return outcome;
            }
            println!("call {skip}: {outcome:?}");
            check(&context, outcome, control.live_objects() - before);
            assert_eq!(control.complaints(), 0);
            if status == OUT_OF_MEMORY {
                everything(&context, &code, file.path())?;
            }
        }
        unreachable!()
    });
}

#[test]
fn running_out_of_memory_leaks_nothing_and_leaves_the_context_usable() {
    sweep(Calls::Creating, OUT_OF_MEMORY, |_, outcome, leaked| {
        assert!(outcome.err().is_none_or(|error| error.is_out_of_memory()));
        assert_eq!(leaked, 0);
    });
}

#[test]
fn a_sticky_error_leaks_nothing_and_is_kept() {
    sweep(Calls::Any, ILLEGAL_ADDRESS, |context, outcome, leaked| {
        let later = context.new_stream().unwrap_err();
        assert!(later.is_sticky() && context.sticky_error().is_some());
        assert!(outcome.err().is_none_or(|error| error.to_string() == later.to_string()));
        assert_eq!(leaked, 0);
    });
}

/// If a wait fails, memory may be in use for ever, so here leaking is right.
#[test]
fn any_other_failure_frees_nothing_in_use() {
    sweep(Calls::Any, UNKNOWN, |context, _, _| assert!(context.sticky_error().is_none()));
}

#[test]
fn a_faulting_kernel_reaches_callbacks_and_futures_but_not_other_devices() {
    on_stand_in(|_| {
        let (context, (sender, receiver)) = (Context::new(0)?, std::sync::mpsc::channel());
        let (stream, add) = (context.new_stream()?, crate::add_kernel(&context)?);
        let mut x = stream.zeros::<i32>(4)?;
        // SAFETY: the fifth thread writes to the stand-in's guard zone.
        unsafe { stream.launch(&add, &LaunchConfig::new(1, 5), (&mut x, 1))? };
        stream.on_completion(move |outcome| sender.send(outcome).unwrap())?;
        refused(receiver.recv().unwrap(), "ILLEGAL_ADDRESS");
        refused(x.to_vec(), "the context is lost");
        let task = &mut std::task::Context::from_waker(std::task::Waker::noop());
        let polled = std::pin::pin!(stream.completion()).poll(task);
        assert!(matches!(polled, std::task::Poll::Ready(Err(error)) if error.is_sticky()));
        assert_eq!(Context::new(1)?.new_stream()?.upload(&[1])?.to_vec()?, [1]);
        Ok(())
    });
}

#[test]
fn a_missing_function_spoils_only_what_needs_it() {
    let old = tempfile::NamedTempFile::new().unwrap();
    let missing = ["cuFuncGetParamInfo", "cuLaunchKernelEx", "cuMemCreate", "cuGraphExecUpdate_v2"];
    heddle_standin::library_without(&missing, old.path());
    on_stand_in_with(&[("HEDDLE_CUDA_DRIVER", old.path().as_ref())], |control| {
        let context = Context::new(0)?;
        context.new_stream()?.upload(&[0u8])?;
        let before = control.live_objects();
        {
            let (stream, add) = (context.new_stream()?, crate::add_kernel(&context)?);
            let (mut x, config) = (stream.zeros::<i32>(1)?, LaunchConfig::new(1, 1));
            assert_eq!(add.parameter_sizes(), None);
            // SAFETY: the arguments match the kernel.
            let mut launch = |config| unsafe { stream.launch(&add, &config, (&mut x, 3)) };
            refused(launch(config.cooperative(true)), "no function `cuLaunchKernelEx`");
            launch(config)?;
            assert_eq!(x.to_vec()?, [3]);
            refused(stream.growable::<u8>(1)?.grow(1), "no function `cuMemCreate`");
            let graph = Graph::new(&context)?;
            refused(graph.instantiate()?.update(&graph), "a newer version is needed");
        }
        assert_eq!(control.live_objects(), before);
        Ok(())
    });
}
