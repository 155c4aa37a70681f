"""Runs a case's contests for mod.rs. Its arguments are CASE DEVICE [small].

It answers each line with a line of JSON:

    next                 the next contest, or null
    ours N | theirs N    the seconds that N runs of that side take, by the host's clock
"""

import importlib.util
import json
import os
import sys
import time

# Whatever a library prints must stay out of the answers.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)


def has(module):
    try:
        found = importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        found = False
    if not found:
        print(f"skipped: the rows that need `{module}`: {sys.executable} lacks it", file=sys.stderr)
    return found


def contests(case, device, is_small):
    import launches

    if case != "python_launch":
        if has("triton"):
            yield from getattr(importlib.import_module("against_triton"), case)(device, is_small)
    elif device.type == "cpu":
        yield from launches.on_cpu()
    else:
        if has("triton"):
            yield from importlib.import_module("against_triton").launch(device)
        if has("cuda.core"):
            yield from launches.against_cuda_core(device)


def seconds(work, repeats, wait, is_wait_timed):
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    queued = time.perf_counter()
    wait()
    return (time.perf_counter() if is_wait_timed else queued) - start


def serve(case, device_name, is_small=False):
    import torch

    import heddle

    device = torch.device(device_name)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
    torch.manual_seed(0)
    wait, coming = getattr(torch, device.type).synchronize, contests(case, device, is_small)
    contest = None
    for line in sys.stdin:
        request, *repeats = line.split()
        if request == "next":
            contest = next(coming, None)
            answer = contest and {
                name: it for name, it in vars(contest).items() if not callable(it)
            }
        else:
            answer = seconds(getattr(contest, request), int(*repeats), wait, not contest.calls)
        # It raises any fault, and settles the last sample's launches outside the next.
        heddle.sync()
        print(json.dumps(answer), file=answers, flush=True)


if not has("torch"):
    sys.exit(1)
serve(*sys.argv[1:])
