//! Runs a case on a device, and holds what it does against the reference.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, bail};
use heddle_ir::{Const, Param, Type};
use heddle_runtime::{Arg, Device, Grid};

use crate::case::Case;
use crate::reference::{Expected, Results, describe, sorted_lines};

pub fn open(name: &str) -> Result<Device> {
    let (kind, options) = name.split_once(':').unwrap_or((name, ""));
    let backend = match kind {
        "check" => heddle_check::open(options),
        "cpu" => heddle_cpu::open(options),
        "cuda" => heddle_cuda::open(options),
        "hip" => heddle_hip::open(options),
        "wgpu" => heddle_wgpu::open(options),
        _ => bail!("there is no device `{name}`: try check, cpu, cuda, hip or wgpu"),
    };
    backend.and_then(Device::new).with_context(|| format!("cannot open `{name}`"))
}

/// How the device departs from what is expected, if it does.
pub fn difference(case: &Case, expected: &Expected, device: &Device) -> Option<String> {
    let Ok(outcome) = catch_unwind(AssertUnwindSafe(|| launch(case, device))) else {
        return Some("Heddle panicked".into());
    };
    let error = match (outcome, expected) {
        (Ok(found), Expected::Results(wanted)) => return compare(case, &found, wanted),
        (Ok(_), Expected::Faults(faults)) => return Some(format!("missed a {}", faults[0])),
        (Ok(_), Expected::AnyFault) => return Some("missed a fault at a barrier".into()),
        (Err(error), _) => error,
    };
    match (error.fault().map(describe), expected) {
        (Some(_), Expected::AnyFault) => None,
        (Some(fault), Expected::Faults(faults)) => {
            (!faults.contains(&fault)).then(|| format!("wrong {fault}; one is a {}", faults[0]))
        }
        _ => Some(format!("failed: {error}")),
    }
}

fn launch(case: &Case, device: &Device) -> heddle_runtime::Result<Results> {
    let (kernel, stream) = (&case.kernel, device.stream());
    let mut buffers = Vec::new();
    for bytes in case.contents() {
        buffers.push(stream.upload(&bytes)?);
    }
    let (mut unused, mut args) = (buffers.iter_mut(), Vec::new());
    for (&param, &bits) in kernel.params.iter().zip(&case.args) {
        args.push(match param {
            Param::Scalar(_) => Arg::Scalar(bits),
            Param::Buffer(id) => {
                let buffer = unused.next().expect("each has its contents");
                let size = kernel[id].ty.size() as usize;
                match kernel[id].is_writable() {
                    true => Arg::BufferMut(buffer.slice_mut().cast(size, size)?),
                    false => Arg::Buffer(buffer.slice().cast(size, size)?),
                }
            }
        });
    }
    // A capture that ends in an error would write out its prints.
    let mut outcome = Ok(());
    let printed = device.capture_prints(|| {
        outcome = stream.run(kernel, grid(case), &args).and_then(|()| device.sync());
        Ok(())
    })?;
    outcome?;
    let buffers = buffers.iter().map(|buffer| buffer.slice().to_vec()).collect::<Result<_, _>>()?;
    Ok(Results { buffers, prints: sorted_lines(&printed) })
}

fn grid(case: &Case) -> Grid {
    let ([x, y, z], geometry) = (case.count, case.kernel.geometry);
    let size = geometry.group_size.map(|size| size as usize);
    match (geometry.padded, geometry.rank) {
        (true, 1) => Grid::threads(x),
        (true, 2) => Grid::threads([x, y]),
        (true, _) => Grid::threads([x, y, z]),
        (false, 1) => Grid::groups(x, size[0]),
        (false, 2) => Grid::groups([x, y], [size[0], size[1]]),
        (false, _) => Grid::groups([x, y, z], size),
    }
}

fn compare(case: &Case, found: &Results, wanted: &Results) -> Option<String> {
    let is_nan = |item: Const| item.ty().is_float() && item.to_float().is_nan();
    for ((id, _), (found, wanted)) in case.buffers().zip(found.buffers.iter().zip(&wanted.buffers))
    {
        let ty = case.kernel[id].ty;
        for (at, (found, wanted)) in items(found, ty).zip(items(wanted, ty)).enumerate() {
            if found != wanted && !(is_nan(found) && is_nan(wanted)) {
                let (found, wanted) = (found.bits(), wanted.bits());
                return Some(format!(
                    "wrong result: ${}[{at}] is {found:#x}, not {wanted:#x}",
                    id.0
                ));
            }
        }
    }
    let [found, wanted] = [found, wanted].map(|results| &results.prints);
    let at = (0..found.len().max(wanted.len())).find(|&at| found.get(at) != wanted.get(at))?;
    Some(format!("wrong print: {:?}, not {:?}", found.get(at), wanted.get(at)))
}

pub fn items(bytes: &[u8], ty: Type) -> impl Iterator<Item = Const> {
    let bits = |item: &[u8]| item.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    bytes.chunks(ty.size() as usize).map(move |item| Const::from_bits(ty, bits(item)))
}
