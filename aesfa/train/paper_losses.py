"""The losses of the AesFA and GrIN papers. Each distance is a mean squared error."""

import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.networks.network import EPSILON


def ranked(features: Tensor) -> Tensor:
    """Each channel's values in rising order. EFDM gives each value the style's value of the same rank."""
    return features.flatten(2).float().sort().values


def efdm_distances(painted: list[Tensor], paintings: list[Tensor]) -> Tensor:
    """For each sample, from `ranked` layers: the sum over layers of |F(O) - EFDM(F(O), F(S))|."""
    layers = zip(painted, paintings, strict=True)
    return torch.stack([(a - b.detach()).square().mean((1, 2)) for a, b in layers]).sum(0)


def efdm_loss(painted: list[Tensor], paintings: list[Tensor]) -> Tensor:
    """AesFA's style loss, Eq. 6."""
    return efdm_distances(painted, paintings).mean()


@torch.no_grad()
def nearest_negatives(painted: list[Tensor], paintings: list[Tensor]) -> Tensor:
    """For each result, the index of the other painting in the batch that is nearest by the style loss."""
    columns = [efdm_distances(painted, [x[index, None] for x in paintings]) for index in range(len(paintings[0]))]
    return torch.stack(columns, 1).fill_diagonal_(torch.inf).argmin(1)


def contrastive_loss(painted: list[Tensor], paintings: list[Tensor], negatives: Tensor) -> Tensor:
    """AesFA's Eq. 5 with k = 1, from the `ranked` layers of its own style encoder.

    As in the authors' code, distances are summed over layers before each sample's one ratio is taken.
    """
    negative = efdm_distances(painted, [x[negatives] for x in paintings])
    return (efdm_distances(painted, paintings) / (negative + 1e-7)).sum()


def mean_and_deviation(features: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(features.float(), (2, 3), correction=0)
    return mean, (variance + EPSILON).sqrt()


def adain_style_loss(painted: list[Tensor], paintings: list[Tensor]) -> Tensor:
    """GrIN's Eq. 14."""
    layers = zip(map(mean_and_deviation, painted), map(mean_and_deviation, paintings), strict=True)
    return torch.stack([F.mse_loss(a, b) for ours, theirs in layers for a, b in zip(ours, theirs, strict=True)]).sum()
