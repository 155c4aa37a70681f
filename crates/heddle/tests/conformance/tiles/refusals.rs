//! Each misuse of tiles is an error from `launch` that says what to change.

use heddle::prelude::*;
use heddle::{ErrorKind, Result};

use super::matmul_example::matmul;
use super::placed::{ROWS, operands};
use super::setups::{Setup, on_each_lowering};

const SOURCE: &str = include_str!("refusals.rs");

/// Declares a test of kernels, each of whose bodies has one line with the word `mistake`, and sees
/// a matrix, a number and an output tile of 32 x 32.
macro_rules! refusals {
    ($a:ident, $n:ident, $out:ident: $($name:ident: $advice:literal $body:block)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            #[allow(unused)]
            fn refused($a: &Matrix<f32>, $n: usize, c: &mut Matrix<f32>) {
                for $out in c.tiles([32, 32]) $body
            }
            on_each_lowering(|on| {
                let (a, _, mut c) = operands::<f32, f32, f32>(&on.device, [32; 3], [ROWS; 3])?;
                let outcome = refused::launch(&on.device, on.grid(), &a.tensor()?, 1, &mut c.tensor_mut()?);
                assert_mistake(outcome, $advice, stringify!($name));
                Ok(())
            });
        }
    )*};
}

#[track_caller]
fn assert_mistake(outcome: Result<()>, advice: &str, test: &str) {
    let mut lines = (1..).zip(SOURCE.lines()).skip_while(|(_, line)| !line.contains(test));
    let (line, _) = lines.find(|(_, line)| line.ends_with("// mistake")).unwrap();
    let error = outcome.expect_err("the kernel was launched");
    assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    let text = error.to_string();
    assert!(text.contains(advice) && text.contains(&format!("refusals.rs:{line}")), "{text}");
}

refusals! { a, n, out:
    a_side_that_is_no_multiple_of_16: "multiples of 16, up to 4096, and this one is 32 x 24" {
        a.tile([0, 0], [32, 24]).load(); // mistake
    }
    a_shape_from_a_parameter: "must be known at compile time" {
        Fragment::<f32>::zeros([32, 16 * n]); // mistake
    }
    factors_that_do_not_match: "cannot add a product of 32 x 16 and 32 x 32 to a sum of 32 x 32" {
        let (x, y) = (a.tile([0, 0], [32, 16]).load(), a.tile([0, 0], [32, 32]).load());
        let mut sum = Fragment::<f32>::zeros([32, 32]);
        sum.mma(&x, &y); // mistake
        out.store(&sum);
    }
    a_store_of_another_shape: "32 x 16 cannot be stored in a tile of 32 x 32" {
        let narrow = Fragment::<f32>::zeros([32, 16]);
        out.store(&narrow); // mistake
    }
    a_fragment_of_other_rows: "as many rows as the kernel's output tiles, and this one is 64 x 32" {
        let tall = Fragment::<f32>::zeros([64, 32]); // mistake
        let corner = tall.to_tile().get([0, 0]);
        out.store(&Fragment::filled([32, 32], corner));
    }
    a_zip_of_two_shapes: "32 x 32 and 32 x 16 cannot be zipped" {
        let (wide, narrow) = (out.read(), Fragment::<f32>::zeros([32, 16]));
        let both = wide.zip_map(&narrow, |x, y| x + y); // mistake
        out.store(&both);
    }
    a_pipeline_of_no_depth: "depth is 1 at least" {
        for _ in pipeline(0..n, 0, |k| a.tile([0, k], [32, 32])) {} // mistake
    }
    an_operation_of_some_threads: "all the threads of a group must come together" {
        let zeros = Fragment::<f32>::zeros([32, 32]);
        if thread::local_index() < n {
            out.store(&zeros); // mistake
        }
    }
    a_tile_for_each_thread: "may differ between the threads of a group" {
        let tile = a.tile([0, thread::local_index()], [32, 32]).load(); // mistake
        out.store(&tile.to_fragment());
    }
    a_tile_chosen_at_run_time: "cannot be chosen at run time" {
        let (x, y) = (a.tile([0, 0], [32, 32]).load(), a.tile([0, 1], [32, 32]).load());
        let chosen = if n == 0 { x } else { y }.to_fragment(); // mistake
        out.store(&chosen);
    }
}

#[test]
fn two_shapes_for_one_tensor() {
    #[kernel]
    fn refused(c: &mut Matrix<f32>) {
        for out in c.tiles([32, 32]) {
            out.store(&Fragment::zeros([32, 32]));
        }
        for out in c.tiles([32, 16]) {
            out.store(&Fragment::zeros([32, 16])); // mistake
        }
    }
    on_each_lowering(|on| {
        let (.., mut c) = operands::<f32, f32, f32>(&on.device, [32; 3], [ROWS; 3])?;
        let outcome = refused::launch(&on.device, on.grid(), &mut c.tensor_mut()?);
        assert_mistake(outcome, "tiles of 32 x 32 and of 32 x 16", "two_shapes_for_one_tensor");
        Ok(())
    });
}

fn refusal(on: &Setup, grid: Grid, [bm, bn, bk]: [usize; 3]) -> Result<String> {
    let (a, b, mut c) = operands::<f32, f32, f32>(&on.device, [32; 3], [ROWS; 3])?;
    let (x, y, kernel) = (a.tensor()?, b.tensor()?, matmul::pin().bm(bm).bn(bn).bk(bk));
    let outcome = kernel.launch(&on.device, grid, &x, &y, &mut c.tensor_mut()?);
    Ok(outcome.expect_err("the kernel was launched").to_string())
}

#[test]
fn another_grid() {
    on_each_lowering(|on| {
        for grid in [Grid::threads(64), Grid::groups(1, 64)] {
            let text = refusal(on, grid, [32; 3])?;
            assert!(text.contains("launch with `Grid::tiles()`"), "{text}");
        }
        Ok(())
    });
}

#[test]
fn too_much_shared_memory_gives_the_need_and_the_limit() {
    on_each_lowering(|on| {
        // One step's tiles take 4 MiB, and a few barriers may come with them.
        let text = refusal(on, on.grid(), [128, 128, 4096])?;
        let limit = on.device.limits().shared_bytes;
        let rest = format!(" bytes of shared memory, and the device's limit is {limit}");
        let need = text.split_once(&rest).and_then(|(start, _)| start.rsplit(' ').next());
        let need = need.and_then(|need| need.parse::<usize>().ok());
        assert!(need.is_some_and(|need| need.abs_diff(4 << 20) < 1 << 16), "{text}");
        Ok(())
    });
}

#[test]
fn too_many_registers_gives_the_need_and_the_limit() -> Result<()> {
    for name in ["check:sm_80", "check:sm_90"] {
        let on = Setup::new(name, Lowering::Best)?;
        let text = refusal(&on, on.grid(), [256, 256, 16])?;
        let need = "256 x 256 needs 256 registers in each of 256 threads, and the limit is";
        assert!(text.contains(need), "{text}");
        let text = refusal(&on, on.grid(), [192, 320, 16])?;
        assert!(
            text.contains("160 registers in each of 384 threads, and the limit is 128"),
            "{text}"
        );
    }
    Ok(())
}
