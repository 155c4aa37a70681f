"""The extension modules that have been loaded, each of which has its own copy of the runtime.

Extensions that were built with any release call `register`, so it must stay as it is.
"""

from collections.abc import Callable

_syncs: list[Callable[[], None]] = []


def register(sync: Callable[[], None]) -> None:
    _syncs.append(sync)


def sync() -> None:
    """Waits for Heddle's kernels on every GPU, and raises a `Fault` that has not been raised yet.

    It waits for nothing that was put on a stream after Heddle's last call there.
    """
    failure = None
    for wait in _syncs:
        try:
            wait()
        except Exception as error:
            error.__context__ = failure
            failure = error
    if failure is not None:
        raise failure
