"""Practice on one painting: the trainer's loop and losses, with that painting's kernels as the things to learn."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from aesfa.networks.aesfa import AesFA
from aesfa.networks.network import Features, Kernels, Network, Segment
from aesfa.train.augment import to_batch, to_square, vary_colours
from aesfa.train.batches import Batches, Paintings, Photos
from aesfa.train.data import Pictures
from aesfa.train.loop import Loop
from aesfa.train.objective import Attempt, Objective
from aesfa.train.recipe import Recipe, load_recipe
from aesfa.train.task import draw_task

JUDGED_STEPS = range(4)
LIKENESS = 1.0  # The `shapes` loss to hold, as a share of the plain style's. Other photos fare a little worse.
EMPHASIS_RATE, EMPHASIS_RANGE = 0.15, (0.25, 6.0)


class Pupil(Network):
    """A network with one painting's kernels as parameters. AesFA's are too few, so its generator learns as well."""

    def __init__(self, network: Network, kernels: Kernels) -> None:
        super().__init__()
        self.inner = copy.deepcopy(network).requires_grad_(False)
        self.names = list(kernels)
        self.kernels = nn.ParameterDict({name.replace(".", "_"): x[0].clone() for name, x in kernels.items()})
        if isinstance(network, AesFA):
            for name, parameter in self.inner.named_parameters():
                parameter.requires_grad_(name.startswith(("stages", "joins")) and ".predictor." not in name)

    def predict(self, description: Tensor) -> Kernels:
        return {name: self.kernels[name.replace(".", "_")][None] for name in self.names}

    def inlet(self) -> nn.Conv2d:
        return self.inner.inlet()

    def segments(self) -> list[Segment]:
        return self.inner.segments()

    def picture(self, x: Features, kernels: Kernels) -> Tensor:
        return self.inner.picture(x, kernels)

    def learned(self, base: Network) -> tuple[Kernels, dict[str, Tensor]]:
        """The kernels, and the changes to `base`'s weights, rounded to half precision for a smaller file."""
        kernels = {name: x.detach().cpu().half().float() for name, x in self.predict(torch.empty(0)).items()}
        tuned = ((name, x) for name, x in self.inner.named_parameters() if x.requires_grad)
        return kernels, {name: (x.detach().cpu() - base.get_parameter(name).detach()).half() for name, x in tuned}


class FewPhotos(Pictures):
    """Turned and recoloured at random, so that a handful stands for many."""

    def __init__(self, photos: Sequence[Image.Image]) -> None:
        self.photos = photos

    def pick(self, rng: np.random.Generator) -> Image.Image:
        return self.photos[int(rng.integers(len(self.photos)))]

    def crops(self, rng: np.random.Generator, *args: Any, **options: Any) -> Tensor:
        crops = vary_colours(super().crops(rng, *args, **options), rng, 0.5)
        turned = (crop.rot90(int(rng.integers(4)), (1, 2)) ** float(np.exp(rng.normal(0, 0.3))) for crop in crops)
        return to_batch([to_square(crop) for crop in turned])


class OnePainting(Batches):
    """Every batch is measured against the whole painting."""

    def __init__(self, painting: Image.Image, photos: Pictures, recipe: Recipe, network: Network, rank: int) -> None:
        super().__init__(photos, photos, recipe, network, rank)
        self.painting = painting

    @cached_property
    def whole(self) -> Paintings:
        pixels, phase = to_batch([np.asarray(self.painting)]).to(self.device), self.recipe.phases[0]
        pixels = pixels.repeat(1, 1, *(-(-phase.crop // side) for side in pixels.shape[2:]))
        return self.study(pixels, [0], pixels, phase)

    def draw_paintings(self, index: int, phase_index: int) -> Paintings:
        return self.whole


class HeldLikeness:
    """The objective, with the weight of `shapes` steered so that a photo stays as plain to see as before practice.

    No fixed weight does that: one that keeps faces under a mosaic's tiles leaves a soft painting nothing to learn.
    """

    def __init__(self, objective: Objective) -> None:
        self.objective, self.plain, self.emphasis = objective, copy.deepcopy(objective.network), 1.0
        self.before: WeakKeyDictionary[Photos, float] = WeakKeyDictionary()

    def __call__(self, step: int, phase_index: int) -> dict[str, Tensor]:
        terms, batches = self.objective(step, phase_index), self.objective.batches
        photos, _ = batches.at(step, phase_index)
        if photos not in self.before:
            with torch.no_grad():
                attempt = Attempt(self.plain, batches, draw_task(batches, step, phase_index))
                self.before[photos] = batches.recipe.phases[phase_index].loss["shapes"] * attempt.shapes().item()
        excess = (terms["shapes"].item() + 1e-3) / (self.before[photos] + 1e-3) - LIKENESS
        if math.isfinite(excess):
            self.emphasis = float(np.clip(self.emphasis * math.exp(EMPHASIS_RATE * min(excess, 0.5)), *EMPHASIS_RANGE))
        return terms | {"shapes": terms["shapes"] * self.emphasis}


def practice_loop(pupil: Pupil, painting: Image.Image, photos: Sequence[Image.Image], seconds: float) -> Loop:
    recipe = load_recipe("refine", [f"minutes={seconds / 60}"])
    loop = Loop(recipe, pupil, partial(OnePainting, painting, FewPhotos(photos)))
    loop.losses = HeldLikeness(loop.objective)
    return loop


@torch.no_grad()
def judged(loop: Loop) -> float:
    """The loss on a few fixed batches."""
    return sum(term.item() for step in JUDGED_STEPS for term in loop.objective(step, 0).values())
