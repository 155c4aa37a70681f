"""What is tried, what comes of it, and what it is filed under."""

import math
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, SupportsFloat, get_args

Config = dict[str, Any]
FailureKind = Literal["invalid", "compile", "run", "timeout", "wrong"]


@dataclass(frozen=True)
class Key:
    """One problem on one device. Change `version` when what is tuned changes.

    Only trials of the very same key are resumed. Those of the kernel's other keys guide a search.
    """

    kernel: str
    version: str = field(default="", kw_only=True)
    device: str = field(default="", kw_only=True)
    driver: str = field(default="", kw_only=True)
    variant: str = field(default="", kw_only=True)
    sizes: Sequence[int] = field(default=(), kw_only=True)


@dataclass(frozen=True)
class Measurement:
    """The figures of a configuration that works. `seconds` may be any other cost."""

    seconds: float
    joules: float | None = None
    bytes: int | None = None


@dataclass(frozen=True)
class Failure:
    """Why a configuration does not work. One that is "invalid" costs no budget."""

    kind: FailureKind
    message: str = ""

    def __post_init__(self) -> None:
        if self.kind not in get_args(FailureKind):
            raise ValueError(
                f"Failure: `kind` is {self.kind!r}, not one of {get_args(FailureKind)}"
            )


@dataclass(frozen=True)
class Trial:
    config: Config
    outcome: Measurement | Failure


Outcome = SupportsFloat | Measurement | Failure
Objective = Callable[[Config], Outcome]
Row = tuple[Config, tuple[float, float | None, int | None] | None, tuple[str, str] | None]


def plain(name: str, value: Any) -> bool | int | float | str:
    """A parameter's value as one of Python's own, even if it is a scalar of NumPy's."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float):
        return float(value)
    raise TypeError(f"the parameter `{name}` has {value!r}, which is no bool, int, float or str")


def settled(outcome: Outcome) -> Measurement | Failure:
    """An outcome in plain numbers. A figure that is not finite is a failure."""
    if isinstance(outcome, Failure):
        return outcome
    if not isinstance(outcome, Measurement):
        if not isinstance(outcome, SupportsFloat):
            raise TypeError(f"an outcome is a number, a Measurement or a Failure, not {outcome!r}")
        outcome = Measurement(float(outcome))
    seconds, joules, size = float(outcome.seconds), outcome.joules, outcome.bytes
    if not math.isfinite(seconds) or not math.isfinite(joules or 0):
        return Failure("run", f"a figure is not finite: {outcome}")
    joules = None if joules is None else float(joules)
    return Measurement(seconds, joules, None if size is None else operator.index(size))


def attempt(objective: Objective, config: Config) -> Measurement | Failure:
    """An exception of the objective is the configuration's failure."""
    try:
        outcome = objective(dict(config))
    except Exception as error:
        return Failure("run", f"{type(error).__name__}: {error}")
    return settled(outcome)


def to_row(config: Config, outcome: Measurement | Failure) -> Row:
    if isinstance(outcome, Failure):
        return config, None, (outcome.kind, str(outcome.message).encode(errors="replace").decode())
    return config, (outcome.seconds, outcome.joules, outcome.bytes), None


def from_row(row: Any) -> Trial:
    config, figures, failure = row
    return Trial(config, Measurement(*figures) if figures else Failure(*failure))
