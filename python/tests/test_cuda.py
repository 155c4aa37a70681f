"""heddle.cuda, used as scripts use cuda.core."""

import ctypes
import pickle

import numpy as np
import pytest
import torch
from support import Lender, OnGpu, run_python

import heddle
from heddle import cuda
from heddle.cuda import Device, LaunchConfig, Program, ProgramOptions, StridedMemoryView, launch
from heddle.cuda.utils import args_viewable_as_strided_memory

SOURCE = """
template <typename T>
__global__ void saxpy(T a, const T* x, T* y, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i] + EXTRA;
}

struct Pair { int first; float second; };

extern "C" __global__ void echo(double* out, int a, double b, bool c, Pair d, short e) {
    double all[] = {(double)a, b, (double)c, (double)d.first, d.second, (double)e};
    out[threadIdx.x] = all[threadIdx.x];
}
"""

compiled = {}


@pytest.fixture
def code(gpu):
    if not compiled:
        options = ProgramOptions(std="c++17", arch=f"sm_{gpu.arch}", define_macro=("EXTRA", "100"))
        program = Program(SOURCE, code_type="c++", options=options)
        compiled[0] = program.compile("cubin", name_expressions=("saxpy<float>",))
    return compiled[0]


def test_a_script_of_cuda_cores(code):
    device = Device()
    device.set_current()
    stream = device.create_stream()
    host = cuda.LegacyPinnedMemoryResource().allocate(4000)
    values = np.from_dlpack(host).view(np.float32)
    values[:] = np.arange(1000)
    x, y = (
        device.allocate(4000, stream=stream),
        device.memory_resource.allocate(4000, stream=stream),
    )
    x.copy_from(host, stream=stream)
    y.fill(np.float32(1), stream=stream)

    start = stream.record(options={"timing_enabled": True})
    config = LaunchConfig(grid=4, block=256)
    launch(stream, config, code.get_kernel("saxpy<float>"), np.float32(2), x, y.handle, 1000)
    end = stream.record(device.create_event(cuda.EventOptions(timing_enabled=True)))
    y.copy_to(host, stream=stream)
    stream.sync()
    assert values.tolist() == (2 * np.arange(1000) + 101).tolist()
    assert end.is_done and end - start == -(start - end) > 0
    for it in (x, y, host, stream):
        it.close()
    assert values[0] == 101


class Pair(ctypes.Structure):
    _fields_ = [("first", ctypes.c_int), ("second", ctypes.c_float)]


def test_each_kind_of_argument(gpu, code):
    stream, echo, config = (
        gpu.create_stream(),
        code.get_kernel(b"echo"),
        LaunchConfig(grid=1, block=6),
    )
    out = OnGpu(np.zeros(6), stream)
    arguments = [out.buffer, -7, 0.25, True, Pair(3, 1.5), np.int16(-2)]
    launch(stream, config, echo, *arguments)
    assert out.read().tolist() == [-7, 0.25, 1, 3, 1.5, -2]
    assert echo.num_arguments == 6 and echo.attributes.max_threads_per_block >= 6
    for place, wrong, error, message in [
        (1, 2**32, OverflowError, "argument 2 does not fit"),
        (1, 1.0, ValueError, "argument 2 of `echo` has 8 bytes, but its parameter has 4"),
        (0, np.zeros(6), TypeError, "argument 1 is a ndarray"),
        (2, "text", TypeError, "argument 3 is a str"),
    ]:
        with pytest.raises(error, match=message):
            launch(stream, config, echo, *arguments[:place], wrong, *arguments[place + 1 :])
    with pytest.raises(ValueError, match="takes 6 arguments, but was given 1"):
        launch(stream, config, echo, out.buffer)
    with pytest.raises(ValueError, match="blocks of 2048x1x1"):
        launch(stream, LaunchConfig(grid=1, block=2048), echo, *arguments)
    with pytest.raises(TypeError, match="`config` is a tuple"):
        launch(stream, (1, 6), echo, *arguments)
    with pytest.raises(ValueError, match="no kernel `absent`"):
        code.get_kernel("absent")


class Foreign:
    def __init__(self, stream):
        self.stream = stream

    def __cuda_stream__(self):
        return self.stream.__cuda_stream__()


def test_streams_by_protocol_events_and_stored_code(gpu, code, tmp_path):
    first, second, third = (gpu.create_stream() for _ in range(3))
    assert first.__cuda_stream__() == (0, first.handle)
    assert gpu.create_stream(Foreign(first)).handle == first.handle
    (tmp_path / "code").write_bytes(code.code)
    stored = cuda.ObjectCode.from_cubin(tmp_path / "code", symbol_mapping=code.symbol_mapping)
    saxpy = pickle.loads(pickle.dumps(stored)).get_kernel("saxpy<float>")

    x, y = OnGpu(np.float32([1, 2]), first), OnGpu(np.float32([0, 0]), third)
    second.wait(first.record())
    second.wait(Foreign(third))
    addresses = x.buffer.handle, y.buffer.handle
    launch(Foreign(second), LaunchConfig(grid=1, block=2), saxpy, np.float32(1), *addresses, 2)
    third.wait(second)
    assert y.read().tolist() == [101, 102]


def test_a_buffer_outlives_a_launch_on_another_stream(gpu, code):
    home, other = gpu.create_stream(), gpu.create_stream()
    x, y = gpu.allocate(8, home), OnGpu(np.float32([0, 0]), other)
    x.fill(np.float32(5), stream=home)
    saxpy, config = code.get_kernel("saxpy<float>"), LaunchConfig(grid=1, block=2)
    launch(other, config, saxpy, np.float32(1), x, y.buffer, 2)
    x.close()
    home.sync()
    assert y.read().tolist() == [105, 105]
    with pytest.raises(ValueError, match="the Buffer has been closed"):
        launch(other, config, saxpy, np.float32(1), x, y.buffer, 2)
    assert x.is_closed and not y.buffer.is_closed and x.close() is None


