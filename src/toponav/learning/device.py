"""Where to learn. A build of torch may report a GPU, and then fail on the first operation."""

import logging

import torch

from toponav.errors import InputError

_log = logging.getLogger(__name__)


def choose_device(wanted: str) -> str:
    """Return `cpu` or `cuda` for one of those, or for `auto`."""
    if wanted == "cpu" or (wanted == "auto" and not torch.cuda.is_available()):
        return "cpu"
    try:
        torch.testing.assert_close(_gradient("cuda"), _gradient("cpu"), rtol=0.01, atol=0.01)
    except (RuntimeError, AssertionError) as error:  # a build without CUDA raises the second
        problem = f"CUDA does not work here: {' '.join(str(error).split())[:200]}"
        if wanted == "cuda":
            raise InputError(f"{problem}. Use --device cpu") from None
        _log.warning("%s. Training on the CPU", problem)
        return "cpu"
    return "cuda"


def _gradient(device: str) -> torch.Tensor:
    matrix = torch.linspace(-1, 2, 64).reshape(8, 8).to(device).requires_grad_()
    return torch.autograd.grad((matrix @ matrix).tanh().mean(), matrix)[0].cpu()
