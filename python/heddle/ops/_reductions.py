"""Reductions, scans and histograms."""

from operator import index
from typing import Any, Literal

from heddle import _native
from heddle.ops._operands import Operand, empty_like, result


def reduce(
    x: Any,
    operator: Literal["sum", "mean", "product", "min", "max", "argmin", "argmax"],
    axis: int = -1,
    *,
    keepdims: bool = False,
    out: Any = None,
    stream: object = None,
) -> Any:
    """Reduces floats, or but for the mean int32 or int64, along an axis.

    The result has the type of `x`, in which integers wrap, or is int64 for an index.
    """
    source = Operand("reduce", "x", x)
    axis = source.axis(axis)
    shape = source.with_length(axis, 1)
    if not keepdims:
        shape = shape[:axis] + shape[axis:][1:]
    y = source.output(out, shape, "int64" if operator in ("argmin", "argmax") else None)
    _native.reduce(x, operator, axis, keepdims, y, stream)
    return source.result(y, out)


def scan(
    x: Any,
    operator: Literal["sum", "product", "min", "max"],
    axis: int = -1,
    *,
    exclusive: bool = False,
    out: Any = None,
    stream: object = None,
) -> Any:
    """Reduces each prefix of floats, int32 or int64. An `exclusive` one leaves out its own item."""
    y = empty_like("scan", x) if out is None else out
    _native.scan(x, operator, axis, exclusive, y, stream)
    return result(x, y) if out is None else out


def histogram(
    x: Any,
    bins: int,
    range: tuple[float, float] | None = None,
    *,
    out: Any = None,
    stream: object = None,
) -> Any:
    """Counts items into int64 bins, and leaves out those that have none.

    Floats need a `range`, whose ends are rounded to their type and cut into even bins, of which the
    last takes in its upper edge. Without one, uint8, int32 or int64 items are their own bins.
    """
    source = Operand("histogram", "x", x)
    if index(bins) < 0:
        raise ValueError(f"histogram: `bins` cannot be {bins}")
    if range is None and "float" in source.dtype:
        raise ValueError("histogram: floats need a `range`")
    y = source.output(out, (bins,), "int64")
    _native.histogram(x, None if range is None else tuple(range), y, stream)
    return source.result(y, out)
