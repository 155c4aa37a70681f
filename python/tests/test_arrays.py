"""What an exported kernel takes, and what it refuses."""

import gc
import inspect
import os
import pickle
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import as_strided
from support import Exchanged, Lender, run_with_kernels
from swish import kernels

import heddle


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def lender(array, kind=Lender, **options):
    return kind(array.ctypes.data, array.shape, **options)


def test_libraries_mix_in_one_call_with_no_copy():
    total = torch.ones(2, 3)
    kernels.add(floats(2, 3), heddle.zeros((2, 3)), total)
    kernels.add(sum=total.numpy(), a=torch.ones(2, 3), b=floats(2, 3))
    assert total.tolist() == (2 * floats(2, 3) + 2).tolist()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_the_arrays_choose_the_type(device, dtype):
    x = torch.linspace(-3, 3, 37, dtype=dtype, device=device)
    y = torch.empty_like(x)
    kernels.forward(2, x, y)
    torch.testing.assert_close(y, x * torch.sigmoid(2 * x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_strided_arrays_are_read_and_written_in_place(device, dtype):
    table = torch.randn(9, 14, dtype=dtype, device=device).T[1::2, 2:]
    rows = torch.tensor([6, 0, 6], device=device)
    whole = torch.zeros(7, 14, dtype=dtype, device=device)
    kernels.look_up(table, rows, whole[1::2, ::2])
    expected = torch.zeros_like(whole)
    expected[1::2, ::2] = table[rows]
    assert torch.equal(whole, expected)


def test_an_input_may_repeat_and_an_option_may_be_given():
    table, out = np.broadcast_to(floats(4), (3, 4)), np.empty((2, 4), np.float32)
    kernels.look_up(table, np.array([2, 1]), out, scale=np.float32([1, -2]))
    assert out.tolist() == [[0, 1, 2, 3], [0, -2, -4, -6]]


def test_empty_arrays_and_those_of_no_axes():
    kernels.add(floats(0, 3), torch.zeros(0, 3), np.empty((0, 3), np.float32))
    total = np.zeros((), np.float32)
    kernels.add(np.array(1, np.float32), torch.tensor(2.0), total)
    assert total == 3


def test_the_function_has_the_kernels_signature_and_documentation():
    assert (
        str(inspect.signature(kernels.look_up)) == "(table, rows, out, scale=None, *, stream=None)"
    )
    assert kernels.add.__doc__ == "Adds `a` and `b` to `sum`."


def read_only(array):
    array.flags.writeable = False
    return array


X = floats(4)
SHARED = floats(7)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((X, [0.0] * 4, floats(4)), TypeError, "`b` is a list, not an array"),
        ((X, None, floats(4)), TypeError, "`b` is a NoneType"),
        ((X, X, np.zeros(4)), TypeError, "`sum` has the type float64, but must have float32"),
        ((X, X.astype(">f4"), floats(4)), TypeError, "`b` has items of the type"),
        ((X, X.astype(object), floats(4)), TypeError, "`b` has items of the type"),
        ((X, floats(5), floats(4)), ValueError, r"`b` has the shape \(5,\), but `a` has \(4,\)"),
        ((X, floats(8)[::2], floats(4)), ValueError, "`b` must be contiguous"),
        ((X[::-1], X, floats(4)), ValueError, "`a` has a negative stride"),
        ((X, X, read_only(floats(4))), ValueError, "`sum` is written, but is read-only"),
        ((X, X, as_strided(floats(4), (4,), (0,))), ValueError, "`sum` .* its axes overlap"),
        ((X, floats(4), X), ValueError, "`sum` is written, and its memory overlaps that of `a`"),
        ((X, SHARED[:4], torch.from_numpy(SHARED)[3:]), ValueError, "overlaps that of `b`"),
        ((X, np.zeros(17, np.uint8)[1:].view("f4"), floats(4)), ValueError, "`b` does not start"),
        (
            (X, Lender(256, (4,), (2, 1)), floats(4)),
            ValueError,
            "`b` is on cuda:1, but `a` is on cpu",
        ),
        ((X, Lender(256, (4,), (10, 0)), floats(4)), ValueError, "`b` is on DLPack's device 10"),
        ((X, Lender(0, (4,)), floats(4)), ValueError, "`b` has items, but no memory"),
        ((X, Lender(256, (-4,)), floats(4)), ValueError, "`b` has a malformed shape"),
        ((X, Lender(256, (2**40, 2**40)), floats(4)), ValueError, "`b` runs past"),
        ((X, lender(X, version=2), floats(4)), BufferError, "`b` .* DLPack 2.0"),
        ((X, X, lender(SHARED[:4], flags=2)), ValueError, "`sum` is written, but is read-only"),
        ((X, torch.ones(4, requires_grad=True), floats(4)), ValueError, "`b` requires a gradient"),
        ((X, torch.ones(4).cfloat().conj().imag, floats(4)), ValueError, "`b` is negated"),
        ((X, torch.ones(4).to_sparse(), floats(4)), BufferError, "`b` was not handed over"),
        ((X, torch.ones(4, device="meta"), floats(4)), BufferError, "`b` was not handed over"),
    ],
)
def test_a_wrong_array_is_named(arguments, error, message):
    with pytest.raises(error, match=f"add: .*{message}"):
        kernels.add(*arguments)
    assert all(it.out == 0 for it in arguments if isinstance(it, Lender))
    assert X.tolist() == [0, 1, 2, 3]


