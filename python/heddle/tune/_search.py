"""Ask and tell."""

import itertools
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from heddle import _native
from heddle.tune._trial import (
    Config,
    Key,
    Objective,
    Outcome,
    Trial,
    attempt,
    from_row,
    plain,
    settled,
    to_row,
)

_Metric = Literal["time", "energy", "memory"]

_FINALISTS = 5
# One more than a parameter may have, so that an endless iterable is refused.
_TOO_MANY_VALUES = 2**20 + 1


def _identity(config: Config) -> frozenset[tuple[str, str]]:
    """Python holds 1, 1.0 and True to be equal, and the search does not."""
    return frozenset((name, repr(value)) for name, value in config.items())


class Search:
    """A search of every combination of some parameters' values that meets a `constraint`.

    Values are bools, ints, floats and strs. With a `key`, each trial is on the disk when `tell`
    returns, in `database` or else the tuner's own, and a new search resumes from the stored ones.

    `max_trials` and `max_seconds` are budgets, and `patience` ends it after so many trials with no
    new best. With none, it goes on until the space is spent. It looks for the least `objective`
    among the trials that are within `limits`, and asks for the configurations in `first` first.
    Any thread may use it.
    """

    def __init__(
        self,
        parameters: Mapping[str, Iterable[Any]],
        *,
        constraint: Callable[[Config], object] | None = None,
        key: Key | None = None,
        database: str | os.PathLike[str] | None = None,
        strategy: Literal["model", "exhaustive", "random", "annealing", "genetic"] = "model",
        seed: int = 0,
        max_trials: int | None = None,
        max_seconds: float | None = None,
        patience: int | None = None,
        objective: _Metric = "time",
        limits: Mapping[_Metric, float] | None = None,
        first: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        if key is None and database is not None:
            raise ValueError("Search: a `database` needs a `key` to file the trials under")
        if key is not None and not isinstance(key, Key):
            raise TypeError(f"Search: `key` is a {type(key).__name__}, not a Key")
        space = []
        for name, values in parameters.items():
            if isinstance(values, str) or not isinstance(values, Iterable):
                raise TypeError(f"Search: the parameter `{name}` needs a list of values")
            space.append(
                (name, [plain(name, it) for it in itertools.islice(values, _TOO_MANY_VALUES)])
            )
        self._values = {name: set(map(repr, values)) for name, values in space}
        self._constraint = constraint
        self._store = None if key is None else _native.Store(database, key)
        self._lock = threading.Lock()
        self._pending: set[frozenset[tuple[str, str]]] = set()
        self._is_spent = False
        options = {
            "strategy": strategy,
            "seed": seed,
            "max_trials": max_trials,
            "max_seconds": max_seconds,
            "patience": patience,
            "objective": objective,
            "limits": list((limits or {}).items()),
            "first": [self._member(config) for config in first],
            "priors": self._store.priors() if self._store else [],
        }
        self._search = _native.Search(space, constraint, options)
        for row in self._store.trials() if self._store else []:
            self._search.tell(row)

    def _member(self, given: Mapping[str, Any]) -> Config:
        config = {name: plain(name, value) for name, value in given.items()}
        is_listed = config.keys() == self._values.keys() and all(
            repr(value) in self._values[name] for name, value in config.items()
        )
        if not is_listed or self._constraint and not self._constraint(dict(config)):
            raise ValueError(f"the configuration {config} is not in the space")
        return config

    def ask(self) -> Config | None:
        """What to try next, which is never the same twice. Several may be outstanding.

        It is `None` when a budget or the space is spent. Telling of an outstanding trial can revive
        the search: an invalid one gives its budget back, and a new best restores patience.
        """
        with self._lock:
            config = self._search.ask()
            self._is_spent = config is None
            if config is not None:
                self._pending.add(_identity(config))
            self._store_ranking_if_done()
            return config

    def tell(self, config: Mapping[str, Any], outcome: Outcome) -> None:
        """Takes in a trial, which need not have been asked for, in place of any earlier one.

        `outcome` is the seconds, or any other cost; a `Measurement`; or a `Failure`.
        """
        row = to_row(self._member(config), settled(outcome))
        with self._lock:
            if self._store:
                self._store.record(row)
            self._search.tell(row)
            self._pending.discard(_identity(row[0]))
            self._store_ranking_if_done()

    def _store_ranking_if_done(self) -> None:
        if self._store and self._is_spent and not self._pending:
            if finalists := self._search.ranking(_FINALISTS):
                self._store.set_ranking(finalists)

    def run(self, objective: Objective, /) -> Trial | None:
        """Tries configurations until the search ends, and gives the `best`.

        An exception of `objective` is that configuration's `Failure`.
        """
        while (config := self.ask()) is not None:
            self.tell(config, attempt(objective, config))
        return self.best

    @property
    def trials(self) -> list[Trial]:
        """The latest trial of each configuration, in the order that they were first told of."""
        return list(map(from_row, self._search.trials()))

    @property
    def ranking(self) -> list[Trial]:
        """The trials that worked and are within the limits, the best first."""
        return list(map(from_row, self._search.ranking(None)))

    @property
    def best(self) -> Trial | None:
        """The first of the `ranking`."""
        return next(map(from_row, self._search.ranking(1)), None)

    @property
    def has_given_up(self) -> bool:
        """Whether it ended early because valid configurations are too rare to find."""
        return self._search.has_given_up()
