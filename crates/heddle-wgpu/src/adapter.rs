//! Finding an adapter, and describing what it has.

use std::sync::LazyLock;

use heddle_ir::{Api, Limits, Target, WebGpu};
use heddle_runtime::backend::{Backend, Chip, Info};
use heddle_runtime::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use wgpu::{Adapter, AdapterInfo, CooperativeScalarType, DeviceType, Features};

use crate::Wgpu;

const USEFUL: Features = Features::SUBGROUP
    .union(Features::SHADER_F16)
    .union(Features::SHADER_F64)
    .union(Features::SHADER_I16)
    .union(Features::SHADER_INT64)
    .union(Features::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Features::SHADER_FLOAT32_ATOMIC)
    .union(Features::MEMORY_DECORATION_COHERENT)
    .union(Features::EXPERIMENTAL_COOPERATIVE_MATRIX)
    .union(Features::IMMEDIATES)
    .union(Features::PIPELINE_CACHE)
    .union(Features::TIMESTAMP_QUERY);

/// The best first.
async fn adapters() -> Vec<Adapter> {
    static FOUND: Mutex<Option<Vec<Adapter>>> = Mutex::new(None);
    static INSTANCE: LazyLock<wgpu::Instance> = LazyLock::new(|| {
        // wgpu's default follows the build's profile, and a debug build should not run slowly.
        let flags = wgpu::InstanceFlags::empty();
        let plain = wgpu::InstanceDescriptor::new_without_display_handle();
        wgpu::Instance::new(wgpu::InstanceDescriptor { flags, ..plain }.with_env())
    });
    if let Some(found) = &*FOUND.lock() {
        return found.clone();
    }
    let mut found = INSTANCE.enumerate_adapters(wgpu::Backends::PRIMARY).await;
    found.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu | DeviceType::Other => 2,
        DeviceType::Cpu => 3,
    });
    FOUND.lock().get_or_insert(found).clone()
}

/// For each adapter, whether it runs on the CPU. A browser cannot say without waiting.
pub fn are_software() -> Vec<bool> {
    if cfg!(target_family = "wasm") {
        return Vec::new();
    }
    let is_software = |adapter: &Adapter| adapter.get_info().device_type == DeviceType::Cpu;
    pollster::block_on(adapters()).iter().map(is_software).collect()
}

pub fn open(options: &str) -> Result<Box<dyn Backend>> {
    if cfg!(target_family = "wasm") {
        let text = "a browser cannot wait for a device: use `Device::open_async`";
        return Err(Error::new(ErrorKind::Unavailable, text));
    }
    pollster::block_on(open_async(options))
}

