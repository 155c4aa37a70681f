//! The host's time to queue one warm launch with three buffers.

use anyhow::Result;
use heddle::prelude::*;

use super::Bench;
use crate::peers::{Backend, Launch, SourceArg, cuda, wgsl};
use crate::report::Row;
use crate::{data, timing};

pub const N: usize = 256;
/// Too few to fill the driver's queue, after which the GPU's pace would be timed, not the host's.
const BATCH: usize = 200;

#[kernel]
pub fn add(a: &[f32], b: &[f32], sum: &mut [f32]) {
    let i = thread::index();
    sum[i] += a[i] + b[i];
}

const CUDA: &str = r#"
extern "C" __global__ void peer(const float* a, const float* b, float* sum) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    sum[i] += a[i] + b[i];
}"#;

const WGSL: &str = "
@group(0) @binding(0) var<storage> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> sum: array<f32>;

@compute @workgroup_size(256)
fn peer(@builtin(global_invocation_id) id: vec3u) {
    sum[id.x] += a[id.x] + b[id.x];
}";

/// The two inputs, and what `launches` launches make of a sum that starts at zero.
pub fn problem(launches: usize) -> [Vec<f32>; 3] {
    let (a, b) = (data::floats(1, N, 0.0..1.0), data::floats(2, N, 0.0..1.0));
    let sum = a.iter().zip(&b).map(|(a, b)| (0..launches).map(|_| a + b).sum()).collect();
    [a, b, sum]
}

pub fn peer(bench: &Bench, a: &[f32], b: &[f32]) -> Result<cuda::Bound> {
    let args = &[&a[..N], &b[..N], &[0.0; N]].map(SourceArg::buffer);
    // SAFETY: the arguments match, and the grid has one thread for each element.
    unsafe { cuda::Bound::new(bench, CUDA, &Launch { groups: [1, 1], group_size: [N, 1], args }) }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let batch = bench.size(BATCH, 2);
    let [a, b, want] = problem(batch);

    let device = &bench.device;
    let (our_a, our_b, mut sum) = (device.upload(&a)?, device.upload(&b)?, device.zeros(N)?);
    let ours = |sum: &mut Buffer<f32>| {
        let mut launch = |_| add::launch(device, Grid::threads(N), &our_a, &our_b, &mut *sum);
        let seconds = timing::seconds(|| {
            (0..batch).try_for_each(&mut launch)?;
            Ok(device.stream().flush()?)
        })?;
        device.sync()?;
        anyhow::Ok(seconds / batch as f64)
    };
    ours(&mut sum)?;
    data::check_equal("Heddle", &sum.to_vec()?, &want)?;

    if bench.is_wgpu() {
        let args = &[&a[..], &b, &[0.0; N]].map(SourceArg::buffer);
        let launch = Launch { groups: [1, 1], group_size: [N, 1], args };
        // SAFETY: the grid has one thread for each element.
        let peer = unsafe { wgsl::Bound::new(bench, WGSL, &launch)? };
        let theirs = || {
            let seconds = timing::seconds(|| {
                (0..batch).try_for_each(|_| peer.start()).map(|()| peer.submit())
            })?;
            peer.wait().map(|()| seconds / batch as f64)
        };
        theirs()?;
        data::check_equal("the peer", &bytemuck::pod_collect_to_vec(&peer.read(2)?), &want)?;
        return Ok(vec![Row::new("a bare dispatch", bench.race(|| ours(&mut sum), theirs)?, 0.9)]);
    }
    let peer = peer(bench, &a, &b)?;
    let theirs = || {
        let stream = peer.stream.as_raw();
        let launches = || timing::seconds(|| (0..batch).try_for_each(|_| peer.launch_on(stream)));
        let seconds = peer.stream.context().with_current(launches)??;
        peer.wait()?;
        Ok(seconds / batch as f64)
    };
    theirs()?;
    data::check_equal("the peer", &bytemuck::pod_collect_to_vec(&peer.read(2)?), &want)?;

    Ok(vec![Row::new("cuLaunchKernel", bench.race(|| ours(&mut sum), theirs)?, 0.85)])
}
