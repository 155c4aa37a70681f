"""Random numbers."""

from heddle import _native
from heddle.ops._operands import Out


def uniform(
    out: Out,
    low: float = 0.0,
    high: float = 1.0,
    *,
    seed: int,
    sequence: int = 0,
    stream: object = None,
) -> Out:
    """Fills `out` evenly from `low` up to, but never, `high`.

    A seed and a sequence give the same Philox bits on every device. Take a new sequence for each
    array or step. An item has 24 random bits, or 32 in float64.
    """
    _native.uniform(out, low, high, seed, sequence, stream)
    return out


def normal(
    out: Out,
    mean: float = 0.0,
    deviation: float = 1.0,
    *,
    seed: int,
    sequence: int = 0,
    stream: object = None,
) -> Out:
    """Fills `out` from a normal distribution. See `uniform`."""
    _native.normal(out, mean, deviation, seed, sequence, stream)
    return out


def bernoulli(
    out: Out, probability: float, *, seed: int, sequence: int = 0, stream: object = None
) -> Out:
    """Fills floats, uint8 or booleans with 1 at this probability, and else 0. See `uniform`."""
    _native.bernoulli(out, probability, seed, sequence, stream)
    return out


def random_bits(out: Out, *, seed: int, sequence: int = 0, stream: object = None) -> Out:
    """Fills int32 or uint32 with the generator's own words. See `uniform`."""
    _native.random_bits(out, seed, sequence, stream)
    return out
