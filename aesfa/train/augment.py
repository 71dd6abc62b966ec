"""Makes small crops of a small collection stand for the large and varied pictures that people bring."""

import cv2
import numpy as np
import torch
import torch.nn.functional as F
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
            painting.lerp_(painting.new_tensor(paper).view(3, 1, 1), min(1, rng.uniform(0.5, 1.1)))
    return varied.clamp(0, 1)


def widen_palettes(paintings: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Fades that share into a neighbour's colours. A range of colour must then be read from more than edges."""
    widened, side = paintings.clone(), paintings.shape[2]
    for painting, twin in zip(widened, recolour(paintings, paintings.roll(2, 0)), strict=True):
        if rng.random() < share:
            painting.lerp_(twin, half_of(painting, rng, seam=rng.uniform(0.3, 0.8) * side))
    return widened


def turn(paintings: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Lays that share on a side or upside down, so that each painting teaches strokes in four directions."""
    return torch.stack([x.rot90(int(rng.integers(1, 4) * (rng.random() < share)), (1, 2)) for x in paintings])


def degrade(photos: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """Gives that share a large smooth area with JPEG's blocks and banding, as large photos have, and things on it."""
    degraded, side = photos.clone(), photos.shape[2]
    for photo in degraded:
        if rng.random() < share:
            width = 2 * int(rng.integers(10, 50)) + 1
            smooth = cv2.blur(cv2.blur(to_square(photo), (width, width)), (width, width))
            blurred = to_batch([with_things(smooth, rng)])[0]
            square = to_square(blurred.lerp(photo, half_of(photo, rng, seam=4, offset=rng.uniform(0, 0.35) * side)))
            _, jpeg = cv2.imencode(".jpg", square, [cv2.IMWRITE_JPEG_QUALITY, rng.integers(65, 96)])
            photo.copy_(to_batch([cv2.imdecode(jpeg, cv2.IMREAD_COLOR)])[0])
    return degraded


def with_things(square: Pixels, rng: np.random.Generator) -> Pixels:
    """Draws up to two discs or bars, as a sky has its moons, birds and wires."""
    for _ in range(rng.integers(3)):
        start = rng.integers(len(square), size=2)
        end = start + rng.integers(-60, 61, 2) * rng.integers(2)
        thickness = round(2 ** rng.uniform(0, 3) * (4 if (start == end).all() else 1))
        colour = rng.uniform(0, 255) + rng.normal(0, 25, 3)
        cv2.line(square, start.tolist(), end.tolist(), colour.tolist(), thickness, cv2.LINE_AA)
    return square


def white_noise(like: Tensor, rng: np.random.Generator) -> Tensor:
    generator = torch.Generator(like.device).manual_seed(int(rng.integers(2**63)))
    return torch.randn(like.shape, generator=generator, device=like.device)


def grain(photos: Tensor, rng: np.random.Generator, share: float) -> Tensor:
    """For that share of a batch, what a camera leaves on a sky or a wall: soft noise, mostly of lightness."""
    draws = torch.from_numpy(rng.random((4, len(photos), 1, 1, 1), np.float32)).to(photos.device)
    chosen, colour, softness, strength = draws
    white = white_noise(photos[:, :1], rng) + white_noise(photos, rng) * 0.7 * colour
    soft = white.lerp(F.avg_pool2d(white, 3, 1, 1), softness)
    return soft * ((chosen < share) * GRAIN * (0.15 + 0.85 * strength) / soft.std((1, 2, 3), keepdim=True))


def splice(first: Pixels, second: Pixels, rng: np.random.Generator) -> Pixels:
    one, other = to_batch([first, second])
    return to_square(one.lerp(other, half_of(one, rng, seam=16)))


def half_of(square: Tensor, rng: np.random.Generator, seam: float, offset: float = 0) -> Tensor:
    """1 on a random side of a soft seam of that width, and 0 on the other. An `offset` in pixels shrinks the first."""
    along, angle = torch.arange(square.shape[1], device=square.device) - square.shape[1] / 2, rng.uniform(0, 2 * np.pi)
    return (0.5 + (along[:, None] * np.sin(angle) + along * np.cos(angle) - offset) / seam).clamp(0, 1)


def recolour(pictures: Tensor, palettes: Tensor) -> Tensor:
    """Each picture with the colour mean and covariance of its palette."""
    (mean, covariance), (wanted_mean, wanted) = colour_moments(pictures), colour_moments(palettes)
    matrix = matrix_power(wanted, 0.5, 1e-4) @ matrix_power(covariance, -0.5, 1e-4)
    moved = matrix @ (pictures.flatten(2) - mean[:, :, None]) + wanted_mean[:, :, None]
    return moved.clamp(0, 1).view(pictures.shape)


def to_square(picture: Tensor) -> Pixels:
    return (picture * 255).round().byte().permute(1, 2, 0).contiguous().numpy()


def to_batch(squares: list[Pixels], device: torch.device | None = None) -> Tensor:
    return torch.from_numpy(np.stack(squares)).to(device).permute(0, 3, 1, 2) / 255
