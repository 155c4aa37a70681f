"""The other layers of neural networks."""

from typing import Any

from heddle import _native
from heddle.ops._operands import Activation, Operand, empty_like, result


def activate(x: Any, activation: Activation, *, out: Any = None, stream: object = None) -> Any:
    """Applies an activation to each item."""
    y = empty_like("activate", x) if out is None else out
    _native.activate(x, activation, y, stream)
    return result(x, y) if out is None else out


def softmax(x: Any, axis: int = -1, *, out: Any = None, stream: object = None) -> Any:
    """`exp(x) / sum(exp(x))` along an axis, with no overflow."""
    y = empty_like("softmax", x) if out is None else out
    _native.softmax(x, axis, y, stream)
    return result(x, y) if out is None else out


def _norm(
    source: Operand, weight: Any, bias: Any, axis: int, epsilon: float, out: Any, stream: object
) -> Any:
    axis, is_rms = source.axis(axis), source.function == "rms_norm"
    source.check("weight", weight, (source.shape[axis],))
    source.check("bias", bias, (source.shape[axis],))
    y = source.output(out, source.shape)
    _native.norm(is_rms, source.array, weight, bias, axis, epsilon, y, stream)
    return source.result(y, out)


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    out: Any = None,
    stream: object = None,
) -> Any:
    """`(x - mean) / sqrt(variance + epsilon) * weight + bias` along an axis."""
    return _norm(Operand("layer_norm", "x", x), weight, bias, axis, epsilon, out, stream)


def rms_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    out: Any = None,
    stream: object = None,
) -> Any:
    """`x / sqrt(mean(x * x) + epsilon) * weight + bias` along an axis."""
    return _norm(Operand("rms_norm", "x", x), weight, bias, axis, epsilon, out, stream)


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    lengths: Any = None,
    out: Any = None,
    stream: object = None,
) -> Any:
    """`softmax(scale * q @ k.T) @ v` on `[batch, heads, length, width]`, with no score stored.

    Keys and values may have fewer heads than the queries. With `causal`, the queries are the *last*
    positions of the keys, and see none after their own. `lengths`, in int32, is how many keys each
    batch has, where `k` and `v` are caches with room for more.
    """
    queries, keys = Operand("attention", "q", q, rank=4), Operand("attention", "k", k, rank=4)
    values = Operand("attention", "v", v, rank=4)
    (batches, heads, _, width), own_heads = queries.shape, keys.shape[1]
    if (keys.shape[0], keys.shape[3]) != (batches, width) or own_heads and heads % own_heads:
        raise keys.wrong_shape(f"`q` has {queries.shape}")
    if values.shape[:3] != keys.shape[:3]:
        raise values.wrong_shape(f"`k` has {keys.shape}")
    queries.check("lengths", lengths, (batches,))
    y = queries.output(out, queries.with_length(-1, values.shape[-1]))
    _native.attention(q, k, v, causal, scale, lengths, y, stream)
    return queries.result(y, out)
