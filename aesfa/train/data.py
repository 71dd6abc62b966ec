"""Training crops. Each is a function of the generator it is given, so a resumed run sees the same ones."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from aesfa.errors import AesfaError
from aesfa.media.images import SUFFIXES, Pixels, files_under, on_white, read_image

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

    def crops(
        self, rng: np.random.Generator, count: int, crop: int, sides: tuple[int, int], spliced_share: float = 0
    ) -> Tensor:
        """Random squares of pictures scaled to a short side in the range `sides`."""
        squares = []
        for _ in range(count):
            image = self.pick(rng)
            extent = min(image.size) * min(1, crop / np.exp(rng.uniform(*np.log(sorted(sides)))))
            square = random_square(image, extent, crop, rng)
            if spliced_share and rng.random() < spliced_share:
                square = splice(square, random_square(image, extent, crop, rng), rng)
            squares.append(square)
        return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 255


def random_square(image: Image.Image, extent: float, crop: int, rng: np.random.Generator) -> Pixels:
    left, top = (rng.uniform(0, side - extent) for side in image.size)
    box = (left, top, min(left + extent, image.width), min(top + extent, image.height))
    return np.asarray(image.resize((crop, crop), Image.Resampling.LANCZOS, box))[:, :: rng.choice([1, -1])]


def splice(first: Pixels, second: Pixels, rng: np.random.Generator) -> Pixels:
    """Half of each, with a soft seam. A small crop then has a whole painting's range of colour, at its own scale."""
    rows, columns = np.indices(first.shape[:2]) - len(first) / 2
    angle = rng.uniform(0, 2 * np.pi)
    share = np.clip(0.5 + (rows * np.sin(angle) + columns * np.cos(angle)) / 16, 0, 1)[..., None]
    return (first * share + second * (1 - share)).round().astype(np.uint8)


def vary_tones(paintings: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Turns that share into what collections lack: mostly posters of flat pure colour, and some nearly blank sheets."""
    varied = paintings.clone()
    for painting in varied:
        if rng.random() < 0.8 * share:
            painting.copy_((painting - painting.mean()) * rng.uniform(1.5, 4) + rng.uniform(0.35, 0.8))
        elif rng.random() < 0.2 * share:
            paper = np.full(3, rng.choice([1, 1, 0])) if rng.random() < 0.6 else rng.random(3)
            painting.lerp_(torch.tensor(paper, dtype=painting.dtype).view(3, 1, 1), min(1, rng.uniform(0.5, 1.1)))
    return varied.clamp(0, 1)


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
