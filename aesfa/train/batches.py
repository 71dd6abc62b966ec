"""The photos and paintings of each step, with VGG's view of them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.networks.colours import ImageNetColours
from aesfa.networks.network import Network
from aesfa.networks.vgg import VGG, gain_for
from aesfa.train import losses
from aesfa.train.augment import degrade, recolour, turn, vary_colours, vary_tones, widen_palettes
from aesfa.train.data import Pictures
from aesfa.train.recipe import Loss, Phase, Recipe

# A batch returns after this many steps. The periods share no factor, so it meets a new partner each time.
PHOTO_PERIOD, PAINTING_PERIOD = 61, 64
CALIBRATION, PHOTOS, PAINTINGS, STEP = range(4)  # Independent random streams.


class Photos:
    def __init__(self, pixels: Tensor, features: list[Tensor]) -> None:
        self.pixels = pixels
        self.relu3, self.relu4 = features[2:]


@dataclass
class Paintings:
    """Sample i borrows the low band of sample `low_from[i]`, and its `target` has that painting's colours."""

    description: Tensor
    low_from: Tensor
    target: Tensor
    textures: list[losses.Texture]
    broad: list[losses.Texture]
    """The textures at half size."""
    features: list[Tensor]
    """Each of these three lists is empty unless a loss needs it. This one is far the largest, and batches are kept."""


class Batches:
    """VGG's view of the inputs costs as much as the rest of a step, so each batch serves `reuse` steps.

    Every random choice follows from the seed, the process's rank and the step.
    """

    LAYOUT = torch.channels_last

    def __init__(self, photos: Pictures, styles: Pictures, recipe: Recipe, network: Network, rank: int) -> None:
        self.recipe, self.photos, self.styles, self.network, self.rank = recipe, photos, styles, network, rank
        self.device, self.dtype = network.colours.mean.device, network.colours.mean.dtype
        self.photo_batch = lru_cache(PHOTO_PERIOD * (recipe.reuse > 1))(self.draw_photos)
        self.painting_batch = lru_cache(PAINTING_PERIOD * (recipe.reuse > 1))(self.draw_paintings)
        self.colours = ImageNetColours().to(self.device)
        self.vgg = VGG(recipe.vgg).to(self.device)
        rng = np.random.default_rng([recipe.seed, CALIBRATION])
        sample = torch.cat([folder.crops(rng, 32, 64, (128, 256)) for folder in (photos, styles)])
        power = 2 if recipe.vgg_levels == "rms" else 1
        seen = self.vgg(self.colours(sample.to(self.device)), recipe.layers)
        self.gains = [gain_for(x.pow(power).mean((0, 2, 3)) ** (1 / power)) for x in seen]
        self.vgg.rescale(dict(zip(recipe.layers, self.gains, strict=True)))
        self.vgg.to(self.dtype, memory_format=self.LAYOUT)  # type: ignore[call-overload]

    def rng(self, stream: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, stream, index, self.rank])

    def cast(self, pictures: Tensor) -> Tensor:
        return pictures.to(self.device, self.dtype, memory_format=self.LAYOUT)

    def features(self, pictures: Tensor) -> list[Tensor]:
        return self.vgg(self.cast(self.colours(pictures)), self.recipe.layers)

    def in_patches(self, paintings: Tensor, crop: int) -> list[Tensor]:
        """Each patch is seen apart, with borders like a painted crop's. A painting's are neighbours in the batch."""
        down, across = (np.linspace(0, side - crop, -(-side // crop), dtype=int) for side in paintings.shape[2:])
        patches = [paintings[:, :, top : top + crop, left : left + crop] for top in down for left in across]
        return self.features(torch.stack(patches, 1).flatten(0, 1))

    def draw_photos(self, index: int, phase_index: int) -> Photos:
        rng, phase = self.rng(PHOTOS, index), self.recipe.phases[phase_index]
        pixels = self.photos.crops(rng, self.recipe.batch, phase.crop, phase.photo_side)
        pixels = degrade(pixels, rng, phase.degraded_share).to(self.device)
        return Photos(pixels, self.features(pixels))

    def draw_paintings(self, index: int, phase_index: int) -> Paintings:
        rng, batch, phase = self.rng(PAINTINGS, index), self.recipe.batch, self.recipe.phases[phase_index]
        pixels = self.styles.crops(
            rng, batch, phase.crop, phase.painting_side, phase.spliced_share, phase.patches, self.device
        )
        pixels = vary_tones(vary_colours(pixels, rng, phase.varied_share), rng, phase.extreme_share)
        pixels = turn(widen_palettes(pixels, rng, phase.widened_share), rng, phase.turned_share)
        low_from = [(own + int(rng.random() < self.recipe.blended_share)) % batch for own in range(batch)]
        target = recolour(pixels, pixels[low_from]) if self.recipe.blended_share else pixels
        return self.study(self.network.describe(self.cast(pixels)), low_from, target, phase)

    def study(self, description: Tensor, low_from: list[int], pixels: Tensor, phase: Phase) -> Paintings:
        def textures(features: list[Tensor]) -> list[losses.Texture]:
            return list(map(losses.compact, losses.textures(features, len(pixels))))

        def needed_by(*names: Loss) -> bool:
            return any(map(phase.loss.get, names))

        features = self.in_patches(pixels, phase.crop)
        return Paintings(
            description,
            torch.tensor(low_from, device=self.device),
            F.interpolate(pixels, (phase.crop, phase.crop)).expand(self.recipe.batch, -1, -1, -1),
            textures(features) if needed_by("moments", "strokes") else [],
            textures(self.in_patches(F.avg_pool2d(pixels, 2), phase.crop // 2)) if needed_by("broad") else [],
            features if needed_by("efdm", "contrastive", "adain_style") else [],
        )

    def at(self, step: int, phase_index: int) -> tuple[Photos, Paintings]:
        def index(period: int) -> int:
            return step // (period * self.recipe.reuse) * period + step % period

        return (
            self.photo_batch(index(PHOTO_PERIOD), phase_index),
            self.painting_batch(index(PAINTING_PERIOD), phase_index),
        )
