//! What each kind of maths may do to floats, and what none may.

use heddle::prelude::*;

use crate::harness::{flushes_subnormals, on_each_device, output};

/// The square of this needs 25 bits.
const X: f32 = 1.0 + 1.0 / 4096.0;
const INPUTS: [f32; 6] = [X, -X * X, 1e8, 1e-40, f32::NAN, 3.0];

#[device]
fn formulas(x: &[f32]) -> [f32; 8] {
    let (one, large, subnormal, nan) = (x[0], x[2], x[3], x[4]);
    [
        one * one + x[1],
        (one + large) - large,
        (nan < one || nan >= one) as u8 as f32,
        nan as i32 as f32 + large as u8 as f32,
        subnormal * 2.0,
        5.0 / x[5],
        x[5].sqrt(),
        -subnormal * 0.0 + 0.0,
    ]
}

macro_rules! kernels {
    ($($name:ident $maths:literal)+) => {$(
        #[kernel(maths = $maths)]
        fn $name(x: &[[f32; 6]], y: &mut [[f32; 8]]) {
            y[thread::index()] = formulas(&x[thread::index()]);
        }
    )+};
}

kernels!(strict "strict" standard "standard" fast "fast");

#[test]
fn only_products_and_sums_fuse_and_only_fast_maths_is_approximate() {
    let host = formulas(&INPUTS).map(f32::to_bits);
    let fused = X.mul_add(X, -X * X).to_bits();
    assert_ne!(host[0], fused);
    on_each_device(|device| {
        let (grid, x) = (Grid::threads(1), device.upload(&[INPUTS])?);
        let [strict, standard, fast] = [strict::launch, standard::launch, fast::launch]
            .map(|launch| output(device, 1, |y| launch(device, grid, &x, y)))
            .map(|y| y.unwrap()[0].map(f32::to_bits));
        let mut host = host;
        if flushes_subnormals(device) && strict[4] == 0 {
            host[4] = 0;
        }
        assert_eq!(strict, host);
        assert!([host[0], fused].contains(&standard[0]) && [host[0], fused].contains(&fast[0]));
        assert_eq!(standard[1..], host[1..]);
        assert_eq!(fast[1..4], host[1..4]);
        Ok(())
    });
}
