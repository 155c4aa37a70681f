//! From WGSL to what each API takes, by naga.

use heddle_compile::print::wgsl::{ENTRY, FENCE};
use heddle_runtime::{Error, ErrorKind, Result};
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use rustc_hash::FxHashSet;

fn refusal(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Compile, why)
}

pub(crate) fn parse(text: &str) -> Result<naga::Module> {
    let mut module =
        naga::front::wgsl::parse_str(text).map_err(|error| refusal(error.emit_to_string(text)))?;
    for (_, function) in
        module.functions.iter_mut().filter(|it| it.1.name.as_deref() == Some(FENCE))
    {
        let fence =
            naga::Statement::MemoryBarrier(naga::Barrier::STORAGE | naga::Barrier::WORK_GROUP);
        function.body = naga::Block::from_vec(vec![fence]);
    }
    Ok(module)
}

fn validated(text: &str) -> Result<(naga::Module, ModuleInfo)> {
    let module = parse(text)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    Ok((module, info.map_err(|error| refusal(error.emit_to_string(text)))?))
}

/// Each binding, with the register that has its number.
fn bindings(module: &naga::Module) -> impl Iterator<Item = (naga::ResourceBinding, bool)> {
    module.global_variables.iter().filter_map(|(_, global)| {
        let writable = global.space.access().contains(naga::StorageAccess::STORE);
        Some((global.binding?, writable))
    })
}

pub fn spirv(text: &str) -> Result<Vec<u8>> {
    let (module, info) = validated(text)?;
    let options = spv::Options {
        lang_version: (1, 6),
        flags: spv::WriterFlags::empty(),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ..Default::default()
    };
    let words = spv::write_vec(&module, &info, &options, None).map_err(refusal)?;
    Ok(bytemuck::cast_slice(&mend(&words)).to_vec())
}

/// Mends two faults in naga's SPIR-V, which drivers overlook and `spirv-val` does not.
fn mend(words: &[u32]) -> Vec<u32> {
    // Each starts with its length and its opcode.
    const CAPABILITY: u32 = 2 << 16 | 17;
    const ARRAY: u32 = 4 << 16 | 28;
    const DECORATE: u32 = 4 << 16 | 71;
    const ARRAY_STRIDE: u32 = 6;
    const VULKAN_MEMORY_MODEL: u32 = 5345;
    const DEVICE_SCOPE: u32 = 5346;

    let (header, mut rest) = words.split_at(5);
    let instructions =
        Vec::from_iter(std::iter::from_fn(|| rest.split_off(..(rest.first()? >> 16) as usize)));
    let arrays: FxHashSet<_> =
        instructions.iter().filter(|it| it[0] == ARRAY).map(|it| it[1]).collect();
    let mut mended = header.to_vec();
    for instruction in instructions {
        match *instruction {
            // Only what lies in a buffer may have a layout, and no array of fixed length does.
            [DECORATE, id, ARRAY_STRIDE, _] if arrays.contains(&id) => continue,
            [CAPABILITY, VULKAN_MEMORY_MODEL] => mended.extend([CAPABILITY, DEVICE_SCOPE]),
            _ => {}
        }
        mended.extend(instruction);
    }
    mended
}

pub fn msl(text: &str) -> Result<String> {
    let (module, info) = validated(text)?;
    let slot = |(binding, mutable): (naga::ResourceBinding, _)| {
        (
            binding,
            msl::BindTarget { buffer: Some(binding.binding as u8), mutable, ..Default::default() },
        )
    };
    let count = bindings(&module).count() as u8;
    let resources = msl::EntryPointResources {
        resources: bindings(&module).map(slot).collect(),
        immediates_buffer: Some(count),
        sizes_buffer: Some(count + 1),
    };
    let options = msl::Options {
        lang_version: (3, 1),
        per_entry_point_map: [(ENTRY.to_owned(), resources)].into(),
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let (text, entries) =
        msl::write_string(&module, &info, &options, &Default::default()).map_err(refusal)?;
    entries.entry_point_names.into_iter().try_for_each(|name| name.map(drop)).map_err(refusal)?;
    Ok(text)
}

pub fn hlsl(text: &str) -> Result<String> {
    let (module, info) = validated(text)?;
    let register = bindings(&module).count() as u32;
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_6,
        immediates_target: Some(hlsl::BindTarget { register, ..Default::default() }),
        zero_initialize_workgroup_memory: false,
        ..Default::default()
    };
    let mut text = String::new();
    let written =
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None);
    written
        .map_err(refusal)?
        .entry_point_names
        .into_iter()
        .try_for_each(|name| name.map(drop))
        .map_err(refusal)?;
    Ok(text)
}
