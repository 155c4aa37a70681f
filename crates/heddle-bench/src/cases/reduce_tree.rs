//! Sums by halving in shared memory: little arithmetic between many barriers.

use anyhow::Result;
use heddle::prelude::*;

use super::Bench;
use crate::data;
use crate::peers::{Launch, Peer, SourceArg};
use crate::report::Row;

const GROUP: usize = 256;

#[kernel]
fn reduce_tree(values: &[f32], sums: &mut [f32]) {
    let mut partial = shared::<f32>(GROUP);
    let (me, i) = (thread::local_index(), thread::index());
    partial[me] = if i < values.len() { values[i] } else { 0.0 };
    group::sync();

    let mut half = GROUP / 2;
    while half > 0 {
        if me < half {
            partial[me] += partial[me + half];
        }
        group::sync();
        half /= 2;
    }
    if me == 0 {
        sums[group::index()] = partial[0];
    }
}

const OPENCL: &str = r#"
kernel void peer(global const float* restrict values, uint n, global float* restrict sums) {
    local float partial[256];
    size_t me = get_local_id(0), i = get_global_id(0);
    partial[me] = i < n ? values[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (size_t stride = 128; stride > 0; stride /= 2) {
        if (me < stride) partial[me] += partial[me + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) sums[get_group_id(0)] = partial[0];
}"#;

const CUDA: &str = r#"
extern "C" __global__ void peer(const float* __restrict__ values, unsigned n,
                                float* __restrict__ sums) {
    __shared__ float partial[256];
    unsigned me = threadIdx.x, i = blockIdx.x * blockDim.x + me;
    partial[me] = i < n ? values[i] : 0.0f;
    __syncthreads();

    for (unsigned stride = 128; stride > 0; stride /= 2) {
        if (me < stride) partial[me] += partial[me + stride];
        __syncthreads();
    }
    if (me == 0) sums[blockIdx.x] = partial[0];
}"#;

const WGSL: &str = "
@group(0) @binding(0) var<storage> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn peer(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) place: vec3u) {
    let me = place.x;
    let group = id.y * 4u + id.x;
    let i = group * 256u + me;
    var value = 0.0;
    if i < n { value = values[i]; }
    partial[me] = value;
    workgroupBarrier();

    for (var stride = 128u; stride > 0u; stride /= 2u) {
        if me < stride { partial[me] += partial[me + stride]; }
        workgroupBarrier();
    }
    if me == 0u { sums[group] = partial[0]; }
}";

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let n = bench.size(bench.stream_len(), 1000);
    let values = data::floats(1, n, 0.0..1.0);
    let sum = |group: &[f32]| group.iter().copied().map(f64::from).sum::<f64>() as f32;
    let want: Vec<f32> = values.chunks(GROUP).map(sum).collect();
    let groups = want.len();

    let device = &bench.device;
    let (our_values, mut sums) = (device.upload(&values)?, device.zeros::<f32>(groups)?);
    let grid = Grid::groups(groups, GROUP);
    let launch = |sums: &mut Buffer<f32>| reduce_tree::launch(device, grid, &our_values, sums);
    launch(&mut sums)?;
    data::check_close("Heddle", &sums.to_vec()?, &want, 1e-6)?;

    let zeros = vec![0.0f32; groups];
    let args = &[SourceArg::buffer(&values), SourceArg::U32(n as u32), SourceArg::buffer(&zeros)];
    let peer_launch = Launch { groups: [groups, 1], group_size: [GROUP, 1], args };
    // SAFETY: the arguments match, reads are guarded, and there is one sum for each group.
    let peer = unsafe {
        match bench.is_wgpu() {
            // An axis has room for 65,535 groups.
            true => Peer::wgsl(bench, WGSL, &Launch { groups: [4, groups / 4], ..peer_launch })?,
            false => Peer::new(bench, OPENCL, CUDA, &peer_launch)?,
        }
    };
    data::check_close(peer.name, &peer.read(1)?, &want, 1e-6)?;

    let figures = bench.race(bench.side(|| launch(&mut sums)), peer.side())?;
    let target = if bench.is_wgpu() { 0.9 } else { bench.pick(1.0, 0.95) };
    Ok(vec![Row::new(peer.name, figures, target)])
}
