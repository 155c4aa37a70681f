"""Operations that set, convert or move items."""

from typing import Any

from heddle import _array, _native
from heddle.ops._operands import Operand, Out


def copy(x: Any, *, out: Any = None, stream: object = None) -> Any:
    """A contiguous copy of an array of any type. With `out`, `x` is broadcast and cast to it."""
    source = Operand("copy", "x", x)
    if out is not None:
        source.broadcasts_to(Operand("copy", "out", out).shape)
    y = source.empty(source.shape) if out is None else out
    _native.copy("copy", x, y, stream)
    return source.result(y, out)


def cast(x: Any, dtype: object, *, stream: object = None) -> Any:
    """Converts among floats, int32 and int64, or from uint8 and bool, as Rust's `as` does."""
    source, name = Operand("cast", "x", x), _array.dtype_name(dtype)
    _native.item_size(name)  # It refuses an unknown name.
    _native.copy("cast", x, y := source.empty(source.shape, name), stream)
    return source.result(y)


def transpose(x: Any, *, out: Any = None, stream: object = None) -> Any:
    """A copy of an array of any type, with its last two axes swapped."""
    source = Operand("transpose", "x", x)
    source.needs_axes(2)
    *batches, rows, columns = source.shape
    _native.transpose(x, y := source.output(out, (*batches, columns, rows)), stream)
    return source.result(y, out)


def fill(out: Out, value: float, *, stream: object = None) -> Out:
    """Sets every item of an array of floats, integers or booleans."""
    _native.fill(out, value, stream)
    return out


def _indexed(table: Operand, axis: int, shape: tuple[int, ...], other: str) -> None:
    if len(shape) != len(table.shape) or table.with_length(axis, shape[axis]) != shape:
        raise table.wrong_shape(f"{other} has {shape}, and they may differ only along axis {axis}")


def gather(x: Any, indices: Any, axis: int = 0, *, out: Any = None, stream: object = None) -> Any:
    """Takes items of any type along an axis. With `axis` 0, `out[i, j] = x[indices[i, j], j]`.

    `indices` is int32 or int64, and is broadcast along the other axes, so a column of them takes
    whole rows. One that is negative or too great is a `Fault`.

    >>> ops.gather(np.array([[1, 2], [3, 4]]), np.array([[1], [0]])).tolist()
    [[3, 4], [1, 2]]
    """
    table, places = Operand("gather", "x", x), Operand("gather", "indices", indices)
    axis = table.axis(axis)
    places.needs_axes(-axis)
    places.broadcasts_to(shape := table.with_length(axis, places.shape[axis]))
    _native.gather(x, indices, axis, y := table.output(out, shape), stream)
    return table.result(y, out)


def scatter_add(out: Out, indices: Any, x: Any, axis: int = 0, *, stream: object = None) -> Out:
    """Adds items along an axis. With `axis` 0, `out[indices[i, j], j] += x[i, j]`.

    It takes float32, float64, int32 and int64. `indices` is broadcast to the shape of `x`. Floats
    that meet in one item are added in no fixed order.

    >>> ops.scatter_add(np.zeros((2, 2)), np.array([[1], [1]]), np.ones((2, 2))).tolist()
    [[0.0, 0.0], [2.0, 2.0]]
    """
    table, source = Operand("scatter_add", "out", out), Operand("scatter_add", "x", x)
    _indexed(table, axis := table.axis(axis), source.shape, "`x`")
    places = Operand("scatter_add", "indices", indices)
    places.needs_axes(-axis)
    places.broadcasts_to(source.shape)
    _native.scatter_add(x, indices, axis, out, stream)
    return out


def append_to_cache(cache: Out, new: Any, lengths: Any, *, stream: object = None) -> Out:
    """Writes each batch's `new` keys or values to the last positions within its length.

    `lengths`, in int32, counts the new positions too. One that does not fit is a `Fault`.

    >>> cache, new = np.zeros((1, 1, 3, 1)), np.ones((1, 1, 1, 1))
    >>> ops.append_to_cache(cache, new, np.array([2], "int32")).ravel().tolist()
    [0.0, 1.0, 0.0]
    """
    room, items = (Operand("append_to_cache", *it, 4) for it in [("cache", cache), ("new", new)])
    _indexed(room, -2, items.shape, "`new`")
    room.check("lengths", lengths, room.shape[:1])
    _native.append_to_cache(new, lengths, cache, stream)
    return cache
