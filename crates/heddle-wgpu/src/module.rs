//! A kernel, and a pipeline for each way in which its buffers have come to share bindings.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use heddle_compile::print::wgsl::{self, News, Placement, Program, Word};
use heddle_compile::{Level, lower};
use heddle_ir::{Kernel, Param, Space};
use heddle_runtime::backend::{self, Shape};
use heddle_runtime::{Error, ErrorKind, Messages, Result, disk_cache, dump};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use wgpu::{BufferBindingType, Features};

use crate::backend::Shared;
use crate::translate;

/// No API says how many groups run at once. Those that find no tile cost little.
const TILE_GROUPS: u32 = 4096;
/// WGSL's limit on the members of a structure.
const MAX_WORDS: usize = 1023;

pub struct Module {
    pub kernel: Kernel,
    /// The buffers that it accesses.
    pub buffers: Vec<BufferParam>,
    /// How many bindings they may take.
    pub max_bindings: usize,
    /// For a binding each, unless that is too many.
    pub usual: Option<Arc<Pipeline>>,
    others: Mutex<FxHashMap<Placement, Arc<Pipeline>>>,
    messages: Messages,
    tile_groups: u32,
}

#[derive(Clone, Copy)]
pub struct BufferParam {
    pub index: usize,
    pub item_size: u32,
    pub writable: bool,
}

pub struct Pipeline {
    /// No other has had it.
    pub number: u64,
    pub raw: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    pub words: Vec<Word>,
    pub immediate: bool,
    pub news: Option<News>,
}

impl Shared {
    pub fn refusal(&self, kind: ErrorKind, kernel: &str, why: &dyn Display) -> Error {
        Error::new(kind, format!("kernel `{kernel}` cannot run on `{}`: {why}", self.info.name))
    }
}

impl Module {
    pub fn new(shared: &Shared, kernel: Kernel) -> Result<Self> {
        let (name, target) = (kernel.name.clone(), &shared.info.target);
        let prepared = lower(kernel, target, Level::Full).and_then(|it| wgsl::prepare(it, target));
        let kernel = prepared.map_err(|error| {
            let kind =
                if error.is_internal() { ErrorKind::Internal } else { ErrorKind::Unsupported };
            shared.refusal(kind, &name, &error)
        })?;
        dump("lowered.ir", &kernel);
        let apart = Placement::apart(&kernel);
        let buffer = |binding: &wgsl::Binding| {
            let index = binding.params[0];
            let Param::Buffer(memory) = kernel.params[index] else { return None };
            let Space::Buffer { item_size, writable } = kernel[memory].space else { return None };
            Some(BufferParam { index, item_size, writable })
        };
        let max_bindings = (shared.limits.max_storage_buffers_per_shader_stage)
            // Metal counts the news, the words and the sizes of buffers against one limit.
            .min(shared.limits.max_buffers_and_acceleration_structures_per_shader_stage - 1)
            .saturating_sub(News::of(&kernel).is_some().into())
            .max(1) as usize;
        let is_software = shared.gpu.device.adapter_info().device_type == wgpu::DeviceType::Cpu;
        let mut module = Self {
            buffers: apart.bindings.iter().filter_map(buffer).collect(),
            max_bindings,
            usual: None,
            others: Mutex::default(),
            messages: Messages::of(&kernel),
            tile_groups: if is_software { cores() } else { TILE_GROUPS },
            kernel,
        };
        if apart.bindings.len() <= max_bindings {
            module.usual = Some(module.pipeline(shared, apart)?);
        }
        Ok(module)
    }

    pub fn param_name(&self, index: usize) -> &str {
        match self.kernel.params[index] {
            Param::Buffer(memory) => &self.kernel[memory].name,
            Param::Scalar(_) => "",
        }
    }

    pub fn pipeline(&self, shared: &Shared, placement: Placement) -> Result<Arc<Pipeline>> {
        if let Some(known) = self.others.lock().get(&placement) {
            return Ok(known.clone());
        }
        let program = wgsl::print(&self.kernel, &shared.info.target, &placement);
        dump("wgsl", &program.text);
        let built = Pipeline::new(shared, &self.kernel.name, program, &placement);
        let built =
            built.map_err(|error| shared.refusal(error.kind(), &self.kernel.name, &error))?;
        Ok(self.others.lock().entry(placement).or_insert(Arc::new(built)).clone())
    }
}

