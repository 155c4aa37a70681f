//! `y = a * x + y`: as fast as memory goes, if nothing gets in the way.

use anyhow::Result;
use heddle::prelude::*;
use rayon::prelude::*;

use super::Bench;
use crate::peers::{Launch, Peer, SourceArg};
use crate::report::Row;
use crate::{data, timing};

#[kernel]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = thread::index();
    if i < y.len() {
        y[i] += a * x[i];
    }
}

/// The peer's own way on `cuda`, with four elements for each thread.
#[kernel]
fn saxpy_vectors(a: f32, x: &[f32], y: &mut [f32]) {
    let (x, y) = (x.as_vectors::<4>(), y.as_vectors_mut::<4>());
    let i = thread::index();
    if i < y.len() {
        y[i] += x[i] * a;
    }
}

fn saxpy_rayon(a: f32, x: &[f32], y: &mut [f32]) {
    const CHUNK: usize = 1 << 16;
    y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK)).for_each(|(y, x)| {
        for (y, x) in y.iter_mut().zip(x) {
            *y += a * x;
        }
    });
}

const FLOAT4: &str = "CUDA C++ with float4";

const CUDA: &str = r#"
extern "C" __global__ void peer(float a, const float4* __restrict__ x, float4* __restrict__ y,
                                unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        float4 p = x[i], q = y[i];
        q.x += a * p.x;
        q.y += a * p.y;
        q.z += a * p.z;
        q.w += a * p.w;
        y[i] = q;
    }
}"#;

const WGSL: &str = "
struct Args { a: f32, count: u32 }
@group(0) @binding(0) var<storage> x: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;
@group(0) @binding(2) var<uniform> args: Args;

@compute @workgroup_size(256)
fn peer(@builtin(global_invocation_id) id: vec3u) {
    if id.x < args.count { y[id.x] += args.a * x[id.x]; }
}";

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let n = bench.size(bench.stream_len(), 1 << 12);
    let (a, x, y) = (0.75, data::floats(1, n, -1.0..1.0), data::floats(2, n, -1.0..1.0));
    let mut want = y.clone();
    saxpy_rayon(a, &x, &mut want);

    let device = &bench.device;
    let (our_x, mut our_y) = (device.upload(&x)?, device.upload(&y)?);
    let launch = |y: &mut Buffer<f32>| saxpy::launch(device, Grid::threads(n), a, &our_x, y);
    launch(&mut our_y)?;
    data::check_close("Heddle", &our_y.to_vec()?, &want, 1e-6)?;
    let ours = bench.side(|| launch(&mut our_y));

    if bench.is_cpu() {
        let theirs = timing::direct(|| saxpy_rayon(a, &x, &mut want));
        return Ok(vec![Row::new("rayon", bench.race(ours, theirs)?, 0.95)]);
    }
    let args = &[
        SourceArg::F32(a),
        SourceArg::buffer(&x),
        SourceArg::buffer(&y),
        SourceArg::U32(n as u32 / 4),
    ];
    let launch = Launch { groups: [n / 4 / 256, 1], group_size: [256, 1], args };
    if bench.is_wgpu() {
        // SAFETY: both buffers hold `n / 4` vectors.
        let peer = unsafe { Peer::wgsl(bench, WGSL, &launch)? };
        data::check_close(peer.name, &peer.read(1)?, &want, 1e-6)?;
        return Ok(vec![Row::new(peer.name, bench.race(ours, peer.side())?, 0.9)]);
    }
    // SAFETY: the arguments match, and both buffers hold `n / 4` vectors.
    let peer = unsafe { Peer::cuda(bench, CUDA, &launch)? };
    data::check_close(peer.name, &peer.read(1)?, &want, 1e-6)?;
    let plain = Row::new(FLOAT4, bench.race(ours, peer.side())?, 0.95);

    our_y.write(&y)?;
    let grid = Grid::threads(n / 4);
    let launch = |y: &mut Buffer<f32>| saxpy_vectors::launch(device, grid, a, &our_x, y);
    launch(&mut our_y)?;
    data::check_close("Heddle", &our_y.to_vec()?, &want, 1e-6)?;
    let figures = bench.race(bench.side(|| launch(&mut our_y)), peer.side())?;
    Ok(vec![plain, Row { suffix: "_vectors", ..Row::new(FLOAT4, figures, 0.95) }])
}
