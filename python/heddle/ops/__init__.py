"""Heddle's kernel library, on the arrays' own device.

An operation returns a new array of its first input's library, or writes `out` and returns that.
Arrays may have up to 8 axes, and any strides that are not negative. Unless it says otherwise, an
operation takes float16, bfloat16, float32 and float64, and its arrays have one type.

On a GPU the work goes on `stream`, or else on the first array's current stream. Nothing here
records a gradient.
"""

from heddle.ops._layers import activate, attention, layer_norm, rms_norm, softmax
from heddle.ops._moves import append_to_cache, cast, copy, fill, gather, scatter_add, transpose
from heddle.ops._products import Quantised, conv2d, matmul, matmul_quantised, quantise
from heddle.ops._random import bernoulli, normal, random_bits, uniform
from heddle.ops._reductions import histogram, reduce, scan
from heddle.ops._sorting import compact, sort, top_k

__all__ = [
    "Quantised",
    "activate",
    "append_to_cache",
    "attention",
    "bernoulli",
    "cast",
    "compact",
    "conv2d",
    "copy",
    "fill",
    "gather",
    "histogram",
    "layer_norm",
    "matmul",
    "matmul_quantised",
    "normal",
    "quantise",
    "random_bits",
    "reduce",
    "rms_norm",
    "scan",
    "scatter_add",
    "softmax",
    "sort",
    "top_k",
    "transpose",
    "uniform",
]
