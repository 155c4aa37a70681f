"""Matrix products and convolution."""

from dataclasses import dataclass
from operator import index
from typing import Any

from heddle import _native
from heddle.ops._operands import Activation, Operand, broadcast

_Pair = int | tuple[int, int]


def _product_output(
    a: Operand, shape: tuple[int, ...], bias: Any, accumulate: bool, out: Any
) -> Any:
    if accumulate and out is None:
        raise ValueError(f"{a.function}: `accumulate` needs an `out` to add to")
    a.check("bias", bias, shape[-1:])
    return a.output(out, shape)


def matmul(
    a: Any,
    b: Any,
    *,
    bias: Any = None,
    activation: Activation | None = None,
    accumulate: bool = False,
    out: Any = None,
    stream: object = None,
) -> Any:
    """`activation(a @ b + bias)`, which `accumulate` adds to `out`. Batches are broadcast.

    float16 and bfloat16 are summed in float32.

    >>> ops.matmul(np.eye(2), np.array([[1.0], [-2.0]]), activation="relu").tolist()
    [[1.0], [0.0]]
    """
    left, right = Operand("matmul", "a", a), Operand("matmul", "b", b)
    left.needs_axes(2)
    right.needs_axes(2)
    batches = broadcast(left.shape[:-2], right.shape[:-2])
    if batches is None or left.shape[-1] != right.shape[-2]:
        raise right.wrong_shape(f"`a` has {left.shape}")
    y = _product_output(left, (*batches, left.shape[-2], right.shape[-1]), bias, accumulate, out)
    _native.matmul(a, b, bias, activation, accumulate, y, stream)
    return left.result(y, out)


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantised:
    """Weights of this `[n, k]` shape: their codes, packed in int32, and each block's scale."""

    codes: Any
    scales: Any
    bits: int
    block: int
    shape: tuple[int, ...]


def quantise(weights: Any, bits: int, block: int, *, stream: object = None) -> Quantised:
    """Rounds `[n, k]` weights to 8 or 4 bits, with a scale for each `block` of them along `k`.

    >>> weights = ops.quantise(np.full((2, 8), 3.5, "float32"), bits=4, block=8)
    >>> ops.matmul_quantised(np.ones((1, 8), "float32"), weights).tolist()
    [[28.0, 28.0]]
    """
    source = Operand("quantise", "weights", weights, rank=2)
    codes_shape, scales_shape = _native.quantised_shapes((bits, block), source.shape)
    codes, scales = source.empty(codes_shape, "int32"), source.empty(scales_shape)
    _native.quantise(weights, (bits, block), codes, scales, stream)
    codes, scales = source.result(codes), source.result(scales)
    return Quantised(codes=codes, scales=scales, bits=bits, block=block, shape=source.shape)


def matmul_quantised(
    a: Any,
    weights: Quantised,
    *,
    bias: Any = None,
    activation: Activation | None = None,
    accumulate: bool = False,
    out: Any = None,
    stream: object = None,
) -> Any:
    """Like `matmul`, of `a` and the transpose of the weights that `quantise` was given."""
    if not isinstance(weights, Quantised):
        raise TypeError("matmul_quantised: `weights` must be a `Quantised`, as `quantise` gives")
    left, form = Operand("matmul_quantised", "a", a), (weights.bits, weights.block)
    left.needs_axes(2)
    (n, k), codes, scales = weights.shape, weights.codes, weights.scales
    if left.shape[-1] != k:
        raise left.wrong_shape(f"`weights` has {weights.shape}")
    codes_shape, scales_shape = _native.quantised_shapes(form, (n, k))
    left.check("codes", codes, codes_shape)
    left.check("scales", scales, scales_shape)
    y = _product_output(left, left.with_length(-1, n), bias, accumulate, out)
    _native.matmul_quantised(a, codes, scales, form, bias, activation, accumulate, y, stream)
    return left.result(y, out)


def _pair(name: str, given: _Pair) -> tuple[int, ...]:
    pair = tuple(given) if isinstance(given, tuple | list) else (given, given)
    if len(pair) != 2 or min(map(index, pair)) < 0:
        raise ValueError(f"conv2d: `{name}` cannot be {given}")
    return pair


def conv2d(
    x: Any,
    weights: Any,
    *,
    bias: Any = None,
    stride: _Pair = 1,
    padding: _Pair = 0,
    dilation: _Pair = 1,
    groups: int = 1,
    activation: Activation | None = None,
    out: Any = None,
    stream: object = None,
) -> Any:
    """Cross-correlates `[images, channels, height, width]`, with weights shaped as PyTorch's.

    It is fastest if the channels of `x`, `weights` and `out` are contiguous.
    """
    images, filters = Operand("conv2d", "x", x, 4), Operand("conv2d", "weights", weights, 4)
    steps = _pair("stride", stride), _pair("padding", padding), _pair("dilation", dilation)
    window = (*steps, _pair("groups", groups)[0])
    shape = _native.conv2d_shape(images.shape, filters.shape, window)
    images.check("bias", bias, shape[1:2])
    _native.conv2d(x, weights, window, bias, activation, y := images.output(out, shape), stream)
    return images.result(y, out)
