"""Restarts the channels of GrIN's decoder that no longer fire.

Its features grow a hundredfold in training. A step of the last layer is then far too long, and the loss is lowered
by switching that layer's inputs off. A ReLU that is always off gets no gradient, so they never return by themselves.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from aesfa.networks.grin import GrIN

SILENT_SHARE = 1e-3  # A channel that fires at fewer positions than this is restarted.
FIRST_LEVEL, LAST_LEVEL = 3, 0.3  # The features' RMS. Falling evenly, it leaves all layers' weights of like size.


@torch.no_grad()
def revive(network: GrIN, paintings: Tensor, seed: int) -> None:
    """The pictures stay nearly the same: each layer's scale is undone by the next, which ignores the new channels."""
    convs = [layer for layer in network.decoder if isinstance(layer, nn.Conv2d)]
    levels = np.geomspace(FIRST_LEVEL, LAST_LEVEL, len(convs) - 1).tolist()
    hooks = [
        conv.register_forward_hook(partial(renew, level, after))
        for conv, after, level in zip(convs[:-1], convs[1:], levels, strict=True)
    ]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network(paintings.roll(1, 0), network.predict_kernels(paintings))
    for hook in hooks:
        hook.remove()


def renew(level: float, after: nn.Conv2d, conv: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    """Changes `conv` as the pictures pass, so that the next layer sees what it will see in training."""
    weight, bias = conv.get_parameter("weight"), conv.get_parameter("bias")
    silent = (output > 0).float().mean((0, 2, 3)) < SILENT_SHARE
    after.weight[:, silent] = 0
    if not silent.all():
        gain = level / output[:, ~silent].relu().square().mean().sqrt()
        weight.mul_(gain)
        bias.mul_(gain)
        after.weight.div_(gain)
    if silent.any():
        fresh = torch.randn_like(weight[silent])
        fresh[:, :, 1, 1] *= 8  # Like taps everywhere would blur.
        weight[silent] = fresh
        deviation, mean = torch.std_mean(conv.forward(inputs[0])[:, silent], (0, 2, 3))
        weight[silent] *= (level / deviation).view(-1, 1, 1, 1)
        bias[silent] = ((bias[silent] - mean) / deviation + 0.5) * level
    return conv.forward(inputs[0])
