"""Streams and events."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from heddle import _native
from heddle.cuda._handle import Handle

if TYPE_CHECKING:
    from heddle.cuda._device import Device


@dataclass
class StreamOptions:
    """A stream that is not `nonblocking` and the legacy default stream wait for each other."""

    nonblocking: bool = True
    priority: int | None = None


@dataclass
class EventOptions:
    """With `blocking_sync`, a thread that waits for the event sleeps rather than spins."""

    timing_enabled: bool = False
    blocking_sync: bool = False


def _device(index: int) -> "Device":
    from heddle.cuda._device import Device

    return Device(index)


class Event(Handle[_native.Event]):
    """A mark in a stream, from `Stream.record` or `Device.create_event`.

    `end - start` waits for both, and gives the milliseconds between them.
    """

    @property
    def handle(self) -> int:
        return self._raw.handle

    @property
    def device(self) -> "Device":
        return _device(self._raw.device)

    @property
    def is_done(self) -> bool:
        return self._raw.is_done()

    def sync(self) -> None:
        """Waits until the work before it has ended."""
        self._raw.sync()

    def __sub__(self, start: "Event") -> float:
        if not isinstance(start, Event):
            return NotImplemented
        return 1e3 * self._raw.seconds_since(start._raw)


class Stream(Handle[_native.Stream]):
    """Work that runs in order, from `Device.create_stream` or `Device.default_stream`."""

    @staticmethod
    def from_handle(handle: int) -> "Stream":
        """Borrows a stream of the current device, which must outlive the result."""
        return Stream._of(raw_stream("from_handle", int(handle)))

    def __cuda_stream__(self) -> tuple[int, int]:
        return (0, self._raw.handle)

    @property
    def handle(self) -> int:
        return self._raw.handle

    @property
    def device(self) -> "Device":
        return _device(self._raw.device)

    @property
    def priority(self) -> int:
        return self._raw.priority()

    def sync(self) -> None:
        """Waits until its work has ended."""
        self._raw.sync()

    def record(
        self, event: Event | None = None, options: EventOptions | Mapping[str, Any] | None = None
    ) -> Event:
        """Marks the work so far with `event`, or with a new one."""
        if event is None:
            event = self.device.create_event(options)
        self._raw.record(event._raw)
        return event

    def wait(self, event_or_stream: object) -> None:
        """Makes later work wait for an event, or for the work now on any library's stream."""
        if isinstance(event_or_stream, Event):
            self._raw.wait(event_or_stream._raw)
        else:
            self._raw.wait_for(raw_stream("wait", event_or_stream, self._raw.device))


def raw_stream(function: str, stream: object, device: int | None = None) -> _native.Stream:
    """Another library's stream is taken to be of this device, or else of the current one."""
    if isinstance(stream, Stream):
        return stream._raw
    device = _native.current_device() if device is None else device
    return _native.Stream.borrow(function, device, stream)
