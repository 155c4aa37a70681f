"""heddle.ops against PyTorch. The kernels have their own tests, so these are of the way to them."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import run_python
from torch.testing import assert_close

import heddle
from heddle import ops


@pytest.fixture
def randn(device):
    return lambda *shape, **options: torch.randn(*shape, device=device, **options)


def near(found, expected):
    """`expected` is in float64."""
    tolerance = 3e-2 if found.dtype == torch.bfloat16 else 1e-4
    assert_close(found.double(), expected, rtol=tolerance, atol=tolerance)


def test_a_result_is_of_the_inputs_library_or_is_out():
    x = np.float32([[1, 2], [3, 4]])
    assert type(ops.copy(x.T)) is np.ndarray and ops.copy(x.T).flags.c_contiguous
    assert type(ops.copy(torch.from_numpy(x))) is torch.Tensor
    own = ops.copy(x, out=heddle.zeros((2, 2)))
    assert type(ops.copy(own)) is heddle.Array
    assert np.from_dlpack(ops.transpose(own)).tolist() == [[1, 3], [2, 4]]


def test_copies_and_fills(randn):
    x = randn(2, 3, 4, 5).permute(2, 0, 3, 1)
    assert torch.equal(ops.copy(x), x)
    assert torch.equal(ops.cast(x, torch.bfloat16), x.bfloat16())
    assert torch.equal(ops.cast(9 * x, "int64"), (9 * x).long())
    assert torch.equal(
        ops.copy(x[0, 0, :, :1], out=torch.empty_like(x)), x[:1, :1, :, :1].expand_as(x)
    )
    assert ops.fill(randn(2, dtype=torch.bfloat16), 1.5).tolist() == [1.5, 1.5]
    assert ops.fill(randn(2).short(), -3).tolist() == [-3, -3]
    assert ops.fill(randn(2) > 9, True).tolist() == [True, True]


def test_indexing(randn, device):
    x, rows = randn(5, 3), torch.tensor([[4], [0], [4]], device=device)
    assert torch.equal(ops.gather(x, rows), x[rows[:, 0]])
    assert torch.equal(ops.gather(x, rows[:, 0] // 2, -1), x[:, [2, 0, 2]])
    near(
        ops.scatter_add(x.clone(), rows, x[:3]), x.double().index_add(0, rows[:, 0], x[:3].double())
    )
    with pytest.raises(heddle.Fault, match="index.rs"):
        ops.gather(x, -rows)
        heddle.sync()


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("sum", "sum"), ("product", "prod"), ("mean", "mean"), ("min", "amin"), ("max", "amax")]
    + [("argmin", "argmin"), ("argmax", "argmax")],
)
def test_reduce(randn, name, theirs):
    x, expected = randn(3, 5, 4), getattr(torch, theirs)
    assert_close(ops.reduce(x, name, 1), expected(x, 1))
    assert_close(ops.reduce(x, name, -2, keepdims=True), expected(x, 1, keepdim=True))


def test_reduce_to_no_axes(device):
    total = ops.reduce(torch.arange(10, device=device), "sum")
    assert (total.shape, total.item()) == ((), 45)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("sum", [2, 3, 6]), ("product", [2, 2, 6]), ("min", [2, 1, 1]), ("max", [2, 2, 3])],
)
def test_scan(device, name, expected):
    x = torch.tensor([[2, 1, 3]], device=device)
    assert ops.scan(x, name).tolist() == [expected]
    if name == "sum":
        assert ops.scan(x, name, 1, exclusive=True).tolist() == [[0, 2, 3]]


def test_selection(randn):
    x = randn(50)
    kept, count = ops.compact(x, x > 0)
    assert torch.equal(kept, F.pad(x[x > 0], (0, 50 - count.item())))
    assert_close(ops.top_k(x.view(5, 10), 3), tuple(x.view(5, 10).topk(3)))
    assert_close(ops.top_k(x.view(5, 10), 3, descending=False)[1], x.view(5, 10).argsort()[:, :3])
    assert torch.equal(ops.histogram(x, 4, (-1, 1)), torch.histc(x, 4, -1, 1).long())
    assert torch.equal(
        ops.histogram((x > 0).long(), 3), torch.bincount((x > 0).long(), minlength=3)
    )


def test_sort(randn, device):
    x = randn(50).round()
    keys, order = x.clone(), torch.arange(50, device=device)
    ops.sort(keys, order, descending=True)
    assert_close((keys, order), tuple(x.sort(descending=True, stable=True)))
    ops.sort(keys)
    assert torch.equal(keys, x.sort().values)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_matmul(randn, dtype):
    a, b, bias = (
        randn(2, 1, 9, 20, dtype=dtype),
        randn(3, 7, 20, dtype=dtype).mT,
        randn(7, dtype=dtype),
    )
    expected = F.gelu(a.double() @ b.double() + bias)
    near(ops.matmul(a, b, bias=bias, activation="gelu"), expected)


def test_matmul_accumulates_and_takes_quantised_weights(randn):
    a, weights, c = randn(2, 32), randn(6, 32), randn(2, 6)
    near(ops.matmul(a, weights.T, accumulate=True, out=c.clone()), (c + a @ weights.T).double())
    small = ops.quantise(weights, 8, 16)
    rounded = small.codes.view(torch.int8).double() * small.scales.repeat_interleave(16, 1)
    assert_close(rounded.float(), weights, rtol=0, atol=0.02)
    near(ops.matmul_quantised(a, small, bias=c[0]), a.double() @ rounded.T + c[0])
    with pytest.raises(ValueError, match=r"`weights` has \(6, 32\)"):
        ops.matmul_quantised(a[:, :31], small)


def test_indices_must_reach_their_axis(randn):
    x = randn(3, 3)
    with pytest.raises(ValueError, match="`indices`"):
        ops.scatter_add(randn(5, 3), torch.arange(3, device=x.device), x)


def test_conv2d(randn):
    x, weights, bias = randn(2, 4, 9, 8), randn(6, 2, 3, 2), randn(6)
    window = {"stride": (2, 1), "padding": 1, "dilation": (1, 2), "groups": 2}
    expected = F.conv2d(x.double(), weights.double(), bias.double(), **window).relu()
    near(ops.conv2d(x, weights, bias=bias, activation="relu", **window), expected)


def test_rows(randn):
    x, weight, bias = randn(3, 33), randn(33), randn(33)
    wide = x.double()
    near(ops.softmax(x, 0), wide.softmax(0))
    near(ops.softmax(x.bfloat16()), x.bfloat16().double().softmax(-1))
    near(ops.layer_norm(x, weight, bias), F.layer_norm(wide, [33], weight.double(), bias.double()))
    near(ops.rms_norm(x, weight, epsilon=0.5), F.rms_norm(wide, [33], weight.double(), 0.5))
    near(ops.activate(x, "silu"), F.silu(wide))
    near(ops.activate(x, "gelu_tanh"), F.gelu(wide, approximate="tanh"))


def test_attention_with_a_cache(randn, device):
    q, new, caches = randn(1, 4, 3, 8), randn(2, 1, 2, 3, 8), randn(2, 1, 2, 6, 8)
    lengths = torch.tensor([3], dtype=torch.int32, device=device)
    k, v = (ops.append_to_cache(cache, it, lengths) for cache, it in zip(caches, new, strict=True))
    heads = new.double().repeat_interleave(2, 2)
    expected = F.scaled_dot_product_attention(q.double(), *heads, is_causal=True, scale=0.5)
    near(ops.attention(q, k, v, causal=True, scale=0.5, lengths=lengths), expected)


def test_random_numbers(randn):
    # The first known answer that Philox's authors give.
    words = ops.random_bits(randn(4).int(), seed=0).long() % 2**32
    assert words.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    even, normal = ops.uniform(randn(9999), 2, 4, seed=1), ops.normal(randn(9999), 5, 2, seed=1)
    assert 2 <= even.min() < 2.01 and 3.99 < even.max() < 4
    assert math.dist([normal.mean(), normal.std()], [5, 2]) < 0.1
    assert abs(ops.bernoulli(randn(9999) > 0, 0.25, seed=1).float().mean() - 0.25) < 0.02
    assert torch.equal(even, ops.uniform(randn(9999), 2, 4, seed=1))
    assert not torch.equal(even, ops.uniform(randn(9999), 2, 4, seed=1, sequence=1))


def ones(*shape):
    return np.ones(shape, np.float32)


X, HEADS = ones(2, 3), ones(1, 2, 3, 4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: ops.softmax(X, 2),
            ValueError,
            r"softmax: `x` has the shape \(2, 3\), but `axis` is 2",
        ),
        (lambda: ops.softmax(X, out=ones(3, 2)), ValueError, r"`out` .* but `x` has \(2, 3\)"),
        (lambda: ops.transpose(X, out=ones(2, 3)), ValueError, r"`out` .* must have \(3, 2\)"),
        (lambda: ops.copy(torch.tensor([1j]).conj()), ValueError, "`x` is conjugated lazily"),
        (lambda: ops.softmax(X, out=X), ValueError, "`out` .* overlaps that of `x`"),
        (lambda: ops.softmax(X, out=np.ones((2, 3))), TypeError, "`out` has the type float64"),
        (lambda: ops.softmax(np.arange(3)), TypeError, "`x` has the type int64"),
        (lambda: ops.softmax(ones(*[1] * 9)), ValueError, "`x` has over 8 axes"),
        (lambda: ops.matmul(X, X), ValueError, r"`b` has the shape \(2, 3\), but `a` has \(2, 3\)"),
        (lambda: ops.matmul(X, X.T.astype("f8")), TypeError, "`b` has the type float64"),
        (lambda: ops.matmul(X, X.T, bias=ones(3)), ValueError, "`bias` has the shape"),
        (lambda: ops.matmul(X, X.T, accumulate=True), ValueError, "`accumulate` needs an `out`"),
        (lambda: ops.matmul(X, X.T, activation="elu"), ValueError, '`activation` is "elu"'),
        (lambda: ops.reduce(X, "median"), ValueError, '`operator` is "median"'),
        (lambda: ops.scan(X, "mean"), ValueError, '`operator` is "mean"'),
        (lambda: ops.copy(X, out=ones(3)), ValueError, r"`x` .* must broadcast to \(3,\)"),
        (lambda: ops.cast(X, "bool"), TypeError, "`dtype` has the type bool"),
        (lambda: ops.fill(np.zeros(1, "i1"), 300), OverflowError, "`value` is no i8"),
        (lambda: ops.gather(X, X), TypeError, "`indices` has the type float32"),
        (lambda: ops.gather(X, np.arange(2)), ValueError, "`indices` .* rank of at least 2"),
        (lambda: ops.top_k(X, 4), ValueError, "`k` is 4"),
        (lambda: ops.sort(X), ValueError, "`keys` .* rank of 1"),
        (lambda: ops.sort(ones(3), ones(4)), ValueError, "`values` has the shape"),
        (lambda: ops.histogram(X, 3), ValueError, "floats need a `range`"),
        (lambda: ops.layer_norm(X, ones(2)), ValueError, "`weight` has the shape"),
        (lambda: ops.attention(HEADS, HEADS, HEADS[:, :1]), ValueError, "`v` has the shape"),
        (lambda: ops.attention(*[HEADS] * 3, lengths=ones(1)), TypeError, "`lengths` has the type"),
        (lambda: ops.conv2d(HEADS, HEADS, stride=-1), ValueError, "`stride` cannot be -1"),
        (lambda: ops.uniform(ones(1), seed=-1), OverflowError, "`seed` is no u64"),
    ],
)
def test_a_wrong_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_search_on_first_use_leaves_the_callers_arrays_alone(tmp_path):
    script = """
        import numpy as np
        from heddle import ops
        x = np.ones((4, 300), np.float32)
        total = ops.scatter_add(x.copy(), np.arange(4).reshape(4, 1), x)
        assert (total == 2).all() and (x == 1).all()
    """
    database = tmp_path / "db"
    run_python(script, HEDDLE_TUNE="first-use", HEDDLE_TUNE_DB=str(database))
    assert database.exists()
