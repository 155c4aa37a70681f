"""Finds the best configuration of anything that has a cost, in few trials.

Trials go to the database of Heddle's own tuner, so `heddle db` and `heddle report` show them.
`heddle.tune.ray` spreads one search over a cluster.
"""

from heddle.tune._search import Search
from heddle.tune._trial import Failure, Key, Measurement, Trial

__all__ = ["Failure", "Key", "Measurement", "Search", "Trial"]
