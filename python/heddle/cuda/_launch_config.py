"""The shape of a launch."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass

from heddle import _native

_Sizes = int | tuple[int, ...]


def _three(name: str, sizes: _Sizes) -> tuple[int, ...]:
    try:
        given = tuple(map(operator.index, sizes if isinstance(sizes, Iterable) else [sizes]))
    except TypeError:
        given = ()
    if not 1 <= len(given) <= 3 or not all(1 <= size < 2**32 for size in given):
        raise ValueError(f"LaunchConfig: `{name}` is {sizes}, not one to three positive sizes")
    return given + (1,) * (3 - len(given))


@dataclass(frozen=True, kw_only=True)
class LaunchConfig:
    """`grid` blocks of `block` threads. With a `cluster` of blocks, `grid` counts clusters.

    `shmem_size` is the bytes of dynamic shared memory. Over 48 KiB, the kernel is opted in.
    """

    grid: _Sizes
    block: _Sizes
    cluster: _Sizes | None = None
    shmem_size: int | None = 0
    is_cooperative: bool = False
    programmatic_stream_serialization: bool = False

    def __post_init__(self) -> None:
        grid, block = _three("grid", self.grid), _three("block", self.block)
        cluster = None if self.cluster is None else _three("cluster", self.cluster)
        blocks = _three("grid", tuple(map(operator.mul, grid, cluster or (1, 1, 1))))
        shared = self.shmem_size or 0
        if not 0 <= shared < 2**32:
            raise ValueError(f"LaunchConfig: `shmem_size` cannot be {shared}")
        switches = self.is_cooperative, self.programmatic_stream_serialization
        raw = _native.Config(blocks, block, cluster, shared, *switches)
        vars(self).update(grid=grid, block=block, cluster=cluster, shmem_size=shared, _raw=raw)
