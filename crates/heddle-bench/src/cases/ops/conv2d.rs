//! ResNet-50's 53 convolutions, with channels last, against PyTorch, which takes oneDNN or cuDNN.

use anyhow::Result;
use heddle::{Buffer, Device, bf16};
use heddle_ops::{Conv2d, Real};
use serde_json::json;

use super::{Bench, check_near, rested};
use crate::data;
use crate::peers::torch_ops::Torch;
use crate::report::Row;

/// How often each occurs, its input's side and channels, its filters, and its window and stride.
#[rustfmt::skip]
const LAYERS: [[usize; 6]; 23] = [
    [1, 224, 3, 64, 7, 2],
    [1, 56, 64, 64, 1, 1], [3, 56, 64, 64, 3, 1], [4, 56, 64, 256, 1, 1], [2, 56, 256, 64, 1, 1],
    [1, 56, 256, 128, 1, 1], [1, 56, 128, 128, 3, 2], [1, 56, 256, 512, 1, 2],
    [4, 28, 128, 512, 1, 1], [3, 28, 512, 128, 1, 1], [3, 28, 128, 128, 3, 1],
    [1, 28, 512, 256, 1, 1], [1, 28, 256, 256, 3, 2], [1, 28, 512, 1024, 1, 2],
    [6, 14, 256, 1024, 1, 1], [5, 14, 1024, 256, 1, 1], [5, 14, 256, 256, 3, 1],
    [1, 14, 1024, 512, 1, 1], [1, 14, 512, 512, 3, 2], [1, 14, 1024, 2048, 1, 2],
    [3, 7, 512, 2048, 1, 1], [2, 7, 2048, 512, 1, 1], [2, 7, 512, 512, 3, 1],
];

/// The input, weights and output, with their shapes in memory.
struct Layer<T> {
    times: usize,
    stride: usize,
    shapes: [[usize; 4]; 3],
    buffers: [Buffer<T>; 3],
}

impl<T: Real> Layer<T> {
    fn launch(&mut self, device: &Device) -> heddle::Result<()> {
        let ([x, weights, y], shapes, order) = (&mut self.buffers, self.shapes, [0, 3, 1, 2]);
        let (x, weights) =
            (x.tensor(shapes[0])?.permute(order)?, weights.tensor(shapes[1])?.permute(order)?);
        let conv = Conv2d::new().stride([self.stride; 2]).padding([shapes[1][1] / 2; 2]);
        conv.launch(device, &x, &weights, &mut y.tensor_mut(shapes[2])?.permute(order)?)
    }
}

pub fn run(bench: &Bench) -> Result<Vec<Row>> {
    bench.need_matrix_instructions()?;
    if bench.is_cpu() {
        run_with::<f32>(bench, 8, "PyTorch")
    } else {
        run_with::<bf16>(bench, 64, "PyTorch's cuDNN")
    }
}

fn run_with<T: Real>(bench: &Bench, images: usize, peer: &'static str) -> Result<Vec<Row>> {
    let (device, mut torch, mut layers) = (&bench.device, Torch::start(bench)?, Vec::new());
    for &[times, side, channels, filters, window, stride] in
        if bench.smoke { &[[1, 6, 16, 16, 3, 2]] } else { &LAYERS[..] }
    {
        let (out, padding) = (side / stride, window / 2);
        let shapes = [
            [images, side, side, channels],
            [filters, window, window, channels],
            [images, out, out, filters],
        ];
        let [x, weights] =
            [0, 1].map(|nth| data::normal::<T>(nth as u64, shapes[nth].iter().product()));
        let buffers = [
            device.upload(&x)?,
            device.upload(&weights)?,
            device.zeros(shapes[2].iter().product())?,
        ];
        let mut layer = Layer { times, stride, shapes, buffers };
        layer.launch(device)?;
        let ours = layer.buffers[2].to_vec()?;

        // The first pixel, whose window starts in the padding.
        let taps = (padding..window).flat_map(|i| (padding..window).map(move |j| [i, j]));
        let corner = weights.chunks(window * window * channels).map(|filter| {
            let pairs = taps.clone().flat_map(|[i, j]| {
                let pixel = &x[((i - padding) * side + j - padding) * channels..][..channels];
                pixel.iter().zip(&filter[(i * window + j) * channels..])
            });
            pairs.map(|(x, weight)| x.to_f64() * weight.to_f64()).sum::<f64>()
        });
        check_near("Heddle", &ours[..filters], &Vec::from_iter(corner))?;
        if let Some(torch) = &mut torch {
            let job =
                json!({ "job": "conv2d", "stride": stride, "padding": padding, "times": times });
            check_near(
                "Heddle or PyTorch",
                &ours,
                &torch.add(job, &[(&x, &shapes[0]), (&weights, &shapes[1])])?,
            )?;
        }
        layers.push(layer);
    }
    let Some(mut torch) = torch else { return Ok(Vec::new()) };
    let all = || {
        layers
            .iter_mut()
            .try_for_each(|layer| (0..layer.times).try_for_each(|_| layer.launch(device)))
    };
    Ok(vec![Row::new(peer, bench.race(rested(bench, all), torch.side())?, 0.7)])
}
