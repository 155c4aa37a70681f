//! Tests of a vendor's back end on the stand-in driver, which fails on request and counts leaks.
//! Each back end's own tests run them.

#[path = "../../../heddle-runtime/tests/runtime/allocations.rs"]
mod allocations;

use std::any::TypeId;

use heddle_ir::Kernel;
use heddle_runtime::backend::MAX_IN_FLIGHT;
use heddle_runtime::{Arg, Buffer, Device, ErrorKind, Grid, KernelCache, Launch, Result, Stream};
use heddle_standin::{Calls, Control};

const OUT_OF_MEMORY: u32 = 2;
const ILLEGAL_ADDRESS: u32 = 700;
const UNKNOWN: u32 = 999;

/// `y[0] += x[0]`, with a fault if `x[0]` is zero.
fn add(cache: &KernelCache, stream: &Stream, x: &Buffer, y: &mut Buffer) -> Result<()> {
    const TEXT: &str = r#"kernel "add" {
        buffer $x: u32
        buffer $y: u32 mut
        %x: u32 = load $x 0u32
        %fine: bool = ne %x, 0u32
        check panic "zero" %fine
        %y: u32 = load $y 0u32
        %sum: u32 = add %x, %y
        store $y 0u32, %sum
    }"#;
    stream.launch(Launch {
        name: "add",
        cache,
        type_id: TypeId::of::<()>(),
        key: &[],
        grid: Grid::groups(1, 1),
        args: &[Arg::Buffer(x.slice()), Arg::BufferMut(y.slice_mut())],
        trace: &|_, geometry| {
            let mut kernel: Kernel = TEXT.parse().unwrap();
            kernel.geometry = geometry;
            Ok(kernel)
        },
    })
}

/// Uses every kind of call. It returns `Ok` only if all that it read was right.
fn tour([device, peer]: &[Device; 2]) -> Result<()> {
    let (cache, first, second) = (KernelCache::new(), device.stream(), device.new_stream()?);
    let (mut x, mut y) = (first.upload(&[1u32])?, second.filled(1 << 15, &[0; 4])?);
    let graph = second.record(|stream| add(&cache, &stream, &x, &mut y))?;
    add(&cache, &first, &x, &mut y)?;
    first.write(x.slice_mut(), &10u32.to_ne_bytes())?;
    let start = second.event()?;
    graph.replay()?;
    second.event()?.since(&start)?;
    assert_eq!(peer.stream().duplicate(y.slice())?.slice().to_vec::<u32>()?[..2], [11, 0]);

    first.fill(x.slice_mut(), &[0; 4])?;
    graph.replay()?;
    let error = y.slice().to_vec::<u32>().expect_err("a fault was lost");
    if error.kind() == ErrorKind::Fault { Ok(()) } else { Err(error) }
}

fn settle(devices: &[Device; 2]) {
    for device in devices {
        while device.sync().is_err_and(|error| error.kind() == ErrorKind::Fault) {}
        device.trim_memory().unwrap();
        assert_eq!(device.memory_stats().reserved_bytes, 0);
    }
}

pub fn a_warm_launch_allocates_nothing(device: &Device) -> Result<()> {
    let (cache, stream) = (KernelCache::new(), device.stream());
    let (x, mut y) = (stream.upload(&[1u32])?, stream.upload(&[0u32])?);
    add(&cache, &stream, &x, &mut y)?;
    let (before, count) = (allocations::count(), 2 * MAX_IN_FLIGHT as u32);
    (0..count).try_for_each(|_| add(&cache, &stream, &x, &mut y))?;
    assert_eq!(allocations::count(), before);
    assert_eq!(y.slice().to_vec::<u32>()?, [count + 1]);
    Ok(())
}

/// Gives the sum of the first `used` of 5,000 arguments of 8 bytes.
fn sum_of_arguments(stream: &Stream, used: usize) -> Result<u64> {
    const COUNT: usize = 5000;
    let mut text = "kernel \"many\" {\n".to_owned();
    text.extend((0..COUNT).map(|n| format!("scalar %a{n}: u64\n")));
    text += "buffer $y: u64 mut\n%s0: u64 = load $y 0u32\n";
    text.extend((0..used).map(|n| format!("%s{}: u64 = add %s{n}, %a{n}\n", n + 1)));
    text += &format!("store $y 0u32, %s{used}\n}}");
    let mut y = stream.upload(&[0u64])?;
    let mut args: Vec<_> = (0..COUNT as u64).map(Arg::Scalar).collect();
    args.push(Arg::BufferMut(y.slice_mut()));
    stream.launch(Launch {
        name: "many",
        cache: &KernelCache::new(),
        type_id: TypeId::of::<()>(),
        key: &[],
        grid: Grid::groups(1, 1),
        args: &args,
        trace: &|_, geometry| {
            let mut kernel: Kernel = text.parse().unwrap();
            kernel.geometry = geometry;
            Ok(kernel)
        },
    })?;
    drop(args);
    Ok(y.slice().to_vec::<u64>()?[0])
}

pub fn only_arguments_in_use_count_towards_the_limit(stream: &Stream) -> Result<()> {
    assert_eq!(sum_of_arguments(stream, 4)?, 6);
    let error = sum_of_arguments(stream, 4095).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("take 32768 bytes"), "{error}");
    Ok(())
}

pub fn any_one_call_may_fail(control: &Control, devices: &[Device; 2]) -> Result<()> {
    tour(devices)?;
    settle(devices);
    let mut live = control.live_objects();
    for (calls, status, kind) in [
        (Calls::Creating, OUT_OF_MEMORY, ErrorKind::OutOfMemory),
        (Calls::Any, UNKNOWN, ErrorKind::Device),
    ] {
        let mut errors = 0;
        for skip in 0.. {
            control.fail(calls, skip, status);
            let outcome = tour(devices);
            if !control.failure_happened() {
                outcome?;
                break;
            }
            if let Err(error) = &outcome {
                assert_eq!(error.kind(), kind, "after {skip} calls: {error}");
                errors += 1;
            }
            settle(devices);
            tour(devices)?;
            settle(devices);
            // A failure that nobody hears of may be in a `Drop`, which leaks what could be in use.
            if status == UNKNOWN && outcome.is_ok() {
                live = control.live_objects();
            }
            assert_eq!((control.live_objects(), control.complaints()), (live, 0), "{outcome:?}");
        }
        assert!(errors > 3);
        settle(devices);
    }
    Ok(())
}

/// `status` is the vendor's name for an illegal address.
pub fn a_ruined_context_keeps_saying_so(
    control: &Control,
    devices: &[Device; 2],
    status: &str,
) -> Result<()> {
    let [ruined, other] = devices.each_ref().map(Device::stream);
    let earlier = ruined.upload(&[1u32])?;
    control.fail(Calls::Named("cuLaunchKernel"), 0, ILLEGAL_ADDRESS);
    for outcome in [tour(devices), tour(devices), earlier.slice().to_vec::<u32>().map(drop)] {
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device);
        assert!(error.to_string().contains(status), "{error}");
    }
    assert_eq!(other.upload(&[2u32])?.slice().to_vec::<u32>()?, [2]);
    Ok(())
}
