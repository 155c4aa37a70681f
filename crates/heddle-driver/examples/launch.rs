//! Compiles CUDA C++ and launches it: templates, globals, shared memory, occupancy and clusters.

use heddle_driver::{CompileOptions, Context, LaunchConfig, Program, Result};

const SOURCE: &str = r#"
#include "offset.h"

__constant__ int weight;

template <class T> __global__ void weigh(const T* x, T* y, size_t n) {
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = weight * x[i] + OFFSET;
}

extern "C" __global__ void sum(const int* x, int n, int* total) {
    extern __shared__ int copy[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) copy[i] = x[i];
    __syncthreads();
    int mine = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) mine += copy[n - 1 - i];
    for (int by = 16; by > 0; by /= 2) mine += __shfl_xor_sync(~0u, mine, by);
    if (threadIdx.x % 32 == 0) atomicAdd(total, mine);
}

// Each block notes the size of its cluster.
extern "C" __global__ void cluster_size(unsigned* sizes) {
#if __CUDA_ARCH__ >= 900
    asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(sizes[blockIdx.x]));
#endif
}
"#;

pub fn main() -> Result<()> {
    let context = Context::new(0)?;
    let code = Program::new(SOURCE)
        .header("offset.h", "constexpr int OFFSET = 1;")
        .name_expression("weigh<int>")
        .compile(&CompileOptions::new(context.device().arch()?))?;
    let (module, stream) = (context.load(&code)?, context.new_stream()?);

    let n = 15_000;
    let (weigh, x) = (module.kernel("weigh<int>")?, stream.upload(&vec![2i32; n])?);
    let mut y = stream.alloc::<i32>(n)?;
    stream.write(&mut module.global("weight", &stream)?, &[3i32])?;
    let config = LaunchConfig::covering(n, weigh.best_occupancy(0)?.block_size);
    // SAFETY: the arguments match the kernel, which stays within `n` elements.
    unsafe { stream.launch(&weigh, &config, (&x, &mut y, n))? };
    assert_eq!(y.to_vec()?, vec![7; n]);

    if weigh.parameter_sizes().is_some() {
        // SAFETY: the last argument has the wrong size, so nothing is launched.
        let refused = unsafe { stream.launch(&weigh, &config, (&x, &mut y, 1u32)) };
        println!("refused: {}", refused.unwrap_err());
    }

    // More than 48 KiB of shared memory, in a cooperative launch.
    let (sum, mut total) = (module.kernel("sum")?, stream.zeros::<i32>(1)?);
    let config = LaunchConfig::new(1, 256).shared_bytes(4 * n as u32).cooperative(true);
    // SAFETY: the arguments match the kernel, and shared memory holds `n` elements.
    unsafe { stream.launch(&sum, &config, (&y, n as i32, &mut total))? };
    assert_eq!(total.to_vec()?, [7 * n as i32]);
    assert!(sum.max_active_blocks(256, 4 * n as u32)? >= 1);
    assert!(sum.available_shared_bytes(1, 256)? >= 4 * n);
    println!("{:?}", sum.attributes()?);

    let (kernel, mut sizes) = (module.kernel("cluster_size")?, stream.zeros::<u32>(8)?);
    let config = LaunchConfig::new(8, 1).cluster(4);
    // SAFETY: there is an element for each block.
    let launched = unsafe { stream.launch(&kernel, &config, (&mut sizes,)) };
    if context.properties().cluster_launch {
        launched?;
        assert_eq!(sizes.to_vec()?, [4; 8]);
        assert!(kernel.max_active_clusters(&config)? >= 1);
        assert!(kernel.max_cluster_size(&LaunchConfig::new(8, 1))? >= 4);
    } else {
        println!("refused: {}", launched.unwrap_err());
    }
    Ok(())
}
