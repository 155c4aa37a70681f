"""The host's time for a warm call of a kernel with three arrays of 256 floats."""

from functools import partial

import torch
from contest import Contest
from swish import kernels

import heddle.cuda
from heddle import ops

N = 256
# Too few to fill the driver's queue, after which the GPU's pace would be timed, not the host's.
GPU_CALLS = 200
CPU_CALLS = 2000
BUDGET = 5e-6

SOURCE = """
extern "C" __global__ void add(const float* a, const float* b, float* sum) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    sum[i] += a[i] + b[i];
}"""


def tensors(device):
    return [torch.rand(N, device=device) for _ in range(3)]


def checked(call, a, b, total):
    """`call`, once it has been seen to add `a` and `b` to `total`."""
    expected = total + (a + b)
    call()
    torch.testing.assert_close(total, expected)
    return call


def exported(a, b, total):
    add = kernels.add
    return checked(lambda: add(a, b, total), a, b, total)


def on_cpu():
    row = partial(Contest, peer="a budget", target=1.0, calls=CPU_CALLS, budget=BUDGET)
    given = tensors("cpu")
    a, b, total = (it.numpy() for it in given)
    yield row("", ours=checked(lambda: kernels.add(a, b, total), *given))
    yield row("_torch", ours=exported(*given))
    assert (ops.activate(-a, "relu", out=total) == 0).all()
    yield row("_ops", ours=lambda: ops.activate(a, "relu", out=total))


def by_address(api, a, b, total):
    """A script of cuda.core's, on PyTorch's current stream. `api` is that module, or Heddle's."""

    class Current:
        def __cuda_stream__(self):
            return 0, torch.cuda.current_stream().cuda_stream

    device = api.Device(a.device.index)
    device.set_current()
    program = api.Program(SOURCE, "c++", api.ProgramOptions(arch=f"sm_{device.arch}"))
    kernel, stream = program.compile("cubin").get_kernel("add"), device.create_stream(Current())
    config, launch = api.LaunchConfig(grid=1, block=N), api.launch

    def call():
        launch(stream, config, kernel, a.data_ptr(), b.data_ptr(), total.data_ptr())

    return checked(call, a, b, total)


def against_cuda_core(device):
    import cuda.core

    given = tensors(device)
    theirs = by_address(cuda.core, *given)
    yield Contest("_core", "cuda.core", 1.0, exported(*given), theirs, GPU_CALLS)
    yield Contest("_ported", "cuda.core", 1.0, by_address(heddle.cuda, *given), theirs, GPU_CALLS)
