"""What one training step sees, and the losses that it is judged by."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.networks.aesfa import AesFA
from aesfa.networks.vgg import load_vgg
from aesfa.train import losses
from aesfa.train.augment import degrade, recolour, vary_colours, vary_tones, widen_palettes
from aesfa.train.data import Folder
from aesfa.train.recipe import Phase, Recipe

# A batch returns after this many steps. The periods share no factor, so it meets a new partner each time.
PHOTO_PERIOD, PAINTING_PERIOD = 61, 64
CALIBRATION, PHOTOS, PAINTINGS, STEP = range(4)  # Independent random streams.


class Photos(NamedTuple):
    pixels: Tensor
    relu3: Tensor
    relu4: Tensor


class Paintings(NamedTuple):
    pixels: Tensor
    low_from: list[int]
    """Whose low band each sample borrows. Its target has that painting's colours, which gives the bands their roles."""
    target: Tensor
    textures: list[losses.Texture]


class Objective:
    """VGG's view of the inputs costs as much as the rest of a step, so each batch serves `reuse` steps."""

    def __init__(
        self, recipe: Recipe, photos: Folder, styles: Folder, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.recipe, self.photos, self.styles, self.device, self.dtype = recipe, photos, styles, device, dtype
        self.photo_batch = lru_cache(2 * PHOTO_PERIOD)(self.draw_photos)
        self.painting_batch = lru_cache(2 * PAINTING_PERIOD)(self.draw_paintings)
        rng = self.rng(CALIBRATION, 0)
        sample = torch.cat([folder.crops(rng, 32, 64, (128, 256)) for folder in (photos, styles)])
        self.vgg = load_vgg(recipe.vgg).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # Channels are rescaled to an RMS of 1, so that all of them count. The floor is for near-dead ones.
        levels = [x.float().square().mean((0, 2, 3), keepdim=True).sqrt() for x in self.vgg(self.cast(sample))]
        self.gains = [(1 / level.clamp(min=0.25 * level.mean())).to(dtype) for level in levels]

    def rng(self, stream: int, index: int) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, stream, index])

    def cast(self, pictures: Tensor) -> Tensor:
        return pictures.to(self.device, self.dtype, memory_format=torch.channels_last)

    def features(self, pictures: Tensor) -> list[Tensor]:
        return [x * gain for x, gain in zip(self.vgg(self.cast(pictures)), self.gains, strict=True)]

    def draw_photos(self, index: int, phase: Phase) -> Photos:
        rng = self.rng(PHOTOS, index)
        pixels = self.photos.crops(rng, self.recipe.batch, phase.crop, phase.photo_side)
        pixels = degrade(pixels, rng, phase.degraded_share)
        return Photos(pixels.to(self.device), *self.features(pixels)[2:])

    def draw_paintings(self, index: int, phase: Phase) -> Paintings:
        rng, batch = self.rng(PAINTINGS, index), self.recipe.batch
        pixels = vary_colours(self.styles.crops(rng, batch, phase.crop, phase.painting_side, phase.spliced_share), rng)
        low_from = [(own + int(rng.random() < self.recipe.blended_share)) % batch for own in range(batch)]
        pixels = widen_palettes(vary_tones(pixels, rng, phase.extreme_share), rng, phase.widened_share)
        target = recolour(pixels, pixels[low_from]).to(self.device)
        return Paintings(pixels, low_from, target, [losses.compact(losses.texture(x)) for x in self.features(target)])

    def batch_index(self, step: int, period: int) -> int:
        return step // (period * self.recipe.reuse) * period + step % period

    def __call__(self, network: AesFA, step: int) -> dict[str, Tensor]:
        """Every loss at that step, times its weight."""
        phase, rng = self.recipe.phase_at(step), self.rng(STEP, step)
        photos = self.photo_batch(self.batch_index(step, PHOTO_PERIOD), phase)
        paintings = self.painting_batch(self.batch_index(step, PAINTING_PERIOD), phase)
        kernels = {
            name: kernel[paintings.low_from] if name.startswith("low") else kernel
            for name, kernel in network.predict_kernels(self.cast(paintings.pixels)).items()
        }
        # The network paints at a random offset from VGG's pooling grid, and so cannot learn that grid.
        top, left = (int(offset) for offset in rng.integers(8, size=2))
        shifted = F.pad(photos.pixels, (left, 8 - left, top, 8 - top), "reflect")
        whole = network(self.cast(shifted), kernels).float()
        painted = whole[:, :, top : top + phase.crop, left : left + phase.crop]
        features = self.features(painted)
        textures = [losses.texture(x) for x in features]
        directions = F.normalize(torch.from_numpy(rng.standard_normal((12, 3), np.float32))).to(self.device)
        terms = {
            "content": F.mse_loss(features[2].float(), photos.relu3.float()),
            "shapes": losses.shapes_loss(features[3], photos.relu4),
            "structure": losses.structure_loss(painted, photos.pixels),
            "light": losses.light_loss(whole, shifted),
            "regions": losses.regions_loss(painted, recolour(photos.pixels, paintings.target)),
            "moments": losses.moments_loss(textures, paintings.textures),
            "strokes": losses.strokes_loss(textures, paintings.textures),
            "palette": losses.palette_loss(painted, paintings.target, directions),
            "gamut": losses.gamut_loss(whole),
            "grid": losses.grid_loss(whole),
            "calm": losses.calm_loss(whole, shifted),
        }
        return {name: weight * terms[name] for name, weight in phase.loss}
