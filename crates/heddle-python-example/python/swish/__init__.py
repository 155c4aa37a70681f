"""`x * sigmoid(beta * x)` as a PyTorch operator, with a Heddle kernel for each direction."""

from typing import Any

import torch

from swish import kernels

__all__ = ["kernels", "swish"]


@torch.library.custom_op("swish::forward", mutates_args=())
def swish(x: torch.Tensor, beta: float = 1.0) -> torch.Tensor:
    y = x.new_empty(x.shape)
    kernels.forward(beta, x.contiguous(), y)
    return y


@torch.library.custom_op("swish::backward", mutates_args=())
def _gradient(x: torch.Tensor, dy: torch.Tensor, beta: float) -> torch.Tensor:
    dx = x.new_empty(x.shape)
    kernels.backward(beta, x.contiguous(), dy.contiguous(), dx)
    return dx


def _shape_only(x: torch.Tensor, *_: object) -> torch.Tensor:
    """What torch.compile traces in place of a kernel."""
    return x.new_empty(x.shape)


def _save(ctx: Any, inputs: tuple[torch.Tensor, float], output: torch.Tensor) -> None:
    x, ctx.beta = inputs
    ctx.save_for_backward(x)


def _backward(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None]:
    return _gradient(ctx.saved_tensors[0], dy, ctx.beta), None


swish.register_fake(_shape_only)
_gradient.register_fake(_shape_only)
swish.register_autograd(_backward, setup_context=_save)
