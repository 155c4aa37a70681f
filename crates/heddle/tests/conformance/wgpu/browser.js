// Compiles each of `shaders`, runs each of `runs`, and logs one line with the outcome.
async function main({ shaders, runs }) {
  const adapter = await navigator.gpu?.requestAdapter();
  if (!adapter) return null;
  const device = await adapter.requestDevice();
  const errors = [];
  device.onuncapturederror = (event) => errors.push(event.error.message);
  for (const [name, code] of shaders) {
    const { messages } = await device.createShaderModule({ code }).getCompilationInfo();
    errors.push(...messages.filter((it) => it.type == "error").map((it) => `${name}: ${it.message}`));
  }
  const outputs = [];
  for (const each of runs) outputs.push(await run(device, each));
  return { errors, outputs };
}

// Gives the words of the last buffer.
async function run(device, { code, groups, buffers, args }) {
  const create = (words, usage) => {
    const buffer = device.createBuffer({ size: 4 * words.length, usage: usage | GPUBufferUsage.COPY_DST });
    device.queue.writeBuffer(buffer, 0, new Uint32Array(words));
    return buffer;
  };
  const news = code.includes("news:") ? [Array(32).fill(0)] : [];
  const bound = [...buffers, ...news].map((it) => create(it, GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC));
  const fields = [...code.match(/struct Args {(.*)}/)[1].matchAll(/(\w+): u32/g)];
  bound.push(create(fields.map((field) => args[field[1]] ?? 0), GPUBufferUsage.UNIFORM));

  const pipeline = device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }) } });
  const entries = bound.map((buffer, binding) => ({ binding, resource: { buffer } }));
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(groups);
  pass.end();
  const result = create(buffers.at(-1), GPUBufferUsage.MAP_READ);
  encoder.copyBufferToBuffer(bound[buffers.length - 1], 0, result, 0, result.size);
  device.queue.submit([encoder.finish()]);
  await result.mapAsync(GPUMapMode.READ);
  return [...new Uint32Array(result.getMappedRange())];
}

main(job)
  .catch((error) => ({ errors: [String(error)] }))
  .then((outcome) => console.log(`<outcome>${JSON.stringify(outcome)}</outcome>`));
