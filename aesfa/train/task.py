"""All that is random in a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.train.augment import grain, white_noise
from aesfa.train.batches import STEP, Batches, Paintings, Photos

SHIFT = 8
NOISE = 2 / 255  # A webcam's, at most.


class View(NamedTuple):
    """The photos at a random offset from VGG's pooling grid, so that the network cannot learn that grid."""

    clean: Tensor
    noisy: Tensor
    """Only the network sees these: every loss compares with the clean ones."""
    rows: Tensor
    columns: Tensor

    def unshifted(self, pictures: Tensor) -> Tensor:
        return pictures.index_select(2, self.rows).index_select(3, self.columns)


class Task(NamedTuple):
    photos: Photos
    paintings: Paintings
    view: View
    another_view: Callable[[], View]
    directions: Tensor
    """Along which palettes are compared."""
    through_graph: Tensor
    """1 if GrIN's style means pass through its graph layers, and otherwise 0."""


def draw_task(batches: Batches, step: int, phase_index: int) -> Task:
    rng, phase = batches.rng(STEP, step), batches.recipe.phases[phase_index]
    photos, paintings = batches.at(step, phase_index)

    def view(grainy_share: float, noise: float) -> View:
        top, left = (int(offset) for offset in rng.integers(SHIFT, size=2))
        clean = F.pad(photos.pixels, (left, SHIFT - left, top, SHIFT - top), "reflect")
        noisy = clean + (white_noise(clean, rng) * noise if noise else grain(clean, rng, grainy_share))
        kept = (torch.arange(start, start + phase.crop, device=batches.device) for start in (top, left))
        return View(clean, batches.cast(noisy), *kept)

    return Task(
        photos,
        paintings,
        view(phase.grainy_share, 0),
        lambda: view(0, NOISE * rng.random()),
        F.normalize(torch.from_numpy(rng.standard_normal((12, 3), np.float32))).to(batches.device),
        photos.pixels.new_tensor(rng.random() < phase.graph_share, dtype=batches.dtype),
    )
