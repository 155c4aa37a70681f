"""Rust kernels on PyTorch, NumPy, JAX and CuPy arrays, with no copy.

`heddle.ops` is the kernel library, `heddle.cuda` the CUDA host API with cuda.core's names, and
`heddle.tune` the autotuner's search. docs/python.md is the manual.
"""

from heddle import cuda, ops, tune
from heddle._array import Array, zeros
from heddle._errors import Error, Fault
from heddle._extensions import sync
from heddle._native import __version__

__all__ = ["Array", "Error", "Fault", "__version__", "cuda", "ops", "sync", "tune", "zeros"]
