"""Adam alone, or Muon for the hidden layers and Adam for the rest."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from aesfa.train.muon import Muon
from aesfa.train.recipe import Recipe

# A spatial kernel's taps are near 1/9 and each sums 1,152 like-signed inputs, so full steps would swamp them.
SPATIAL_RATE = 0.02
# AesFA's descriptors differ little between paintings, so the layers that read them need longer steps.
PREDICTOR_RATE = 4.0


class Optimiser:
    """Keeps `network` in float32, and steps it by the gradients of a faster copy, which it keeps up to date."""

    def __init__(self, network: nn.Module, worker: nn.Module, recipe: Recipe) -> None:
        self.clip_norm = recipe.clip_norm or math.inf
        learned = {name: x for name, x in network.named_parameters() if x.requires_grad}
        self.exact, self.working = list(learned.values()), [worker.get_parameter(name) for name in learned]
        self.views: list[Tensor] = []
        muon: dict[float, list[Tensor]] = defaultdict(list)
        adam: dict[float, list[Tensor]] = defaultdict(list)
        for name, parameter in learned.items():
            view = parameter.detach()
            if not recipe.muon_rate:
                adam[recipe.adam_rate].append(view)
            elif "spatial" in name:
                adam[recipe.adam_rate * SPATIAL_RATE].append(view)
            elif view.ndim > 1 and min(view.shape[:2]) >= 32:
                view = view.view(len(view), -1)  # Muon takes matrices; this one shares the kernel's memory.
                muon[recipe.muon_rate * (PREDICTOR_RATE if ".predictor." in name else 1)].append(view)
            else:
                adam[recipe.adam_rate].append(view)
            self.views.append(view)

        def groups(by_rate: dict[float, list[Tensor]]) -> list[dict[str, Any]]:
            return [{"params": views, "full_rate": rate} for rate, views in by_rate.items()]

        self.parts: list[torch.optim.Optimizer] = [torch.optim.Adam(groups(adam), betas=recipe.adam_betas, fused=True)]
        if muon:
            self.parts.append(Muon(groups(muon)))

    @torch.no_grad()
    def step(self, share_of_rate: float) -> bool:
        """Returns False, and changes nothing, if a gradient is not finite."""
        for view, working in zip(self.views, self.working, strict=True):
            assert working.grad is not None
            view.grad = working.grad.float().contiguous().view(view.shape)
            working.grad = None
        if not torch.nn.utils.clip_grad_norm_(self.views, self.clip_norm).isfinite():
            return False
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = group["full_rate"] * share_of_rate
            part.step()
        for working, exact in zip(self.working, self.exact, strict=True):
            working.copy_(exact)
        return True

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, state: list[dict[str, Any]]) -> None:
        for part, own in zip(self.parts, state, strict=True):
            part.load_state_dict(own)
