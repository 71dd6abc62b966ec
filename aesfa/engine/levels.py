"""A network on 8-bit levels, with its colour normalisation moved into the first convolution.

bfloat16 holds every whole level exactly, but not a normalised one. The networks make strokes from a sky's faintest
steps, so that one rounding would cost 15 dB more than all the others together.
"""

import torch
from torch import Tensor

from aesfa.networks.colours import ImageNetColours
from aesfa.networks.folds import folded
from aesfa.networks.network import Network


class Levels(ImageNetColours):
    """Pictures run from 0 to 255, and are only centred, on whole numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.deviation = self.mean * 255, self.deviation * 255

    def forward(self, picture: Tensor) -> Tensor:
        return picture - self.mean.round()


@torch.no_grad()
def folded_on_levels(network: Network) -> Network:
    """For photos alone. It is the same function but for zero padding, which moves by less than half a level."""
    network = folded(network)
    levels = network.colours = Levels()
    conv = network.inlet()
    assert conv.bias is not None
    conv.weight.div_(levels.deviation)
    conv.bias.add_((conv.weight * (levels.mean.round() - levels.mean)).sum((1, 2, 3)))
    return network
