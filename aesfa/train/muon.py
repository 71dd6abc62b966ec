"""Muon (Jordan et al. 2024): momentum, with each matrix's step as long in every direction."""

from typing import Any

import torch
from torch import Tensor

from aesfa.networks.hardware import fastest_dtype

MOMENTUM, WEIGHT_DECAY = 0.95, 0.02
# Odd quintics that, one after another, take any singular value above 1/300 to within 3% of 1.
POLAR_STEPS = ((3.4445, -4.775, 2.0315),) * 4 + ((1.875, -1.25, 0.375),)


@torch.no_grad()
def polar(matrix: Tensor) -> Tensor:
    """The nearest matrices whose singular values are 1, by Newton-Schulz steps: many times faster than an SVD."""
    if matrix.shape[1] < matrix.shape[2]:
        return polar(matrix.mT).mT
    x = matrix / (matrix.norm(dim=(1, 2), keepdim=True) + 1e-8)
    for a, b, c in POLAR_STEPS:
        gram = x.mT @ x
        x = torch.baddbmm(x, x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """PyTorch's own always computes in bfloat16, which a CPU without it emulates fifteen times more slowly."""

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                state = self.state[matrix]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(matrix)
                ahead = matrix.grad.lerp(state["momentum_buffer"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
                direction = polar(ahead[None].to(fastest_dtype(matrix.device)))[0]
                like_adam = 0.2 * max(matrix.shape) ** 0.5  # Gives the step the RMS of a usual one of Adam's.
                matrix.mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(direction, alpha=group["lr"] * like_adam)
