//! Loads a tile, and a convolution's pixels, into shared memory through tensor maps.

use heddle_driver::{
    CompileOptions, Context, Im2col, LaunchConfig, Layout, Program, Result, StridedView, TensorMap,
    TensorMapOptions,
};

/// Each kernel loads 8 numbers with one thread, and copies them out.
const SOURCE: &str = r#"
struct alignas(64) Map { unsigned long long opaque[16]; };

#define LOAD(name, kind, place)                                                                 \
extern "C" __global__ void name(const __grid_constant__ Map map, int* out) {                    \
    __shared__ alignas(128) int tile[8];                                                        \
    __shared__ unsigned long long barrier;                                                      \
    asm volatile("{ .reg .pred done;"                                                           \
        "mbarrier.init.shared.b64 [%1], 1;"                                                     \
        "fence.proxy.async;"                                                                    \
        "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 32;"                                     \
        "cp.async.bulk.tensor." kind ".mbarrier::complete_tx::bytes [%0], " place ";"           \
        "wait: mbarrier.try_wait.parity.shared.b64 done, [%1], 0; @!done bra wait; }"           \
        :: "r"((unsigned)__cvta_generic_to_shared(tile)),                                       \
           "r"((unsigned)__cvta_generic_to_shared(&barrier)), "l"(&map), "h"((short)0)          \
        : "memory");                                                                            \
    for (int i = 0; i < 8; i++) out[i] = tile[i];                                               \
}

LOAD(tile, "2d.shared::cluster.global.tile", "[%2, {4, 2}], [%1]")
LOAD(pixels, "4d.shared::cluster.global.im2col", "[%2, {0, -1, 0, 0}], [%1], {%3, %3}")
"#;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    if !context.properties().tensor_map_access_supported {
        println!("skipped: tensor maps need a GPU of sm_90 or later");
        return Ok(());
    }
    let code = Program::new(SOURCE).compile(&CompileOptions::new(context.device().arch()?))?;
    let (module, stream) = (context.load(&code)?, context.new_stream()?);
    let numbers = stream.upload(&Vec::from_iter(100..124i32))?;
    let load = |kernel: &str, map: TensorMap| {
        let (kernel, mut out) = (module.kernel(kernel)?, stream.zeros::<i32>(8)?);
        // SAFETY: the arguments match, and each map moves the 32 bytes that the kernel expects.
        unsafe { stream.launch(&kernel, &LaunchConfig::new(1, 1), (&map, &mut out))? };
        out.to_vec()
    };

    // From row 2, column 4. The second row is outside the matrix, so it is zero.
    let matrix = StridedView::new(&numbers, Layout::row_major(&[3, 8])?)?;
    let map = matrix.tensor_map(&TensorMapOptions::tiled(&[2, 4]))?;
    assert_eq!(load("tile", map)?, [120, 121, 122, 123, 0, 0, 0, 0]);
    println!("refused: {}", matrix.tensor_map(&TensorMapOptions::tiled(&[2, 3])).unwrap_err());

    // One image of 2 x 3 pixels with 4 channels, padded by a pixel on the left.
    let image = StridedView::new(&numbers, Layout::row_major(&[1, 2, 3, 4])?)?;
    let columns =
        Im2col { lower_corner: vec![0, -1], upper_corner: vec![0, 0], channels: 4, pixels: 2 };
    let map = image.tensor_map(&TensorMapOptions::im2col(columns))?;
    assert_eq!(load("pixels", map)?, [0, 0, 0, 0, 100, 101, 102, 103]);
    Ok(())
}
