"""Makes small crops of a small collection stand for the large and varied pictures that people bring."""

import cv2
import numpy as np
import torch
from torch import Tensor

from aesfa.media.images import Pixels
from aesfa.networks.colours import colour_moments, matrix_power

GRAIN = 3 / 255  # The largest deviation.


def vary_colours(paintings: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Bolder and unusual palettes for that share of the paintings: collections lean towards brown oils."""
    varied = paintings.clone()
    for painting in varied:
        if rng.random() < share:
            grey = painting.mean(0, keepdim=True)
            colour = (painting - grey)[rng.permutation(3) if rng.random() < 0.5 else np.arange(3)]
            contrast, saturation, lift = rng.uniform((0.9, 0.9, -0.05), (1.5, 2.2, 0.15))
            painting.copy_((grey - grey.mean()) * contrast + grey.mean() + lift + colour * saturation)
    return varied.clamp(0, 1)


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


def widen_palettes(paintings: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Fades that share into a neighbour's colours. A range of colour must then be read from more than edges."""
    widened = paintings.clone()
    for painting, twin in zip(widened, recolour(paintings, paintings.roll(2, 0)), strict=True):
        if rng.random() < share:
            seam = rng.uniform(0.3, 0.8) * painting.shape[1]
            painting.copy_(to_batch([splice(to_square(painting), to_square(twin), rng, seam)])[0])
    return widened


def degrade(photos: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Gives that share a large smooth area with JPEG's blocks and banding, as large photos have."""
    degraded = photos.clone()
    for photo in degraded:
        if rng.random() < share:
            square = to_square(photo)
            blurred = cv2.GaussianBlur(square, (0, 0), rng.uniform(12, 60))
            square = splice(square, blurred, rng, seam=4, offset=rng.uniform(0, 0.35) * len(square))
            _, jpeg = cv2.imencode(".jpg", square, [cv2.IMWRITE_JPEG_QUALITY, rng.integers(65, 96)])
            photo.copy_(to_batch([cv2.imdecode(jpeg, cv2.IMREAD_COLOR)])[0])
    return degraded


def grain(rng: np.random.Generator, count: int, side: int, share: float) -> np.ndarray:
    """For that share of a batch, what a camera leaves on a sky or a wall: soft noise, mostly of lightness."""
    grains = np.zeros((count, 3, side, side), np.float32)
    for own in grains:
        if rng.random() < share:
            white = rng.standard_normal((side, side, 4), np.float32)
            soft = cv2.GaussianBlur(white[..., :1] + white[..., 1:] * rng.uniform(0, 0.7), (0, 0), rng.uniform(0.3, 1))
            own[:] = soft.transpose(2, 0, 1) * (GRAIN * rng.uniform(0.15, 1) / soft.std())
    return grains


def splice(first: Pixels, second: Pixels, rng: np.random.Generator, seam: float = 16, offset: float = 0) -> Pixels:
    """Half of each, with a soft seam of that width. An `offset` in pixels moves the seam, and favours the second."""
    rows, columns = np.indices(first.shape[:2]) - len(first) / 2
    angle = rng.uniform(0, 2 * np.pi)
    share = np.clip(0.5 + (rows * np.sin(angle) + columns * np.cos(angle) - offset) / seam, 0, 1)[..., None]
    return (first * share + second * (1 - share)).round().astype(np.uint8)


def recolour(pictures: Tensor, palettes: Tensor) -> Tensor:
    """Each picture with the colour mean and covariance of its palette."""
    (mean, covariance), (wanted_mean, wanted) = colour_moments(pictures), colour_moments(palettes)
    matrix = matrix_power(wanted, 0.5, 1e-4) @ matrix_power(covariance, -0.5, 1e-4)
    moved = matrix @ (pictures.flatten(2) - mean[:, :, None]) + wanted_mean[:, :, None]
    return moved.clamp(0, 1).view(pictures.shape)


def to_square(picture: Tensor) -> Pixels:
    return (picture * 255).round().byte().permute(1, 2, 0).contiguous().numpy()


def to_batch(squares: list[Pixels]) -> Tensor:
    return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 255
