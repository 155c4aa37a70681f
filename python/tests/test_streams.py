"""Calls on GPU arrays: their order, their memory and their faults.

The stand-in runs work as late as it may, so there a missing wait always gives a wrong result.
"""

import ctypes
import time

import numpy as np
import pytest
import torch
from conftest import TORCH_DEVICES
from support import Exchanged, Lender, OnGpu, read_gpu, run_with_kernels
from swish import kernels

import heddle
from heddle import cuda, ops

ONES = np.ones(5, np.float32)


def ones(*streams):
    return [OnGpu(ONES, stream) for stream in streams]


def test_each_arrays_stream_is_waited_for_and_then_waits(gpu):
    a, b, total = ones(*(gpu.create_stream() for _ in range(3)))
    kernels.add(a, b, total)
    b.buffer.fill(0, stream=b.stream)
    b.stream.sync()
    assert total.read().tolist() == [3] * 5


class Old:
    def __init__(self, handle):
        self.cuda_stream = handle


@pytest.mark.parametrize("form", [lambda it: it, lambda it: it.handle, lambda it: Old(it.handle)])
def test_a_given_stream_gets_the_work(gpu, form):
    own, given = gpu.create_stream(), gpu.create_stream()
    a, b, total = ones(own, own, given)
    lender = total.lender()
    kernels.add(a, b, lender, stream=form(given))
    assert (lender.streams, total.read().tolist()) == ([given.handle], [3] * 5)


@pytest.mark.parametrize("number", [None, 0, 1, 2])
def test_default_streams_are_the_legacy_one(gpu, number):
    arrays = ones(*[gpu.default_stream] * 3)
    lenders = [it.lender() for it in arrays]
    kernels.add(*lenders, stream=number)
    assert (lenders[0].streams, arrays[2].read().tolist()) == ([1], [3] * 5)


def test_a_librarys_current_stream_gets_the_work_and_nothing_is_held(gpu, monkeypatch):
    stream = gpu.create_stream()
    monkeypatch.setattr(Exchanged, "current_stream", stream.handle)
    arrays = ones(stream, stream, stream)
    lenders = [it.lender(Exchanged) for it in arrays]
    kernels.add(*lenders)
    assert [it.out for it in lenders] == [0] * 3
    kernels.add(*lenders, stream=gpu.create_stream())
    assert arrays[2].read().tolist() == [5] * 5


def test_no_other_work_is_waited_for(gpu, stand_in):
    stream, other = gpu.create_stream(), gpu.create_stream()
    arrays, bystander = ones(stream, stream, stream), ones(other)
    pending = other.record()
    kernels.add(*arrays)
    after = stream.record()
    heddle.sync()
    assert arrays[2].read().tolist() == [3] * 5
    assert after.is_done and not pending.is_done and bystander


def test_memory_lives_until_the_work_ends_and_then_goes_unasked(gpu, driver):
    class Freeing(Lender):
        def deleted(self):
            gpu.set_current()
            freed.append(driver.cuMemFree_v2(address))

    stream, address, freed = gpu.create_stream(), ctypes.c_uint64(), []
    a, total = ones(stream, stream)
    assert driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(20)) == 0
    cuda.Buffer.from_handle(address.value, 20).fill(np.float32(7), stream=stream)
    kernels.add(a, Freeing(address.value, (5,), (2, 0)), total)
    deadline = time.monotonic() + 60
    while not freed and time.monotonic() < deadline:
        time.sleep(0.001)
    assert (freed, total.read().tolist()) == ([0], [9] * 5)


def test_streams_may_come_and_go(gpu):
    home = gpu.create_stream()
    a, b, total = ones(home, home, home)
    for _ in range(40):
        passing = gpu.create_stream()
        kernels.add(a, b, total, stream=passing)
        passing.close()
    heddle.sync()
    assert total.read().tolist() == [81] * 5


def test_more_calls_than_a_queue_holds(gpu):
    arrays = ones(*[gpu.default_stream] * 3)
    for _ in range(1500):
        kernels.add(*arrays)
    assert arrays[2].read().tolist() == [3001] * 5


def look_up(gpu, row):
    stream = gpu.default_stream
    table = OnGpu(np.arange(6, dtype=np.float32), stream, shape=(3, 2), strides=(4, 12))
    out = OnGpu(np.zeros((1, 2), np.float32), stream)
    kernels.look_up(table, OnGpu(np.array([row]), stream), out)
    return out


def test_a_fault_is_raised_once_by_sync(gpu):
    look_up(gpu, 3)
    with pytest.raises(heddle.Fault, match=r"lib\.rs:\d+") as caught:
        heddle.sync()
    assert caught.value.kernel == "copy_rows"
    assert look_up(gpu, 2).read().tolist() == [[2, 5]]


def test_a_fault_is_raised_by_the_next_call_after_it(gpu):
    time.sleep(0.01)
    look_up(gpu, 3).read()
    time.sleep(0.01)
    with pytest.raises(heddle.Fault, match="earlier call"):
        look_up(gpu, 0)


def test_a_fault_is_raised_at_once_on_request_and_never_lost(gpu):
    script = """
        table, out = heddle.zeros((0, 2), device="cuda"), heddle.zeros((1, 2), device="cuda")
        kernels.look_up(table, heddle.zeros(1, "int64", "cuda"), out)
    """
    assert "heddle.Fault" in run_with_kernels(script, HEDDLE_SYNC="1", fails=True).stderr
    assert "copy_rows" in run_with_kernels(script).stderr