/// The options are an adapter's number, `core`, or both with a colon between.
pub async fn open_async(options: &str) -> Result<Box<dyn Backend>> {
    let (number, is_core) = match options.strip_suffix("core") {
        Some(rest) => (rest.strip_suffix(':').unwrap_or(rest), true),
        None => (options, false),
    };
    let Ok(number) = (if number.is_empty() { Ok(0) } else { number.parse::<usize>() }) else {
        let text =
            format!("no device is named `wgpu:{options}`: try `wgpu`, `wgpu:1` or `wgpu:core`");
        return Err(Error::new(ErrorKind::InvalidInput, text));
    };
    let adapters = adapters().await;
    let Some(adapter) = adapters.get(number) else {
        let text = match adapters.len() {
            0 => "wgpu finds no adapter: install the GPU's Vulkan driver, or use a browser that has WebGPU".into(),
            count => format!("there is no `wgpu:{number}`: the last adapter is `wgpu:{}`", count - 1),
        };
        return Err(Error::new(ErrorKind::Unavailable, text));
    };
    let name = format!("wgpu:{number}{}", if is_core { ":core" } else { "" });
    let (matrices, mut features) = (matrices(adapter), adapter.features());
    features &= if is_core { Features::TIMESTAMP_QUERY } else { USEFUL };
    if matrices.is_none() {
        features.remove(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    }
    let descriptor = wgpu::DeviceDescriptor {
        label: Some("heddle"),
        required_features: features,
        required_limits: if is_core { wgpu::Limits::default() } else { adapter.limits() },
        // SAFETY: the one such feature is cooperative matrices, which kernels use only in whole
        // subgroups and within their own shared memory.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    };
    let (device, queue) = adapter.request_device(&descriptor).await.map_err(|error| {
        Error::new(ErrorKind::Unavailable, format!("cannot open `{name}`: {error}"))
    })?;
    let info = info(name, adapters.len(), &device, matrices, is_core);
    let backend = Wgpu::new(device, queue, info)?;
    backend.watch_for_loss();
    Ok(Box::new(backend))
}

/// An application's own device.
pub fn adopt(name: String, device: wgpu::Device, queue: wgpu::Queue) -> Result<Box<dyn Backend>> {
    if device.limits().max_compute_invocations_per_workgroup == 0 {
        return Err(Error::new(
            ErrorKind::Unsupported,
            "this `wgpu::Device` has no compute shaders",
        ));
    }
    let info = info(name, 1, &device, None, false);
    Ok(Box::new(Wgpu::new(device, queue, info)?))
}

/// The largest square product into `f32` that WGSL can name.
fn matrices(adapter: &Adapter) -> Option<u32> {
    // lavapipe lists them for any number of lanes, and has them for 8.
    let info = adapter.get_info();
    if info.driver == "llvmpipe" && info.subgroup_min_size != 8 {
        return None;
    }
    let usable = |shape: wgpu::CooperativeMatrixProperties| {
        let (side, types) = (shape.m_size, (shape.ab_type, shape.cr_type));
        let fits = [shape.n_size, shape.k_size] == [side; 2] && matches!(side, 8 | 16);
        (fits && types == (CooperativeScalarType::F16, CooperativeScalarType::F32)).then_some(side)
    };
    adapter.cooperative_matrix_properties().into_iter().filter_map(usable).max()
}

fn info(
    name: String,
    device_count: usize,
    device: &wgpu::Device,
    matrices: Option<u32>,
    is_core: bool,
) -> Info {
    let adapter = device.adapter_info();
    let api = match adapter.backend {
        _ if is_core => Api::WebGpu,
        wgpu::Backend::Vulkan => Api::Vulkan,
        wgpu::Backend::Metal => Api::Metal,
        wgpu::Backend::Dx12 => Api::DirectX,
        _ => Api::WebGpu,
    };
    let driver = format!("{} {}", adapter.driver, adapter.driver_info).trim().to_owned();
    Info {
        name,
        description: format!("{} on {} {driver}", adapter.name, adapter.backend).trim().into(),
        device_count,
        target: target(api, device, &adapter, matrices),
        memory_bytes: None,
        chip: device.features().contains(Features::TIMESTAMP_QUERY).then(|| Chip {
            model: format!("{} ({api})", adapter.name),
            driver,
            // No API tells. Few GPUs have more.
            last_cache_bytes: 64 << 20,
        }),
    }
}

fn target(api: Api, device: &wgpu::Device, adapter: &AdapterInfo, matrices: Option<u32>) -> Target {
    let (limits, has) = (device.limits(), |features| device.features().contains(features));
    // Mesa 26.2 overruns its stack as it compiles these for 16 lanes.
    let crashes = adapter.driver == "llvmpipe" && adapter.subgroup_min_size > 8;
    let int64 = has(Features::SHADER_INT64) && !crashes;
    // Metal reports a range for all chips, and Apple's own have 32.
    let is_apple = api == Api::Metal && adapter.name.starts_with("Apple");
    let (least, most) =
        if is_apple { (32, 32) } else { (adapter.subgroup_min_size, adapter.subgroup_max_size) };
    let subgroups = has(Features::SUBGROUP) && least >= 4;
    let multiplies = has(Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SHADER_F16);
    let mut target = Target::webgpu(WebGpu {
        api,
        subgroups,
        f64: int64 && has(Features::SHADER_F64),
        int16: has(Features::SHADER_I16),
        int64,
        atomic64: int64 && has(Features::SHADER_INT64_ATOMIC_ALL_OPS),
        float_atomics: has(Features::SHADER_FLOAT32_ATOMIC),
        fences: matches!(api, Api::Vulkan | Api::DirectX)
            && has(Features::MEMORY_DECORATION_COHERENT),
        // A matrix belongs to a whole subgroup of the hardware's.
        matrices: matrices.filter(|_| multiplies && subgroups && least == most && most <= 32),
        immediate_bytes: if has(Features::IMMEDIATES) { limits.max_immediate_size } else { 0 },
    });
    if subgroups {
        target.subgroup_size = least.min(32);
    }
    let threads =
        limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x);
    target.limits = Limits {
        group_threads: threads,
        group_size: [threads; 3],
        shared_bytes: limits.max_compute_workgroup_storage_size,
        local_bytes: if api == Api::WebGpu { target.limits.local_bytes } else { 64 << 10 },
        ..target.limits
    };
    if threads < 256 {
        target.default_group_size = [[64, 1, 1], [16, 4, 1], [16, 2, 2]];
    }
    target
}
