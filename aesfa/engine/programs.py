"""What the engine asks of a network, written once for every runtime. It takes levels: see levels.py.

Inputs are named: "pixels" is uint8 (N, H, W, 3), and the rest are a style's kernels. A tile has instead the stored
features "stored.0" and so on, channels last, and the whole picture's statistics as "NAME.mean" and "NAME.scale".
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from aesfa.engine.runtimes import Tensors
from aesfa.networks.network import Features, Network, instance_norm

STORED = "stored."


def features_in(network: Network, inputs: Tensors) -> Features:
    given = (x for name, x in inputs.items() if name == "pixels" or name.startswith(STORED))
    return [x.to(network.colours.mean.dtype).permute(0, 3, 1, 2) for x in given]


def as_pixels(painted: Tensor) -> Tensors:
    return {"painted": painted.clamp(0, 255).round().permute(0, 2, 3, 1).to(torch.uint8)}


def normalised(inputs: Tensors, name: str, x: Tensor) -> Tensor:
    return (x - inputs[f"{name}.mean"]) * inputs[f"{name}.scale"]


def paint(network: Network, inputs: Tensors) -> Tensors:
    return as_pixels(network(*features_in(network, inputs), inputs, instance_norm))


def paint_flat(network: Network, inputs: Tensors) -> Tensors:
    """A flat colour's features normalise to zero. Computed, they would be rounding noise, magnified at each stage."""
    return as_pixels(network(*features_in(network, inputs), inputs, lambda _, x: x * 0))


def paint_bands(network: Network, inputs: Tensors) -> Tensors:
    """What each band adds to the picture, around the picture's mean colour."""
    high, low = network.features(features_in(network, inputs)[0], inputs)

    def still(x: Tensor) -> Tensor:
        return x.mean((2, 3), keepdim=True).expand_as(x)

    return as_pixels(torch.cat([network.picture(x, inputs) for x in ((high, still(low)), (still(high), low))]))


@dataclass(frozen=True)
class Advance:
    """Takes a tile through one segment: from the last one to pixels, and otherwise to features stored as `dtype`.

    It then goes on as far as the next segment's normalisations, and gives their inputs' moments in each block.
    """

    segment: int
    dtype: torch.dtype
    blocks_down: int

    def __call__(self, network: Network, inputs: Tensors) -> Tensors:
        segment, *following = network.segments()[self.segment :]
        features = segment(features_in(network, inputs), inputs, partial(normalised, inputs))
        if not following:
            return as_pixels(network.picture(features, inputs))
        found: Tensors = {}

        def watch(name: str, x: Tensor) -> Tensor:
            block = x.shape[2] // self.blocks_down
            means = F.avg_pool2d(x, block)
            pivot = means.mean((2, 3), keepdim=True)  # Around zero, bfloat16 would lose a small variance.
            centred = x - pivot
            found[f"{name}/pivot"] = pivot
            found[f"{name}/first"] = means.permute(0, 2, 3, 1)
            found[f"{name}/second"] = F.avg_pool2d(centred * centred, block).permute(0, 2, 3, 1)
            if len(found) == 3 * network.NORMS[self.segment + 1]:
                raise FarEnough
            return x

        with suppress(FarEnough):
            following[0](features, inputs, watch)
        return found | {f"next.{index}": x.permute(0, 2, 3, 1).to(self.dtype) for index, x in enumerate(features)}


class FarEnough(Exception):
    pass