def test_devices_streams_and_buffers_describe_themselves(gpu):
    assert Device() == gpu == Device.get_all_devices()[0] == gpu.default_stream.device
    assert gpu.arch == "{}{}".format(*gpu.compute_capability) and gpu.properties.warp_size == 32
    assert gpu.name in repr(gpu) and len(gpu.uuid) == 36 and ":" in gpu.pci_bus_id
    assert gpu.create_stream(options=cuda.StreamOptions(priority=-1)).priority == -1
    with gpu.allocate(6) as buffer:
        assert (buffer.size, buffer.device_id, buffer.is_host_accessible) == (6, 0, False)
        assert StridedMemoryView(buffer, -1).ptr == buffer.handle
        stream = gpu.default_stream
        for call, message in [
            (lambda: buffer.copy_to(gpu.allocate(5), stream=stream), "6 bytes to a buffer of 5"),
            (lambda: buffer.copy_from(buffer, stream=stream), "overlap"),
            (lambda: buffer.fill(np.float32(1), stream=stream), "cannot be filled"),
            (lambda: Device(99), "no CUDA device 99"),
            (lambda: LaunchConfig(grid=(1, 0), block=1), "`grid` is"),
            (lambda: gpu.default_stream.record() - stream.record(), "made with timing"),
        ]:
            with pytest.raises(ValueError, match=message):
                call()
    with pytest.raises(MemoryError):
        gpu.allocate(1 << 50)
    gpu.sync()


def test_each_device_can_be_current(gpu):
    for device in Device.get_all_devices():
        device.set_current()
        assert Device() == device


def test_strided_memory_views():
    x = np.arange(24, dtype=np.float32).reshape(4, 6)[::-1, 1::2]
    x.flags.writeable = False
    view = StridedMemoryView.from_any_interface(x, -1)
    assert (view.ptr, view.shape, view.strides, view.size) == (x.ctypes.data, (4, 3), (-6, 2), 12)
    assert (view.dtype, view.readonly, view.device_id) == (np.float32, True, -1)
    assert view.exporting_obj is x and not view.is_device_accessible

    @args_viewable_as_strided_memory((1,))
    def second(first, array):
        return array.view(-1)

    tensor = torch.zeros(2, 3, dtype=torch.int16).T
    assert (second(0, tensor).strides, second(0, tensor).dtype) == ((1, 3), np.int16)
    lender = Lender(256, (2,), (2, 0))
    view = StridedMemoryView(lender, 7777)
    assert (lender.streams, lender.out, view.is_device_accessible) == ([7777], 1, True)
    del view
    assert lender.out == 0


def test_a_view_makes_its_stream_wait(gpu):
    array, stream = OnGpu(np.float32([1, 2]), gpu.create_stream()), gpu.create_stream()
    view, out = StridedMemoryView(array, stream.handle), OnGpu(np.float32([0, 0]), stream)
    out.buffer.copy_from(cuda.Buffer.from_handle(view.ptr, 8), stream=stream)
    assert out.read().tolist() == [1, 2]


def test_a_compilers_error_holds_its_log(gpu):
    with pytest.raises(heddle.Error, match="undeclared_name"):
        Program("__global__ void k() { undeclared_name; }", "c++").compile("cubin")


def test_nvidias_compilers_need_no_gpu():
    script = """
        import io
        import heddle
        from heddle.cuda import *

        CALLER = '''#include <cuda_fp16.h>
            __device__ float f();
            template <int N> __global__ void k(__half* x) { int unused; *x = f() + N + A + B; }'''
        CALLEE = "__device__ float f() { return 7; }"
        def compile(source, target, names=(), logs=None, **options):
            options = ProgramOptions(arch="sm_80", define_macro=[("A", 1), "B=2"], **options)
            return Program(source, "c++", options).compile(target, names, logs)

        logs, options = io.StringIO(), LinkerOptions(arch="sm_80", ftz=True, max_register_count=32)
        many = dict(relocatable_device_code=True, lineinfo=True, fma=False, ptxas_options="-O2")
        caller = compile(CALLER, "ptx", ["k<3>"], logs, **many)
        assert "unused" in logs.getvalue() and b".extern .func" in caller.code
        callee = Program(compile(CALLEE, "ptx", **many).code, "ptx", {"arch": "sm_80"})
        assert callee.compile("cubin").code.startswith(b"\\x7fELF")
        linked = Linker(caller, compile(CALLEE, "cubin", **many), options=options).link("cubin")
        assert linked.symbol_mapping["k<3>"].encode() in linked.code

        parts = compile(CALLER, "ltoir", ["k<3>"]), compile(CALLEE, "ltoir")
        ptx = Linker(*parts, options={"arch": "sm_80", "optimization_level": 3}).link("ptx").code
        assert b".entry" in ptx and b".extern .func" not in ptx
        try:
            Linker(caller, options=options).link("cubin")
        except heddle.Error as error:
            assert "nvJitLink" in str(error)
        else:
            raise AssertionError("f is missing")
    """
    run_python(script, HEDDLE_NVRTC=None)


def test_a_missing_driver_is_an_error_and_not_a_failed_import():
    script = "import heddle.cuda; print('imported'); heddle.cuda.Device()"
    done = run_python(script, HEDDLE_CUDA_DRIVER="/no/driver", fails=True)
    assert done.stdout == "imported\n" and "heddle.Error" in done.stderr
