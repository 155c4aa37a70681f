"""One comparison, whose results have been checked."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Contest:
    suffix: str
    peer: str
    target: float | None
    ours: Callable[[], object]
    theirs: Callable[[], object] | None = None
    # If only the host's time counts: how many calls make a sample. The wait after is not timed.
    calls: int | None = None
    # The seconds for a call, in place of a peer's.
    budget: float | None = None