def test_the_interface_is_checked(gpu):
    stream = gpu.default_stream
    a, b = ones(stream, stream)
    address = OnGpu(ONES, stream)
    for changes, error, message in [
        ({"data": (address.buffer.handle, True)}, ValueError, "is written, but is read-only"),
        ({"data": (a.buffer.handle, False)}, ValueError, "overlaps that of `a`"),
        ({"data": (ONES.ctypes.data, False)}, ValueError, "is on no GPU"),
        ({"mask": a}, ValueError, "has a mask"),
        ({"stream": 0}, ValueError, "names stream 0"),
        ({"strides": (6,)}, ValueError, "has strides that do not fit"),
        ({"shape": None}, ValueError, "malformed"),
        ({"typestr": "<V2"}, TypeError, "has items of the type"),
    ]:
        with pytest.raises(error, match=f"`sum` .*{message}"):
            kernels.add(a, b, OnGpu(ONES, stream, **changes))
    with pytest.raises(ValueError, match="`sum` is on cpu, but `a` is on cuda:0"):
        kernels.add(a, b, ONES.copy())
    with pytest.raises(TypeError, match="`stream` is a str, not a stream"):
        kernels.add(a, b, address, stream="fast")


def test_bfloat16_by_the_interface(gpu):
    stream, x = gpu.create_stream(), torch.tensor([[1.5, -2.0]], dtype=torch.bfloat16)
    table, out = (OnGpu(it.view(torch.int16).numpy(), stream, typestr="<V2") for it in (x, 0 * x))
    table.dtype = out.dtype = "bfloat16"
    kernels.look_up(table, OnGpu(np.array([0]), stream), out)
    assert torch.equal(torch.from_numpy(out.read()).view(torch.bfloat16), x)


def test_a_second_gpu(gpu):
    if len(cuda.Device.get_all_devices()) < 2:
        pytest.skip("Python's test of two devices: there is one GPU")
    first = ones(gpu.default_stream)
    arrays = ones(*[cuda.Device(1).create_stream()] * 3)
    kernels.add(*arrays)
    assert arrays[2].read().tolist() == [3] * 5
    with pytest.raises(ValueError, match="`b` is on cuda:1, but `a` is on cuda:0"):
        kernels.add(*first, *arrays[1:])


def test_a_capturing_stream_is_refused_and_its_capture_unharmed(gpu, driver):
    stream, graph = gpu.create_stream(), ctypes.c_void_p()
    arrays, handle = ones(stream, stream, stream), ctypes.c_void_p(stream.handle)
    assert driver.cuStreamBeginCapture_v2(handle, 2) == 0
    try:
        with pytest.raises(heddle.Error, match="being captured"):
            kernels.add(*arrays)
    finally:
        assert driver.cuStreamEndCapture(handle, ctypes.byref(graph)) == 0
    assert driver.cuGraphDestroy(graph) == 0


def test_a_result_is_handed_over_in_order(gpu):
    values = np.arange(40_000, dtype=np.int32).reshape(2, -1)
    # So long a line takes two kernels, and scratch memory between them.
    sums = ops.reduce(OnGpu(values, gpu.create_stream()), "sum")
    assert (type(sums), sums.device, sums.__dlpack_device__()) == (heddle.Array, "cuda:0", (2, 0))
    assert read_gpu(sums, gpu.create_stream()).tolist() == values.sum(1).tolist()


@pytest.mark.skipif("cuda" not in TORCH_DEVICES, reason="PyTorch's CUDA tensors: there is no GPU")
def test_pytorchs_own_streams():
    x, side = torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
    kernels.add(x, x, torch.zeros_like(x))
    torch.cuda.synchronize()
    for stream in [None, torch.cuda.Stream()]:
        with torch.cuda.stream(side):
            total = torch.zeros_like(x)
            torch.cuda._sleep(500_000_000)
            kernels.add(x, x + 1, total, stream=stream)
            # The first call on a stream allocates, which may wait.
            torch.cuda._sleep(500_000_000)
            kernels.add(x, x + 1, total, stream=stream)
            assert not side.query()
            assert (total == 6).all()
    ours = heddle.zeros(x.shape, device="cuda")
    kernels.add(x, x, ours)
    with torch.cuda.stream(side):
        assert (torch.from_dlpack(ours) == 2).all()


@pytest.mark.skipif("cuda" not in TORCH_DEVICES, reason="CuPy's arrays: there is no GPU")
def test_cupys_own_streams():
    cupy = pytest.importorskip("cupy", reason="CuPy's arrays: it is not installed")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.ones((300, 400), "float32")
        total = cupy.zeros_like(x)
        kernels.add(x, x + 1, total)
        kernels.add(x, x + 1, total, stream=(other := cupy.cuda.Stream(non_blocking=True)))
        sums = ops.reduce(total.T, "sum")
        assert type(sums) is cupy.ndarray and (sums == 1800).all()
    other.synchronize()


@pytest.mark.skipif("cuda" not in TORCH_DEVICES, reason="JAX's CUDA arrays: there is no GPU")
def test_jaxs_arrays(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax", reason="JAX's arrays: it is not installed")
    x = jax.numpy.arange(12, dtype="bfloat16").reshape(3, 4)
    turned = ops.transpose(x + 1)
    assert isinstance(turned, jax.Array) and turned.device == x.device
    assert (turned == x.T + 1).all()
    with pytest.raises(ValueError, match="`out` is written, but is read-only"):
        ops.fill(x, 0)
