"""PyTorch's operations, driven over pipes by torch_ops.rs. Its arguments are DEVICE THREADS.

It says `ready` or `missing`, and then answers each line of JSON with a line:

    {"run": N}            the seconds that N runs of all the jobs take, by the host's clock
    {"seeded": FOLDER}    `done`, once it has saved there a GPT-2 with seeded weights
    {"job": NAME, ...}    the length of the new job's result, and then its bytes. The bytes of
                          each of the request's "inputs" follow the request
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

# Whatever a library prints must stay out of the answers.
requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)


def answer(line: object, data: bytes = b"") -> None:
    answers.write(f"{line}\n".encode())
    answers.write(data)
    answers.flush()


try:
    import torch
    from torch.nn import functional

    device = torch.device(sys.argv[1])
    torch.zeros(1, device=device)
except (ImportError, RuntimeError, AssertionError) as error:
    print(f"PyTorch: {error}", file=sys.stderr)
    answer("missing")
    sys.exit()

torch.set_num_threads(int(sys.argv[2]))
torch.set_grad_enabled(False)
torch.backends.cudnn.benchmark = True

Job = Callable[[], torch.Tensor]


def read(dtype: str, shape: list[int]) -> torch.Tensor:
    kind = getattr(torch, dtype)
    raw = bytearray(requests.read(torch.Size(shape).numel() * kind.itemsize))
    return torch.frombuffer(raw, dtype=kind).view(shape).to(device, copy=True)


def generation(folder: str, prompt: list[int], count: int) -> Job:
    from transformers import GPT2LMHeadModel

    model: Any = GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32)
    model, given = model.to(device), torch.tensor([prompt], device=device)
    options = {"do_sample": False, "max_new_tokens": count, "eos_token_id": None}
    mask = torch.ones_like(given)
    return lambda: model.generate(given, attention_mask=mask, **options)[0, -count:].int()


def prepare(request: dict[str, Any]) -> Job:
    """Where PyTorch can write to a tensor that it is given, it is given one."""
    if request["job"] == "gpt2":
        return generation(request["folder"], request["prompt"], request["count"])
    x, *rest = [read(*description) for description in request["inputs"]]
    y = torch.empty_like(x)
    match request["job"]:
        case "sum":
            return lambda: x.sum(0, keepdim=True)
        case "scan":
            return lambda: torch.cumsum(x, 0, out=y)
        case "softmax":
            return lambda: torch.softmax(x, 1, out=y)
        case "layer_norm":
            return lambda: functional.layer_norm(x, x.shape[1:], rest[0], rest[1])
        case "transpose":
            return lambda: y.copy_(x.T)
        case "sort":
            order = torch.empty_like(x, dtype=torch.int64)
            return lambda: torch.sort(x, stable=True, out=(y, order))[0]
        case "conv2d":
            x, weights = x.permute(0, 3, 1, 2), rest[0].permute(0, 3, 1, 2)
            window = request["stride"], request["padding"]
            return lambda: functional.conv2d(x, weights, None, *window).permute(0, 2, 3, 1)
    raise ValueError(f"there is no job `{request['job']}`")


def save_seeded(folder: str) -> None:
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    GPT2LMHeadModel(GPT2Config()).save_pretrained(folder)


def run(jobs: list[Job], repeats: int) -> float:
    start = time.perf_counter()
    for job in jobs * repeats:
        job()
    getattr(torch, device.type).synchronize(device)
    return time.perf_counter() - start


def serve() -> None:
    jobs: list[Job] = []
    answer("ready")
    for line in requests:
        request = json.loads(line)
        if "run" in request:
            answer(run(jobs, request["run"]))
        elif "seeded" in request:
            save_seeded(request["seeded"])
            answer("done")
        else:
            job = prepare(request)
            jobs += [job] * request.get("times", 1)
            result = job().contiguous().cpu().view(torch.uint8).numpy().tobytes()
            answer(len(result), result)


serve()
