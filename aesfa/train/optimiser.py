"""Muon for the hidden convolutions, Adam for the rest."""

from typing import Any

import torch
from torch import Tensor

from aesfa.networks.aesfa import AesFA
from aesfa.train.recipe import Recipe

# A spatial kernel's taps are near 1/9 and each sums 1,152 like-signed inputs, so full steps would swamp them.
SPATIAL_RATE = 0.02
# Descriptors differ little between paintings, so the layers that read them need longer steps.
PREDICTOR_RATE = 4.0


class Optimiser:
    """Keeps `network` in float32, and steps it by the gradients of a faster copy, which it keeps up to date."""

    def __init__(self, network: AesFA, worker: AesFA, recipe: Recipe) -> None:
        self.recipe = recipe
        self.exact, self.working = list(network.parameters()), list(worker.parameters())
        self.views: list[Tensor] = []
        hidden, predicting, spatial, rest = (list[Tensor]() for _ in range(4))
        for name, parameter in network.named_parameters():
            view = parameter.detach()
            if ".spatial." in name:
                spatial.append(view)
            elif view.ndim == 4 and min(view.shape[:2]) >= 32:
                view = view.view(len(view), -1)  # Muon takes matrices; this one shares the kernel's memory.
                (predicting if ".predictor." in name else hidden).append(view)
            else:
                rest.append(view)
            self.views.append(view)
        self.muon = torch.optim.Muon(
            [{"params": hidden}, {"params": predicting}], weight_decay=0.02, adjust_lr_fn="match_rms_adamw"
        )
        self.adam = torch.optim.Adam([{"params": rest}, {"params": spatial}], betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, step: int) -> bool:
        """Returns False, and changes nothing, if a gradient is not finite."""
        for view, working in zip(self.views, self.working, strict=True):
            assert working.grad is not None
            view.grad = working.grad.float().contiguous().view(view.shape)
            working.grad = None
        if not torch.nn.utils.clip_grad_norm_(self.views, self.recipe.clip_norm).isfinite():
            return False
        rates = (
            self.recipe.muon_rate,
            self.recipe.muon_rate * PREDICTOR_RATE,
            self.recipe.adam_rate,
            self.recipe.adam_rate * SPATIAL_RATE,
        )
        for group, rate in zip(self.muon.param_groups + self.adam.param_groups, rates, strict=True):
            group["lr"] = rate * self.recipe.rate_at(step)
        self.muon.step()
        self.adam.step()
        for working, exact in zip(self.working, self.exact, strict=True):
            working.copy_(exact)
        return True

    def state_dict(self) -> dict[str, Any]:
        return {"muon": self.muon.state_dict(), "adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.muon.load_state_dict(state["muon"])
        self.adam.load_state_dict(state["adam"])
