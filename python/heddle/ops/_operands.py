"""Shapes that must agree, and results in the library of the inputs."""

import operator
import sys
from typing import Any, Literal, TypeVar

from heddle import _array, _native

Shape = tuple[int, ...]
Out = TypeVar("Out")
Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


class Operand:
    """An array that was given to a function."""

    __slots__ = ("array", "dtype", "function", "gpu", "name", "shape")

    def __init__(self, function: str, name: str, array: Any, rank: int | None = None) -> None:
        view = _native.View(function, name, array)
        self.function, self.name, self.array = function, name, array
        self.shape, self.dtype, self.gpu = view.shape, view.dtype, view.gpu
        if rank is not None and len(self.shape) != rank:
            raise self.wrong_shape(f"must have a rank of {rank}")

    def wrong_shape(self, problem: str) -> ValueError:
        return ValueError(
            f"{self.function}: `{self.name}` has the shape {self.shape}, but {problem}"
        )

    def needs_axes(self, least: int) -> None:
        if len(self.shape) < least:
            raise self.wrong_shape(f"must have a rank of at least {least}")

    def axis(self, axis: int) -> int:
        """The same axis, counted back from -1."""
        rank = len(self.shape)
        if not -rank <= operator.index(axis) < rank:
            raise self.wrong_shape(f"`axis` is {axis}")
        return axis % rank - rank

    def with_length(self, axis: int, length: int) -> Shape:
        shape = list(self.shape)
        shape[axis] = length
        return tuple(shape)

    def broadcasts_to(self, shape: Shape) -> None:
        if broadcast(self.shape, shape) != shape:
            raise self.wrong_shape(f"must broadcast to {shape}")

    def check(self, name: str, other: Any, shape: Shape) -> None:
        """Checks the shape of another argument of the function, if it is given."""
        if other is not None and (operand := Operand(self.function, name, other)).shape != shape:
            raise operand.wrong_shape(f"must have {shape}")

    def output(self, out: Any, shape: Shape, dtype: str | None = None) -> Any:
        """`out`, if it is given and has this shape, or else a new array beside this one."""
        self.check("out", out, shape)
        return self.empty(shape, dtype) if out is None else out

    def empty(self, shape: Shape, dtype: str | None = None) -> Any:
        """A new array on this one's device, and of its library if that can be written."""
        array, dtype = self.array, dtype or self.dtype
        if (numpy := _library_of(array, "numpy", "ndarray")) is not None:
            return numpy.empty(shape, dtype)
        if (torch := _library_of(array, "torch", "Tensor")) is not None:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=array.device)
        if (cupy := _library_of(array, "cupy", "ndarray")) is not None:
            with array.device:
                return cupy.empty(shape, dtype)
        return _array.zeros(shape, dtype, "cpu" if self.gpu is None else f"cuda:{self.gpu}")

    def result(self, written: Any, out: Any = None) -> Any:
        """What to return of an output, once the work on it has been queued."""
        return result(self.array, written) if out is None else out


def empty_like(function: str, x: Any) -> Any:
    source = Operand(function, "x", x)
    return source.empty(source.shape)


def result(x: Any, written: Any) -> Any:
    """A new output as an array of the library of `x`. JAX's cannot be written, so it comes last."""
    jax = _library_of(x, "jax", "Array")
    return written if jax is None else jax.numpy.from_dlpack(written)


def _library_of(array: object, name: str, class_name: str) -> Any:
    """The module, if the array is of its class. It imports nothing."""
    module = sys.modules.get(name)
    return module if isinstance(array, getattr(module, class_name, ())) else None


def broadcast(first: Shape, second: Shape) -> Shape | None:
    if first == second:
        return first
    rank = max(len(first), len(second))
    pairs = list(zip(*((1,) * (rank - len(it)) + it for it in (first, second)), strict=True))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        return None
    return tuple(b if a == 1 else a for a, b in pairs)
