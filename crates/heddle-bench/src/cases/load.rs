//! Many threads on a few streams, with allocations, faults and cold compiles among their launches.

use std::thread::scope;

use anyhow::{Result, ensure};
use fastrand::Rng;
use heddle::prelude::*;

use super::Bench;
use crate::memory;
use crate::report::{Row, Unit};
use crate::timing::Figures;

const THREADS: usize = 16;
const STREAMS: usize = 4;
/// Memory is read after each.
const PHASES: usize = 10;
/// The launches on one buffer.
const CHAIN: usize = 50;
const TABLE: usize = 64;

#[device]
fn mix(item: u32, with: u32) -> u32 {
    item.wrapping_mul(0x9E37_79B9).rotate_left(7) ^ with
}

#[kernel]
fn step(#[comptime] variant: u32, at: usize, table: &[u32], x: &mut [u32]) {
    let i = thread::index();
    x[i] = mix(x[i], table[at] + variant);
}

/// One buffer's life, whose first launch is of `variant`.
fn chain(streams: &[Stream], table: &Buffer<u32>, variant: u32, random: &mut Rng) -> Result<()> {
    let (len, mut want) = (random.usize(1..2000), random.u32(..));
    let mut x = streams[random.usize(..STREAMS)].filled(len, want)?;
    let faults_at = random.usize(..10 * CHAIN);
    let mut stream = &streams[0];
    for turn in 0..CHAIN {
        if turn % 10 == 0 {
            stream = &streams[random.usize(..STREAMS)];
        }
        let at = if turn == faults_at { TABLE + len } else { random.usize(..TABLE) };
        let variant = if turn == 0 { variant } else { 0 };
        step::launch(stream, Grid::threads(len), variant, at, table, &mut x)?;
        want = mix(want, at as u32 + variant);
    }
    if faults_at < CHAIN {
        let text = x.to_vec().err().map(|error| error.to_string()).unwrap_or_default();
        let own = format!("index {} is out of range", TABLE + len);
        ensure!(text.contains(&own), "expected the fault `{own}`, and got `{text}`");
    } else if random.u8(..4) > 0 {
        // The rest are dropped with their launches in flight.
        ensure!(x.to_vec()? == vec![want; len], "Heddle's result is wrong");
    }
    Ok(())
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let (device, phases) = (&bench.device, bench.size(PHASES, 2));
    let chains = bench.size(1_000_000 / (PHASES * THREADS * CHAIN), 4);
    let streams = (0..STREAMS).map(|_| device.new_stream()).collect::<heddle::Result<Vec<_>>>()?;
    let table = device.upload(&Vec::from_iter(0..TABLE as u32))?;

    let mut sizes = Vec::new();
    memory::trim();
    for phase in 0..phases {
        let work = |thread: usize| {
            let mut random = Rng::with_seed((phase * THREADS + thread) as u64);
            // Eight threads meet each new variant at once.
            let variant = (2 * phase + thread % 2) as u32;
            (0..chains).try_for_each(|_| chain(&streams, &table, variant, &mut random))
        };
        scope(|scope| {
            let threads = Vec::from_iter((0..THREADS).map(|it| scope.spawn(move || work(it))));
            threads.into_iter().try_for_each(|it| it.join().expect("no launch panics"))
        })?;
        device.sync()?;
        let on_device = if bench.is_cpu() { 0 } else { device.memory_stats().reserved_bytes };
        sizes.extend(memory::resident().map(|bytes| bytes + on_device as f64));
    }
    let stats = device.memory_stats();
    ensure!(stats.buffers == 1, "only the table should be left: {stats:?}");

    let (early, late) = sizes.split_at(sizes.len() / 2);
    let [early, late] = [early, late].map(|half| half.iter().copied().reduce(f64::max));
    let row = |(late, early)| Row::new("its first half", Figures::single(late, early), 0.9);
    Ok(late.zip(early).map(|sizes| Row { unit: Unit::Bytes, ..row(sizes) }).into_iter().collect())
}
