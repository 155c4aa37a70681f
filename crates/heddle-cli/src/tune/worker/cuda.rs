//! CUDA C++: compiled by NVRTC, and timed with the device's events.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use heddle_driver::{
    Arg, Buffer, CompileOptions, Context, Format, Kernel, LaunchConfig, Library, ObjectCode,
    Program, Stream,
};

use super::Device;
use super::bench::{MARGIN, content};
use crate::tune::data::Passing;
use crate::tune::protocol::{Candidate, Facts, Launch, Limits, Setup};

/// NVML's power is a mean over as much as the last second, so readings count only after that.
const SETTLING: Duration = Duration::from_millis(1000);
const SAMPLING: Duration = Duration::from_millis(300);
/// The seconds of work that are queued for each reading.
const BURST: f64 = 0.02;

pub fn probe(index: usize) -> Result<Facts> {
    let device = heddle_driver::Device::get(index)?;
    // If no context can be had, that is no candidate's fault.
    let it = device.context()?.properties();
    let launch = Launch {
        grid: [it.max_grid_dim_x, it.max_grid_dim_y, it.max_grid_dim_z].map(u64::from),
        block: [it.max_block_dim_x, it.max_block_dim_y, it.max_block_dim_z].map(u64::from),
        shared_bytes: it.max_shared_memory_per_block_optin.into(),
    };
    let (threads, memory_bytes) = (it.max_threads_per_block.into(), device.total_memory()? as u64);
    let release = heddle_driver::driver_release().map_or(String::new(), |it| format!(" ({it})"));
    let (cuda, nvrtc) = (Library::Driver.version()?, Library::Nvrtc.version()?);
    // Memory moves twice in each cycle.
    let bandwidth = 2e3 * f64::from(it.memory_clock_rate_khz) * f64::from(it.memory_bus_width / 8);
    Ok(Facts {
        device: device.name()?,
        driver: format!("CUDA {cuda}{release}, NVRTC {nvrtc}"),
        limits: Some(Limits { launch, threads, memory_bytes }),
        bandwidth: (bandwidth > 0.0).then_some(bandwidth),
        why_no_energy: watts(device).err().map(|error| format!("{error:#}")),
        why_no_memory: None,
    })
}

fn watts(device: heddle_driver::Device) -> Result<f64> {
    Ok(device.readings()?.power_watts.context("NVML does not tell its power")?.into())
}

pub fn compile(setup: &Setup, source: String, folder: &Path) -> Result<()> {
    let (kernel, arch) = (&setup.kernel, heddle_driver::Device::get(setup.device)?.arch()?);
    let headers =
        [Ok(kernel.path.with_file_name("")), Program::toolkit_headers()].into_iter().flatten();
    let options = headers.fold(CompileOptions::new(arch), CompileOptions::include_path);
    let options = kernel.options.iter().fold(options, CompileOptions::option);
    let code = Program::new(source).name_expression(&kernel.name).compile(&options)?;
    fs::write(folder.join("code.cubin"), code.bytes())?;
    Ok(fs::write(folder.join("symbol"), code.symbol(&kernel.name))?)
}

pub struct Gpu {
    stream: Stream,
    blocks: Vec<Buffer<u8>>,
    /// Filling it pushes everything else out of the L2 cache.
    flush: Buffer<u32>,
    loaded: Option<Loaded>,
}

struct Loaded {
    kernel: Kernel,
    config: LaunchConfig,
    /// The bytes of each argument: a value or an address.
    arguments: Vec<Vec<u8>>,
    /// The shared and local memory of one block.
    block_bytes: u64,
}

impl Gpu {
    pub fn new(index: usize) -> Result<Self> {
        let context = Context::new(index)?;
        let (stream, cache_bytes) =
            (context.new_stream()?, context.properties().l2_cache_size as usize);
        let flush = stream.alloc((2 * cache_bytes).max(1 << 20) / size_of::<u32>())?;
        Ok(Self { stream, blocks: Vec::new(), flush, loaded: None })
    }

    /// The device's seconds for so many runs in a row. `meanwhile` is called once they are queued.
    fn time(&self, runs: usize, meanwhile: impl FnOnce()) -> Result<f64> {
        let Loaded { kernel, config, arguments, .. } =
            self.loaded.as_ref().context("nothing is loaded")?;
        let arguments: Vec<_> = arguments.iter().map(|bytes| Arg::from_bytes(bytes)).collect();
        let time = self.stream.time(|| {
            for _ in 0..runs {
                // SAFETY: the user asked for this kernel to run, in a process that is there to die
                // of it. The blocks are used on this stream alone, and it is waited for below.
                unsafe { self.stream.launch(kernel, config, &arguments[..])? };
            }
            meanwhile();
            Ok(())
        });
        Ok(time?.as_secs_f64().max(1e-9))
    }
}