impl backend::Module for Module {
    fn messages(&self) -> &Messages {
        &self.messages
    }

    fn tile_grid(&self) -> Option<Shape> {
        let geometry = self.kernel.geometry;
        geometry.tiles.map(|_| Shape::linear(self.tile_groups, geometry.group_threads()))
    }
}

impl Pipeline {
    fn new(shared: &Shared, name: &str, program: Program, placement: &Placement) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (device, words) = (&shared.gpu.device, program.words.len());
        if words > MAX_WORDS {
            let text = format!(
                "its arguments take {words} words, and WGSL's limit is {MAX_WORDS}. Pass large arrays in buffers"
            );
            return Err(Error::new(ErrorKind::Unsupported, text));
        }
        let source = match program.fences {
            true => {
                wgpu::ShaderSource::Naga(std::borrow::Cow::Owned(translate::parse(&program.text)?))
            }
            false => wgpu::ShaderSource::Wgsl(program.text.as_str().into()),
        };
        let checks = wgpu::ShaderRuntimeChecks {
            // The C++ compilers behind the others may drop an endless loop, and run what it guards.
            force_loop_bounding: device.adapter_info().backend != wgpu::Backend::Vulkan,
            ..wgpu::ShaderRuntimeChecks::unchecked()
        };
        let (layout, raw) = shared.gpu.guard(ErrorKind::Compile, || {
            let descriptor = wgpu::ShaderModuleDescriptor { label: Some(name), source };
            // SAFETY: the kernel has its own checks of indices and divisors.
            let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
            let layout = bind_group_layout(device, &program, placement);
            let whole_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: if program.immediate { 4 * words as u32 } else { 0 },
            });
            let raw = with_cache(device, &program.text, |cache| {
                device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: Some(name),
                    layout: Some(&whole_layout),
                    module: &module,
                    entry_point: Some(wgsl::ENTRY),
                    compilation_options: wgpu::PipelineCompilationOptions {
                        zero_initialize_workgroup_memory: false,
                        ..Default::default()
                    },
                    cache,
                })
            });
            (layout, raw)
        })?;
        let (Program { words, immediate, news, .. }, number) =
            (program, COUNT.fetch_add(1, Ordering::Relaxed));
        Ok(Self { number, raw, layout, words, immediate, news })
    }
}

/// An adapter in software gives each core an equal run of the groups, busy or not.
fn cores() -> u32 {
    std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
}

fn bind_group_layout(
    device: &wgpu::Device,
    program: &Program,
    placement: &Placement,
) -> wgpu::BindGroupLayout {
    let writable =
        placement.bindings.iter().map(|binding| binding.writable).chain(program.news.map(|_| true));
    let storage = writable.map(|writable| BufferBindingType::Storage { read_only: !writable });
    let types = storage.chain((!program.immediate).then_some(BufferBindingType::Uniform));
    let entry = |(binding, ty)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty,
            has_dynamic_offset: ty == BufferBindingType::Uniform,
            min_binding_size: None,
        },
        count: None,
    };
    let entries: Vec<_> = (0..).zip(types).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    })
}

/// Keeps the driver's code for one kernel in the disk cache, where the API can hand it over.
fn with_cache(
    device: &wgpu::Device,
    text: &str,
    create: impl Fn(Option<&wgpu::PipelineCache>) -> wgpu::ComputePipeline,
) -> wgpu::ComputePipeline {
    let adapter = device.adapter_info();
    let key = wgpu::util::pipeline_cache_key(&adapter);
    let Some(key) = key.filter(|_| device.features().contains(Features::PIPELINE_CACHE)) else {
        return create(None);
    };
    let open = |data: Option<&[u8]>| {
        // SAFETY: the data is what `get_data` gave, as the disk cache's checksum shows.
        unsafe {
            device.create_pipeline_cache(&wgpu::PipelineCacheDescriptor {
                label: None,
                data,
                fallback: true,
            })
        }
    };
    let mut built = None;
    let stored = disk_cache::get_or_build(&[&key, &adapter.driver_info, text], || {
        let cache = open(None);
        built = Some(create(Some(&cache)));
        cache.get_data().ok_or_else(|| Error::new(ErrorKind::Device, "the driver keeps no code"))
    });
    built.unwrap_or_else(|| create(Some(&open(stored.ok().as_deref()))))
}
