//! WGSL on bare wgpu, on Heddle's own device, and as free of wgpu's checks as Heddle's kernels are.

use std::cell::RefCell;

use anyhow::Result;
use heddle::Float;
use heddle::wgpu::util::{BufferInitDescriptor, DeviceExt};
use heddle::wgpu::{self, BufferUsages};

use super::{Backend, Launch, SourceArg};
use crate::cases::{Bench, Product};
use crate::contest::Rival;
use crate::timing;

pub const NAME: &str = "WGSL on bare wgpu";

/// The bindings are the launch's buffers, and then its scalars in one uniform buffer.
pub struct Bound {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    buffers: Vec<wgpu::Buffer>,
    groups: [u32; 2],
    /// The runs that have not been submitted.
    open: RefCell<Option<(wgpu::ComputePass<'static>, wgpu::CommandEncoder)>>,
}

impl Bound {
    /// # Safety
    /// The kernel must stay inside its buffers.
    pub unsafe fn new(bench: &Bench, source: &str, launch: &Launch) -> Result<Self> {
        let (device, queue) = bench
            .device
            .stream()
            .with_wgpu([], |device, queue, []| (device.clone(), queue.clone()))?;
        let source = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        };
        // SAFETY: the caller's promise.
        let module = unsafe {
            device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked())
        };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: Some("peer"),
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });

        let create = |contents: &[u8], usage| {
            device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
        };
        let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
        for arg in launch.args {
            match *arg {
                SourceArg::Buffer(bytes) => {
                    buffers.push(create(bytes, BufferUsages::STORAGE | BufferUsages::COPY_SRC))
                }
                SourceArg::U32(value) => scalars.extend(value.to_le_bytes()),
                SourceArg::F32(value) => scalars.extend(value.to_le_bytes()),
            }
        }
        buffers.extend((!scalars.is_empty()).then(|| create(&scalars, BufferUsages::UNIFORM)));
        let entries = (0..).zip(&buffers).map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        let groups = launch.groups.map(|count| count as u32);
        Ok(Self { device, queue, pipeline, group, buffers, groups, open: RefCell::default() })
    }

    pub fn submit(&self) {
        if let Some((pass, encoder)) = self.open.take() {
            drop(pass);
            self.queue.submit([encoder.finish()]);
        }
    }
}

impl Backend for Bound {
    /// Runs share a pass, in which nothing is bound twice.
    fn start(&self) -> Result<()> {
        let mut open = self.open.borrow_mut();
        let (pass, _) = open.get_or_insert_with(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default()).forget_lifetime();
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &self.group, &[]);
            (pass, encoder)
        });
        pass.dispatch_workgroups(self.groups[0], self.groups[1], 1);
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        self.submit();
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(())
    }

    fn read(&self, index: usize) -> Result<Vec<u8>> {
        self.submit();
        let (sender, receiver) = std::sync::mpsc::channel();
        let slice = self.buffers[index].slice(..);
        wgpu::util::DownloadBuffer::read_buffer(&self.device, &self.queue, &slice, move |bytes| {
            drop(sender.send(bytes.map(|bytes| bytes.to_vec())));
        });
        self.wait()?;
        Ok(receiver.recv()??)
    }
}

/// Each of 256 threads keeps squares of 4 x 4 of the result in registers, `span` down and across.
fn matmul_source(span: usize) -> String {
    let (side, squares) = (64 * span, (0..span).flat_map(|i| (0..span).map(move |j| (i, j))));
    let each = |line: &dyn Fn(usize, usize, usize) -> String| -> String {
        squares.clone().flat_map(|(i, j)| (0..4).map(move |row| line(i, j, row))).collect()
    };
    let declare = each(&|i, j, row| format!("var sum{i}{j}{row} = vec4f();"));
    let add = each(&|i, j, row| {
        format!("sum{i}{j}{row} = fma(vec4f(x{i}[{row}]), y{j}, sum{i}{j}{row});")
    });
    let store = each(&|i, j, row| {
        format!(
            "c[(top + {i}u * 64u + down * 4u + {row}u) * n + left + {j}u * 16u + across] = sum{i}{j}{row};"
        )
    });
    let load = |i| {
        format!(
            "let column{i} = (down * 4u + {i}u * 64u) * 4u + step;
             let rows{i} = array(xs[column{i}], xs[column{i} + 4u], xs[column{i} + 8u], xs[column{i} + 12u]);"
        )
    };
    let part = |at| {
        let take = |i| {
            format!(
                "let x{i} = vec4f(rows{i}[0][{at}], rows{i}[1][{at}], rows{i}[2][{at}], rows{i}[3][{at}]);
                 let y{i} = ys[(step * 4u + {at}u) * {side}u / 4u + {i}u * 16u + across];"
            )
        };
        format!("{{ {} {add} }}", (0..span).map(take).collect::<String>())
    };
    let (loads, parts): (String, String) =
        ((0..span).map(load).collect(), (0..4).map(part).collect());
    format!(
        "@group(0) @binding(0) var<storage> a: array<vec4f>;
        @group(0) @binding(1) var<storage> b: array<vec4f>;
        @group(0) @binding(2) var<storage, read_write> c: array<vec4f>;
        @group(0) @binding(3) var<uniform> vectors: vec2u;
        var<workgroup> xs: array<vec4f, {side} * 4>;
        var<workgroup> ys: array<vec4f, {side} * 4>;

        @compute @workgroup_size(256)
        fn peer(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) place: vec3u) {{
            let me = place.x;
            let n = vectors.x; let k = vectors.y;
            let top = group.y * {side}u; let left = group.x * {side}u / 4u;
            let down = me / 16u; let across = me % 16u;
            {declare}
            for (var first = 0u; first < k; first += 4u) {{
                for (var round = 0u; round < {span}u; round++) {{
                    let at = me + round * 256u;
                    xs[at] = a[(top + at / 4u) * k + first + at % 4u];
                    ys[at] = b[(first * 4u + at / ({side}u / 4u)) * n + left + at % ({side}u / 4u)];
                }}
                workgroupBarrier();
                for (var step = 0u; step < 4u; step++) {{ {loads} {parts} }}
                workgroupBarrier();
            }}
            {store}
        }}"
    )
}

/// The quicker of two tilings. The sizes are multiples of 128.
pub fn rival<'a, T: Float>(bench: &'a Bench, product: &'a Product<T>) -> Result<Rival<'a, T>> {
    let ([m, n, k], a, b) = (product.sizes, product.a.to_vec()?, product.b.to_vec()?);
    let zeros = vec![0.0f32; m * n];
    let sizes = [n, k].map(|size| SourceArg::U32(size as u32 / 4));
    let args = &[
        SourceArg::buffer(&a),
        SourceArg::buffer(&b),
        SourceArg::buffer(&zeros),
        sizes[0],
        sizes[1],
    ];
    let timed = |span: usize| {
        let launch =
            Launch { groups: [n, m].map(|size| size / 64 / span), group_size: [256, 1], args };
        // SAFETY: its tiles divide the matrices.
        let peer = unsafe { Bound::new(bench, &matmul_source(span), &launch)? };
        let run = || timing::seconds(|| peer.start().and_then(|()| peer.wait()));
        anyhow::Ok((run().and_then(|_| run())?, peer))
    };
    let (_, peer) = std::cmp::min_by(timed(1)?, timed(2)?, |a, b| a.0.total_cmp(&b.0));
    let result = bytemuck::pod_collect_to_vec(&peer.read(2)?);
    let batch = move |repeats| timing::batch(|| peer.start(), || peer.wait())(repeats);
    Ok(Rival { name: NAME, result, batch: Box::new(batch) })
}