impl Device for Gpu {
    fn write(&mut self, argument: usize, bytes: &[u8]) -> Result<()> {
        match self.blocks.get_mut(argument) {
            Some(block) if block.len() == bytes.len() => self.stream.write(block, bytes)?,
            Some(block) => *block = self.stream.upload(bytes)?,
            None => self.blocks.push(self.stream.upload(bytes)?),
        }
        Ok(())
    }

    fn read(&mut self, argument: usize, bytes: &mut [u8]) -> Result<()> {
        Ok(self.stream.read(&self.blocks[argument], bytes)?)
    }

    fn load(&mut self, folder: &Path, candidate: &Candidate) -> Result<Option<String>> {
        let (stream, context) = (&self.stream, self.stream.context());
        // SAFETY: NVRTC wrote these bytes, in a folder that is this search's own.
        let code = unsafe {
            ObjectCode::from_bytes(Format::Cubin, &fs::read(folder.join("code.cubin"))?)?
        };
        let module = context.load(&code)?;
        let kernel = module.kernel(&fs::read_to_string(folder.join("symbol"))?)?;

        let mut arguments = Vec::new();
        for (data, block) in candidate.arguments.iter().zip(&self.blocks) {
            let (name, bytes) =
                (&data.name, || block.to_vec().map(|block| content(&block).to_vec()));
            let variable = match data.passing {
                Passing::Symbol => Some(module.global::<u8>(name, stream)?),
                Passing::Both => module.global(name, stream).ok(),
                _ => None,
            };
            if let Some(mut variable) = variable {
                let room = variable.len();
                ensure!(
                    data.bytes <= room,
                    "`{name}` has {} bytes, but its variable {room}",
                    data.bytes
                );
                stream.write(variable.slice_mut(..data.bytes)?, &bytes()?)?;
            }
            match data.passing {
                Passing::Symbol => {}
                Passing::Value => arguments.push(bytes()?),
                _ => arguments.push((block.as_raw() + MARGIN as u64).to_ne_bytes().into()),
            }
        }

        // The command has checked these against the device's limits, so they fit 32 bits.
        let Launch { grid, block, shared_bytes } = candidate.launch.context("there is no grid")?;
        let config = LaunchConfig::new(grid.map(|it| it as u32), block.map(|it| it as u32));
        let (attributes, threads) = (kernel.attributes()?, block.iter().product::<u64>());
        let shared = shared_bytes + u64::from(attributes.static_shared_bytes);
        let block_bytes = shared + threads * u64::from(attributes.local_bytes);
        let config = config.shared_bytes(shared_bytes as u32);
        self.loaded = Some(Loaded { kernel, config, arguments, block_bytes });
        let needs = [
            ("threads in a block", threads, attributes.max_threads_per_block),
            (
                "bytes of shared memory",
                shared,
                context.properties().max_shared_memory_per_block_optin,
            ),
        ];
        let excess = needs.into_iter().find(|&(_, count, most)| count > most.into());
        Ok(excess
            .map(|(what, count, most)| format!("{count} {what} are over this kernel's {most}")))
    }

    fn run(&mut self) -> Result<f64> {
        // It also keeps the device busy while the launch is queued, so that is not timed.
        self.stream.fill(&mut self.flush, 0)?;
        self.time(1, || {})
    }

    fn energy(&mut self) -> Result<f64> {
        let (device, start) = (self.stream.context().device(), Instant::now());
        let runs = ((BURST / self.time(1, || {})?) as usize).clamp(1, 10_000);
        let mut samples = Vec::new();
        while samples.is_empty() || start.elapsed() < SETTLING + SAMPLING {
            let (burst, mut power) = (Instant::now(), Ok(0.0));
            self.time(runs, || power = watts(device))?;
            if burst >= start + SETTLING {
                // The mean power covers the gaps between bursts, so the time must too.
                samples.push(power? * burst.elapsed().as_secs_f64() / runs as f64);
            }
        }
        samples.sort_by(f64::total_cmp);
        Ok(samples[samples.len() / 2])
    }

    fn memory(&mut self) -> Result<u64> {
        Ok(self.loaded.as_ref().context("nothing is loaded")?.block_bytes)
    }
}
