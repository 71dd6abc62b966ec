"""Training crops. Each is a function of the generator it is given, so a resumed run sees the same ones."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from aesfa.errors import AesfaError
from aesfa.media.images import SUFFIXES, Pixels, files_under, on_white, read_image
from aesfa.train.augment import splice, to_batch

SMALLEST_SIDE = 32
READERS = ThreadPoolExecutor()  # A GPU takes a step in less time than one core decodes its pictures.


class Pictures:
    def pick(self, rng: np.random.Generator) -> Image.Image:
        raise NotImplementedError

    def crops(
        self,
        rng: np.random.Generator,
        count: int,
        crop: int,
        sides: tuple[int, int],
        spliced_share: float = 0,
        patches: int = 1,
        device: torch.device | None = None,
    ) -> Tensor:
        """Random squares of pictures scaled to a short side in the range `sides`: `patches` by `patches` of each."""

        def patch(image: Image.Image, extent: float, rng: np.random.Generator) -> Pixels:
            first = random_square(image, extent, crop, rng)
            if rng.random() < spliced_share:  # A small crop then has more of the whole painting's range of colour.
                return splice(first, random_square(image, extent, crop, rng), rng)
            return first

        def square(rng: np.random.Generator) -> Pixels:
            image = self.pick(rng)
            extent = min(image.size) * min(1, crop / np.exp(rng.uniform(*np.log(sorted(sides)))))
            return np.vstack([np.hstack([patch(image, extent, rng) for _ in range(patches)]) for _ in range(patches)])

        return to_batch(list(READERS.map(square, rng.spawn(count))), device)


class Folder(Pictures):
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


def random_square(image: Image.Image, extent: float, crop: int, rng: np.random.Generator) -> Pixels:
    left, top = (rng.uniform(0, side - extent) for side in image.size)
    box = (left, top, min(left + extent, image.width), min(top + extent, image.height))
    return np.asarray(image.resize((crop, crop), Image.Resampling.LANCZOS, box))[:, :: rng.choice([1, -1])]