def test_other_wrong_arguments_are_named():
    with pytest.raises(TypeError, match="`x` has the type int64, .* float32, float64 or bfloat16"):
        kernels.forward(1, np.arange(4), floats(4))
    with pytest.raises(TypeError, match="forward: `beta` is no f32"):
        kernels.forward("one", X, floats(4))
    with pytest.raises(
        ValueError, match=r"`table` has the shape \(4,\), but must have a rank of 2"
    ):
        kernels.look_up(X, np.array([0]), floats(1, 4))
    with pytest.raises(ValueError, match=r"`out` has the shape \[2, 4\], but must have \[1, 4\]"):
        kernels.look_up(floats(3, 4), np.array([0]), floats(2, 4))
    with pytest.raises(ValueError, match="`stream` is given, but the arrays are on the CPU"):
        kernels.add(X, X, floats(4), stream=0)


def test_what_is_allowed_beside_the_refusals():
    halves = floats(8)
    kernels.add(read_only(floats(4)), halves[:4], halves[4:])
    with torch.no_grad():
        kernels.add(*[torch.nn.Parameter(torch.ones(4))] * 2, halves[:4])
    assert halves.tolist() == [2, 3, 4, 5, 4, 7, 10, 13]


@pytest.mark.parametrize("options", [{}, {"version": 0}, {"offset": 64}, {"kind": Exchanged}])
def test_each_form_of_dlpack_is_deleted_once(options):
    total = floats(4)
    lenders = [lender(it, **options) for it in (X, X, total)]
    kernels.add(*lenders)
    assert total.tolist() == [0, 3, 6, 9]
    assert [(it.out, set(it.streams) - {None}) for it in lenders] == [(0, set())] * 3


def test_no_reference_is_left_behind():
    x, total = floats(4), torch.zeros(4)
    before = sys.getrefcount(x), sys.getrefcount(total)
    kernels.add(x, x, total)
    with pytest.raises(ValueError):
        kernels.add(x, total, total)
    gc.collect()
    assert (sys.getrefcount(x), sys.getrefcount(total)) == before


def test_an_array_of_jaxs_is_never_written():
    immutable = type("ArrayImpl", (Lender,), {"__module__": "jaxlib._jax"})
    with pytest.raises(ValueError, match="`sum` is written, but is read-only"):
        kernels.add(X, X, lender(SHARED[:4], immutable, version=0))


def test_a_fault_has_the_rust_line_and_leaves_nothing_behind():
    table, out = floats(3, 4), floats(1, 4)
    with pytest.raises(heddle.Fault, match=r"table\[\[rows\[row\] as usize, col\]\]") as caught:
        kernels.look_up(table, np.array([3]), out)
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.kernel, os.path.basename(fault.file)) == ("copy_rows", "lib.rs")
    assert f"lib.rs:{fault.line}" in str(fault)
    kernels.look_up(table, np.array([2]), out)
    assert out.tolist() == [[8, 9, 10, 11]]


def test_threads_with_small_stacks_hear_only_of_their_own_faults():
    def work(row):
        out = floats(1, 4)
        for _ in range(200):
            try:
                kernels.look_up(floats(3, 4), np.array([row]), out)
            except heddle.Fault:
                assert row >= 3
            else:
                assert out[0, 0] == 4 * row
        return row

    usual = threading.stack_size(128 << 10)
    try:
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(work, range(6))) == list(range(6))
    finally:
        threading.stack_size(usual)


