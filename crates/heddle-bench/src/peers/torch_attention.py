"""PyTorch's attention, driven over pipes by torch.rs: its arguments are DEVICE HEADS LENGTH WIDTH

It says `ready` or `missing`, reads q, k and v, and then answers each line:

    choose 0|1   the name of the fastest back end, without or with a causal mask, and its result
    run N        the seconds that N runs on that back end take, by the host's clock
"""

import os
import sys
import time

# Whatever a library prints must stay out of the answers.
requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)


def answer(line, data=b""):
    answers.write(f"{line}\n".encode())
    answers.write(data)
    answers.flush()


try:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    device = torch.device(sys.argv[1])
    torch.zeros(1, device=device)
except Exception as error:
    print(f"PyTorch: {error}", file=sys.stderr)
    answer("missing")
    sys.exit()

BACKENDS = {
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}
shape = (1, *map(int, sys.argv[2:]))
raw = bytearray(2 * shape[1] * shape[2] * shape[3])
staged = torch.frombuffer(raw, dtype=torch.bfloat16).view(shape)


def read():
    assert requests.readinto(raw) == len(raw), "the input ended early"
    return staged.to(device, copy=True)


def run(name, causal, repeats):
    with sdpa_kernel(BACKENDS[name]):
        start = time.perf_counter()
        for _ in range(repeats):
            out = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        getattr(torch, device.type).synchronize(device)
        return time.perf_counter() - start, out


def fastest(causal):
    times = {}
    for name in BACKENDS:
        try:
            run(name, causal, 1)
            times[name] = []
        except RuntimeError as error:
            print(f"skipped: PyTorch's {name} back end: {error}", file=sys.stderr)
    for _ in range(3):
        for name in times:
            time.sleep(0.05)
            times[name].append(run(name, causal, 5)[0])
    return min(times, key=lambda name: min(times[name]))


answer("ready")
q, k, v = read(), read(), read()
for line in requests:
    command, number = line.split()
    if command == b"choose":
        causal = number == b"1"
        chosen = fastest(causal)
        staged.copy_(run(chosen, causal, 1)[1])
        answer(chosen, raw)
    else:
        answer(run(chosen, causal, int(number))[0])
