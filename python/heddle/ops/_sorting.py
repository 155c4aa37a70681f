"""Sorting and selecting."""

from operator import index
from typing import Any

from heddle import _native
from heddle.ops._moves import fill
from heddle.ops._operands import Operand


def sort(keys: Any, values: Any = None, *, descending: bool = False, stream: object = None) -> None:
    """Sorts one axis of floats, int32, int64 or uint32 in place, and stably. NaN is the greatest.

    Each of `values`, which have 4 or 8 bytes, moves with its key.
    """
    _native.sort(keys, values, descending, stream)


def top_k(
    x: Any, k: int, axis: int = -1, *, descending: bool = True, stream: object = None
) -> tuple[Any, Any]:
    """The first `k` floats, int32 or int64 of a stable sort along an axis, and their indices."""
    source = Operand("top_k", "x", x)
    axis = source.axis(axis)
    if not 0 <= index(k) <= source.shape[axis]:
        raise source.wrong_shape(f"`k` is {k}")
    shape = source.with_length(axis, k)
    values, indices = source.empty(shape), source.empty(shape, "int64")
    _native.top_k(x, axis, descending, values, indices, stream)
    return source.result(values), source.result(indices)


def compact(x: Any, mask: Any, *, out: Any = None, stream: object = None) -> tuple[Any, Any]:
    """Moves to the front, in order, the items of one axis of any type whose `mask` is true.

    It returns them and their number, as an int64 array of one item, so that nothing waits. The rest
    of the result is what `out` held, or zeros. Complex numbers and floats of 8 bits need an `out`.
    """
    source = Operand("compact", "x", x, rank=1)
    y, count = out, source.empty((1,), "int64")
    if out is None:
        y = fill(source.empty(source.shape), 0, stream=stream)
    _native.compact(x, mask, y, count, stream)
    return source.result(y, out), source.result(count)
