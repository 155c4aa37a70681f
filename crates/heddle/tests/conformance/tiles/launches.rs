//! A grid of tiles in the runtime: graphs, profiles, and the cost of a launch.

#[path = "../../../../heddle-runtime/tests/runtime/allocations.rs"]
mod allocations;

use heddle::prelude::*;
use heddle::{ErrorKind, Result, SourceKernel};

use super::attention_example::attention;
use super::matmul_example::matmul;
use super::placed::{F32_SUMS, Placed, ROWS, operands, sum, terms};
use super::setups::on_each_lowering;

#[test]
fn a_graph_replays_it_and_a_profile_names_it() {
    on_each_lowering(|on| {
        let (a, b, mut c) = operands::<f16, f16, f16>(&on.device, [72, 40, 56], [ROWS; 3])?;
        let mut other = Placed::<f16, 2>::blank(&on.device, c.shape, ROWS)?;
        let kernel = matmul::pin().bm(64).bn(32).bk(32).depth(2);
        let launch = |stream: &Stream, c: &mut Placed<f16, 2>| {
            kernel.launch(stream, on.grid(), &a.tensor()?, &b.tensor()?, &mut c.tensor_mut()?)
        };
        let graph = on.device.record(|stream| launch(stream, &mut c))?;
        // The graph must keep its own tensors through a launch with others.
        let rows = on.device.profile(|| launch(on.device.stream(), &mut other))?.rows();
        assert_eq!(Vec::from_iter(rows.iter().map(|row| (&*row.name, row.calls))), [("matmul", 1)]);
        graph.replay()?;
        [c, other].iter().try_for_each(|c| c.check(|at| sum(F32_SUMS, terms(&a, &b, at))))
    });
}

#[test]
fn a_warm_launch_allocates_nothing() {
    on_each_lowering(|on| {
        let (device, shape) = (&on.device, [1, 16, 32]);
        let (x, mut o) = (device.zeros::<f16>(512)?, device.zeros::<f16>(512)?);
        let (x, kernel) = (x.tensor(shape)?, attention::pin().bm(64).bn(32).depth(2));
        let mut count = || -> Result<usize> {
            let before = allocations::count();
            kernel.launch(device, on.grid(), &x, &x, &x, &mut o.tensor_mut(shape)?, 32, false)?;
            let made = allocations::count() - before;
            device.sync().map(|()| made)
        };
        assert_ne!(count()? + allocations::count(), 0);
        // Other tests share the device's queue, whose storage may have to grow for any launch.
        let counts = (0..4).map(|_| count()).collect::<Result<Vec<_>>>()?;
        // wgpu itself allocates for each command.
        assert!(counts.contains(&0) || device.name().starts_with("wgpu"), "{counts:?}");
        Ok(())
    });
}

#[test]
fn a_hand_written_kernel_has_no_tiles() {
    on_each_lowering(|on| {
        let kernel = match on.device.name().split(':').next() {
            Some("cuda" | "hip") => {
                SourceKernel::cuda(&on.device, r#"extern "C" __global__ void idle() {}"#, "idle")?
            }
            // SAFETY: the code does nothing as it loads.
            Some("cpu") => unsafe { SourceKernel::c(&on.device, "void idle() {}", "idle")? },
            // The checker takes no source.
            _ => return Ok(()),
        };
        // SAFETY: it takes no arguments, and does nothing.
        let error = unsafe { kernel.launch(&on.device, on.grid(), &[]) }.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("no tiles to take a grid from"), "{error}");
        Ok(())
    });
}
