"""What the classes share: a native handle that can be closed, and options as a class or a dict."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

Raw = TypeVar("Raw")
Options = TypeVar("Options")
Own = TypeVar("Own", bound="Handle[Any]")


class Handle(Generic[Raw]):
    """It lets go of `_raw` when it is closed. What still needs that keeps it."""

    _raw: Raw

    def __init__(self) -> None:
        raise TypeError(f"a {type(self).__name__} cannot be made directly: see its documentation")

    @classmethod
    def _of(cls: type[Own], raw: Any) -> Own:
        handle = object.__new__(cls)
        handle._raw = raw
        return handle

    def close(self) -> None:
        """Releases it, once its work has ended. Dropping it does the same."""
        self.__class__ = _closed(type(self))
        self.__dict__.clear()

    @property
    def is_closed(self) -> bool:
        return False


_CLOSED: dict[type, type] = {}


def _closed(kind: type) -> Any:
    """A subclass whose `_raw` raises. An open object then pays for no check."""

    def refuse(_: object) -> None:
        raise ValueError(f"the {kind.__name__} has been closed")

    if kind not in _CLOSED:
        members = {"_raw": property(refuse), "is_closed": True, "close": lambda *_, **__: None}
        _CLOSED[kind] = type(kind.__name__, (kind,), members)
    return _CLOSED[kind]


def options_of(kind: type[Options], given: Options | Mapping[str, Any] | None) -> Options:
    if isinstance(given, kind):
        return given
    if given is None or isinstance(given, Mapping):
        return kind(**(given or {}))
    raise TypeError(f"`options` is a {type(given).__name__}, not a {kind.__name__} or a dict")
