//! Hand-written kernels and other libraries' work, among Heddle's kernels.

use heddle::{Device, ErrorKind, Grid, Result, SourceArg, SourceKernel};

use super::assert_fails;
use super::kernels::{add, divide};
use super::poison::assert_poisoned;
use crate::harness::on_each_device;

const CUDA: &str = r#"extern "C" __global__ void scale(unsigned char by, const unsigned *x, unsigned *y) {
    y[blockIdx.x] = by * x[blockIdx.x];
}"#;

const C: &str = "void scale(void *const *args, const unsigned group[3], const unsigned groups[3]) {
    ((unsigned *)args[2])[group[0]] = *(unsigned char *)args[0] * ((unsigned *)args[1])[group[0]];
}";

/// Compiles whichever source is in the device's language.
fn compile(device: &Device, [cuda, c]: [&str; 2], entry: &str) -> Result<SourceKernel> {
    match device.name() {
        // SAFETY: these sources have no constructors.
        name if name.starts_with("cpu") => unsafe { SourceKernel::c(device, c, entry) },
        _ => SourceKernel::cuda(device, cuda, entry),
    }
}

/// Runs a test on the devices that take source, and sees that the others say they do not.
fn with_scale(test: impl Fn(&Device, SourceKernel) -> Result<()>) {
    on_each_device(|device| match compile(device, [CUDA, C], "scale") {
        refused if ["check", "wgpu"].iter().any(|kind| device.name().starts_with(kind)) => {
            assert_fails(refused, ErrorKind::Unsupported, "runs on `cuda`");
            Ok(())
        }
        scale => test(device, scale?),
    });
}

#[test]
fn a_source_kernel_is_ordered_recorded_profiled_and_poisoned_like_any_other() {
    with_scale(|device, scale| {
        let side = device.new_stream()?;
        let (mut x, mut y, mut z) =
            (device.upload(&[1000, 500])?, device.zeros(2)?, device.zeros(2)?);
        let graph = side.record(|stream| {
            divide(stream, &x, &mut y)?;
            let args = [SourceArg::from(3u8), SourceArg::from(&y), SourceArg::from(&mut z)];
            // SAFETY: these are its parameters, with an item for each group.
            unsafe { scale.launch(stream, Grid::groups(2, 1), &args) }
        })?;
        graph.replay()?;
        add(device, &y, &mut z)?;
        assert_eq!(z.to_vec()?, [4u32, 8]);
        assert!(device.profile(|| graph.replay())?.rows().iter().any(|row| row.name == "scale"));
        x.fill(0)?;
        graph.replay()?;
        assert_poisoned(z.to_vec());
        Ok(())
    });
}

#[test]
fn mistakes_with_source_are_named() {
    with_scale(|device, scale| {
        assert_fails(compile(device, ["void f() { oops; }"; 2], "f"), ErrorKind::Compile, "oops");
        assert_fails(compile(device, [CUDA, C], "a b"), ErrorKind::InvalidInput, "not the name");
        assert!(compile(device, [CUDA, C], "absent").unwrap_err().to_string().contains("absent"));
        let greedy = scale.clone().with_shared_bytes(usize::MAX);
        // SAFETY: none of these is run.
        unsafe {
            let padded = scale.launch(device, Grid::threads(1), &[]);
            assert_fails(padded, ErrorKind::InvalidInput, "use `Grid::groups`");
            let elsewhere = scale.launch(&Device::open("check")?, Grid::groups(1, 1), &[]);
            assert_fails(elsewhere, ErrorKind::InvalidInput, "not for `check`");
            let too_much = greedy.launch(device, Grid::groups(1, 1), &[]);
            assert_fails(too_much, ErrorKind::Unsupported, "shared memory are over the limit");
        }
        Ok(())
    });
}

#[test]
fn an_edit_to_an_included_file_is_seen() {
    with_scale(|device, _| {
        let header = tempfile::NamedTempFile::new().unwrap();
        let sources = [CUDA, C].map(|source| {
            format!("#include {:?}\n{}", header.path(), source.replace("] = ", "] = OFFSET + "))
        });
        let (x, mut y) = (device.zeros::<u32>(1)?, device.zeros::<u32>(1)?);
        for offset in [1, 2] {
            std::fs::write(&header, format!("#define OFFSET {offset}\n")).unwrap();
            let scale = compile(device, [&sources[0], &sources[1]], "scale")?;
            let args = [SourceArg::from(0u8), SourceArg::from(&x), SourceArg::from(&mut y)];
            // SAFETY: these are its parameters, with an item for each group.
            unsafe { scale.launch(device, Grid::groups(1, 1), &args) }?;
            assert_eq!(y.to_vec()?, [offset]);
        }
        Ok(())
    });
}

#[test]
fn other_cuda_code_takes_its_turn() {
    on_each_device(|device| {
        let (ones, mut x, mut y) =
            (device.filled(4, 1u32)?, device.filled(4, 2)?, device.zeros(4)?);
        add(device, &ones, &mut x)?;
        let args = [SourceArg::from(&x), SourceArg::from(&mut y)];
        // SAFETY: each buffer has 16 bytes, and `y` is lent for writing.
        let lent =
            device.new_stream()?.with_cuda(args, |on, [x, y]| unsafe { on.copy_raw(y, x, 16) });
        if !device.name().starts_with("cuda") {
            assert_fails(lent, ErrorKind::Unsupported, "no CUDA stream");
            return Ok(());
        }
        lent?.unwrap();
        x.fill(0)?;
        add(device, &ones, &mut y)?;
        assert_eq!(y.to_vec()?, [4; 4]);
        Ok(())
    });
}
