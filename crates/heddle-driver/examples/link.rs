//! Links CUDA C++ with NVVM IR, with and without LTO, and loads PTX, cubins and a fatbin.

use heddle_driver::{
    Arch, CompileOptions, Context, Format, LaunchConfig, Linker, NvvmProgram, ObjectCode, Program,
    Result,
};

const CALLER: &str = r#"
extern "C" __device__ int triple(int);
extern "C" __global__ void answer(int* x) { *x = triple(14); }"#;

const CALLEE: &str = r#"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

define i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}

!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"#;

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let (stream, options) = (context.new_stream()?, CompileOptions::new(context.device().arch()?));
    let check = |code: &ObjectCode| {
        let (kernel, mut x) = (context.load(code)?.kernel("answer")?, stream.zeros::<i32>(1)?);
        // SAFETY: the kernel writes one `int`.
        unsafe { stream.launch(&kernel, &LaunchConfig::new(1, 1), (&mut x,))? };
        assert_eq!(x.to_vec()?, [42]);
        println!("ran {code:?}");
        Result::<()>::Ok(())
    };

    // A driver that is older than NVRTC refuses its PTX, and says so.
    let whole = Program::new(r#"extern "C" __global__ void answer(int* x) { *x = 42; }"#);
    let cubin = whole.compile(&options)?;
    let ptx = whole.compile(&CompileOptions::new(Arch::new(7, 5)).format(Format::Ptx))?;
    check(&cubin)?;
    check(&ptx)?;
    let broken = ObjectCode::from_ptx(&ptx.ptx().unwrap_or_default().replace("ret;", "rat;"))?;
    println!("refused: {}", context.load(&broken).unwrap_err());
    check(&ObjectCode::fatbin([&ptx, &cubin])?)?;

    for format in [Format::Ptx, Format::LtoIr] {
        let part = options.clone().format(format).relocatable(true);
        let caller = Program::new(CALLER).compile(&part)?;
        let callee = NvvmProgram::new().module("triple.ll", CALLEE).compile(&part)?;
        check(&Linker::new().input(&caller).input(&callee).link(&options)?)?;
    }
    Ok(())
}
