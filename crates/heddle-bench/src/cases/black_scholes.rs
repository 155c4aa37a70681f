//! Prices of European options: a logarithm, a root and three exponentials each.

use anyhow::Result;
use heddle::prelude::*;
use rayon::prelude::*;

use super::Bench;
use crate::peers::{Launch, Peer, SourceArg};
use crate::report::Row;
use crate::{data, timing};

const RATE: f32 = 0.02;
const VOLATILITY: f32 = 0.3;

/// The normal distribution function, by formula 26.2.17 of Abramowitz and Stegun.
#[device]
fn normal(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.2316419 * d.abs());
    let series = 0.31938154 + k * (-0.35656378 + k * (1.7814779 + k * (-1.821256 + k * 1.3302745)));
    let tail = 0.3989423 * (-0.5 * d * d).exp() * k * series;
    if d > 0.0 { 1.0 - tail } else { tail }
}

/// The prices of a call and a put.
#[device]
fn price(spot: f32, strike: f32, years: f32) -> (f32, f32) {
    let deviation = VOLATILITY * years.sqrt();
    let d = ((spot / strike).ln() + (RATE + 0.5 * VOLATILITY * VOLATILITY) * years) / deviation;
    let (first, second) = (normal(d), normal(d - deviation));
    let present = strike * (-RATE * years).exp();
    (spot * first - present * second, present * (1.0 - second) - spot * (1.0 - first))
}

#[kernel]
fn black_scholes(spot: &[f32], strike: &[f32], years: &[f32], call: &mut [f32], put: &mut [f32]) {
    let i = thread::index();
    let (call_price, put_price) = price(spot[i], strike[i], years[i]);
    call[i] = call_price;
    put[i] = put_price;
}

fn black_scholes_rayon(inputs: &[Vec<f32>; 3], call: &mut [f32], put: &mut [f32]) {
    let [spot, strike, years] = inputs;
    (spot, strike, years, call, put).into_par_iter().for_each(
        |(spot, strike, years, call, put)| {
            (*call, *put) = price(*spot, *strike, *years);
        },
    );
}

const CUDA: &str = r#"
__device__ float normal(float d) {
    float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
    float series = 0.31938154f
        + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302745f)));
    float tail = 0.3989423f * expf(-0.5f * d * d) * k * series;
    return d > 0.0f ? 1.0f - tail : tail;
}

extern "C" __global__ void peer(const float* __restrict__ spots, const float* __restrict__ strikes,
                                const float* __restrict__ terms, float* __restrict__ call,
                                float* __restrict__ put) {
    const float RATE = 0.02f, VOLATILITY = 0.3f;
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    float spot = spots[i], strike = strikes[i], years = terms[i];
    float deviation = VOLATILITY * sqrtf(years);
    float d = (logf(spot / strike) + (RATE + 0.5f * VOLATILITY * VOLATILITY) * years) / deviation;
    float first = normal(d), second = normal(d - deviation);
    float present = strike * expf(-RATE * years);
    call[i] = spot * first - present * second;
    put[i] = present * (1.0f - second) - spot * (1.0f - first);
}"#;

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    let n = bench.size(1 << 24, 1 << 10);
    let inputs = [
        data::floats(1, n, 5.0..30.0),
        data::floats(2, n, 1.0..100.0),
        data::floats(3, n, 0.25..10.0),
    ];
    let (mut want_call, mut want_put) = (vec![0.0; n], vec![0.0; n]);
    black_scholes_rayon(&inputs, &mut want_call, &mut want_put);
    let check = |who: &str, call: Vec<f32>, put: Vec<f32>| {
        data::check_close(who, &call, &want_call, 1e-4)?;
        data::check_close(who, &put, &want_put, 1e-4)
    };

    let device = &bench.device;
    let [spot, strike, years] = &inputs;
    let (spot, strike, years) =
        (device.upload(spot)?, device.upload(strike)?, device.upload(years)?);
    let (mut call, mut put) = (device.zeros::<f32>(n)?, device.zeros::<f32>(n)?);
    let launch = |call: &mut Buffer<f32>, put: &mut Buffer<f32>| {
        black_scholes::launch(device, Grid::threads(n), &spot, &strike, &years, call, put)
    };
    launch(&mut call, &mut put)?;
    check("Heddle", call.to_vec()?, put.to_vec()?)?;
    let ours = bench.side(|| launch(&mut call, &mut put));

    if !bench.takes_cuda() {
        let theirs = timing::direct(|| black_scholes_rayon(&inputs, &mut want_call, &mut want_put));
        return Ok(vec![Row::new("rayon, std's maths", bench.race(ours, theirs)?, 3.0)]);
    }
    let zeros = vec![0.0; n];
    let args =
        &[&inputs[0], &inputs[1], &inputs[2], &zeros, &zeros].map(|it| SourceArg::buffer(it));
    let launch = Launch { groups: [n / 256, 1], group_size: [256, 1], args };
    // SAFETY: the arguments match, and the grid has one thread for each element.
    let peer = unsafe { Peer::cuda(bench, CUDA, &launch)? };
    check(peer.name, peer.read(3)?, peer.read(4)?)?;
    Ok(vec![Row::new(peer.name, bench.race(ours, peer.side())?, None)])
}
