"""`heddle.ops` against kernels in Triton, at the sizes of the cases of the same names.

Triton's tiles go through tensor descriptors, which become TMA on Hopper. Each kernel is timed in
several configurations, and races in its fastest.
"""

import math
import time
from functools import partial

import launches
import torch
import triton
import triton.language as tl
from contest import Contest
from triton.runtime.errors import OutOfResources
from triton.tools.tensor_descriptor import TensorDescriptor

from heddle import ops


@triton.jit
def add_kernel(a, b, total, N: tl.constexpr):
    at = tl.arange(0, N)
    tl.store(total + at, tl.load(total + at) + (tl.load(a + at) + tl.load(b + at)))


@triton.jit
def matmul_kernel(
    a, b, c, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, FLAT: tl.constexpr
):
    # Tiles are walked in bands of 8 rows, so that neighbours share operands.
    rows, cols = tl.cdiv(m, BM), tl.cdiv(n, BN)
    for tile in tl.range(tl.program_id(0), rows * cols, tl.num_programs(0), flatten=FLAT):
        top, within = tile // (8 * cols) * 8, tile % (8 * cols)
        height = tl.minimum(rows - top, 8)
        row, col = (top + within % height) * BM, within // height * BN
        total = tl.zeros([BM, BN], tl.float32)
        for step in range(tl.cdiv(k, BK)):
            total = tl.dot(a.load([row, step * BK]), b.load([step * BK, col]), total)
        if c.block_shape[1] == BN:
            c.store([row, col], total.to(c.dtype))
        else:
            # In halves, which leaves shared memory for one more stage.
            left, right = total.reshape(BM, 2, BN // 2).permute(0, 2, 1).split()
            c.store([row, col], left.to(c.dtype))
            c.store([row, col + BN // 2], right.to(c.dtype))


@triton.jit
def attend(queries, k, v, state, base, start, stop, rows, scale, MASKED: tl.constexpr):
    """Takes the keys from `start` to `stop` into the running sums."""
    weighted, total, peak = state
    BN: tl.constexpr = k.block_shape[0]
    for first in tl.range(start, stop, BN):
        scores = tl.dot(queries, k.load([base + first, 0]).T)
        if MASKED:
            is_seen = first + tl.arange(0, BN)[None, :] <= rows[:, None]
            scores = tl.where(is_seen, scores, -math.inf)
        higher = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights, decay = tl.exp2(scores * scale - higher[:, None]), tl.exp2(peak - higher)
        values = v.load([base + first, 0])
        weighted = tl.dot(weights.to(values.dtype), values, weighted * decay[:, None])
        total, peak = total * decay + tl.sum(weights, 1), higher
    return weighted, total, peak


@triton.jit
def attention_kernel(
    q, k, v, o, length, scale, BM: tl.constexpr, WIDTH: tl.constexpr, CAUSAL: tl.constexpr
):
    # The last rows see the most keys, so they start first.
    top, base = (tl.num_programs(0) - 1 - tl.program_id(0)) * BM, tl.program_id(1) * length
    queries, rows = q.load([base + top, 0]), top + tl.arange(0, BM)
    zeros = tl.zeros([BM], tl.float32)
    state = tl.zeros([BM, WIDTH], tl.float32), zeros, zeros - math.inf
    if CAUSAL:
        state = attend(queries, k, v, state, base, 0, top, rows, scale, False)
        state = attend(queries, k, v, state, base, top, top + BM, rows, scale, True)
    else:
        state = attend(queries, k, v, state, base, 0, length, rows, scale, False)
    o.store([base + top, 0], (state[0] / state[1][:, None]).to(o.dtype))


@triton.jit
def softmax_kernel(x, y, COLS: tl.constexpr):
    at = tl.program_id(0) * COLS + tl.arange(0, COLS)
    row = tl.load(x + at).to(tl.float32)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, weights * (1 / tl.sum(weights, 0)))


def normal(device, *shape):
    """On a CPU, Triton's interpreter can try these kernels, but has no bfloat16."""
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    return torch.randn(*shape, device=device, dtype=dtype)


def tiles(tensor, *shape):
    return TensorDescriptor.from_tensor(tensor.flatten(0, -2), list(shape))


def fastest(candidates, wait):
    times = {}
    for candidate in candidates:
        try:
            candidate()
            times[candidate] = math.inf
        except OutOfResources:
            continue
    for candidate in [*times] * 3:
        wait()
        time.sleep(0.05)
        start = time.perf_counter()
        for _ in range(5):
            candidate()
        wait()
        times[candidate] = min(times[candidate], time.perf_counter() - start)
    return min(times, key=times.get)


def contest(suffix, ours, candidates, out, expected):
    """Both sides write `out`. Its error is measured against the size of a row's items."""
    theirs = fastest(candidates, getattr(torch, out.device.type).synchronize)
    scale = expected.abs() + expected.square().mean(-1, keepdim=True).sqrt()
    for name, side in [("Heddle", ours), ("Triton", theirs)]:
        out.fill_(math.nan)
        side()
        error = ((out - expected).abs() / scale).max().item()
        assert error < 3e-2, f"{name}'s result is wrong by {error}"
    return Contest(f"{suffix}_triton", "Triton", 1.0, ours, theirs)


def launch(device):
    a, b, total = launches.tensors(device)
    theirs = launches.checked(lambda: add_kernel[(1,)](a, b, total, launches.N), a, b, total)
    yield Contest("", "Triton", 2.0, launches.exported(a, b, total), theirs, launches.GPU_CALLS)


def matmul_candidates(a, b, c):
    (m, k), n = a.shape, b.shape[1]
    cores = torch.cuda.get_device_properties(a.device).multi_processor_count if a.is_cuda else 3
    for bm, bn, bk, warps, stages, parts, persists in [
        (128, 256, 64, 8, 4, 2, True),
        (128, 256, 64, 8, 4, 2, False),
        (128, 256, 64, 8, 3, 1, True),
        (256, 128, 64, 8, 3, 1, True),
        (128, 128, 64, 4, 4, 1, True),
        (128, 128, 32, 4, 4, 1, False),
    ]:
        programs = cores if persists else triton.cdiv(m, bm) * triton.cdiv(n, bn)
        given = tiles(a, bm, bk), tiles(b, bk, bn), tiles(c, bm, bn // parts)
        kernel, options = matmul_kernel[(programs,)], (m, n, k, bm, bn, bk, persists)
        yield partial(kernel, *given, *options, num_warps=warps, num_stages=stages)


def matmul_bf16(device, is_small):
    for side in [256] if is_small else [4096, 8192]:
        a, b, c = (normal(device, side, side) for _ in range(3))
        ours = partial(ops.matmul, a, b, out=c)
        yield contest(f"_{side}", ours, matmul_candidates(a, b, c), c, a.float() @ b.float())


def attention_candidates(q, k, v, o, causal):
    _, heads, length, width = q.shape
    scale = math.log2(math.e) / math.sqrt(width)
    for bm, bn, warps, stages in [
        (128, 128, 8, 3),
        (128, 128, 8, 2),
        (128, 64, 8, 3),
        (64, 64, 4, 2),
    ]:
        given = tiles(q, bm, width), tiles(k, bn, width), tiles(v, bn, width), tiles(o, bm, width)
        kernel, options = (
            attention_kernel[(length // bm, heads)],
            (length, scale, bm, width, causal),
        )
        yield partial(kernel, *given, *options, num_warps=warps, num_stages=stages)


def attention(device, is_small):
    shape = (1, 2, 256, 128) if is_small else (1, 64, 4096, 128)
    q, k, v, o = (normal(device, *shape) for _ in range(4))
    for suffix, causal in [("", False), ("_causal", True)]:
        wide = q.float(), k.float(), v.float()
        expected = torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=causal)
        ours = partial(ops.attention, q, k, v, causal=causal, out=o)
        yield contest(suffix, ours, attention_candidates(q, k, v, o, causal), o, expected)


def softmax(device, is_small):
    rows, cols = 3 if is_small else 32768, 4096
    x, y = normal(device, rows, cols), normal(device, rows, cols)
    kernel = softmax_kernel[(rows,)]
    candidates = [partial(kernel, x, y, cols, num_warps=warps) for warps in (2, 4, 8, 16)]
    yield contest("", partial(ops.softmax, x, out=y), candidates, y, x.float().softmax(1))
