"""The ImageNet colour normalisation, which all the networks work in, and the statistics of a picture's colours."""

import torch
from torch import Tensor, nn

PALETTE, PALETTE_FLOOR = 3 + 9, 2e-3


class ImageNetColours(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1), persistent=False)

    def forward(self, picture: Tensor) -> Tensor:
        return (picture - self.mean) / self.deviation

    def undo(self, x: Tensor) -> Tensor:
        return x * self.deviation + self.mean


def colour_moments(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (N, 3) and covariance (N, 3, 3) of each picture's colours."""
    colours = pictures.flatten(2)
    mean = colours.mean(2)
    centred = colours - mean[:, :, None]
    return mean, centred @ centred.mT / colours.shape[2]


def palette_of(pictures: Tensor) -> Tensor:
    """(N, `PALETTE`): the mean and the matrix that turn whitened colours into each picture's."""
    mean, covariance = colour_moments(pictures.float())
    return torch.cat([mean, matrix_power(covariance, 0.5, PALETTE_FLOOR).flatten(1)], 1).to(pictures.dtype)


def palette_in(description: Tensor) -> tuple[Tensor, Tensor]:
    """The means (N, 3) and matrices (N, 3, 3) in descriptions that end with `palette_of`."""
    mean, matrix = description[:, -PALETTE:].split([3, 9], 1)
    return mean, matrix.unflatten(1, (3, 3))


def matrix_power(covariance: Tensor, exponent: float, floor: float) -> Tensor:
    """`floor` is added to the variance in every direction."""
    values, vectors = torch.linalg.eigh(covariance.cpu())  # Not every GPU can do this.
    return (vectors * (values[:, None].clamp(min=0) + floor) ** exponent @ vectors.mT).to(covariance.device)
