"""The papers' measures of a model, on every photo in one folder with every painting in another."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from pydantic import BaseModel
from torch import Tensor

from aesfa.errors import AesfaError, cause_of, check_range
from aesfa.media.images import SUFFIXES, files_under, on_white, read_image
from aesfa.model import Model
from aesfa.networks.colours import ImageNetColours
from aesfa.networks.vgg import VGG, VGG16
from aesfa.train.augment import to_batch
from aesfa.train.paper_losses import mean_and_deviation


class Scores(BaseModel):
    pairs: int
    size: int
    style_loss: float
    content_loss: float
    ssim: float
    lpips: float | None
    milliseconds: float

    def __str__(self) -> str:
        figures = {
            "style loss (lower is better)": self.style_loss,
            "content loss (lower is better)": self.content_loss,
            "SSIM (higher is better)": self.ssim,
            "LPIPS (lower is better)": self.lpips,
            "milliseconds a picture": self.milliseconds,
        }
        rows = (f"{name:<32}{value:>9.3f}" for name, value in figures.items() if value is not None)
        return "\n".join([f"Means over {self.pairs} pairs at {self.size}×{self.size}", *rows])


@torch.no_grad()
def evaluate(
    model: Model, photos: Path, styles: Path, size: int, with_lpips: bool, progress: Callable[[int, int], object]
) -> Scores:
    check_range("the size", size, 32, 2048)
    vgg, colours, lpips = VGG(VGG16), ImageNetColours(), load_lpips() if with_lpips else None
    photo_paths, painting_paths = pictures_in(photos), pictures_in(styles)
    rows: list[list[float]] = []

    def seen(image: Image.Image) -> tuple[list[Tensor], Tensor]:
        layers = vgg(colours(as_tensor(image)).contiguous(memory_format=torch.channels_last))
        return [moment for x in layers for moment in mean_and_deviation(x)], layers[2]

    paintings = [
        (model.encode_style(x, size=size), seen(x)[0]) for x in (square(path, size) for path in painting_paths)
    ]
    for photo in (square(path, size) for path in photo_paths):
        content = seen(photo)[1]
        model.stylize(photo, paintings[0][0])  # Compiling for this size is not part of a picture's time.
        for style, wanted in paintings:
            started = time.perf_counter()
            painted = model.stylize(photo, style)
            milliseconds = 1000 * (time.perf_counter() - started)
            moments, features = seen(painted)
            style_loss = sum(F.mse_loss(a, b).item() for a, b in zip(moments, wanted, strict=True))
            distance = lpips(as_tensor(painted), as_tensor(photo), normalize=True).item() if lpips else 0
            rows.append(
                [style_loss, F.mse_loss(features, content).item(), ssim(painted, photo), distance, milliseconds]
            )
            progress(len(rows), len(photo_paths) * len(paintings))
    means = dict(zip(list(Scores.model_fields)[2:], map(fmean, zip(*rows, strict=True)), strict=True))
    return Scores.model_validate({"pairs": len(rows), "size": size, **means, **({} if lpips else {"lpips": None})})


def pictures_in(folder: Path) -> list[Path]:
    paths = files_under(folder, SUFFIXES)
    if not paths:
        raise AesfaError(f"{folder}: {'holds no pictures' if folder.is_dir() else 'no such folder'}")
    return paths


def square(path: Path, size: int) -> Image.Image:
    return ImageOps.fit(on_white(read_image(path)), (size, size), Image.Resampling.LANCZOS)


def as_tensor(image: Image.Image) -> Tensor:
    return to_batch([np.asarray(image)])


def ssim(first: Image.Image, second: Image.Image) -> float:
    """Of lightness, with the 11×11 Gaussian window of Wang et al. 2004."""
    a, b = (np.asarray(image.convert("L")) / 255 for image in (first, second))
    mean_a, mean_b, squares, product = (
        cv2.GaussianBlur(x, (11, 11), 1.5)[5:-5, 5:-5] for x in (a, b, a * a + b * b, a * b)
    )
    light = (2 * mean_a * mean_b + 0.01**2) / (mean_a**2 + mean_b**2 + 0.01**2)
    structure = (2 * (product - mean_a * mean_b) + 0.03**2) / (squares - mean_a**2 - mean_b**2 + 0.03**2)
    return float(np.mean(light * structure))


def load_lpips() -> Callable[..., Tensor]:
    try:
        import lpips

        # Its last layers are in a format so old that PyTorch opens it only on trust. They are part of its package.
        distance = lpips.LPIPS(net="vgg", pretrained=False, verbose=False)
        own = Path(lpips.__file__).parent / "weights" / "v0.1" / "vgg.pth"
        distance.load_state_dict(torch.load(own, map_location="cpu", weights_only=False), strict=False)
        return distance
    except (ImportError, OSError) as error:
        raise AesfaError(
            f"LPIPS needs `pip install lpips`, and a network for its weights ({cause_of(error)})"
        ) from error
