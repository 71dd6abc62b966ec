"""Starting weights. AesFA has no skip connections, so it starts as near to passing the photo through as it can."""

from typing import cast

import torch
from torch import nn

from aesfa.networks.aesfa import AesFA, Head, KernelPredictor, Stem
from aesfa.networks.octave import OctConv


@torch.no_grad()
def initial_network(seed: int) -> AesFA:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = AesFA()
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                start_sharp(layer)
        for layer in network.modules():
            match layer:
                case Stem():
                    nn.init.kaiming_normal_(layer.conv.weight).mul_(0.2)
                    layer.conv.weight[:, :, 2:5, 2:5] += nn.init.orthogonal_(torch.empty(64, 3, 3, 3), 1.5)
                case OctConv():
                    layer.low_to_high.weight.mul_(0.5)
                    layer.high_to_low.weight.mul_(0.5)
                case KernelPredictor():
                    start_neutral(layer)
                case Head():
                    layer.rgb.weight.mul_(0.3)
        stem = cast(Stem, network.content_encoder[0])
        stem.conv.weight.zero_()
        stem.conv.weight[:, :, 3, 3] = nn.init.orthogonal_(torch.empty(64, 3), 3.5)
        for conv in (stem.high, stem.low):
            nn.init.kaiming_normal_(conv.weight)
    return network


def keep_borders_invisible(network: AesFA) -> None:
    """Holds the photo's 7×7 convolution to its centre tap.

    It is the one layer that pads with zeros. Its other taps would see an edge around every photo, and paint a frame.
    """
    weight = cast(Stem, network.content_encoder[0]).conv.weight
    centre = torch.zeros_like(weight)
    centre[:, :, 3, 3] = 1
    weight.register_hook(lambda gradient: gradient * centre)


def start_sharp(conv: nn.Conv2d) -> None:
    """A little noise, and a centre tap that keeps the signal's size: random taps everywhere would blur it."""
    nn.init.kaiming_normal_(conv.weight).mul_(0.25)
    centre = conv.kernel_size[0] // 2
    if conv.groups == 1:
        outputs, inputs = conv.weight.shape[:2]
        gain = 1.2 * max(1, outputs / inputs) ** 0.5
        conv.weight[:, :, centre, centre] += nn.init.orthogonal_(torch.empty(outputs, inputs), gain)
    else:
        stride = conv.stride[0]
        conv.weight[:, :, centre : centre + stride, centre : centre + stride] += 1 / stride**2
    if conv.bias is not None:
        conv.bias.zero_()


def start_neutral(predictor: KernelPredictor) -> None:
    """Kernels that leave each channel to itself. A bias is shared by all nine taps, so the spatial one is a box."""
    channels, width = predictor.shape
    identity = torch.eye(width).repeat(channels // width, 1).flatten()
    predictor.spatial.weight.zero_()
    predictor.pointwise.weight.mul_(0.1)
    predictor.bias.weight.mul_(0.1)
    predictor.spatial.get_parameter("bias").copy_(identity / 8)
    predictor.pointwise.get_parameter("bias").copy_(identity)
