//! Matrix products, by each method.

use heddle::Result;
use heddle::prelude::*;
use heddle_ops::*;

use crate::harness::*;

const TRANSPOSED: Arrangement<3> = Permuted([0, 2, 1]);

/// With `is_fused`, it has a bias and a ReLU, and adds to its output.
pub fn check<T: Real>(
    device: &Device,
    [batches, m, n, k]: [usize; 4],
    [left, right, out]: [Arrangement<3>; 3],
    is_fused: bool,
) -> Result<()> {
    let a = Stored::<T, 3>::random(device, [batches, m, k], left, 1)?;
    let b = Stored::<T, 3>::random(device, [batches, k, n], right, 2)?;
    let bias = Stored::<T, 1>::random(device, [n], Dense, 3)?;
    let mut c = Stored::<T, 3>::random(device, [batches, m, n], out, 4)?;
    let fused = Matmul::new().bias(&bias.view()).activation(Activation::Relu).accumulate(true);
    let product = if is_fused { fused } else { Matmul::new() };
    product.launch(device, &a.view(), &b.view(), &mut c.view_mut())?;
    c.assert_near(|at @ [batch, i, j]| {
        let terms = (0..k).map(|k| a.at([batch, i, k]).to_f64() * b.at([batch, k, j]).to_f64());
        let (sum, error) = sum_of::<T>(terms.chain(is_fused.then(|| bias.items[j].to_f64())));
        if is_fused {
            (sum.max(0.0) + c.at(at).to_f64(), error + slack::<T>())
        } else {
            (sum, error)
        }
    })
}

#[test]
fn tiles_in_any_arrangement() {
    on_each_device(|device| {
        check::<f32>(device, [2, 67, 131, 37], [TRANSPOSED, Gappy, Dense], true)?;
        for sizes in [[1, 1, 1, 1], [1, 5, 7, 0], [1, 0, 3, 2], [0, 2, 3, 2]] {
            check::<f32>(device, sizes, [Gappy; 3], false)?;
        }
        Ok(())
    });
}

#[test]
fn halves_on_matrix_units() {
    on_each_device_and_chip(|device| {
        check::<bf16>(device, [1, 72, 80, 136], [Dense, TRANSPOSED, Dense], true)
    });
}

#[test]
fn a_long_k_is_split() {
    on_each_device(|device| {
        check::<f32>(device, [1, 7, 11, 2111], [Dense; 3], true)?;
        check::<f32>(device, [1, 1, 1, 4099], [Dense; 3], false)
    });
}

#[test]
fn few_rows_or_few_columns() {
    on_each_device(|device| {
        check::<f32>(device, [2, 1, 37, 131], [Dense, TRANSPOSED, Dense], true)?;
        check::<f32>(device, [2, 1, 37, 644], [Shifted, TRANSPOSED, Dense], true)?;
        check::<f16>(device, [2, 3, 67, 211], [Dense; 3], true)?;
        check::<f32>(device, [1, 41, 2, 53], [Gappy; 3], true)?;
        if has_f64(device) {
            check::<f64>(device, [1, 17, 19, 23], [Dense; 3], false)?;
        }
        Ok(())
    });
}

#[test]
fn batches_share_an_operand_and_nan_stays_in_its_row() {
    on_each_device(|device| {
        let a = Stored::new(device, [2, 3, 3, 5], Dense, |at| match at {
            [0, 1, 2, 4] => f32::NAN,
            [1, 2, 0, 0] => f32::INFINITY,
            _ => number(at, [2, 3, 3, 5]) as f32,
        })?;
        for batches in [1, 3] {
            let b = Stored::<f32, 3>::random(device, [batches, 5, 7], Dense, 1)?;
            let mut c = Stored::<f32, 4>::output(device, [2, 3, 3, 7], Dense)?;
            matmul(device, &a.view(), &b.view(), &mut c.view_mut())?;
            c.assert_near(|[p, q, i, j]| {
                sum_of::<f32>(
                    (0..5)
                        .map(|k| a.at([p, q, i, k]).to_f64() * b.at([q % batches, k, j]).to_f64()),
                )
            })?;
        }
        Ok(())
    });
}

#[test]
fn activations() {
    let normal = |x: f64| (1.0 + erf(x / 2f64.sqrt())) / 2.0;
    let tanh = |x: f64| ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh();
    let gates: [(_, &dyn Fn(f64) -> f64); 3] = [
        (Activation::Gelu, &normal),
        (Activation::GeluTanh, &|x| (1.0 + tanh(x)) / 2.0),
        (Activation::Silu, &|x| 1.0 / (1.0 + (-x).exp())),
    ];
    on_each_device(|device| {
        let x = Stored::of(
            device,
            [8],
            &[-200.0, -3.0, -0.5, 0.0, 0.7, 30.0, f32::INFINITY, f32::NAN],
        )?;
        for (activation, gate) in gates {
            let mut y = Stored::<f32, 1>::output(device, [8], Dense)?;
            map(device, activation, &x.view(), &mut y.view_mut())?;
            y.assert_near(|at| (x.at(at).to_f64() * gate(x.at(at).into()), slack::<f32>()))?;
        }
        Ok(())
    });
}

#[test]
fn quantised_weights() {
    on_each_device(|device| {
        let few = [[2, 13, 301], [2, 1, 1], [2, 3, 0], [0, 3, 5]].map(|sizes| (4, 16, sizes));
        for (bits, block, [m, n, k]) in few.into_iter().chain([(8, 32, [19, 13, 301])]) {
            let format = Quantisation::new(bits, block)?;
            let weights = Stored::new(device, [n, k], Gappy, |[i, j]| match [i, j / block] {
                [1, 2] => 0.0,
                [2, 1] => f32::INFINITY,
                _ => ((i * k + j) as f32).sin() * (1 + j / block) as f32,
            })?;
            let mut codes = Stored::output(device, format.codes_shape([n, k]), Dense)?;
            let mut scales = Stored::output(device, format.scales_shape([n, k]), Dense)?;
            format.quantise(
                device,
                &weights.view(),
                &mut codes.view_mut(),
                &mut scales.view_mut(),
            )?;
            (codes.items, scales.items) = (codes.read()?, scales.read()?);
            let restored = |i, j: usize| {
                let field = codes.at([i, j * bits / 32]) >> (j * bits % 32) & ((1 << bits) - 1);
                let code = field as i32 - if field >> (bits - 1) == 1 { 1 << bits } else { 0 };
                f64::from(code) * f64::from(scales.at([i, j / block]))
            };
            for [i, j] in positions([n, k]) {
                let step = (1 + j / block) as f64 / f64::from((1 << (bits - 1)) - 1);
                let error = (restored(i, j) - f64::from(weights.at([i, j]))).abs();
                assert!(if [i, j / block] == [2, 1] {
                    error.is_nan()
                } else {
                    error <= 0.5001 * step
                });
            }

            let a = Stored::<f32, 2>::random(device, [m, k], Dense, 1)?;
            let bias = Stored::<f32, 1>::random(device, [n], Dense, 2)?;
            let mut c = Stored::<f32, 2>::output(device, [m, n], Dense)?;
            let product = Matmul::new().bias(&bias.view());
            product.launch_quantised(
                device,
                &a.view(),
                format,
                &codes.view(),
                &scales.view(),
                &mut c.view_mut(),
            )?;
            c.assert_near(|[i, j]| {
                let terms = (0..k).map(|k| f64::from(a.at([i, k])) * restored(j, k));
                sum_of::<f32>(terms.chain([bias.items[j].into()]))
            })?;
        }
        Ok(())
    });
}
