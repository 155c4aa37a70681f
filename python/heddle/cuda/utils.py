"""Views of other libraries' arrays, as in cuda.core.utils."""

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any, TypeVar

from heddle import _dlpack, _native

__all__ = ["StridedMemoryView", "args_viewable_as_strided_memory"]

_Result = TypeVar("_Result")


class StridedMemoryView:
    """The address and layout of an array with `__dlpack__` or `__cuda_array_interface__`.

    It keeps the array's memory. On a GPU, the stream whose handle is `stream_ptr` is made to wait
    for the array: `None` is the legacy default stream, and -1 orders nothing.
    """

    def __init__(self, obj: object, stream_ptr: int | None = None) -> None:
        stream = _dlpack.LEGACY_STREAM if stream_ptr is None else int(stream_ptr)
        self._view = _native.View("StridedMemoryView", "obj", obj, stream)
        self.exporting_obj = obj

    @classmethod
    def from_any_interface(cls, obj: object, stream_ptr: int | None = None) -> "StridedMemoryView":
        return cls(obj, stream_ptr)

    from_dlpack = from_cuda_array_interface = from_any_interface

    @property
    def ptr(self) -> int:
        """The address of the item whose indices are all 0."""
        return self._view.address

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def strides(self) -> tuple[int, ...]:
        """In items."""
        return self._view.strides

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> Any:
        """NumPy's type. That of bfloat16 or a float of 8 bits needs the package ml_dtypes."""
        name = self._view.dtype
        if name.startswith(("bfloat", "float8")):
            importlib.import_module("ml_dtypes")
        return importlib.import_module("numpy").dtype(name)

    @property
    def device_id(self) -> int:
        """-1 for the CPU."""
        return -1 if self._view.gpu is None else self._view.gpu

    @property
    def is_device_accessible(self) -> bool:
        return self._view.gpu is not None

    @property
    def readonly(self) -> bool:
        return self._view.is_read_only

    def __repr__(self) -> str:
        layout = f"shape={self.shape}, strides={self.strides}, dtype={self._view.dtype}"
        return f"StridedMemoryView(ptr={self.ptr:#x}, {layout}, device_id={self.device_id})"


class _Viewable:
    def __init__(self, obj: object) -> None:
        self.obj = obj

    def view(self, stream_ptr: int | None = None) -> StridedMemoryView:
        return StridedMemoryView(self.obj, stream_ptr)


def args_viewable_as_strided_memory(
    arg_indices: tuple[int, ...],
) -> Callable[[Callable[..., _Result]], Callable[..., _Result]]:
    """A decorator that gives these positional arguments a method `view(stream_ptr)`."""

    def decorate(function: Callable[..., _Result]) -> Callable[..., _Result]:
        @functools.wraps(function)
        def wrapper(*args: object, **keywords: object) -> _Result:
            given = [_Viewable(it) if nth in arg_indices else it for nth, it in enumerate(args)]
            return function(*given, **keywords)

        return wrapper

    return decorate
