"""What the engine asks of the network, written once for every runtime. It takes levels: see levels.py.

Inputs are named: "pixels" is uint8 (1, H, W, 3), and the rest are a style's kernels and, for a tile, the whole
picture's statistics as "band.stage.mean" and "band.stage.scale".
"""

from contextlib import suppress
from functools import partial

import torch
from torch import Tensor

from aesfa.engine.runtimes import Tensors
from aesfa.networks.aesfa import AesFA, instance_norm
from aesfa.networks.octave import Bands


def picture(network: AesFA, inputs: Tensors) -> Tensor:
    return inputs["pixels"].to(network.colours.mean.dtype).permute(0, 3, 1, 2)


def normalised(inputs: Tensors, name: str, x: Tensor) -> Tensor:
    if f"{name}.mean" in inputs:
        return (x - inputs[f"{name}.mean"]) * inputs[f"{name}.scale"]
    return instance_norm(name, x)


def predict(network: AesFA, inputs: Tensors) -> Tensors:
    return network.predict_kernels(picture(network, inputs))


def paint(network: AesFA, inputs: Tensors) -> Tensors:
    return as_pixels(network(picture(network, inputs), inputs, partial(normalised, inputs)))


def paint_flat(network: AesFA, inputs: Tensors) -> Tensors:
    """A flat colour's features normalise to zero. Computed, they would be rounding noise, magnified at each stage."""
    return as_pixels(network(picture(network, inputs), inputs, lambda _, x: x * 0))


def as_pixels(painted: Tensor) -> Tensors:
    return {"painted": painted.clamp(0, 255).round().permute(0, 2, 3, 1).to(torch.uint8)}


def unmeasured_features(network: AesFA, inputs: Tensors) -> Tensors:
    """Runs as far as the first stage whose statistics are not given, and returns what would be normalised there."""
    found: Tensors = {}

    def watch(name: str, x: Tensor) -> Tensor:
        if f"{name}.mean" not in inputs:
            found[name] = x
        if len(found) == len(Bands._fields):
            raise FarEnough
        return normalised(inputs, name, x)

    with suppress(FarEnough):
        network(picture(network, inputs), inputs, watch)
    return found


class FarEnough(Exception):
    pass
