"""How far a painted picture is from its photo's content and its painting's style. Each is a batch mean."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.train.muon import polar

MOMENT_LAYERS = (1.0, 1.5, 2.5, 3.0)
STROKE_LAYERS = (0.0, 0.5, 1.0, 1.0)
ROWS_AT_ONCE = 2048  # Added in order, as on a GPU, many more equal rows gather a rounding error beyond the ridge.


class Moments(torch.autograd.Function):
    """Each channel's mean and variance, of (N, positions, channels). Its gradient takes a single pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        mean = x.mean(1, keepdim=True)
        centred = x - mean
        ctx.save_for_backward(centred)
        return mean.float(), (centred * centred).sum(1, keepdim=True).float() / x.shape[1]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (centred,) = ctx.saved_tensors
        of_mean, of_variance = ((gradient / centred.shape[1]).to(centred.dtype) for gradient in gradients)
        return torch.addcmul(of_mean, centred, 2 * of_variance)


class Texture(NamedTuple):
    """One layer's features, summarised over all positions."""

    moments: Tensor
    """Each channel's mean and deviation."""
    rows: Tensor
    """(N, any, channels), such that `rows.mT @ rows` is the channels' covariance."""


def texture(features: Tensor, groups: int, with_rows: bool = True) -> Texture:
    """The batch is cut into that many groups of neighbouring pictures, and those of a group count together."""
    x = features.permute(0, 2, 3, 1).reshape(groups, -1, features.shape[1])
    mean, variance = Moments.apply(x)
    # The gradient of a distance between centred rows is itself centred, so none needs to pass through the mean.
    rows = (x - mean.detach().to(x.dtype)) * x.shape[1] ** -0.5 if with_rows else x[:, :0].clone()
    return Texture(torch.cat([mean, (variance + 1e-4).sqrt()], 2), rows)


def textures(layers: list[Tensor], groups: int) -> list[Texture]:
    return [texture(x, groups, bool(weight)) for x, weight in zip(layers, STROKE_LAYERS, strict=True)]


def compact(texture: Texture) -> Texture:
    """The same covariance from at most as many rows as channels."""
    rows = texture.rows
    if rows.shape[1] > rows.shape[2]:
        covariance = torch.stack([part.mT @ part for part in rows.float().split(ROWS_AT_ONCE, 1)]).sum(0)
        # The ridge lets a dead channel through the factorisation.
        covariance.diagonal(dim1=1, dim2=2).mul_(1.001).add_(1e-5)
        rows = torch.linalg.cholesky_ex(covariance, upper=True).L.to(rows.dtype)
    return Texture(texture.moments, rows)


def rms(difference: Tensor) -> Tensor:
    """Taken per sample, so that one wild painting does not decide a step."""
    return (difference.flatten(1).square().mean(1) + 1e-8).sqrt().mean()


def moments_loss(painted: list[Texture], target: list[Texture]) -> Tensor:
    layers = zip(MOMENT_LAYERS, painted, target, strict=True)
    return torch.stack([weight * rms(a.moments - b.moments) for weight, a, b in layers]).sum()


def bures(painted: Tensor, target: Tensor) -> Tensor:
    """The Wasserstein distance between centred Gaussians, given as `Texture.rows`.

    It is the distance from one set of rows to the nearest rotation of the other. Unlike a distance between
    covariances, it is not ruled by the few strongest directions, and so asks for a painting's whole variety of marks.
    """
    nearest = polar(painted.detach() @ target.mT) @ target
    _, variance = Moments.apply(painted - nearest)
    return (variance.mean((1, 2)) * painted.shape[1] + 1e-8).sqrt().mean()


def strokes_loss(painted: list[Texture], target: list[Texture]) -> Tensor:
    layers = zip(STROKE_LAYERS, painted, target, strict=True)
    return torch.stack([weight * bures(a.rows, b.rows) for weight, a, b in layers if weight]).sum()


def standardise(x: Tensor, floor: float) -> Tensor:
    x = x - x.mean((2, 3), keepdim=True)
    return x * (x.square().mean((2, 3), keepdim=True) + floor).rsqrt()


def shapes_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """Content alone: the distance of features whose means and deviations, the style, are removed."""
    return F.mse_loss(standardise(painted.float(), 1e-2), standardise(photo.float(), 1e-2))


def luminance(picture: Tensor) -> Tensor:
    return 0.299 * picture[:, :1] + 0.587 * picture[:, 1:2] + 0.114 * picture[:, 2:]


def structure_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """One minus SSIM's contrast and structure terms. Edges stay where they are, and skies stay calm."""
    a, b = luminance(painted), luminance(photo)
    local = F.avg_pool2d(torch.cat([a, b, a * a + b * b, a * b], 1), 7, 2)
    mean_a, mean_b, squares, product = local.unbind(1)
    floor = 0.03**2
    return 1 - ((2 * (product - mean_a * mean_b) + floor) / (squares - mean_a**2 - mean_b**2 + floor)).mean()


def light_loss(painted: Tensor, photo: Tensor) -> Tensor:
    """What is light in the photo stays light, whatever the painting's own range of tones."""
    a, b = (standardise(F.avg_pool2d(luminance(x), 4), 1e-3) for x in (painted, photo))
    return F.mse_loss(a, b)


def vivid(picture: Tensor) -> Tensor:
    """Chroma tripled. In plain RGB it is so much smaller than lightness that a single tint would score well."""
    return 3 * picture - 2 * picture.mean(1, keepdim=True)


def regions_loss(painted: Tensor, recoloured: Tensor) -> Tensor:
    """Areas that differ in colour in the photo still do, given the photo in the painting's colours."""
    return rms(vivid(F.avg_pool2d(painted - recoloured, 8)))


def palette_loss(painted: Tensor, painting: Tensor, directions: Tensor) -> Tensor:
    """Sliced Wasserstein distance between the two pictures' colours, along unit `directions` (K, 3)."""
    colours = (vivid(F.avg_pool2d(x, 2, 4)).flatten(2) for x in (painted, painting))
    a, b = ((directions @ x).sort().values for x in colours)
    return rms(a - b)
