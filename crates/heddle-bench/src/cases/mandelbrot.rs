//! The Mandelbrot set: a loop that neighbouring threads leave at different times.

use anyhow::{Result, ensure};
use heddle::prelude::*;
use rayon::prelude::*;

use super::Bench;
use crate::peers::{Launch, Peer, SourceArg};
use crate::report::Row;
use crate::timing;

/// The steps that a pixel takes to escape, in a square picture of the whole set.
#[device]
fn escape_time(column: usize, row: usize, side: usize) -> u32 {
    let scale = 3.0 / side as f32;
    let (re, im) = (column as f32 * scale - 2.0, row as f32 * scale - 1.5);
    let (mut x, mut y, mut steps) = (0.0f32, 0.0f32, 0u32);
    while steps < 256 && x * x + y * y <= 4.0 {
        let next = x * x - y * y + re;
        y = 2.0 * x * y + im;
        x = next;
        steps += 1;
    }
    steps
}

#[kernel]
fn mandelbrot(side: usize, steps: &mut [u32]) {
    let (column, row) = (thread::x(), thread::y());
    steps[row * side + column] = escape_time(column, row, side);
}

fn mandelbrot_rayon(side: usize, steps: &mut [u32]) {
    steps.par_chunks_mut(side).enumerate().for_each(|(row, steps)| {
        for (column, steps) in steps.iter_mut().enumerate() {
            *steps = escape_time(column, row, side);
        }
    });
}

const CUDA: &str = r#"
extern "C" __global__ void peer(unsigned side, unsigned* __restrict__ out) {
    unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
    float scale = 3.0f / side, re = column * scale - 2.0f, im = row * scale - 1.5f;
    float x = 0.0f, y = 0.0f;
    unsigned steps = 0;
    while (steps < 256 && x * x + y * y <= 4.0f) {
        float next = x * x - y * y + re;
        y = 2.0f * x * y + im;
        x = next;
        steps++;
    }
    out[row * side + column] = steps;
}"#;

/// A fused multiply-add rounds differently, and at the edge of the set that changes the count.
fn check(who: &str, got: &[u32], want: &[u32]) -> Result<()> {
    let same = got.iter().zip(want).filter(|(got, want)| got == want).count();
    ensure!(same * 200 >= want.len() * 199, "{who} is wrong: {same} of {} agree", want.len());
    Ok(())
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let side = bench.size(2048, 64);
    let mut want = vec![0; side * side];
    mandelbrot_rayon(side, &mut want);

    let device = &bench.device;
    let mut steps = device.zeros::<u32>(side * side)?;
    let grid = Grid::threads([side, side]);
    let launch = |steps: &mut Buffer<u32>| mandelbrot::launch(device, grid, side, steps);
    launch(&mut steps)?;
    check("Heddle", &steps.to_vec()?, &want)?;
    let ours = bench.side(|| launch(&mut steps));

    if !bench.takes_cuda() {
        let theirs = timing::direct(|| mandelbrot_rayon(side, &mut want));
        return Ok(vec![Row::new("rayon, scalar", bench.race(ours, theirs)?, 4.0)]);
    }
    let zeros = vec![0u32; side * side];
    let args = &[SourceArg::U32(side as u32), SourceArg::buffer(&zeros)];
    let launch = Launch { groups: [side / 16; 2], group_size: [16; 2], args };
    // SAFETY: the arguments match, and the grid has one thread for each element.
    let peer = unsafe { Peer::cuda(bench, CUDA, &launch)? };
    check(peer.name, &peer.read(0)?, &want)?;
    Ok(vec![Row::new(peer.name, bench.race(ours, peer.side())?, None)])
}
