"""The example project's PyTorch operator."""

import torch
from swish import swish


def test_it_is_swish(device):
    x = torch.randn(5, 7, device=device).T
    torch.testing.assert_close(swish(x), torch.nn.functional.silu(x))


def test_opcheck(device):
    for x in [torch.randn(3, 4, device=device), torch.randn(4, 6, device=device)[:, ::2]]:
        results = torch.library.opcheck(swish, (x.requires_grad_(), 1.5))
        assert len(results) >= 4 and set(results.values()) == {"SUCCESS"}


def test_gradcheck(device):
    x = torch.randn(3, 4, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(swish, (x, 1.5))
    assert torch.autograd.gradcheck(lambda x: swish(x.T).sum(), (x,))
