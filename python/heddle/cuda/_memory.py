"""Buffers, and where they come from."""

import operator
from typing import Any

from heddle import _dlpack, _native
from heddle.cuda._handle import Handle
from heddle.cuda._stream import raw_stream


class Buffer(Handle[_native.Memory]):
    """Bytes that kernels can use, from `Device.allocate` or a memory resource.

    It is freed after the work on the stream that allocated it, and after each launch, copy and fill
    that was given it on any other.
    """

    _home: _native.Stream | None = None
    _is_pinned = False
    _owner: object = None

    @classmethod
    def _allocate(cls, size: int, stream: _native.Stream, *, is_pinned: bool) -> "Buffer":
        if operator.index(size) < 0:
            raise ValueError(f"allocate: `size` cannot be {size}")
        buffer = cls._of(_native.Memory(size, is_pinned, stream))
        buffer._home, buffer._is_pinned = stream, is_pinned
        return buffer

    @classmethod
    def from_handle(cls, ptr: int, size: int, *, owner: object = None) -> "Buffer":
        """Borrows device memory, which must outlive its uses. The result keeps `owner`."""
        buffer = cls._of(_native.Memory.foreign(int(ptr), size))
        buffer._owner = owner
        return buffer

    @property
    def handle(self) -> int:
        return self._raw.address

    @property
    def size(self) -> int:
        return self._raw.size

    @property
    def device_id(self) -> int:
        """-1 for pinned memory."""
        return -1 if self._is_pinned else self._raw.device()

    @property
    def is_device_accessible(self) -> bool:
        return True

    @property
    def is_host_accessible(self) -> bool:
        return self._is_pinned

    def close(self, stream: object = None) -> None:
        """Frees it, and if a stream is given, only after the work now on that too."""
        if stream is not None:
            self._raw.outlive(raw_stream("close", stream))
        super().close()

    def __enter__(self) -> "Buffer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def copy_from(self, src: "Buffer", *, stream: object) -> None:
        """Queues a copy from a buffer of the same size."""
        if not isinstance(src, Buffer):
            raise TypeError(f"copy_from: `src` is a {type(src).__name__}, not a Buffer")
        self._raw.copy_from(src._raw, raw_stream("copy_from", stream))

    def copy_to(self, dst: "Buffer | None" = None, *, stream: object) -> "Buffer":
        """Queues a copy to a buffer of the same size, or to a new one of this kind."""
        if dst is None:
            raw = raw_stream("copy_to", stream)
            dst = Buffer._allocate(self.size, raw, is_pinned=self._is_pinned)
        dst.copy_from(self, stream=stream)
        return dst

    def fill(self, value: Any, *, stream: object) -> None:
        """Queues a fill with one byte, or with the bytes of such as a NumPy scalar."""
        pattern = bytes([value]) if isinstance(value, int) else memoryview(value).tobytes()
        self._raw.fill(pattern, raw_stream("fill", stream))

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_dlpack.CUDA_HOST, 0) if self._is_pinned else (_dlpack.CUDA, self.device_id)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Its bytes as int8. `stream` waits for the stream that allocated it."""
        return _dlpack.export(
            (self._raw, self._owner),
            self.handle,
            self.__dlpack_device__(),
            "int8",
            (self.size,),
            home=self._home.handle if self._home else _dlpack.LEGACY_STREAM,
            stream=stream,
            max_version=max_version,
            dl_device=dl_device,
            copy=copy,
        )


class DeviceMemory:
    """A device's default pool, which is its `memory_resource`."""

    is_device_accessible = True
    is_host_accessible = False

    def __init__(self, device_id: int) -> None:
        self.device_id = device_id

    def allocate(self, size: int, stream: object = None) -> Buffer:
        """Memory with unspecified contents, which is ready at the present end of `stream`."""
        stream = _dlpack.LEGACY_STREAM if stream is None else stream
        raw = raw_stream("allocate", stream, self.device_id)
        if raw.device != self.device_id:
            raise ValueError(f"allocate: `stream` is of device {raw.device}, not {self.device_id}")
        return Buffer._allocate(size, raw, is_pinned=False)


class LegacyPinnedMemoryResource:
    """Host memory that kernels and asynchronous copies can use, and `numpy.from_dlpack` takes."""

    is_device_accessible = True
    is_host_accessible = True

    def allocate(self, size: int, stream: object = None) -> Buffer:
        """Memory with unspecified contents. Freeing it waits for `stream`."""
        stream = _dlpack.LEGACY_STREAM if stream is None else stream
        return Buffer._allocate(size, raw_stream("allocate", stream), is_pinned=True)
