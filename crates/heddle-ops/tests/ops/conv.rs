//! Convolution, by each method.

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

const CHANNELS_LAST: Arrangement<4> = Permuted([0, 2, 3, 1]);
const PLAIN: [[usize; 2]; 3] = [[1; 2], [0; 2], [1; 2]];

pub fn check<T: Real>(
    device: &Device,
    [input, filters]: [[usize; 4]; 2],
    [stride, padding, dilation]: [[usize; 2]; 3],
    how: Arrangement<4>,
) -> Result<()> {
    let groups = input[1] / filters[1];
    let mut random = fastrand::Rng::with_seed(1);
    let x = Stored::new(device, input, how, |at| match at {
        [1, 1, 2, 2] => T::NAN,
        [0, 0, 4, 0] => T::INFINITY,
        _ => T::from_f64(random.f64() - 0.5),
    })?;
    let weights = Stored::<T, 4>::random(device, filters, how, 2)?;
    let bias = Stored::<T, 1>::random(device, [filters[0]], Dense, 3)?;
    let conv = Conv2d::new().stride(stride).padding(padding).dilation(dilation).groups(groups);
    let mut y = Stored::output(device, conv.output_shape(input, filters)?, how)?;
    let conv = conv.bias(&bias.view()).activation(Activation::Relu);
    conv.launch(device, &x.view(), &weights.view(), &mut y.view_mut())?;
    y.assert_near(|[image, filter, row, col]| {
        let terms =
            positions([filters[1], filters[2], filters[3]]).filter_map(|[channel, i, j]| {
                let row = (row * stride[0] + i * dilation[0]).checked_sub(padding[0])?;
                let col = (col * stride[1] + j * dilation[1]).checked_sub(padding[1])?;
                let at = [image, filter / (filters[0] / groups) * filters[1] + channel, row, col];
                let weight = weights.at([filter, channel, i, j]).to_f64();
                (row < input[2] && col < input[3]).then(|| x.at(at).to_f64() * weight)
            });
        let (sum, error) = sum_of::<T>(terms.chain([bias.items[filter].to_f64()]));
        (if sum < 0.0 { 0.0 } else { sum }, if error.is_finite() { error } else { 0.0 })
    })
}

#[test]
fn stride_padding_dilation_and_groups() {
    on_each_device(|device| {
        let (shapes, window) = ([[2, 6, 11, 7], [18, 3, 3, 2]], [[2, 1], [1, 2], [1, 3]]);
        assert_eq!(
            Conv2d::<f32>::new()
                .stride([2, 1])
                .padding([1, 2])
                .dilation([1, 3])
                .groups(2)
                .output_shape(shapes[0], shapes[1])?,
            [2, 18, 6, 8]
        );
        check::<f32>(device, shapes, window, Gappy)?;
        check::<f32>(device, [[0, 6, 11, 7], shapes[1]], window, Dense)
    });
}

#[test]
fn channels_last_on_matrix_units() {
    on_each_device_and_chip(|device| {
        check::<bf16>(device, [[2, 32, 7, 5], [24, 32, 3, 3]], [[1; 2]; 3], CHANNELS_LAST)
    });
}

#[test]
fn pointwise_and_depthwise() {
    on_each_device(|device| {
        check::<f32>(device, [[2, 5, 7, 3], [11, 5, 1, 1]], PLAIN, Dense)?;
        check::<f32>(device, [[1; 4]; 2], PLAIN, Dense)?;
        check::<f32>(
            device,
            [[2, 37, 5, 6], [74, 1, 3, 3]],
            [[2; 2], [1; 2], [1; 2]],
            CHANNELS_LAST,
        )
    });
}
