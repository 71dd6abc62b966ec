"""Training crops. Each is a function of the generator it is given, so a resumed run sees the same ones."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from aesfa.errors import AesfaError
from aesfa.media.images import SUFFIXES, files_under, on_white, read_image

SMALLEST_SIDE = 32


class Folder:
    """The pictures under a folder. Unreadable and tiny ones are passed over, and listed in `skipped`."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise AesfaError(f"{folder}: no such folder")
        self.folder = folder
        self.paths = files_under(folder, SUFFIXES)
        self.skipped: set[Path] = set()

    def pick(self, rng: np.random.Generator) -> Image.Image:
        while len(self.skipped) < len(self.paths):
            path = self.paths[rng.integers(len(self.paths))]
            try:
                image = read_image(path)
                if min(image.size) >= SMALLEST_SIDE:
                    return on_white(image)
            except AesfaError:
                pass
            self.skipped.add(path)
        raise AesfaError(f"{self.folder}: holds no readable picture of at least {SMALLEST_SIDE} pixels a side")

    def crops(self, rng: np.random.Generator, count: int, crop: int, sides: tuple[int, int]) -> Tensor:
        """Random squares, mirrored at random, of pictures scaled to a short side in the range `sides`."""
        squares = []
        for _ in range(count):
            image = self.pick(rng)
            extent = min(image.size) * min(1, crop / np.exp(rng.uniform(*np.log(sorted(sides)))))
            left, top = (rng.uniform(0, side - extent) for side in image.size)
            box = (left, top, min(left + extent, image.width), min(top + extent, image.height))
            square = np.asarray(image.resize((crop, crop), Image.Resampling.LANCZOS, box))
            squares.append(square[:, :: rng.choice([1, -1])])
        return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 255


def vary_colours(paintings: Tensor, rng: np.random.Generator) -> Tensor:
    """Bolder and unusual palettes for half of the paintings: collections lean towards brown oils."""
    varied = paintings.clone()
    for painting in varied:
        if rng.random() < 0.5:
            grey = painting.mean(0, keepdim=True)
            colour = (painting - grey)[rng.permutation(3) if rng.random() < 0.5 else np.arange(3)]
            contrast, saturation, lift = rng.uniform((0.9, 0.9, -0.05), (1.5, 2.2, 0.15))
            painting.copy_((grey - grey.mean()) * contrast + grey.mean() + lift + colour * saturation)
    return varied.clamp(0, 1)


def recolour(pictures: Tensor, palettes: Tensor) -> Tensor:
    """Each picture with the colour mean and covariance of its palette."""

    def power(x: Tensor, exponent: float) -> Tensor:
        centred = x - x.mean(2, keepdim=True)
        values, vectors = torch.linalg.eigh(centred @ centred.mT / x.shape[2])
        return vectors * (values[:, None].clamp(min=0) + 1e-4) ** exponent @ vectors.mT

    source, target = pictures.flatten(2), palettes.flatten(2)
    moved = power(target, 0.5) @ power(source, -0.5) @ (source - source.mean(2, keepdim=True))
    return (moved + target.mean(2, keepdim=True)).clamp(0, 1).view(pictures.shape)
