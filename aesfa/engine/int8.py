"""AesFA's content encoder with its large convolutions in 8-bit integers, for video on a CPU.

Their inputs depend on the photo alone, so one range serves every painting. The generator's do not: quantised in the
same way it falls to 30 dB. Whether the encoder stays accurate depends on the weights, so their configuration says.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.engine.levels import folded_on_levels
from aesfa.engine.openvino_graph import quantised
from aesfa.networks.aesfa import AesFA
from aesfa.networks.octave import Conv, OctConv


class Int8Conv(Conv):
    """For tracing only."""

    highest: float

    def forward(self, x: Any) -> Tensor:
        limit = self.weight.abs().amax((1, 2, 3), keepdim=True)
        padded = F.pad(quantised(x, 0.0, self.highest, 256), (1, 1, 1, 1), "reflect")  # type: ignore[arg-type]
        return F.conv2d(padded, quantised(self.weight, -limit, limit, 255))  # type: ignore[call-overload]


@torch.no_grad()
def with_int8_encoder(network: AesFA) -> AesFA:
    network = folded_on_levels(network)
    octaves = [x for x in network.content_encoder if isinstance(x, OctConv) and x.high.kernel_size == (3, 3)]
    convs: list[Any] = [conv for octave in octaves for conv in (octave.high, octave.low, octave.high_to_low)]
    hooks = [
        conv.register_forward_pre_hook(lambda conv, x: setattr(conv, "highest", x[0].max().item())) for conv in convs
    ]
    network.encode([harsh_picture()])
    for conv, hook in zip(convs, hooks, strict=True):
        hook.remove()
        conv.__class__ = Int8Conv
    return network


def harsh_picture() -> Tensor:
    """Squares of pure colours, of several sizes. What they drive a layer to is about the most that anything does."""
    rng = np.random.default_rng(0)
    squares = (rng.integers(2, size=(3, 64 // side, 64 // side)).repeat(side, 1).repeat(side, 2) for side in (4, 8, 16))
    return torch.from_numpy(255 * np.concatenate(list(squares), 2))[None].float()