def test_other_threads_run_while_a_kernel_does():
    x, total, calling, seen = floats(1 << 20), floats(1 << 20), threading.Event(), []
    kernels.add(x, x, total)
    other = threading.Thread(target=lambda: seen.append(calling.wait()))
    usual = sys.getswitchinterval()
    # Python then never takes the GIL from this thread.
    sys.setswitchinterval(1000)
    try:
        other.start()
        calling.set()
        assert any(kernels.add(x, x, total) or seen for _ in range(5000))
    finally:
        sys.setswitchinterval(usual)
        other.join()


def test_other_threads_run_while_a_kernel_compiles(tmp_path):
    # The compiler goes on only when another thread has opened this pipe.
    os.mkfifo(pipe := tmp_path / "pipe")
    (tmp_path / "cc").write_text('#!/bin/sh\ncat "$PIPE"\nexec cc "$@"\n')
    (tmp_path / "cc").chmod(0o755)
    script = """
        import os, threading
        def serve():
            while True:
                open(os.environ["PIPE"], "w").close()
                served.append(True)
        served = []
        threading.Thread(target=serve, daemon=True).start()
        kernels.add(*np.ones((3, 4), np.float32))
        assert served
    """
    run_with_kernels(script, CC=str(tmp_path / "cc"), PIPE=str(pipe), HEDDLE_CACHE="off")


def test_a_forked_child_can_call():
    run_with_kernels("""
        import os
        a, b, total = np.ones((3, 100_000), np.float32)
        kernels.add(a, b, total)
        if (child := os.fork()) == 0:
            kernels.add(a, b, total)
            os._exit(int((total != 5).any()))
        assert os.waitpid(child, 0)[1] == 0
    """)


def test_the_checker_can_take_the_cpus_place():
    script = """
        a, b, total = np.ones((3, 4), np.float32)
        kernels.add(a, b, total)
        assert total.tolist() == [3] * 4
    """
    run_with_kernels(script, HEDDLE_DEVICE="check", CC="/no/compiler")
    assert "chek" in run_with_kernels(script, HEDDLE_DEVICE="chek", fails=True).stderr
    done = run_with_kernels(script, HEDDLE_DEVICE=None, CC="/no/compiler", fails=True)
    assert "heddle.Error" in done.stderr


@pytest.mark.parametrize("from_dlpack", [np.from_dlpack, torch.from_dlpack])
def test_heddles_array_is_shared_and_outlived(from_dlpack):
    array = heddle.zeros((2, 3), np.float32)
    assert (array.shape, array.dtype, array.device) == ((2, 3), "float32", "cpu")
    theirs, gone = from_dlpack(array), weakref.ref(array)
    kernels.add(floats(2, 3), floats(2, 3), array)
    del array
    assert gone() is None
    assert theirs.tolist() == (2 * floats(2, 3)).tolist()


def test_heddles_array_in_other_forms():
    assert torch.from_dlpack(heddle.zeros(3, torch.bfloat16)).dtype == torch.bfloat16
    assert torch.from_dlpack(heddle.zeros((2, 1), "int64").__dlpack__()).tolist() == [[0], [0]]
    assert np.from_dlpack(heddle.zeros((0, 2))).shape == (0, 2)
    array = heddle.zeros(3)
    before = sys.getrefcount(array._memory)
    array.__dlpack__(), array.__dlpack__(max_version=(1, 0)), np.from_dlpack(array)
    after = sys.getrefcount(array._memory)
    assert after == before
    for error, make in [
        (BufferError, lambda: array.__dlpack__(copy=True)),
        (BufferError, lambda: array.__dlpack__(dl_device=(2, 0))),
        (ValueError, lambda: heddle.zeros(-1)),
        (ValueError, lambda: heddle.zeros(1, device="tpu")),
        (TypeError, lambda: heddle.zeros(1, "float128")),
        (TypeError, lambda: pickle.dumps(array)),
    ]:
        with pytest.raises(error):
            make()


def test_a_masked_array_is_refused():
    with pytest.raises(ValueError, match="has a mask"):
        heddle.ops.reduce(np.ma.array([1.0, 2.0], mask=[False, True]), "sum")
