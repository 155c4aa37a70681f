//! Works beside other CUDA code: raw handles, any driver function, and DLPack in both directions.

use heddle_driver::raw::{self, CUdeviceptr, CUstream, Ownership};
use heddle_driver::{
    CompileOptions, Context, DlpackTensor, LaunchConfig, Layout, Program, Result, Stream,
    StridedViewMut, Version,
};

const SOURCE: &str = r#"
extern "C" __global__ void negate(int* x, long long row, long long column) {
    x[threadIdx.y * row + threadIdx.x * column] *= -1;
}"#;

type Memset = unsafe extern "C" fn(CUdeviceptr, u32, usize, CUstream) -> u32;

pub fn main() -> Result<()> {
    let context = Context::new(0)?;
    let (stream, other) = (context.new_stream()?, context.new_stream()?);
    let mut matrix = stream.upload(&[1i32, 2, 3, 4, 5, 6])?;

    // Foreign work, as cuBLAS would enqueue it, on an adopted stream.
    let memset = raw::function("cuMemsetD32Async", Version { major: 12, minor: 0 })?;
    let address = matrix.as_raw();
    // SAFETY: that is the function's type, `other` outlives its alias, and the buffer has an element.
    let status = unsafe {
        let memset: Memset = std::mem::transmute(memset);
        let foreign = Stream::from_raw(&context, other.as_raw(), Ownership::Borrowed);
        foreign.using((&mut matrix,), || memset(address, 9, 1, foreign.as_raw()))?
    };
    assert_eq!((status, matrix.to_vec()?), (0, vec![9, 2, 3, 4, 5, 6]));

    // Lend the last two columns, transposed. The borrower would usually be another library.
    let layout = Layout::row_major(&[2, 3])?.slice(1, 1..3)?.permute(&[1, 0])?;
    let lent = StridedViewMut::new(&mut matrix, layout)?.to_dlpack(&other)?;
    // SAFETY: the tensor was made for this stream, and nothing else deletes it.
    let mut tensor = unsafe { DlpackTensor::import(&other, lent)? };
    println!("refused: {}", tensor.view::<f32>().unwrap_err());

    let code = Program::new(SOURCE).compile(&CompileOptions::new(context.device().arch()?))?;
    let negate = context.load(&code)?.kernel("negate")?;
    let mut view = tensor.view_mut::<i32>()?;
    let (row, column) = (view.layout().strides()[0], view.layout().strides()[1]);
    // SAFETY: there is a thread for each element of the view.
    unsafe { other.launch(&negate, &LaunchConfig::new(1, [2, 2]), (&mut view, row, column))? };
    stream.wait_for(&other)?;
    assert_eq!(matrix.to_vec()?, [9, -2, -3, 4, -5, -6]);
    Ok(())
}
