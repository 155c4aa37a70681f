"""Heddle's own array, for callers whose library has none that a kernel can write."""

import ctypes
import math
import operator
import re
from collections.abc import Iterable
from typing import Any

from heddle import _dlpack, _native

# JAX copies an array that starts anywhere else.
_ALIGNMENT = 64


class Array:
    """Contiguous memory with a shape and a type, made by `heddle.zeros`.

    It has no operations: give it to a kernel, and then to any library's `from_dlpack`. On a GPU it
    is allocated, handed over and freed in the order of the legacy default stream.
    """

    __module__ = "heddle"
    __slots__ = ("_address", "_dtype", "_gpu", "_memory", "_shape", "__weakref__")
    _address: int
    _dtype: str
    _gpu: int | None
    _memory: object
    _shape: tuple[int, ...]

    def __init__(self) -> None:
        raise TypeError("make a heddle.Array with heddle.zeros")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> str:
        """A name such as "float32" or "bfloat16"."""
        return self._dtype

    @property
    def device(self) -> str:
        """A name such as "cpu" or "cuda:0"."""
        return "cpu" if self._gpu is None else f"cuda:{self._gpu}"

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CPU, 0) if self._gpu is None else (_dlpack.CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return _dlpack.export(
            self._memory,
            self._address,
            self.__dlpack_device__(),
            self._dtype,
            self._shape,
            home=_dlpack.LEGACY_STREAM,
            stream=stream,
            max_version=max_version,
            dl_device=dl_device,
            copy=copy,
        )

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._gpu is None:
            raise AttributeError("an array on the CPU has no `__cuda_array_interface__`")
        is_numpys = not self._dtype.startswith(("bfloat", "float8"))
        return {
            "version": 3,
            "shape": self._shape,
            "typestr": f"<{self._dtype[0] if is_numpys else 'V'}{_native.item_size(self._dtype)}",
            "data": (self._address, False),
            "stream": _dlpack.LEGACY_STREAM,
        }

    def __reduce__(self) -> Any:
        raise TypeError("a heddle.Array cannot be copied or pickled: hand it to `from_dlpack`")

    def __repr__(self) -> str:
        return f"heddle.Array(shape={self._shape}, dtype={self._dtype!r}, device={self.device!r})"


def dtype_name(dtype: object) -> str:
    """The name of a type of NumPy's, PyTorch's or JAX's. Text is its own name."""
    name = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    return name.removeprefix("torch.")


def zeros(shape: int | Iterable[int], dtype: object = "float32", device: str = "cpu") -> Array:
    """A new array of zeros, on "cpu", "cuda" or a GPU such as "cuda:1".

    `dtype` is a name, or a type of NumPy's, PyTorch's or JAX's.
    """
    lengths = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    named = re.fullmatch(r"cpu|cuda(?::([0-9]{1,6}))?", str(device))
    if named is None:
        raise ValueError(f'zeros: `device` is {device!r}, not "cpu", "cuda" or such as "cuda:1"')
    if not all(0 <= length < 2**63 for length in lengths):
        raise ValueError(f"zeros: `shape` cannot be {lengths}")
    array = object.__new__(Array)
    array._shape, array._dtype = lengths, dtype_name(dtype)
    size = math.prod(lengths) * _native.item_size(array._dtype)
    if size >= 2**62:
        raise MemoryError(f"zeros: no device has {size} bytes")
    if named[0] == "cpu":
        array._gpu, array._memory = None, (block := bytearray(size + _ALIGNMENT))
        start = ctypes.addressof(ctypes.c_char.from_buffer(block))
        array._address = start + -start % _ALIGNMENT
    else:
        array._gpu = int(named[1] or 0)
        stream = _native.Stream.borrow("zeros", array._gpu, _dlpack.LEGACY_STREAM)
        array._memory = memory = _native.Memory(size, False, stream)
        memory.fill(b"\0", stream)
        array._address = memory.address
    return array
