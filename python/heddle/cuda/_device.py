"""Devices."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

from heddle import _dlpack, _native
from heddle.cuda._handle import options_of
from heddle.cuda._memory import Buffer, DeviceMemory
from heddle.cuda._stream import Event, EventOptions, Stream, StreamOptions, raw_stream


class ComputeCapability(NamedTuple):
    major: int
    minor: int


class _Attribute:
    """A `CUdevice_attribute`, by its number in cuda.h."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __get__(self, properties: "Properties | None", _: type) -> Any:
        if properties is None:
            return self
        return _native.device_attribute(properties._device, self.number)


class Properties:
    """A device's limits and capabilities. Clock rates are in kHz, and sizes in bytes."""

    def __init__(self, device: int) -> None:
        self._device = device

    max_threads_per_block = _Attribute(1)
    max_block_dim_x = _Attribute(2)
    max_block_dim_y = _Attribute(3)
    max_block_dim_z = _Attribute(4)
    max_grid_dim_x = _Attribute(5)
    max_grid_dim_y = _Attribute(6)
    max_grid_dim_z = _Attribute(7)
    max_shared_memory_per_block = _Attribute(8)
    total_constant_memory = _Attribute(9)
    warp_size = _Attribute(10)
    max_registers_per_block = _Attribute(12)
    clock_rate = _Attribute(13)
    multiprocessor_count = _Attribute(16)
    integrated = _Attribute(18)
    memory_clock_rate = _Attribute(36)
    global_memory_bus_width = _Attribute(37)
    l2_cache_size = _Attribute(38)
    max_threads_per_multiprocessor = _Attribute(39)
    compute_capability_major = _Attribute(75)
    compute_capability_minor = _Attribute(76)
    max_shared_memory_per_multiprocessor = _Attribute(81)
    max_registers_per_multiprocessor = _Attribute(82)
    managed_memory = _Attribute(83)
    cooperative_launch = _Attribute(95)
    max_shared_memory_per_block_optin = _Attribute(97)
    max_blocks_per_multiprocessor = _Attribute(106)
    memory_pools_supported = _Attribute(115)
    cluster_launch = _Attribute(120)


class Device:
    """A GPU, by its index. With none, it is the calling thread's current one, or else the first."""

    def __init__(self, device_id: "Device | int | None" = None) -> None:
        if isinstance(device_id, Device):
            device_id = device_id.device_id
        self._id = _native.current_device() if device_id is None else operator.index(device_id)
        if not 0 <= self._id < (count := _native.device_count()):
            raise ValueError(f"there is no CUDA device {self._id}: this process can see {count}")

    @classmethod
    def get_all_devices(cls) -> tuple["Device", ...]:
        return tuple(map(cls, range(_native.device_count())))

    @property
    def device_id(self) -> int:
        return self._id

    @property
    def name(self) -> str:
        return _native.device_identity(self._id)[0]

    @property
    def uuid(self) -> str:
        return _native.device_identity(self._id)[1].removeprefix("GPU-")

    @property
    def pci_bus_id(self) -> str:
        return _native.device_identity(self._id)[2]

    @property
    def properties(self) -> Properties:
        return Properties(self._id)

    @property
    def compute_capability(self) -> ComputeCapability:
        it = self.properties
        return ComputeCapability(it.compute_capability_major, it.compute_capability_minor)

    @property
    def arch(self) -> str:
        """The "90" of "sm_90"."""
        return "".join(map(str, self.compute_capability))

    @property
    def memory_resource(self) -> DeviceMemory:
        return DeviceMemory(self._id)

    @property
    def default_stream(self) -> Stream:
        """The legacy default stream."""
        return Stream._of(raw_stream("default_stream", _dlpack.LEGACY_STREAM, self._id))

    def can_access_peer(self, peer: "Device | int") -> bool:
        return self == Device(peer) or _native.can_access_peer(self._id, Device(peer)._id)

    def set_current(self) -> None:
        """Makes its primary context the calling thread's, as `cudaSetDevice` does."""
        _native.set_current_device(self._id)

    def create_stream(
        self, obj: object = None, options: StreamOptions | Mapping[str, Any] | None = None
    ) -> Stream:
        """A new stream, or another library's `obj`, which the result keeps."""
        if obj is not None:
            if options is not None:
                raise ValueError("create_stream: give `obj` or `options`, but not both")
            return Stream._of(raw_stream("create_stream", obj, self._id))
        it = options_of(StreamOptions, options)
        return Stream._of(_native.Stream(self._id, it.priority or 0, not it.nonblocking))

    def create_event(self, options: EventOptions | Mapping[str, Any] | None = None) -> Event:
        it = options_of(EventOptions, options)
        return Event._of(_native.Event(self._id, bool(it.timing_enabled), bool(it.blocking_sync)))

    def allocate(self, size: int, stream: object = None) -> Buffer:
        """Memory with unspecified contents, which is ready at the present end of `stream`."""
        return self.memory_resource.allocate(size, stream)

    def sync(self) -> None:
        """Waits for all work on all its streams."""
        _native.sync_device(self._id)

    def __int__(self) -> int:
        return self._id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self._id == other._id

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"<Device {self._id} ({self.name})>"
